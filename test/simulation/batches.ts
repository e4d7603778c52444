import assert from 'node:assert/strict';
import { complaintOf, Simulation } from './simulation.js';

const batch = 25;

/** Declares a test for each batch of the seeds from `first` up to, but without, `end`. */
export function testSeeds(first: number, end: number, Family = Simulation) {
  for (let from = first; from < end; from += batch) {
    const to = Math.min(from + batch, end);
    it(`keep every promise in the seeds ${from} to ${to - 1}`, async () => {
      for (let seed = from; seed < to; seed++) {
        const { failure } = await new Family(seed).run();
        assert.equal(failure && complaintOf(seed, failure, Family), undefined);
      }
    }).timeout(180_000);
  }
}

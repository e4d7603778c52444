import assert from 'node:assert/strict';
import { complaintOf, Simulation } from './simulation.js';

const batch = 25;

/** Declares a test for each batch of the seeds from `first` up to, but without, `end`. */
export function testSeeds(first: number, end: number) {
  for (let from = first; from < end; from += batch)
    it(`keep every promise in the seeds ${from} to ${from + batch - 1}`, async () => {
      for (let seed = from; seed < from + batch; seed++) {
        const { failure } = await new Simulation(seed).run();
        assert.equal(failure && complaintOf(seed, failure), undefined);
      }
    }).timeout(180_000);
}

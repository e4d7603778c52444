// test/search/simulation.test.ts goes on from here.
import assert from 'node:assert/strict';
import { testSeeds } from './batches.js';
import { Simulation } from './simulation.js';

describe('the controllers under faults, in virtual time', () => {
  testSeeds(0, 25);

  it('do the same again with the same seed', async () => {
    const stories = [];
    for (const seed of [1, 2, 1]) stories.push((await new Simulation(seed).run()).story);
    assert.deepEqual(stories[2], stories[0]);
    assert.notDeepEqual(stories[1], stories[0]);
  });
});

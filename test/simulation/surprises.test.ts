// test/search/simulation.test.ts goes on from here.
import { testSeeds } from './batches.js';
import { SurpriseSimulation } from './surprises/index.js';

describe('the controllers, when nodes differ from their plan', () => {
  testSeeds(0, 15, SurpriseSimulation);
});

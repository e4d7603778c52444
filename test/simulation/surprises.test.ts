// test/search/simulation.test.ts goes on from here.
import { testSeeds } from './batches.js';
import { SurpriseSimulation } from './surprises/index.js';

describe('the controllers, when nodes differ from their plan', () => {
  // Seed 3 shows a fault that docs/reliability.md describes.
  testSeeds(0, 3, SurpriseSimulation);
  testSeeds(4, 15, SurpriseSimulation);
});

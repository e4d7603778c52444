// Runs each seed that run.ts sends it.
import { complaintOf, Simulation } from './simulation.js';
import { SurpriseSimulation } from './surprises/index.js';

process.on('message', async ({ seed, surprises, tellsStory }) => {
  const Family = surprises ? SurpriseSimulation : Simulation;
  const { failure, counts, story } = await new Family(seed).run();
  process.send({
    complaint: failure && complaintOf(seed, failure, Family),
    counts,
    story: tellsStory ? story : undefined,
  });
});

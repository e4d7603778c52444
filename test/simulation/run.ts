// npm run test:simulation -- --seeds 10000 [--from N] [--surprises]
import { program } from 'commander';
import { atLeast } from '../support/flags.js';
import { complaintOf, Simulation } from './simulation.js';
import { SurpriseSimulation } from './surprises/index.js';

const { seeds, from, surprises } = program
  .name('npm run test:simulation --')
  .description(
    'Runs the controllers through faults in virtual time. With one seed, prints all that happened.',
  )
  .option('--seeds <count>', 'how many runs', atLeast(1), 10_000)
  .option('--from <seed>', 'the first seed', atLeast(0), 0)
  .option('--surprises', 'the other family of seeds, in which nodes differ from their plan')
  .parse()
  .opts();

const Family = surprises ? SurpriseSimulation : Simulation;
const totals = {};
let failed = 0;
for (let seed = from; seed < from + seeds; seed++) {
  const { failure, counts, story } = await new Family(seed).run();
  for (const [what, count] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + count;
  if (seeds === 1) console.log(story.join('\n'));
  if (failure) console.log(complaintOf(seed, failure, Family));
  if (failure) failed++;
  if ((seed - from + 1) % 100 === 0) console.log(`${seed - from + 1} of ${seeds} seeds have run.`);
}
console.table(totals);
console.log(`${seeds - failed} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;

// npm run test:simulation -- --seeds 10000 [--from N] [--surprises] [--jobs N]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { program } from 'commander';
import { atLeast } from '../support/flags.js';

const { seeds, from, surprises, jobs } = program
  .name('npm run test:simulation --')
  .description(
    'Runs the controllers through faults in virtual time. With one seed, prints all that happened.',
  )
  .option('--seeds <count>', 'how many runs', atLeast(1), 10_000)
  .option('--from <seed>', 'the first seed', atLeast(0), 0)
  .option('--surprises', 'the other family of seeds, in which nodes differ from their plan')
  .option('--jobs <count>', 'how many processes share the seeds', atLeast(1), availableParallelism())
  .parse()
  .opts();

const totals = {};
let [started, done, failed] = [0, 0, 0];

async function work() {
  const worker = fork(new URL('worker.js', import.meta.url));
  const ended = new AbortController();
  worker.on('exit', () => ended.abort());
  while (started < seeds) {
    const seed = from + started++;
    worker.send({ seed, surprises, tellsStory: seeds === 1 });
    const [{ complaint, counts, story }] = await once(worker, 'message', ended).catch(() => {
      throw new Error(`The process that ran seed ${seed} has ended.`);
    });
    for (const [what, count] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + count;
    if (story) console.log(story.join('\n'));
    if (complaint) console.log(complaint);
    if (complaint) failed++;
    if (++done % 100 === 0) console.log(`${done} of ${seeds} seeds have run.`);
  }
  worker.disconnect();
}

await Promise.all(Array.from({ length: Math.min(jobs, seeds) }, work));
console.table(totals);
console.log(`${seeds - failed} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;

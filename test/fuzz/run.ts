// npm run test:fuzz -- --seconds 60 [--seed S] [TARGET...]
import { randomInt } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, InvalidArgumentError, program } from 'commander';
import { createFuzzer, targetNames } from './fuzzer.js';

function wholeNumber(text: string) {
  if (!/^[1-9][0-9]{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number of at least 1.');
  return Number(text);
}

const { seconds, seed } = program
  .name('npm run test:fuzz --')
  .description('Checks that each parser gives a value or a clear error for any input.')
  .addArgument(new Argument('[target...]', 'default: all').choices(targetNames))
  .option('--seconds <count>', 'how long to fuzz each target', wholeNumber, 10)
  .option('--seed <seed>', 'where to start', wholeNumber, randomInt(1, 900_000_000))
  .parse()
  .opts();

/** A long input is a file's content, and is saved as that file. */
function show(input: unknown) {
  const text = JSON.stringify(input);
  if (!text || text.length <= 500) return text;
  const file = join(mkdtempSync(join(tmpdir(), 'poolwright-fuzz-')), 'input');
  const isBytes = typeof input === 'string' && !/[\u0100-\uffff]/.test(input);
  writeFileSync(file, isBytes ? Buffer.from(input, 'latin1') : text);
  return `${text.slice(0, 200)}... (all of it is in ${file})`;
}

const names = program.args.length > 0 ? program.args : targetNames;
const fuzzer = createFuzzer();
let failed = 0;
console.log(`Seed ${seed}`);
for (const name of names) {
  const { values, refusals, failure } = await fuzzer.fuzz({ name, seed, seconds });
  if (failure) {
    failed++;
    console.log(
      `${name} failed with --seed ${failure.seed}\n  Input: ${show(failure.input)}\n  ${failure.error}`,
    );
  } else console.log(`${name}: ${values} values, ${refusals} clear errors`);
}
await fuzzer.stop();
console.log(`${names.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;

// A short seeded run of each fuzz target. For a long one: npm run test:fuzz -- --seconds 60
import assert from 'node:assert/strict';
import { createFuzzer, targetNames } from '../fuzz/fuzzer.js';

describe('a fuzzed parser gives a value or a clear error:', function () {
  this.timeout(240_000); // The first test loads the planner.
  const fuzzer = createFuzzer();
  after(() => fuzzer.stop());

  for (const name of targetNames)
    it(name, async () => {
      const inputs = ['manifests', 'snapshots', 'plans'].includes(name) ? 8 : 30;
      const { values, refusals, failure } = await fuzzer.fuzz({ name, seed: 1, inputs });
      assert.equal(failure, undefined);
      assert.ok(values > 0 && refusals > 0, `${values} values, ${refusals} refusals`);
    });
});

describe('the fuzzer', () => {
  function fuzzBroken(name: string, hangSeconds?: number) {
    const fuzzer = createFuzzer({ hangSeconds, targets: new URL('../fuzz/broken.ts', import.meta.url) });
    return fuzzer.fuzz({ name, seed: 1, inputs: 30 }).finally(fuzzer.stop);
  }

  it('shrinks an input that crashes a parser', async () => {
    const { failure } = await fuzzBroken('crashes');
    assert.equal(failure.input, 100);
    assert.match(failure.error, /^TypeError/);
  });

  it('names an input that hangs one', async () => {
    const { failure } = await fuzzBroken('hangs', 0.3);
    assert.ok(failure.input >= 100);
    assert.match(failure.error, /^No answer/);
  });
});

// Parsers that fail from 100 up, to show that the fuzzer notices.
import fc from 'fast-check';

const target = (fail: () => unknown) => () => ({
  inputs: fc.nat(),
  run: (input: number) => input >= 100 && fail(),
  refuses: () => false,
});

export const targets = {
  crashes: target(() => JSON.parse('null').field),
  hangs: target(() => /^(a+)+$/.test(`${'a'.repeat(64)}b`)),
};

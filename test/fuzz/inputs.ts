// What the targets make their inputs from. Inputs are plain JSON, so that they can be printed and sent between threads.
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { InputError } from '../../gitops/load/index.js';
import { asJson, asYaml, editedText, editedValues, rawBytes } from './mutation.js';

export interface Target {
  inputs: fc.Arbitrary<unknown>;
  /** Parses, and asserts what must hold of the value. */
  run(input): unknown;
  /** Whether this is the parser's own clear refusal. Any other error is a finding. */
  refuses(error): boolean;
}

/** Both lists are separated by `|`. */
export const texts = (samples: string, tokens: string) =>
  fc.oneof(
    { weight: 4, arbitrary: editedText(fc.constantFrom(...samples.split('|')), tokens.split('|')) },
    rawBytes,
  );

export const yamlTokens = [
  ...'\n|\r|\t| |  |- |: |? |,|[|]|{|}|"|\'|#|\\|&a |*a |<<: |!!binary |!!int |!!set |!x |---\n|...\n|%YAML 1.1\n'.split(
    '|',
  ),
  ...[
    '|',
    '>-',
    '{{',
    '\0',
    '\ufeff',
    '{"a":',
    'null',
    '.inf',
    '0x',
    '1e999',
    '1_0',
    '1:2',
    '\\u',
    '\\U',
    '<<<<<<< ',
  ],
];

/** A file's bytes, as one character each. */
export function files(samples: object[][], written: string[]) {
  const encoded = (encoding: 'utf8' | 'utf16le') => (text) => Buffer.from(text, encoding).toString('latin1');
  const wholes = fc.constantFrom(...written, ...samples.map(asJson), ...samples.map(asYaml));
  const edited = editedText(wholes, yamlTokens);
  return fc.oneof(
    { weight: 6, arbitrary: editedValues(samples).map(asJson).map(encoded('utf8')) },
    { weight: 1, arbitrary: editedValues(samples).map(asYaml).map(encoded('utf8')) },
    { weight: 4, arbitrary: edited.map(encoded('utf8')) },
    edited.map((text) => encoded('utf16le')(`\ufeff${text}`)),
    rawBytes,
  );
}
export const fileOf = (content: string) => ({ path: 'input.yaml', bytes: Buffer.from(content, 'latin1') });
export const example = (path: string) =>
  readFileSync(new URL(`../../examples/${path}`, import.meta.url), 'latin1');
export const isPlaced = (error) =>
  error instanceof InputError && error.problems.every(({ file, cause, fix }) => file && cause && fix);

export const everyField = readFileSync(new URL('pools.yaml', import.meta.url), 'latin1');

// Inputs near a valid one. Each is a sample and a list of edits, so a failure shrinks to the edits that matter.
import fc from 'fast-check';
import { stringify } from 'yaml';

const place = fc.noBias(fc.nat(1_000_000));

/** Any bytes, as one character each. */
export const rawBytes = fc
  .uint8Array({ maxLength: 200, size: 'max' })
  .map((it) => Buffer.from(it).toString('latin1'));

/** Cuts, copies and inserts. A token may come thousands of times, which finds deep recursion and slow patterns. */
export function editedText(samples: fc.Arbitrary<string>, tokens: readonly string[]) {
  const edit = fc.record({
    at: place,
    cut: fc.oneof(fc.constant(0), fc.nat(3), fc.nat(60)),
    token: fc.oneof(
      { weight: 4, arbitrary: fc.constantFrom('', ...tokens) },
      fc.string({ unit: 'binary', maxLength: 2 }),
    ),
    times: fc.oneof({ weight: 30, arbitrary: fc.constant(1) }, fc.nat(70), fc.nat(20_000)),
    copies: fc.nat(2),
  });
  return fc.tuple(samples, fc.array(edit, { maxLength: 4 })).map(([sample, edits]) =>
    edits.reduce((text, { at, cut, token, times, copies }) => {
      const start = at % (text.length + 1);
      const piece = text.slice(start, start + cut);
      return text.slice(0, start) + token.repeat(times) + piece.repeat(copies) + text.slice(start + cut);
    }, sample),
  );
}

const inherited = ['__proto__', 'constructor', 'toString', 'length'];
const oddValue = fc.oneof(
  fc.constantFrom(undefined, null, true, '', 'x', 0, -1, 0.5, 1e9, 1e30, [], {}, [null], [[]], [{}], ['x'], {
    x: 1,
  }),
  fc.constantFrom(
    ...inherited,
    { toString: 1 },
    '0',
    '-1',
    '0%',
    '200%',
    '1e99',
    '8Ei',
    '1n',
    'Never',
    '999999999d',
  ),
  fc.jsonValue({ maxDepth: 2 }),
);

function* slotsIn(parent) {
  for (const key of Object.keys(parent)) {
    yield [parent, key];
    if (typeof parent[key] === 'object' && parent[key] !== null) yield* slotsIn(parent[key]);
  }
}

/** Well-formed documents with wrong content: a field gets an odd value, another field's value, or another name. */
export function editedValues(samples: readonly object[][]) {
  const edit = fc.tuple(
    place,
    fc.oneof(
      { weight: 4, arbitrary: fc.record({ value: oddValue }) },
      fc.record({ from: place }),
      fc.record({ name: fc.constantFrom(...inherited, '', '<<', 'items', 'kind') }),
    ),
  );
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) => {
    const documents = JSON.parse(JSON.stringify(sample));
    for (const [at, how] of edits) {
      const slots = [...slotsIn(documents)];
      const [[parent, key], [donor, donorKey]] = [at, how.from ?? at].map((it) => slots[it % slots.length]);
      const value = structuredClone('value' in how ? how.value : donor[donorKey]);
      const name = Array.isArray(parent) ? key : (how.name ?? key);
      if (name !== key) delete parent[key];
      Object.defineProperty(parent, name, { value, enumerable: true, writable: true, configurable: true });
    }
    return documents as unknown[];
  });
}

export const asJson = (documents: unknown[]) =>
  documents.map((it) => `${JSON.stringify(it ?? null)}\n`).join('');
export const asYaml = (documents: unknown[]) => documents.map((it) => stringify(it ?? null)).join('---\n');

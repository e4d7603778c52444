import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parseTrace, traceKinds, traceLimits } from '../../../operator/replay/trace/index.js';

describe('docs/traces.md', () => {
  const text = readFileSync('docs/traces.md', 'utf8');

  it('has an example that can be read', () => {
    const { events, warnings } = parseTrace('example', /```jsonl?\n([^]*?)```/.exec(text)![1]);
    assert.deepEqual([events.length, warnings], [4, []]);
  });

  it('states the kinds and the limits', () => {
    const { bytes, seconds, pods } = traceLimits;
    const limits = [`${bytes / 2 ** 20} MiB`, `${seconds / 86_400} days`, pods.toLocaleString('en')];
    for (const each of [...traceKinds.keys(), ...limits]) assert.ok(text.includes(each), each);
  });

  it('copies the trace out as the example does', () => {
    assert.ok(readFileSync('examples/record.yaml', 'utf8').includes(/^kubectl .* exec .*/m.exec(text)![0]));
  });
});

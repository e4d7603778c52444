import assert from 'node:assert/strict';
import { freezeSchema, memorySchema, rewritten, salvage } from '../../../crds/index.js';

describe('rewriting a record', () => {
  const backoff = { failures: 1, at: 0, until: 0, message: '' };
  const empty = memorySchema.parse({});

  it('keeps the unknown fields of the record, and of the entries that stay', () => {
    const entry = { ...backoff, future: 1 };
    const json = JSON.stringify({ future: { a: 1 }, backoff: { stays: entry, goes: entry } });
    const data = rewritten(memorySchema, { json }, { ...empty, backoff: { stays: { ...backoff, at: 5 } } });
    assert.deepEqual(Object.keys(data), ['json']);
    assert.deepEqual(JSON.parse(data.json), {
      ...empty,
      future: { a: 1 },
      backoff: { stays: { ...entry, at: 5 } },
    });
  });

  it('uses nothing of another version, and keeps its text through later writes', () => {
    const json = JSON.stringify({ version: 2, zoneKeys: ['a'], future: 1 });
    assert.deepEqual(salvage(memorySchema, json).value, empty);
    const once = rewritten(memorySchema, { json }, empty);
    assert.deepEqual(once, { json: JSON.stringify(empty), unreadable: json });
    assert.deepEqual(rewritten(memorySchema, once, empty), once);
  });

  it('keeps as much unreadable text as a ConfigMap has room for', () => {
    const next = { reason: 'x'.repeat(500_000), at: 1 };
    const { json, unreadable } = rewritten(freezeSchema, { json: 'é'.repeat(400_000) }, next);
    assert.deepEqual(JSON.parse(json), next);
    assert.ok(unreadable.length > 200_000 && Buffer.byteLength(json + unreadable) < 2 ** 20);
  });
});

import assert from 'node:assert/strict';
import { mergePatch } from '../../../operator/sdk/merge-patch.js';

describe('a merge patch', () => {
  const from = { same: 1, gone: 2, empty: {}, inner: { same: [1], changed: 'a' } };
  const to = { same: 1, empty: {}, inner: { same: [1], changed: 'b' } };

  it('names only what changes', () => {
    assert.deepEqual(mergePatch(from, to), { gone: null, inner: { changed: 'b' } });
    assert.equal(mergePatch(to, to), undefined);
  });

  it('restates the unchanged fields if asked to', () => {
    assert.deepEqual(mergePatch(from, to, { restate: true }), { ...to, gone: null });
  });
});

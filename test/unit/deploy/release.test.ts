import assert from 'node:assert/strict';
import { annotations, finalizer, labels, taints } from '../../../crds/index.js';
import { findHoldings, looseEnds } from '../../../operator/controllers/release.js';
import { ApiError, Node } from '../../../operator/sdk/index.js';

const ours = { labels: { [labels.pool]: 'a' }, finalizers: [finalizer] };
const opened = { ...ours, annotations: { [annotations.openedAt]: '2026-01-01T00:00:00Z' } };
const node = (name: string, metadata = {}, spec = {}) => ({
  metadata: { name, ...metadata },
  spec: { providerID: `id-${name}`, ...spec },
});

describe('a release', () => {
  it('finds every marked node once the CRDs are gone, and names what would serve nothing', async () => {
    const nodes = [
      node('serving', opened),
      node('gated', ours),
      node('deleted', { ...opened, deletionTimestamp: '2026-01-02T00:00:00Z' }),
      node('replaced', {}, { taints: [{ key: taints.outdated, effect: 'PreferNoSchedule' }] }),
      node('foreign', { finalizers: ['example.com/other'] }),
    ];
    const client = {
      list: async (kind) =>
        kind === Node ? nodes : Promise.reject(new ApiError({ code: 404, message: 'gone' })),
    };
    const machines = [
      { providerID: 'id-serving', state: 'running' },
      { providerID: 'id-booting', state: 'running' },
      { providerID: 'id-ending', state: 'terminating' },
    ];
    const holdings = await findHoldings(
      client as never,
      { list: async () => machines } as never,
      new AbortController().signal,
    );
    assert.deepEqual(
      holdings.nodes.map(({ metadata }) => metadata.name),
      ['serving', 'gated', 'deleted', 'replaced'],
    );
    assert.deepEqual(looseEnds(holdings), [
      'Machine id-booting has no Node.',
      'Node gated never opened, and stays closed to pods.',
      'Node deleted was being deleted, so it goes, while id-deleted may run on.',
    ]);
  });
});

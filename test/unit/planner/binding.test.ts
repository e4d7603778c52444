import assert from 'node:assert/strict';
import { annotations } from '../../../crds/index.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { mounts } from '../../support/objects/index.js';
import { boundClaim, nodeWithCsi, poolWithTemplate, scenario, shopPod } from '../../support/objects/shop.js';

describe('a pod that the scheduler is binding', () => {
  it('keeps its room once its volume is made, though another pod is nominated for it', () => {
    const conditions = [
      {
        type: 'PodScheduled',
        status: 'False',
        reason: 'Unschedulable',
        lastTransitionTime: '2026-06-01T00:00:00Z',
      },
    ];
    const storage = boundClaim('data', 'test-a');
    const { metadata } = storage.find(({ kind }) => kind === 'PersistentVolumeClaim');
    metadata.annotations = { ...metadata.annotations, [annotations.selectedNode]: 'a' };
    metadata.ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name: 'web', uid: 'web', controller: true }];
    const { objects, catalog, now } = scenario(
      poolWithTemplate(),
      nodeWithCsi('a'),
      nodeWithCsi('b', { zone: 'test-b' }),
      storage,
      shopPod('api', { cpu: '1500m', status: { conditions, nominatedNodeName: 'a' } }),
      shopPod('web', { cpu: '1500m', status: { conditions, nominatedNodeName: 'b' }, ...mounts('data') }),
    );
    const { placements, launch } = plan(
      { cluster: Cluster.of(objects), catalog, now, watchedSince: now },
      'operate',
    );
    assert.deepEqual(Object.fromEntries(placements.map((fit) => [fit.pod, fit.node])), {
      'shop/web': 'a',
      'shop/api': 'b',
    });
    assert.deepEqual(launch, []);
  });
});

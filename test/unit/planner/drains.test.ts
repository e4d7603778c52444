import assert from 'node:assert/strict';
import { annotations, recordNames } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { bound, nodeOf, now, pendingPod, pool, template } from '../../support/objects/index.js';

const planFor = (objects) => plan({ cluster: Cluster.of([pool(), ...objects]), catalog: localCatalog, now });

describe('a drain under a PodDisruptionBudget that counts one pod too few', () => {
  function sparedAfter(minutes) {
    const node = nodeOf(planFor([template(), pendingPod('db-0', { cpu: '500m' })]).launch[0]);
    node.metadata.annotations = { [annotations.draining]: 'Drifted' };
    const moves = [
      {
        pool: 'general',
        node: node.metadata.name,
        reason: 'Drifted',
        at: now - minutes * 60_000,
        owners: { 'ReplicaSet/default/db': 3 },
      },
    ];
    return planFor([
      template('default', { disks: [{ size: '30Gi' }] }),
      node,
      bound(pendingPod('db-0', { cpu: '500m' }), node.metadata.name),
      {
        kind: 'ConfigMap',
        metadata: { name: recordNames.memory },
        data: { json: JSON.stringify({ moves }) },
      },
      {
        kind: 'PodDisruptionBudget',
        metadata: { name: 'db' },
        spec: { minAvailable: 2, selector: { matchLabels: { app: 'db' } } },
        status: { expectedPods: 2, currentHealthy: 2, desiredHealthy: 2, disruptionsAllowed: 0 },
      },
    ]).cancelDrain.length;
  }

  it('goes on while an evicted pod is yet to be recreated', () => assert.equal(sparedAfter(1), 0));

  it('is called off once the pod has stayed away', () => assert.equal(sparedAfter(11), 1));
});

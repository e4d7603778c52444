import assert from 'node:assert/strict';
import { annotations, labels, recordNames } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { bound, nodeOf, now, pendingPod, pool, template } from '../../support/objects/index.js';
import { disk, hasLaunched, rolledOut, serving, smallPool } from '../../support/world/index.js';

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

describe('a budget that is lowered while replacements boot', () => {
  it('holds for their drains', () => {
    const spec = (nodes) => ({ rollout: { canary: 0 }, disruption: { budgets: [{ nodes }] } });
    const world = serving(4, spec('100%'), { budget: null }).apply(disk('30Gi')).runUntil(hasLaunched);
    assert.equal(world.launched.length, 4);
    let most = 0;
    world.apply(smallPool('general', spec(1))).runUntil(() => {
      most = Math.max(most, world.nodes().filter(({ draining }) => draining).length);
      return rolledOut(world);
    });
    assert.deepEqual([most, world.launched.length], [1, 4]);
    assert.ok(world.steps.every(({ drain }) => drain.length <= 1));
  });
});

describe("a node whose pool's label is removed", () => {
  it('is not given up as one that never joined', () => {
    const world = serving(2).run('1h');
    world.patch('Node', 'general-001', { metadata: { labels: { [labels.pool]: null } } });
    const step = plan(world.snapshot, 'operate');
    assert.deepEqual([step.abandon, step.launch, step.pools[0].status.nodes], [[], [], 2]);
  });
});

// What a voluntary move must not destroy, and what it need not find a place for.
import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { forecast } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import { bound, node, nodeOf, now, pendingPod, pod, pool, template } from '../../support/objects/index.js';
import { faultyTemplate, hasEvicted, serving } from '../../support/world/index.js';

const safeToEvict = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' };
const planFor = (objects) =>
  forecast({ cluster: Cluster.of(objects.flat().map(trim)), catalog: localCatalog, now });
/** A node of the pool that was launched for one pod of that size. */
const nodeFor = (cpu) => nodeOf(planFor([template(), pool(), pendingPod('sample', { cpu })]).launch[0]);
const newDisk = template('default', { disks: [{ size: '30Gi' }] });
const withTimeout = pool('general', { disruption: { drainTimeout: '1h' } });
const blockers = ({ remove }) => remove.flatMap(({ blockedBy = [] }) => blockedBy.map((it) => it.message));
const removed = ({ remove }) => remove.flatMap(({ blockedBy, reason }) => (blockedBy ? [] : reason));
const down = (object) => ({
  ...object,
  status: { ...object.status, conditions: [{ ...object.status.conditions[0], status: 'False' }] },
});

describe('a pod with no controller', () => {
  const ours = nodeFor('1');
  const notebook = (annotations = {}) => bound(pod('notebook', { annotations }), ours.metadata.name);

  it("blocks its node's roll, expiry and removal with its pool, and the plan says how to lift that", () => {
    const deleted = { ...pool(), metadata: { name: 'general', deletionTimestamp: '2026-01-01T00:00:00Z' } };
    for (const definitions of [
      [newDisk, pool()],
      [template(), pool('general', { expireAfter: '1h' })],
      [template(), deleted, pool('other')],
    ]) {
      const plan = planFor([definitions, ours, notebook()]);
      assert.deepEqual([removed(plan), plan.launch], [[], []]);
      assert.match(blockers(plan)[0], /default\/notebook has no controller.*safe-to-evict/);
    }
  });

  it('lets the node go if it is safe to evict, if the pool has a drainTimeout, or if the node is down', () => {
    assert.deepEqual(removed(planFor([newDisk, pool(), ours, notebook(safeToEvict)])), ['Drifted']);
    assert.deepEqual(removed(planFor([newDisk, withTimeout, ours, notebook()])), ['Drifted']);
    assert.deepEqual(removed(planFor([template(), pool(), down(ours), notebook()])), ['Unhealthy']);
  });

  it('stays on a failed canary, whose other pods go back', () => {
    const world = serving(3, {}, { budget: null }).apply(faultyTemplate('default', 'PodsFail'));
    const canary = world.runUntil(hasEvicted).run('20s').nodes().at(-1).name;
    world.apply(bound(pod('notebook', { cpu: '10m' }), canary)).run('2h');
    assert.deepEqual([world.ready('web'), world.pods('notebook').map((it) => it.node)], [6, [canary]]);
    assert.match(world.report().status.blocked[0].message, /notebook has no controller/);
  });
});

const storage = (kind, name, rest) => ({
  apiVersion: kind.startsWith('Persistent') ? 'v1' : 'storage.k8s.io/v1',
  kind,
  metadata: { name },
  ...rest,
});

describe('a bound local volume', () => {
  const ours = nodeFor('1');
  const { name } = ours.metadata;
  ours.metadata.labels['lvm.example.com/node'] = name;
  const volume = (key, value, metadata = {}) => [
    storage('PersistentVolumeClaim', 'data', {
      metadata: { name: 'data', ...metadata },
      spec: { volumeName: 'pv' },
      status: { phase: 'Bound' },
    }),
    storage('PersistentVolume', 'pv', {
      spec: {
        claimRef: { namespace: 'default', name: 'data' },
        nodeAffinity: {
          required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }] },
        },
      },
      status: { phase: 'Bound' },
    }),
  ];

  for (const key of [labels.hostname, 'lvm.example.com/node'])
    it(`keeps a node that no pod uses, when ${key} ties it there`, () => {
      assert.deepEqual(removed(planFor([template(), pool(), ours, volume(key, name)])), []);
      const plan = planFor([newDisk, pool(), ours, volume(key, name)]);
      assert.deepEqual(removed(plan), []);
      assert.match(blockers(plan)[0], /only copy of the claim default\/data/);
    });

  it('keeps a node that each of several terms names', () => {
    const [claim, pv] = volume(labels.hostname, name);
    const byName = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] };
    pv.spec.nodeAffinity.required.nodeSelectorTerms.push(byName);
    assert.deepEqual(removed(planFor([template(), pool(), ours, claim, pv])), []);
  });

  it('lets the node go if it is ephemeral, safe to evict or zonal, or if the pool has a drainTimeout', () => {
    const ofPod = { ownerReferences: [{ kind: 'Pod', name: 'done', uid: '1', controller: true }] };
    for (const objects of [
      volume(labels.hostname, name, ofPod),
      volume(labels.hostname, name, { annotations: safeToEvict }),
      volume(labels.zone, ours.metadata.labels[labels.zone]),
    ])
      assert.deepEqual(removed(planFor([template(), pool(), ours, objects])), ['Empty']);
    const plan = planFor([newDisk, withTimeout, ours, volume(labels.hostname, name)]);
    assert.deepEqual(removed(plan), ['Drifted']);
  });
});

describe("a pod that is annotated as a daemon's", () => {
  it('needs no new place, and keeps neither an oversized nor an outdated node', () => {
    const large = nodeFor('6');
    const { name } = large.metadata;
    const mount = pod('mount', {
      cpu: '10m',
      annotations: { 'cluster-autoscaler.kubernetes.io/daemonset-pod': 'true' },
      nodeSelector: { [labels.hostname]: name },
    });
    const running = [large, bound(mount, name), bound(pendingPod('web-0'), name)];
    for (const [definition, reason] of [
      [template(), 'Underutilized'],
      [newDisk, 'Drifted'],
    ]) {
      const plan = planFor([definition, pool(), running]);
      assert.deepEqual([removed(plan), plan.launch.map(({ pods }) => pods)], [[reason], [['default/web-0']]]);
    }
  });
});

describe('the scratch volumes of moved pods', () => {
  function planWith(capacities, change = (it) => it) {
    const ours = nodeFor('1');
    const spec = { storageClassName: 'lvm', resources: { requests: { storage: '70Gi' } } };
    const volumes = [{ name: 'scratch', ephemeral: { volumeClaimTemplate: { spec } } }];
    return planFor([
      [template(), pool(), change(ours), ...capacities.map((_, n) => node(`roomy-${n}`))],
      [0, 1].map((n) => bound(pendingPod(`build-${n}`, { cpu: '500m', volumes }), ours.metadata.name)),
      storage('StorageClass', 'lvm', { provisioner: 'lvm', volumeBindingMode: 'WaitForFirstConsumer' }),
      storage('CSIDriver', 'lvm', { spec: { storageCapacity: true } }),
      capacities.map((capacity, n) =>
        storage('CSIStorageCapacity', `roomy-${n}`, {
          storageClassName: 'lvm',
          capacity,
          nodeTopology: { matchLabels: { [labels.hostname]: `roomy-${n}` } },
        }),
      ),
    ]);
  }

  it('must fit the free storage of their new node together', () => {
    assert.deepEqual([removed(planWith(['100Gi'])), removed(planWith(['140Gi']))], [[], ['Underutilized']]);
  });

  it('go to two nodes if one cannot hold both', () => {
    assert.deepEqual(
      planWith(['100Gi', '100Gi']).fits.map((it) => it.node),
      ['roomy-0', 'roomy-1'],
    );
  });

  it('do not hold up the repair of a node that is down', () => {
    assert.deepEqual(removed(planWith(['100Gi'], down)), ['Unhealthy']);
  });
});

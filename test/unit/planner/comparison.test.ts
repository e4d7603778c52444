import assert from 'node:assert/strict';
import { apiVersion, catalogSchema, labels } from '../../../crds/index.js';
import { forecast } from '../../../operator/planner/index.js';
import { compare, priceForeignRemovals } from '../../../operator/preview/comparison.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import * as o from '../../support/objects/index.js';

const type = (name, cpu, price, arch = 'amd64') => ({
  name,
  labels: { [labels.arch]: arch },
  capacity: { cpu: String(cpu), memory: `${cpu * 4}Gi`, pods: '50' },
  offerings: ['a', 'b'].flatMap((zone) => [
    { zone, capacityType: 'on-demand', price },
    { zone, capacityType: 'spot', price: price / 4 },
  ]),
});
const catalog = catalogSchema.parse({
  apiVersion,
  kind: 'Catalog',
  instanceTypes: [type('small', 2, 1), type('large', 8, 5), type('arm', 2, 0.8, 'arm64')],
});

const karpenters = { 'karpenter.sh/nodepool': 'default', 'karpenter.sh/capacity-type': 'on-demand' };
const node = (name, instanceType = 'large', own: object = karpenters, taints: object[] = []) =>
  o.nodeOf({
    name,
    labels: { [labels.hostname]: name, [labels.instanceType]: instanceType, [labels.zone]: 'a', ...own },
    taints,
    allocatable: { cpu: instanceType === 'small' ? '2' : '8', memory: '8Gi', pods: '50' },
  });
/** Each needs a small node to itself. */
const on = (nodeName, name, spec = {}) => o.bound(o.pendingPod(name, { cpu: '1500m', ...spec }), nodeName);
const withMetadata = (object, more) => ({ ...object, metadata: { ...object.metadata, ...more } });
const snapshotOf = (objects) => ({ cluster: Cluster.of(objects), catalog, now: o.now });
const proposalOf = (spec = {}) => ({ templates: [o.template()], pools: [o.pool('general', spec)] });
const compared = (objects, spec = {}) => compare(snapshotOf(objects), proposalOf(spec)).comparison!;
const costs = ({ before, after }) => [before.cost, after.cost];
const causes = ({ blocked }) =>
  blocked.map(({ node, stays, blockedBy }) => [node, stays, ...blockedBy.map(({ name }) => name)]);

describe('the comparison with another autoscaler', () => {
  const base = [node('k1'), on('k1', 'web-0'), on('k1', 'web-1')];

  it('prices the same pods twice, and leaves the cluster as it was', () => {
    const snapshot = snapshotOf(base);
    const group = { capacityType: 'on-demand', architecture: 'amd64' };
    assert.deepEqual(compare(snapshot, proposalOf()).comparison, {
      pods: 2,
      before: { nodes: 1, cost: 5, groups: [{ ...group, nodes: 1, cpu: 8, cost: 5 }] },
      after: { nodes: 2, cost: 2, groups: [{ ...group, nodes: 2, cpu: 4, cost: 2 }] },
      switched: { capacityType: 0, architecture: 0 },
      blocked: [],
      unpriced: [],
      passing: [],
      lostDaemons: [],
    });
    assert.deepEqual([snapshot.cluster.nodes.size, snapshot.cluster.pods.on('k1').size], [1, 2]);
  });

  it('covers other nodes only where a pool replaces them, at the capacity type that EKS gives', () => {
    const objects = [
      node('g1', 'large', { group: 'old', 'eks.amazonaws.com/capacityType': 'SPOT' }),
      on('g1', 'web-0'),
    ];
    assert.deepEqual(compare(snapshotOf(objects), proposalOf()), { warnings: [] });
    assert.deepEqual(costs(compared(objects, { replaces: { matchLabels: { group: 'old' } } })), [1.25, 1]);
  });

  it('leaves out pending pods and pods that are ending', () => {
    const ending = withMetadata(on('k1', 'web-2'), { deletionTimestamp: '2026-06-01T12:00:00Z' });
    assert.deepEqual(compared([...base, o.pendingPod('late-0', { cpu: '1500m' }), ending]), compared(base));
  });

  it('borrows no room from other foreign nodes', () => {
    assert.deepEqual(compared([...base, node('system', 'large', {})]), compared(base));
  });

  it('keeps a node with a pod that fits nowhere, with all its pods, even if a pool replaces it', () => {
    const picky = on('k2', 'picky-0', { nodeSelector: { 'karpenter.sh/nodepool': 'default' } });
    for (const spec of [{}, { replaces: { matchLabels: karpenters } }]) {
      const result = compared([...base, node('k2'), picky, on('k2', 'web-2')], spec);
      assert.deepEqual([costs(result), causes(result)], [[10, 7], [['k2', true, 'default/picky-0']]]);
      assert.match(result.blocked[0].blockedBy[0].message, /would meet karpenter.sh\/nodepool=default/);
    }
  });

  it("claims no saving for pods that a pool's limit shuts out", () => {
    assert.deepEqual(costs(compared(base, { limits: { cpu: 2 } })), [5, 5]);
  });

  it('leaves a node without a price out of both sides, and says why', () => {
    const reserved = node('k3', 'large', { ...karpenters, 'karpenter.sh/capacity-type': 'reserved' });
    const unlabelled = node('k4', 'large', { 'karpenter.sh/provisioner-name': 'old' });
    const { unpriced, ...rest } = compared([
      ...base,
      node('k2', 'odd'),
      on('k2', 'web-2'),
      reserved,
      unlabelled,
    ]);
    assert.deepEqual({ ...rest, unpriced: [] }, compared(base));
    assert.deepEqual(
      unpriced.map(({ node, message }) => `${node}: ${message}`),
      [
        'k2: the catalog has no instance type odd',
        'k3: the catalog has no reserved price for large in a',
        'k4: the labels karpenter.sh/capacity-type and eks.amazonaws.com/capacityType are both missing',
      ],
    );
  });

  it('compares nothing when no node has a price, and names the next step', () => {
    const { comparison, warnings } = compare(snapshotOf([node('k1', 'odd')]), proposalOf());
    assert.deepEqual([comparison, warnings.map(({ reason }) => reason)], [undefined, ['NodesNotPriced']]);
    assert.match(warnings[0].message, /no instance type odd\. Give --catalog/);
  });

  it('counts our own nodes on both sides', () => {
    const pending = [o.pendingPod('own-0', { cpu: '1500m' })];
    const ours = o.afterPlan(pending, forecast(snapshotOf(pending), proposalOf()));
    const result = compared([...base, ...ours]);
    assert.deepEqual([result.pods, ...costs(result)], [3, 6, 3]);
  });

  it('takes no credit for nodes that are coming or going', () => {
    const going = node('k2', 'large', karpenters, [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }]);
    const coming = withMetadata(node('k3'), { creationTimestamp: new Date(o.now - 60_000).toISOString() });
    const result = compared([...base, going, on('k2', 'web-2'), coming]);
    assert.deepEqual(
      [costs(result), result.passing],
      [
        [5, 3],
        ['k2', 'k3'],
      ],
    );
  });

  it('keeps room for DaemonSets as their pods really are, and names those that would not follow', () => {
    const daemon = (name, cpu) =>
      withMetadata(o.bound(o.pendingPod(`${name}-k1`, { cpu: `${cpu}m`, memory: '10Mi' }), 'k1'), {
        ownerReferences: [{ kind: 'DaemonSet', name, controller: true }],
      });
    const result = compared([
      ...base,
      o.daemonSet('mesh', { cpu: '10m', memory: '10Mi' }),
      daemon('mesh', 600),
      daemon('unknown', 10),
    ]);
    assert.deepEqual([result.pods, costs(result), result.lostDaemons], [2, [5, 5], ['default/unknown']]);
  });

  it('shows a change of capacity type and architecture', () => {
    const { after, switched } = compared(base, {
      requirements: [o.spotToo, o.only(labels.arch, 'amd64', 'arm64')],
    });
    assert.deepEqual(switched, { capacityType: 2, architecture: 2 });
    assert.deepEqual(after.groups, [
      { capacityType: 'spot', architecture: 'arm64', nodes: 2, cpu: 4, cost: 0.4 },
    ]);
  });

  it('names every obstacle to a drain, whatever the drain timeout, and still prices the pods', () => {
    const budget = {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name: 'db', namespace: 'default' },
      spec: { selector: { matchLabels: { app: 'db' } } },
      status: { disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 },
    };
    const result = compared(
      [
        withMetadata(node('k1'), { annotations: { 'karpenter.sh/do-not-consolidate': 'true' } }),
        withMetadata(on('k1', 'bare'), { ownerReferences: [] }),
        on('k1', 'db-0'),
        withMetadata(on('k1', 'job-0'), { annotations: { 'karpenter.sh/do-not-evict': 'true' } }),
        budget,
      ],
      { disruption: { drainTimeout: '1h' } },
    );
    assert.deepEqual(causes(result), [
      ['k1', undefined, 'k1', 'default/bare', 'default/db', 'default/job-0'],
    ]);
    assert.deepEqual(costs(result), [5, 3]);
  });

  it('gives a drained foreign node its price, and never a price of zero', () => {
    const snapshot = snapshotOf([node('k1'), node('k2', 'odd')]);
    const remove = ['k1', 'k2'].map((name) => ({ node: name, foreign: true }));
    assert.deepEqual(priceForeignRemovals({ remove } as never, snapshot).remove, [
      { ...remove[0], price: 5 },
      remove[1],
    ]);
  });
});

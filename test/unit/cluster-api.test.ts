import assert from 'node:assert/strict';
import { labels } from '../../crds/index.js';
import { instanceTypeOf } from '../../operator/cloud/cluster-api/instance-type.js';
import { inheritedLabelsOf, withRegistration } from '../../operator/cloud/cluster-api/manifests.js';
import { localCatalog } from '../../operator/cloud/local/index.js';
import { findStrays } from '../../operator/controllers/nodeclaim/sweep.js';
import { plan } from '../../operator/planner/index.js';
import { chooseRevision } from '../../operator/snapshot/revisions.js';
import { snapshotOf } from '../support/objects/holding.js';
import * as w from '../support/world/index.js';

const deployment = (given = {}, template = {}, annotations = {}) => ({
  metadata: {
    name: 'md',
    annotations: {
      ...Object.fromEntries(
        Object.entries(given).map(([key, value]) => [
          `capacity.cluster-autoscaler.kubernetes.io/${key}`,
          value,
        ]),
      ),
      ...annotations,
    },
  },
  spec: { selector: { matchLabels: { set: 'md' } }, template: { spec: {}, ...template } },
});
const sized = { status: { capacity: { cpu: '4', memory: '16Gi' }, nodeInfo: { architecture: 'arm64' } } };
const cluster = { status: { failureDomains: [{ name: 'b' }, { name: 'a' }] } };

describe('a MachineDeployment as an instance type', () => {
  it("has its annotations over its template's status, and a price from its size", () => {
    const given = {
      memory: '8Gi',
      'gpu-count': '1',
      maxPods: '60',
      labels: 'disk=ssd, a=',
      'csi-driver': 'csi.example.com=25',
    };
    const {
      capacity,
      labels: own,
      volumeLimits,
      offerings,
    } = instanceTypeOf(deployment(given), sized, cluster);
    assert.deepEqual(capacity, { cpu: '4', memory: '8Gi', pods: '60', 'nvidia.com/gpu': '1' });
    assert.deepEqual(
      [own[labels.arch], own.disk, own.a, volumeLimits],
      ['arm64', 'ssd', '', { 'csi.example.com': 25 }],
    );
    assert.deepEqual(
      offerings.map(({ zone, price }) => `${zone} ${price}`),
      ['a 1.152', 'b 1.152'],
    );
  });

  it('lies in its failure domain, or in the zone that its nodes will name', () => {
    const zonesOf = (given) =>
      instanceTypeOf(deployment(given, { spec: { failureDomain: 'b' } }), sized, cluster).offerings.map(
        ({ zone }) => zone,
      );
    assert.deepEqual([zonesOf({}), zonesOf({ labels: `${labels.zone}=west-2` })], [['b'], ['west-2']]);
  });

  it('names an annotation that makes no sense', () => {
    for (const [key, value] of Object.entries({
      cpu: 'four',
      memory: '-1Gi',
      labels: 'a b=c',
      'csi-driver': 'x=many',
    }))
      assert.throws(
        () => instanceTypeOf(deployment({ [key]: value }), sized, cluster),
        new RegExp(`/${key} is .*; `),
      );
    for (const price of ['', '0', '0,17', '$1', 'Infinity'])
      assert.throws(
        () => instanceTypeOf(deployment({}, {}, { 'poolwright.dev/price': price }), sized, cluster),
        /no number above zero/,
      );
  });

  it('gives its Machines no label that a MachineSet selects by', () => {
    const theirs = {
      set: 'md',
      'machine-template-hash': '1',
      'cluster.x-k8s.io/set-name': 's',
      'topology.cluster.x-k8s.io/owned': '',
    };
    const kept = { 'node.cluster.x-k8s.io/rack': '1', team: 'web' };
    assert.deepEqual(
      inheritedLabelsOf(deployment({}, { metadata: { labels: { ...theirs, ...kept } } })),
      kept,
    );
  });
});

describe('a cloned KubeadmConfig', () => {
  const taint = { key: 'ours', effect: 'NoSchedule' };
  const request = {
    claim: 'web-1',
    labels: { team: 'web', 'node-role.kubernetes.io/worker': '' },
    taints: [taint],
  };
  const registration = (nodeRegistration, version) =>
    JSON.parse(
      JSON.stringify(withRegistration({ joinConfiguration: { nodeRegistration } }, version, request)),
    ).joinConfiguration.nodeRegistration;

  it("keeps the user's labels and taints, and has none that a kubelet may not set", () => {
    const theirs = { key: 'theirs', effect: 'NoExecute' };
    const kubeletExtraArgs = [
      { name: 'node-labels', value: 'team=old,a=1' },
      { name: 'v', value: '2' },
    ];
    assert.deepEqual(registration({ name: 'x', taints: [theirs, taint], kubeletExtraArgs }, 'v1beta2'), {
      name: 'x',
      taints: [theirs, taint],
      kubeletExtraArgs: [
        { name: 'v', value: '2' },
        { name: 'node-labels', value: 'a=1,poolwright.dev/claim=web-1,team=web' },
      ],
    });
  });

  it('has no more labels than its flag may hold', () => {
    const many = Object.fromEntries(
      Array.from({ length: 50 }, (_, at) => [`example.com/label-${at}`, 'some-value']),
    );
    const [{ value }] = withRegistration({}, 'v1beta2', { ...request, labels: many }).joinConfiguration
      .nodeRegistration.kubeletExtraArgs;
    assert.ok(value.length <= 1024 && value.startsWith('poolwright.dev/claim=web-1,example.com/label-0'));
  });

  it('has a map of flags in v1beta1, and our taints in a flag that would hide them', () => {
    const { kubeletExtraArgs } = registration(
      { kubeletExtraArgs: { 'register-with-taints': 'a=b:NoSchedule' } },
      'v1beta1',
    );
    assert.equal(kubeletExtraArgs['register-with-taints'], 'a=b:NoSchedule,ours:NoSchedule');
  });
});

describe('a sweep of machines with no id', () => {
  it('ends one with no claim, and removes a Node that never learned its id once both have gone', () => {
    const machine = (claim) => ({ claim, state: 'provisioning', launchedAt: 0 });
    const node = (claim) => ({
      metadata: {
        name: claim,
        creationTimestamp: new Date(0).toISOString(),
        labels: { [labels.pool]: 'web', [labels.claim]: claim },
      },
      status: { conditions: [{ type: 'Ready', status: claim === 'gone' ? 'Unknown' : 'True' }] },
    });
    const claims = [{ metadata: { name: 'claimed' } }];
    const { terminate, adopt, remove } = findStrays(
      [machine('claimed'), machine('stray')],
      claims,
      [node('gone'), node('claimed')],
      3_600_000,
    );
    assert.deepEqual(
      [terminate.map(({ claim }) => claim), adopt, remove.map(({ metadata }) => metadata.name)],
      [['stray'], [], ['gone']],
    );
  });
});

describe('a pool on Cluster API', () => {
  const instanceTypes = [instanceTypeOf(deployment({ cpu: '4', memory: '16Gi' }), {}, {})];
  const catalog = { ...localCatalog, instanceTypes };
  const selecting = (matchLabels) =>
    w.template('default', { clusterApi: { machineDeployments: { matchLabels } } });

  it('warns that it cannot keep minNodes while its template selects no type', () => {
    const { launch, warnings } = plan(
      snapshotOf([selecting({ group: 'typo' }), w.pool('general', { minNodes: 1 })], catalog),
    );
    assert.deepEqual([launch, warnings.map(({ reason }) => reason)], [[], ['NoOfferings']]);
  });

  it('goes back to no revision that never had the image of a type that changed', () => {
    const revision = (number, images) => ({ number, hash: 'h', images, verdict: { result: 'Good' } });
    const all = [revision(1, { 'type/a': '1' }), revision(2, { 'type/a': '2', 'type/b': 'good' })];
    const choose = (today) => chooseRevision(all, 'h', today).type;
    const todays = [{ 'type/b': 'bad' }, { 'type/a': '1' }, { 'type/b': 'good', 'type/c': 'new' }];
    assert.deepEqual(todays.map(choose), ['create', 'reactivate', 'keep']);
  });

  it('opens no node before Cluster API has lifted its taint', () => {
    const world = new w.World({ catalog }).apply(selecting({}), w.pool('general', { minNodes: 1 })).run('1h');
    const { cluster } = world.snapshot;
    const [node] = cluster.nodes.values();
    const opens = (taints) => {
      const copy = cluster.clone();
      copy.nodes.set(node.name, { ...node, gated: true, openedAt: undefined, taints });
      return plan({ ...world.snapshot, cluster: copy, now: node.createdAt + 60_000 }).open.length;
    };
    assert.deepEqual(
      [opens([]), opens([{ key: 'node.cluster.x-k8s.io/uninitialized', effect: 'NoSchedule' }])],
      [1, 0],
    );
  });
});

import assert from 'node:assert/strict';
import { amountsOf, labels } from '../../../crds/index.js';
import { ebs, selectedNode } from '../../support/checker/claims.js';
import { checkOutcomes, checkPlacements, checkRefusals } from '../../support/checker/index.js';
import { machineOf, readPool } from '../../support/checker/machines.js';
import { World } from '../../support/checker/world.js';
import { avoids, mounts, seeks, spreads } from '../../support/objects/index.js';
import {
  boundClaim,
  claim,
  container,
  nodeWithCsi,
  poolWithTemplate,
  scenario,
  shopDaemonSet,
  shopPod,
  step,
  volume,
} from '../../support/objects/shop.js';

const onA = { nodeName: 'a' };
const onB = { nodeName: 'b' };
const port = (rest = {}) => ({
  containers: [container('1m', { ports: [{ containerPort: 80, hostPort: 80, ...rest }] })],
});
const disk = { volumes: [{ name: 'disk', awsElasticBlockStore: { volumeID: 'vol-1' } }] };
const sidecar = container('1', { restartPolicy: 'Always' });
const resizing = { containerStatuses: [{ name: 'with-100m', resources: { requests: { cpu: '2' } } }] };

/** What is wrong, the rule that says so, and the cluster in which `web` must not go to the node `a`. */
const wrongPlacements = [
  ['a full node', 'room for cpu', shopPod('web', { cpu: '1' }), shopPod('old', { cpu: '1100m', ...onA })],
  [
    'an init container after a sidecar',
    'room for cpu',
    shopPod('web', { initContainers: [sidecar, container('1500m')] }),
  ],
  ['overhead', 'room for cpu', shopPod('web', { cpu: '2', overhead: { cpu: '1m' } })],
  ['a pod-level request', 'room for memory', shopPod('web', { resources: { requests: { memory: '9Gi' } } })],
  ['a neighbour in a resize', 'room for cpu', shopPod('web'), shopPod('old', { ...onA, status: resizing })],
  [
    'a limit on a missing device',
    'room for a.io/gpu',
    shopPod('web', { containers: [{ resources: { limits: { 'a.io/gpu': '1' } } }] }),
  ],
  ['a cordon', 'cordon', shopPod('web'), nodeWithCsi('a', { unschedulable: true })],
  ['a taint', 'taint', shopPod('web'), nodeWithCsi('a', { taints: [{ key: 'k', effect: 'NoExecute' }] })],
  ['a selector', 'node affinity', shopPod('web', { nodeSelector: { [labels.zone]: 'test-b' } })],
  [
    'a port that is taken on one address',
    'host port',
    shopPod('web', port()),
    shopPod('old', { ...port({ hostIP: '127.0.0.1' }), ...onA }),
  ],
  ['a skew', 'spread', shopPod('web', spreads('web', labels.zone)), shopPod('web-1', onA)],
  [
    'too few domains',
    'spread',
    shopPod('web', spreads('web', labels.zone, { minDomains: 3 })),
    shopPod('web-1', onA),
    shopPod('web-2', onB),
  ],
  ['a partner elsewhere', 'pod affinity', shopPod('web', seeks('web', labels.zone)), shopPod('web-1', onB)],
  [
    'a pod that it avoids',
    'pod anti-affinity',
    shopPod('web', avoids('old', labels.zone)),
    shopPod('old', onA),
  ],
  [
    'a pod that avoids it',
    "another pod's anti-affinity",
    shopPod('web'),
    shopPod('old', { ...avoids('web', labels.hostname), ...onA }),
  ],
  ['a missing claim', 'unusable claim', shopPod('web', mounts('data'))],
  [
    'an unbound Immediate claim',
    'unusable claim',
    shopPod('web', mounts('data')),
    claim('data', 'immediate'),
  ],
  [
    'a volume in another zone',
    'volume affinity',
    shopPod('web', mounts('data')),
    boundClaim('data', 'test-b'),
  ],
  [
    'a class for other zones',
    'allowed topologies',
    shopPod('web', mounts('data')),
    claim('data', 'zone-b-or-c'),
  ],
  ['no published capacity', 'storage capacity', shopPod('web', mounts('data')), claim('data', 'tracked')],
  [
    'a static volume elsewhere',
    'no static volume',
    shopPod('web', mounts('data')),
    claim('data', 'static'),
    volume('free', 'test-b'),
  ],
  [
    'a claim promised to another node',
    'selected node',
    shopPod('web', mounts('data')),
    { ...claim('data'), metadata: { name: 'data', namespace: 'shop', annotations: { [selectedNode]: 'b' } } },
  ],
  [
    'too many volumes',
    'attach limit',
    shopPod('web', mounts('one', 'two')),
    claim('one'),
    claim('two', 'in-tree'),
  ],
  ['a disk that is mounted there', 'inline disk', shopPod('web', disk), shopPod('old', { ...disk, ...onA })],
  [
    'a claim for one pod',
    'ReadWriteOncePod',
    shopPod('web', mounts('data')),
    shopPod('old', { ...mounts('data'), ...onA }),
    boundClaim('data', 'test-a', 'ReadWriteOncePod'),
  ],
  [
    'a claim for one node',
    'ReadWriteOnce on another node',
    shopPod('web', mounts('data')),
    shopPod('old', { ...mounts('data'), ...onB }),
    boundClaim('data', 'test-a'),
  ],
];

const offering = (cpu, zone = 'test-a') => ({
  instanceType: `size${cpu}`,
  zone,
  capacityType: 'on-demand',
  price: cpu / 20,
});

/** A step that puts `web` on a new node. */
function launching(cluster, ...offerings) {
  const { metadata, status } = machineOf(
    cluster.catalog,
    readPool(new World(cluster.objects), 'general'),
    offerings[0],
    'new',
  ).node;
  const order = {
    ...offerings[0],
    name: 'new',
    pool: 'general',
    reason: 'PendingPods',
    replaces: [],
    pods: ['shop/web'],
    offerings,
    labels: metadata.labels,
    taints: [],
    allocatable: status.allocatable,
    capacity: amountsOf(status.capacity),
    volumeLimits: { [ebs]: Number(status.capacity.cpu) },
  };
  return step({ launch: [order], placements: [{ pod: 'shop/web', node: 'new' }] });
}

describe('the independent checker', () => {
  const webOnA = step({ placements: [{ pod: 'shop/web', node: 'a' }] });
  const webRefused = step({
    unschedulable: [{ pod: 'shop/web', reason: 'Resources', message: 'too large' }],
  });

  for (const [fault, rule, ...objects] of wrongPlacements) {
    it(`refuses a placement that overlooks ${fault}`, () => {
      assert.deepEqual(
        checkPlacements(scenario(nodeWithCsi('a'), nodeWithCsi('b', { zone: 'test-b' }), ...objects), webOnA),
        [`shop/web cannot run on a: ${rule}`],
      );
    });
  }

  it('accepts pods in an order that works, and in no other', () => {
    const cluster = scenario(nodeWithCsi('a'), shopPod('db'), shopPod('web', seeks('db', labels.hostname)));
    const placements = ['shop/db', 'shop/web'].map((name) => ({ pod: name, node: 'a' }));
    assert.deepEqual(checkPlacements(cluster, step({ placements })), []);
    assert.match(
      checkPlacements(cluster, step({ placements: placements.toReversed() })).join(),
      /pod affinity/,
    );
  });

  it('accepts a sound launch', () => {
    const cluster = scenario(poolWithTemplate(), shopPod('web'));
    assert.deepEqual(checkPlacements(cluster, launching(cluster, offering(2), offering(8, 'test-b'))), []);
  });

  for (const [fault, complaint, offerings, ...objects] of [
    [
      'that its pool forbids',
      /requirements/,
      [offering(2)],
      poolWithTemplate('general', {
        requirements: [{ key: labels.zone, operator: 'NotIn', values: ['test-a'] }],
      }),
    ],
    [
      "with a fallback past its pool's limit",
      /size8.*limit on cpu/,
      [offering(2), offering(8)],
      poolWithTemplate('general', { limits: { cpu: 4 } }),
    ],
    [
      'with a fallback that is too small',
      /size2.*room for cpu/,
      [offering(8), offering(2)],
      shopPod('web', { cpu: '3' }),
    ],
    ['that is not for sale', /does not sell/, [offering(2, 'test-c')]],
    [
      'that lacks its taints',
      /not be as described/,
      [offering(2)],
      poolWithTemplate('general', { taints: [{ key: 'k', effect: 'PreferNoSchedule' }] }),
    ],
    [
      'that its daemons outgrow',
      /a daemon cannot run/,
      [offering(2)],
      shopDaemonSet('agent', { containers: [container('3')] }),
    ],
    [
      "whose daemon holds the pod's port",
      /host port/,
      [offering(2)],
      shopDaemonSet('agent', port()),
      shopPod('web', port()),
    ],
  ]) {
    it(`refuses a launch ${fault}`, () => {
      const cluster = scenario(poolWithTemplate(), shopPod('web'), ...objects);
      assert.match(checkPlacements(cluster, launching(cluster, ...offerings)).join(), complaint);
    });
  }

  it('wants one outcome for a pending pod, and for a pod whose node goes', () => {
    const cluster = scenario(nodeWithCsi('a'), shopPod('web'));
    assert.deepEqual(checkOutcomes(cluster, webOnA), []);
    assert.deepEqual(checkOutcomes(cluster, step({})), ['shop/web has 0 outcomes']);
    assert.deepEqual(checkOutcomes(cluster, { ...webRefused, placements: webOnA.placements }), [
      'shop/web has 2 outcomes',
    ]);
    assert.deepEqual(
      checkOutcomes(scenario(nodeWithCsi('a'), shopPod('web', onA)), step({ replace: [{ node: 'a' }] })),
      ['shop/web has 0 outcomes'],
    );
  });

  it('refuses a refusal when a node, or a machine within the limits, would take the pod', () => {
    const large = shopPod('web', { cpu: '3' });
    assert.match(checkRefusals(scenario(nodeWithCsi('a'), shopPod('web')), webRefused).join(), /fits a,/);
    assert.match(
      checkRefusals(scenario(poolWithTemplate(), large), webRefused).join(),
      /fits further-general-size8/,
    );
    assert.deepEqual(
      checkRefusals(scenario(poolWithTemplate('general', { limits: { cpu: 4 } }), large), webRefused),
      [],
    );
  });
});

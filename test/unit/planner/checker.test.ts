import assert from 'node:assert/strict';
import { amountsOf, labels } from '../../../crds/index.js';
import { ebs, selectedNode } from '../../support/checker/claims.js';
import { checkOutcomes, checkPlacements, checkRefusals } from '../../support/checker/index.js';
import { machineOf, readPool } from '../../support/checker/machines.js';
import { World } from '../../support/checker/world.js';
import {
  avoids,
  boundClaim,
  claim,
  container,
  daemonSet,
  mounts,
  node,
  pod,
  pool,
  scenario,
  seeks,
  spreads,
  step,
  volume,
} from '../../support/generate/by-hand.js';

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
  ['a full node', 'room for cpu', pod('web', { cpu: '1' }), pod('old', { cpu: '1100m', ...onA })],
  [
    'an init container after a sidecar',
    'room for cpu',
    pod('web', { initContainers: [sidecar, container('1500m')] }),
  ],
  ['overhead', 'room for cpu', pod('web', { cpu: '2', overhead: { cpu: '1m' } })],
  ['a pod-level request', 'room for memory', pod('web', { resources: { requests: { memory: '9Gi' } } })],
  ['a neighbour in a resize', 'room for cpu', pod('web'), pod('old', { ...onA, status: resizing })],
  [
    'a limit on a missing device',
    'room for a.io/gpu',
    pod('web', { containers: [{ resources: { limits: { 'a.io/gpu': '1' } } }] }),
  ],
  ['a cordon', 'cordon', pod('web'), node('a', 'test-a', { unschedulable: true })],
  ['a taint', 'taint', pod('web'), node('a', 'test-a', { taints: [{ key: 'k', effect: 'NoExecute' }] })],
  ['a selector', 'node affinity', pod('web', { nodeSelector: { [labels.zone]: 'test-b' } })],
  [
    'a port that is taken on one address',
    'host port',
    pod('web', port()),
    pod('old', { ...port({ hostIP: '127.0.0.1' }), ...onA }),
  ],
  ['a skew', 'spread', pod('web', spreads('web', labels.zone)), pod('web-1', onA)],
  [
    'too few domains',
    'spread',
    pod('web', spreads('web', labels.zone, { minDomains: 3 })),
    pod('web-1', onA),
    pod('web-2', onB),
  ],
  ['a partner elsewhere', 'pod affinity', pod('web', seeks('web', labels.zone)), pod('web-1', onB)],
  ['a pod that it avoids', 'pod anti-affinity', pod('web', avoids('old', labels.zone)), pod('old', onA)],
  [
    'a pod that avoids it',
    "another pod's anti-affinity",
    pod('web'),
    pod('old', { ...avoids('web', labels.hostname), ...onA }),
  ],
  ['a missing claim', 'unusable claim', pod('web', mounts('data'))],
  ['an unbound Immediate claim', 'unusable claim', pod('web', mounts('data')), claim('data', 'immediate')],
  ['a volume in another zone', 'volume affinity', pod('web', mounts('data')), boundClaim('data', 'test-b')],
  ['a class for other zones', 'allowed topologies', pod('web', mounts('data')), claim('data', 'zone-b-or-c')],
  ['no published capacity', 'storage capacity', pod('web', mounts('data')), claim('data', 'tracked')],
  [
    'a static volume elsewhere',
    'no static volume',
    pod('web', mounts('data')),
    claim('data', 'static'),
    volume('free', 'test-b'),
  ],
  [
    'a claim promised to another node',
    'selected node',
    pod('web', mounts('data')),
    { ...claim('data'), metadata: { name: 'data', namespace: 'shop', annotations: { [selectedNode]: 'b' } } },
  ],
  [
    'too many volumes',
    'attach limit',
    pod('web', mounts('one', 'two')),
    claim('one'),
    claim('two', 'in-tree'),
  ],
  ['a disk that is mounted there', 'inline disk', pod('web', disk), pod('old', { ...disk, ...onA })],
  [
    'a claim for one pod',
    'ReadWriteOncePod',
    pod('web', mounts('data')),
    pod('old', { ...mounts('data'), ...onA }),
    boundClaim('data', 'test-a', 'ReadWriteOncePod'),
  ],
  [
    'a claim for one node',
    'ReadWriteOnce on another node',
    pod('web', mounts('data')),
    pod('old', { ...mounts('data'), ...onB }),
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
      assert.deepEqual(checkPlacements(scenario(node('a'), node('b', 'test-b'), ...objects), webOnA), [
        `shop/web cannot run on a: ${rule}`,
      ]);
    });
  }

  it('accepts pods in an order that works, and in no other', () => {
    const cluster = scenario(node('a'), pod('db'), pod('web', seeks('db', labels.hostname)));
    const placements = ['shop/db', 'shop/web'].map((name) => ({ pod: name, node: 'a' }));
    assert.deepEqual(checkPlacements(cluster, step({ placements })), []);
    assert.match(
      checkPlacements(cluster, step({ placements: placements.toReversed() })).join(),
      /pod affinity/,
    );
  });

  it('accepts a sound launch', () => {
    const cluster = scenario(pool(), pod('web'));
    assert.deepEqual(checkPlacements(cluster, launching(cluster, offering(2), offering(8, 'test-b'))), []);
  });

  for (const [fault, complaint, offerings, ...objects] of [
    [
      'that its pool forbids',
      /requirements/,
      [offering(2)],
      pool({ requirements: [{ key: labels.zone, operator: 'NotIn', values: ['test-a'] }] }),
    ],
    [
      "with a fallback past its pool's limit",
      /size8.*limit on cpu/,
      [offering(2), offering(8)],
      pool({ limits: { cpu: 4 } }),
    ],
    [
      'with a fallback that is too small',
      /size2.*room for cpu/,
      [offering(8), offering(2)],
      pod('web', { cpu: '3' }),
    ],
    ['that is not for sale', /does not sell/, [offering(2, 'test-c')]],
    [
      'that lacks its taints',
      /not be as described/,
      [offering(2)],
      pool({ taints: [{ key: 'k', effect: 'PreferNoSchedule' }] }),
    ],
    [
      'that its daemons outgrow',
      /a daemon cannot run/,
      [offering(2)],
      daemonSet('agent', { containers: [container('3')] }),
    ],
    [
      "whose daemon holds the pod's port",
      /host port/,
      [offering(2)],
      daemonSet('agent', port()),
      pod('web', port()),
    ],
  ]) {
    it(`refuses a launch ${fault}`, () => {
      const cluster = scenario(pool(), pod('web'), ...objects);
      assert.match(checkPlacements(cluster, launching(cluster, ...offerings)).join(), complaint);
    });
  }

  it('wants one outcome for a pending pod, and for a pod whose node goes', () => {
    const cluster = scenario(node('a'), pod('web'));
    assert.deepEqual(checkOutcomes(cluster, webOnA), []);
    assert.deepEqual(checkOutcomes(cluster, step({})), ['shop/web has 0 outcomes']);
    assert.deepEqual(checkOutcomes(cluster, { ...webRefused, placements: webOnA.placements }), [
      'shop/web has 2 outcomes',
    ]);
    assert.deepEqual(
      checkOutcomes(scenario(node('a'), pod('web', onA)), step({ replace: [{ node: 'a' }] })),
      ['shop/web has 0 outcomes'],
    );
  });

  it('refuses a refusal when a node, or a machine within the limits, would take the pod', () => {
    const large = pod('web', { cpu: '3' });
    assert.match(checkRefusals(scenario(node('a'), pod('web')), webRefused).join(), /fits a,/);
    assert.match(checkRefusals(scenario(pool(), large), webRefused).join(), /fits further-general-size8/);
    assert.deepEqual(checkRefusals(scenario(pool({ limits: { cpu: 4 } }), large), webRefused), []);
  });
});

import assert from 'node:assert/strict';
import { annotations, labels } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import * as o from '../../support/objects/index.js';
import * as w from '../../support/world/index.js';
import { minute, smallPool, template, web, World } from '../../support/world/index.js';

const hasOpened = (world) => world.all('open').length > 0;
const secondsToOpen = (world) => (world.runUntil(hasOpened).now - world.launched[0].at) / 1000;
const gatesSeen = (world) => [...new Set(world.steps.flatMap(({ gates }) => Object.values(gates)))];
const planFor = (...objects) =>
  plan({
    cluster: Cluster.of([o.template(), o.pool(), o.pendingPod('web', { cpu: '500m' }), ...objects]),
    catalog: localCatalog,
    now: o.now,
  });

describe('the gate', () => {
  it('does not open a node that was given up, though its claim has yet to be deleted', () => {
    const world = new World().apply(template(), smallPool(), web(1)).runUntil(w.hasLaunched);
    world.annotate('NodeClaim', 'general-001-claim', annotations.draining, 'Superseded');
    assert.ok(!w.names(world.run('5m').all('open')).includes('general-001'));
  });

  it('takes a young, cordoned, empty node for booting even where a dump lacks its annotations', () => {
    const node = o.nodeOf(planFor().launch[0]);
    const launchesAt = (age) => {
      const metadata = { ...node.metadata, creationTimestamp: new Date(o.now - age).toISOString() };
      return planFor({ ...node, metadata, spec: { unschedulable: true } }).launch.length;
    };
    assert.deepEqual([launchesAt(minute), launchesAt(60 * minute)], [0, 1]);
  });

  it('buys no second node while a taint that mirrors the cordon or readiness lags behind the opening', () => {
    const node = o.nodeOf(planFor().launch[0]);
    node.metadata.annotations = { 'poolwright.dev/opened-at': new Date(o.now).toISOString() };
    const launchesWith = (key, spec = {}) =>
      planFor({
        ...node,
        spec: { taints: [{ key: `node.kubernetes.io/${key}`, effect: 'NoSchedule' }], ...spec },
      }).launch.length;
    assert.deepEqual(
      [
        launchesWith('unschedulable'),
        launchesWith('not-ready'),
        launchesWith('unschedulable', { unschedulable: true }),
        launchesWith('disk-pressure'),
      ],
      [0, 0, 1, 1],
    );
  });

  it('gives a Ready node that stood without an operator its whole startup.timeout anew', () => {
    const node = o.nodeOf(planFor().launch[0]);
    node.metadata.creationTimestamp = new Date(o.now - 60 * minute).toISOString();
    node.spec = { taints: [{ key: 'poolwright.dev/unregistered', effect: 'NoSchedule' }] };
    const givenUpAfter = (watched) =>
      plan(
        {
          cluster: Cluster.of([o.template(), o.pool(), node]),
          catalog: localCatalog,
          now: o.now,
          watchedSince: o.now - watched,
        },
        'operate',
      ).abandon.map(({ reason }) => reason);
    assert.deepEqual([givenUpAfter(14 * minute), givenUpAfter(15 * minute)], [[], ['NeverOpened']]);
  });

  it('opens a node when it is Ready, steers its pods, and says what it waited for', () => {
    const world = new World().apply(template(), smallPool(), web(2));
    assert.equal(secondsToOpen(world), 45);
    assert.deepEqual(
      world.all('open')[0].steer.sort(),
      world.pods().map(({ name }) => name),
    );
    assert.deepEqual(gatesSeen(world), [
      'waiting for the machine to join the cluster',
      'waiting for the node to be Ready',
    ]);
    assert.equal(world.launched.length, 1);
  });

  it('waits for startup taints to be lifted', () => {
    const startupTaints = [{ key: 'cni', effect: 'NoSchedule' }];
    const world = new World().apply(template(), smallPool('general', { startupTaints }), web(2));
    assert.equal(secondsToOpen(world), 60);
    assert.equal(gatesSeen(world).at(-1), 'waiting for the taint cni to be lifted');
  });

  it('waits for node-critical and awaited daemons to be Ready, and for no other', () => {
    const seconds = (options, spec) =>
      secondsToOpen(
        new World().apply(
          template(),
          smallPool('general', spec),
          web(1),
          w.daemonSet('agent', { startSeconds: 100, ...options }),
        ),
      );
    assert.equal(seconds({ priorityClassName: 'system-node-critical' }), 145);
    assert.equal(seconds({}, { startup: { waitFor: ['default/agent'] } }), 145);
    assert.equal(seconds({}), 45);
    assert.equal(
      seconds({ priorityClassName: 'system-node-critical', nodeSelector: { other: 'nodes' } }),
      45,
    );
  });

  it('warns of an awaited DaemonSet that does not exist', () => {
    const world = new World()
      .apply(template(), smallPool('general', { startup: { waitFor: ['default/typo'] } }))
      .run('1s');
    assert.deepEqual(w.warningsOf(world), ['DaemonSetMissing']);
  });

  it("waits for the CSI drivers that the pool's other nodes have", () => {
    const world = new World();
    world.cloud.drivers = { 'disk.example.com': 5 };
    world
      .apply(
        template(),
        smallPool('general', { startupTaints: [{ key: 'cni', effect: 'NoSchedule' }] }),
        web(2),
      )
      .run('5m');
    world.cloud.faultFor = () => 'NoDriver';
    world.forget().scale('web', 4).run('16m');
    assert.deepEqual(world.all('open'), []);
    assert.match(world.all('abandon')[0].message, /within 15m, waiting for the CSI driver disk.example.com/);
  });

  it('gives a node up at startup.timeout, and launches no other before', () => {
    const world = new World().apply(
      w.faultyTemplate('default', 'NeverJoins'),
      smallPool('general', { startup: { timeout: '4m' } }),
      web(2),
    );
    world.runUntil(() => world.all('abandon').length > 0);
    assert.deepEqual(
      world.launched.map(({ at }) => world.now - at),
      [4 * minute, 0],
    );
  });

  it('gives up a claim that the cloud never answers, without blaming a new revision', () => {
    const world = w.serving(1);
    world.cloud.faultFor = () => 'Unanswered';
    world.apply(w.disk('30Gi')).run('16m');
    assert.deepEqual([world.all('abandon')[0].reason, world.all('verdicts')], ['NotLaunched', []]);
  });

  it('gives a machine that the cloud launched late its whole startup.timeout', () => {
    const world = new World().apply(template(), smallPool('general', { startup: { timeout: '4m' } }), web(2));
    world.cloud.faultFor = () => 'Unanswered';
    world.run('3m50s');
    world.cloud.faultFor = () => 'NeverJoins';
    const launched = {
      type: 'Launched',
      status: 'True',
      lastTransitionTime: new Date(world.now).toISOString(),
    };
    world.run('0s').patch('NodeClaim', 'general-001-claim', { status: { conditions: [launched] } });
    world.runUntil(() => world.all('abandon').length > 0);
    assert.equal(world.now - world.launched[0].at, 4 * minute);
  });

  function spreadOverSlowZone(seconds) {
    const world = new World();
    world.cloud.bootSeconds = ({ offering }) => (offering.zone === 'local-c' ? seconds : 40);
    return world.apply(template(), w.pool(), web(6, { cpu: '200m', spreadOver: labels.zone })).run('12m');
  }

  it('opens the nodes of one hard spread together', () => {
    const world = spreadOverSlowZone(100);
    assert.deepEqual(
      world.all('open').map(({ at }) => at - world.launched[0].at),
      Array(3).fill(105_000),
    );
    assert.deepEqual(
      world.nodes().map(({ name }) => world.pods().filter(({ node }) => node === name).length),
      [2, 2, 2],
    );
    assert.ok(gatesSeen(world).includes('waiting for the other nodes of its spread'));
  });

  it('bounds that wait', () => {
    const world = spreadOverSlowZone(600);
    assert.equal(world.all('open')[0].at - world.launched[0].at, 165_000);
  });

  it('launches nothing for pods that a gated node holds back by being an empty zone', () => {
    const world = new World();
    world.cloud.faultFor = ({ spec }) => (spec.offerings[0].zone === 'local-c' ? 'NotReady' : undefined);
    world.apply(template(), w.pool(), web(6, { cpu: '200m', spreadOver: labels.zone })).run('14m');
    assert.deepEqual([world.ready('web'), world.launched.length], [2, 3]);
  });
});

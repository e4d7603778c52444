import assert from 'node:assert/strict';
import * as w from '../../support/world/index.js';

/** Each takes a node of `smallPool`. */
const size = { cpu: '1500m' };
const request = (name, mode, count, options = {}) =>
  w.provisioningRequest(name, mode, count, { ...size, ...options });
const worldWith = (spec = {}) => new w.World().apply(w.template(), w.smallPool('general', spec));
const conditionsOf = (world, name = 'job') =>
  Object.fromEntries(
    (world.store.get('ProvisioningRequest', name).status?.conditions ?? []).map(
      ({ type, status, reason }) => [type, `${status} ${reason}`],
    ),
  );
const isProvisioned = (world) => conditionsOf(world).Provisioned?.startsWith('True');

describe('a ProvisioningRequest that orders capacity', () => {
  it('is provisioned only once all of its nodes are open', () => {
    const world = worldWith()
      .apply(...request('job', 'order', 4))
      .run('10s');
    assert.deepEqual(conditionsOf(world), { Accepted: 'True Accepted', Provisioned: 'False Provisioning' });
    world.runUntil(isProvisioned, '2m');
    assert.equal(conditionsOf(world).Provisioned, 'True CapacityIsProvisioned');
    assert.deepEqual([world.launched.length, world.all('open').length], [4, 4]);
  });

  it('keeps its nodes for ten minutes, through a restart, and then lets them go', () => {
    const world = worldWith()
      .apply(...request('job', 'order', 4))
      .runUntil(isProvisioned);
    world.run('5m').restart().run('290s');
    assert.deepEqual([world.all('drain'), conditionsOf(world).BookingExpired], [[], undefined]);
    world.run('20s');
    assert.equal(conditionsOf(world).BookingExpired, 'True CapacityReservationTimeExpired');
    assert.deepEqual([world.run('10m').nodes(), world.launched.length], [[], 4]);
  });

  it('gives its room to its own pods, with no further launch', () => {
    const world = worldWith()
      .apply(...request('job', 'order', 4))
      .runUntil(isProvisioned);
    world.apply(w.deployment('job', 4, { ...size, ...w.consuming('job') })).run('20m');
    assert.deepEqual([world.ready('job'), world.launched.length], [4, 4]);
  });

  it('does not count on the room that another has been promised', () => {
    const world = worldWith()
      .apply(...request('first', 'order', 3))
      .run('2m');
    world.apply(...request('job', 'order', 2)).runUntil(isProvisioned, '2m');
    assert.equal(world.launched.length, 5);
  });

  it('gets nothing under a limit that is too low, and all once that is raised', () => {
    const world = worldWith({ limits: { nodes: 3 } })
      .apply(...request('job', 'order', 4))
      .run('5m');
    assert.deepEqual([world.launched, conditionsOf(world).Provisioned], [[], 'False CapacityIsNotFound']);
    assert.deepEqual(w.warningsOf(world), ['RequestUnmet']);
    world.apply(w.smallPool()).runUntil(isProvisioned, '2m');
  });

  it('gives back what it has after a stockout, and fails when its time is up', () => {
    const world = worldWith();
    world.cloud.isSoldOut = () => world.cloud.running.length >= 5;
    world.apply(...request('job', 'order', 8, { parameters: { ValidUntilSeconds: '900' } })).run('2m');
    assert.deepEqual(
      [world.launched.length, world.cloud.running.length, conditionsOf(world).Failed],
      [5, 0, undefined],
    );
    assert.deepEqual([conditionsOf(world.run('14m')).Failed, world.cloud.running], ['True Expired', []]);
  });

  it('gives back its booting nodes when it is deleted', () => {
    const world = worldWith()
      .apply(...request('job', 'order', 4))
      .run('10s');
    world.delete('ProvisioningRequest', 'job').run('10s');
    assert.deepEqual([world.launched.length, world.cloud.running], [4, []]);
  });

  it('keeps to the zone of the pod group that its template names', () => {
    const { group, member } = w.gangs.kubernetes;
    const topology = [{ key: 'topology.kubernetes.io/zone' }];
    const world = worldWith().apply(
      group('job', 6, { schedulingConstraints: { topology } }),
      ...request('job', 'order', 6, member('job')),
    );
    assert.equal(
      new Set(world.runUntil(isProvisioned).launched.map(({ offering }) => offering.zone)).size,
      1,
    );
  });

  it("comes before pods and requests of a lower priority, which its template's class gives", () => {
    const urgent = {
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'urgent' },
      value: 1000,
    };
    const world = worldWith().apply(
      ...[w.policy({ limits: { nodes: 2 } }), w.smallPool('web', { labels: { for: 'web' } })],
      ...[
        urgent,
        w.deployment('web', 1, { ...size, nodeSelector: { for: 'web' } }),
        ...request('a-low', 'order', 2),
      ],
      ...request('job', 'order', 2, { priorityClassName: 'urgent' }),
    );
    world.runUntil(isProvisioned, '2m');
  });

  it('buys no node for pods under minPodPriority', () => {
    const world = worldWith().apply(
      w.policy({ minPodPriority: -10 }),
      ...request('job', 'order', 2, { priority: -20 }),
    );
    assert.deepEqual(
      [world.run('5m').launched, conditionsOf(world).Provisioned],
      [[], 'False CapacityIsNotFound'],
    );
  });

  it('waits a minute for its template', () => {
    const world = worldWith()
      .apply(request('job', 'order', 1)[1])
      .run('30s');
    assert.equal(conditionsOf(world).Provisioned, 'False PodTemplateMissing');
    assert.equal(conditionsOf(world.run('1m')).Failed, 'True FailedToCreatePods');
  });
});

describe('a ProvisioningRequest that checks capacity', () => {
  it('launches nothing, and is provisioned when open nodes have room', () => {
    const world = worldWith({ minNodes: 1 })
      .run('2m')
      .apply(...request('job', 'check', 2))
      .run('5m');
    assert.deepEqual(
      [world.launched.length, conditionsOf(world).Provisioned],
      [1, 'False CapacityIsNotFound'],
    );
    world.apply(w.smallPool('general', { minNodes: 2 })).run('2m');
    assert.equal(conditionsOf(world).Provisioned, 'True CapacityIsFound');
    world.apply(...request('late', 'check', 1, { parameters: { noRetry: 'true' } })).run('1s');
    assert.equal(conditionsOf(world, 'late').Failed, 'True CapacityIsNotFound');
  });
});

describe('a ProvisioningRequest for another autoscaler', () => {
  it('is left alone', () => {
    const world = worldWith()
      .apply(...request('job', 'queued-provisioning.gke.io', 2))
      .run('5m');
    assert.deepEqual([world.launched, conditionsOf(world)], [[], {}]);
  });
});

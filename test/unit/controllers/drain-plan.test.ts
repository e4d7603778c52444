import assert from 'node:assert/strict';
import { drainTerms, planDrain, volumesToDetach } from '../../../operator/controllers/drain/drain-plan.js';
import { policies } from '../../../operator/planner/disruption/policy.js';
import { jobsWaitUntil } from '../../../operator/snapshot/completion.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import { pod } from '../../support/objects/index.js';

const now = Date.parse('2026-01-01T12:00:00Z');
const resident = (name, { phase = 'Running', ...options } = {}) =>
  pod(name, { nodeName: 'n', status: { phase }, ...options });
const ownedBy = (kind) => ({ metadata: { ownerReferences: [{ kind, name: 'owner', controller: true }] } });
const guarded = { metadata: { annotations: { 'poolwright.dev/do-not-disrupt': 'true' } } };
const ending = (ago) => ({ metadata: { deletionTimestamp: new Date(now - ago).toISOString() } });
const critical = { priority: 2_000_000_000 };
const tolerant = { tolerations: [{ operator: 'Exists' }] };
const plan = (pods, facts = {}) =>
  planDrain({
    pods,
    now,
    since: now,
    deadline: Infinity,
    nodeReady: true,
    kubeletDead: false,
    interrupted: false,
    ...facts,
  });
const evicted = (...args) => plan(...args).evict.map(({ metadata }) => metadata.name);

describe('a drain', () => {
  it('evicts the largest pods first', () => {
    assert.deepEqual(evicted([resident('a', { cpu: '900m' }), resident('b', { cpu: '2' }), resident('c')]), [
      'b',
      'c',
      'a',
    ]);
  });

  it('evicts critical pods only once the others have shut down', () => {
    const dns = resident('dns', critical);
    assert.deepEqual(evicted([dns, resident('web')]), ['web']);
    assert.deepEqual(evicted([dns, resident('web', ending(0))]), []);
    assert.deepEqual(evicted([dns]), ['dns']);
  });

  it('leaves daemons, static pods and finished pods', () => {
    const pods = [
      resident('csi', ownedBy('DaemonSet')),
      resident('etcd', ownedBy('Node')),
      resident('job', { phase: 'Succeeded' }),
    ];
    assert.deepEqual([evicted(pods), plan(pods).done], [[], true]);
  });

  it('waits for a do-not-disrupt pod and names it, even one that tolerates the cordon', () => {
    for (const more of [{}, tolerant]) {
      const { evict, done, holds } = plan([resident('batch', { ...guarded, ...more })]);
      assert.deepEqual([evict, done, holds], [[], false, ['Marked do-not-disrupt: default/batch.']]);
    }
  });

  it('does not wait for do-not-disrupt on a machine that the cloud takes back', () => {
    assert.deepEqual(evicted([resident('batch', guarded)], { interrupted: true }), ['batch']);
  });

  it('deletes all that remains at the deadline, and never with a grace period of 0', () => {
    const pods = [resident('a', guarded), resident('b', { ...critical, terminationGracePeriodSeconds: 0 })];
    assert.deepEqual(
      [plan(pods, { deadline: now + 1 }).remove, plan(pods, { deadline: now + 1 }).lookAgainAt],
      [[], now + 1],
    );
    const { evict, remove } = plan(pods, { deadline: now });
    assert.deepEqual([evict, remove.map((it) => it.gracePeriodSeconds)], [[], [30, 1]]);
  });

  it('waits two minutes past the deadline at most, however long a grace period is', () => {
    const month = 30 * 86_400;
    const slow = (deletedAgo) =>
      resident('a', { terminationGracePeriodSeconds: month, ...ending(deletedAgo - month * 1000) });
    const early = plan([slow(3_600_000)], { deadline: now - 119_000 });
    assert.deepEqual([early.done, early.lookAgainAt], [false, now + 1000]);
    assert.equal(plan([slow(3_600_000)], { deadline: now - 120_000 }).done, true);
    const byHand = { ...ending(3_600_000 - month * 1000).metadata, deletionGracePeriodSeconds: month };
    assert.equal(plan([trim(resident('a', { metadata: byHand }))], { deadline: now - 120_000 }).done, true);
    // The operator was down at the deadline, and has only just deleted the pod.
    assert.equal(plan([slow(1000)], { deadline: now - 3_600_000 }).done, false);
  });

  it('leaves a pod with no controller while the drain can still be cancelled', () => {
    const pods = [resident('notebook'), resident('web', ownedBy('ReplicaSet'))];
    const { done, holds } = plan([pods[0]], { isVoluntary: true });
    assert.deepEqual([evicted(pods, { isVoluntary: true }), done], [['web'], false]);
    assert.match(holds[0], /No controller would recreate: default\/notebook/);
    assert.deepEqual(evicted(pods), ['notebook', 'web']);
  });

  it('waits for a pod to shut down, but not for a dead kubelet or a minute past its grace period', () => {
    const { done, lookAgainAt } = plan([resident('a', ending(59_000))]);
    assert.deepEqual([done, lookAgainAt], [false, now + 1000]);
    assert.equal(plan([resident('a', ending(60_000))]).done, true);
    assert.equal(plan([resident('a', ending(0))], { kubeletDead: true }).done, true);
  });

  it('waits for no volume of a pod that stays', () => {
    const agent = resident('agent', {
      ...ownedBy('DaemonSet'),
      volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'logs' } }],
    });
    assert.deepEqual(
      volumesToDetach(['pv-logs', 'pv-data'], [agent], (claim) => ({ 'default/logs': 'pv-logs' })[claim]),
      ['pv-data'],
    );
  });
});

describe('a drain of pods that tolerate every taint', () => {
  const names = (pods) => pods.map(({ metadata }) => metadata.name);
  const replica = (uid, { metadata = {}, ...more } = {}) =>
    resident(uid, {
      ...tolerant,
      metadata: { ...ownedBy('ReplicaSet').metadata, uid, ...metadata },
      ...more,
    });
  const withStatus = (it, status) => ({ ...it, status: { ...it.status, ...status } });
  const serving = (name) => withStatus(resident(name), { conditions: [{ type: 'Ready', status: 'True' }] });
  /** What the Node holds once these pods have been on it, one after the other. */
  const returnsAfter = (...uids) =>
    uids.reduce((returns, uid) => plan([replica(uid)], { returns }).returns ?? returns, undefined);
  const blocked = () => ({ returns: returnsAfter('a', 'b', 'c', 'd') });

  it('evicts one at a time, and the next once that has shut down', () => {
    const { evictOneOf, evict, done } = plan([replica('a'), replica('b')]);
    assert.deepEqual([names(evictOneOf), evict, done], [['a', 'b'], [], false]);
    assert.deepEqual(plan([replica('a', ending(0)), replica('b')]).evictOneOf, []);
  });

  it('treats a pod that tolerates only the cordon like any other', () => {
    const tolerations = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }];
    assert.deepEqual(evicted([resident('a', { tolerations }), resident('b', { tolerations })]), ['a', 'b']);
  });

  it('keeps Ready pods in place meanwhile, for two minutes or half of drainTimeout, unless interrupted', () => {
    const pods = [replica('a'), serving('web'), resident('unready')];
    assert.deepEqual([evicted(pods), plan(pods).lookAgainAt], [['unready'], now + 120_000]);
    for (const facts of [
      { since: now - 120_000 },
      { since: now - 30_000, deadline: now + 30_000 },
      { interrupted: true },
    ])
      assert.deepEqual(evicted(pods, facts), ['unready', 'web']);
  });

  it('counts each successor once, and stops at the third with the name of the workload', () => {
    const second = plan([replica('c')], { returns: returnsAfter('a', 'b', 'b', 'c') });
    assert.deepEqual([names(second.evictOneOf), second.returns], [['c'], undefined]);
    const { evictOneOf, remove, done, holds } = plan([replica('d')], blocked());
    assert.deepEqual([evictOneOf, remove, done], [[], [], false]);
    assert.match(holds[0], /^Blocked, as the pods of ReplicaSet\/default\/owner /);
  });

  it('deletes them at the deadline, and waits for no successor that comes after it', () => {
    const late = { ...blocked(), deadline: now };
    assert.deepEqual(names(plan([replica('d')], late).remove.map((it) => it.pod)), ['d']);
    const metadata = { creationTimestamp: new Date(now).toISOString() };
    assert.equal(plan([replica('e', { metadata })], late).done, true);
  });

  it('lets no successor that cannot run there hold a broken node', () => {
    const dead = { ...blocked(), nodeReady: false, kubeletDead: true };
    assert.deepEqual(names(plan([replica('d')], dead).evictOneOf), ['d']);
    assert.equal(plan([replica('e', { phase: 'Pending' })], dead).done, true);
    const containerStatuses = [{ state: { waiting: { reason: 'CrashLoopBackOff' } } }];
    const crashing = [withStatus(replica('d'), { containerStatuses })];
    assert.deepEqual([plan(crashing).done, plan(crashing, blocked()).done], [false, true]);
  });
});

describe("a drain and the planner's policy", () => {
  for (const [cause, { reason, suspendedBy, waitsForJobs }] of Object.entries(policies))
    it(`agree on whether one for ${cause} can be called off, and waits for Jobs`, () => {
      const { isFinal } = drainTerms({ reason, hasPool: true, isDeleted: false, nodeReady: true });
      const until = jobsWaitUntil({ draining: { reason }, ready: true } as never, undefined);
      assert.deepEqual([!isFinal, until > 0], [suspendedBy.includes('budget'), waitsForJobs]);
    });
});

import assert from 'node:assert/strict';
import { planDrain, volumesToDetach } from '../../../operator/controllers/claim/drain-plan.js';

const now = Date.parse('2026-01-01T12:00:00Z');
const pod = (name, { cpu = '1', metadata = {}, phase = 'Running', ...spec } = {}) => ({
  metadata: { name, namespace: 'default', ...metadata },
  spec: { nodeName: 'n', containers: [{ name: 'app', resources: { requests: { cpu } } }], ...spec },
  status: { phase },
});
const ownedBy = (kind) => ({ metadata: { ownerReferences: [{ kind, name: 'owner', controller: true }] } });
const guarded = { metadata: { annotations: { 'poolwright.dev/do-not-disrupt': 'true' } } };
const ending = (ago) => ({ metadata: { deletionTimestamp: new Date(now - ago).toISOString() } });
const critical = { priority: 2_000_000_000 };
const tolerant = { tolerations: [{ operator: 'Exists' }] };
const plan = (pods, facts = {}) =>
  planDrain({ pods, now, deadline: Infinity, kubeletDead: false, interrupted: false, ...facts });
const evicted = (...args) => plan(...args).evict.map(({ metadata }) => metadata.name);

describe('a drain', () => {
  it('evicts the largest pods first', () => {
    assert.deepEqual(evicted([pod('a', { cpu: '900m' }), pod('b', { cpu: '2' }), pod('c')]), ['b', 'c', 'a']);
  });

  it('evicts critical pods only once the others have shut down', () => {
    const dns = pod('dns', critical);
    assert.deepEqual(evicted([dns, pod('web')]), ['web']);
    assert.deepEqual(evicted([dns, pod('web', ending(0))]), []);
    assert.deepEqual(evicted([dns]), ['dns']);
  });

  it('leaves daemons, static pods, finished pods and pods that would come back', () => {
    const pods = [
      pod('csi', ownedBy('DaemonSet')),
      pod('etcd', ownedBy('Node')),
      pod('job', { phase: 'Succeeded' }),
      pod('any', tolerant),
    ];
    assert.deepEqual([evicted(pods), plan(pods).done], [[], true]);
  });

  it('waits for a do-not-disrupt pod and names it, even one that tolerates the cordon', () => {
    for (const more of [{}, tolerant]) {
      const { evict, done, holds } = plan([pod('batch', { ...guarded, ...more })]);
      assert.deepEqual([evict, done, holds], [[], false, ['Marked do-not-disrupt: default/batch.']]);
    }
  });

  it('does not wait for do-not-disrupt on a machine that the cloud takes back', () => {
    assert.deepEqual(evicted([pod('batch', guarded)], { interrupted: true }), ['batch']);
  });

  it('deletes all that remains at the deadline, and never with a grace period of 0', () => {
    const pods = [pod('a', guarded), pod('b', { ...critical, terminationGracePeriodSeconds: 0 })];
    assert.deepEqual(
      [plan(pods, { deadline: now + 1 }).remove, plan(pods, { deadline: now + 1 }).lookAgainAt],
      [[], now + 1],
    );
    const { evict, remove } = plan(pods, { deadline: now });
    assert.deepEqual([evict, remove.map((it) => it.gracePeriodSeconds)], [[], [30, 1]]);
  });

  it('waits for a pod to shut down, but not for a dead kubelet or a minute past its grace period', () => {
    const { done, lookAgainAt } = plan([pod('a', ending(59_000))]);
    assert.deepEqual([done, lookAgainAt], [false, now + 1000]);
    assert.equal(plan([pod('a', ending(60_000))]).done, true);
    assert.equal(plan([pod('a', ending(0))], { kubeletDead: true }).done, true);
  });

  it('waits for no volume of a pod that stays', () => {
    const agent = pod('agent', {
      ...ownedBy('DaemonSet'),
      volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'logs' } }],
    });
    assert.deepEqual(
      volumesToDetach(['pv-logs', 'pv-data'], [agent], (claim) => ({ 'default/logs': 'pv-logs' })[claim]),
      ['pv-data'],
    );
  });
});

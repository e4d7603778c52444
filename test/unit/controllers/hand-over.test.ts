import assert from 'node:assert/strict';
import { annotations } from '../../../crds/index.js';
import { planDrain } from '../../../operator/controllers/drain/drain-plan.js';
import { drain } from '../../../operator/controllers/drain/index.js';
import { ApiError } from '../../../operator/sdk/index.js';
import { progressOf } from '../../../operator/controllers/drain/hand-over/progress.js';
import { drainingTaints } from '../../../operator/snapshot/returns.js';
import { bound, now, pendingPod } from '../../support/objects/index.js';
import { optedIn, released, webPod } from '../../support/workloads/hand-over.js';

const readyAgo = (ago, node = 'new') => {
  const successor = bound(pendingPod('web-2', { cpu: '100m' }), node);
  successor.status.conditions[0].lastTransitionTime = new Date(now - ago).toISOString();
  return successor;
};

/** What the drain of the node `old` does with its pod. */
function turn(resident, { successors = [], spec = {}, ...facts } = {}) {
  const nodes = {
    new: { metadata: {} },
    leaving: { metadata: { annotations: { [annotations.draining]: 'Drifted' } } },
  };
  const caches = {
    deployments: { web: optedIn(spec) },
    nodes,
    pods: successors,
    services: [],
    podBudgets: [],
  };
  const ctx = { get: (cache, name) => cache[name], list: (cache) => cache, byIndex: (cache) => cache };
  const plan = planDrain({
    ...{ pods: [resident], now, deadline: Infinity, kubeletDead: false, interrupted: false },
    handOverOf: (it, record) => progressOf(it, record, ctx as never, caches as never),
    ...facts,
  });
  assert.equal(plan.done, false);
  return (
    ['detach', 'evict', 'remove'].find((verb) => plan[verb].length > 0) ?? `wait ${plan.lookAgainAt - now}`
  );
}

describe('the drain of a pod that asks for a hand-over', () => {
  const old = released(webPod('old'), now - 1000);

  it('detaches it, and evicts it once a successor is Ready', () => {
    assert.equal(turn(webPod('old')), 'detach');
    assert.equal(turn(old, { successors: [pendingPod('web-2', { cpu: '100m' })] }), 'wait Infinity');
    assert.equal(turn(old, { successors: [readyAgo(0)] }), 'evict');
  });

  it('waits out minReadySeconds', () => {
    const spec = { minReadySeconds: 30 };
    assert.equal(turn(old, { spec, successors: [readyAgo(10_000)] }), 'wait 21000');
    assert.equal(turn(old, { spec, successors: [readyAgo(31_000)] }), 'evict');
  });

  it('counts no successor whose own node drains', () =>
    assert.equal(turn(old, { successors: [readyAgo(0, 'leaving')] }), 'wait Infinity'));

  it('stops waiting at the progress deadline if nothing can call it off', () => {
    assert.equal(turn(old, { isFinal: true }), 'wait 599000');
    assert.equal(turn(old, { isFinal: true, spec: { progressDeadlineSeconds: 1 } }), 'evict');
  });

  it('gives way to an interruption and to drainTimeout', () => {
    for (const resident of [webPod('old'), old]) {
      assert.equal(turn(resident, { interrupted: true }), 'evict');
      assert.equal(turn(resident, { deadline: now }), 'remove');
    }
  });

  it('evicts it at once if it is not Ready, or has a fellow replica', () => {
    assert.equal(turn({ ...webPod('old'), status: { phase: 'Running' } }), 'evict');
    assert.equal(turn(webPod('old'), { spec: { replicas: 2 } }), 'evict');
  });
});

describe('a hand-over without the permission to patch pods', () => {
  it('keeps the pod, says why, evicts its neighbours and tries again', async () => {
    const pods = [webPod('old'), bound(pendingPod('other', { cpu: '100m' }), 'old')];
    const node = {
      metadata: { name: 'old', annotations: { [annotations.draining]: 'Drifted' } },
      spec: { taints: drainingTaints },
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    };
    const caches = {
      ...{ pods, services: [], podBudgets: [], nodeClaims: { byIndex: () => [] } },
      nodes: new Map([['old', node]]),
      deployments: new Map([['web', optedIn()]]),
      policies: new Map(),
      poolSpecs: new Map([['general', { spec: { disruption: {} } }]]),
    };
    const [evicted, events] = [[], []];
    const ctx = {
      ...{ get: (cache, name) => cache.get(name), list: (cache) => cache, byIndex: (cache) => cache },
      ...{ clock: { now: () => now }, signal: new AbortController().signal },
      event: (_, { reason }) => events.push(reason),
      client: {
        get: async () => pods[0],
        patch: () => Promise.reject(new ApiError({ code: 403, message: 'pods "web-1" is forbidden' })),
        evict: async ({ metadata }) => (evicted.push(metadata.name), { type: 'evicted' }),
      },
    };
    const wait = await drain(node as never, { pool: 'general' }, ctx as never, caches as never);
    assert.match(
      wait.message,
      /^default\/web-1 cannot be handed over: pods "web-1" is forbidden\. .* set handOver: true/,
    );
    assert.deepEqual([evicted, events, wait.after], [['other'], [], 1000]);
  });
});

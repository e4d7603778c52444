import assert from 'node:assert/strict';
import { annotations, finalizer, labels, taints } from '../../../crds/index.js';
import { changeNode } from '../../../operator/controllers/shared/retry.js';
import * as change from '../../../operator/controllers/shared/node-changes.js';
import { ApiError } from '../../../operator/sdk/index.js';

function merge(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merge(result[key], value);
  }
  return result;
}
const after = (node, ...changes) => changes.reduce((it, next) => merge(it, next(it) ?? {}), node);
const taint = (key) => ({ key, effect: 'NoSchedule' });
const keys = (node) => node.spec.taints.map(({ key }) => key);

const fresh = {
  metadata: { name: 'n', uid: '1', resourceVersion: '1', labels: { zone: 'a' }, finalizers: ['other'] },
  spec: { taints: [taint('cni'), taint(taints.unregistered)] },
};
const register = change.register({
  labels: { zone: 'b', [labels.pool]: 'p' },
  taints: [taint('dedicated')],
  poolAnnotations: {},
  revision: 'p-1',
});
const gated = after(fresh, register);
const opened = after(gated, change.open(0));
const drain = change.startDrain({ reason: 'Drifted', message: 'Old.' }, 0);

describe('a change to a node', () => {
  it('registers it under a cordon, adding only what it lacks', () => {
    assert.deepEqual([gated.spec.unschedulable, keys(gated)], [true, ['cni', 'dedicated', taints.cordon]]);
    assert.deepEqual(gated.metadata.labels, { zone: 'a', [labels.pool]: 'p' });
    assert.deepEqual(gated.metadata.finalizers, ['other', finalizer]);
    assert.deepEqual([register(gated), register(opened)], [undefined, undefined]);
  });

  it("opens it and keeps others' taints, but never before it is registered or while it drains", () => {
    assert.deepEqual(opened.spec, { taints: [taint('cni'), taint('dedicated')] });
    for (const node of [fresh, opened, after(gated, drain)]) assert.equal(change.open(0)(node), undefined);
  });

  it('undoes a drain exactly, so that a cordon or a label from before stays', () => {
    const byHand = merge(opened, {
      metadata: { labels: { [labels.outOfLoadBalancers]: '' } },
      spec: { unschedulable: true, taints: [taint(taints.cordon)] },
    });
    for (const node of [opened, gated, byHand]) {
      const draining = after(node, drain);
      assert.ok(draining.spec.unschedulable && labels.outOfLoadBalancers in draining.metadata.labels);
      assert.deepEqual(after(draining, change.cancelDrain), node);
    }
  });

  it('taints it while it drains, also when the annotation was set or removed alone', () => {
    const draining = after(opened, drain);
    assert.deepEqual(
      draining.spec.taints.filter(({ key }) => key === 'poolwright.dev/draining').map(({ effect }) => effect),
      ['NoSchedule', 'PreferNoSchedule'],
    );
    const noted = (node, value) =>
      merge(node, { metadata: { annotations: { [annotations.draining]: value } } });
    assert.ok(keys(after(noted(opened, 'Drifted'), change.syncDrainingTaints)).includes(taints.draining));
    assert.ok(!keys(after(noted(draining, null), change.syncDrainingTaints)).includes(taints.draining));
    assert.deepEqual([draining, opened].map(change.syncDrainingTaints), [undefined, undefined]);
  });

  it('keeps a count of successors that blocked its drain, until the next drain or a release', () => {
    const spared = (returned) =>
      after(
        opened,
        drain,
        change.noteReturns([{ workload: 'w', found: 1, seen: [], returned, at: 0 }]),
        change.cancelDrain,
      );
    const hasCount = (node) => annotations.returns in node.metadata.annotations;
    assert.deepEqual(
      [spared(3), spared(2), after(spared(3), drain), after(spared(3), change.disown)].map(hasCount),
      [true, false, false, false],
    );
  });

  it('keeps one outdated taint, or none', () => {
    const markUnselected = after(
      opened,
      change.markOutdated('PreferNoSchedule'),
      change.markOutdated('NoSchedule'),
    );
    assert.deepEqual(markUnselected.spec.taints, [...opened.spec.taints, taint(taints.outdated)]);
    assert.equal(change.markOutdated('NoSchedule')(markUnselected), undefined);
    assert.deepEqual(after(markUnselected, change.markOutdated(undefined)), opened);
  });

  it('keeps the surplus taint apart from the outdated one', () => {
    const both = after(opened, change.markSurplus(true), change.markOutdated('NoSchedule'));
    assert.equal(change.markSurplus(true)(both), undefined);
    assert.deepEqual(
      after(both, change.markSurplus(false)),
      after(opened, change.markOutdated('NoSchedule')),
    );
  });

  it("follows a pool's annotations, which cannot set the node's state", () => {
    const copy = change.copyAnnotations({ team: 'a', [annotations.draining]: 'Drifted' });
    const noted = after(opened, copy);
    assert.deepEqual(
      [noted.metadata.annotations.team, change.isDraining(noted), copy(noted)],
      ['a', false, undefined],
    );
    assert.deepEqual(after(noted, change.copyAnnotations({})), opened);
  });

  it('leaves an orphan serving, with nothing of ours', () => {
    const { metadata, spec } = after(
      opened,
      change.markOutdated('NoSchedule'),
      change.markSurplus(true),
      drain,
      change.disown,
    );
    assert.deepEqual(
      [metadata.labels, metadata.annotations, metadata.finalizers, spec],
      [{ zone: 'a' }, {}, ['other'], opened.spec],
    );
  });

  it('is worked out again after a conflict, so a taint that was added meanwhile stays', async () => {
    let stored = merge(gated, {
      metadata: { resourceVersion: '2' },
      spec: { taints: [...gated.spec.taints, taint('late')] },
    });
    const client = {
      get: async () => stored,
      async patch(_kind, _node, patch, lock) {
        if (lock.resourceVersion !== '2') throw new ApiError({ code: 409, reason: 'Conflict' });
        stored = merge(stored, patch);
      },
    };
    assert.equal(await changeNode(client as never, gated, change.open(0)), true);
    assert.deepEqual(keys(stored), ['cni', 'dedicated', 'late']);
  });
});

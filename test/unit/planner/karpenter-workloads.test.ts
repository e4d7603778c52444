import assert from 'node:assert/strict';
import { NodePool } from '../../../crds/index.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import * as w from '../../support/world/index.js';

const rolls = (world) => world.apply(w.disk('50Gi')).run('20m').evictions.length > 0;

describe('workloads written for another autoscaler', () => {
  for (const [key, value] of [
    ['karpenter.sh/do-not-disrupt', 'true'],
    ['karpenter.sh/do-not-evict', 'true'],
    ['cluster-autoscaler.kubernetes.io/safe-to-evict', 'false'],
  ]) {
    it(`keep their node with ${key}: "${value}" on a pod`, () => {
      const annotations = { [key]: value };
      const world = w.serving(1, {}, { annotations });
      assert.equal(rolls(world), false);
      assert.ok(world.step.blocked[0].blockedBy[0].message.includes(key));
      assert.deepEqual(trim(w.pod('a', { annotations })).metadata.annotations, annotations);
    });
  }

  for (const key of [
    'karpenter.sh/do-not-disrupt',
    'karpenter.sh/do-not-consolidate',
    'cluster-autoscaler.kubernetes.io/scale-down-disabled',
  ]) {
    it(`keep a node that has ${key}`, () => {
      const world = w.serving(1).annotate('Node', 'general-001', key, 'true');
      assert.equal(rolls(world), false);
      assert.equal(trim(world.store.get('Node', 'general-001')).metadata.annotations[key], 'true');
    });
  }

  it('are not kept by a value that says otherwise, or that Karpenter ignores', () => {
    for (const annotations of [
      { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' },
      { 'karpenter.sh/do-not-disrupt': 'false' },
      { 'karpenter.sh/do-not-disrupt': '2d' },
    ])
      assert.equal(rolls(w.serving(1, {}, { annotations })), true);
  });

  it('are kept for as long after their start as karpenter.sh/do-not-disrupt says', () => {
    const world = w.serving(1, {}, { annotations: { 'karpenter.sh/do-not-disrupt': '1h30m' } });
    const start = world.now;
    for (const pod of world.store.list('Pod'))
      world.store.patch(pod, { status: { startTime: new Date(start).toISOString() } });
    world.apply(w.disk('50Gi')).runUntil(w.hasLaunched);
    assert.equal(world.now - start, 90 * w.minute);
  });

  it("get nodes by Karpenter's machine labels, and none of ours names a pool of Karpenter's", () => {
    const nodeSelector = { 'karpenter.sh/capacity-type': 'spot', 'karpenter.k8s.aws/instance-cpu': '8' };
    const requirements = [w.only('poolwright.dev/capacity-type', 'spot', 'on-demand')];
    const world = new w.World().apply(
      w.template(),
      w.pool('general', { requirements }),
      w.web(1, { nodeSelector }),
    );
    const [{ labels }] = world.run('5m').nodes();
    assert.equal(world.ready('web'), 1);
    assert.deepEqual(
      [labels['poolwright.dev/instance-cpu'], labels['karpenter.sh/nodepool']],
      ['8', undefined],
    );
    const claimed = w.pool('general', { labels: { 'karpenter.sh/nodepool': 'default' } });
    assert.match(NodePool.spec.safeParse(claimed.spec).error.message, /take the nodes for its own/);
  });

  it("get spot from a pool whose requirement uses Karpenter's key", () => {
    const requirements = [w.only('karpenter.sh/capacity-type', 'spot')];
    const world = new w.World().apply(w.template(), w.pool('general', { requirements }), w.web(1)).run('5m');
    assert.equal(world.launched[0].offering.capacityType, 'spot');
  });
});

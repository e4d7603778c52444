// Faults that users of other autoscalers reported. Each test names its report.
import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import * as w from '../../support/world/index.js';
import {
  disk,
  minute,
  names,
  rolledOut,
  serving,
  smallPool,
  template,
  World,
} from '../../support/world/index.js';

const reserving = (memory) => template('default', { kubelet: { kubeReserved: { memory } } });

describe('faults of other autoscalers', () => {
  it('an upgrade that changes the hash version rolls nothing, and forgets no drift (kubernetes-sigs/karpenter#957)', () => {
    const world = serving(3).pause().apply(disk('30Gi')).run('1m').pause(false);
    world.runUntil(w.hasVerdict).pause().run('5m');
    const current = world.report().status.updatedNodes;
    const older = (hash) => `v0-${hash.slice(-12).split('').reverse().join('')}`;
    for (const { metadata, data } of world.store.list('ControllerRevision'))
      world.patch('ControllerRevision', metadata.name, { data: { templateHash: older(data.templateHash) } });
    for (const { metadata, spec } of world.store.list('NodeClaim')) {
      world.patch('NodeClaim', metadata.name, { spec: { templateHash: older(spec.templateHash) } });
      const hash = { [labels.templateHash]: older(spec.templateHash) };
      world.patch('Node', metadata.name.replace('-claim', ''), { metadata: { labels: hash } });
    }
    assert.equal(world.restart().run('1m').report().status.updatedNodes, current);
    world.forget().pause(false).runUntil(rolledOut);
    assert.deepEqual(names(world.all('drain')), ['general-002', 'general-003']);
  });

  it('a change of reserved memory rolls each node once, and another spelling none (kubernetes-sigs/karpenter#1080)', () => {
    const world = new World().apply(reserving('1Gi'), smallPool(), w.web(4)).run('10m').forget();
    assert.deepEqual(world.apply(reserving('1024Mi')).run('1h').launched, []);
    assert.equal(world.apply(reserving('2Gi')).run('1h').launched.length, 2);
  });

  it('a node carries the hash that it was built from, not a later one (kubernetes-sigs/karpenter#1666)', () => {
    const world = serving(1).scale('web', 4).run('10s').apply(disk('30Gi')).runUntil(rolledOut);
    assert.ok(names(world.all('drain')).includes('general-002'));
  });

  it('a difference that a fresh node would have too is reported, not rolled (aws/karpenter-provider-aws#6913)', () => {
    const world = serving(2, {
      requirements: [
        { key: 'scanned', operator: 'DoesNotExist' },
        w.only(labels.instanceType, 'compute.small'),
      ],
    });
    for (const { name } of world.nodes())
      world.patch('Node', name, { metadata: { labels: { scanned: 'yes' } } });
    assert.deepEqual(
      [world.run('2h').launched, w.warningsOf(world)],
      [[], ['LabelsChanged', 'LabelsChanged']],
    );
  });

  it('a broken image costs no healthy node, even without a canary (aws/karpenter-provider-aws#3979)', () => {
    const world = serving(3, { rollout: { canary: 0 } })
      .apply(w.faultyTemplate('default', 'NeverJoins'))
      .run('3h');
    assert.deepEqual(
      [world.all('drain'), world.fewestReady('web'), world.report().health],
      [[], 6, 'stalled'],
    );
    const gaps = world.launched.slice(1).map(({ at }, index) => at - world.launched[index].at);
    assert.ok(gaps.length > 3 && gaps.every((gap, index) => gap > (gaps[index - 1] ?? 15 * minute - 1)));
    world.forget().apply(template()).run('1h');
    assert.deepEqual([world.launched, world.evictions, world.cloud.running.length], [[], [], 3]);
  });

  it('replacements do not enlarge a percentage budget (kubernetes-sigs/karpenter#925)', () => {
    const world = serving(10, { rollout: { canary: 0 }, disruption: { budgets: [{ nodes: '20%' }] } });
    world.apply(disk('30Gi')).run('1m');
    assert.deepEqual([world.launched.length, world.report().status.disruptionsAllowed.Drifted], [2, 0]);
    assert.equal(Math.max(...world.runUntil(rolledOut).timeline.map(({ nodes }) => nodes)), 12);
  });

  it('a pod under two budgets blocks its own node only, and both are named (kubernetes-sigs/karpenter#2361)', () => {
    const world = serving(2).apply(
      w.deployment('db', 1, { cpu: '10m' }),
      w.pdb('db'),
      w.pdb('db', undefined, 'twin'),
    );
    world.run('1m').apply(disk('30Gi')).run('1h');
    assert.deepEqual(names(world.all('drain')), ['general-002']);
    assert.match(world.report().status.blocked[0].message, /default\/db and default\/twin/);
  });

  it('consolidation keeps a node that attach limits require (aws/karpenter-provider-aws#4254)', () => {
    const driver = 'ebs.csi.aws.com';
    const storage = (kind, name, rest) => ({
      apiVersion: 'v1',
      kind,
      metadata: { name, namespace: 'default' },
      ...rest,
    });
    const withDisk = (name, nodeName) => {
      const pod = w.pod(name, {
        cpu: '10m',
        nodeName,
        volumes: [{ name: 'data', persistentVolumeClaim: { claimName: name } }],
      });
      pod.metadata.ownerReferences = [{ kind: 'StatefulSet', name: 'db', controller: true }];
      const claim = storage('PersistentVolumeClaim', name, {
        spec: { volumeName: name },
        status: { phase: 'Bound' },
      });
      claim.metadata.annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
      const volume = storage('PersistentVolume', name, { spec: { csi: { driver, volumeHandle: name } } });
      return [{ ...pod, status: { conditions: [{ type: 'PodScheduled', status: 'True' }] } }, claim, volume];
    };
    const limit = (count) =>
      storage('CSINode', 'fixed', { spec: { drivers: [{ name: driver, allocatable: { count } }] } });
    const world = new World().apply(template(), w.pool(), w.node('fixed'), limit(5));
    const added = world.launch('compute.small');
    world
      .run('1m')
      .apply(
        ...[0, 1, 2, 3, 4, 5, 6].flatMap((index) => withDisk(`db-${index}`, index < 5 ? 'fixed' : added)),
      );
    assert.deepEqual([world.forget().run('3h').all('drain'), world.launched], [[], []]);
    assert.deepEqual(names(world.apply(limit(7)).run('1m').all('drain')), [added]);
  });

  it('nodes that expire together go one by one, and not in working hours (aws/karpenter-provider-aws#6980)', () => {
    const budgets = [{ nodes: 1 }, { nodes: 0, schedule: '0 9 * * 1-5', duration: '8h' }];
    const world = serving(3, { expireAfter: '720h', disruption: { budgets } }, { budget: null }).run('730h');
    assert.equal(world.launched[0].at, Date.parse('2026-02-04T17:00:00Z'));
    assert.deepEqual([world.all('drain').length, world.mostDraining(), world.fewestReady('web')], [3, 1, 4]);
  });

  for (const [fault, report, missing] of [
    ['NoGpu', 'Azure/karpenter-provider-azure#1790', /nvidia.com\/gpu/],
    ['NotReady', 'aws/karpenter-provider-aws#1014', /the node to be Ready/],
    ['TaintStays', 'kubernetes-sigs/karpenter#3242', /the taint cni/],
  ]) {
    it(`a node that never becomes usable is replaced after the deadline, and not before: ${fault} (${report})`, () => {
      const world = new World().apply(
        template(),
        w.pool('general', { startupTaints: [{ key: 'cni', effect: 'NoSchedule' }] }),
      );
      world.cloud.faultFor = () => (world.launched.length === 0 ? fault : undefined);
      world.apply(w.deployment('train', 1, { requests: { 'nvidia.com/gpu': '1' } })).run('20m');
      assert.match(world.all('abandon')[0].message, missing);
      assert.deepEqual(
        world.launched.map(({ at }) => at - world.launched[0].at),
        [0, 15 * minute],
      );
      assert.deepEqual([world.ready('train'), world.nodes().length], [1, 1]);
    });
  }

  it("the pool alone shows a roll's progress when only its template changed (kubernetes-sigs/karpenter#3071)", () => {
    const world = serving(10).apply(disk('30Gi'));
    world.runUntil(() => world.launched.length === 3);
    const { generation, status, rolledOut: progress, health } = world.report();
    assert.deepEqual(
      [generation, status.observedTemplateGeneration, status.updatedNodes, status.desiredNodes],
      [1, 2, 2, 10],
    );
    assert.deepEqual([health, progress.done], ['ready', false]);
    assert.match(progress.message, /^2 of 10 nodes are current/);
    assert.equal(world.runUntil(rolledOut).report().status.updatedNodes, 10);
  });
});

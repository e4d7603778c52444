// Everyday changes of which a plan could say too little, or something false.
import assert from 'node:assert/strict';
import { annotations, labels } from '../../../crds/index.js';
import { render } from '../../../operator/report/lines.js';
import { parseGate, violations } from '../../../operator/report/plan-gates.js';
import { planSchema } from '../../../operator/report/plan-schema.js';
import { planLines } from '../../../operator/report/plan-text.js';
import { merge, previewOf, warningsCausedBy } from '../../support/previews.js';
import * as w from '../../support/world/index.js';
import { disk, only, serving, smallPool, spotToo, template, World } from '../../support/world/index.js';

const text = (plan) => render(planLines(plan), { colour: false });
const failed = (plan, ...gates) => violations(plan, gates.map(parseGate)).map((it) => it.split(':')[0]);
const fieldsOf = (plan, pool = 0) => plan.pools[pool].changes.map(({ field, after }) => `${field} ${after}`);
const warning = (plan, reason) => plan.warnings.find((it) => it.reason === reason);
const image = (version, spec = {}) => template('default', { image: { version }, ...spec });
const larger = { disks: [{ size: '60Gi' }] };
const saving = (spec = {}) => smallPool('general', { consolidation: {}, ...spec });
const small = only(labels.instanceType, 'compute.small');

describe('the plan of a change after an undo', () => {
  function undone() {
    const world = new World().apply(image('v1'), smallPool(), w.web(4)).run('10m');
    world.apply(image('v2')).run('1h');
    return world.undo(world.revisions()[0].name).run('1h');
  }

  for (const [title, base] of [
    ['the cluster', undefined],
    ['a base', [image('v2'), smallPool()]],
  ])
    it(`says, against ${title}, that the bad image returns`, () => {
      const plan = previewOf(undone(), [image('v2', larger), smallPool()], base);
      assert.deepEqual(fieldsOf(plan), ['template.image.version v2', 'template.disks[0].size 60Gi']);
      assert.match(warning(plan, 'UndoLifted').message, /rolls out again: template\.image\.version;/);
      assert.deepEqual(failed(plan, 'UndoLifted', 'LimitBelowUse'), ['UndoLifted']);
    });

  it('says so too if the pool is renamed', () => {
    const plan = previewOf(undone(), [image('v2'), smallPool('next')]);
    assert.equal(warning(plan, 'UndoLifted').object, 'NodePool next');
  });

  it('has no warning for the revert, or for a change that leaves the hash alone', () => {
    for (const objects of [
      [image('v1'), smallPool()],
      [image('v2'), smallPool('general', { weight: 1 })],
    ]) {
      const plan = previewOf(undone(), objects);
      assert.deepEqual([plan.warnings, plan.remove, fieldsOf(plan)], [[], [], []]);
      assert.match(text(plan), /Other edits/);
    }
  });

  it('says that nothing comes back with a fix', () => {
    const plan = previewOf(undone(), [image('v3'), smallPool()]);
    assert.match(warning(plan, 'UndoLifted').message, /nothing that was undone comes back/);
  });

  it('says after a halt, likewise, that the failed change is tried again', () => {
    const broken = { userData: 'fault: PodsFail' };
    const world = serving(2).apply(template('default', broken)).runUntil(w.halted).run('20m');
    const plan = previewOf(world, [template('default', { ...broken, ...larger }), smallPool()]);
    assert.match(warning(plan, 'FailedChangeReturns').message, /tries template\.userData again/);
    assert.deepEqual(warningsCausedBy(previewOf(world, [template('default', larger), smallPool()])), []);
  });
});

describe('the plan while a newer image waits', () => {
  const following = smallPool('general', { rollout: { followImage: true } });
  function waiting() {
    const world = serving(3);
    world.cloud.images = { amd64: 'image-2' };
    return world.patch('NodeTemplate', 'default', { status: { images: world.cloud.images } }).run('1m');
  }

  for (const [title, base] of [
    ['the cluster', undefined],
    ['a base', [template(), smallPool()]],
  ])
    it(`shows, against ${title}, the roll that followImage starts`, () => {
      const world = waiting();
      const plan = previewOf(world, [template(), following], base);
      assert.deepEqual(fieldsOf(plan), ['images.amd64 image-2']);
      assert.match(text(plan), /^Plan: 1 workload restarted, 3 nodes replaced/);
      assert.equal(merge(world, [template(), following]).run('1h').all('drain').length, 3);
    });

  it("shows that roll where only the pool's condition tells of the image", () => {
    const conditions = [{ type: 'ImageCurrent', status: 'False', reason: 'NewerImage' }];
    const world = serving(3).patch('NodePool', 'general', { status: { conditions } });
    assert.equal(previewOf(world, [template(), following]).remove.length, 3);
  });

  it('shows that any other roll brings the image with it', () => {
    const plan = previewOf(waiting(), [disk('30Gi'), smallPool()]);
    assert.deepEqual(fieldsOf(plan), ['template.disks[0].size 30Gi', 'images.amd64 image-2']);
  });

  it('tells of the image under what holds anyway, if nothing rolls', () => {
    const plan = previewOf(waiting(), [template(), smallPool('general', { weight: 1 })]);
    assert.deepEqual([plan.remove, warning(plan, 'NewerImage').anyway], [[], true]);
  });
});

describe('the plan of a saving', () => {
  const windows = [{ schedule: '0 22 * * *', duration: '6h' }];
  for (const [title, prepare, spec, wait] of [
    ['a window is closed', (world) => world.run('3h'), { disruption: { windows } }, 'WaitsForWindow'],
    ['nodes are young', (world) => world, {}, 'WaitsForConsolidation'],
    ['the cluster is frozen', (world) => world.run('3h').freeze(), {}, 'WaitsForOverride'],
  ])
    it(`shows the move to spot while ${title}, and what it waits for`, () => {
      const world = prepare(serving(3, { consolidation: {} }));
      const objects = [template(), saving({ requirements: [small, spotToo], ...spec })];
      const plan = previewOf(world, objects);
      assert.ok(warningsCausedBy(plan).includes(wait));
      assert.deepEqual(plan.workloads[0].notes.slice(0, 1), ['ToSpot']);
      merge(world, objects).freeze(false).run('16h');
      assert.ok(plan.cost.after < plan.cost.before / 2);
      assert.ok(Math.abs(plan.cost.after / world.cost - 1) < 0.1);
    });

  it('drains a group at the pace of the budget', () => {
    const plan = previewOf(serving(3, { consolidation: {} }), [
      template(),
      saving({ requirements: [small, spotToo] }),
    ]);
    assert.equal(new Set(plan.remove.map(({ wave }) => wave)).size, plan.remove.length);
  });

  const dueToShrink = (wait = '1m') => serving(4, { consolidation: {} }).scale('web', 4).run(wait);

  for (const [title, wait] of [
    ['have gone', '1m'],
    ['are still terminating', '1s'],
  ])
    it(`does not credit an image bump with the room of pods that ${title}`, () => {
      const report = text(previewOf(dueToShrink(wait), [image('v2'), saving()]));
      assert.match(report, /^Plan: .* Cost a month: \$116\.80 → \$116\.80\.\n/);
      assert.match(report, /Even without this change: .*today's cost of \$233\.60 a month becomes \$116\.80/);
    });

  it('charges a change for the saving that it forgoes', () => {
    const plan = previewOf(dueToShrink(), [template(), saving({ consolidation: { policy: 'Never' } })]);
    assert.deepEqual(failed(plan, 'cost-increase'), ['cost-increase']);
  });

  it('does not credit a roll with the end of the Jobs that it waits for', () => {
    const world = new World().apply(
      template(),
      smallPool(),
      w.job('train', 3, { cpu: '1500m', seconds: 9000 }),
    );
    const { cost, warnings } = previewOf(world.run('10m'), [disk('30Gi'), smallPool()]);
    assert.deepEqual([cost.after, warnings[0].reason], [cost.withoutChange, 'WaitsForJobs']);
  });

  it('counts a roll as its own, though the nodes were outdated already', () => {
    const world = serving(3).apply(image('v2')).run('5s');
    assert.match(
      text(previewOf(world, [image('v3'), smallPool()])),
      /^Plan: 1 workload restarted, 3 nodes replaced/,
    );
  });
});

describe('the plan of a change that cannot be carried out', () => {
  it('gives a new taint as the reason, once for each workload', () => {
    const world = serving(3)
      .apply(w.deployment('api', 3, { cpu: '50m' }))
      .run('5m');
    const taints = [{ key: 'dedicated', effect: 'NoSchedule' }];
    const plan = previewOf(world, [template(), smallPool('general', { taints })]);
    assert.equal(plan.remove.length, 3);
    for (const { blockedBy } of plan.remove) {
      assert.equal(new Set(blockedBy.map(({ workload }) => workload)).size, blockedBy.length);
      for (const { message } of blockedBy)
        assert.match(message, /does not tolerate its taint dedicated:NoSchedule/);
    }
    for (const word of [/does not tolerate/g, /default\/web/g, /default\/api/g])
      assert.equal(text(plan).match(word).length, 1);
  });

  it('warns of a limit below present use, and only in the change that sets it', () => {
    const limited = (limits, spec = {}) => [template(), smallPool('general', { limits, ...spec })];
    const world = serving(3);
    const plan = previewOf(world, limited({ cpu: 4, nodes: 3 }));
    assert.deepEqual(warningsCausedBy(plan), ['LimitBelowUse']);
    assert.match(plan.warnings[0].message, /limit of cpu is 4, and it has 6;/);
    const later = previewOf(merge(world, limited({ cpu: 4 })).run('1m'), limited({ cpu: 4 }, { weight: 1 }));
    assert.deepEqual([later.warnings.length, failed(later, 'LimitBelowUse', 'warning')], [1, []]);
  });
});

describe("a plan's workloads", () => {
  const notesOf = (plan) => Object.fromEntries(plan.workloads.map(({ name, notes }) => [name, notes]));

  it('are named as their authors know them, with the pods that restart and their risks', () => {
    const hashed = { cpu: '50m', labels: { [labels.podTemplateHash]: 'abc' } };
    const world = serving(3, {}, { spreadOver: labels.zone });
    world.apply(w.deployment('admin-abc', 1, hashed), w.statefulSet('db', 1, { cpu: '50m' })).run('5m');
    const objects = [disk('30Gi'), smallPool()];
    const plan = previewOf(world, objects);
    assert.deepEqual(
      plan.workloads.map(({ kind, name, restarted, replicas, notes }) => [
        kind,
        name,
        restarted,
        replicas,
        notes,
      ]),
      [
        ['StatefulSet', 'default/db', 1, 1, ['SingleReplica']],
        ['ReplicaSet', 'default/web', 6, 6, []],
        ['Deployment', 'default/admin', 1, 1, ['SingleReplica']],
      ],
    );
    assert.deepEqual(planSchema.parse(plan), plan);
    assert.deepEqual(failed(plan, 'note', 'single-replica', 'ToSpot', 'warning'), ['note', 'SingleReplica']);
    assert.equal(
      new Set(
        merge(world, objects)
          .run('2h')
          .evictions.map(({ replica }) => replica),
      ).size,
      8,
    );
  });

  it('note a move to arm64, behind a canary', () => {
    const world = new World();
    world.cloud.images = { amd64: 'a', arm64: 'b' };
    world.apply(template(), smallPool(), w.web(4)).run('10m');
    const onArm = previewOf(world, [
      template(),
      w.pool('general', { requirements: [only(labels.arch, 'arm64')] }),
    ]);
    assert.ok(notesOf(onArm)['default/web'].includes('ToArm64'));
    assert.deepEqual(onArm.pools[0].trial, { architectures: ['arm64'], canary: 1, soak: '5m' });
  });

  it('note replicas that end on one node', () => {
    const requirements = [only(labels.instanceType, 'general.large')];
    const spec = { requirements, limits: { nodes: 1 }, rollout: { maxSurge: 1 } };
    assert.deepEqual(notesOf(previewOf(serving(2), [template(), smallPool('general', spec)])), {
      'default/web': ['Exposed'],
    });
  });

  it('note a Job that is evicted and a pod that does not come back', () => {
    const world = serving(1).apply(
      w.job('train', 1, { cpu: '50m', seconds: 9000 }),
      w.pod('bare', { cpu: '50m' }),
    );
    const disruption = { jobs: 'Evict', drainTimeout: '1m' };
    const notes = notesOf(previewOf(world.run('5m'), [disk('30Gi'), smallPool('general', { disruption })]));
    assert.deepEqual([notes['default/train'], notes['default/bare']], [['JobEvicted'], ['NotRecreated']]);
  });

  it('fail no gate if they would restart anyway', () => {
    const world = serving(1)
      .apply(w.statefulSet('db', 1, { cpu: '50m' }))
      .run('5m');
    world.annotate('Node', world.nodes()[0].name, annotations.replace, 'true');
    const plan = previewOf(world, [template(), smallPool('general', { weight: 1 })]);
    assert.deepEqual([plan.workloads.map(({ anyway }) => anyway), failed(plan, 'note')], [[true, true], []]);
  });
});

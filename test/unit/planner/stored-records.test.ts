// Records that a later release wrote, as after a rollback, and records that are damaged.
import assert from 'node:assert/strict';
import { annotations, labels, recordNames } from '../../../crds/index.js';
import { historyOf } from '../../../operator/rollout/history.js';
import { undo } from '../../../operator/rollout/overrides.js';
import { rolloutOf } from '../../../operator/rollout/rollout.js';
import { plan } from '../../../operator/planner/index.js';
import { historyLines } from '../../../operator/report/history-text.js';
import { render } from '../../../operator/report/lines.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { SnapshotWriter } from '../../../operator/snapshot/file.js';
import { disk, rolledOut, serving } from '../../support/world/index.js';

const laterHash = 'v1-0123456789ab';
const newest = (world) => world.revisions().at(-1);
const rollout = ({ store }) =>
  rolloutOf(store.list('NodePool')[0], store.list('NodeTemplate')[0], store.list('ControllerRevision'));
const historyText = (world) => render(historyLines(historyOf(rollout(world))), { colour: false });
const warningsOf = (world, reason) =>
  world.step.warnings.filter((it) => it.reason === reason).map(({ message }) => message);
const changeData = (world, name, blueprint, more = {}) =>
  world.patch('ControllerRevision', name, { data: { blueprint, ...more } });

/** Makes a revision and its nodes what a release with one more hashed field would have left. */
function fromLaterRelease(world, { name } = newest(world)) {
  changeData(world, name, { template: { kubelet: { swap: true } } }, { templateHash: laterHash });
  for (const { metadata, spec } of world.store.list('NodeClaim')) {
    if (spec.revision !== name) continue;
    world.patch('NodeClaim', metadata.name, { spec: { templateHash: laterHash } });
    const hash = { [labels.templateHash]: laterHash };
    world.patch('Node', metadata.name.replace('-claim', ''), { metadata: { labels: hash } });
  }
  return world;
}

const rolled = () => serving(2).apply(disk('30Gi')).run('1m').runUntil(rolledOut);

describe('a revision with fields that this release does not know', () => {
  it('is read, with such fields at any depth, from a snapshot file too', () => {
    const world = serving(1);
    const before = newest(world);
    const template = {
      future: 1,
      disks: [{ future: 1 }],
      kubelet: { evictionHard: { 'future.free': '1%' } },
    };
    changeData(world, before.name, { future: 1, template }, { future: 1 });
    const writer = new SnapshotWriter();
    for (const object of world.store.all()) writer.add(object);
    const file = JSON.parse([...writer.text({ time: 0, complete: true })].join(''));
    for (const cluster of [world.store.cluster, Cluster.of(file.objects)]) {
      const { unknownFields, ...read } = cluster.revisions.get(before.name) ?? {};
      assert.deepEqual(read, before);
      assert.deepEqual(unknownFields, [
        'blueprint.future',
        'blueprint.template.disks[0].future',
        'blueprint.template.future',
        'blueprint.template.kubelet.evictionHard.future.free',
        'future',
      ]);
    }
  });

  it('stays the target, and outdates no node', () => {
    const world = serving(3);
    const { name } = newest(world);
    fromLaterRelease(world).restart().forget().run('2h');
    assert.deepEqual([world.launched, world.all('drain'), world.all('outdatedTaints')], [[], [], []]);
    const { revision, phase } = world.report().status;
    const hashes = world.store.list('ControllerRevision').map(({ data }) => data.templateHash);
    assert.deepEqual([revision, phase, hashes], [name, 'Current', [laterHash]]);
  });

  it('launches nodes under the hash of what they get, which a release that knows the fields replaces', () => {
    const world = serving(1);
    const { name, hash } = newest(world);
    fromLaterRelease(world).forget().scale('web', 4).run('10m');
    assert.equal(world.ready('web'), 4);
    assert.deepEqual(
      world.all('launch').map((order) => [order.revision, order.templateHash]),
      [[name, hash]],
    );
    assert.match(warningsOf(world, 'UnknownFields')[0], /blueprint\.template\.kubelet\.swap/);
    assert.equal(world.report().status.phase, 'Current');

    // The upgrade: the field that makes the hash differ is now one that the schema has.
    const { cluster } = world.store;
    const known = { ...cluster.revisions.get(name), hash: laterHash, unknownFields: undefined };
    cluster.revisions.set(name, known);
    const { nodes, updatedNodes } = plan(world.snapshot, 'operate').pools[0].status;
    assert.deepEqual([nodes, updatedNodes], [2, 1]);
  });

  it('is in the history under its stored hash, and can be returned to', () => {
    const world = rolled();
    const [first] = world.revisions();
    fromLaterRelease(world, first);
    const entry = historyOf(rollout(world)).revisions.at(-1);
    assert.deepEqual([entry.name, entry.templateHash], [first.name, laterHash]);
    assert.match(historyText(world), /does not know blueprint\.template\.kubelet\.swap/);
    const override = undo(rollout(world).pool, {}, world.now);
    assert.match(override.message, /without blueprint\.template\.kubelet\.swap/);
    world.patch('NodePool', 'general', { metadata: { annotations: override.annotations } });
    assert.equal(world.run('1m').runUntil(rolledOut).report().status.revision, first.name);
  });

  it('stays undone', () => {
    const world = rolled();
    const [first] = world.revisions();
    world.undo(first.name).run('1m').runUntil(rolledOut);
    const record = { from: laterHash, to: first.name, at: world.now, future: 1 };
    fromLaterRelease(world).annotate('NodePool', 'general', annotations.undo, JSON.stringify(record));
    assert.deepEqual(world.forget().run('2h').launched, []);
    assert.equal(world.report().status.revision, first.name);
  });

  it('gives way to the revision without those fields, if it failed', () => {
    const world = serving(1);
    const good = world.store.list('ControllerRevision')[0];
    const failed = JSON.stringify({ result: 'Failed', at: world.now, reason: 'Why', message: '' });
    const { namespace, labels: own } = good.metadata;
    const metadata = {
      name: 'later',
      namespace,
      labels: own,
      annotations: { [annotations.verdict]: failed },
    };
    world.store.create({ ...good, metadata, revision: 2 });
    fromLaterRelease(world, { name: 'later' }).run('1m');
    assert.deepEqual([newest(world).name, world.report().status.phase], [good.metadata.name, 'Current']);
    assert.equal(world.revisions().length, 2);
  });
});

describe('a record that cannot be read', () => {
  const damage = (world, name) => changeData(world, name, { template: { image: { family: 'future' } } });

  it('is reported and listed, if it is a revision', () => {
    const world = rolled();
    const [{ name }] = world.revisions();
    damage(world, name).run('1m');
    assert.match(warningsOf(world, 'RecordUnreadable')[0], new RegExp(`${name}.*image\\.family`));
    assert.match(historyText(world), new RegExp(`${name}\\n +Cannot be read: .*image\\.family`));
    assert.throws(() => undo(rollout(world).pool, { to: name }, world.now), /cannot be read/);
  });

  it('is reported and listed, if it is a verdict', () => {
    const world = rolled();
    const [{ name }] = world.revisions();
    world.annotate('ControllerRevision', name, annotations.verdict, '{"result":"Fine"}').run('1m');
    assert.match(warningsOf(world, 'RecordUnreadable')[0], new RegExp(`verdict of ${name}`));
    assert.match(historyText(world), /Its verdict cannot be read: result/);
  });

  const spoilers = {
    'an undo': (world) => world.annotate('NodePool', 'general', annotations.undo, '{"from":'),
    'the revision that an undo names': (world) => damage(world, world.revisions()[0].name),
  };
  for (const [what, spoil] of Object.entries(spoilers))
    it(`holds the roll until the undo is lifted, if it is ${what}`, () => {
      const world = rolled();
      const committed = newest(world).name;
      world.undo(world.revisions()[0].name).run('1m').runUntil(rolledOut);
      assert.deepEqual(spoil(world).forget().run('2h').launched, []);
      assert.match(world.report().rolledOut.message, /undo.*cannot be read/);
      const { annotations: lifted } = undo(rollout(world).pool, { to: committed }, world.now);
      world.patch('NodePool', 'general', { metadata: { annotations: lifted } });
      assert.equal(world.run('1m').runUntil(rolledOut).report().status.revision, committed);
    });

  it('costs the memory only the entry that is damaged', () => {
    const world = serving(1);
    const json = JSON.stringify({ soldOut: { good: world.now + 60_000, bad: 'soon' } });
    const metadata = { name: recordNames.memory, namespace: 'poolwright' };
    world.store.cluster.set({ kind: 'ConfigMap', metadata, data: { json } });
    const { memory, warnings } = plan(world.snapshot, 'operate');
    assert.deepEqual(Object.keys(memory.soldOut), ['good']);
    assert.deepEqual(
      warnings.map(({ object, reason }) => [object, reason]),
      [[`ConfigMap poolwright/${recordNames.memory}`, 'RecordUnreadable']],
    );
  });
});

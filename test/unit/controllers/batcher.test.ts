import assert from 'node:assert/strict';
import { Batcher } from '../../../operator/controllers/planning/batcher.js';

const refused = (name) => ({
  kind: 'Pod',
  metadata: { name, namespace: 'default' },
  spec: {},
  status: { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] },
});
const node = (version, more = {}) => ({
  kind: 'Node',
  metadata: { name: 'n', resourceVersion: version },
  ...more,
});
const names = (deltas) => deltas.map(({ object }) => object.metadata.name);

describe("the planner's feed", () => {
  it('skips a change to what the planner does not read', () => {
    const batcher = new Batcher();
    const beat = (time) => ({
      status: { conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: time }] },
    });
    batcher.note(node('1', beat('a')), node('2', beat('b')), 0);
    assert.deepEqual([batcher.dueAt, batcher.take(0)], [Infinity, []]);
  });

  it('gives the last state of an object, 200 ms after the first change', () => {
    const batcher = new Batcher();
    batcher.note(undefined, node('1'), 0);
    batcher.note(node('1'), undefined, 150);
    assert.equal(batcher.dueAt, 200);
    assert.deepEqual(
      batcher.take(200).map(({ gone, at }) => [gone, at]),
      [[true, 150]],
    );
    assert.equal(batcher.dueAt, Infinity);
  });

  it('gathers news for longer in a larger cluster, up to two seconds, and refused pods no longer', () => {
    const dueAt = (objects, ...changes) => {
      const batcher = new Batcher(undefined, objects);
      for (const [before, after] of changes) batcher.note(before, after, 0);
      return batcher.dueAt;
    };
    const [came, went] = [
      [undefined, node('1')],
      [node('1'), undefined],
    ];
    assert.deepEqual(
      [dueAt(3999, came), dueAt(4001, went), dueAt(1e5, came), dueAt(1e5, came, [undefined, refused('a')])],
      [1000, 1000, 2000, 1000],
    );
  });

  it('keeps refused pods back until none has come for a second, while other changes pass', () => {
    const batcher = new Batcher();
    batcher.note(undefined, refused('a'), 0);
    batcher.note(undefined, node('1'), 0);
    assert.deepEqual(names(batcher.take(200)), ['n']);
    batcher.note(undefined, refused('b'), 900);
    assert.deepEqual(
      [batcher.dueAt, names(batcher.take(1899)), names(batcher.take(1900))],
      [1900, [], ['a', 'b']],
    );
  });

  it('ends a batch after ten seconds, however many keep coming', () => {
    const batcher = new Batcher();
    for (let at = 0; at < 10_000; at += 50) {
      assert.ok(batcher.dueAt > at);
      batcher.note(undefined, refused(`p${at}`), at);
    }
    assert.deepEqual([batcher.dueAt, batcher.take(10_000).length], [10_000, 200]);
  });

  it('ends the batch of a steady trickle after little more than two seconds', () => {
    const batcher = new Batcher();
    for (let at = 0; at < batcher.dueAt; at += 500) batcher.note(undefined, refused(`p${at}`), at);
    assert.deepEqual([batcher.dueAt, batcher.take(2250).length], [2250, 5]);
  });

  describe('with a pod selector', () => {
    const ours = ({ metadata }) => metadata.labels?.team === 'web';
    const of = (team, name = 'a') => ({
      ...refused(name),
      metadata: { name, namespace: 'default', labels: { team } },
    });
    const marks = (deltas) => deltas.map(({ object, unselected }) => [object.metadata.name, unselected]);

    it('marks other pods while they have no node, and keeps no batch open for them', () => {
      const batcher = new Batcher(ours);
      batcher.note(undefined, of('web'), 0);
      batcher.note(undefined, of('data', 'b'), 900);
      batcher.note(undefined, { ...of('data', 'c'), spec: { nodeName: 'n' } }, 900);
      assert.deepEqual(marks(batcher.take(1000)), [
        ['b', true],
        ['c', undefined],
        ['a', undefined],
      ]);
    });

    it('batches a refused pod that gains the label, and lets go of one that loses it', () => {
      const batcher = new Batcher(ours);
      batcher.note(of('data'), of('web'), 0);
      assert.deepEqual([batcher.dueAt, batcher.take(200)], [1000, []]);
      batcher.note(of('web'), of('data'), 300);
      assert.deepEqual([marks(batcher.take(500)), batcher.take(1000)], [[['a', true]], []]);
    });
  });

  it('never reports a pod as refused after it was bound', () => {
    const batcher = new Batcher();
    batcher.note(undefined, refused('a'), 0);
    batcher.note(refused('a'), { ...refused('a'), spec: { nodeName: 'n' } }, 10);
    assert.deepEqual(
      batcher.take(1000).map(({ object }) => object.spec),
      [{ nodeName: 'n' }],
    );
  });
});

// The real planner behind a pod selector.
import assert from 'node:assert/strict';
import { annotations, labels, recordNames } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { markUnselected } from '../../../operator/controllers/planning/batcher.js';
import { LocalPlanner } from '../../../operator/controllers/planning/planner.js';
import { selects } from '../../../operator/sdk/selector.js';
import { node, pod, pool, template } from '../../support/objects/index.js';

const start = Date.parse('2026-12-01T12:00:00Z');
const selector = selects({ labelSelector: 'team=web' });

/** Refused, unless it is on a node. */
const teamPod = (name, team, { on = undefined, cpu = '1', createdAt = start, owner = team } = {}) =>
  pod(name, {
    cpu,
    nodeName: on,
    metadata: {
      labels: { team },
      creationTimestamp: new Date(createdAt).toISOString(),
      ownerReferences: [{ kind: 'ReplicaSet', name: owner, controller: true }],
    },
    status: on
      ? { phase: 'Running' }
      : {
          phase: 'Pending',
          conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
        },
  });

function ourNode(notes = {}) {
  const made = node('old', { labels: { [labels.pool]: 'general' }, cpu: 2 });
  return { ...made, metadata: { ...made.metadata, annotations: notes }, spec: { unschedulable: true } };
}
const draining = ourNode({ [annotations.draining]: 'Interrupted' });

function planning(...objects) {
  const planner = new LocalPlanner();
  const tell = (some, more = {}) =>
    planner.apply(
      some.map((object) => markUnselected({ object, gone: false, at: start, ...more }, selector)),
    );
  tell([template(), pool(), ...objects], { at: undefined });
  const step = (now = start) =>
    planner.planSync({ deltas: [], catalog: localCatalog, now, watchedSince: start, mode: 'observe' }).step;
  return {
    tell,
    step,
    demand: (now?) =>
      step(now)
        .launch.flatMap(({ pods }) => pods)
        .sort(),
  };
}

describe('a pod selector', () => {
  it('launches for matching pods alone, reports no other, and follows a change of labels', () => {
    const { tell, step, demand } = planning(
      teamPod('a', 'web'),
      teamPod('b', 'data'),
      teamPod('huge', 'data', { cpu: '900' }),
    );
    assert.deepEqual([demand(), step().unschedulable], [['default/a'], []]);
    tell([teamPod('a', 'data'), teamPod('b', 'web'), teamPod('huge', 'web', { cpu: '900' })]);
    assert.deepEqual([demand(), step().unschedulable.map((it) => it.pod)], [['default/b'], ['default/huge']]);
  });

  it('leaves other pods the room that they have', () => {
    const { tell, demand } = planning(node('theirs', { cpu: 2 }), teamPod('a', 'web', { cpu: '1500m' }));
    assert.deepEqual(demand(), []);
    tell([teamPod('b', 'data', { on: 'theirs' })]);
    assert.deepEqual(demand(), ['default/a']);
  });

  it('houses one successor for each other pod that a drain evicts, and no more', () => {
    const resident = teamPod('resident', 'data', { on: 'old' });
    const { tell, demand } = planning(
      draining,
      resident,
      teamPod('earlier', 'data', { createdAt: start - 60_000 }),
    );
    assert.deepEqual(demand(), ['default/resident']);
    tell([resident], { gone: true });
    tell([
      teamPod('successor', 'data'),
      teamPod('extra', 'data', { createdAt: start + 1000 }),
      teamPod('stranger', 'data', { owner: 'other' }),
    ]);
    for (const minutes of [0, 9, 18])
      assert.deepEqual(demand(start + minutes * 60_000), ['default/successor']);
    tell([teamPod('extra', 'data', { on: 'theirs' })]);
    assert.deepEqual(demand(start + 19 * 60_000), []);
  });

  it('houses a successor of the same name', () => {
    const { tell, demand } = planning(draining, teamPod('db-0', 'data', { on: 'old' }));
    tell([teamPod('db-0', 'data')]);
    assert.deepEqual(demand(), ['default/db-0']);
  });

  it('owes nothing for a pod that leaves a node which is not drained, or long after a drain', () => {
    for (const [host, later] of [
      [ourNode(), 0],
      [draining, 601_000],
    ] as const) {
      const resident = teamPod('resident', 'data', { on: 'old' });
      const { tell, demand } = planning(host, resident);
      tell([resident], { gone: true });
      tell([teamPod('next', 'data', { createdAt: start + later })]);
      assert.deepEqual(demand(start + later), []);
    }
  });

  it('knows a successor after a restart, from the record of the move', () => {
    const move = {
      pool: 'general',
      node: 'old',
      reason: 'Drifted',
      at: start,
      owners: { 'ReplicaSet/default/data': 1 },
    };
    const record = {
      kind: 'ConfigMap',
      metadata: { name: recordNames.memory },
      data: { json: JSON.stringify({ moves: [move] }) },
    };
    const { step, demand } = planning(record, teamPod('a', 'data'), teamPod('b', 'data'));
    assert.deepEqual([demand(), step().memory.moves], [['default/a'], [move]]);
  });

  it("takes kubectl's syntax, and refuses what kubectl does", () => {
    const object = { metadata: { name: 'a', labels: { team: 'web', 'example.com/tier': '2' } } };
    const verdicts = {
      'team == web, example.com/tier': true,
      'team in (data, web),!canary': true,
      'canary!=yes,example.com/tier>1': true,
      'team notin (web)': false,
      'team=': false,
    };
    for (const [labelSelector, verdict] of Object.entries(verdicts))
      assert.equal(selects({ labelSelector })(object), verdict, labelSelector);
    const bad = [
      'team:web',
      'team=web,',
      ',',
      '!team=web',
      'a/b/c',
      'A_b/c',
      '-a',
      'a=b-',
      'a>b',
      'a in (b c)',
      'a in (b',
      `a=${'b'.repeat(64)}`,
    ];
    for (const labelSelector of bad)
      assert.throws(() => selects({ labelSelector }), /is not a label selector/, labelSelector);
  });
});

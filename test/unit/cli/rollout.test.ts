import assert from 'node:assert/strict';
import {
  annotations,
  apiVersion,
  blueprintOf,
  labels,
  NodePool,
  NodeTemplate,
  recordNames,
  templateHash,
} from '../../../crds/index.js';
import { overview } from '../../../operator/rollout/overview.js';
import { historyOf } from '../../../operator/rollout/history.js';
import { pause, restart, resume, retry, undo } from '../../../operator/rollout/overrides.js';
import { progressOf, proofOf, rolloutOf } from '../../../operator/rollout/rollout.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { historyLines } from '../../../operator/report/history-text.js';
import { render } from '../../../operator/report/lines.js';
import { statusLines } from '../../../operator/report/status-text.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { pod, template } from '../../support/objects/index.js';

const now = Date.UTC(2030, 0, 1);
const poolSpec = { templateRef: { name: 't' } };
const templateSpec = (size) => ({ disks: [{ size }], userData: `token: secret-${size}` });
const sized = (size = '30Gi', generation = 2) => ({
  ...template('t', templateSpec(size)),
  metadata: { name: 't', generation },
});

function revision(name, number, size, result?, previous?, image = 'v1') {
  const blueprint = blueprintOf(NodePool.spec.parse(poolSpec), NodeTemplate.spec.parse(templateSpec(size)));
  const verdict = result && JSON.stringify({ result, at: now, reason: 'Why', message: 'so it was' });
  const notes = {
    [annotations.verdict]: verdict,
    [annotations.previousRevision]: previous,
    [annotations.commit]: String(number).repeat(40),
  };
  return {
    kind: 'ControllerRevision',
    metadata: { name, labels: { [labels.pool]: 'web' }, annotations: notes },
    revision: number,
    data: { templateHash: templateHash(blueprint), blueprint, images: { amd64: image } },
  };
}
const past = (result) => [
  revision('first', 1, '10Gi', 'Good'),
  revision('good', 2, '20Gi', 'Good', 'first'),
  revision('new', 3, '30Gi', result, 'good'),
];

const condition = (type, status, reason) => ({
  type,
  status,
  reason,
  message: 'as reported',
  lastTransitionTime: new Date(now).toISOString(),
});
const seen = {
  observedGeneration: 1,
  observedTemplateGeneration: 2,
  revision: 'new',
  nodes: 3,
  updatedNodes: 3,
  desiredNodes: 3,
  hourlyCost: 0.3,
};
const ready = condition('Ready', 'True', 'Ready');
const current = { ...seen, phase: 'Current', conditions: [ready, condition('RolledOut', 'True', 'Current')] };
const rolling = {
  ...seen,
  updatedNodes: 1,
  phase: 'Rolling',
  conditions: [ready, condition('RolledOut', 'False', 'Rolling')],
};
const stalled = (phase, reason) => ({
  ...seen,
  phase,
  conditions: [condition('Stalled', 'True', reason), condition('RolledOut', 'False', phase)],
});

const poolObject = ({ status = current, notes = {}, spec = {}, generation = 1 } = {}) => ({
  apiVersion,
  kind: 'NodePool',
  metadata: { name: 'web', generation, annotations: notes },
  spec: { ...poolSpec, ...spec },
  status,
});
const rollout = ({ stored = past('Good'), committed = sized(), ...pool } = {}) =>
  rolloutOf(poolObject(pool), committed, stored);
const halted = { stored: past('Failed'), status: stalled('Halted', 'CanaryFailed') };

describe('the progress of a roll', () => {
  const state = (given) => {
    const { state, phase } = progressOf(rollout(given));
    return `${state} ${phase}`;
  };

  it('is what the operator reports', () => {
    assert.deepEqual([{}, { status: rolling }, halted].map(state), [
      'done Current',
      'underway Rolling',
      'stalled CanaryFailed',
    ]);
  });

  it('is neither done nor stalled by a status from before the last change', () => {
    const overdue = { status: stalled('Rolling', 'ProgressDeadlineExceeded') };
    const then = (given, act) => ({ ...given, notes: act(rollout(given).pool).annotations });
    const stale = [
      { status: {} },
      { generation: 2 },
      { committed: sized('40Gi', 3) },
      { ...halted, committed: sized('20Gi', 3) },
      then({}, (pool) => undo(pool, {}, now)),
      then(halted, (pool) => undo(pool, {}, now)),
      then(halted, (pool) => retry(pool, now)),
      then(overdue, (pool) => retry(pool, now + 5000)),
      then({}, (pool) => restart(pool, [now])),
    ];
    assert.deepEqual(
      stale.map(state),
      stale.map(() => 'underway Pending'),
    );
    assert.equal(state(overdue), 'stalled ProgressDeadlineExceeded');
  });

  it('is stalled by a template that never becomes a revision', () => {
    const status = { ...stalled('Settling', 'TemplateRejected'), observedTemplateGeneration: 3 };
    assert.equal(state({ status, committed: sized('40Gi', 3) }), 'stalled TemplateRejected');
  });
});

describe('an override', () => {
  /** The pool as the planner reads it afterwards. */
  const after = (given, act) => {
    const notes = Object.entries({ ...given.notes, ...act(rollout(given).pool).annotations }).filter(
      ([, value]) => value !== null,
    );
    return rollout({ ...given, notes: Object.fromEntries(notes) }).pool;
  };
  const undone = { notes: undo(rollout().pool, {}, now).annotations };

  it('returns to a revision that failed only behind a canary, and says that it failed', () => {
    const { pool } = rollout();
    const [newest, older] = pool.revisions;
    const verdict = { result: 'Failed', reason: 'PodsFail', message: '', at: 0 };
    const failed = { ...pool, revisions: [newest, { ...older, verdict }] };
    assert.throws(
      () => undo(failed, { to: older.name, now: true }, now),
      /failed as PodsFail.*leave out --now/,
    );
    assert.match(undo(failed, { to: older.name }, now).message, /failed as PodsFail, and is tried again/);
  });

  it('pauses and resumes, and says when the spec still pauses', () => {
    assert.equal(after({}, pause).pausedByHand, true);
    assert.equal(after({ notes: pause(rollout().pool).annotations }, resume).pausedByHand, false);
    assert.match(
      resume(rollout({ spec: { rollout: { paused: true } } }).pool).message,
      /stays paused by spec/,
    );
  });

  it('forgives a failure, even from a clock that is behind', () => {
    assert.equal(after(halted, (pool) => retry(pool, now - 60_000)).verdict, undefined);
    const stored = [revision('bad', 1, '20Gi', 'Failed'), revision('new', 2, '30Gi', 'Good')];
    assert.equal(after({ stored }, (pool) => undo(pool, { to: 'bad' }, now - 60_000)).verdict, undefined);
  });

  it('undoes to the last good revision, or to one given by name or number', () => {
    const targets = [undefined, 'first', '1'].map(
      (to) => after(halted, (pool) => undo(pool, { to }, now)).target.name,
    );
    assert.deepEqual(targets, ['good', 'first', 'first']);
  });

  it('hurries an undo that is repeated with --now, and does not swing back', () => {
    const pool = after(undone, (pool) => undo(pool, { now: true }, now));
    assert.deepEqual([pool.target.name, pool.undo.now], ['good', true]);
  });

  it('lifts an undo that is pointed at the committed revision', () => {
    const pool = after(undone, (pool) => undo(pool, { to: '3' }, now));
    assert.deepEqual([pool.target.name, pool.undo], ['new', undefined]);
  });

  it('refuses an undo that would do nothing, and says what to do', () => {
    const refusals = [
      [{}, '9', /no revision "9"; `poolwright rollout history web`/],
      [{}, 'new', /is what web has committed/],
      [{ stored: past('Good').slice(2) }, undefined, /no earlier good revision/],
      [{ committed: sized('40Gi', 3) }, undefined, /recorded no revision of the present spec/],
      [{ committed: null }, undefined, /NodeTemplate t, which does not exist/],
    ];
    for (const [given, to, message] of refusals)
      assert.throws(() => undo(rollout(given).pool, { to }, now), message);
  });
});

describe("a pool's history", () => {
  it('keeps the diff behind a failed revision after a revert, and shows no boot data', () => {
    const stored = [
      revision('bad', 2, '40Gi', 'Failed', 'good', 'v2'),
      revision('good', 3, '30Gi', 'Good', 'bad'),
    ];
    const history = historyOf(rollout({ stored }));
    const text = render(historyLines(history), { colour: false });
    assert.match(
      text,
      /^Revision 3 {2}good {2}commit 3333333 .*\(target, used for scale-up\)\n {2}Good \(Why\)/,
    );
    assert.match(
      text,
      /Revision 2 {2}bad .*Z\n {2}Failed \(Why\): so it was\n {2}Against good:\n.*30Gi → 40Gi\n[^]*images\.amd64: v1 → v2\n$/,
    );
    assert.doesNotMatch(text + JSON.stringify(history), /secret-/);
  });
});

describe('the status', () => {
  function show(pool, ...others) {
    const cluster = Cluster.of([pool, sized(), ...past('Good'), ...others]);
    const status = overview({ cluster, catalog: localCatalog, now }, [pool]);
    return { status, text: render(statusLines(status), { colour: false }) };
  }

  it('is a headline and a table when all is well', () => {
    assert.deepEqual(show(poolObject()).text.split('\n'), [
      '1 pool, 3 nodes, $219.00 a month, 0 pods waiting.',
      '',
      'POOL  READY  NODES  CURRENT  ROLL     COMMIT   A MONTH',
      'web   yes    3      3/3      Current  3333333  $219.00',
      '',
    ]);
  });

  it('shows a roll, its blocked nodes, and overrides that the operator has yet to see', () => {
    const status = {
      ...rolling,
      blocked: [{ node: 'n1', reason: 'Drifted', message: 'a budget allows none' }],
    };
    const freeze = {
      kind: 'ConfigMap',
      metadata: { name: recordNames.freeze },
      data: { json: '{"reason":"sale\\u001b[2J"}' },
    };
    const { text } = show(poolObject({ status, notes: { [annotations.paused]: 'true' } }), freeze);
    assert.match(text, /1\/3 +Rolling[^]*Rolling: as reported\n +Blocked: n1: a budget allows none/);
    assert.match(
      text,
      /Overrides\n {2}all voluntary disruption is frozen: sale\\u001b\[2J\n {2}web: the roll is paused by hand\n$/,
    );
  });

  it('says what each waiting pod waits for, the hopeless first', () => {
    const { status, text } = show(
      poolObject(),
      pod('a'),
      pod('huge', { cpu: '500' }),
      pod('gated', { schedulingGates: [{ name: 'g' }] }),
    );
    assert.deepEqual(
      status.waitingPods.map(({ pod, state }) => `${pod} ${state}`),
      ['default/a NeedsNode', 'default/huge Unschedulable'],
    );
    assert.match(
      text,
      /default\/huge \(Unschedulable\)\n.*cpu[^]*default\/a \(NeedsNode\)\n +a new \S+ in the pool web/,
    );
  });
});

const trial = {
  architecture: 'arm64',
  since: new Date(now).toISOString(),
  nodes: ['n1'],
  workloads: ['ReplicaSet/default/web'],
  seen: ['pods of ReplicaSet/default/api restarted once on n1'],
  message: 'a canary must hold Ready pods for 5m',
};

describe('the proof of a revision', () => {
  it('is done only once every architecture that runs is proved, whether or not the roll is', () => {
    const given = [
      { status: { ...rolling, proved: ['amd64'] } },
      { status: current },
      { status: { ...current, proved: ['amd64'], trials: [trial] } },
      { status: { ...current, proved: ['amd64'] }, committed: sized('40Gi', 3) },
      halted,
    ];
    assert.deepEqual(
      given.map((it) => proofOf(rollout(it))).map(({ state, phase }) => `${state} ${phase}`),
      ['done Proved', 'underway Unproved', 'underway Unproved', 'underway Pending', 'stalled CanaryFailed'],
    );
  });

  it('shows in the history with its evidence, while it runs and once it has ended', () => {
    const stored = past('Good');
    const { nodes, workloads } = trial;
    const good = { result: 'Good', at: now + 330_000, reason: 'Soaked', message: 'so it was' };
    const architectures = { amd64: { ...good, evidence: { since: now, nodes, workloads, seen: [] } } };
    stored[2].metadata.annotations[annotations.verdict] = JSON.stringify({ ...good, architectures });
    const history = historyOf(rollout({ stored, status: { ...current, trials: [trial] } }));
    const text = render(historyLines(history), { colour: false });
    assert.match(
      text,
      /amd64: proved after 5m30s\n +Nodes: n1\n +Healthy: ReplicaSet\/default\/web\n +Seen: no restart/,
    );
    assert.match(
      text,
      /arm64: running since 2030-01-01T00:00:00Z; a canary.*\n.*\n.*\n +Seen: pods of .*api restarted once/,
    );
  });
});

describe('a restart', () => {
  it("outdates the nodes that exist, by the cluster's clock", () => {
    assert.deepEqual(restart(rollout().pool, [now - 5000, now]).annotations, {
      [annotations.replaceBefore]: '2030-01-01T00:00:00.001Z',
    });
  });

  it('is refused while the roll is halted, with the next step', () => {
    assert.throws(() => restart(rollout(halted).pool, [now]), /halted.*poolwright rollout undo web/);
  });
});

import assert from 'node:assert/strict';
import { labels, NodeTemplate, taints } from '../../../crds/index.js';
import { launchRequest } from '../../../operator/controllers/nodeclaim/launch-request.js';
import { findStrays } from '../../../operator/controllers/nodeclaim/sweep.js';
import { Launcher } from '../../../operator/controllers/planning/launcher.js';
import { EventRecorder } from '../../../operator/controllers/planning/events.js';
import { chooseRevision, expiredRevisions } from '../../../operator/snapshot/revisions.js';
import { withDeparture } from '../../../operator/controllers/shared/records.js';
import { ApiError, Pod } from '../../../operator/sdk/index.js';

describe('revisions', () => {
  const revision = (number, hash, image = 'v1', result?) => ({
    name: `r${number}`,
    number,
    hash,
    storedHash: hash,
    images: { amd64: image },
    verdict: result && { result },
  });
  const choose = (all, hash, image?) => {
    const choice = chooseRevision(all, hash, image && { amd64: image });
    return [choice.type, choice.revision?.name].join(' ').trim();
  };

  it('are made for a new hash, and reused when an old one returns', () => {
    const all = [revision(1, 'a'), revision(2, 'b')];
    assert.deepEqual(
      ['a', 'b', 'c'].map((hash) => choose(all, hash)),
      ['reactivate r1', 'keep r2', 'create'],
    );
  });

  it('follow a newer image only when asked to', () => {
    const all = [revision(1, 'a')];
    assert.deepEqual(
      [choose(all, 'a'), choose(all, 'a', 'v1'), choose(all, 'a', 'v2')],
      ['keep r1', 'keep r1', 'create'],
    );
  });

  it('return to the images of a hash that did not fail', () => {
    const all = [revision(1, 'a', 'v1', 'Good'), revision(2, 'a', 'v2', 'Failed'), revision(3, 'b')];
    assert.equal(choose(all, 'a'), 'reactivate r1');
  });

  it('keep the good one that an undo of the newest would return to', () => {
    const all = Array.from({ length: 11 }, (_, i) =>
      revision(i + 1, `h${i}`, 'v1', i % 10 ? 'Failed' : 'Good'),
    );
    assert.deepEqual(expiredRevisions(all, new Set()), []);
  });

  it('are kept while among the last ten, in use, or the last good one', () => {
    const all = Array.from({ length: 15 }, (_, i) =>
      revision(i + 1, `h${i + 1}`, 'v1', i < 2 ? 'Good' : 'Failed'),
    );
    assert.deepEqual(
      expiredRevisions(all, new Set(['r3', 'h4'])).map(({ name }) => name),
      ['r5', 'r1'],
    );
  });
});

describe('the history', () => {
  const moment = { at: 0, reason: 'Empty', message: 'x'.repeat(5000) };
  const departure = (claim) => ({ node: 'n', claim, pool: 'p', offering: '', came: moment, went: moment });

  it('keeps the latest departures, once each, within the size of a ConfigMap', () => {
    let all = [];
    for (let i = 0; i < 1000; i++) all = withDeparture(all, departure(`c${i}`));
    assert.deepEqual([all.length, all.at(-1).claim], [300, 'c999']);
    assert.ok(JSON.stringify(all).length < 2 ** 19);
    assert.equal(withDeparture(all, departure('c999')), all);
  });
});

describe('a launch request', () => {
  const template = (size, team) => NodeTemplate.spec.parse({ disks: [{ size }], tags: { team } });
  const blueprint = {
    template: template('20Gi', 'old'),
    labels: { a: 'b' },
    taints: [{ key: 't' }],
    startupTaints: [{ key: 's' }],
  };
  const request = (uid = '1', attempt = 0, team = 'new') =>
    launchRequest(
      {
        metadata: { name: 'c', uid },
        spec: { pool: 'p', templateHash: 'h', offerings: [] },
        status: { attempt },
      },
      { blueprint, images: {} } as never,
      template('30Gi', team),
    );

  it("is built from the claim's revision, with today's tags", () => {
    const made = request();
    assert.deepEqual(made.template, template('20Gi', 'new'));
    assert.deepEqual(made.labels, { a: 'b', [labels.pool]: 'p', [labels.templateHash]: 'h' });
    assert.deepEqual(
      made.taints.map(({ key }) => key),
      ['t', 's', taints.unregistered],
    );
  });

  it('has the token that earlier versions gave, so that an upgrade launches no claim twice', () => {
    assert.equal(request().token, 'ed8196d34e66df34dc1396d8cbc204f5a587ea202ebbb12b');
  });

  it('keeps its token when a commit changes the tags between two tries', () => {
    assert.equal(request('1', 0, 'newer').token, request().token);
  });

  it('repeats its token, until the attempt or the claim is another', () => {
    assert.equal(
      new Set([request(), request(), request('2'), request('1', 1)].map(({ token }) => token)).size,
      3,
    );
  });
});

describe('a claim whose create got no answer', () => {
  async function lose({ stored }) {
    const cached = new Set();
    const names = [];
    const launcher = new Launcher({
      nodeClaims: { get: (name) => (cached.has(name) ? {} : undefined) },
    } as never);
    const client = {
      get: async () => (stored ? {} : undefined),
      async create(_kind, { metadata }) {
        if (names.push(metadata.name) === 1) throw new ApiError({ code: 0, reason: 'Unreachable' });
      },
    } as never;
    const create = () => launcher.create(client, { pool: 'web', offerings: [] } as never);
    await assert.rejects(create());
    return { names, cached, create, caughtUp: () => launcher.cacheHasCaughtUp(client) };
  }

  it('holds the next pass until the cache has it', async () => {
    const { caughtUp, cached, names } = await lose({ stored: true });
    assert.equal(await caughtUp(), false);
    cached.add(names[0]);
    assert.equal(await caughtUp(), true);
  });

  it('gives its name to the next claim if it is not there, so that it cannot land late as a second', async () => {
    const { caughtUp, create, names } = await lose({ stored: false });
    assert.equal(await caughtUp(), true);
    await create();
    await create();
    assert.deepEqual(
      names.map((name) => name === names[0]),
      [true, true, false],
    );
  });
});

describe('a sweep', () => {
  const now = 600_000;
  const machine = (id, more = {}) => ({
    providerID: id,
    claim: id,
    launchedAt: 0,
    state: 'running',
    ...more,
  });
  const claim = (name, providerID?) => ({ metadata: { name }, status: { providerID } });
  const node = (id, status, pool = 'p') => ({
    metadata: {
      name: id,
      creationTimestamp: new Date(0).toISOString(),
      labels: pool ? { [labels.pool]: pool } : {},
    },
    spec: { providerID: id },
    status: { conditions: [{ type: 'Ready', status }] },
  });
  const sweep = (machines, claims, nodes) => {
    const { terminate, adopt, remove } = findStrays(machines, claims, nodes, now);
    return [
      ...terminate.map((it) => `end ${it.providerID}`),
      ...adopt.map((it) => `adopt ${it.machine.claim}`),
      ...remove.map((it) => `remove ${it.metadata.name}`),
    ];
  };

  it('ends an old machine with no claim, and a second machine of one claim', () => {
    const machines = [
      machine('leak'),
      machine('young', { launchedAt: now - 1000 }),
      machine('a'),
      machine('twin', { claim: 'a' }),
      machine('unrecorded'),
    ];
    assert.deepEqual(sweep(machines, [claim('a', 'a'), claim('unrecorded')], []), ['end leak', 'end twin']);
  });

  it('ends the second machine of a claim though it is Ready, while its taint has kept pods off it', () => {
    const machines = [machine('a'), machine('twin', { claim: 'a' }), machine('used', { claim: 'a' })];
    const taints = [{ key: 'poolwright.dev/unregistered', effect: 'NoSchedule' }];
    const twin = { ...node('twin', 'True'), spec: { providerID: 'twin', taints } };
    assert.deepEqual(sweep(machines, [claim('a', 'a')], [twin, node('used', 'True')]), ['end twin']);
  });

  it('never ends a machine with a Ready Node', () => {
    const machines = [machine('ours'), machine('foreign'), machine('sick')];
    assert.deepEqual(
      sweep(machines, [], [node('ours', 'True'), node('foreign', 'True', ''), node('sick', 'False')]),
      ['end sick', 'adopt ours'],
    );
  });

  it('removes a Node with neither claim nor machine, if it is ours and not Ready', () => {
    const nodes = [
      node('dead', 'Unknown'),
      node('alive', 'True'),
      node('foreign', 'Unknown', ''),
      node('claimed', 'Unknown'),
    ];
    assert.deepEqual(sweep([], [claim('c', 'claimed')], nodes), ['remove dead']);
  });
});

describe('the events of warnings', () => {
  it('reach every pod once, a bounded number in each pass', () => {
    const recorder = new EventRecorder({
      all: [{ kind: Pod, get: (name) => ({ metadata: { name, uid: name } }) }],
    } as never);
    const told = [];
    const ctx = { clock: { now: () => 0 }, event: ({ metadata }) => told.push(metadata.name) } as never;
    const unschedulable = Array.from({ length: 120 }, (_, i) => ({
      pod: `default/p${i}`,
      reason: 'TooLarge',
      message: '',
      pools: [],
    }));
    const passes = [1, 2, 3, 4].map(() => [
      recorder.record(ctx, { warnings: [], pools: [], unschedulable }),
      told.length,
    ]);
    assert.deepEqual(passes, [
      [false, 50],
      [false, 100],
      [true, 120],
      [true, 120],
    ]);
    assert.equal(new Set(told).size, 120);
  });
});

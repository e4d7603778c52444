import assert from 'node:assert/strict';
import { again, ConfigMap, Node, Pod, progressing, ready, stalled } from '../../../operator/sdk/index.js';
import { setUp, Widget } from './fake-server.js';

/** One widget, `a`, under a controller. */
function controlled(reconcile, options = {}) {
  const world = setUp();
  const { server, operator } = world;
  const runs = [];
  server.put('widgets', 'a');
  operator.controller({
    name: 'widgets',
    for: Widget,
    reconcile(widget, ctx) {
      runs.push(widget.metadata.name);
      return reconcile(widget, ctx);
    },
    ...options,
  });
  const status = () => server.get('widgets', 'a').status;
  const conditions = () =>
    status().conditions.map(({ type, status, reason }) => `${type}=${status} ${reason}`);
  const resize = (size) => {
    server.put('widgets', 'a', { spec: { size } });
    return world.clock.advance();
  };
  return { ...world, runs, status, conditions, resize };
}

describe('a controller', () => {
  it('reports each outcome as kstatus conditions, in one write', async () => {
    const outcomes = [progressing('Growing', ''), stalled('TooBig', ''), ready()];
    const { start, conditions, status, resize, server } = controlled(({ spec }) => outcomes[spec.size ?? 0]);
    await start();
    assert.deepEqual(conditions(), ['Ready=False Growing', 'Reconciling=True Growing']);
    await resize(1);
    assert.deepEqual(conditions(), ['Ready=False TooBig', 'Stalled=True TooBig']);
    await resize(2);
    assert.deepEqual(conditions(), ['Ready=True Reconciled']);
    assert.equal(status().observedGeneration, 3);
    assert.equal(server.writes.length, 3);
  });

  it('reports Stalled beside extra conditions, one of which may be Ready', async () => {
    const extra = [
      { type: 'Ready', status: true, reason: 'Serving' },
      { type: 'RolledOut', status: false, reason: 'Canary' },
    ];
    const { start, conditions } = controlled(() => stalled('Canary', '', { conditions: extra }));
    await start();
    assert.deepEqual(conditions(), ['Ready=True Serving', 'Stalled=True Canary', 'RolledOut=False Canary']);
  });

  it('writes nothing once settled', async () => {
    const { start, clock, server, runs } = controlled(() =>
      ready({ status: { a: 1, b: undefined }, after: 5000 }),
    );
    await start();
    await clock.advance(20_000);
    assert.equal(runs.length, 5);
    assert.equal(server.writes.length, 1);
  });

  it('moves lastTransitionTime only when a condition flips', async () => {
    const { start, clock, status, resize } = controlled(({ spec }) =>
      spec.size === 2 ? ready() : progressing(`Step${spec.size}`, ''),
    );
    await start();
    await clock.advance(60_000);
    await resize(1);
    assert.equal(status().conditions[0].lastTransitionTime, '2030-01-01T00:00:00Z');
    await resize(2);
    assert.equal(status().conditions[0].lastTransitionTime, '2030-01-01T00:01:00Z');
  });

  it('removes status fields that the outcome drops', async () => {
    const { start, status, resize } = controlled(({ spec }) =>
      ready({ status: spec.size ? { b: 2 } : { a: 1 } }),
    );
    await start();
    await resize(1);
    assert.deepEqual(Object.keys(status()).sort(), ['b', 'conditions', 'observedGeneration']);
  });

  it('is not woken by its own status write, whether the watch or the answer comes first', async () => {
    for (const slowAnswer of [false, true]) {
      let count = 0;
      const world = controlled((_, ctx) => ready({ status: { a: ++count, b: ctx.list(widgets).length } }));
      const widgets = world.operator.cache(Widget);
      world.server.lagging = !slowAnswer;
      if (slowAnswer) world.server.beforeAnswer = () => world.clock.sleep(10);
      await world.start();
      world.server.deliver();
      await world.clock.advance(1000);
      assert.equal(world.status().a, 1);
    }
  });

  it('does not miss a change that its status write overtook', async () => {
    const { start, server, clock, status, resize } = controlled(({ spec }) =>
      ready({ status: { a: spec.size } }),
    );
    server.lagging = true;
    server.beforeAnswer = ({ name }) => void (name ?? server.put('widgets', 'a', { spec: { size: 7 } }));
    await start();
    await clock.advance();
    assert.deepEqual([status().a, status().observedGeneration], [7, 2]);

    server.lagging = false;
    server.beforeAnswer = () => {
      server.beforeAnswer = undefined;
      server.put('widgets', 'a', { spec: { size: 9 } });
      return clock.sleep(10);
    };
    await resize(8);
    await clock.advance(10);
    assert.equal(status().a, 9);
  });

  it('runs an object again when its handle is triggered', async () => {
    const { server, operator, start, clock } = setUp();
    const runs = [];
    server.put('widgets', 'a');
    const reconcile = ({ metadata }) => void runs.push(metadata.name);
    const { trigger } = operator.controller({ name: 'widgets', for: Widget, reconcile });
    await start();
    for (const name of ['a', 'absent']) trigger(name);
    await clock.advance();
    assert.deepEqual(runs, ['a', 'a']);
  });

  it('never reports on a successor of the same name', async () => {
    const { start, server, clock, status } = controlled((_, ctx) => ctx.clock.sleep(10).then(() => ready()));
    await start();
    server.lagging = true;
    server.remove('widgets', 'a');
    server.put('widgets', 'a');
    await clock.advance(1000);
    assert.equal(status(), undefined);
  });

  it('turns an error into Ready=False, keeps the other status, and retries', async () => {
    let broken = false;
    const extra = [{ type: 'Built', status: true, reason: 'Done' }];
    const { start, clock, conditions, status, resize } = controlled(() => {
      if (broken) throw new Error('The paint is dry.');
      return ready({ status: { a: 1 }, conditions: extra });
    });
    await start();
    broken = true;
    await resize(1);
    assert.deepEqual(conditions(), [
      'Ready=False ReconcileError',
      'Built=True Done',
      'Reconciling=True ReconcileError',
    ]);
    assert.deepEqual([status().a, status().conditions[0].message], [1, 'The paint is dry.']);
    broken = false;
    await clock.advance(250);
    assert.deepEqual(conditions(), ['Ready=True Reconciled', 'Built=True Done']);
  });

  it('writes status in mid-reconcile, and keeps it in the final write', async () => {
    let storedBeforeActing;
    const { start, status, server, runs, conditions } = controlled(async (_, ctx) => {
      await ctx.writeStatus({ a: 1 }, [{ type: 'Launched', status: true, reason: 'Asked' }]);
      storedBeforeActing = status().a;
      return ready({ status: { b: 2 } });
    });
    server.lagging = true;
    await start();
    assert.deepEqual([storedBeforeActing, status().a, status().b], [1, 1, 2]);
    assert.deepEqual(conditions(), ['Launched=True Asked', 'Ready=True Reconciled']);
    assert.deepEqual([server.writes.length, runs.length], [2, 1]);
  });

  it('writes no status to a built-in kind, even on an error', async () => {
    const { start, server, clock, runs } = controlled(
      () => (runs.length === 1 ? again(1000) : assert.fail()),
      {
        for: Node,
      },
    );
    server.put('nodes', 'n');
    await start();
    await clock.advance(1250);
    assert.deepEqual(runs, ['n', 'n', 'n']);
    assert.deepEqual(server.writes, []);
  });

  it('runs again when a tracked read changes, and only then', async () => {
    const { start, server, clock, runs, operator, resize } = controlled(({ spec }, ctx) => {
      if (spec.size) ctx.byIndex(nodes, 'zone', 'east');
      else ctx.get(nodes, 'wanted');
    });
    const nodes = operator.cache(Node, { indexes: { zone: (node) => node.spec.zone } });
    const wakes = async (name, zone) => {
      const before = runs.length;
      server.put('nodes', name, { spec: { zone } });
      await clock.advance();
      return runs.length > before;
    };
    await start();
    assert.equal(await wakes('other', 'west'), false);
    assert.equal(await wakes('wanted', 'west'), true);
    await resize(1);
    assert.equal(await wakes('wanted', 'north'), false);
    assert.equal(await wakes('other', 'east'), true);
    assert.equal(await wakes('other', 'west'), true);
    assert.equal(await wakes('other', 'north'), false);
  });

  it('refuses writes after a timeout, and does not overlap the late run', async () => {
    const { start, clock, server, runs, status, resize } = controlled(
      async (_, ctx) => {
        await clock.sleep(5000);
        await ctx.client.create(Node, { metadata: { name: 'late' } });
      },
      { timeout: 1000 },
    );
    await start();
    await clock.advance(2000);
    await resize(1);
    assert.equal(runs.length, 1);
    await clock.advance(3000);
    assert.equal(server.get('nodes', 'late'), undefined);
    assert.equal(status().conditions[0].message, 'Timed out after 1 s.');
  });
});

describe('a finalizer', () => {
  it('is stored before the first reconcile, and stays until cleanup is done', async () => {
    const steps = [
      () => assert.fail('busy'),
      () => progressing('Draining', '', { after: 5000 }),
      () => undefined,
    ];
    let finalizers;
    const { start, server, clock, conditions, runs } = controlled(
      () => void (finalizers = server.get('widgets', 'a').metadata.finalizers),
      { finalizer: { name: 'example.com/mine', cleanup: () => steps.shift()() } },
    );
    server.put('widgets', 'a', { metadata: { finalizers: ['example.com/theirs'] } });
    await start();
    assert.deepEqual(finalizers, ['example.com/theirs', 'example.com/mine']);
    server.remove('widgets', 'a');
    await clock.advance();
    assert.equal(conditions()[0], 'Ready=False ReconcileError');
    await clock.advance(5000);
    assert.equal(conditions()[0], 'Ready=False Draining');
    assert.deepEqual(server.get('widgets', 'a').metadata.finalizers, finalizers);
    await clock.advance(250);
    assert.deepEqual(server.get('widgets', 'a').metadata.finalizers, ['example.com/theirs']);
    assert.equal(runs.length, 1);
  });
});

describe('an operator', () => {
  it('runs a loop at the start, when it asks, and once for a burst of triggers', async () => {
    const { operator, clock, start } = setUp();
    const began = clock.now();
    const times = [];
    const loop = operator.loop({
      name: 'plan',
      run: () => (times.push(clock.now() - began) === 1 ? 1000 : undefined),
    });
    await start();
    await clock.advance(2000);
    loop.trigger(500);
    await clock.advance(300);
    loop.trigger(500);
    await clock.advance(9000);
    assert.deepEqual(times, [0, 1000, 2500]);
  });

  it('merges repeated events, and finds the kind that a transform dropped', async () => {
    const { operator, server, clock, start } = setUp();
    const nodes = operator.cache(Node, { transform: ({ metadata }) => ({ metadata }) });
    server.put('nodes', 'n');
    await start();
    const note = { type: 'Warning', reason: 'Hot', message: 'Too hot.' };
    for (let minute = 0; minute <= 5; minute++) {
      operator.event(nodes.get('n'), note);
      await clock.advance(60_000);
    }
    operator.event(nodes.get('n'), { ...note, message: 'Hotter.' });
    await clock.advance();
    const events = server.all('events').map(({ involvedObject, count }) => `${involvedObject.kind} ${count}`);
    assert.deepEqual(events, ['Node 6', 'Node 1']);
    assert.equal(server.writes.length, 3);
  });

  it('on stop fires signals, waits for work, reports no error and leaves no timer', async () => {
    const { operator, clock, start, stop, state, server, logged } = controlled(async (_, ctx) => {
      await clock.sleep(60_000, ctx.signal).finally(() => clock.sleep(100));
    });
    operator.task((signal) => clock.sleep(60_000, signal));
    await start();
    await stop();
    assert.equal(state.ended, false);
    await clock.advance(100);
    assert.deepEqual(state, { ended: true, error: undefined });
    assert.deepEqual([server.writes, logged, clock.pending], [[], [], 0]);
  });

  it('stops in the end though work hangs', async () => {
    const { clock, start, stop, state } = controlled(() => new Promise(() => {}));
    await start();
    await stop();
    await clock.advance(30_000);
    assert.equal(state.ended, true);
  });

  it('fails when a task does', async () => {
    const { operator, start, state } = setUp();
    operator.task(() => Promise.reject(new Error('broken')));
    await start();
    assert.equal(state.error.message, 'broken');
  });

  it('refuses declarations once it runs', async () => {
    const { operator, start } = setUp();
    await start();
    assert.throws(() => operator.cache(Pod), /Declare a cache of pods before run/);
  });

  it('asks for a Role alone where a cache or a write keeps to one namespace', () => {
    const { operator } = setUp();
    operator.controller({
      name: 'own',
      for: operator.cache(ConfigMap, { namespace: 'home' }),
      finalizer: { name: 'example.com/mine', cleanup() {} },
      writes: [{ kind: Pod, namespace: 'away', verbs: ['delete'] }],
      reconcile() {},
    });
    assert.deepEqual(operator.rbac(), {
      cluster: [{ apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] }],
      namespaces: {
        away: [{ apiGroups: [''], resources: ['pods'], verbs: ['delete'] }],
        home: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'patch', 'watch'] }],
      },
    });
  });

  it('derives RBAC from what was declared', () => {
    const { operator } = controlled(() => ready(), {
      finalizer: { name: 'example.com/mine', cleanup() {} },
      writes: [{ kind: Pod, subresource: 'eviction', verbs: ['create'] }],
    });
    operator.cache(ConfigMap);
    assert.deepEqual(
      operator.rbac().cluster.map(({ apiGroups, resources, verbs }) => `${apiGroups}/${resources} ${verbs}`),
      [
        '/configmaps get,list,watch',
        '/events create,patch',
        '/pods/eviction create',
        'example.com/widgets get,list,patch,watch',
        'example.com/widgets/status patch',
      ],
    );
  });
});

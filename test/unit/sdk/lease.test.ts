import assert from 'node:assert/strict';
import { Client, ConfigMap, Operator } from '../../../operator/sdk/index.js';
import { valueOf } from '../../support/monitoring.js';
import { VirtualClock } from '../../../operator/testing/virtual-clock.js';
import { FakeServer, refuse, Widget } from './fake-server.js';

/** Replicas on one server. Each has its own view of the clock, and its own link, which a test can cut. */
function cluster() {
  const clock = new VirtualClock();
  const server = new FakeServer();
  server.put('widgets', 'w');
  async function replica({ skew = 0, declare = undefined, ...options } = {}) {
    const own = { runs: [], cut: false, jump: 0, slept: 0, ended: false, error: undefined, ctx: undefined };
    const view = {
      now: () => clock.now() + skew + own.jump + own.slept,
      monotonic: () => clock.monotonic() + own.jump,
      sleep: (ms, signal) => clock.sleep(ms, signal),
      timer: (ms, callback) => clock.timer(ms, callback),
    };
    const link = {
      server: server.server,
      close() {},
      send: (request) => (own.cut ? Promise.reject(new Error('connect ECONNREFUSED')) : server.send(request)),
    };
    const log = { debug() {}, info() {}, warn() {}, error() {}, child: () => log };
    const client = new Client(link, { clock: view });
    const leaderElection = { namespace: 'home' };
    const operator = new Operator({ name: 'test', client, clock: view, log, leaderElection, ...options });
    operator.controller({
      name: 'widget',
      for: Widget,
      reconcile: ({ metadata }) => void own.runs.push(metadata.name),
    });
    operator.loop({
      name: 'long',
      timeout: 3_600_000,
      run: (ctx) => ((own.ctx = ctx), ctx.clock.sleep(3_600_000, ctx.signal)),
    });
    declare?.(operator);
    const stopper = new AbortController();
    operator
      .run(stopper.signal)
      .catch((error) => (own.error = error))
      .finally(() => (own.ended = true));
    await clock.advance();
    return Object.assign(own, { operator, stop: () => (stopper.abort(), clock.advance()) });
  }
  return { clock, server, replica, lease: () => server.get('leases', 'test').spec };
}

const settings = { metadata: { name: 'settings', namespace: 'home' } };

describe('leader election', () => {
  it('lets one replica act, and keeps the other ready with a full cache', async () => {
    const { clock, server, replica } = cluster();
    const started = [];
    let widgets;
    const a = await replica();
    const b = await replica({
      declare(operator) {
        widgets = operator.cache(Widget);
        operator.task(async () => void started.push('leader only'));
        operator.task(async () => void started.push('everywhere'), { everyReplica: true });
      },
    });
    await b.operator.ready;
    server.put('widgets', 'x');
    await clock.advance(60_000);
    assert.deepEqual([a.runs, b.runs, started, widgets.list().length], [['w', 'x'], [], ['everywhere'], 2]);
    for (const [{ operator }, leads] of [
      [a, 1],
      [b, 0],
    ])
      assert.equal(valueOf(await operator.metrics.metrics(), 'leader_election_master_status'), leads);
  });

  it('stops a leader that is cut off after 10 s, and starts the standby after 15 s', async () => {
    const { clock, replica, lease } = cluster();
    const [a, b] = [await replica(), await replica()];
    await clock.advance(4000);
    a.cut = true;
    await clock.advance(9999);
    assert.equal(a.ctx.signal.aborted, false);
    await clock.advance(1);
    assert.deepEqual([a.ctx.signal.aborted, a.ended], [true, true]);
    assert.match(a.error.message, /^Lost the Lease home\/test: it was not renewed for 10 s \(Cannot reach/);
    await clock.advance(4999);
    assert.deepEqual(b.runs, []);
    await clock.advance(1);
    assert.deepEqual([b.runs, lease().leaseTransitions], [['w'], 1]);
  });

  it("lets a restarted process take over within the lease's duration", async () => {
    const { clock, replica } = cluster();
    (await replica()).cut = true;
    await clock.advance(3000);
    const again = await replica();
    await clock.advance(12_000);
    assert.deepEqual(again.runs, ['w']);
  });

  for (const skew of [-3_600_000, -6000, 6000, 3_600_000]) {
    it(`has one leader at most, and soon one again, with a clock that is ${skew / 1000} s off`, async () => {
      const { clock, replica } = cluster();
      const [a, b] = [await replica(), await replica({ skew })];
      await clock.advance(30_000);
      a.cut = true;
      for (let ms = 0; ms <= 16_000; ms += 250) {
        assert.ok(!(a.operator.leading && b.operator.leading));
        await clock.advance(250);
      }
      assert.equal(b.operator.leading, true);
    });
  }

  const attempts = {
    'a write through ctx.client': ({ ctx }) => ctx.client.create(ConfigMap, settings),
    'a write through operator.client': ({ operator }) => operator.client.create(ConfigMap, settings),
    'a call that checks ctx.signal': async ({ ctx }) => ctx.signal.throwIfAborted(),
    'a call that reads ctx.signal': async ({ ctx }) =>
      ctx.signal.aborted && Promise.reject(ctx.signal.reason),
  };
  for (const [what, attempt] of Object.entries(attempts)) {
    it(`refuses ${what} after a freeze or a sleep, before any timer has fired`, async () => {
      for (const pause of ['jump', 'slept']) {
        const { clock, server, replica } = cluster();
        const a = await replica();
        const sent = server.requests.length;
        a[pause] = 10_000;
        await assert.rejects(attempt(a), /Lost the Lease/);
        a.operator.event({ kind: 'ConfigMap', ...settings }, { type: 'Normal', reason: 'Late', message: '' });
        await clock.advance(5000);
        assert.deepEqual([server.requests.length, a.ended], [sent, true]);
      }
    });
  }

  it('stops at the next renewal when the Lease names another, and does not wait for work that hangs', async () => {
    const { clock, server, replica, lease } = cluster();
    const a = await replica({ declare: (operator) => operator.task(() => new Promise(() => {})) });
    server.put('leases', 'test', { spec: { holderIdentity: 'other' } });
    await clock.advance(3000);
    assert.match(a.error.message, /now held by other/);
    assert.equal(lease().holderIdentity, 'other');
  });

  it('keeps the lead through a short outage, a lost answer, an edit and a deletion of the Lease', async () => {
    const { clock, server, replica } = cluster();
    const [a, b] = [await replica(), await replica()];
    const mishaps = [
      async () => ((server.down = true), await clock.advance(7000), (server.down = false)),
      () => {
        server.beforeAnswer = ({ method }) =>
          method === 'PATCH' ? ((server.beforeAnswer = undefined), new Promise(() => {})) : undefined;
      },
      () => server.put('leases', 'test', { metadata: { labels: { edited: 'yes' } } }),
      () => server.remove('leases', 'test'),
    ];
    for (const mishap of mishaps) {
      await mishap();
      await clock.advance(20_000);
      assert.deepEqual([a.operator.leading, b.runs], [true, []]);
    }
  });

  it('holds the Lease until work has ended, then releases it and leaves no timer', async () => {
    const { clock, replica } = cluster();
    const a = await replica({ declare: (operator) => operator.task(() => operator.clock.sleep(25_000)) });
    const b = await replica();
    await a.stop();
    await clock.advance(24_000);
    assert.deepEqual([a.ended, b.runs], [false, []]);
    await clock.advance(2000);
    assert.deepEqual([a.ended, a.error, b.runs], [true, undefined, ['w']]);
    await b.stop();
    assert.equal(clock.pending, 0);
  });

  it("does not release a Lease while its work may still run, nor another's", async () => {
    const { clock, replica, lease } = cluster();
    const a = await replica({ declare: (operator) => operator.task(() => new Promise(() => {})) });
    const b = await replica();
    const { holderIdentity } = lease();
    await Promise.all([a.stop(), b.stop()]);
    await clock.advance(30_000);
    assert.deepEqual(
      [a.ended, b.ended, b.error, lease().holderIdentity],
      [true, true, undefined, holderIdentity],
    );
  });

  it('fails with the remedy when it may not use the Lease, which rbac() asks for', async () => {
    const { clock, server, replica } = cluster();
    server.beforeAnswer = ({ plural }) => (plural === 'leases' ? refuse(403, 'Forbidden') : undefined);
    const a = await replica();
    await clock.advance(15_000);
    assert.match(a.error.message, /^Cannot take the Lease home\/test: Forbidden\. Check that/);
    assert.deepEqual(a.operator.rbac().namespaces, {
      home: [
        { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['create', 'get', 'patch'] },
      ],
    });
  });
});

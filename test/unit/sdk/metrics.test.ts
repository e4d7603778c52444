import assert from 'node:assert/strict';
import { Gauge } from 'prom-client';
import { again, ready, stalled } from '../../../operator/sdk/index.js';
import { eventually } from '../../support/control-plane.js';
import { valueOf } from '../../support/monitoring.js';
import { setUp, Widget } from './fake-server.js';

describe("the SDK's metrics", () => {
  it('count outcomes, waits and requests under the names of controller-runtime', async () => {
    const { clock, server, operator, start } = setUp();
    const outcomes = {
      good: () => ready(),
      later: () => again(60_000),
      stuck: () => stalled('Stuck', 'Stuck.'),
      slow: (ctx) => ctx.clock.sleep(60_000, ctx.signal),
      last: () => undefined,
    };
    const reconcile = ({ metadata }, ctx) => outcomes[metadata.name](ctx);
    operator.controller({ name: 'w', for: Widget, concurrency: 1, timeout: 5000, reconcile });
    for (const name of Object.keys(outcomes)) server.put('widgets', name);
    const shows = async (expected) => {
      const page = await operator.metrics.metrics();
      for (const [name, value, labels = { controller: 'w' }] of expected)
        assert.equal(valueOf(page, name, labels), value, name);
    };
    await start();
    await clock.advance(3000);
    await shows([
      ['controller_runtime_reconcile_errors_total', 0],
      ['controller_runtime_active_workers', 1],
      ['controller_runtime_max_concurrent_reconciles', 1],
      ['workqueue_depth', 1, { name: 'w', controller: 'w' }],
      ['workqueue_unfinished_work_seconds', 3],
      ['workqueue_longest_running_processor_seconds', 3],
    ]);
    await clock.advance(2000);
    server.down = true;
    await assert.rejects(operator.client.delete(Widget, 'good'));
    await shows([
      ['controller_runtime_reconcile_total', 3, { result: 'success' }],
      ['controller_runtime_reconcile_total', 1, { result: 'requeue_after' }],
      ['controller_runtime_reconcile_total', 1, { result: 'error' }],
      ['controller_runtime_reconcile_errors_total', 1],
      ['controller_runtime_reconcile_timeouts_total', 1],
      ['controller_runtime_terminal_reconcile_errors_total', 1],
      ['controller_runtime_reconcile_time_seconds_sum', 5],
      ['workqueue_adds_total', 5],
      ['workqueue_retries_total', 1],
      ['workqueue_queue_duration_seconds_sum', 5],
      ['workqueue_work_duration_seconds_count', 5],
      ['rest_client_requests_total', 3, { code: '200', method: 'PATCH', host: 'fake.test' }],
      ['rest_client_requests_total', 1, { code: '<error>', method: 'DELETE' }],
    ]);
  });

  it('refuse two controllers of one name, whose series would mix', () => {
    const { operator } = setUp();
    operator.loop({ name: 'w', run() {} });
    assert.throws(() => operator.controller({ name: 'w', for: Widget, reconcile() {} }), /named w already/);
  });
});

describe('probes and the metrics page', () => {
  const stops = [];
  afterEach(async () => {
    for (const stop of stops.splice(0)) await stop();
  });
  async function serving(prepare) {
    let served;
    const log = { debug() {}, info: (fields) => (served = fields), warn() {}, error() {}, child: () => log };
    const rig = setUp({ log, healthPort: 0, metricsPort: 0 });
    prepare?.(rig);
    stops.push(() => rig.stop().then(() => rig.clock.advance(30_000)));
    await rig.start();
    await eventually(() => served !== undefined);
    const get = (path, init?) => fetch(`http://127.0.0.1:${served.port}${path}`, init);
    const probes = async () => [(await get('/healthz')).status, (await get('/readyz?verbose')).status];
    return { ...rig, ...served, get, probes };
  }

  it('are alive from start to end, and ready only from full caches until a stop begins', async () => {
    const { address, clock, server, probes, stop, state } = await serving(({ operator, server }) => {
      server.down = true;
      operator.cache(Widget);
      operator.task(() => operator.clock.sleep(10_000));
    });
    assert.equal(address, '127.0.0.1');
    assert.deepEqual(await probes(), [200, 503]);
    server.down = false;
    await clock.advance(1000);
    assert.deepEqual(await probes(), [200, 200]);
    await stop();
    assert.deepEqual(await probes(), [200, 503]);
    await clock.advance(10_000);
    assert.equal(state.ended, true);
    await assert.rejects(probes());
  });

  it("serve the operator's own metrics, and outlive one that fails", async () => {
    const { operator, get, probes } = await serving();
    const registers = [operator.metrics];
    new Gauge({ name: 'mine', help: 'Mine.', registers }).set(7);
    assert.equal(valueOf(await (await get('/metrics')).text(), 'mine'), 7);
    new Gauge({ name: 'broken', help: 'Broken.', registers, collect: () => assert.fail() });
    const answers = [await get('/metrics'), await get('/other'), await get('/healthz', { method: 'POST' })];
    assert.deepEqual(
      answers.map(({ status }) => status),
      [500, 404, 405],
    );
    assert.deepEqual(await probes(), [200, 200]);
  });

  it('fail the start, before any request, when the port is taken', async () => {
    const { port } = await serving();
    const { operator, server, start, state } = setUp({ metricsPort: port });
    operator.cache(Widget);
    await start();
    await eventually(() => state.ended);
    assert.match(
      state.error.message,
      /^Cannot serve \/metrics on 127\.0\.0\.1 port \d+: .*Choose another port/,
    );
    assert.deepEqual(server.requests, []);
  });
});

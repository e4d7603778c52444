import assert from 'node:assert/strict';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { addObserver } from '../../../operator/controllers/index.js';
import { newsOf, outlookOf } from '../../../operator/controllers/observe/outlook.js';
import { ConfigMap, Pod } from '../../../operator/sdk/index.js';
import { valueOf } from '../../support/monitoring.js';
import { pool, template } from '../../support/objects/index.js';
import { setUp } from '../sdk/fake-server.js';

describe('the observer', () => {
  function observing() {
    const lines = [];
    const note = (fields, msg) => lines.push({ ...fields, msg });
    const log = { debug() {}, info: note, warn: note, error: note, child: () => log };
    const rig = setUp({ readOnly: true, log });
    addObserver(rig.operator, {
      namespace: 'ns',
      given: [template(), pool()],
      catalog: localCatalog,
      builtInCatalog: localCatalog,
      planInProcess: true,
    });
    const pending = (
      name,
      conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
    ) =>
      rig.server.put('pods', name, {
        kind: 'Pod',
        metadata: { namespace: 'default' },
        spec: { containers: [{ name: 'app', resources: { requests: { cpu: '1' } } }] },
        status: { phase: 'Pending', conditions },
      });
    const launched = () => lines.filter(({ msg }) => msg === 'Would launch a node').map(({ pods }) => pods);
    const value = async (name) =>
      valueOf(await rig.operator.metrics.metrics(), `poolwright_observed_${name}`);
    return { ...rig, lines, pending, launched, value };
  }

  it('launches with no recorded revision, for refused pods alone, and says so once', async () => {
    const { start, stop, clock, pending, launched, lines, server } = observing();
    pending('refused');
    pending('unjudged', []);
    await start();
    assert.equal(launched().length, 1);
    assert.ok(launched()[0].includes('default/refused'));
    const said = lines.length;
    await clock.advance(90_000);
    assert.deepEqual([lines.slice(said), server.writes], [[], []]);
    server.remove('pods', 'refused');
    await clock.advance(1000);
    assert.deepEqual([lines.at(-1).msg, lines.at(-1).launches], ['The totals changed', 0]);
    await stop();
  });

  it('still counts pods that another autoscaler served between two scrapes, each once', async () => {
    const { start, stop, clock, pending, launched, server, value } = observing();
    await start();
    for (const name of ['a', 'b', 'c']) pending(name);
    for (const name of ['a', 'b', 'c']) {
      await clock.advance(2000);
      server.remove('pods', name);
    }
    await clock.advance(2000);
    assert.deepEqual(launched().flat().sort(), ['default/a', 'default/b', 'default/c']);
    assert.deepEqual([await value('pending_launches'), await value('launch_pods_total')], [undefined, 3]);
    await stop();
  });

  it('has clients that send no write of any kind, and asks for no right to', async () => {
    const { operator, server, start, stop, clock } = observing();
    await start();
    const client = operator.client.with({ fieldManager: 'other' });
    const object = { metadata: { name: 'a', namespace: 'ns', uid: 'u' } };
    for (const write of [
      () => client.create(ConfigMap, object, { dryRun: true }),
      () => client.apply(ConfigMap, object),
      () => client.patchStatus(Pod, object, {}),
      () => client.delete(Pod, object),
      () => client.evict(object),
      () => client.request({ method: 'PUT', path: '/api/v1/nodes/a' }),
    ])
      await assert.rejects(write, { reason: 'ReadOnly' });
    operator.event(
      { apiVersion: 'v1', kind: 'Pod', ...object },
      { type: 'Normal', reason: 'A', message: 'b' },
    );
    await clock.advance(1000);
    await stop();
    assert.deepEqual(server.writes, []);
    const { cluster, namespaces } = operator.rbac();
    assert.deepEqual(
      [...new Set([...cluster, ...namespaces.ns].flatMap(({ verbs }) => verbs))],
      ['get', 'list', 'watch'],
    );
  });
});

describe("the observer's news", () => {
  const ready = { name: 'p', health: 'ready', status: { hourlyCost: 2 } };
  const outlook = (step = {}) =>
    outlookOf({
      launch: [],
      replace: [],
      drain: [],
      blocked: [],
      unschedulable: [],
      warnings: [],
      pools: [ready],
      ...step,
    } as never);
  const launch = (more) => ({
    pool: 'p',
    instanceType: 'm',
    price: 1,
    reason: 'PendingPods',
    replaces: [],
    pods: ['a'],
    ...more,
  });
  const told = (before, after) => newsOf(outlook(before), outlook(after)).lines.map(({ msg }) => msg);

  it('hold another type for the same pods, and a second bare node, but not another name', () => {
    const before = { launch: [launch({ name: 'p-1' })] };
    assert.deepEqual(told(before, { launch: [launch({ name: 'p-2' })] }), []);
    assert.deepEqual(told(before, { launch: [launch({ instanceType: 'c' })] }), ['Would launch a node']);
    const bare = launch({ reason: 'MinNodes', pods: [] });
    assert.deepEqual(told({ launch: [bare] }, { launch: [bare, bare] }), [
      'Would launch a node',
      'The totals changed',
    ]);
  });

  it('hold each removal, refusal, warning and stalled pool once, however its message changes', () => {
    const step = (message) => ({
      drain: [{ node: 'a', reason: 'Empty', message }],
      blocked: [{ node: 'b', reason: 'Expired', message }],
      unschedulable: [{ pod: 'c', reason: 'TooLarge', message }],
      warnings: [{ object: 'Pod d', reason: 'Odd', message }],
      pools: [{ ...ready, health: 'stalled', reason: 'InvalidSpec', message }],
    });
    assert.deepEqual(told({}, step('1s')), [
      'Would remove a node',
      'Could not remove a node',
      'No pool could serve a pod',
      'The planner warns',
      'The planner warns',
      'The totals changed',
    ]);
    assert.deepEqual(told(step('1s'), step('2s')), []);
  });
});

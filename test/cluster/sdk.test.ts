import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { z } from 'zod';
import { Site } from '../../examples/operator/site.js';
import {
  ConfigMap,
  connect,
  CustomResourceDefinition,
  defineKind,
  defineResource,
  Event,
  Operator,
  Pod,
  PodDisruptionBudget,
  progressing,
  ready,
} from '../../operator/sdk/index.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { runProgram } from '../support/programs.js';

const Widget = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Widget',
  plural: 'widgets',
  scope: 'Cluster',
  shortNames: ['wg'],
  description: 'A widget.',
  spec: z.strictObject({
    size: z
      .int()
      .positive()
      .default(1)
      .meta({ 'x-kubernetes-validations': [{ rule: 'self != 13', message: 'unlucky' }], hashed: false }),
    disk: z
      .union([z.string().regex(/^\d+Gi$/), z.number()])
      .meta({ 'x-kubernetes-int-or-string': true })
      .optional(),
    life: z.union([z.string().regex(/^\d+s$/), z.literal('Never')]).optional(),
    since: z.iso.datetime().nullable().optional(),
    tags: z.record(z.string(), z.string()).optional(),
    extra: z.unknown().optional(),
  }),
  status: z.object({ size: z.int(), note: z.string().optional() }),
  columns: [{ name: 'Size', type: 'integer', jsonPath: '.status.size' }],
});

const rbac = (kind, plural) =>
  defineKind({ group: 'rbac.authorization.k8s.io', version: 'v1', kind, plural, namespaced: false });
const named = (name, more = {}) => ({ metadata: { name, namespace: 'default', ...more } });
const quiet = { debug() {}, info() {}, warn() {}, error() {}, child: () => quiet };

describe('the SDK on a real API server', () => {
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  let client, dir, stopper, running;

  const install = async (resource) => {
    await client.apply(CustomResourceDefinition, resource.crd());
    await eventually(() => client.list(resource));
  };
  const newOperator = async (kubeconfig = plane().kubeconfig) =>
    new Operator({ name: 'test', client: await connect({ kubeconfig }), log: quiet });
  const start = (operator) => {
    running = operator.run(stopper.signal);
    return operator.ready;
  };
  const readyCondition = (object) => object.status.conditions.find(({ type }) => type === 'Ready');

  before(async () => {
    dir = await mkdtemp(path.join(tmpdir(), 'sdk-'));
    client = await connect({ kubeconfig: plane().kubeconfig });
    await install(Widget);
  });
  after(() => rm(dir, { recursive: true }));
  beforeEach(() => {
    stopper = new AbortController();
  });
  afterEach(async () => {
    stopper.abort();
    await running;
  });

  it('generates a CRD that the server enforces', async () => {
    const attempt = (spec) => client.create(Widget, { metadata: { name: 'dry' }, spec }, { dryRun: true });
    for (const spec of [
      {},
      { disk: 5, life: 'Never', since: null },
      { disk: '5Gi', life: '3s', extra: { a: [1] } },
    ]) {
      const stored = await attempt(spec);
      assert.deepEqual([stored.spec, stored.status], [spec, { observedGeneration: -1 }]);
    }
    for (const spec of [{ size: 0 }, { size: 13 }, { disk: 'big' }, { life: 'Always' }, { tags: { a: 1 } }])
      await assert.rejects(attempt(spec), { code: 422, reason: 'Invalid' });
    await assert.rejects(attempt({ szie: 1 }), /unknown field "spec.szie"/);
    assert.equal(await client.get(Widget, 'dry'), undefined);
  });

  it('guards writes by field owner, version and uid', async () => {
    const first = await client.apply(ConfigMap, { ...named('guarded'), data: { a: '1' } });
    const theirs = { ...named('guarded'), data: { a: '2' } };
    await assert.rejects(
      client.apply(ConfigMap, theirs, { fieldManager: 'other' }),
      ({ causes }) => causes[0].field === '.data.a',
    );
    await client.apply(ConfigMap, theirs, { fieldManager: 'other', force: true });
    const { resourceVersion } = first.metadata;
    await assert.rejects(client.patch(ConfigMap, first, { data: null }, { resourceVersion }), {
      reason: 'Conflict',
    });

    assert.equal(await client.delete(ConfigMap, first, { dryRun: true }), true);
    assert.equal(await client.delete(ConfigMap, first), true);
    assert.equal(await client.delete(ConfigMap, first), false);
    await client.create(ConfigMap, named('guarded'));
    assert.equal(await client.delete(ConfigMap, first), false);
    assert.ok(await client.get(ConfigMap, 'guarded', 'default'));
  });

  it('lists past one page', async () => {
    const labels = { many: 'yes' };
    await Promise.all(
      Array.from({ length: 501 }, (_, n) => client.create(ConfigMap, named(`many-${n}`, { labels }))),
    );
    const all = await client.list(ConfigMap, { labelSelector: 'many' });
    assert.equal(new Set(all.map(({ metadata }) => metadata.name)).size, 501);
  });

  it('shows evictions and deletions in the cache at once', async () => {
    const operator = await newOperator();
    const pods = operator.cache(Pod);
    await start(operator);
    const account = defineKind({
      group: '',
      version: 'v1',
      kind: 'ServiceAccount',
      plural: 'serviceaccounts',
      namespaced: true,
    });
    await client.apply(account, named('default'));
    const spec = { nodeName: 'n', containers: [{ name: 'c', image: 'none' }] };
    const pod = await operator.client.create(Pod, { ...named('p'), spec });
    await operator.client.patchStatus(Pod, pod, {
      phase: 'Running',
      conditions: [{ type: 'Ready', status: 'True' }],
    });
    assert.equal(pods.get('p', 'default').status.phase, 'Running');

    const budget = await client.create(PodDisruptionBudget, {
      ...named('b'),
      spec: { selector: {}, minAvailable: 1 },
    });
    const blocked = await operator.client.evict(pod);
    assert.equal(blocked.type, 'blocked');
    assert.match(blocked.message, /disruption budget b/);
    await client.delete(PodDisruptionBudget, budget);

    assert.deepEqual(await operator.client.evict(named('p', { uid: 'another' })), { type: 'gone' });
    assert.deepEqual(await operator.client.evict(pod), { type: 'evicted' });
    assert.ok(pods.get('p', 'default').metadata.deletionTimestamp);
    await operator.client.delete(Pod, pod, { gracePeriodSeconds: 0 });
    assert.equal(pods.get('p', 'default'), undefined);
    assert.deepEqual(await operator.client.evict(pod), { type: 'gone' });
  });

  it('takes an object through its life with only the derived permissions', async () => {
    const kubeconfig = path.join(dir, 'limited');
    const config = {
      'current-context': 'c',
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
      clusters: [
        { name: 'c', cluster: { server: plane().server, 'certificate-authority-data': btoa(plane().ca) } },
      ],
      users: [{ name: 'u', user: { token: plane().token, as: 'limited', 'as-groups': ['widgeteers'] } }],
    };
    await writeFile(kubeconfig, JSON.stringify(config));
    const operator = await newOperator(kubeconfig);
    let mayGo = false;
    operator.controller({
      name: 'widgets',
      for: Widget,
      finalizer: {
        name: 'example.com/cleanup',
        cleanup: () => (mayGo ? undefined : progressing('Draining', 'Not yet.', { after: 50 })),
      },
      reconcile(widget, ctx) {
        ctx.event(widget, { type: 'Normal', reason: 'Seen', message: 'Seen.' });
        const { size } = Widget.spec.parse(widget.spec);
        return ready({ status: size === 1 ? { size, note: 'small' } : { size } });
      },
    });
    await assert.rejects(operator.client.list(Widget), { reason: 'Forbidden' });
    await client.create(rbac('ClusterRole', 'clusterroles'), {
      metadata: { name: 'w' },
      rules: operator.rbac().cluster,
    });
    await client.create(rbac('ClusterRoleBinding', 'clusterrolebindings'), {
      metadata: { name: 'w' },
      roleRef: { kind: 'ClusterRole', name: 'w' },
      subjects: [{ kind: 'Group', name: 'widgeteers' }],
    });
    await start(operator);

    const stored = () => client.get(Widget, 'w');
    await client.create(Widget, { metadata: { name: 'w' }, spec: {} });
    await eventually(async () => (await stored()).status.note === 'small');
    await client.patch(Widget, 'w', { spec: { size: 2 } });
    await eventually(async () => (await stored()).status.observedGeneration === 2);
    const { status } = await stored();
    assert.deepEqual([status.size, status.note, readyCondition({ status }).status], [2, undefined, 'True']);

    await client.delete(Widget, 'w');
    await eventually(async () => readyCondition(await stored()).reason === 'Draining');
    mayGo = true;
    await eventually(async () => (await stored()) === undefined);
    stopper.abort();
    await running;
    const events = await client.list(Event, { fieldSelector: 'involvedObject.kind=Widget' });
    assert.deepEqual(
      events.map(({ reason }) => reason),
      ['Seen'],
    );
  });

  it("runs the guide's main file, through a crash of the API server, until SIGTERM", async () => {
    const program = ['--import=tsx', 'examples/operator/main.ts'];
    const { stdout: input } = await promisify(execFile)(process.execPath, [...program, 'crds']);
    await runProgram('kubectl', ['apply', '--server-side', '-f', '-'], {
      kubeconfig: plane().kubeconfig,
      input,
    });
    const main = spawn(process.execPath, program, {
      env: { PATH: process.env.PATH, KUBECONFIG: plane().kubeconfig },
      stdio: 'ignore',
    });
    const exit = once(main, 'exit');
    const shows = (html) =>
      eventually(async () =>
        assert.equal((await client.get(ConfigMap, 'hi', 'default')).data['index.html'], html),
      );
    try {
      await client.apply(ConfigMap, { ...named('layout'), data: { html: '<p>{body}</p>' } });
      await eventually(() => client.create(Site, { ...named('hi'), spec: { body: 'Hello' } }));
      await shows('<p>Hello</p>');

      await plane().halt('kube-apiserver');
      await assert.rejects(client.list(Site), { reason: 'Unreachable' });
      await plane().resume('kube-apiserver');
      await client.apply(ConfigMap, { ...named('layout'), data: { html: '<b>{body}</b>' } });
      await shows('<b>Hello</b>');
      await client.patch(Site, named('hi'), { spec: { body: 'Hej' } });
      await shows('<b>Hej</b>');
    } finally {
      main.kill('SIGTERM');
    }
    assert.deepEqual(await exit, [0, null]);
  });
});

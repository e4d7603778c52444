import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as k8s from '../../crds/kubernetes.js';
import { readObjects } from '../../gitops/load/index.js';
import { record } from '../../operator/record/index.js';
import { recordedKinds } from '../../operator/record/kinds.js';
import { parseTrace, referenceTo, releaseAnnotation, traceKinds } from '../../operator/replay/trace/index.js';
import { HttpTransport } from '../../operator/sdk/connect.js';
import { Client, connect, defineKind } from '../../operator/sdk/index.js';
import { findCluster } from '../../operator/sdk/kubeconfig.js';
import { createAccount, grant, kubeconfigOfAccount } from '../../operator/testing/account.js';
import { FaultyTransport } from '../../operator/testing/faults.js';
import { runCli, startCli, useFolders } from '../support/cli.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { claimSpec, deviceClass, gpuDriver } from '../support/objects/index.js';

const secret = 'hunter2';
const container = {
  name: 'app',
  image: secret,
  command: [secret],
  env: [{ name: 'PASSWORD', value: secret }],
  resources: { requests: { cpu: '1' } },
};
const named = (name: string) => ({ name, namespace: 'default', annotations: { note: secret } });
const workload = (name: string, podSpec = {}) => ({
  metadata: named(name),
  spec: {
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name }, annotations: { checksum: secret } },
      spec: { containers: [container], ...podSpec },
    },
  },
});
const job = (name: string) => ({
  metadata: named(name),
  spec: { template: { spec: { containers: [container], restartPolicy: 'Never' } } },
});

describe('poolwright record', function () {
  this.timeout(90_000);
  const plane = useControlPlane({ scheduler: false });
  const folder = useFolders();
  const started: ReturnType<typeof startCli>[] = [];
  let client: Client;
  let kubeconfig: string;
  let file: string;

  const create = (object) => {
    const [version, group = ''] = object.apiVersion.split('/').reverse();
    const { kind } = object;
    const names = { group, version, kind, plural: `${kind.toLowerCase()}s` };
    return client.create(defineKind({ ...names, namespaced: !!object.metadata.namespace }), object);
  };
  const add = (kind: string, object: object) =>
    client.create(
      recordedKinds.find((it) => it.kind === kind)!,
      object as never,
    );
  const scale = (name: string, replicas: number) =>
    client.patch(k8s.Deployment, { metadata: named(name) }, { spec: { replicas } });
  const text = () => readFileSync(file, 'utf8');
  const events = () => JSON.parse(JSON.stringify(parseTrace(file, text()).events));
  const applies = (reference: string) =>
    events().filter((it) => it.apply && referenceTo(it.apply) === reference);
  const summary = (from: number) =>
    events()
      .slice(from)
      .map((it) =>
        it.apply
          ? `apply ${referenceTo(it.apply)}`
          : it.scale
            ? `scale ${it.scale} ${it.replicas}`
            : `delete ${it.delete}`,
      );
  const args = () => ['record', '--file', file, '--kubeconfig', kubeconfig];
  async function start() {
    const recorder = startCli(args());
    started.push(recorder);
    await eventually(() => assert.match(recorder.output.stderr, /^Recording /));
    return recorder;
  }

  before(async () => {
    client = await connect({ kubeconfig: plane().kubeconfig });
    for (const object of await readObjects('examples/record.yaml')) await create(object);
    kubeconfig = await kubeconfigOfAccount({ client, controlPlane: plane() }, 'poolwright-record', 'record');
    await eventually(async () => (await client.list(k8s.Pod, { namespace: 'poolwright-record' })).length > 0);
  });
  beforeEach(() => (file = join(folder(), 'trace.jsonl')));
  afterEach(() => Promise.all(started.splice(0).map((it) => it.stop('SIGKILL'))));
  after(() => client.close());

  it("records every kind and no secret, with the example's access", async () => {
    const storage = { accessModes: ['ReadWriteOnce'], storageClassName: 'disks' };
    const zone = { key: 'topology.kubernetes.io/zone', operator: 'In', values: ['b'] };
    await add('StorageClass', {
      metadata: { name: 'disks' },
      provisioner: 'disks.example.com',
      parameters: { key: secret },
    });
    await add('PersistentVolume', {
      metadata: { name: 'disk' },
      spec: {
        ...storage,
        capacity: { storage: '1Gi' },
        csi: { driver: 'disks.example.com', volumeHandle: 'vol-1', volumeAttributes: { key: secret } },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [zone] }] } },
      },
    });
    await add('PersistentVolumeClaim', {
      metadata: named('data'),
      spec: { ...storage, resources: { requests: { storage: '1Gi' } } },
    });
    await add('Deployment', workload('web'));
    await eventually(
      async () => (await client.get(k8s.PersistentVolumeClaim, 'data', 'default'))?.status?.phase === 'Bound',
    );

    const recorder = await start();
    await add('RuntimeClass', { metadata: { name: 'kata' }, handler: 'kata' });
    await add('LimitRange', {
      metadata: named('defaults'),
      spec: { limits: [{ type: 'Container', defaultRequest: { memory: '64Mi' } }] },
    });
    await add('PodDisruptionBudget', {
      metadata: named('web'),
      spec: { maxUnavailable: 1, selector: { matchLabels: { app: 'web' } } },
    });
    const config = [{ opaque: { driver: gpuDriver, parameters: { key: secret } } }];
    const spec = { devices: { ...claimSpec().devices, config } };
    await add('DeviceClass', deviceClass('gpu', gpuDriver, { config }));
    await add('ResourceClaim', { metadata: named('shared'), spec });
    await add('ResourceClaimTemplate', { metadata: named('gpu'), spec: { spec } });
    await add('DaemonSet', workload('logs'));
    await add('ReplicaSet', workload('canary'));
    await add('StatefulSet', workload('db'));
    await add('Job', job('report'));
    await add('Pod', { metadata: named('bare'), spec: { containers: [container] } });
    await eventually(() => applies('Pod/default/bare').length > 0);
    await client.patch(
      k8s.Deployment,
      { metadata: named('web') },
      { spec: { template: { spec: { containers: [{ ...container, image: `${secret}:2` }] } } } },
    );

    // The LimitRange changes pods as a webhook would, and leaves their templates alone.
    const requests = (reference: string) =>
      applies(reference).at(-1).apply.spec.template.spec.containers[0].resources.requests;
    await eventually(() => {
      for (const reference of ['Deployment/default/web', 'StatefulSet/default/db', 'Job/default/report'])
        assert.deepEqual(requests(reference), { cpu: '1', memory: '64Mi' }, reference);
    });
    const { code, stderr } = await recorder.stop('SIGINT');
    assert.equal(code, 0);
    assert.match(
      stderr,
      /^Recording .* until it is stopped\.\nAdded \d+ lines to .*, which now covers \d+s\.\n$/,
    );

    assert.doesNotMatch(text(), new RegExp(secret));
    assert.ok(!text().includes((await client.get(k8s.Deployment, 'web', 'default'))!.metadata.uid!));
    const applied = [...new Set(events().map((it) => referenceTo(it.apply)))];
    assert.deepEqual(new Set(applied.map((it) => it.split('/')[0])), new Set(traceKinds.keys()));
    assert.deepEqual(
      applied.filter((it) => /^(Pod|ReplicaSet)\//.test(it)),
      ['ReplicaSet/default/canary', 'Pod/default/bare'],
    );
    assert.equal(applies('PersistentVolumeClaim/default/data')[0].apply.spec.volumeName, 'disk');
    const releases = applies('Deployment/default/web').map(
      (it) => it.apply.spec.template.metadata.annotations[releaseAnnotation],
    );
    assert.equal(new Set(releases).size, 2);
  });

  it('gives the run time of a Job that is deleted as soon as it finishes', async () => {
    await start();
    await add('Job', job('brief'));
    const [pod] = await eventually(async () => {
      const pods = await client.list(k8s.Pod, { namespace: 'default', labelSelector: 'job-name=brief' });
      assert.equal(pods.length, 1);
      return pods;
    });
    const [startTime, finishedAt] = [1000, 43_000].map((ms) =>
      new Date(Date.parse(pod.metadata.creationTimestamp!) + ms).toISOString(),
    );
    const state = { terminated: { exitCode: 0, finishedAt } };
    const containerStatuses = [{ name: 'app', image: '', imageID: '', ready: false, restartCount: 0, state }];
    await client.patchStatus(k8s.Pod, pod, { phase: 'Succeeded', startTime, containerStatuses } as never);
    await eventually(async () => !!(await client.get(k8s.Job, 'brief', 'default'))?.status?.completionTime);
    await client.delete(k8s.Job, { metadata: named('brief') });
    await add('Namespace', { metadata: { name: 'later' } });
    await eventually(() => applies('Namespace/later').length > 0);
    assert.equal(applies('Job/default/brief')[0].runsFor, 42);
    assert.deepEqual(
      new Set(summary(0).filter((it) => it.includes('brief'))),
      new Set(['apply Job/default/brief']),
    );
  });

  it('refuses a second recorder, and adds only the difference after kill -9 and a cut line', async () => {
    await add('Deployment', workload('stays'));
    await add('Deployment', workload('goes'));
    await eventually(
      async () => (await client.list(k8s.Pod, { labelSelector: 'app in (stays,goes)' })).length === 2,
    );
    const first = await start();
    const second = await runCli(args());
    assert.equal(second.code, 1);
    assert.match(second.stderr, /another recorder \(process \d+ on .*\) is writing to it/);
    await first.stop('SIGKILL');

    const before = parseTrace(file, text());
    appendFileSync(file, '{"at":1,"apply":{"apiVersion":"apps/v1","ki');
    await scale('stays', 3);
    await client.delete(k8s.Deployment, { metadata: named('goes') });
    assert.equal((await runCli([...args(), '--for', '1s'])).code, 0);
    const after = parseTrace(file, text());
    assert.deepEqual([after.start, after.warnings], [before.start, []]);
    assert.ok(after.seconds >= before.seconds + 1);
    assert.deepEqual(summary(before.events.length), [
      'delete Deployment/default/goes',
      'scale Deployment/default/stays 3',
    ]);
    assert.ok(!existsSync(`${file}.lock`));
  });

  it('adds only the difference after a 410, and after the API server restarts', async () => {
    await add('Deployment', workload('watched'));
    await add('Deployment', workload('missed'));
    await eventually(
      async () => (await client.list(k8s.Pod, { labelSelector: 'app in (watched,missed)' })).length === 2,
    );
    const faults = new FaultyTransport(new HttpTransport(await findCluster({ kubeconfig }, {})));
    const stopping = new AbortController();
    const warnings: string[] = [];
    let hasStarted = false;
    const recording = record({
      client: new Client(faults),
      file,
      duration: Infinity,
      signal: stopping.signal,
      onStart: () => (hasStarted = true),
      onWarning: (message) => warnings.push(message),
    });
    try {
      await eventually(() => hasStarted);
      const from = events().length;
      const catchUp = faults.lagWatches();
      await scale('watched', 2);
      await client.delete(k8s.Deployment, { metadata: named('missed') });
      faults.expireWatches();
      catchUp();
      const expected = ['delete Deployment/default/missed', 'scale Deployment/default/watched 2'];
      await eventually(() => assert.deepEqual(summary(from), expected));

      await plane().restart('kube-apiserver');
      await eventually(() => scale('watched', 4));
      await eventually(() =>
        assert.deepEqual(summary(from), [...expected, 'scale Deployment/default/watched 4']),
      );
      assert.match(warnings.join('\n'), /^Watch interrupted: .*$/);
    } finally {
      stopping.abort();
      await recording;
      faults.close();
    }
  });

  it('says which access it lacks, before it touches the file', async () => {
    const account = await createAccount({ plane: plane(), client });
    const cluster = recordedKinds.map(({ group, plural }) => ({
      apiGroups: [group],
      resources: [plural],
      verbs: plural === 'jobs' ? ['list'] : ['list', 'watch'],
    }));
    await grant(client, account.name, { cluster, namespaces: {} });
    const cwd = folder();
    assert.deepEqual(
      await runCli(['record', '--file', 'trace.jsonl', '--kubeconfig', account.kubeconfig], { cwd }),
      {
        code: 1,
        stdout: '',
        stderr: `error: You may not watch jobs across the cluster at ${plane().server}. Ask for the ClusterRole in examples/record.yaml.\n`,
      },
    );
    assert.deepEqual(readdirSync(cwd), []);
  });
});

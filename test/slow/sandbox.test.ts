import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { parseAllDocuments } from 'yaml';
import { localCatalog, LocalCloud, LocalMachine } from '../../operator/cloud/local/index.js';
import { createSimulator, failAnnotation, startSandbox } from '../../operator/sandbox/index.js';
import * as k8s from '../../operator/sdk/index.js';
import { eventually, useSandbox } from '../support/control-plane.js';
import { launchRequest, offering, templateSpec } from '../support/launch.js';
import { survivors } from '../support/survivors.js';

const { CSINode, Node, PersistentVolume, PersistentVolumeClaim, Pod, StorageClass, VolumeAttachment } = k8s;
const driver = 'ebs.csi.aws.com';
const zoneKey = 'topology.ebs.csi.aws.com/zone';
const namespace = 'default';

describe('the sandbox', () => {
  const errors: unknown[] = [];
  const ignore = () => undefined;
  const log: k8s.Logger = {
    debug: ignore,
    info: ignore,
    warn: ignore,
    error: (f) => errors.push(f),
    child: () => log,
  };
  const sandbox = useSandbox({ audit: true, log });
  const { signal } = new AbortController();
  let client: k8s.Client;
  before(() => (client = sandbox().client));

  /** Launches a machine whose node has the label `story: <story>`, and gives its name. */
  async function launch(
    story: string,
    userData = '',
    { spec = {}, ...overrides }: Record<string, object> = {},
  ) {
    const request = launchRequest(story, {
      labels: { story },
      template: templateSpec({ userData: `bootSeconds: 0\n${userData}`, ...spec }),
      ...overrides,
    });
    const { machine } = await new LocalCloud({ client }).launch(request, signal);
    return machine!.providerID.split('/').at(-1)!;
  }
  const podSpec = (story: string, more = {}) => ({
    nodeSelector: { story },
    containers: [{ name: 'app', image: 'app' }],
    ...more,
  });
  const createPod = (name: string, spec: object, annotations = {}) =>
    client.create(Pod, { metadata: { name, namespace, annotations }, spec: spec as never });
  const workload = (app: string, spec: object, annotations = {}) => ({
    metadata: { name: app, namespace },
    spec: {
      selector: { matchLabels: { app } },
      template: { metadata: { labels: { app }, annotations }, spec: spec as never },
    },
  });
  const podsOf = (app: string) => client.list(Pod, { labelSelector: `app=${app}` });
  const getPod = (name: string) => client.get(Pod, name, namespace);
  const readiness = (object?: k8s.Pod | k8s.Node) =>
    object?.status?.conditions?.find(({ type }) => type === 'Ready')?.status;
  const untilPod = (name: string, ready: string) =>
    eventually(async () => assert.equal(readiness(await getPod(name)), ready));
  const untilNode = (name: string, ready: string) =>
    eventually(async () => assert.equal(readiness(await client.get(Node, name)), ready));
  const agentsUp = (name: string) =>
    eventually(async () => {
      const node = await client.get(Node, name);
      assert.ok(node?.metadata.labels?.[zoneKey]);
      return node;
    });
  const setFault = (name: string, fault: string | null) =>
    client.patch(LocalMachine, name, { spec: { fault: fault as never } });
  const claimSpec = (storageClassName: string) => ({
    storageClassName,
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1Gi' } },
  });

  it('builds a node from what the cloud recorded, and brings its agents up after it', async () => {
    const name = await launch('shape', 'attachLimit: 5\nagentSeconds: 3600', {
      spec: { disks: [{ size: '30Gi' }] },
      offerings: [offering('gpu.large', 'local-b', 'spot')],
      taints: ['dedicated', 'cni.example.com/agent-not-ready'].map((key) => ({ key, effect: 'NoSchedule' })),
    });
    const taintsOf = async () => (await client.get(Node, name))?.spec?.taints?.map(({ key }) => key);
    await eventually(async () =>
      assert.deepEqual(await taintsOf(), ['dedicated', 'cni.example.com/agent-not-ready']),
    );
    const early = (await client.get(Node, name))!;
    assert.equal(early.spec?.providerID, `local:///local-b/${name}`);
    assert.equal(early.metadata.labels?.['node.kubernetes.io/instance-type'], 'gpu.large');
    assert.deepEqual(early.status?.capacity, {
      cpu: '8',
      memory: '32Gi',
      pods: '110',
      'ephemeral-storage': '30Gi',
    });
    assert.equal(await client.get(CSINode, name), undefined);

    await client.patch(LocalMachine, name, { spec: { agentSeconds: 0 } });
    const node = await agentsUp(name);
    assert.equal(node.metadata.labels?.[zoneKey], 'local-b');
    assert.equal(node.status?.allocatable?.['nvidia.com/gpu'], '1');
    assert.deepEqual(await taintsOf(), ['dedicated']);
    assert.deepEqual((await client.get(CSINode, name))?.spec.drivers, [
      { name: driver, nodeID: name, topologyKeys: [zoneKey], allocatable: { count: 5 } },
    ]);
  });

  it("provisions, attaches, detaches and deletes volumes in the node's zone, up to its attach limit", async () => {
    const name = await launch('volumes', 'attachLimit: 2', {
      offerings: [offering('general.large', 'local-c')],
    });
    await client.create(StorageClass, {
      metadata: { name: 'late' },
      provisioner: driver,
      volumeBindingMode: 'WaitForFirstConsumer',
    });
    await agentsUp(name);
    const volumes = [{ name: 'data', ephemeral: { volumeClaimTemplate: { spec: claimSpec('late') } } }];
    const db = workload('db', podSpec('volumes', { volumes }));
    await client.create(k8s.ReplicaSet, { ...db, spec: { ...db.spec, replicas: 3 } });
    await eventually(async () => {
      const pods = await podsOf('db');
      assert.equal(pods.filter((pod) => readiness(pod) === 'True').length, 2);
      assert.match(JSON.stringify(pods), /exceed max volume count/);
      const { status } = (await client.get(Node, name))!;
      assert.equal(status?.volumesInUse?.length, 2);
      assert.deepEqual(status.volumesAttached?.map((volume) => volume.name).sort(), status.volumesInUse);
    });
    for (const { spec } of await client.list(PersistentVolume))
      assert.match(JSON.stringify(spec?.nodeAffinity), /local-c/);

    await client.delete(k8s.ReplicaSet, db);
    await eventually(async () => {
      assert.deepEqual([await client.list(VolumeAttachment), await client.list(PersistentVolume)], [[], []]);
    });
  });

  it('binds an Immediate claim in an allowed zone, and starts no pod before its claim is bound', async () => {
    const nodeName = await launch('immediate');
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    await createPod('needs-data', podSpec('immediate', { nodeName, volumes }));
    await createPod('needs-nothing', podSpec('immediate', { nodeName }));
    await untilPod('needs-nothing', 'True');
    assert.equal((await getPod('needs-data'))?.status?.phase, 'Pending');

    const allowedTopologies = [{ matchLabelExpressions: [{ key: zoneKey, values: ['local-a'] }] }];
    await client.create(StorageClass, {
      metadata: { name: 'early' },
      provisioner: driver,
      allowedTopologies,
    });
    await client.create(PersistentVolumeClaim, {
      metadata: { name: 'data', namespace },
      spec: claimSpec('early'),
    });
    await untilPod('needs-data', 'True');
    assert.match(JSON.stringify((await client.list(PersistentVolume))[0].spec?.nodeAffinity), /local-a/);
  });

  it('shows each fault on a running machine, and recovers when it is removed', async () => {
    const name = await launch('faults', 'fault: PodsFail', { offerings: [offering('gpu.large')] });
    await client.create(k8s.DaemonSet, workload('daemon', podSpec('faults')));
    await createPod('victim', podSpec('faults', { nodeName: name }));
    await untilPod('victim', 'False');
    assert.equal(
      (await getPod('victim'))?.status?.containerStatuses?.[0].state?.waiting?.reason,
      'CrashLoopBackOff',
    );
    await eventually(async () => readiness((await podsOf('daemon'))[0]) === 'True');

    const capacity = async () => (await client.get(Node, name))!.status!.capacity!;
    await setFault(name, 'SmallDisk');
    await eventually(
      async () => (await capacity())['ephemeral-storage'] === '5Gi' && 'nvidia.com/gpu' in (await capacity()),
    );
    await untilPod('victim', 'True');
    await setFault(name, 'NoDevices');
    await eventually(async () => !('nvidia.com/gpu' in (await capacity())));
    await setFault(name, 'NotReady');
    await untilNode(name, 'False');
    await setFault(name, 'KubeletStopped');
    await Promise.all([untilNode(name, 'Unknown'), untilPod('victim', 'False')]);
    await setFault(name, null);
    await Promise.all([untilNode(name, 'True'), untilPod('victim', 'True')]);
  });

  it('fails pods as their annotation asks, so that a ReplicaSet recreates them', async () => {
    await launch('failing');
    const initContainers = [{ name: 'init', image: 'init' }];
    const flaky = workload('flaky', podSpec('failing', { initContainers }), { [failAnnotation]: 'init' });
    await client.create(k8s.ReplicaSet, flaky);
    await createPod('never-ready', podSpec('failing'), { [failAnnotation]: 'ready' });
    await eventually(async () => (await podsOf('flaky')).length >= 2);
    const failed = (await podsOf('flaky')).find(({ status }) => status?.phase === 'Failed');
    assert.equal(failed?.status?.initContainerStatuses?.[0].state?.terminated?.exitCode, 1);
    await untilPod('never-ready', 'False');
    await client.delete(k8s.ReplicaSet, flaky);
    await eventually(async () => (await podsOf('flaky')).length === 0);
  });

  it('leaves the Node of a vanished machine unready, and frees its pods once that Node is removed', async () => {
    const nodeName = await launch('vanish');
    await createPod('stranded', podSpec('vanish', { nodeName }));
    await untilPod('stranded', 'True');
    await client.delete(LocalMachine, nodeName);
    await Promise.all([untilNode(nodeName, 'Unknown'), untilPod('stranded', 'False')]);
    await client.delete(Node, nodeName);
    await eventually(async () => !(await getPod('stranded')));
  });

  it('registers neither a machine that never joins nor, a second time, a deleted Node', async () => {
    const [absent, deleted] = [await launch('absent', 'fault: NeverJoins'), await launch('deleted')];
    await agentsUp(deleted);
    await client.delete(Node, deleted);
    await client.patch(LocalMachine, deleted, { spec: { tags: { looked: 'again' } } });
    await agentsUp(await launch('later'));
    assert.deepEqual(
      [await client.get(Node, absent), await client.get(Node, deleted)],
      [undefined, undefined],
    );
  });

  it('follows the examples in its manual', async () => {
    const manual = fs.readFileSync(new URL('../../docs/sandbox.md', import.meta.url), 'utf8');
    const [machine, cloudConfig] = [...manual.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) =>
      parseAllDocuments(text)[0].toJS(),
    );
    await client.create(k8s.ConfigMap, cloudConfig);
    const cloud = new LocalCloud({ client });
    assert.equal((await cloud.resolve(templateSpec(machine.spec), signal)).amd64, 'al2023-v2-amd64');
    const offerings = [offering('general.small', 'local-a', 'spot'), offering('gpu.large', 'local-b')];
    assert.deepEqual(await cloud.launch(launchRequest('dry', { offerings }), signal), { soldOut: offerings });
  });

  it('writes only heartbeats to a settled cluster, also when it starts afresh', async () => {
    const { controlPlane } = sandbox();
    const since = Date.now();
    const simulated = async () =>
      (await controlPlane.writes()).filter(
        ({ at, user, code }) => at >= since && user === 'simulator' && code < 300,
      );

    const second = await k8s.connect({ kubeconfig: controlPlane.kubeconfigOf('simulator') });
    const stop = new AbortController();
    const running = createSimulator({
      client: second,
      catalog: localCatalog,
      heartbeatSeconds: 0.3,
      log,
    }).run(stop.signal);
    try {
      await eventually(async () => (await simulated()).length >= 20);
    } finally {
      stop.abort();
      await running;
      second.close();
    }
    assert.deepEqual(
      (await simulated()).filter(({ resource }) => resource !== 'leases'),
      [],
    );
    assert.deepEqual(errors, []);
  });

  it("refuses the folder of a running sandbox, or one with someone's kubeconfig", async () => {
    const dir = path.dirname(sandbox().kubeconfig);
    await assert.rejects(startSandbox({ dir }), /already running/);
    assert.ok(
      fs.readFileSync(sandbox().kubeconfig, 'utf8').includes(`token: ${sandbox().controlPlane.token}`),
    );

    const other = path.join(dir, 'other');
    fs.mkdirSync(other);
    fs.writeFileSync(path.join(other, 'kubeconfig'), 'mine');
    await assert.rejects(startSandbox({ dir: other }), /is not a sandbox's/);
    assert.equal(fs.readFileSync(path.join(other, 'kubeconfig'), 'utf8'), 'mine');
  });

  it('reports a program that dies, and leaves no process or kubeconfig once stopped', async () => {
    const { controlPlane, kubeconfig, failed, stop } = sandbox();
    const { pids } = controlPlane;
    assert.equal(survivors(pids).length, 8);
    process.kill(pids.at(-1)!, 'SIGKILL');
    assert.match((await failed).message, /kube-controller-manager ended with SIGKILL/);
    await stop();
    await eventually(() => assert.deepEqual(survivors(pids), []));
    assert.ok(!fs.existsSync(kubeconfig));
  });
});

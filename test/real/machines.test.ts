// `poolwright sandbox --machines real` as its user meets it, and as docs/sandbox.md describes it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { cpus } from 'node:os';
import path from 'node:path';
import { parse } from 'yaml';
import { amountOf, labels, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalCloud, localCatalog, LocalMachine } from '../../operator/cloud/local/index.js';
import { failAnnotation } from '../../operator/sandbox/index.js';
import { type Client, connect, CSINode, DaemonSet, Node, Pod } from '../../operator/sdk/index.js';
import { startCli, useFolders } from '../support/cli.js';
import { eventually } from '../support/control-plane.js';
import { descendantsOf, hostSettings, networkOf, noTraces, processes, tracesOf } from '../support/host.js';
import { imageArchive } from '../support/image-archive.js';
import { kubectl } from '../support/kubectl.js';
import {
  busybox,
  onlyType,
  storyPool,
  storyTaint,
  storyTemplate,
  workload,
} from '../support/objects/stories.js';
import { conditionOf, nameOf, patience, until, useStories } from '../support/operator.js';
import { launchRequest, offering } from '../support/launch.js';
import { findPrograms } from '../support/programs.js';

const Gi = 2 ** 30;
const gpu = 'nvidia.com/gpu';

describe('a sandbox with real machines', function () {
  this.timeout(patience);
  const commands: ReturnType<typeof startCli>[] = [];
  let client: Client;
  // Declared first, so that the commands end before their folders go.
  after(async () => {
    client?.close();
    await Promise.all(commands.map((each) => each.stop()));
  });
  const folder = useFolders();
  let dir: string;
  let kubeconfig: string;
  let settingsBefore: Record<string, string>;

  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs the programs.
    settingsBefore = hostSettings();
    const root = folder({ greeting: 'from my image\n' });
    fs.copyFileSync((await findPrograms(['busybox-static']))['busybox-static'], path.join(root, 'busybox'));
    const archive = imageArchive(folder(), { root });
    dir = path.join(folder(), 'my sandbox');
    kubeconfig = path.join(dir, 'kubeconfig');

    // Hardened hosts give root this mask.
    const mask = process.umask(0o077);
    const sandbox = startCli(['sandbox', '--dir', dir, '--machines', 'real', '--image', archive]);
    process.umask(mask);
    commands.push(sandbox);
    await eventually(() => sandbox.child.exitCode !== null || fs.existsSync(kubeconfig), {
      timeout: 14 * 60_000,
    });
    assert.equal(sandbox.child.exitCode, null, sandbox.output.stderr);
    // Machines that start from now on must not depend on the user's file.
    fs.rmSync(archive);
    commands.push(startCli(['run', '--cloud', 'local', '--kubeconfig', kubeconfig, '--allow-local-git']));
    client = await connect({ kubeconfig });
  });

  const run = (...args: string[]) => kubectl(kubeconfig, ...args);
  const exec = (pod: string, script: string) => run('exec', pod, '--', 'sh', '-c', script);
  const podOf = (name: string) => client.get(Pod, name, 'default');
  const readiness = async (kind, name: string, namespace?: string) =>
    conditionOf(await client.get(kind, name, namespace), 'Ready')?.status;
  const nodeIs = (name: string, status: string) =>
    until(async () => assert.equal(await readiness(Node, name), status));
  const podIs = (name: string, status: string) =>
    until(async () => assert.equal(await readiness(Pod, name, 'default'), status));
  const setFault = (name: string, fault: string | null) =>
    client.patch(LocalMachine, { metadata: { name } }, { spec: { fault } } as never);
  const logOf = (name: string, file: string) =>
    fs.readFileSync(path.join(dir, 'control-plane/machines', name, file), 'utf8');

  const startPod = (name: string, nodeName: string, container = busybox(), spec = {}) =>
    client.create(Pod, {
      metadata: { name, namespace: 'default' },
      spec: { nodeName, tolerations: [{ operator: 'Exists' }], containers: [container], ...spec },
    });

  /** Launches a machine under another cluster's name, so that the operator neither repairs nor removes it. */
  async function launch(story: string, userData: object, capacity = {}) {
    const small = localCatalog.instanceTypes.find(({ name }) => name === 'general.small')!;
    const instanceTypes = [{ ...small, capacity: { ...small.capacity, ...capacity } }];
    const cloud = new LocalCloud({
      client,
      clusterName: 'other',
      catalog: { ...localCatalog, instanceTypes },
    });
    const request = launchRequest(story, {
      offerings: [offering(small.name)],
      images: { amd64: 'image', arm64: 'image' },
      template: NodeTemplate.spec.parse({ userData: JSON.stringify(userData), disks: [{ size: '20Gi' }] }),
      labels: { story },
      taints: [storyTaint(story), { key: 'example.com/startup', effect: 'NoSchedule' }] as never,
    });
    const { machine } = await cloud.launch(request, new AbortController().signal);
    return path.basename(machine!.providerID);
  }

  const story = useStories();

  story('runs the example in its manual, with logs, exec, DNS and a Service', async () => {
    const manual = fs.readFileSync(new URL('../../docs/sandbox.md', import.meta.url), 'utf8');
    const [, yaml, shell] = /## Real machines.*?```yaml\n(.*?)```\s*```sh\n(.*?)```/s.exec(manual)!;
    const file = path.join(folder({ 'real.yaml': yaml }), 'real.yaml');
    const [apply, wait, fetch, logs] = shell
      .match(/(?<=^kubectl ).*/gm)!
      .map((line) => line.split(' ').map((word) => (word === 'real.yaml' ? file : word)));
    await run(...apply);
    await run(...wait);
    const { nodeName } = (await podOf('hello')).spec;
    assert.equal(await until(() => run(...fetch)), `Hello from ${nodeName}\n`);
    await until(async () => assert.match(await run(...logs), /response:200/));
  });

  story("gives a node what its template and pool say, and the user's image", async () => {
    const staticPod = {
      ...{ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'static' } },
      spec: { containers: [busybox('echo I am static')] },
    };
    const script = [
      '#!/bin/sh',
      '[ -e /var/lib/kubelet/kubeconfig ] || echo before the kubelet',
      '[ -w /proc/sys/kernel/pid_max ] || echo settings are read-only',
      '[ -w /usr/bin ] || echo programs are read-only',
      `printf %s '${JSON.stringify(staticPod)}' >/var/manifests/static.json`,
      'exit 3',
    ].join('\n');
    const kubelet = {
      ...{
        maxPods: 17,
        podsPerCore: 7,
        systemReserved: { cpu: '250m', memory: '300Mi' },
        cpuCFSQuota: false,
      },
      ...{
        evictionSoft: { 'memory.available': '200Mi' },
        evictionSoftGracePeriod: { 'memory.available': '1d' },
      },
      ...{ evictionMaxPodGracePeriod: 45, imageGCHighThresholdPercent: 99, imageGCLowThresholdPercent: 98 },
      extraConfig: { containerLogMaxFiles: 3 },
    };
    const userData = `attachLimit: 3\nscript: ${JSON.stringify(script)}`;
    const poolLabels = { story: 'shaped', 'node-role.kubernetes.io/worker': '' };
    await client.create(
      NodeTemplate,
      storyTemplate('shaped', { userData, kubelet, disks: [{ size: '30Gi' }] }),
    );
    await client.create(
      NodePool,
      storyPool('shaped', { requirements: onlyType('compute.small'), labels: poolLabels }) as never,
    );
    const container = {
      ...busybox(),
      image: 'app:1',
      command: ['/busybox', 'sh', '-c', '/busybox cat /greeting /etc/resolv.conf; /busybox sleep 9999'],
      securityContext: { runAsUser: 1000 },
    };
    await client.create(Pod, {
      metadata: { name: 'mine', namespace: 'default' },
      spec: {
        terminationGracePeriodSeconds: 1,
        nodeSelector: { story: 'shaped' },
        tolerations: [storyTaint('shaped')],
        containers: [container],
      },
    });
    await podIs('mine', 'True');
    await until(async () =>
      assert.match(await run('logs', 'mine'), /^from my image\n[^]*nameserver 10.96.0.10/),
    );

    const name = (await podOf('mine')).spec.nodeName;
    const [node, machine] = await Promise.all([client.get(Node, name), client.get(LocalMachine, name)]);
    const amounts = (field: string) =>
      ['cpu', 'memory', 'pods'].map((resource) => amountOf(resource, node.status[field][resource]));
    const { allocatable } = machine.spec;
    assert.deepEqual(amounts('capacity'), [2000, 4 * Gi, 14]);
    assert.deepEqual(amounts('allocatable'), [allocatable.cpu, allocatable.memory, 14]);
    const { kubeletconfig: running } = await client.request({ path: `/api/v1/nodes/${name}/proxy/configz` });
    assert.deepEqual(running, {
      ...running,
      ...{ evictionSoft: kubelet.evictionSoft, evictionSoftGracePeriod: { 'memory.available': '86400s' } },
      ...{ evictionMaxPodGracePeriod: 45, imageGCHighThresholdPercent: 99, imageGCLowThresholdPercent: 98 },
      ...{ cpuCFSQuota: false, containerLogMaxFiles: 3 },
    });
    const disk = amountOf('ephemeral-storage', node.status.capacity['ephemeral-storage']);
    assert.ok(disk > 29.7 * Gi && disk <= 30 * Gi, String(disk));
    assert.deepEqual(node.metadata.labels, {
      ...node.metadata.labels,
      ...poolLabels,
      [labels.instanceType]: 'compute.small',
      [labels.zone]: machine.spec.offering.zone,
      [labels.ebsZone]: machine.spec.offering.zone,
    });
    assert.deepEqual(node.spec.taints, [storyTaint('shaped')]);
    assert.deepEqual((await client.get(CSINode, name)).spec.drivers[0].allocatable, { count: 3 });
    const { kubeletconfig } = JSON.parse(await run('get', '--raw', `/api/v1/nodes/${name}/proxy/configz`));
    assert.deepEqual(kubeletconfig.systemReserved, kubelet.systemReserved);

    assert.equal(
      logOf(name, 'node/script.log'),
      'before the kubelet\nsettings are read-only\nprograms are read-only\n',
    );
    assert.match(logOf(name, 'machine.log'), /The script ended with exit code 3/);
    await until(async () => assert.equal(await run('logs', `static-${name}`), 'I am static\n'));

    await client.patch(LocalMachine, machine, { spec: { interrupted: true } });
    await until(async () => assert.equal(await client.get(LocalMachine, name), undefined));
  });

  story(
    'runs a type with more CPUs than the host, on a disk that the fault SmallDisk fixes at launch',
    async () => {
      const cpu = cpus().length + 2;
      const name = await launch('large', { fault: 'SmallDisk' }, { cpu: String(cpu) });
      await nodeIs(name, 'True');
      await startPod('large', name, busybox('', { resources: { limits: { cpu: cpu - 1, memory: '64Mi' } } }));
      await podIs('large', 'True');
      const { capacity } = (await client.get(Node, name)).status;
      assert.equal(capacity.cpu, String(cpu));
      assert.equal(Math.round(amountOf('ephemeral-storage', capacity['ephemeral-storage']) / Gi), 5);
      const limit = 'cd /sys/fs/cgroup; cat memory.max 2>/dev/null || cat memory/memory.limit_in_bytes';
      assert.equal(await exec('large', limit), `${64 * 2 ** 20}\n`);
      await assert.rejects(setFault(name, null), /disk is fixed at launch.*SmallDisk/);

      await client.delete(Node, { metadata: { name } });
      await until(async () => assert.equal(await podOf('large'), undefined));
      assert.equal(await client.get(Node, name), undefined);
    },
  );

  story(
    'gives a running machine the faults NoDevices, PodsFail and NotReady, and lets it recover',
    async () => {
      const name = await launch('faulty', {}, { [gpu]: '1' });
      const devicesAre = (count: string | undefined) =>
        until(async () => assert.equal((await client.get(Node, name)).status.allocatable[gpu], count));
      await devicesAre('1');
      await until(async () =>
        assert.deepEqual((await client.get(Node, name)).spec.taints, [storyTaint('faulty')]),
      );
      await setFault(name, 'NoDevices');
      await devicesAre(undefined);

      await startPod('victim', name);
      const { metadata, spec } = workload('faulty') as DaemonSet;
      await client.create(DaemonSet, {
        metadata,
        spec: { selector: spec.selector, template: spec.template },
      });
      const daemon = await until(async () =>
        nameOf((await client.list(Pod, { labelSelector: 'app=faulty' }))[0]),
      );
      await Promise.all([podIs('victim', 'True'), podIs(daemon, 'True')]);
      const containerOf = async (pod: string) => (await podOf(pod)).status.containerStatuses[0];
      await setFault(name, 'PodsFail');
      await until(async () => assert.equal((await containerOf('victim')).lastState.terminated.exitCode, 1));
      await until(async () =>
        assert.equal((await containerOf('victim')).state.waiting.reason, 'CrashLoopBackOff'),
      );
      assert.equal((await containerOf(daemon)).restartCount, 0);
      await setFault(name, null);
      await Promise.all([podIs('victim', 'True'), devicesAre('1')]);

      await setFault(name, 'NotReady');
      await nodeIs(name, 'False');
      await startPod('latecomer', name);
      await until(async () => assert.match(await run('events', '--for', 'pod/latecomer'), /NetworkNotReady/));
      await setFault(name, null);
      await Promise.all([nodeIs(name, 'True'), podIs('latecomer', 'True')]);
    },
  );

  story(
    'keeps a machine silent under NeverJoins and KubeletStopped, until the fault is removed',
    async () => {
      const name = await launch('silent', { fault: 'NeverJoins' });
      await until(() => assert.match(logOf(name, 'node/kubelet.log'), /network is unreachable/));
      assert.equal(await client.get(Node, name), undefined);
      await setFault(name, null);
      await nodeIs(name, 'True');
      await startPod('survivor', name);
      await podIs('survivor', 'True');

      await setFault(name, 'KubeletStopped');
      await nodeIs(name, 'Unknown');
      const running = tracesOf(await client.get(LocalMachine, name), dir).processes;
      assert.ok(running.some((command) => command.includes('trap exit TERM')));
      assert.ok(!running.some((command) => command.startsWith('kubelet')));
      await setFault(name, null);
      await Promise.all([nodeIs(name, 'True'), podIs('survivor', 'True')]);

      await setFault(name, 'NeverJoins');
      await nodeIs(name, 'Unknown');
    },
  );

  story('leaves only the Node and its pods of a deleted machine, even if a process was frozen', async () => {
    // runc freezes a container for a moment, to signal all of its processes.
    const script = `cd /sys/fs/cgroup; [ ! -d freezer ] || cd freezer
      mkdir frozen; sleep 9999 & echo $! >frozen/cgroup.procs
      if [ -e frozen/freezer.state ]; then echo FROZEN >frozen/freezer.state; else echo 1 >frozen/cgroup.freeze; fi`;
    const name = await launch('vanishing', { script });
    await nodeIs(name, 'True');
    await startPod('orphan', name);
    await podIs('orphan', 'True');
    assert.equal(logOf(name, 'node/script.log'), '');
    const machine = await client.get(LocalMachine, name);

    await client.delete(LocalMachine, machine);
    await eventually(() => assert.deepEqual(tracesOf(machine, dir), noTraces), { interval: 1000 });
    await nodeIs(name, 'Unknown');
    assert.ok(await podOf('orphan'));
  });

  it('writes a kubeconfig with a loopback address and a token', () => {
    const { clusters, users } = parse(fs.readFileSync(kubeconfig, 'utf8'));
    assert.match(clusters[0].cluster.server, /^https:\/\/127\.0\.0\.1:\d+$/);
    assert.deepEqual(Object.keys(users[0].user), ['token']);
  });

  it('lets a kubelet join by TLS bootstrap, and gives it rights to its own Node alone', async () => {
    const { nodeName } = (await podOf('hello')).spec;
    const request = JSON.parse(await run('get', 'csr', '-o', 'json')).items.find(({ spec }) =>
      Buffer.from(atob(spec.request).replace(/-----.*/g, ''), 'base64').includes(`system:node:${nodeName}`),
    );
    assert.match(request.spec.username, /^system:bootstrap:/);
    assert.ok(request.status.certificate);

    const asNode = ['--as', `system:node:${nodeName}`, '--as-group', 'system:nodes'];
    const other = (await client.list(Node)).map(nameOf).find((name) => name !== nodeName)!;
    await run(...asNode, 'get', 'node', nodeName);
    await assert.rejects(run(...asNode, 'get', 'node', other), /Forbidden/);
    await assert.rejects(
      run(...asNode, 'taint', 'node', nodeName, 'a=b:NoSchedule'),
      /not allowed to modify taints/,
    );
  });

  it('refuses the annotation that only a simulator can follow, by name', async () => {
    await assert.rejects(
      run('annotate', 'pod', 'hello', `${failAnnotation}=ready`),
      new RegExp(`${failAnnotation} is for simulated machines`),
    );
  });

  it('gives nodes and pods no link or route out of the sandbox', async () => {
    const machines = await client.list(LocalMachine);
    const { nodeName } = (await podOf('hello')).spec;
    const { pid } = machines.find((machine) => nameOf(machine) === nodeName)!.status;
    const gateway = descendantsOf(commands[0].child.pid!).find(({ command }) => command.includes('gateway'))!;
    const hub = networkOf(gateway.pid);
    for (const { name, kind } of hub.links)
      assert.match(`${name} ${kind}`, /^(lo loopback|machines bridge|m\d+ veth)$/);
    assert.ok(hub.links.some(({ name }) => name === `m${pid}`));
    for (const route of hub.routes)
      assert.match(route, /^10\.77\.0\.0\/24$|^10\.78\.\d+\.0\/24 via 10\.77\.0\./);

    const node = networkOf(pid);
    for (const { kind } of node.links) assert.match(kind, /^(loopback|veth)$/);
    assert.deepEqual(
      node.routes.filter((route) => !route.startsWith('10.78.')),
      ['default via 10.77.0.1', '10.77.0.0/24'],
    );
  });

  it("keeps a server on the host's loopback from nodes and pods, which do reach the API server", async () => {
    let connections = 0;
    const server = createServer((_, response) => response.end()).on('connection', () => connections++);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    try {
      const { port } = server.address() as AddressInfo;
      await startPod('on-node', (await podOf('hello')).spec.nodeName, busybox(), { hostNetwork: true });
      await podIs('on-node', 'True');
      const script = `for to in "127.0.0.1 ${port}" "10.77.0.1 ${port}" "$KUBERNETES_SERVICE_HOST 443"; do
        nc -w 20 $to </dev/null >/dev/null 2>&1 && echo open || echo closed; done`;
      for (const pod of ['hello', 'on-node']) assert.equal(await exec(pod, script), 'closed\nclosed\nopen\n');
      assert.equal(connections, 0);
    } finally {
      server.close();
    }
  });

  it('changes no setting of the host', () => {
    const now = hostSettings();
    assert.ok('/proc/sys/vm/overcommit_memory' in settingsBefore);
    // A kernel module that was loaded meanwhile brings settings of its own.
    assert.deepEqual(now, { ...now, ...settingsBefore });
  });

  it('leaves nothing 30 s after kill -9, even of a machine whose folder is gone', async () => {
    const [sandbox, operator] = commands;
    await operator.stop();
    const machines = await client.list(LocalMachine);
    const { nodeName } = (await podOf('hello')).spec;
    const running = machines.find((machine) => nameOf(machine) === nodeName)!;
    for (const [kind, found] of Object.entries(tracesOf(running, dir))) assert.ok(found.length > 0, kind);
    const ours = new Set(descendantsOf(sandbox.child.pid!).map(({ id }) => id));

    // As when the user starts again in the same folder, or deletes it, straight after the kill.
    fs.rmSync(path.join(dir, 'control-plane/machines', nodeName), { recursive: true });
    await sandbox.stop('SIGKILL');
    await eventually(
      () => {
        assert.deepEqual(
          processes().filter(({ id }) => ours.has(id)),
          [],
        );
        for (const machine of machines) assert.deepEqual(tracesOf(machine, dir), noTraces);
      },
      { timeout: 30_000, interval: 1000 },
    );
  });
});

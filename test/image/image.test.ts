// The operator's own image, as pods of the rendered chart on a real node. No operator runs outside the cluster.
// The tests are steps of one story.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { annotations, GitSource, labels, NodePool } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import {
  Deployment,
  Event,
  Lease,
  Namespace,
  Node,
  Pod,
  PodDisruptionBudget,
  Secret,
  Service,
} from '../../operator/sdk/index.js';
import { renderChart } from '../support/chart.js';
import { useSandbox } from '../support/control-plane.js';
import { usePrograms } from '../support/git-programs.js';
import { createPgpHome, createSshKey, signHead } from '../support/git-signers.js';
import { createRepo, type Repo } from '../support/git.js';
import { kubectl } from '../support/kubectl.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, nameOf, namespace, patience, until } from '../support/operator.js';
import { findPrograms, runProgram } from '../support/programs.js';
import { buildImage, checkBuilder, image } from './build.js';

const resources = { cpu: 2000, memory: 4 * 2 ** 30, 'ephemeral-storage': 20 * 2 ** 30, pods: 110 };

/** The chart's pods refuse the nodes of pools, so they get a machine that no cloud launched. */
const fixedMachine = {
  metadata: { name: 'fixed' },
  spec: {
    claim: '',
    launchedAt: new Date().toISOString(),
    offering: { instanceType: 'compute.small', zone: 'local-a', capacityType: 'on-demand', price: 0.08 },
    ...{ image: 'fixed', labels: {}, taints: [], tags: {}, bootSeconds: 0, agentSeconds: 0 },
    ...{ capacity: resources, allocatable: resources, volumeLimits: {} },
  },
};

/** Pods reach nothing outside the sandbox, so the repository is served from inside it, by the image's own git. */
const gitServer = {
  metadata: { name: 'git', namespace: 'default', labels: { app: 'git' } },
  spec: {
    containers: [
      {
        name: 'git',
        image: `${image.repository}:${image.tag}`,
        command: ['sh', '-c', 'git init --bare /tmp/pools && exec git daemon --export-all --base-path=/tmp'],
        readinessProbe: { tcpSocket: { port: 9418 }, periodSeconds: 1 },
      },
    ],
  },
};

describe("the operator's image", function () {
  this.timeout(2 * patience);
  const images: string[] = [];
  let dir: string;
  let repo: Repo;
  let pgp: ReturnType<typeof createPgpHome>;
  let keys: Record<'pgp' | 'ssh', { publicKey: string; sign(input: string): string }>;

  before('build the image', async function () {
    this.timeout(30 * 60_000);
    checkBuilder();
    dir = mkdtempSync(join(tmpdir(), 'poolwright-image-'));
    images.push(await buildImage(dir));
  });
  const programs = usePrograms('gpg', 'gpg-agent', 'ssh-keygen');
  const sandbox = useSandbox({ machines: 'real', images });
  before(() => {
    repo = createRepo();
    pgp = createPgpHome(programs['gpg-agent']);
    keys = { pgp: pgp.createKey('pools'), ssh: createSshKey() };
  });
  after(() => {
    repo?.remove();
    pgp?.remove();
    if (dir) rmSync(dir, { recursive: true, force: true });
  });
  afterEach(async function () {
    if (this.currentTest?.state !== 'failed') return;
    console.error(await run('get', 'events', '--all-namespaces'));
    console.error(await run('logs', '--selector', operatorPods, '--tail=60'));
  });

  const operatorPods = 'app.kubernetes.io/component=operator';
  const run = (...args: string[]) => kubectl(sandbox().kubeconfig, '--namespace', namespace, ...args);
  const poolNodes = () => sandbox().client.list(Node, { labelSelector: `${labels.pool}=web` });
  const entriesOf = (log: string) =>
    log
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));

  /** Waits until exactly `count` pods have these labels, all Ready, and gives them. */
  const running = (labelSelector: string, count: number) =>
    until(async () => {
      const pods = await sandbox().client.list(Pod, { labelSelector });
      assert.deepEqual(
        pods.map((pod) => conditionOf(pod, 'Ready')?.status),
        Array(count).fill('True'),
      );
      return pods;
    });

  /** Waits until one of the operator's two pods holds the Lease. */
  const roles = () =>
    until(async () => {
      const pods = await running(operatorPods, 2);
      const { holderIdentity } = (await sandbox().client.get(Lease, 'poolwright', namespace)).spec;
      const leader = pods.map(nameOf).find((name) => holderIdentity.startsWith(name));
      assert.ok(leader, `The Lease is held by "${holderIdentity}"`);
      return { leader, standby: pods.map(nameOf).find((name) => name !== leader) };
    });

  /** Pushes a signed commit with this template, and waits until the operator has applied it. */
  async function push(templateSpec: object, key: (typeof keys)['pgp']) {
    const manifests = [
      storyTemplate('web', { ...templateSpec }),
      storyPool('web', { requirements: onlyType('general.small') }),
    ];
    repo.commit({ 'web.yaml': manifests.map((it) => stringify(it)).join('---\n') });
    const commit = signHead(repo, key);
    const { kubeconfig, client } = sandbox();
    const program = (await findPrograms(['kubectl'])).kubectl;
    const remote = `ext::${program} --kubeconfig ${kubeconfig} --cache-dir ${dir} exec -i -n default git -- git %s /tmp/pools`;
    // Not repo.git, which blocks: kubectl exec passes through a tunnel that this process serves.
    await promisify(execFile)('git', ['-c', 'protocol.ext.allow=always', 'push', remote, 'main'], {
      cwd: repo.dir,
      env: { PATH: process.env.PATH },
    });
    await client.apply(GitSource, {
      metadata: { name: 'pools' },
      spec: { url: 'git://git.default/pools', interval: '2s', verify: { secretRef: { name: 'signers' } } },
    });
    await until(async () => {
      const { status } = await client.get(GitSource, 'pools');
      assert.equal(status?.lastAppliedCommit, commit, JSON.stringify(status));
    });
    return commit;
  }

  it('passes its probes in a namespace that enforces the restricted standard, and elects a leader', async () => {
    const { client } = sandbox();
    await client.create(LocalMachine, fixedMachine);
    await client.patch(
      Namespace,
      { metadata: { name: namespace } },
      { metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } } },
    );
    // The sandbox has the CRDs, and runs the machines.
    const objects = await renderChart({
      image,
      crds: { install: false },
      local: { simulator: { enabled: false } },
    });
    await runProgram('kubectl', ['apply', '-f', '-'], {
      kubeconfig: sandbox().kubeconfig,
      input: objects.map((it) => stringify(it)).join('---\n'),
    });
    const { leader, standby } = await roles();
    await until(async () => {
      assert.match(await run('logs', leader), /Became the leader/);
      assert.match(await run('logs', standby), /Standing by/);
    });
  });

  it('runs under tini as user 1000, with no privileges, a read-only root and its own token', async () => {
    const { leader } = await roles();
    const read = (file: string) => run('exec', leader, '--', 'cat', file);
    const status = await read('/proc/1/status');
    for (const line of [
      /^Name:\ttini$/m,
      /^Uid:\t1000\t/m,
      /^CapBnd:\t0+$/m,
      /^NoNewPrivs:\t1$/m,
      /^Seccomp:\t2$/m,
    ])
      assert.match(status, line);
    assert.match(await read('/proc/1/mounts'), /^\S+ \/ \S+ ro,/m);

    const token = await read('/var/run/secrets/kubernetes.io/serviceaccount/token');
    const claims = JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString());
    assert.deepEqual(
      [claims.sub, claims['kubernetes.io'].pod.name],
      [`system:serviceaccount:${namespace}:poolwright`, leader],
    );
  });

  it('fetches a commit, checks its PGP signature, and launches nodes for pending pods', async () => {
    const { client } = sandbox();
    await client.create(Pod, gitServer);
    await client.create(Service, {
      metadata: gitServer.metadata,
      spec: { selector: gitServer.metadata.labels, ports: [{ port: 9418 }] },
    });
    await client.create(Secret, {
      metadata: { name: 'signers', namespace },
      stringData: { 'a.asc': keys.pgp.publicKey, 'b.sshpub': keys.ssh.publicKey },
    });
    await running('app=git', 1);
    await push({}, keys.pgp);

    await client.create(Deployment, workload('web', { replicas: 2, cpu: '1200m' }));
    await client.create(PodDisruptionBudget, {
      metadata: { name: 'web', namespace: 'default' },
      spec: { maxUnavailable: 1, selector: { matchLabels: { app: 'web' } } },
    });
    const pods = await running('app=web', 2);
    assert.deepEqual(pods.map(({ spec }) => spec.nodeName).sort(), (await poolNodes()).map(nameOf).sort());
  });

  it('rolls the pool for a changed template, whose commit has an SSH signature', async () => {
    const old = (await poolNodes()).map(nameOf);
    const commit = await push({ disks: [{ size: '30Gi' }] }, keys.ssh);
    const nodes = await until(async () => {
      const nodes = await poolNodes();
      const rolled = await sandbox().client.get(NodePool, 'web');
      assert.deepEqual(
        [
          nodes.map(({ metadata }) => metadata.annotations[annotations.commit]),
          conditionOf(rolled, 'RolledOut')?.status,
        ],
        [[commit, commit], 'True'],
        JSON.stringify(rolled.status),
      );
      return nodes.map(nameOf).sort();
    });
    assert.ok(!nodes.some((name) => old.includes(name)));
    assert.deepEqual((await running('app=web', 2)).map(({ spec }) => spec.nodeName).sort(), nodes);
    await until(async () =>
      assert.deepEqual((await sandbox().client.list(LocalMachine)).map(nameOf).sort(), ['fixed', ...nodes]),
    );
  });

  it('has by then had no restart, no failed liveness probe, and no warning or error', async () => {
    for (const pod of await running(operatorPods, 2)) {
      assert.equal(pod.status.containerStatuses[0].restartCount, 0);
      const entries = entriesOf(await run('logs', nameOf(pod)));
      assert.deepEqual(
        entries.filter(({ level }) => level !== 'info'),
        [],
      );
    }
    const events = await sandbox().client.list(Event, { namespace });
    assert.deepEqual(
      events.filter(({ message }) => message.startsWith('Liveness probe')),
      [],
    );
  });

  it('gives up the Lease when its pod is deleted, and another pod takes over', async () => {
    const { leader } = await roles();
    // The finalizer keeps the pod's last status for us to read.
    const pod = { metadata: { name: leader, namespace } };
    const { client } = sandbox();
    await client.patch(Pod, pod, { metadata: { finalizers: ['example.com/test'] } });
    await client.delete(Pod, pod);
    const ended = await until(
      async () =>
        (await client.get(Pod, leader, namespace)).status.containerStatuses[0].state.terminated ?? false,
    );
    assert.equal(ended.exitCode, 0);
    // Had the pod not given it up, the Lease would name it for 15 s more.
    const lease = await client.get(Lease, 'poolwright', namespace);
    assert.ok(!lease.spec.holderIdentity?.startsWith(leader));
    await client.patch(Pod, pod, { metadata: { finalizers: null } });
    assert.notEqual((await roles()).leader, leader);
  });
});

// A small fleet on a real control plane, run by real processes of the built operator, with every change judged.
import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import { stringify } from 'yaml';
import { GitSource, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { syncRequestAnnotation } from '../../gitops/index.js';
import { localCatalog, LocalCloud, LocalMachine } from '../../operator/cloud/local/index.js';
import { Deployment, Node, Pod, PodDisruptionBudget } from '../../operator/sdk/index.js';
import { installAccount } from '../support/chart.js';
import { startCli, useFolders } from '../support/cli.js';
import { useSandbox } from '../support/control-plane.js';
import { createRepo } from '../support/git.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, nameOf, until } from '../support/operator.js';
import { type Invariant, isOpen, isServing, Judge, poolOf } from './invariants.js';
import { Journal } from './journal.js';

/** The pool `capped` has more pods than its limit admits, so that every pass is tempted to exceed it. */
const cappedNodes = 1;

const poolOfSize = (name, nodes) =>
  storyPool(name, {
    requirements: onlyType('general.small'),
    limits: { nodes },
    rollout: { maxSurge: 2 },
    disruption: { budgets: [{ nodes: 2 }] },
  });

/** `const fleet = useFleet()` in a `describe`. Each test starts from a settled fleet with no operator running. */
export function useFleet() {
  const judge = new Judge();
  const started: ReturnType<typeof startCli>[] = [];
  /** The pool `web` has one node for each replica, and that is its limit. */
  const wanted = { replicas: 4, disk: 20 };
  let journal: Journal, repo, account, dir;
  let supervision = new AbortController();

  // Declared first, so that the operators stop before their cluster does.
  after(async () => {
    await Promise.all([fleet.stop('SIGKILL'), journal?.close()]);
    repo?.remove();
    console.log(`    ${judge.changes} changes judged`);
  });
  const folder = useFolders();
  const sandbox = useSandbox({ log: pino({ level: 'silent' }) });

  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs Helm.
    const { client } = sandbox();
    [repo, dir, account] = [createRepo(), folder(), await installAccount(sandbox())];
    symlinkSync(repo.dir, fleet.remote);
    journal = new Journal(client);
    for (const kind of [NodePool, NodeClaim, LocalMachine, Node, Pod, PodDisruptionBudget])
      await journal.follow(kind);
    await launchForeignNode(client);
    await client.create(Deployment, workload('capped', { replicas: cappedNodes + 1, cpu: '1' }));
    fleet.start();
    await fleet.scaleUp(0);
    await fleet.converges();
    await fleet.stop();
  });
  afterEach(async function () {
    await fleet.stop();
    if (this.currentTest?.state === 'failed') {
      const log = started.map(({ output }) => output.stderr).join('');
      console.error(log.split('\n').slice(-60).join('\n'), judge.review(await journal.read()));
    }
    started.length = 0;
  });

  const fleet = {
    get client() {
      return sandbox().client;
    },
    get controlPlane() {
      return sandbox().controlPlane;
    },
    get journal() {
      return journal;
    },
    get repo() {
      return repo;
    },
    /** Where the GitSource looks: a link to the repository. */
    get remote() {
      return join(dir, 'remote');
    },
    get replicas() {
      return wanted.replicas;
    },

    /** One process, under the chart's ServiceAccount. */
    start(...flags: string[]) {
      const args = ['run', '--cloud', 'local', '--allow-local-git', ...flags];
      const operator = startCli(args, { env: { KUBECONFIG: account, TMPDIR: dir } });
      started.push(operator);
      const says = (text: string) => until(() => operator.output.stderr.includes(text));
      return { ...operator, says };
    },
    /** Starts another process whenever one ends, as a kubelet does. Gives the last words of those that ended. */
    supervise() {
      const { signal } = supervision;
      const lastWords: string[] = [];
      void (async () => {
        while (!signal.aborted) {
          const { stderr } = await fleet.start().ended;
          if (!signal.aborted) lastWords.push(stderr.trimEnd().split('\n').at(-1)!);
          await sleep(2000);
        }
      })();
      return lastWords;
    },
    async stop(signal: NodeJS.Signals = 'SIGTERM') {
      supervision.abort();
      supervision = new AbortController();
      await Promise.all(started.map(({ child, stop }) => (child.kill('SIGCONT'), stop(signal))));
    },

    /** Commits the wanted pools. Without `announce`, the operator must notice by itself. */
    async commit({ announce = true } = {}) {
      const manifests = [
        storyTemplate('web', { disks: [{ size: `${wanted.disk}Gi` }] }),
        poolOfSize('web', wanted.replicas),
        storyTemplate('capped'),
        poolOfSize('capped', cappedNodes),
      ];
      const commit = repo.commit({ 'pools.yaml': manifests.map((it) => stringify(it)).join('---\n') });
      if (!announce) return;
      await fleet.client.apply(GitSource, {
        metadata: { name: 'pools', annotations: { [syncRequestAnnotation]: commit } },
        spec: { url: fleet.remote, interval: '5s' },
      });
    },
    roll(options?: { announce: boolean }) {
      wanted.disk++;
      return fleet.commit(options);
    },
    async scaleUp(more: number) {
      const replicas = (wanted.replicas += more);
      await fleet.commit();
      await fleet.client.apply(Deployment, workload('web', { replicas, cpu: '1' }), { force: true });
      const spec = { minAvailable: replicas - 1, selector: { matchLabels: { app: 'web' } } };
      const metadata = { name: 'web', namespace: 'default' };
      await fleet.client.apply(PodDisruptionBudget, { metadata, spec }, { force: true });
    },

    machines: () => journal.now(LocalMachine).filter(poolOf).map(nameOf).sort(),
    serving: (app = 'web') =>
      journal.now(Pod).filter((pod) => pod.metadata.labels.app === app && isServing(pod)).length,
    /** Throws unless every pod that can run does, on current nodes, and nothing else is left. */
    assertSettled() {
      const size = wanted.replicas + cappedNodes;
      const nodes = journal.now(Node).filter(poolOf);
      const isCurrent = (node) =>
        poolOf(node) !== 'web' || node.status.capacity['ephemeral-storage'] === `${wanted.disk}Gi`;
      const isDone = (object, type) => conditionOf(object, type)?.status === 'True';
      const claims = journal.now(NodeClaim);
      assert.deepEqual(
        {
          pods: fleet.serving() + fleet.serving('capped'),
          machines: fleet.machines().length,
          nodes: [nodes.length, nodes.filter((node) => isOpen(node) && isCurrent(node)).length],
          claims: [claims.length, claims.filter((claim) => isDone(claim, 'Ready')).length],
          rolledOut: journal.now(NodePool).filter((it) => isDone(it, 'RolledOut')).length,
        },
        { pods: size, machines: size, nodes: [size, size], claims: [size, size], rolledOut: 2 },
      );
    },
    /** Judges the changes since the last time, and gives them. */
    async keptPromises(waived?: Invariant[]) {
      const changes = await journal.read();
      assert.deepEqual(judge.review(changes, waived), []);
      return changes;
    },
    /** Waits until it has settled with no promise broken. Gives the machines that came and went on the way. */
    async converges(waived?: Invariant[]) {
      await until(fleet.assertSettled);
      const machines = (await fleet.keptPromises(waived)).filter(({ kind }) => kind === 'LocalMachine');
      return {
        launched: machines.filter(({ before }) => !before).length,
        ended: machines.filter(({ after }) => !after).length,
      };
    },
  };
  return fleet;
}

/** An empty node of another owner, which only lacks the pool's label to be taken for one of `web`. */
function launchForeignNode(client) {
  const { name, offerings } = localCatalog.instanceTypes[0];
  const request = {
    claim: 'foreign',
    token: 'foreign',
    offerings: [{ instanceType: name, ...offerings[0] }],
    template: NodeTemplate.spec.parse(storyTemplate('foreign').spec),
    images: { amd64: 'foreign' },
    labels: { story: 'web' },
    taints: [{ key: 'foreign', effect: 'NoSchedule' as const }],
  };
  return new LocalCloud({ client, clusterName: 'another' }).launch(request, new AbortController().signal);
}

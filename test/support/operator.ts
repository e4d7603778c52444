// The whole operator, in this process, on a sandbox and a real Git repository.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pino from 'pino';
import { stringify } from 'yaml';
import {
  GitSource,
  historySchema,
  labels,
  NodeClaim,
  NodePool,
  NodeTemplate,
  readRecord,
  recordNames,
} from '../../crds/index.js';
import { addGitSync, syncRequestAnnotation } from '../../gitops/index.js';
import { LocalCloud, LocalMachine } from '../../operator/cloud/local/index.js';
import { addControllers, type ControllersOptions, type JobName } from '../../operator/controllers/index.js';
import type { SandboxOptions } from '../../operator/sandbox/index.js';
import {
  type Client,
  ConfigMap,
  connect,
  Deployment,
  Event,
  type Kind,
  Node,
  Operator,
  Pod,
  PodDisruptionBudget,
  type Selection,
} from '../../operator/sdk/index.js';
import { installAccount, isStillRefused } from './chart.js';
import { eventually, useSandbox } from './control-plane.js';
import { createRepo, type Files, type Repo } from './git.js';

export const namespace = 'poolwright';
/** How long a wait lasts before it fails. It bounds a hang, and is no measure of speed. */
export const patience = 240_000;

export const until = <T>(check: () => T | Promise<T>) =>
  eventually(check, { timeout: patience, interval: 250 });

/**
 * `const story = useStories()`, after a `describe`'s other hooks. A story is declared like a test, and all start
 * together, so each must keep to pools of its own. A plain `it` that follows them has the cluster to itself.
 */
export function useStories() {
  const starts: (() => void)[] = [];
  before(() => starts.forEach((start) => start()));
  return (title: string, play: () => Promise<unknown>) => {
    let playing: Promise<unknown>;
    starts.push(() => void (playing = play()).catch(() => undefined));
    it(title, () => playing).timeout(3 * patience);
  };
}

export interface RigOptions extends Partial<Omit<ControllersOptions, 'cloud' | 'namespace'>> {
  sandbox?: Omit<SandboxOptions, 'dir'>;
  /** Lets a test make the cloud misbehave. */
  cloud?: (local: LocalCloud) => ControllersOptions['cloud'];
}

/**
 * `const rig = useOperator()` in a `describe`, then `await rig.commit({...})` in a test. Periodic jobs run at the
 * start and on `rig.tick(job)`. The end of the operator's log is printed when a test fails.
 */
export function useOperator({
  sandbox: sandboxOptions,
  cloud = (local) => local,
  ...options
}: RigOptions = {}) {
  let dir: string;
  let account: string;
  let repo: Repo;
  let log: pino.Logger;
  let stop: (() => Promise<void>) | undefined;
  let requests = 0;
  let lastCommit: Promise<unknown> = Promise.resolve();
  const ticks = new Map<JobName, () => void>();
  const watches: (() => Promise<unknown>)[] = [];
  const logFile = () => join(dir, 'operator.log');

  // Declared first, so that the operator stops before its cluster does.
  after(async () => {
    await Promise.all([stop?.(), ...watches.map((end) => end())]);
    // The operator outlives some refusals, such as that of an Event.
    const texts = log ? rig.log().map((line) => JSON.stringify(line).replaceAll('\\', '')) : [];
    const refused: string[] = [];
    for (const text of texts)
      if (text.includes('is forbidden: User') && (await isStillRefused(sandbox(), text))) refused.push(text);
    repo?.remove();
    if (dir) rmSync(dir, { recursive: true, force: true });
    assert.deepEqual(
      refused.slice(0, 3),
      [],
      "The chart's RBAC lacks a verb. Declare it, and run npm run generate.",
    );
  });
  before(() => {
    dir = mkdtempSync(join(tmpdir(), 'poolwright-operator-'));
    log = pino({ base: null }, pino.destination({ dest: logFile(), sync: true }));
    repo = createRepo();
  });
  const sandbox = useSandbox({
    get log() {
      return log.child({ from: 'simulator' });
    },
    ...sandboxOptions,
  });
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs Helm.
    const { steer, repairPinnedVolumes, handOver } = options;
    account = await installAccount(sandbox(), { steer, repairPinnedVolumes, handOver });
    await rig.start();
  });
  afterEach(function () {
    if (this.currentTest?.state !== 'failed') return;
    console.error(readFileSync(logFile(), 'utf8').split('\n').slice(-80).join('\n'));
  });

  const rig = {
    get sandbox() {
      return sandbox();
    },
    /** The administrator's. The operator has a connection of its own, as the chart's ServiceAccount. */
    get client(): Client {
      return sandbox().client;
    },
    get repo() {
      return repo;
    },

    async start() {
      const client = await connect({ kubeconfig: account });
      const operator = new Operator({ name: 'poolwright', client, log });
      addGitSync(operator, { cacheDir: join(dir, 'git'), allowLocalGit: true });
      addControllers(operator, {
        cloud: cloud(new LocalCloud({ client })),
        namespace,
        planInProcess: true,
        schedule: (job, tick) => (ticks.set(job, tick), () => ticks.delete(job)),
        ...options,
      });
      const stopping = new AbortController();
      const running = operator.run(stopping.signal);
      stop = async () => {
        stop = undefined;
        stopping.abort();
        await running;
        client.close();
      };
      await Promise.race([operator.ready, running]);
    },
    stop: async () => stop?.(),
    tick: (job: JobName) => ticks.get(job)!(),
    /** The operator's log so far. */
    log: () =>
      readFileSync(logFile(), 'utf8')
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line))
        .filter(({ from }) => from !== 'simulator'),

    /** Commits files, given as text or as a list of manifests, and waits until the sync reports `reason`. */
    commit(files: Record<string, Files[string] | object[]>, reason = 'Synced') {
      const texts = Object.entries(files).map(([path, content]) => [
        path,
        Array.isArray(content) ? content.map((manifest) => stringify(manifest)).join('---\n') : content,
      ]);
      // Stories take turns, so that each commit is synced by itself.
      const synced = lastCommit.then(async () => {
        const commit = repo.commit(Object.fromEntries(texts));
        return { commit, ...(await rig.sync(reason)) };
      });
      lastCommit = synced.catch(() => undefined);
      return synced;
    },
    /** Asks for a sync, and gives the source's Ready condition once it has that reason. */
    async sync(reason = 'Synced', url = repo.url) {
      const request = String(++requests);
      await rig.client.apply(GitSource, {
        metadata: { name: 'pools', annotations: { [syncRequestAnnotation]: request } },
        spec: { url, interval: '1h' },
      });
      return eventually(
        async () => {
          const source = await rig.client.get(GitSource, 'pools');
          const ready = conditionOf(source, 'Ready');
          assert.deepEqual(
            [source?.status?.lastHandledSyncRequest, ready?.reason],
            [request, reason],
            ready?.message,
          );
          return ready;
        },
        { timeout: patience },
      );
    },

    nodes: (pool: string) => rig.client.list(Node, { labelSelector: `${labels.pool}=${pool}` }),
    claims: (pool: string) => rig.client.list(NodeClaim, { labelSelector: `${labels.pool}=${pool}` }),
    pods: (app: string) => rig.client.list(Pod, { labelSelector: `app=${app}` }),
    events: (name: string) => rig.client.list(Event, { fieldSelector: `involvedObject.name=${name}` }),
    async departures(pool: string) {
      const record = await rig.client.get(ConfigMap, recordNames.history, namespace);
      return (readRecord(historySchema, record?.data?.json)?.departures ?? []).filter(
        (it) => it.pool === pool,
      );
    },
    async machines(pool: string) {
      return (await rig.client.list(LocalMachine)).filter(({ spec }) => spec.labels[labels.pool] === pool);
    },
    scale: (app: string, replicas: number) =>
      rig.client.patch(Deployment, { metadata: { name: app, namespace: 'default' } }, { spec: { replicas } }),
    /** Gives the app a PodDisruptionBudget of its name. */
    protect: (app: string, budget: object) =>
      rig.client.create(PodDisruptionBudget, {
        metadata: { name: app, namespace: 'default' },
        spec: { ...budget, selector: { matchLabels: { app } } },
      }),
    gone: (kind: Kind, name: string) =>
      until(async () => assert.equal(await rig.client.get(kind, name), undefined)),
    /** Waits until the pool has seen its template as it is now, and has no other node. */
    async rolledOut(name: string) {
      const { generation } = (await rig.client.get(NodeTemplate, name)).metadata;
      await eventually(
        async () => {
          const pool = await rig.client.get(NodePool, name);
          const { observedGeneration, observedTemplateGeneration } = pool.status ?? {};
          assert.deepEqual(
            [conditionOf(pool, 'RolledOut')?.status, observedGeneration, observedTemplateGeneration],
            ['True', pool.metadata.generation, generation],
            JSON.stringify(pool.status),
          );
        },
        { timeout: 2 * patience, interval: 500 },
      );
    },
    /**
     * Watches the selected objects, and calls `look` with all of them at the start and after every single
     * change, in the server's order. Gives a function that ends the watch, and returns each result.
     */
    async watch<T>(kind: Kind, selection: Selection, look: (objects) => T) {
      const watcher = new Operator({
        name: 'watcher',
        client: await connect({ kubeconfig: sandbox().kubeconfig }),
        log: log.child({ from: 'simulator' }),
      });
      const cache = watcher.cache(kind, selection);
      const stopping = new AbortController();
      const running = watcher.run(stopping.signal).finally(() => watcher.client.close());
      const end = async () => (stopping.abort(), await running, seen);
      watches.push(end);
      await watcher.ready;
      const seen = [look(cache.list())];
      cache.onChange(() => seen.push(look(cache.list())));
      return end;
    },
    /** Gives a function that returns the fewest Ready pods that the app has had at any moment since. */
    async watchReady(app: string) {
      const end = await rig.watch(
        Pod,
        { labelSelector: `app=${app}` },
        (pods) => pods.filter(isServing).length,
      );
      return async () => Math.min(...(await end()));
    },
    /** How many claims the pool has ever had. */
    async launches(pool: string) {
      const living = (await rig.claims(pool)).map(({ metadata }) => metadata.name);
      return new Set([...living, ...(await rig.departures(pool)).map(({ claim }) => claim)]).size;
    },
    /** Waits until the app has exactly `count` pods, all Ready, and gives them. */
    running: (app: string, count: number, timeout = patience) =>
      eventually(
        async () => {
          const pods = (await rig.pods(app)).filter(({ status }) => status?.phase !== 'Failed');
          const ready = pods.filter(isServing);
          assert.deepEqual({ pods: pods.length, ready: ready.length }, { pods: count, ready: count });
          return pods;
        },
        // A long list is dear to serve.
        { timeout, interval: Math.max(250, 20 * count) },
      ),
    /** Waits until the pool's present generation has that condition, and gives it. */
    poolHas: (name: string, type: string, status = 'True', timeout = patience) =>
      eventually(
        async () => {
          const pool = await rig.client.get(NodePool, name);
          const condition = conditionOf(pool, type);
          assert.deepEqual(
            [condition?.status, pool?.status?.observedGeneration],
            [status, pool?.metadata.generation],
            JSON.stringify(pool?.status),
          );
          return condition;
        },
        { timeout, interval: 250 },
      ),
  };
  return rig;
}

export const conditionOf = (object, type: string) =>
  object?.status?.conditions?.find((it) => it.type === type);

const isServing = (pod) => !pod.metadata.deletionTimestamp && conditionOf(pod, 'Ready')?.status === 'True';

export const nameOf = ({ metadata }) => metadata.name;

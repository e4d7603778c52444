import { EventEmitter, once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import * as k8s from '../../crds/kubernetes.js';
import { type Client, connect, defineKind, type KubeObject, Pod } from '../../operator/sdk/index.js';
import { nameOf, World } from '../support/checker/world.js';
import { fixtures } from '../support/generate/fixtures.js';

const kinds = {
  ...k8s,
  PriorityClass: defineKind({
    group: 'scheduling.k8s.io',
    version: 'v1',
    kind: 'PriorityClass',
    plural: 'priorityclasses',
    namespaced: false,
  }),
};

/** A real API server, on which one generated cluster after another is set up and cleared away. */
export class Stage {
  /** What was created and not yet removed, as the server stored it. */
  readonly live = new World();
  readonly client: Client;
  readonly #closing = new AbortController();
  readonly #pods = new Map<string, Pod>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #watchFailure: unknown;

  private constructor(client: Client) {
    setMaxListeners(0, this.#closing.signal);
    this.client = client.with({ signal: this.#closing.signal });
  }

  static async open(kubeconfig: string): Promise<Stage> {
    const stage = new Stage(await connect({ kubeconfig }));
    for (const fixture of fixtures) await stage.client.create(kinds[fixture.kind], fixture);
    const metadata = { name: 'devices', labels: { 'resource.kubernetes.io/admin-access': 'true' } };
    await stage.client.create(k8s.Namespace, { metadata });
    void stage.#watchPods();
    return stage;
  }

  close(): void {
    this.#closing.abort();
    this.client.close();
  }

  /** Stores the object with its status, and begins to delete it if it has a `deletionTimestamp`. */
  async create(object: KubeObject, { dryRun = false } = {}) {
    const kind = kinds[object.kind];
    const { name, namespace, labels, annotations, ownerReferences, deletionTimestamp } = object.metadata;
    const metadata = { name, namespace, labels, annotations, ownerReferences };
    const stored = await this.client.create(kind, { ...object, metadata }, { dryRun });
    if (dryRun) return stored;
    this.live.put(stored);
    // Admission taints a new node as not ready, and no controller is here to lift that.
    if (object.kind === 'Node')
      await this.client.patch(kind, stored, { spec: { taints: object.spec.taints ?? [] } });
    if (statusMatters(object)) await this.client.patchStatus(kind, stored, object.status);
    if (deletionTimestamp) await this.client.delete(kind, stored, { gracePeriodSeconds: 3600 });
    return stored;
  }

  async remove(object: KubeObject): Promise<void> {
    const stored = this.live.get(object.kind, nameOf(object));
    if (!stored) return;
    this.live.remove(stored);
    const kind = kinds[object.kind];
    // The scheduler adds one to a claim as it allocates it.
    if (stored.metadata.finalizers || object.kind === 'ResourceClaim')
      await this.client.patch(kind, stored, { metadata: { finalizers: null } });
    await this.client.delete(kind, stored, { gracePeriodSeconds: 0 });
  }

  async clear(): Promise<void> {
    await Promise.all(this.live.all('Pod').map((pod) => this.remove(pod)));
    await Promise.all(this.live.objects().map((object) => this.remove(object)));
    this.#pods.clear();
  }

  /** The pod as the watch last showed it. */
  latest(pod: Pod): Pod {
    return this.#pods.get(pod.metadata.uid) ?? pod;
  }

  /** Waits until `read` finds something in the pod. */
  async until<T>(pod: Pod, read: (pod: Pod) => T | undefined): Promise<T> {
    const signal = AbortSignal.timeout(30_000);
    while (read(this.latest(pod)) === undefined) {
      await once(this.#changes, pod.metadata.uid, { signal }).catch(() => {
        throw new Error(`The scheduler said nothing about ${nameOf(pod)}.`, { cause: this.#watchFailure });
      });
    }
    return read(this.latest(pod));
  }

  async #watchPods(): Promise<void> {
    const see = (pod: Pod): void => {
      this.#pods.set(pod.metadata.uid, pod);
      this.#changes.emit(pod.metadata.uid);
    };
    while (!this.#closing.signal.aborted) {
      try {
        const { value: page } = await this.client.pages(Pod).next();
        page.items.forEach(see);
        await this.client.watch(Pod, { resourceVersion: page.resourceVersion }, (type, pod) => {
          if (type !== 'BOOKMARK') see(pod);
        });
      } catch (error) {
        this.#watchFailure = error;
        await sleep(100);
      }
    }
  }
}

/** Whether the scheduler reads something in the status. Writing the others would only cost time. */
const statusMatters = ({ status }): boolean =>
  ['Succeeded', 'Failed', 'Available', 'Lost'].includes(status?.phase) || Boolean(status?.containerStatuses);

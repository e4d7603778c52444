import { parseDuration } from '../../../crds/index.js';
import { drainTerms, planDrain } from '../../controllers/drain/drain-plan.js';
import { detach, reattach } from '../../controllers/drain/hand-over/detach.js';
import { withSuccessors, type Progress } from '../../controllers/drain/hand-over/progress.js';
import { noteReturns } from '../../controllers/shared/node-changes.js';
import { jobsWaitUntil, mustFinish } from '../../snapshot/completion.js';
import { handOverLookups, handOverOf } from '../../snapshot/hand-over.js';
import { detachmentOf, type PodRecord } from '../../snapshot/pod.js';
import type { PoolRecord } from '../../snapshot/pool.js';
import type { Objects, Pod } from './objects.js';
import type { Store } from './store.js';

/** The two ways in which a drain takes a pod off its node. */
export interface PodRemover {
  /** Returns whether the budgets allowed it. */
  evict(pod: Pod): boolean;
  disrupt(pod: Pod): void;
}

/** The operator's drains and hand-overs, without their I/O. */
export class Drains {
  /** As namespace/name. */
  readonly #detached = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly pods: PodRemover,
  ) {}

  /** Returns whether the node is empty. */
  advance(name: string, pool: PoolRecord | undefined, claim?: Objects['NodeClaim']): boolean {
    const { store, pods } = this;
    const node = store.cluster.nodes.get(name)!;
    const { ready, returns } = node;
    const { reason, since } = node.draining!;
    const isDeleted = node.deleting || claim?.metadata.deletionTimestamp !== undefined;
    const plan = planDrain({
      pods: [...store.cluster.pods.on(name)].map((pod) => store.objectOf(pod)),
      now: store.now,
      deadline: since + parseDuration(pool?.spec.disruption.drainTimeout ?? 'Never'),
      since,
      returns,
      nodeReady: ready,
      kubeletDead: !ready,
      interrupted: claim?.status?.interrupted === true,
      handOverOf: (_pod, record) => (ready ? this.#progressOf(record) : undefined),
      ...drainTerms({ reason, hasPool: pool !== undefined, isDeleted, nodeReady: ready }),
      minPodPriority: store.cluster.minPodPriority,
      jobs: {
        until: jobsWaitUntil(node, pool?.spec.disruption),
        mustFinish: (pod) => mustFinish(pod, node, (job) => store.cluster.retriedJobs.has(job)),
      },
    });
    const object = store.get('Node', name)!;
    if (plan.returns) store.patch(object, noteReturns(plan.returns)(object));
    for (const pod of plan.detach as Pod[]) {
      store.patch(pod, detach(store.now)(pod));
      this.#detached.add(store.recordOf(pod)!.name);
    }
    plan.evictOneOf.some((pod) => pods.evict(pod as Pod));
    for (const pod of plan.evict) pods.evict(pod as Pod);
    for (const { pod } of plan.remove) pods.disrupt(pod as Pod);
    store.reached(plan.lookAgainAt);
    return plan.done;
  }

  /** Gives a detached pod back once its node no longer drains, or deletes it if its ReplicaSet wants no pod. */
  callOffHandOvers(): void {
    const { store } = this;
    for (const name of this.#detached) {
      const record = store.cluster.pods.get(name);
      if (record?.detachedAt === undefined) {
        this.#detached.delete(name);
        continue;
      }
      const pod = store.objectOf(record);
      const set = store.get('ReplicaSet', detachmentOf(pod.metadata)!.replicaSet!.name, record.namespace);
      if (!set?.spec.replicas) store.markDeleted(pod);
      else if (!store.cluster.nodes.get(record.node!)?.draining) store.patch(pod, reattach(pod));
    }
  }

  #progressOf(pod: PodRecord): Progress | undefined {
    const { cluster } = this.store;
    const handOver = handOverOf(pod, handOverLookups(cluster));
    if (handOver?.type !== 'underway') return handOver;
    const readyTimes = [...cluster.pods.ownedBy(pod.owner!)].flatMap(
      ({ readySince, terminating, node = '' }) =>
        readySince === undefined || terminating || cluster.nodes.get(node)?.draining ? [] : readySince,
    );
    return withSuccessors(handOver, readyTimes);
  }
}

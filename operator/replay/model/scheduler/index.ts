// kube-scheduler with its default profile. The filters are the planner's own, and the scores are in scores.ts.
import {
  feasible,
  hasProblem,
  stateOfNodes,
  type NodeInfo,
  type PodInfo,
  type SchedulingState,
} from '../../../planner/index.js';
import { groupBy } from '../../../snapshot/collections.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import type { PodRemover } from '../drains.js';
import type { Actor } from '../reconciler.js';
import type { Store } from '../store.js';
import type { Volumes } from '../volumes.js';
import { binding, refusal } from '../workloads/pods.js';
import { Scores } from './scores.js';

/** A change of one of these may let a pod be placed. */
const watchedKinds = [
  'Pod',
  'Node',
  'CSINode',
  'PersistentVolumeClaim',
  'PersistentVolume',
  'StorageClass',
  'Namespace',
  'DeviceClass',
  'ResourceClaim',
  'ResourceClaimTemplate',
  'ResourceSlice',
];

/** In a large cluster the scheduler stops looking once it has found this many nodes for a pod. */
const nodesToFind = (nodes: number): number =>
  Math.max(100, Math.floor((nodes * Math.max(5, 50 - Math.floor(nodes / 125))) / 100));

/** A pod that was steered to a node has that room reserved, which comes to the same as going first. */
const queueOrder = (a: PodRecord, b: PodRecord): number =>
  b.priority - a.priority ||
  Number(!a.nominatedNode) - Number(!b.nominatedNode) ||
  Number(a.uid) - Number(b.uid);

/** Only expendable pods are preempted, as the planner counts on that. Gives the node on which it has lifted `victims`, if any. */
function preemptFor(state: SchedulingState, podInfo: PodInfo, victims: PodRecord[]): NodeInfo[] {
  const { role, neverPreempts } = podInfo.pod;
  if (role === 'expendable' || neverPreempts || hasProblem(podInfo)) return [];
  const running = [...state.cluster.pods.expendable()].filter(
    (it) => it.node && !it.terminating && !victims.includes(it),
  );
  for (const [node, pods] of groupBy(running, (it) => state.nodeInfo(it.node!))) {
    const mark = state.mark();
    const enough = pods
      .sort((a, b) => a.priority - b.priority)
      .findIndex((pod) => {
        state.lift(pod);
        return node !== undefined && feasible(state, podInfo, node);
      });
    if (enough < 0) state.undo(mark);
    else {
      victims.push(...pods.slice(0, enough + 1));
      return [node!];
    }
  }
  return [];
}

export class Scheduler implements Actor {
  #hasNews = false;
  /** Each search begins where the last one stopped. */
  #nextNode = 0;

  constructor(
    private readonly store: Store,
    private readonly volumes: Volumes,
    private readonly pods: Pick<PodRemover, 'disrupt'>,
  ) {
    for (const kind of watchedKinds) store.watch(kind, () => (this.#hasNews = true));
  }

  act(): void {
    const { store } = this;
    if (!this.#hasNews) return;
    this.#hasNews = false;
    const waiting = [...store.cluster.pods.unbound()]
      .filter(({ gated, awaitedNode }) => !gated && !awaitedNode)
      .sort(queueOrder);
    if (waiting.length === 0) return;

    // The state reads the cluster as it goes, so nothing is written until every pod has had its turn.
    const state = stateOfNodes(store.cluster);
    const nodeInfos = [...state.nodeInfos];
    const scores = new Scores(state, (pod) => store.objectOf(pod).spec);
    const refused: PodRecord[] = [];
    const victims: PodRecord[] = [];
    let lastRefused: PodInfo | undefined;
    for (const pod of waiting) {
      const podInfo = state.podInfos.of(pod);
      const isLikeLast = podInfo.class === lastRefused?.class && podInfo.size === lastRefused.size;
      const found = isLikeLast || hasProblem(podInfo) ? [] : this.#find(state, podInfo, nodeInfos);
      if (found.length === 0 && !isLikeLast) found.push(...preemptFor(state, podInfo, victims));
      if (found.length === 0) refused.push(pod);
      else scores.place(podInfo, scores.best(podInfo, found)[0]!);
      if (!hasProblem(podInfo)) lastRefused = found.length === 0 ? podInfo : undefined;
    }

    for (const victim of victims) this.pods.disrupt(store.objectOf(victim));
    for (const { podInfo, nodeInfo, volumes } of state.placements) {
      const pod = store.objectOf(podInfo.pod);
      const { spec, status } = binding(nodeInfo.name, store.now);
      this.volumes.bind(pod, nodeInfo.name, volumes);
      store.patch(pod, { spec, status: { ...status, nominatedNodeName: null } });
    }
    for (const pod of refused) if (pod.refusedSince === undefined || pod.nominatedNode) this.#refuse(pod);
  }

  #find(state: SchedulingState, podInfo: PodInfo, nodeInfos: readonly NodeInfo[]): NodeInfo[] {
    const nominated = state.nodeInfo(podInfo.pod.nominatedNode ?? '');
    if (nominated && feasible(state, podInfo, nominated)) return [nominated];
    const found: NodeInfo[] = [];
    const enough = nodesToFind(nodeInfos.length);
    for (let seen = 0; seen < nodeInfos.length && found.length < enough; seen++) {
      this.#nextNode = (this.#nextNode + 1) % nodeInfos.length;
      const nodeInfo = nodeInfos[this.#nextNode]!;
      if (feasible(state, podInfo, nodeInfo)) found.push(nodeInfo);
    }
    return found;
  }

  #refuse(pod: PodRecord): void {
    const { store } = this;
    store.patch(store.objectOf(pod), {
      status: { ...refusal(pod.refusedSince ?? store.now), nominatedNodeName: null },
    });
  }
}

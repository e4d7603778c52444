// kube-scheduler's Score stage, with the plugins and weights of Kubernetes 1.34. Each plugin gives a node 0 to 100.
import { labels } from '../../../../crds/index.js';
import type { NodeInfo, PodInfo, SchedulingState } from '../../../planner/index.js';
import { memo, sum } from '../../../snapshot/collections.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import { labelOf, matchesAny, readNodeTerms, tolerates } from '../../../snapshot/selectors.js';
import type { PodSpec } from '../objects.js';

/** A score for each node, or nothing if the plugin has no opinion on this pod. */
type Opinion = readonly number[] | undefined;

/** A spread as it is scored. */
interface Spread {
  readonly key: string;
  readonly maxSkew: number;
  readonly countAt: (nodeInfo: NodeInfo) => number;
}

/** For the replicas of a workload that has no spread of its own. */
const defaultSkews = [
  [labels.hostname, 3],
  [labels.zone, 5],
] as const;

/** What a pod that asks for nothing counts as, when nodes are compared. */
const assumed = { cpu: 100, memory: 200 * 2 ** 20 };
const scored = ['cpu', 'memory'] as const;
type Amounts = Record<(typeof scored)[number], number>;

const highest = (values: readonly number[]): number => values.reduce((a, b) => Math.max(a, b));
const lowest = (values: readonly number[]): number => values.reduce((a, b) => Math.min(a, b));

function relativeToHighest(values: readonly number[]): Opinion {
  const most = highest(values);
  return most === 0 ? undefined : values.map((value) => Math.floor((100 * value) / most));
}

export class Scores {
  /** By owner and topology key, how many of its pods each domain has. */
  readonly #replicas = new Map<string, Map<string | undefined, number>>();
  /** By node, what is assumed for its pods that ask for nothing. */
  readonly #assumed = new Map<NodeInfo, Amounts>();

  constructor(
    private readonly state: SchedulingState,
    private readonly specOf: (pod: PodRecord) => PodSpec,
  ) {}

  /** The nodes that score highest. The real scheduler picks among them by chance. */
  best(podInfo: PodInfo, nodeInfos: readonly NodeInfo[]): readonly NodeInfo[] {
    if (nodeInfos.length === 1) return nodeInfos;
    const opinions: [weight: number, Opinion][] = [
      [3, this.#taintToleration(podInfo.pod, nodeInfos)],
      [2, this.#nodeAffinity(podInfo.pod, nodeInfos)],
      [2, this.#podTopologySpread(podInfo, nodeInfos)],
      [2, this.#interPodAffinity(podInfo, nodeInfos)],
      [1, nodeInfos.map((nodeInfo) => this.#leastAllocated(podInfo.pod, nodeInfo))],
      [1, nodeInfos.map((nodeInfo) => this.#balancedAllocation(podInfo.pod, nodeInfo))],
    ];
    const totals = nodeInfos.map((_, at) =>
      sum(opinions, ([weight, scores]) => weight * (scores?.[at] ?? 0)),
    );
    const best = highest(totals);
    return nodeInfos.filter((_, at) => totals[at] === best);
  }

  /** Puts the pod on the state, and counts it for those that follow. */
  place(podInfo: PodInfo, nodeInfo: NodeInfo): void {
    const { owner = '', requests } = podInfo.pod;
    for (const [key] of defaultSkews) {
      const counts = this.#replicas.get(`${owner} ${key}`);
      counts?.set(nodeInfo.labels[key], (counts.get(nodeInfo.labels[key]) ?? 0) + 1);
    }
    if (!requests.cpu || !requests.memory) this.#assumed.delete(nodeInfo);
    this.state.place(podInfo, nodeInfo);
  }

  #taintToleration({ constraints }: PodRecord, nodeInfos: readonly NodeInfo[]): Opinion {
    const counts = nodeInfos.map(({ taints }) =>
      sum(taints, (taint) =>
        Number(taint.effect === 'PreferNoSchedule' && !tolerates(constraints.tolerations, taint)),
      ),
    );
    return relativeToHighest(counts)?.map((score) => 100 - score);
  }

  #nodeAffinity(pod: PodRecord, nodeInfos: readonly NodeInfo[]): Opinion {
    const preferred =
      this.specOf(pod).affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution;
    const terms = preferred?.map(({ weight, preference }) => ({
      weight,
      terms: readNodeTerms([preference]),
    }));
    const weightOf = ({ labels, name }: NodeInfo): number =>
      sum(terms ?? [], (it) => (matchesAny(it.terms, labels, name) ? it.weight : 0));
    return terms && relativeToHighest(nodeInfos.map(weightOf));
  }

  #podTopologySpread(podInfo: PodInfo, nodeInfos: readonly NodeInfo[]): Opinion {
    const spreads = this.#spreadsOf(podInfo);
    const counted = nodeInfos.filter((it) =>
      spreads.every(({ key }) => labelOf(it.labels, key) !== undefined),
    );
    if (spreads.length === 0 || counted.length === 0) return undefined;
    const weights = spreads.map(({ key }) => Math.log(new Set(counted.map((it) => it.labels[key])).size + 2));
    const crowding = new Map(
      counted.map((nodeInfo) => [
        nodeInfo,
        Math.round(
          spreads.reduce((total, it, at) => total + it.countAt(nodeInfo) * weights[at]! + it.maxSkew - 1, 0),
        ),
      ]),
    );
    const [least, most] = [lowest([...crowding.values()]), highest([...crowding.values()])];
    return nodeInfos.map((nodeInfo) => {
      const own = crowding.get(nodeInfo);
      return own === undefined ? 0 : most === 0 ? 100 : Math.floor((100 * (most + least - own)) / most);
    });
  }

  #spreadsOf({ pod, class: podClass }: PodInfo): Spread[] {
    const { state } = this;
    const { owner = '', constraints } = pod;
    if (constraints.spreads.length + constraints.preferredSpreads.length > 0)
      return state.topology.preferences(podClass).spreads.map(({ counter, maxSkew }) => ({
        key: counter.key,
        maxSkew,
        countAt: (it) => counter.at(it),
      }));
    if (!/^(ReplicaSet|StatefulSet)\//.test(owner)) return [];
    return defaultSkews.map(([key, maxSkew]) => {
      const counts = memo(this.#replicas, `${owner} ${key}`, () => {
        const made = new Map<string | undefined, number>();
        for (const replica of state.cluster.pods.ownedBy(owner)) {
          const domain = replica.terminating ? undefined : state.nodeInfoOf(replica)?.labels[key];
          if (domain !== undefined) made.set(domain, (made.get(domain) ?? 0) + 1);
        }
        return made;
      });
      return { key, maxSkew, countAt: (nodeInfo) => counts.get(nodeInfo.labels[key]) ?? 0 };
    });
  }

  /** Only the pod's own preferences count here. The real plugin also counts those that other pods have about it. */
  #interPodAffinity({ pod, class: podClass }: PodInfo, nodeInfos: readonly NodeInfo[]): Opinion {
    const { podAffinity, podAntiAffinity } = this.specOf(pod).affinity ?? {};
    const { seeks, avoids } = this.state.topology.preferences(podClass);
    if (seeks.length + avoids.length === 0) return undefined;
    // The counters are in order of weight.
    const [seeking, avoiding] = [podAffinity, podAntiAffinity].map((rules) =>
      (rules?.preferredDuringSchedulingIgnoredDuringExecution ?? [])
        .map((it) => it.weight)
        .sort((a, b) => b - a),
    );
    const totals = nodeInfos.map(
      (nodeInfo) =>
        seeks.reduce((total, counter, at) => total + seeking![at]! * counter.at(nodeInfo), 0) -
        avoids.reduce((total, counter, at) => total + avoiding![at]! * counter.at(nodeInfo), 0),
    );
    const least = lowest(totals);
    return relativeToHighest(totals.map((total) => total - least));
  }

  #leastAllocated({ requests }: PodRecord, nodeInfo: NodeInfo): number {
    const { allocatable } = this.state.cluster.nodes.get(nodeInfo.name)!;
    const others = memo(this.#assumed, nodeInfo, () => {
      const pods = [...this.state.cluster.pods.on(nodeInfo.name), ...nodeInfo.placed];
      const of = (name: keyof Amounts): number =>
        sum(pods, (pod) => (pod.requests[name] ? 0 : assumed[name]));
      return { cpu: of('cpu'), memory: of('memory') };
    });
    const shareFree = (name: keyof Amounts): number => {
      const free = nodeInfo.free[name]! - others[name] - (requests[name] || assumed[name]);
      return Math.floor((100 * Math.max(0, free)) / allocatable[name]!);
    };
    return Math.floor(sum(scored, shareFree) / scored.length);
  }

  #balancedAllocation({ requests }: PodRecord, nodeInfo: NodeInfo): number {
    if (!requests.cpu && !requests.memory) return 0;
    const { allocatable } = this.state.cluster.nodes.get(nodeInfo.name)!;
    const shareUsed = (name: keyof Amounts): number =>
      Math.min(1, (allocatable[name]! - nodeInfo.free[name]! + (requests[name] ?? 0)) / allocatable[name]!);
    return Math.floor((1 - Math.abs(shareUsed('cpu') - shareUsed('memory')) / 2) * 100);
  }
}

import type { TopologyCounter } from '../scheduling/topology-counter.js';
import { memo, sum } from '../../snapshot/collections.js';
import type { PodGroup } from './pod-queue.js';

interface Group {
  /** The largest pods are last. */
  readonly podGroups: PodGroup[];
  /** How many of them one node takes. */
  readonly cap: number;
  nodes: number;
}

/** Only so many groups are served on each node. The others need fewer nodes, and find room in the ordinary fill. */
const mostGroups = 32;

/** Pods of which a node takes only a few, by anti-affinity or a hostname spread. They force a number of nodes, whatever their size. */
export class AntiAffinityGroups {
  #groups: Group[];

  constructor(podGroups: readonly PodGroup[]) {
    const groups = new Map<TopologyCounter, Group>();
    for (const podGroup of podGroups.toReversed()) {
      const { caps, countedBy, needs } = podGroup.items[0]!.colocation;
      const own = needs.length === 0 && caps.find(([counter]) => countedBy.includes(counter));
      if (own)
        memo(groups, own[0], () => ({ podGroups: [], cap: own[1], nodes: 0 })).podGroups.push(podGroup);
    }
    this.#groups = [...groups.values()];
    this.recount();
  }

  recount(): void {
    for (const group of this.#groups) count(group);
    this.#groups = this.#groups.filter(({ nodes }) => nodes > 0).sort((a, b) => b.nodes - a.nodes);
  }

  /** How many more nodes are forced, and the pod groups that the next node must take a pod from, or one more would be. */
  next(): { nodes: number; podGroups: PodGroup[] } {
    const podGroups: PodGroup[] = [];
    let nodes = 0;
    for (const group of this.#groups.slice(0, mostGroups)) {
      if (group.nodes * 2 < nodes) break;
      if (count(group) === 0) continue;
      nodes = Math.max(nodes, group.nodes);
      for (let each = Math.min(group.cap, group.podGroups.at(-1)!.left); each > 0; each--)
        podGroups.push(group.podGroups.at(-1)!);
    }
    return { nodes, podGroups };
  }
}

function count(group: Group): number {
  while (group.podGroups.at(-1)?.left === 0) group.podGroups.pop();
  return (group.nodes = Math.ceil(sum(group.podGroups, (podGroup) => podGroup.left) / group.cap));
}

import type { Counter } from '../fit/counter.js';
import { memo, sum } from '../memo.js';
import type { Lane } from './backlog.js';

interface Group {
  /** Largest pods last. */
  readonly lanes: Lane[];
  /** How many of them one node takes. */
  readonly cap: number;
  nodes: number;
}

/** Beyond the groups that need the most nodes, the rest find room by themselves. */
const mostGroups = 32;

/** Pods that keep apart from their own kind, and so force a number of nodes whatever their size. */
export class Loners {
  #groups: Group[];

  constructor(lanes: readonly Lane[]) {
    const groups = new Map<Counter, Group>();
    for (const lane of lanes.toReversed()) {
      const { caps, marks, needs } = lane.items[0]!.company;
      const own = needs.length === 0 && caps.find(([counter]) => marks.includes(counter));
      if (own) memo(groups, own[0], () => ({ lanes: [], cap: own[1], nodes: 0 })).lanes.push(lane);
    }
    this.#groups = [...groups.values()];
    this.recount();
  }

  recount(): void {
    for (const group of this.#groups) count(group);
    this.#groups = this.#groups.filter(({ nodes }) => nodes > 0).sort((a, b) => b.nodes - a.nodes);
  }

  /** How many more nodes are forced, and the lanes to serve on the next one so that no further node is. */
  next(): { nodes: number; lanes: Lane[] } {
    const lanes: Lane[] = [];
    let nodes = 0;
    for (const group of this.#groups.slice(0, mostGroups)) {
      if (group.nodes * 2 < nodes) break;
      if (count(group) === 0) continue;
      nodes = Math.max(nodes, group.nodes);
      for (let each = Math.min(group.cap, group.lanes.at(-1)!.left); each > 0; each--)
        lanes.push(group.lanes.at(-1)!);
    }
    return { nodes, lanes };
  }
}

function count(group: Group): number {
  while (group.lanes.at(-1)?.left === 0) group.lanes.pop();
  return (group.nodes = Math.ceil(sum(group.lanes, (lane) => lane.left) / group.cap));
}

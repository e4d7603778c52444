// Ways in which real nodes differ from their plan, which the planner is never told of.
import { amountOf, formatAmount } from '../../../crds/index.js';
import { binding } from './workloads.js';

export interface Difference {
  labels?: Record<string, string>;
  taints?: { key: string; value?: string; effect: string }[];
  /** The requests of a static pod. */
  staticPod?: Record<string, string>;
  /** What the node reports of these resources, as both capacity and allocatable. A function gets the planned amount. */
  reports?: Record<string, string | ((planned: number) => number)>;
  /** Further fields of the Node's status. */
  status?: object;
  /** Seconds from when it joins. Default: 0. */
  after?: number;
}

export class Differences {
  /** Gets a machine as it joins. What it gives stays with that node. */
  of: (machine) => Difference | undefined = () => undefined;
  #pending = new Map();

  constructor(
    private store,
    private machines,
  ) {}

  act() {
    for (const machine of this.machines.running) {
      if (!this.store.get('Node', machine.node)) continue;
      if (!this.#pending.has(machine.node)) this.#pending.set(machine.node, this.of(machine));
      const difference = this.#pending.get(machine.node);
      if (!difference || !this.store.reached(machine.joinsAt + (difference.after ?? 0) * 1000)) continue;
      this.#pending.set(machine.node, undefined);
      this.#apply(this.store.get('Node', machine.node), difference);
    }
  }

  #apply(node, { labels, taints = [], staticPod, reports = {}, status }: Difference) {
    const { store } = this;
    const { name } = node.metadata;
    const amounts = Object.fromEntries(
      Object.entries(reports).map(([resource, value]) => [
        resource,
        typeof value === 'string'
          ? value
          : formatAmount(resource, value(amountOf(resource, node.status.allocatable[resource] ?? 0))),
      ]),
    );
    store.patch(node, {
      metadata: { labels },
      spec: { taints: [...node.spec.taints, ...taints] },
      status: { capacity: amounts, allocatable: amounts, ...status },
    });
    if (!staticPod) return;
    const bound = binding(name, store.now);
    store.create({
      ...{ apiVersion: 'v1', kind: 'Pod', status: bound.status },
      metadata: {
        ...{ name: `proxy-${name}`, namespace: 'default', uid: `static-${name}`, labels: {} },
        ownerReferences: [{ kind: 'Node', name, controller: true }],
      },
      spec: { ...bound.spec, containers: [{ name: 'main', resources: { requests: staticPod } }] },
    });
  }
}

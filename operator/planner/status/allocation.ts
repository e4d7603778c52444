// Who uses what the machines cost. Each node's price is split among its resources, and each pod pays for the share of
// those that it requests. What no pod requests is idle.
import { apiVersion, type Amounts } from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { sum } from '../../snapshot/collections.js';
import { compareText } from '../../snapshot/metadata.js';
import { workloadTitleOf } from '../../snapshot/owner.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { managedNodesOf, roundCost, type ManagedNode } from '../fleet/nodes.js';
import { Prices } from '../fleet/prices.js';
import type { CostReport, Grouping } from '../types.js';

/** What one unit is worth beside a CPU, roughly as the large clouds price them. Other resources are free. */
function weightOf(resource: string): number {
  if (resource === 'cpu') return 1 / 1000;
  if (resource === 'memory') return 1 / (8 * 2 ** 30);
  return /\/(gpu|mig-[\w.+]+|neuron|gaudi|tpu)$/.test(resource) ? 30 : 0;
}

/** Each pod's part of the node, from 0 to 1. Together they are never more than all of it. */
function sharesOf(allocatable: Amounts, pods: readonly PodRecord[]): number[] {
  const priced = Object.entries(allocatable).filter(([name, amount]) => weightOf(name) * amount > 0);
  const whole = sum(priced, ([name, amount]) => weightOf(name) * amount);
  const rates = priced.map(([name, amount]) => {
    const requested = sum(pods, ({ requests }) => requests[name] ?? 0);
    return [name, (weightOf(name) * amount) / whole / Math.max(amount, requested)] as const;
  });
  return pods.map(({ requests }) => sum(rates, ([name, rate]) => rate * (requests[name] ?? 0)));
}

const unlabelled = '(none)';

function nameOf({ cluster }: Snapshot, by: Grouping, pod: PodRecord, managed: ManagedNode): string {
  if (by === 'namespace') return pod.namespace;
  if (by === 'workload') return workloadTitleOf(pod);
  if (by === 'pool') return managed.pool;
  const key = by.slice('label:'.length);
  const holder = [pod.labels, cluster.namespaces.get(pod.namespace) ?? {}].find((it) =>
    Object.hasOwn(it, key),
  );
  return holder?.[key] || unlabelled;
}

/** Rounded down, so that what rounding leaves over is idle and never below zero. */
const floored = (cost: number): number => Math.floor(cost * 1e6 + 1e-4) / 1e6;

/** One report for each grouping, from one walk over the pods. */
export function costReports(snapshot: Snapshot, groupings: readonly Grouping[]): CostReport[] {
  const prices = new Prices(snapshot);
  const nodes = managedNodesOf(snapshot);
  const tables = groupings.map((by) => ({ by, costs: new Map<string, number>() }));
  let total = 0;
  for (const managed of nodes) {
    const { net } = prices.of(managed.pool, managed.offering);
    const pods = [...snapshot.cluster.pods.on(managed.name)];
    const shares = sharesOf(managed.node?.allocatable ?? {}, pods);
    total += net;
    for (const { by, costs } of tables) {
      if (by === 'pool' && !costs.has(managed.pool)) costs.set(managed.pool, 0);
      pods.forEach((pod, index) => {
        const name = nameOf(snapshot, by, pod, managed);
        costs.set(name, (costs.get(name) ?? 0) + net * shares[index]!);
      });
    }
  }
  const hourlyCost = roundCost(total);
  const bill = prices.billOf(nodes);
  const committed = prices.commitments.length > 0 && {
    bill: roundCost(bill.total),
    commitmentUsed: Number(bill.share.toFixed(4)),
  };
  return tables.map(({ by, costs }) => {
    const rows = [...costs]
      .map(([name, cost]) => ({ name, hourlyCost: floored(cost) }))
      .sort((a, b) => b.hourlyCost - a.hourlyCost || compareText(a.name, b.name));
    const idle = Math.max(0, roundCost(hourlyCost - sum(rows, (row) => row.hourlyCost)));
    return { apiVersion, kind: 'Cost', by, nodes: nodes.length, hourlyCost, idle, rows, ...committed };
  });
}

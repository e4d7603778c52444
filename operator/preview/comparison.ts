// What the pods on another autoscaler's nodes would cost on ours. Where the inputs leave a doubt, it counts against us.
import {
  amountsOf,
  karpenterCapacityType,
  karpenterPoolLabels,
  labels,
  priceOf,
  type Catalog,
} from '../../crds/index.js';
import { capacityTypeLabels, capacityTypeOf } from '../cloud/planning/index.js';
import {
  blockersToSaving,
  forecast,
  managedNodesOf,
  needsSuccessor,
  ownersTaints,
  roundCost,
  typeNamed,
  zoneKeysOf,
  type Blocker,
  type Comparison,
  type ComparisonSide,
  type Launch,
  type ManagedNode,
  type Plan,
  type Proposal,
  type PlanWarning,
} from '../planner/index.js';
import type { Cluster, Snapshot } from '../snapshot/cluster.js';
import { daemonsFor, daemonsOf } from '../snapshot/daemon.js';
import { byName, compareText } from '../snapshot/metadata.js';
import type { NodeRecord } from '../snapshot/node.js';
import { equalities, matches, type Labels } from '../snapshot/selectors.js';
import { groupBy, memo, sum } from '../snapshot/collections.js';

interface Machine {
  readonly instanceType: string;
  readonly capacityType: string;
  readonly architecture: string;
  readonly price: number;
}

interface PricedNode extends Machine {
  readonly name: string;
  readonly node: NodeRecord;
  /** It is being launched or removed, so its price is not what its pods cost for long. */
  readonly isPassing: boolean;
}

/** Each node that stays can strand further pods. After so many tries, it is paid for on top of its pods' new nodes. */
const mostPackings = 4;
/** An empty node that is younger than this was launched for pods that are still pending. */
const launchedWithin = 600_000;

/** No comparison, where the cluster has no such node or the catalog prices none of them. */
export function compare(
  snapshot: Snapshot,
  proposal: Proposal,
): { comparison?: Comparison; warnings: PlanWarning[] } {
  const { cluster, catalog } = snapshot;
  const theirs = comparedNodes(cluster, proposal);
  if (theirs.length === 0 || proposal.pools.length === 0) return { warnings: [] };

  const managedNodes = new Map(managedNodesOf(snapshot).map((managed) => [managed.name, managed]));
  const priced: PricedNode[] = [];
  const unpriced: Comparison['unpriced'][number][] = [];
  for (const node of [...theirs, ...[...managedNodes.values()].flatMap((managed) => managed.node ?? [])]) {
    const machine = machineOf(node, catalog);
    const isPassing = isInPassing(snapshot, node, managedNodes.get(node.name));
    if (typeof machine === 'string') unpriced.push({ node: node.name, message: machine });
    else priced.push({ ...machine, name: node.name, node, isPassing });
  }
  const foreign = priced.filter(({ node }) => node.pool === undefined);
  if (foreign.length === 0) return { warnings: [nothingPriced(theirs.length, unpriced[0]!.message)] };

  const { plan, gone, stranded } = packAfresh(snapshot, proposal, priced);
  const removed = new Set(plan.remove.filter(({ wave }) => wave !== undefined).map(({ node }) => node));
  const launches = plan.launch.filter(({ name }) => !removed.has(name));
  const before = priced.filter(({ isPassing }) => !isPassing);
  const kept = before.filter(({ name }) => stranded.has(name) || !(gone.has(name) || removed.has(name)));
  const launched = launches.map((launch) => ({ ...launch, architecture: architectureOf(launch.labels) }));
  const moved = foreign.filter(({ name }) => !stranded.has(name));
  return {
    comparison: {
      pods: sum(priced, ({ name }) => [...cluster.pods.on(name)].filter(needsSuccessor).length),
      before: sideOf(before, catalog),
      after: sideOf([...kept, ...launched], catalog),
      switched: switchedIn(cluster, plan, [...priced, ...launched]),
      blocked: blockedOf(snapshot, priced, stranded),
      unpriced: unpriced.sort((a, b) => compareText(a.node, b.node)),
      passing: priced.flatMap(({ name, isPassing }) => (isPassing ? name : [])).sort(),
      lostDaemons: lostDaemons(cluster, moved, launches, kept),
    },
    warnings: [],
  };
}

/** Gives each foreign node that the plan drains its present price, where the catalog has one. */
export function priceForeignRemovals(plan: Plan, { cluster, catalog }: Snapshot): Plan {
  const remove = plan.remove.map((removal) => {
    const node = removal.foreign && cluster.nodes.get(removal.node);
    const machine = node && machineOf(node, catalog);
    return typeof machine === 'object' ? { ...removal, price: machine.price } : removal;
  });
  return { ...plan, remove };
}

function comparedNodes({ nodes }: Cluster, { pools }: Proposal): NodeRecord[] {
  const replaced = pools.flatMap(({ spec }) =>
    spec.replaces ? [equalities(spec.replaces.matchLabels)] : [],
  );
  const isCompared = (node: NodeRecord): boolean =>
    node.labels[labels.pool] === undefined &&
    (karpenterPoolLabels.some((key) => key in node.labels) ||
      replaced.some((selector) => matches(selector, node.labels)));
  return [...nodes.values()].filter(isCompared).sort(byName);
}

const architectureOf = (nodeLabels: Labels): string => nodeLabels[labels.arch] ?? 'amd64';

/** Or why it has no price. A guess of on-demand would overstate what a spot node costs. */
function machineOf({ labels: nodeLabels }: NodeRecord, catalog: Catalog): Machine | string {
  const { [labels.instanceType]: instanceType, [labels.zone]: zone } = nodeLabels;
  const capacityType = capacityTypeOf(nodeLabels);
  if (instanceType === undefined) return `the label ${labels.instanceType} is missing`;
  const type = typeNamed(catalog, instanceType);
  if (!type) return `the catalog has no instance type ${instanceType}`;
  if (zone === undefined) return `the label ${labels.zone} is missing`;
  if (capacityType === undefined)
    return `the labels ${[karpenterCapacityType, ...capacityTypeLabels].join(' and ')} are both missing`;
  // Another owner's reservation is not known to the plan, which would have to buy what that node gets for nothing.
  const isComparable = capacityType !== 'reserved' || labels.pool in nodeLabels;
  const price = isComparable ? priceOf(type, { zone, capacityType }) : undefined;
  return price
    ? { instanceType, capacityType, architecture: architectureOf(type.labels), price }
    : `the catalog has no ${capacityType} price for ${instanceType} in ${zone}`;
}

function isInPassing(
  { cluster, now }: Snapshot,
  node: NodeRecord,
  managed: ManagedNode | undefined,
): boolean {
  if (managed) return managed.phase !== 'open';
  if (node.deleting || node.draining || node.taints.some(({ key }) => ownersTaints.includes(key)))
    return true;
  return cluster.pods.load(node.name).workloads === 0 && now - node.createdAt < launchedWithin;
}

function nothingPriced(nodes: number, cause: string): PlanWarning {
  return {
    object: 'Catalog',
    reason: 'NodesNotPriced',
    message:
      `No costs are compared, as none of the other autoscaler's nodes (${nodes}) has a price. For the first, ${cause}. ` +
      "Give --catalog a file for this cluster's region, as `poolwright catalog --cloud aws --file catalog.json` writes it.",
  };
}

/** Packs the pods afresh, again and again without the nodes whose pods fit nowhere: those are `stranded`. */
function packAfresh(
  snapshot: Snapshot,
  proposal: Proposal,
  priced: readonly PricedNode[],
): { plan: Plan; gone: ReadonlySet<string>; stranded: ReadonlyMap<string, Blocker[]> } {
  // With `replaces`, the forecast would drain the nodes that are to stay.
  const plain = proposal.pools.map((pool) => ({ ...pool, spec: { ...pool.spec, replaces: undefined } }));
  const stranded = new Map<string, Blocker[]>();
  for (let packings = 1; ; packings++) {
    const free = priced.filter(({ name }) => !stranded.has(name));
    const isOurs = ({ node, isPassing }: PricedNode): boolean => node.pool !== undefined && !isPassing;
    const gone = new Set(free.filter((each) => !isOurs(each)).map(({ name }) => name));
    const cluster = cleared(snapshot, gone, new Set(free.filter(isOurs).map(({ name }) => name)));
    const plan = forecast({ ...snapshot, cluster }, { ...proposal, pools: plain });
    for (const { pod, message } of plan.unschedulable)
      memo(stranded, snapshot.cluster.pods.get(pod)!.node!, () => []).push({
        kind: 'Pod',
        name: pod,
        message: `it would fit nowhere: ${message}`,
      });
    if (plan.unschedulable.length === 0 || packings === mostPackings) return { plan, gone, stranded };
  }
}

/**
 * The cluster without the nodes that are `gone`, whose pods are the only pending ones. Only `ours` have room: the
 * other nodes stay for the sake of their pods' spreads and affinities.
 */
function cleared(snapshot: Snapshot, gone: ReadonlySet<string>, ours: ReadonlySet<string>): Cluster {
  const { cluster: source } = snapshot;
  const managedNodes = managedNodesOf(snapshot);
  const cluster = source.clone();
  cluster.memory = { ...source.memory, moves: [], zoneKeys: zoneKeysOf(source) };
  for (const { name, nodeClaim } of managedNodes)
    if (nodeClaim && !ours.has(name)) cluster.nodeClaims.delete(nodeClaim.name);
  for (const pod of source.pods.unbound()) cluster.setPod(pod.name, undefined);
  for (const [name, node] of source.nodes) {
    if (gone.has(name)) cluster.nodes.delete(name);
    else if (!ours.has(name))
      cluster.nodes.set(name, { ...node, pool: undefined, draining: undefined, allocatable: {} });
  }
  for (const pod of [...gone].flatMap((name) => [...source.pods.on(name)])) {
    // These show what webhooks add to a DaemonSet's requests, and take no room once their node has gone.
    if (pod.role === 'daemon') continue;
    const unbound = { node: undefined, nominatedNode: undefined, readySince: undefined };
    const successor = { ...pod, ...unbound, running: false, terminating: false };
    cluster.setPod(pod.name, needsSuccessor(pod) ? successor : undefined);
    for (const { volumeClaim: name = '', ephemeral } of pod.volumes) {
      const volumeClaim = cluster.volumeClaims.get(name);
      if (ephemeral) cluster.volumeClaims.delete(name);
      else if (volumeClaim?.selectedNode)
        cluster.volumeClaims.set(name, { ...volumeClaim, selectedNode: undefined });
    }
  }
  return cluster;
}

function sideOf(machines: readonly Machine[], catalog: Catalog): ComparisonSide {
  const cost = (some: readonly Machine[]): number => roundCost(sum(some, ({ price }) => price));
  const cpuOf = ({ instanceType }: Machine): number =>
    (amountsOf(typeNamed(catalog, instanceType)?.capacity).cpu ?? 0) / 1000;
  const groups = [...groupBy(machines, (each) => `${each.capacityType} ${each.architecture}`)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, alike]) => {
      const { capacityType, architecture } = alike[0]!;
      return { capacityType, architecture, nodes: alike.length, cpu: sum(alike, cpuOf), cost: cost(alike) };
    });
  return { nodes: machines.length, cost: cost(machines), groups };
}

function switchedIn(
  { pods }: Cluster,
  { launch, fits }: Plan,
  machines: readonly (Machine & { readonly name: string })[],
): Comparison['switched'] {
  const named = new Map(machines.map((machine) => [machine.name, machine]));
  const moves = [...fits, ...launch.flatMap((each) => each.pods.map((pod) => ({ pod, node: each.name })))];
  const count = (field: keyof Comparison['switched']): number =>
    moves.filter(({ pod, node }) => named.get(pods.get(pod)!.node!)?.[field] !== named.get(node)?.[field])
      .length;
  return { capacityType: count('capacityType'), architecture: count('architecture') };
}

function blockedOf(
  snapshot: Snapshot,
  priced: readonly PricedNode[],
  stranded: ReadonlyMap<string, Blocker[]>,
): Comparison['blocked'] {
  const blockersOf = blockersToSaving(snapshot);
  return priced.toSorted(byName).flatMap(({ name, node }) => {
    const blockedBy = [...(stranded.get(name) ?? []), ...(node.pool === undefined ? blockersOf(node) : [])];
    if (blockedBy.length === 0) return [];
    return { node: name, ...(stranded.has(name) && { stays: true as const }), blockedBy };
  });
}

/** The DaemonSets that take room on the nodes that go, and on none of ours. */
function lostDaemons(
  cluster: Cluster,
  moved: readonly PricedNode[],
  launches: readonly Launch[],
  kept: readonly PricedNode[],
): string[] {
  const nodeInfos = [...launches, ...kept.flatMap(({ node }) => (node.pool === undefined ? [] : node))];
  if (nodeInfos.length === 0) return [];
  const daemons = daemonsOf(cluster);
  const running = new Set(
    nodeInfos.flatMap((nodeInfo) =>
      daemonsFor(daemons, nodeInfo.labels, nodeInfo.taints).map(({ name }) => name),
    ),
  );
  const owners = moved
    .flatMap(({ name }) => [...cluster.pods.on(name)])
    .flatMap(({ owner }) => (owner?.startsWith('DaemonSet/') ? owner.slice('DaemonSet/'.length) : []));
  return [...new Set(owners)].filter((name) => !running.has(name)).sort();
}

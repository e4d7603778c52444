import {
  labels,
  parseDuration,
  priceOf,
  type Catalog,
  type InstanceType,
  type Offering,
} from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { byName } from '../../snapshot/metadata.js';
import type { NodeClaimRecord, NodeRecord } from '../../snapshot/node.js';
import type { Labels } from '../../snapshot/selectors.js';
import { memo } from '../../snapshot/collections.js';

/** One of our machines: its NodeClaim and its Node, joined. Either may be missing. Karpenter calls this a StateNode. */
export interface ManagedNode {
  /** The Node's, or the claim's until there is a Node. */
  readonly name: string;
  readonly pool: string;
  /** Set on another owner's node that the pool replaces. Such a node is not among `Fleet.nodes`, and has no hash or price. */
  readonly isForeign?: true;
  readonly nodeClaim?: NodeClaimRecord;
  readonly node?: NodeRecord;
  /** A node is `booting`, and cordoned, until the gate opens it for pods. */
  readonly phase: 'booting' | 'open' | 'draining';
  /** What it proves its revision on: see `variantOf`. */
  readonly architecture: string;
  readonly hash: string;
  /** The name of its revision, where it says. */
  readonly revision?: string;
  readonly type?: InstanceType;
  /** For a claim that is not launched, its first choice. The price is today's, or zero if nothing tells it. */
  readonly offering: Offering;
  readonly createdAt: number;
  /** Absent if it never opened. */
  readonly openedAt?: number;
}

export const isDeleted = ({ node, nodeClaim }: Pick<ManagedNode, 'node' | 'nodeClaim'>): boolean =>
  nodeClaim?.deleting === true || node?.deleting === true;

export const architectureOf = (nodeLabels: Labels): string => nodeLabels[labels.arch] ?? 'amd64';

/** What a revision is proved on. That is an architecture, except for a type with an image of its own. */
export const variantOf = (nodeLabels: Labels): string =>
  nodeLabels[labels.imageVariant] ?? architectureOf(nodeLabels);

const typesByName = new WeakMap<Catalog, Map<string, InstanceType>>();

export function typeNamed(catalog: Catalog, name: string): InstanceType | undefined {
  return memo(
    typesByName,
    catalog,
    () => new Map(catalog.instanceTypes.map((type) => [type.name, type])),
  ).get(name);
}

export function managedNodesOf(snapshot: Snapshot): ManagedNode[] {
  const { nodes, nodeClaims } = snapshot.cluster;
  const unmatched = new Set(nodeClaims.values());
  const claimOf = new Map<string | undefined, NodeClaimRecord>();
  for (const nodeClaim of unmatched)
    claimOf.set(nodeClaim.status.providerID ?? nodeClaim.status.nodeName, nodeClaim);
  claimOf.delete(undefined);
  // Either side may learn the provider id after the Node has joined.
  const awaitingId = (node: NodeRecord): NodeClaimRecord | undefined => {
    const named = nodeClaims.get(node.labels[labels.claim] ?? '');
    return named?.status.providerID && node.providerID ? undefined : named;
  };
  const managedNodes: ManagedNode[] = [];
  for (const node of nodes.values()) {
    const nodeClaim = claimOf.get(node.providerID) ?? claimOf.get(node.name) ?? awaitingId(node);
    // Someone may have removed the label, which the NodeClaim controller puts back. A node that we gave up has no `openedAt`.
    const pool = node.pool ?? (node.openedAt === undefined ? undefined : nodeClaim?.spec.pool);
    if (pool === undefined) continue;
    managedNodes.push(
      managedNodeOf(snapshot, pool, nodeClaim && unmatched.delete(nodeClaim) ? nodeClaim : undefined, node),
    );
  }
  for (const nodeClaim of unmatched)
    managedNodes.push(managedNodeOf(snapshot, nodeClaim.spec.pool, nodeClaim, undefined));
  return managedNodes.sort(byName);
}

function managedNodeOf(
  snapshot: Snapshot,
  pool: string,
  nodeClaim: NodeClaimRecord | undefined,
  node: NodeRecord | undefined,
): ManagedNode {
  const first = nodeClaim?.spec.offerings[0];
  // A cloud controller manager labels a Node with its own name for the type, which need not be the catalog's.
  const instanceType =
    nodeClaim?.status.instanceType ?? node?.labels[labels.instanceType] ?? first?.instanceType ?? '';
  const zone = node?.labels[labels.zone] ?? nodeClaim?.status.zone ?? first?.zone ?? '';
  const capacityType =
    node?.labels[labels.capacityType] ?? nodeClaim?.status.capacityType ?? first?.capacityType ?? 'on-demand';
  const type = typeNamed(snapshot.catalog, instanceType);
  const listed = type && priceOf(type, { zone, capacityType });
  const hasOpened = node !== undefined && !isBooting(snapshot, pool, node);
  // A sound node that was deleted by hand serves until it is replaced. The NodeClaim controller waits in the same case.
  const staysIfDeleted =
    node?.openedAt !== undefined &&
    node.ready &&
    !nodeClaim?.isDismissed &&
    !nodeClaim?.status.interrupted &&
    snapshot.cluster.pools.has(pool);
  // The cause is written before the claim is deleted, and the operator may be killed in between.
  const isGivenUp = !hasOpened && nodeClaim?.isDismissed === true;
  const isLeaving =
    node?.draining !== undefined || isGivenUp || (isDeleted({ node, nodeClaim }) && !staysIfDeleted);
  return {
    name: node?.name ?? nodeClaim!.name,
    pool,
    nodeClaim,
    node,
    phase: isLeaving ? 'draining' : hasOpened ? 'open' : 'booting',
    architecture:
      node?.labels[labels.imageVariant] ??
      type?.labels[labels.imageVariant] ??
      node?.labels[labels.arch] ??
      architectureOf(type?.labels ?? {}),
    hash: nodeClaim?.spec.templateHash ?? node?.labels[labels.templateHash] ?? '',
    revision: nodeClaim?.spec.revision ?? node?.revision,
    type,
    offering: {
      instanceType,
      zone,
      capacityType,
      price: listed ?? nodeClaim?.status.price ?? first?.price ?? 0,
    },
    createdAt: Math.min(nodeClaim?.createdAt ?? Infinity, node?.createdAt ?? Infinity),
    openedAt: hasOpened ? (node.openedAt ?? node.createdAt) : undefined,
  };
}

/** The gate's annotations decide. A Node without them, as in a hand-written snapshot, boots while it is young and not yet usable. */
function isBooting({ cluster, now }: Snapshot, pool: string, node: NodeRecord): boolean {
  if (node.gated || node.openedAt !== undefined) return node.gated;
  if (node.ready && node.taints.length === 0) return false;
  const spec = cluster.pools.get(pool)?.spec;
  if (!spec || now - node.createdAt >= parseDuration(spec.startup.timeout)) return false;
  const isCordonedEmpty = node.cordoned && cluster.pods.load(node.name).workloads === 0;
  return (
    !node.ready ||
    isCordonedEmpty ||
    node.taints.some((taint) => spec.startupTaints.some(({ key }) => key === taint.key))
  );
}

/** Prices are added as floating-point numbers, so a sum is rounded before anyone sees it. */
export const roundCost = (cost: number): number => Number(cost.toFixed(6));

// The nodes of other owners that a pool's `replaces` takes pods from. No other foreign node is ever touched.
import { labels, taints, vacatedLabel } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { byName } from '../../snapshot/metadata.js';
import type { NodeRecord } from '../../snapshot/node.js';
import type { Labels } from '../../snapshot/selectors.js';
import { architectureOf, type ManagedNode } from './nodes.js';
import { isHalted, type Pool } from './pools.js';

interface Replacer {
  readonly name: string;
  readonly deleting: boolean;
  readonly spec: { readonly replaces?: { readonly matchLabels: Labels } };
}

/** The pool that replaces a node with these labels: of several, the first by name. */
export function replacerOf<T extends Replacer>(pools: Iterable<T>, nodeLabels: Labels): T | undefined {
  if (nodeLabels[labels.pool] !== undefined) return undefined;
  const wants = ({ spec: { replaces }, deleting }: T): boolean =>
    replaces !== undefined &&
    !deleting &&
    Object.entries(replaces.matchLabels).every(([key, value]) => nodeLabels[key] === value);
  return [...pools].filter(wants).sort(byName)[0];
}

export interface ForeignNodes {
  /** Those whose pods have yet to move. */
  readonly toReplace: readonly ManagedNode[];
  /** Those that bear a cordon or a taint of ours for which there is no longer a reason. */
  readonly toRestore: readonly NodeRecord[];
}

/** Karpenter and Cluster Autoscaler set these on a node that they are removing themselves. */
export const ownersTaints = [
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
  'ToBeDeletedByClusterAutoscaler',
];

/** A migration is published as Drifted, and a foreign node is drained for nothing else. */
export const isDrainedByUs = ({ draining }: NodeRecord): boolean => draining?.reason === 'Drifted';

export function foreignNodesOf(cluster: Cluster, pools: ReadonlyMap<string, Pool>): ForeignNodes {
  const replacers = [...pools.values()].filter(({ spec }) => spec.replaces);
  // What an invalid pool replaces cannot be known, so its work is not undone.
  const isCertain = [...pools.values()].every(({ invalid }) => !invalid);
  const toReplace: ManagedNode[] = [];
  const toRestore: NodeRecord[] = [];
  for (const node of cluster.nodes.values()) {
    if (node.pool !== undefined || node.deleting) continue;
    const pool = replacerOf(replacers, node.labels);
    const stage = pool ? stageOf(node, pool) : 'free';
    const isMarked = isDrainedByUs(node) || node.taints.some(({ key }) => key === taints.outdated);
    if (stage === 'replaced') toReplace.push(foreignNodeOf(node, pool!));
    else if (stage === 'free' && isMarked && isCertain) toRestore.push(node);
  }
  return { toReplace: toReplace.sort(byName), toRestore: toRestore.sort(byName) };
}

function stageOf(node: NodeRecord, pool: Pool): 'replaced' | 'vacated' | 'free' {
  // A node that is down or going is its owner's business.
  if (!isDrainedByUs(node))
    return node.ready && !node.taints.some(({ key }) => ownersTaints.includes(key)) ? 'replaced' : 'free';
  // Someone has uncordoned it, so it starts over.
  if (!node.cordoned) return 'free';
  if (node.labels[vacatedLabel] === undefined) return 'replaced';
  // The pods of a failed canary need somewhere to go back to.
  return isHalted(pool) ? 'free' : 'vacated';
}

export function foreignNodeOf(node: NodeRecord, pool: Pool): ManagedNode {
  return {
    name: node.name,
    pool: pool.name,
    isForeign: true,
    node,
    phase: isDrainedByUs(node) ? 'draining' : 'open',
    architecture: architectureOf(node.labels),
    hash: '',
    // Costs are for our nodes.
    offering: { instanceType: '', zone: node.labels[labels.zone] ?? '', capacityType: '', price: 0 },
    createdAt: node.createdAt,
    openedAt: node.createdAt,
  };
}

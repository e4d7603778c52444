// Which node `node replace` means, or why it cannot be replaced. Pure.
import { labels, type NodeClaim, type NodePool } from '../../../../crds/index.js';
import { nearest } from '../../../../gitops/load/index.js';
import { quote } from '../../../../gitops/load/problem.js';
import { causeOn } from '../../../controllers/shared/causes.js';
import { hasOpened } from '../../../controllers/shared/node-changes.js';
import type { Node } from '../../../sdk/index.js';

export interface Objects {
  readonly nodes: readonly Node[];
  readonly nodeClaims: readonly NodeClaim[];
  readonly pools: readonly NodePool[];
}

export function nodeToReplace(name: string, { nodes, nodeClaims, pools }: Objects): Node {
  const isNamed = ({ metadata }: Node | NodeClaim): boolean => metadata.name === name;
  const belong = (node?: Node, nodeClaim?: NodeClaim): boolean =>
    node?.spec?.providerID !== undefined && node.spec.providerID === nodeClaim?.status?.providerID;
  const namedClaim = nodeClaims.find(isNamed);
  const node = nodes.find(isNamed) ?? nodes.find((it) => belong(it, namedClaim));
  const nodeClaim = node ? nodeClaims.find((it) => belong(node, it)) : namedClaim;
  if (!node && !nodeClaim) {
    const meant = nearest(
      name,
      [...nodes, ...nodeClaims].map(({ metadata }) => metadata.name),
    );
    const next = meant
      ? `did you mean ${quote(meant)}?`
      : '`kubectl get nodeclaims.poolwright.dev` lists them';
    throw new Error(`The cluster has no Node or NodeClaim ${quote(name)}; ${next}`);
  }

  const poolName = nodeClaim?.spec.pool ?? node?.metadata.labels?.[labels.pool];
  if (poolName === undefined)
    throw new Error(
      `${name} is not a node of poolwright's. Replace it with the tool that made it, or have a pool take its pods over with spec.replaces.`,
    );
  const explain = `\`poolwright explain node/${node?.metadata.name ?? name}\``;
  const pool = pools.find(({ metadata }) => metadata.name === poolName);
  const going =
    (causeOn(nodeClaim) ?? causeOn(node))?.reason ??
    ([node, nodeClaim].some((it) => it?.metadata.deletionTimestamp) ? 'Deleted' : undefined) ??
    (nodeClaim?.status?.interrupted ? 'Interrupted' : undefined) ??
    (pool?.metadata.deletionTimestamp ? 'PoolRemoved' : undefined);
  if (going !== undefined)
    throw new Error(`${name} is going already, as ${going}. ${explain} says what it waits for.`);
  if (!node || !hasOpened(node))
    throw new Error(
      `${name} has not opened yet, so there is nothing to replace. ${explain} says what it waits for. To give it up, delete its NodeClaim.`,
    );
  if (!pool)
    throw new Error(
      `The pool ${poolName} of ${name} does not exist, so nothing can replace it. Apply the pool again.`,
    );
  return node;
}

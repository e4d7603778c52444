// A sound node whose Node or claim someone has deleted is replaced first, within the budget. The planner takes it for
// open in exactly the state below, and marks the Node as draining when its turn comes. If the two disagreed on that
// state, the node would either wait for ever or be drained with no replacement.
import { progressing } from '../../sdk/index.js';
import type { CachedNode, CachedNodeClaim } from '../shared/caches.js';
import { causeOn } from '../shared/causes.js';
import type { Dependencies } from '../shared/index.js';
import { hasOpened, isDraining, readinessOf } from '../shared/node-changes.js';
import type { NodeClaimContext, NodeClaimOutcome } from './status.js';

/** The status of a claim that must wait for the planner. Nothing, in any other state. */
export function awaitReplacement(
  nodeClaim: CachedNodeClaim,
  node: CachedNode | undefined,
  ctx: NodeClaimContext,
  { caches, restores }: Dependencies,
): NodeClaimOutcome {
  if (!node || !(node.metadata.deletionTimestamp ?? nodeClaim.metadata.deletionTimestamp)) return undefined;
  if (!hasOpened(node) || readinessOf(node) !== 'True' || isDraining(node)) return undefined;
  if (causeOn(nodeClaim) || nodeClaim.status?.interrupted) return undefined;
  const { pool } = nodeClaim.spec;
  // A pool that is being restored is absent for a moment.
  if (!ctx.get(caches.poolSpecs, pool) && !restores.has(pool, ctx)) return undefined;

  const deleted = node.metadata.deletionTimestamp ? 'Node' : 'NodeClaim';
  const message =
    `Its ${deleted} was deleted. It serves until its pods have another place and the pool's budget lets it go. ` +
    `\`poolwright explain node/${node.metadata.name}\` says what it waits for.`;
  return progressing('AwaitingReplacement', message);
}

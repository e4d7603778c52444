// Notices a machine that the cloud no longer runs.
import { annotations } from '../../../crds/index.js';
import { variantOf } from '../../planner/index.js';
import { ControllerRevision } from '../../sdk/index.js';
import { timeOf } from '../../snapshot/metadata.js';
import type { CachedNode, CachedNodeClaim } from '../shared/caches.js';
import type { Cause } from '../shared/causes.js';
import type { Dependencies } from '../shared/index.js';
import { hasGoneSilent, hasOpened, isDraining, readinessOf } from '../shared/node-changes.js';
import { revisionOf } from './launch.js';
import { becameTrueAt, type NodeClaimContext } from './status.js';

/** For this long after a launch, the cloud may not list a machine that is running. */
export const justLaunchedMs = 60_000;

export interface Loss extends Cause {
  /** It never served, and the cloud gave no notice. Unless the reason is `CloudFault`, its template may be what ends it. */
  readonly isFailure: boolean;
}

/** A status that is older than its claim came from a backup, and the Node that it names may be yet to return. */
export const hasRegistered = (nodeClaim: CachedNodeClaim): boolean =>
  (becameTrueAt(nodeClaim, 'Registered') ?? -1) >= (timeOf(nodeClaim.metadata.creationTimestamp) ?? 0);

export const isNodeDeleted = (nodeClaim: CachedNodeClaim, node: CachedNode | undefined): boolean =>
  node ? node.metadata.deletionTimestamp !== undefined : hasRegistered(nodeClaim);

export async function lossOf(
  nodeClaim: CachedNodeClaim,
  node: CachedNode | undefined,
  ctx: NodeClaimContext,
  deps: Dependencies,
): Promise<Loss | undefined> {
  const { providerID, nodeName, failure, interrupted } = nodeClaim.status ?? {};
  if (providerID === undefined || failure) return undefined;
  // A cloud controller manager deletes the Node of a dead machine, and may be the first to know.
  const deleted = isNodeDeleted(nodeClaim, node);
  if (!deleted && readinessOf(node) === 'True') return undefined;
  const opened = node ? hasOpened(node) : becameTrueAt(nodeClaim, 'Opened') !== undefined;
  const now = ctx.clock.now();
  const isYoung = now - (becameTrueAt(nodeClaim, 'Launched') ?? now) < justLaunchedMs;
  if (isYoung && !opened && !deleted && !hasGoneSilent(node)) return undefined;
  const machine = await deps.cloud.find(nodeClaim.metadata.name, ctx.signal);
  if (machine && machine.state !== 'terminating') return undefined;

  const fate = await deps.cloud.fateOf?.(providerID, ctx.signal);
  if (fate?.type === 'running') return undefined;
  const ending = opened ? 'The cloud no longer runs its machine.' : 'Its machine ended before it opened.';
  const message = fate?.type === 'unmarked' ? fate.message : [ending, fate?.message ?? []].flat().join(' ');
  const isCloudFault = fate?.type === 'ended' && fate.isCloudFault;
  ctx.log.warn({ node: nodeName, providerID }, 'A machine has vanished');
  ctx.event(node ?? nodeClaim, { type: 'Warning', reason: 'Vanished', message });
  const isUnexplained = !interrupted && !(node && isDraining(node));
  if (isUnexplained && opened && !isCloudFault) await noteOnRevision(nodeClaim, node, ctx, deps);
  const isFailure = isUnexplained && !opened;
  const reason = interrupted ? 'Interrupted' : isFailure && isCloudFault ? 'CloudFault' : 'Vanished';
  return { reason, message, isFailure };
}

/**
 * Records the loss where the planner will see it. The NodeClaim goes too soon, and a roll would try one canary after
 * another.
 */
async function noteOnRevision(
  nodeClaim: CachedNodeClaim,
  node: CachedNode | undefined,
  { client, clock }: NodeClaimContext,
  deps: Dependencies,
): Promise<void> {
  const { name, verdict } = revisionOf(nodeClaim, deps) ?? {};
  const architecture = variantOf(node?.metadata.labels ?? {});
  const conclusion = verdict?.architectures ? verdict.architectures[architecture] : verdict;
  if (name === undefined || (conclusion?.result === 'Good' && verdict?.undoneAt === undefined)) return;
  const metadata = { annotations: { [annotations.nodeLostAt]: new Date(clock.now()).toISOString() } };
  await client.patch(ControllerRevision, { metadata: { name, namespace: deps.namespace } }, { metadata });
}

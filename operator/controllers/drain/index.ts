// Moves the pods off a node that is marked as draining. `drain` makes one round: `planDrain` (drain-plan.ts, pure)
// says which pods go next, and this file evicts them. Its caller comes back until none is left: nodeclaim/ for our own
// nodes, and foreign-nodes.ts for those of another autoscaler.
//
// A Deployment with one replica may ask for a hand-over (hand-over/). Its pod is then detached from its ReplicaSet, so
// that a successor starts, and is evicted only once that one is Ready.
import { annotations, parseDuration, policyName } from '../../../crds/index.js';
import { hasCode, messageOf, type Permission, Pod, type ReconcileContext } from '../../sdk/index.js';
import { jobsWaitUntil, mustFinish } from '../../snapshot/completion.js';
import { declinedReason } from '../../snapshot/hand-over.js';
import { namespacedName, namespaceOf, timeOf, splitName } from '../../snapshot/metadata.js';
import { readNode } from '../../snapshot/node.js';
import { readReturns } from '../../snapshot/returns.js';
import { readPolicy } from '../../snapshot/policy.js';
import type { Caches, CachedNode, CachedPod } from '../shared/caches.js';
import { causeOn } from '../shared/causes.js';
import { isDraining, noteReturns, readinessOf, syncDrainingTaints } from '../shared/node-changes.js';
import { changeNode } from '../shared/retry.js';
import { drainTerms, planDrain } from './drain-plan.js';
import { changePod } from './hand-over/change-pod.js';
import { detach } from './hand-over/detach.js';
import { progressOf } from './hand-over/progress.js';

export interface DrainOptions {
  /** The pool whose `drainTimeout` applies. */
  readonly pool: string;
  readonly interrupted?: boolean;
}

type DrainContext = Omit<ReconcileContext<unknown>, 'writeStatus'>;

export interface Wait {
  readonly message: string;
  readonly after?: number;
}

/**
 * What a controller that calls `drain` must declare, beside the patch of Nodes. The hand-over controller declares the
 * patch that detaches a pod.
 */
export const drainWrites: readonly Permission[] = [
  { kind: Pod, verbs: ['get', 'delete'] },
  { kind: Pod, subresource: 'eviction', verbs: ['create'] },
];

export const drainingSince = (node: CachedNode): number =>
  timeOf(node.metadata.annotations?.[annotations.drainingSince]) ?? 0;

/** Moves a drain on. Returns what holds it, or nothing once the node's workload pods are gone. */
export async function drain(
  node: CachedNode,
  options: DrainOptions,
  ctx: DrainContext,
  caches: Caches,
): Promise<Wait | undefined> {
  const { client, clock } = ctx;
  const { name } = node.metadata;
  const now = clock.now();
  const policy = ctx.get(caches.policies, policyName);
  const pool = ctx.get(caches.poolSpecs, options.pool);
  // A node that was marked by hand has no start, and so no timeout.
  const since = drainingSince(node) || now;
  const nodeClaims = caches.nodeClaims.byIndex('providerID', node.spec?.providerID ?? '');
  const isDeleted = [node, ...nodeClaims].some(({ metadata }) => metadata.deletionTimestamp);
  const reason = causeOn(node)?.reason;
  const nodeReady = readinessOf(node) === 'True';
  const nodeRecord = readNode(node);
  const isRetried = (job: string): boolean => {
    const [jobName, namespace] = splitName(job);
    return ctx.get(caches.jobs, jobName, namespace) !== undefined;
  };
  const plan = planDrain({
    pods: ctx.byIndex(caches.pods, 'node', name),
    now,
    since: drainingSince(node),
    returns: readReturns(node.metadata.annotations),
    deadline: since + parseDuration(pool?.spec.disruption.drainTimeout ?? 'Never'),
    kubeletDead: readinessOf(node) === 'Unknown',
    nodeReady,
    interrupted: options.interrupted === true || reason === 'Interrupted',
    handOverOf: (pod, record) => (nodeReady ? progressOf(pod, record, ctx, caches) : undefined),
    ...drainTerms({ reason, hasPool: pool !== undefined, isDeleted, nodeReady }),
    minPodPriority: policy && readPolicy(policy).spec.minPodPriority,
    jobs: {
      until: jobsWaitUntil(nodeRecord, pool?.spec.disruption),
      mustFinish: (pod) => mustFinish(pod, nodeRecord, isRetried),
    },
  });
  if (plan.done) return undefined;

  // Both come before any eviction: the taints keep successors away, and the count must outlive this process.
  await changeNode(client, node, syncDrainingTaints);
  if (plan.returns) await changeNode(client, caches.nodes.get(name) ?? node, noteReturns(plan.returns));

  const isStillDraining = (): boolean => {
    const current = caches.nodes.get(name);
    return current !== undefined && isDraining(current);
  };
  for (const { pod, message } of plan.declined)
    ctx.event(pod, { type: 'Warning', reason: declinedReason, message });

  const refusals: string[] = [];
  for (const pod of plan.detach) {
    if (!isStillDraining()) break;
    // A webhook may refuse the patch. That holds this pod, as a budget would, and no other.
    const isDetached = await changePod(client, pod, detach(now)).catch((error: unknown) => {
      ctx.signal.throwIfAborted();
      const next = hasCode(error, 403)
        ? ' If the operator may not patch pods, set handOver: true in its chart.'
        : '';
      refusals.push(
        `${namespacedName(pod.metadata)} cannot be handed over: ${messageOf(error).replace(/\.?$/, '.')}${next}`,
      );
    });
    const message = `${name} drains. This pod is evicted once its successor is Ready.`;
    if (isDetached) ctx.event(pod, { type: 'Normal', reason: 'HandingOver', message });
  }
  /** Returns whether the pod is on its way out. */
  const evict = async (pod: CachedPod): Promise<boolean> => {
    if (!isStillDraining()) return false;
    // Read for the subscription: a budget that frees up ends the wait at once.
    ctx.byIndex(caches.podBudgets, 'namespace', namespaceOf(pod.metadata));
    const result = await client.evict(pod).catch((error: unknown) => {
      ctx.signal.throwIfAborted();
      return { type: 'blocked', message: messageOf(error) } as const;
    });
    if (result.type === 'blocked')
      refusals.push(
        `${namespacedName(pod.metadata)} cannot be evicted: ${result.message.replace(/\.?$/, '.')}`,
      );
    return result.type !== 'blocked';
  };
  for (const pod of plan.evictOneOf) if (await evict(pod)) break;
  for (const pod of plan.evict) await evict(pod);
  for (const { pod, gracePeriodSeconds } of plan.remove) {
    if (!(await client.delete(Pod, pod, { gracePeriodSeconds }))) continue;
    ctx.log.warn({ node: name, pod: namespacedName(pod.metadata) }, 'Deleted a pod after drainTimeout');
    ctx.event(pod, {
      type: 'Warning',
      reason: 'DrainTimeout',
      message: `Deleted, as the drain of ${name} has passed its pool's drainTimeout.`,
    });
  }

  const retryAt = refusals.length > 0 ? now + Math.min(Math.max((now - since) / 4, 1000), 10_000) : Infinity;
  const next = Math.min(plan.lookAgainAt, retryAt);
  return {
    message:
      [
        ...refusals.slice(0, 3),
        ...plan.declined.slice(0, 3).map(({ message }) => `${message}.`),
        ...plan.holds,
      ].join(' ') || 'Evicting its pods.',
    after: next < Infinity ? next - clock.now() : undefined,
  };
}

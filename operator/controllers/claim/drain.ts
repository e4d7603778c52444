import { annotations, parseDuration } from '../../../crds/index.js';
import { messageOf, Pod, type ReconcileContext } from '../../sdk/index.js';
import { namespacedName, namespaceOf, timeOf } from '../../snapshot/metadata.js';
import { isDraining, readinessOf } from '../node-changes.js';
import { type CachedNode, plain, type World } from '../world.js';
import { causeOn } from './departure.js';
import { planDrain } from './drain-plan.js';

export interface DrainTerms {
  /** The pool whose `drainTimeout` applies. */
  readonly pool: string;
  readonly interrupted?: boolean;
}

type DrainContext = Omit<ReconcileContext<unknown>, 'writeStatus'>;

export interface Wait {
  readonly message: string;
  readonly after?: number;
}

export const drainingSince = (node: CachedNode): number =>
  timeOf(node.metadata.annotations?.[annotations.drainingSince]) ?? 0;

/** Moves a drain on. Returns what holds it, or nothing once the node's workload pods are gone. */
export async function drain(
  node: CachedNode,
  terms: DrainTerms,
  ctx: DrainContext,
  world: World,
): Promise<Wait | undefined> {
  const { client, clock } = ctx;
  const { name } = node.metadata;
  const now = clock.now();
  const pool = ctx.get(world.poolSpecs, terms.pool);
  // A node that was marked by hand has no start, and so no timeout.
  const since = drainingSince(node) || now;
  const plan = planDrain({
    pods: plain<Pod[]>(ctx.byIndex(world.pods, 'node', name)),
    now,
    deadline: since + parseDuration(pool?.spec.disruption.drainTimeout ?? 'Never'),
    kubeletDead: readinessOf(node) === 'Unknown',
    interrupted: terms.interrupted === true || causeOn(node)?.reason === 'Interrupted',
  });
  if (plan.done) return undefined;

  const refusals: string[] = [];
  for (const pod of plan.evict) {
    const current = world.nodes.get(name);
    if (!current || !isDraining(current)) break;
    // Read for the subscription: a budget that frees up ends the wait at once.
    ctx.byIndex(world.podBudgets, 'namespace', namespaceOf(pod.metadata));
    const result = await client.evict(pod).catch((error: unknown) => {
      ctx.signal.throwIfAborted();
      return { type: 'blocked', message: messageOf(error) } as const;
    });
    if (result.type === 'blocked')
      refusals.push(
        `${namespacedName(pod.metadata)} cannot be evicted: ${result.message.replace(/\.?$/, '.')}`,
      );
  }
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
    message: [...refusals.slice(0, 3), ...plan.holds].join(' ') || 'Evicting its pods.',
    after: next < Infinity ? next - clock.now() : undefined,
  };
}

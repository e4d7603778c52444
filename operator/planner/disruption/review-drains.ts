// The drains that earlier passes began. Each is decided again, as the cluster has had time to change.
import { byName } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { isDrainedByUs } from '../fleet/foreign-nodes.js';
import { ailmentOf } from '../fleet/health.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { movablePodsOn } from '../fleet/pods.js';
import type { Deciding } from '../pass/index.js';
import type { RemovalReason } from '../types.js';
import { published, reviewBlockers } from './blockers.js';
import { hasFailedCanary } from './canary-moves.js';
import type { DisruptionView } from './index.js';
import { removalOf, startDrain } from './move.js';
import { policyOfReason } from './policy.js';
import { returningWorkloads } from './returning-pods.js';

/** How long a blocked drain may hold the budget, if its node could stay or its pods will never be Ready. */
export const stuckDrainMs = 900_000;

/** Drains interrupted nodes at once, and cancels the drains that should not go on. */
export function reviewDrains(pass: Deciding<DisruptionView>): void {
  const { fleet, candidates, decisions } = pass;
  for (const [managed, { policy, message }] of candidates.all) {
    const isNew = !managed.node!.draining && !managed.nodeClaim?.deleting;
    if (policy.drainsAtOnce && isNew) startDrain(pass, removalOf(managed, policy.reason, message));
  }
  for (const managed of fleet.disruptable.filter(({ phase }) => phase === 'draining')) {
    reviewDrain(pass, managed);
    if (!decisions.hasCancelledDrain(managed.name)) reportHeldDrain(pass, managed);
  }
  for (const { name } of fleet.foreign.toRestore.filter(isDrainedByUs))
    decisions.cancelDrain(name, 'it is no longer being replaced');
}

/** A voluntary drain can be cancelled until the node's claim is deleted. */
function reviewDrain(pass: Deciding<DisruptionView>, managed: ManagedNode): void {
  const { fleet, clock, candidates, decisions } = pass;
  const { name, nodeClaim, node } = managed;
  const pool = fleet.pools.get(managed.pool);
  const policy = policyOfReason(node?.draining?.reason);
  const isFinal =
    nodeClaim?.deleting === true ||
    node?.deleting === true ||
    nodeClaim?.status.interrupted === true ||
    decisions.hasStarted(name);
  if (!pool || !policy?.suspendedBy.includes('budget') || isFinal) return;

  const blockers = reviewBlockers(pass, managed, pool, policy);
  const candidate = candidates.get(managed);
  const causeToCancel = (): string | undefined => {
    if (fleet.cluster.freeze && policy.suspendedBy.includes('freeze'))
      return 'voluntary disruption is frozen';
    // Consolidated nodes are never candidates, so that is no reason to cancel. An Unhealthy node is drained even if it
    // turns Ready again.
    if (!candidate && !pool.problem && !policy.savesMoney && !policy.isUrgent)
      return 'it is no longer due to go';
    if (hasFailedCanary(pass, managed)) return 'the canary that its pods were moving to has failed';
    const lasting = blockers.find(({ isTransient }) => !isTransient);
    if (lasting) return lasting.message;
    // No budget stops a repair from starting, and the node may have recovered since.
    const isHeld = blockers.length > 0 || (node!.ready && pass.blockers.budgetsHolding(managed).length > 0);
    const crashing = isHeld ? crashingSibling(pass, managed) : undefined;
    if (crashing) return `${crashing.name} uses up its budget, and crashes on a node that has to go first`;
    const mayGiveUp = policy.savesMoney || !policy.needsRoom || candidate?.policy.isRollback === true;
    return mayGiveUp && blockers.length > 0 && clock.reached(node!.draining!.since + stuckDrainMs)
      ? blockers[0]!.message
      : undefined;
  };
  const message = causeToCancel();
  if (message === undefined) return;
  backOff(pass, managed, message);
  decisions.cancelDrain(name, message);
}

/** A pod of one of the node's workloads that crashes on another candidate, which waits for this drain's budget. */
function crashingSibling(view: DisruptionView, managed: ManagedNode): PodRecord | undefined {
  const { fleet, candidates } = view;
  const owners = new Set(movablePodsOn(view, managed).flatMap(({ owner }) => owner ?? []));
  return [...owners]
    .flatMap((owner) => [...fleet.cluster.pods.ownedBy(owner)])
    .sort(byName)
    .find(({ crashing, node = '' }) => {
      const host = crashing ? fleet.node(node) : undefined;
      return host?.phase === 'open' && candidates.isCandidate(host);
    });
}

/**
 * A drain that is not cancelled stays blocked by pods that come back. A repair is also blocked by any budget, as that
 * waits for the very pods that are down. A forecast takes every such drain to end.
 */
function reportHeldDrain(pass: Deciding<DisruptionView>, managed: ManagedNode): void {
  const { fleet, decisions } = pass;
  const pool = fleet.pools.get(managed.pool);
  const drain = managed.node?.draining;
  if (!pool || !drain || fleet.mode === 'forecast') return;
  const isSound = managed.node.ready && !(drain.reason === 'Unhealthy' && ailmentOf(fleet, managed));
  const blockedBy = [
    ...returningWorkloads(pass, managed, pool, false),
    ...published(isSound ? [] : pass.blockers.budgetsHolding(managed)),
  ];
  if (blockedBy.length === 0) return;
  decisions.block({ ...removalOf(managed, drain.reason as RemovalReason, 'its drain has begun'), blockedBy });
  for (const { message } of blockedBy) decisions.warn(`Node ${managed.name}`, 'DrainBlocked', message);
}

/** Delays the node's next drain. It also cancels its replacement: a claim older than the backoff replaces nothing. */
export function backOff(
  { clock, decisions }: Deciding<DisruptionView>,
  { name }: ManagedNode,
  message: string,
): void {
  decisions.backoffs.fail('drain', name, clock.now, message);
}

// What to do when plans keep turning out wrong: the scheduler refuses a fit, or a move strands a pod.
import { groupBy } from '../../snapshot/collections.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { podsChangedAt, type FleetView } from '../fleet/index.js';
import type { Outcome } from '../packing/attempt.js';
import type { Deciding } from '../pass/index.js';
import { isWatching } from '../pass/mode.js';
import { hasGrownSince, isSuccessor } from '../rollout/moved-pods.js';
import type { Placed } from '../scheduling/index.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import type { SchedulingView } from './view.js';

/** How long the scheduler must have refused a pod, while its node stood unchanged, before we believe it over our fit. */
const schedulerWaitMs = 120_000;
const day = 86_400_000;

/** False while a pending pod is about to change an open node, or to get a new one. Consolidation waits for such pods. */
export function podsHaveSettled({ fleet, clock, state }: SchedulingView): boolean {
  return !state.placements.some(({ podInfo: { pod }, nodeInfo }) => {
    if (pod.node || pod.role !== 'workload' || nodeInfo.kind === 'booting') return false;
    return pod.refusedSince === undefined
      ? !isWatching(fleet.mode)
      : clock.now - pod.refusedSince < schedulerWaitMs || nodeInfo.kind === 'planned';
  });
}

/** Whether the scheduler has refused the pod for a while, in which the node has not changed. */
export function keepsRefusing(
  { fleet, clock }: Pick<FleetView, 'fleet' | 'clock'>,
  pod: PodRecord,
  nodeInfo: NodeInfo,
): boolean {
  const node = fleet.cluster.nodes.get(nodeInfo.name);
  if (nodeInfo.kind !== 'open' || !node || pod.refusedSince === undefined || pod.node) return false;
  const changedAt = Math.max(podsChangedAt(fleet, node.name), node.readyChangedAt, node.openedAt ?? 0);
  return clock.reached(Math.max(pod.refusedSince, changedAt) + schedulerWaitMs);
}

/** Warns of each workload that the scheduler keeps refusing where we fit it. Returns one pod of each to launch for, backoff allowing. */
export function reviewDisagreements(
  { fleet, clock, state, decisions }: Deciding<SchedulingView>,
  { placements }: Outcome,
): Set<PodInfo> {
  const { nodes } = fleet.cluster;
  const { backoffs } = decisions;
  const isDisputed = ({ podInfo, nodeInfo }: Placed): boolean =>
    keepsRefusing({ fleet, clock }, podInfo.pod, nodeInfo);
  const byOwner = groupBy(placements.filter(isDisputed), ({ podInfo: { pod } }) => pod.owner ?? pod.name);
  backoffs.keep('disagree', (_, { until }) => clock.now < until + day);
  // A gated node is an empty spread domain, and can hold pods back until it opens.
  const isGated =
    byOwner.size > 0 && [...state.nodeInfos].some(({ kind, name }) => kind === 'booting' && nodes.has(name));
  const chosen = new Set<PodInfo>();
  for (const [owner, disputed] of byOwner) {
    const { podInfo, nodeInfo } = disputed[0]!;
    if (isGated && podInfo.class.constraints.spreads.length > 0) continue;
    const message = `the scheduler keeps refusing ${podInfo.pod.name}, though it fits on ${nodeInfo.name} by every rule that poolwright models; read the pod's FailedScheduling event`;
    decisions.warn(`Pod ${podInfo.pod.name}`, 'SchedulerDisagrees', message);
    if (backoffs.active('disagree', owner)) continue;
    backoffs.fail('disagree', owner, clock.now, message);
    chosen.add(podInfo);
  }
  return chosen;
}

/** If a moved pod's successor needs a launch, the move bought back what it saved. That would repeat for ever, so its workload is left where it is for a while. */
export function backOffFromStrandedPods(
  { fleet, decisions: { backoffs, memory } }: Deciding<SchedulingView>,
  outcomes: readonly Outcome[],
): void {
  const pods = outcomes
    .flatMap(({ launches }) => [...launches.keys()].flatMap(({ placed }) => placed))
    .filter((pod) => !pod.node);
  if (pods.length === 0 || fleet.mode === 'forecast') return;
  for (const move of memory.moves) {
    const { reason, pool, node, at } = move;
    const pod =
      ['Underutilized', 'Unbalanced'].includes(reason) &&
      pods.find((each) => isSuccessor(fleet.cluster, move, each));
    if (pod && !hasGrownSince(fleet.cluster, move, memory.moves))
      backoffs.fail(
        'consolidate',
        `${pool} ${pod.owner!}`,
        at,
        `emptying ${node} left ${pod.name} without a node`,
      );
  }
}

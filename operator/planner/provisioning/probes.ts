// What was learned must not trap a pool. If it alone keeps a pod from every launch, no new node would ever correct it.
// So after each pause the pool launches one node as its template describes it: a probe.
import { groupBy } from '../../snapshot/collections.js';
import { isEmpty } from '../fleet/index.js';
import { poolRevisionId, restartedAt, type Pool } from '../fleet/pools.js';
import { isOfTarget } from '../fleet/roles.js';
import { barredUntil, failedOfferings } from '../fleet/suspects.js';
import { uncorrectedOptions } from '../options/build.js';
import { pauseAfter } from '../pass/backoffs.js';
import type { Deciding } from '../pass/index.js';
import { feasible, filterByLabels, hasRoomFor } from '../scheduling/filters/index.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import { plannedNodeInfo } from '../scheduling/node-info.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { limitsOf } from './limits.js';
import { tryOf } from './tiers.js';
import type { SchedulingView } from './view.js';
import type { WasteReview } from './waste.js';

const keptMs = 86_400_000;

const takes = (option: LaunchOption, podInfo: PodInfo): boolean =>
  hasRoomFor(option, podInfo) && !filterByLabels(podInfo.class, option);

/** The pool's launches that would take the pod but for what was learned. None, if any other launch of the pool takes it. */
export function forbiddenByLearning(view: SchedulingView, pool: Pool, podInfo: PodInfo): LaunchOption[] {
  const { fleet, launchOptions } = view;
  const admitting = launchOptions.both(
    launchOptions.ofPool(pool.name),
    launchOptions.admitting(podInfo.class),
  );
  if (launchOptions.list(admitting).some((option) => hasRoomFor(option, podInfo))) return [];
  return uncorrectedOptions(fleet, launchOptions, pool).filter((option) => takes(option, podInfo));
}

/** `left` are the pending pods that got no place. */
export function launchProbes(
  pass: Deciding<SchedulingView>,
  left: readonly PodInfo[],
  waste: WasteReview,
): void {
  const { fleet, clock, state, decisions } = pass;
  const { backoffs } = decisions;
  const kinds = [...groupBy(left, (podInfo) => podInfo.class).values()].flatMap((alike) =>
    [...groupBy(alike, ({ size }) => size).values()].map(([first]) => first!),
  );
  const forbidding = new Set<string>();
  for (const pool of kinds.length > 0 ? fleet.pools.values() : []) {
    const forbidden = kinds.flatMap((podInfo) => {
      const options = state.nodeInfoOf(podInfo.pod) ? [] : forbiddenByLearning(pass, pool, podInfo);
      return options.length > 0 ? { podInfo, options } : [];
    });
    if (forbidden.length === 0 || pool.deleting || pool.sleep) continue;
    forbidding.add(pool.name);
    backoffs.keep('probe', (name, { at }) => name !== pool.name || at >= restartedAt(pool));
    const backoff = backoffs.get('probe', pool.name);
    const dueAt = backoff?.until ?? taughtAt(pass, pool) + pauseAfter('probe', 1);
    const isDue = (fleet.mode !== 'forecast' && clock.reached(dueAt)) || (!backoff && isUntried(pass, pool));
    // Pods take turns, so that one which can never run does not use up every probe.
    const turn = (backoff?.failures ?? 0) % forbidden.length;
    const hasLaunched =
      isDue &&
      [...forbidden.slice(turn), ...forbidden.slice(0, turn)].some(
        ({ podInfo, options }) => !waste.held.has(podInfo) && probe(pass, podInfo, options, waste),
      );
    const message = `what its nodes have shown rules out every launch for ${forbidden[0]!.podInfo.pod.name}`;
    if (hasLaunched || !backoff) backoffs.fail('probe', pool.name, clock.now + 1, message);
  }
  // Pods may give up between probes, so the pause goes on growing until a node that came since is in use.
  backoffs.keep('probe', (name, { at, until }) => {
    const pool = fleet.pools.get(name);
    if (!pool || forbidding.has(name)) return pool !== undefined;
    const isCured = fleet.nodesOf(pool).some((it) => it.createdAt >= at - 1000 && !isEmpty(fleet, it));
    return !isCured && at >= restartedAt(pool) && clock.now < until + keptMs;
  });
}

/** When the newest node that the pool has learned from was created, as far as is known. */
function taughtAt({ fleet }: SchedulingView, pool: Pool): number {
  const witnesses = pool.launchable.flatMap((revision) => [
    ...fleet.learned.of(revision).flatMap((fact) => fact.witnesses),
    ...Object.values(fleet.observedCapacity.reported(pool, revision)).flatMap((shape) => shape.witness ?? []),
  ]);
  const times = [...witnesses.map(({ at }) => at), ...fleet.nodesOf(pool).map(({ createdAt }) => createdAt)];
  return times.reduce((newest, at) => Math.max(newest, at), 0);
}

/** All that speaks against its target comes from an earlier revision's nodes. */
function isUntried({ fleet }: SchedulingView, pool: Pool): boolean {
  const { target } = pool;
  if (!target || fleet.nodesOf(pool).some((managed) => isOfTarget(managed, pool))) return false;
  const hasTaught = fleet.learned.of(target).some(({ isCarried }) => !isCarried);
  return !hasTaught && !fleet.observedCapacity.hasReported(pool, target);
}

function probe(
  pass: Deciding<SchedulingView>,
  podInfo: PodInfo,
  options: readonly LaunchOption[],
  waste: WasteReview,
): boolean {
  const { fleet, state, clock, purposes } = pass;
  const { memory, backoffs } = pass.decisions;
  const limits = limitsOf(pass);
  const failed = failedOfferings(memory);
  const tried = (waste.retrying.get(podInfo) ?? []).map((it) => it.split(' '));
  const target = fleet.pools.get(options[0]!.poolRevision.pool)?.target;
  const rankOf = ({ poolRevision, offering }: LaunchOption): number => {
    const own = tryOf(poolRevision.pool, offering).split(' ');
    const shared = tried.flatMap((parts) => parts.filter((part, at) => part === own[at]));
    // A commit that is meant as the cure is tested first.
    return shared.length + (target && poolRevision.id === poolRevisionId(target) ? 0 : 1000);
  };
  const usable = options.filter(
    (option) =>
      !backoffs.active('launch', option.poolRevision.pool) &&
      !pass.supply.refusalOf(option) &&
      clock.reached(barredUntil(failed.get(option.poolRevision.id) ?? [], option.offering)) &&
      limits.exceededBy(option) === undefined,
  );
  const ranked = [...groupBy(usable, rankOf)].sort(([a], [b]) => a - b).flatMap(([, alike]) => alike);
  // The rules about other pods are the same for all of a zone.
  for (const [option] of groupBy(ranked, ({ offering }) => offering.zone).values()) {
    const mark = state.mark();
    const nodeInfo = plannedNodeInfo(option!, state.freshName());
    state.add(nodeInfo);
    if (feasible(state, podInfo, nodeInfo)) {
      state.place(podInfo, nodeInfo);
      purposes.set(nodeInfo, { reason: 'PendingPods', replaces: [], allowed: new Set(), isProbe: true });
      return true;
    }
    state.undo(mark);
  }
  return false;
}

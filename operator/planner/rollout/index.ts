// A roll moves a pool's nodes onto its target revision. This folder says where each roll stands, and `disruption/`
// replaces the nodes. The phases are below.
//
//   evidence.ts, incidents.ts  what each trial has seen, added up from pass to pass
//   analysis.ts                what Prometheus says of its nodes
//   comparison.ts              how the same workloads do elsewhere
//   checks.ts, trial.ts        what that comes to now
//   verdict.ts                 passes or fails a target
//   moved-pods.ts              makes each wave wait for the pods of the last
import { latestConclusion, parseDuration, type Conclusion } from '../../../crds/index.js';
import type { Fleet, FleetView } from '../fleet/index.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { isOnTrial } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import type { Trial } from './trial.js';

/** Why no node of a pool may start to go for some cause. */
export interface Suspension {
  /** The phase that the pool's status shows meanwhile. */
  readonly shownAs: 'Paused' | 'Settling' | 'Waiting';
  readonly kind: 'NodePool' | 'Freeze';
  readonly message: string;
}

/**
 * The state machine of a roll.
 *
 *     Current --commit--> Recording --> Suspended --> Canary --passes--> Rolling --> Current
 *                                       (settling)      |
 *                                                       +--fails--> Halted --retry, undo or commit--> ...
 *
 * A pause, a freeze, a closed window or a budget of zero takes Canary and Rolling back to Suspended, where a pool
 * also waits for those in its `rollout.after`. A target that
 * needs no canary goes straight to Rolling. Removing and Unusable can follow any phase.
 * A pool's `status.phase` shows Recording as Settling, Unusable as Waiting, and Suspended as its `shownAs`.
 *
 * No phase is stored. Each pass derives it from the pool's revisions, their verdicts and its nodes, so a restart
 * cannot lose it, and a new commit needs no transition of its own.
 */
export type Phase =
  /** The pool is being deleted. `isDraining` is false while it has no nodes or their removal is suspended. */
  | { readonly name: 'Removing'; readonly isDraining: boolean }
  /** Its spec is invalid, or its template is missing. */
  | { readonly name: 'Unusable'; readonly message: string }
  /** Its spec has changed, and the operator has yet to store the revision. */
  | { readonly name: 'Recording' }
  | { readonly name: 'Halted'; readonly failure: Conclusion }
  | { readonly name: 'Current' }
  | { readonly name: 'Suspended'; readonly suspension: Suspension }
  | { readonly name: 'Canary' }
  | { readonly name: 'Rolling' };

export interface Rollout {
  readonly phase: Phase;
  /** How many nodes are not yet current. */
  readonly outdated: number;
  /** Only pods that run to completion hold it up. The roll then waits, with no deadline. */
  readonly waitsForJobs: boolean;
  readonly trials: readonly Trial[];
}

/** `suspension` says what holds up the pool's removal if it is being deleted, and otherwise its roll. */
export function phaseOf(
  fleet: Fleet,
  pool: Pool,
  { outdated, trials }: Pick<Rollout, 'outdated' | 'trials'>,
  suspension: () => Suspension | undefined,
): Phase {
  if (pool.deleting) return { name: 'Removing', isDraining: fleet.nodesOf(pool).length > 0 && !suspension() };
  if (pool.problem) return { name: 'Unusable', message: pool.problem.message };
  if (!pool.isRecorded) return { name: 'Recording' };
  if (pool.failure) return { name: 'Halted', failure: pool.failure };
  const hasCanary = trials.some(
    ({ kind, open, holding }) => kind === 'canary' && (pool.verdict ? holding : open).length > 0,
  );
  if (outdated === 0 && pool.awaited)
    return {
      name: 'Suspended',
      suspension: { shownAs: 'Waiting', kind: 'NodePool', message: pool.awaited.message },
    };
  if (outdated === 0) return { name: hasCanary ? 'Canary' : 'Current' };
  const suspended = suspension();
  if (suspended) return { name: 'Suspended', suspension: suspended };
  return { name: hasCanary || isOnTrial(fleet, pool) ? 'Canary' : 'Rolling' };
}

/** Nothing but the roll itself can hold it up. */
export const isUnderway = (phase: Phase): boolean =>
  phase.name === 'Canary' || phase.name === 'Rolling' || (phase.name === 'Removing' && phase.isDraining);

/** Remembers when the roll last got on, which is when a node went, a verdict came, or a suspension ended. */
export function trackProgress(
  { fleet, clock, decisions }: Deciding<FleetView>,
  pool: Pool,
  { phase, outdated, waitsForJobs }: Rollout,
): void {
  if (!isUnderway(phase) || waitsForJobs) return;
  const last = fleet.cluster.memory.progress[pool.name];
  const concludedAt = pool.verdict ? latestConclusion(pool.verdict).at : 0;
  const since = Math.min(clock.now, Math.max(restartedAt(pool), concludedAt));
  const at = last && outdated >= last.outdated && last.at >= since ? last.at : clock.now;
  decisions.memory.progress[pool.name] = { at, outdated };
}

/** Whether the roll has got nowhere for its `progressDeadline`. A canary has its soak on top. */
export function isOverdue({ clock, decisions }: FleetView, pool: Pool, phase: Phase): boolean {
  const progress = decisions.memory.progress[pool.name];
  if (!progress) return false;
  const { progressDeadline, soak } = pool.spec.rollout;
  const allowed = parseDuration(progressDeadline) + (phase.name === 'Canary' ? parseDuration(soak) : 0);
  return clock.reached(progress.at + allowed);
}

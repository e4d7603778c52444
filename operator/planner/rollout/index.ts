// A roll moves a pool's nodes onto its target revision. This folder says where each roll stands, and `disruption/`
// replaces the nodes. The phases are below. `verdict.ts` passes or fails a target by the checks in `checks.ts`, and
// `moved-pods.ts` makes each wave wait for the pods of the last.
import { parseDuration, type Verdict } from '../../../crds/index.js';
import type { Fleet, FleetView } from '../fleet/index.js';
import { isHalted, restartedAt, type Pool } from '../fleet/pools.js';
import type { Deciding } from '../pass/index.js';
import { needsCanary } from './trial.js';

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
 * A pause, a freeze, a closed window or a budget of zero takes Canary and Rolling back to Suspended. A target that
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
  | { readonly name: 'Halted'; readonly verdict: Verdict }
  | { readonly name: 'Current' }
  | { readonly name: 'Suspended'; readonly suspension: Suspension }
  | { readonly name: 'Canary' }
  | { readonly name: 'Rolling' };

export interface Rollout {
  readonly phase: Phase;
  /** How many nodes are not yet current. */
  readonly outdated: number;
}

/** `suspension` says what holds up the pool's removal if it is being deleted, and otherwise its roll. */
export function phaseOf(
  fleet: Fleet,
  pool: Pool,
  outdated: number,
  suspension: () => Suspension | undefined,
): Phase {
  if (pool.deleting) return { name: 'Removing', isDraining: fleet.nodesOf(pool).length > 0 && !suspension() };
  if (pool.problem) return { name: 'Unusable', message: pool.problem.message };
  if (!pool.isRecorded) return { name: 'Recording' };
  if (isHalted(pool)) return { name: 'Halted', verdict: pool.verdict! };
  if (outdated === 0) return { name: 'Current' };
  const suspended = suspension();
  if (suspended) return { name: 'Suspended', suspension: suspended };
  return { name: needsCanary(fleet, pool) ? 'Canary' : 'Rolling' };
}

/** Nothing but the roll itself can hold it up. */
export const isUnderway = (phase: Phase): boolean =>
  phase.name === 'Canary' || phase.name === 'Rolling' || (phase.name === 'Removing' && phase.isDraining);

/** Remembers when the roll last got on, which is when a node went, a verdict came, or a suspension ended. */
export function trackProgress(
  { fleet, clock, decisions }: Deciding<FleetView>,
  pool: Pool,
  { phase, outdated }: Rollout,
): void {
  if (!isUnderway(phase)) return;
  const last = fleet.cluster.memory.progress[pool.name];
  const since = Math.min(clock.now, Math.max(restartedAt(pool), pool.verdict?.at ?? 0));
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

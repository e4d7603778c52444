// How many of a pool's nodes may go at once, and what keeps all of them from going.
import { parseDuration } from '../../../crds/index.js';
import { memo, sum } from '../../snapshot/collections.js';
import { capacityOf } from '../fleet/expected.js';
import type { FleetView } from '../fleet/index.js';
import { isDeleted, type ManagedNode } from '../fleet/nodes.js';
import { waitsForJobs } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { holdsPool, scopesOf, type Scope } from '../provisioning/limits.js';
import type { Turnover } from '../provisioning/view.js';
import type { Suspension } from '../rollout/index.js';
import type { PlanWarning } from '../types.js';
import { allowanceOf, type Allowance } from './allowance.js';
import { holdsUpDeletion } from './failing-pods.js';
import { isRoll, type Policy } from './policy.js';

const at = (time: number): string =>
  time < Infinity ? new Date(time).toISOString().replace('.000', '') : 'a time that never comes';

const suspended = (shownAs: Suspension['shownAs'], message: string): Suspension => ({
  shownAs,
  kind: 'NodePool',
  message,
});

const frozen: Suspension = {
  shownAs: 'Paused',
  kind: 'Freeze',
  message: 'voluntary disruption is frozen; lift it with `poolwright rollout unfreeze`',
};

/**
 * Whether the node needs budget to go. One that is not Ready counts against it already. A repair needs none, or a
 * drain that waits for the unhealthy node's pods could hold it for ever; `tooManyUnhealthy` bounds repairs instead.
 */
export const usesBudget = (view: FleetView, managed: ManagedNode, { reason }: Policy): boolean =>
  managed.node!.ready && reason !== 'Unhealthy' && !holdsUpDeletion(view, managed);

export class DisruptionBudgets {
  readonly #view: FleetView;
  readonly #jobsInTheWay = new Map<string, boolean>();
  readonly #allowances = new Map<string, Allowance>();
  #scopes: Scope[] | undefined;

  constructor(view: FleetView) {
    this.#view = view;
  }

  /** How many more of the pool's nodes may start to be replaced or drained under the policy. */
  allowed(pool: Pool, policy: Policy, turnover: Turnover): number {
    // A move to save money can have many budgets of nodes waiting, and those give way to any that must go.
    const givesWay = (it: ManagedNode): boolean =>
      !policy.savesMoney &&
      turnover.hasReplacement(it) &&
      !turnover.isCandidate(it) &&
      !this.#isDrained(turnover, it);
    return this.#left(pool, policy, turnover, (managed) => turnover.isLeaving(managed) && !givesWay(managed));
  }

  /** How many nodes that already have replacements may be drained now. The budget may have shrunk since those were launched. */
  drainsAllowed(pool: Pool, policy: Policy, turnover: Turnover): number {
    return this.#left(pool, policy, turnover, (managed) => this.#isDrained(turnover, managed));
  }

  #isDrained(turnover: Turnover, managed: ManagedNode): boolean {
    return turnover.isDraining(managed) || this.#view.decisions.hasStarted(managed.name);
  }

  #left(pool: Pool, policy: Policy, turnover: Turnover, isGoing: (managed: ManagedNode) => boolean): number {
    const isReplaceable = !this.areJobsInTheWay(pool);
    const isDisrupted = (managed: ManagedNode): boolean => {
      const { node, nodeClaim, openedAt } = managed;
      // A Node goes a moment before its claim.
      if (!node) return nodeClaim?.deleting === true && nodeClaim.status.nodeName !== undefined;
      return (
        openedAt !== undefined &&
        (!node.ready || (isGoing(managed) && !(isReplaceable && waitsForJobs(this.#view, managed))))
      );
    };
    const { cap, eventualCap } = this.#allowance(pool, policy, turnover.sizeOf(pool));
    const disrupted = this.#view.fleet.disruptableOf(pool).filter(isDisrupted).length;
    const left = Math.max(0, (this.#assumesWaitsPass ? eventualCap : cap) - disrupted);
    if (policy.reason !== 'Deleted' || left > 0) return left;
    // A deletion cannot be refused, so one such node may go whatever the budget.
    const isDeletedAndGoing = (it: ManagedNode): boolean => isDeleted(it) && isGoing(it) && isDisrupted(it);
    return Number(!this.#view.fleet.nodesOf(pool).some(isDeletedAndGoing));
  }

  /** Nodes that wait for Jobs keep their budget while the limits leave no room for others. Or all would end up cordoned. */
  areJobsInTheWay(pool: Pool): boolean {
    const { fleet } = this.#view;
    return memo(this.#jobsInTheWay, pool.name, () => {
      const scopes = (this.#scopes ??= scopesOf(fleet)).filter((it) => holdsPool(it, pool.name));
      const own = scopes.length > 0 && !pool.sleep ? fleet.nodesOf(pool) : [];
      const waiting = own.filter((managed) => waitsForJobs(this.#view, managed));
      return scopes.some(({ nodes, limits }) => {
        const needed = waiting.length > 0 ? [...nodes, ...waiting].map((it) => capacityOf(fleet, it)) : [];
        return Object.entries(limits).some(([name, limit]) => sum(needed, (it) => it[name] ?? 0) > limit);
      });
    });
  }

  /** What keeps any node of the pool from going under the policy. */
  suspension(pool: Pool, policy: Policy): Suspension | undefined {
    const override = this.#assumesWaitsPass ? undefined : this.#override(pool, policy);
    return override ?? this.#hold(pool, policy) ?? this.#schedule(pool, policy);
  }

  /** Suspended for longer than a new revision takes to settle. */
  isSuspendedForLong(pool: Pool, policy: Policy): boolean {
    return (this.suspension(pool, policy)?.shownAs ?? 'Settling') !== 'Settling';
  }

  /** In a forecast, the waits that it takes to be over: for a freeze, a pause, a window or a scheduled budget. */
  assumedWaits(pool: Pool, policy: Policy): Omit<PlanWarning, 'object'>[] {
    if (!this.#assumesWaitsPass || this.suspension(pool, policy)) return [];
    const override = this.#override(pool, policy);
    const { cap, changesAt } = this.#allowance(pool, policy);
    const until = this.#closedUntil(pool, policy) ?? (cap === 0 ? changesAt : undefined);
    const none = `no node goes as ${policy.reason}`;
    const waits: Omit<PlanWarning, 'object'>[] = [];
    if (override) waits.push({ reason: 'WaitsForOverride', message: `${none} while ${override.message}` });
    if (until !== undefined && policy.suspendedBy.includes('budget'))
      waits.push({ reason: 'WaitsForWindow', message: `${none} before ${at(until)}` });
    return waits;
  }

  /** What a person has put in force, and is expected to lift. */
  #override({ name, pausedByHand }: Pool, { suspendedBy }: Policy): Suspension | undefined {
    if (suspendedBy.includes('freeze') && this.#view.fleet.cluster.freeze) return frozen;
    return suspendedBy.includes('pause') && pausedByHand
      ? suspended('Paused', `the roll is paused; go on with \`poolwright rollout resume ${name}\``)
      : undefined;
  }

  #hold(pool: Pool, { suspendedBy }: Policy): Suspension | undefined {
    const paused = suspendedBy.includes('pause') ? pauseOf(pool) : undefined;
    if (paused !== undefined) return suspended('Paused', paused);
    if (suspendedBy.includes('pause') && pool.sleep)
      return suspended('Waiting', `the pool sleeps until ${at(pool.sleep.until)}`);
    if (suspendedBy.includes('recording') && !pool.isRecorded)
      return suspended('Settling', 'the new revision is being recorded');
    return undefined;
  }

  #schedule(pool: Pool, policy: Policy): Suspension | undefined {
    const { clock } = this.#view;
    const { reason, suspendedBy } = policy;
    if (!suspendedBy.includes('budget')) return undefined;
    const { cap, eventualCap, changesAt } = this.#allowance(pool, policy);
    const waitsPass = this.#assumesWaitsPass;
    clock.wakeAt(changesAt);
    if ((waitsPass ? eventualCap : cap) === 0) {
      const until = changesAt < Infinity ? ` before ${at(changesAt)}` : '';
      return suspended('Waiting', `a budget allows no node to go as ${reason}${until}`);
    }
    if (waitsPass) return undefined;
    const opensAt = this.#closedUntil(pool, policy);
    if (opensAt !== undefined)
      return suspended('Waiting', `the next window for ${reason} opens at ${at(opensAt)}`);
    const settledAt = (pool.target?.activatedAt ?? 0) + parseDuration(pool.spec.rollout.settle);
    if (suspendedBy.includes('pause') && !pool.undo && !clock.reached(settledAt))
      return suspended('Settling', `the new hash must stand until ${at(settledAt)}`);
    return undefined;
  }

  #closedUntil(pool: Pool, policy: Policy): number | undefined {
    const skipsWindows =
      !policy.suspendedBy.includes('window') || (isRoll(policy) && pool.undo?.now === true);
    return skipsWindows ? undefined : this.#allowance(pool, policy).opensAt;
  }

  get #assumesWaitsPass(): boolean {
    return this.#view.fleet.mode === 'forecast';
  }

  /** Percentages round up, so whether a cap is zero does not depend on the number of nodes. */
  #allowance(pool: Pool, { reason }: Policy, nodes = 1): Allowance {
    return memo(this.#allowances, `${pool.name} ${reason} ${nodes}`, () =>
      allowanceOf(pool.spec.disruption, reason, Math.max(1, nodes), this.#view.clock.now),
    );
  }
}

function pauseOf({ name, isUndoUnreadable, spec }: Pool): string | undefined {
  if (isUndoUnreadable)
    return `an undo, or the revision that it names, cannot be read; choose a revision with \`poolwright rollout undo ${name} --to\``;
  return spec.rollout.paused ? 'the roll is paused by spec.rollout.paused' : undefined;
}

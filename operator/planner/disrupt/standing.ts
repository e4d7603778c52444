import { countOf, parseDuration, type BudgetedReason } from '../../../crds/index.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Member } from '../fleet/members.js';
import type { Pool } from '../fleet/pools.js';
import { memo } from '../memo.js';
import { allowanceOf, type Allowance } from './allowance.js';
import { savesMoney } from './blockers.js';
import { dueIn, hasFailingPods, type Due } from './due.js';

/** Why no node may start to go for some reason. */
export interface Hold {
  readonly phase: 'Paused' | 'Settling' | 'Waiting';
  readonly kind: 'NodePool' | 'Freeze';
  readonly message: string;
}

const at = (time: number): string =>
  time < Infinity ? new Date(time).toISOString().replace('.000', '') : 'a time that never comes';

/** Which nodes have to go, which are being replaced, and how much more disruption each pool allows. */
export class Standing {
  readonly due = new Map<Member, Due>();
  /** The replacements of each node that still runs, whether or not its drain has begun. */
  readonly replacements = new Map<Member, Member[]>();
  /** Members whose predecessors still run. */
  readonly successors = new Set<Member>();
  /** Nodes that this pass has started to replace or drain. */
  readonly started = new Set<Member>();
  /** Draining nodes that this pass puts back into service. */
  readonly spared = new Set<Member>();
  readonly #fleet: Fleet;
  readonly #allowances = new Map<string, Allowance>();

  constructor(fleet: Fleet, givenUp: ReadonlySet<Member>) {
    this.#fleet = fleet;
    for (const pool of fleet.pools.values())
      for (const [member, due] of dueIn(fleet, pool)) this.due.set(member, due);
    // A roll that is held must not keep a node past its lifetime.
    for (const [member, { otherwise }] of this.due)
      if (otherwise && this.isParked(member)) this.due.set(member, otherwise);
    fleet.backoffs.keep('drain', (name) => fleet.member(name) !== undefined);
    for (const successor of fleet.members) {
      if (successor.phase === 'draining' || givenUp.has(successor)) continue;
      for (const name of successor.claim?.spec.replaces ?? []) {
        const old = fleet.member(name);
        if (!old || !this.#stillReplaces(successor, old) || !this.#isFit(successor, old)) continue;
        memo(this.replacements, old, () => []).push(successor);
        this.successors.add(successor);
      }
    }
    // Allowances that were reckoned before the successors were known have too large a base.
    this.#allowances.clear();
  }

  /** A claim's spec never changes, so a replacement that was called off is known by the time at which that happened. */
  #stillReplaces(successor: Member, old: Member): boolean {
    if ((this.#fleet.backoffs.get('drain', old.name)?.at ?? 0) > successor.createdAt) return false;
    return old.phase === 'draining' || this.due.has(old) || savesMoney(successor.claim!.spec.reason ?? '');
  }

  /** Only its own pool's roll insists on a current node. Any other replacement is outdated from birth while the target is unproven. */
  #isFit(successor: Member, old: Member): boolean {
    const [own, cause] = [this.due.get(successor), this.due.get(old)];
    if (!own) return true;
    const isRoll = cause?.reason === 'Drifted' && !cause.isFailed && old.pool === successor.pool;
    if (own.reason !== 'Drifted' || own.isFailed || isRoll) return false;
    // Pods that fail on it use up the PodDisruptionBudget that its predecessor's drain waits for.
    return !hasFailingPods(this.#fleet, this.#fleet.pools.get(successor.pool)!, successor);
  }

  /** It is outdated or old, and a pause, a window or a budget of zero keeps it for now. */
  isParked(member: Member): boolean {
    const { reason, isFailed } = this.due.get(member) ?? {};
    if (isFailed || (reason !== 'Drifted' && reason !== 'Expired')) return false;
    const hold = this.hold(this.#fleet.pools.get(member.pool)!, reason);
    return hold !== undefined && hold.phase !== 'Settling';
  }

  isLeaving(member: Member): boolean {
    return member.phase === 'draining' || this.replacements.has(member) || this.started.has(member);
  }

  /** Its pods are leaving, whether or not there is room for them. */
  isDraining(member: Member): boolean {
    if (this.due.get(member)?.reason === 'Interrupted') return true;
    return member.phase === 'draining' && !this.spared.has(member);
  }

  /** How many nodes may run beyond the pool's limits. */
  maxSurge(pool: Pool): number {
    return countOf(pool.spec.rollout.maxSurge, this.openedCount(pool));
  }

  successorsIn(pool: Pool): number {
    return this.#fleet.membersOf(pool).filter((member) => this.successors.has(member)).length;
  }

  /** The opened nodes that drain with no replacement of their own. */
  unreplaced(pool: Pool): Member[] {
    return this.#fleet
      .membersOf(pool)
      .filter((it) => it.openedAt !== undefined && this.isDraining(it) && !this.replacements.has(it));
  }

  countsAgainstBudget(member: Member): boolean {
    // A Node goes a moment before its claim.
    if (!member.node) return member.claim?.deleting === true && member.claim.status.nodeName !== undefined;
    return member.openedAt !== undefined && (this.isLeaving(member) || !member.node.ready);
  }

  /** The base of a percentage. */
  openedCount(pool: Pool): number {
    return this.#fleet
      .chargesOf(pool)
      .filter((member) => member.openedAt !== undefined && !this.successors.has(member)).length;
  }

  /** How many more of the pool's nodes may be disrupted for the reason. */
  allowed(pool: Pool, reason: BudgetedReason): number {
    const counted = this.#fleet.chargesOf(pool).filter((member) => this.countsAgainstBudget(member)).length;
    return Math.max(0, this.#cap(pool, reason) - counted);
  }

  /** What keeps any node of the pool from going for the reason. Nodes of a failed revision wait for no window or pause. */
  hold(pool: Pool, reason: BudgetedReason, isFailed = false): Hold | undefined {
    const fleet = this.#fleet;
    const { freeze } = fleet.snapshot.cluster;
    const held = (phase: Hold['phase'], message: string): Hold => ({ phase, kind: 'NodePool', message });
    if (freeze && reason !== 'Unhealthy')
      return {
        phase: 'Paused',
        kind: 'Freeze',
        message: 'voluntary disruption is frozen; lift it with `poolwright rollout unfreeze`',
      };
    const isRoll = reason === 'Drifted' && !isFailed;
    if (isRoll && pool.pausedByHand)
      return held('Paused', `the roll is paused; go on with \`poolwright rollout resume ${pool.name}\``);
    if (isRoll && pool.isUndoUnreadable)
      return held(
        'Paused',
        `an undo, or the revision that it names, cannot be read; choose a revision with \`poolwright rollout undo ${pool.name} --to\``,
      );
    if (isRoll && pool.spec.rollout.paused)
      return held('Paused', 'the roll is paused by spec.rollout.paused');
    if (reason === 'Drifted' && !pool.isRecorded)
      return held('Settling', 'the new revision is being recorded');
    const { cap, opensAt, changesAt } = this.#allowance(pool, reason);
    fleet.reached(changesAt);
    if (this.#cap(pool, reason) === 0)
      return held(
        'Waiting',
        `a budget allows no node to go as ${reason}${changesAt < Infinity ? ` before ${at(changesAt)}` : ''}`,
      );

    const isClosed = opensAt !== undefined && !isFailed && !(isRoll && pool.undo?.now);
    if (fleet.waitsPass && !savesMoney(reason)) {
      if (isClosed || cap === 0)
        fleet.warn(
          `NodePool ${pool.name}`,
          'WaitsForWindow',
          `no node goes as ${reason} before ${at(isClosed ? opensAt : changesAt)}`,
        );
      return undefined;
    }
    if (isClosed) return held('Waiting', `the next window for ${reason} opens at ${at(opensAt)}`);
    const settledAt = (pool.target?.activatedAt ?? 0) + parseDuration(pool.spec.rollout.settle);
    if (isRoll && !pool.undo && !fleet.reached(settledAt))
      return held('Settling', `the new hash must stand until ${at(settledAt)}`);
    return undefined;
  }

  #cap(pool: Pool, reason: BudgetedReason): number {
    const { cap, eventualCap } = this.#allowance(pool, reason);
    return this.#fleet.waitsPass && !savesMoney(reason) ? eventualCap : cap;
  }

  #allowance(pool: Pool, reason: BudgetedReason): Allowance {
    return memo(this.#allowances, `${pool.name} ${reason}`, () =>
      allowanceOf(pool.spec.disruption, reason, Math.max(1, this.openedCount(pool)), this.#fleet.now),
    );
  }
}

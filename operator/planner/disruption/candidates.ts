// Which nodes have to go, and which of them already have replacements.
import { memo } from '../../snapshot/collections.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { hasFailingPods, waitsForJobs } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { isOvertaken } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import type { Turnover } from '../provisioning/view.js';
import type { DisruptionBudgets } from './budgets.js';
import { findCandidatesIn, type Candidate } from './causes.js';
import { isRoll, policyOfReason } from './policy.js';
import { reviewUnfitDaemons } from './unfit-daemons.js';

type Candidates = ReadonlyMap<ManagedNode, Candidate>;

export class DisruptionCandidates implements Turnover {
  readonly #view: FleetView;
  readonly #replacing: ReadonlySet<ManagedNode>;

  constructor(
    view: FleetView,
    readonly all: Candidates,
    /** The replacements of each node whose pods have yet to leave, whether or not its drain has begun. */
    readonly replacements: ReadonlyMap<ManagedNode, readonly ManagedNode[]>,
  ) {
    this.#view = view;
    this.#replacing = new Set([...replacements.values()].flat());
  }

  get(managed: ManagedNode): Candidate | undefined {
    return this.all.get(managed);
  }

  isCandidate(managed: ManagedNode): boolean {
    return this.all.has(managed);
  }

  /** It is published as Drifted, whichever of the causes it has. */
  isDrifted(managed: ManagedNode): boolean {
    return this.get(managed)?.policy.reason === 'Drifted';
  }

  refusesPods(managed: ManagedNode): boolean {
    return this.get(managed)?.policy.refusesPods === true;
  }

  isReplacement(managed: ManagedNode): boolean {
    return this.#replacing.has(managed);
  }

  hasReplacement(managed: ManagedNode): boolean {
    return this.replacements.has(managed);
  }

  isLeaving(managed: ManagedNode): boolean {
    return (
      managed.phase === 'draining' ||
      this.hasReplacement(managed) ||
      this.#view.decisions.hasStarted(managed.name)
    );
  }

  /** It is leaving, and has more to do than wait for Jobs. Only such a node holds up others. */
  isMoving(managed: ManagedNode): boolean {
    return this.isLeaving(managed) && !waitsForJobs(this.#view, managed);
  }

  isDraining(managed: ManagedNode): boolean {
    if (this.get(managed)?.policy.drainsAtOnce) return true;
    return managed.phase === 'draining' && !this.#view.decisions.hasCancelledDrain(managed.name);
  }

  sizeOf(pool: Pool): number {
    return this.#view.fleet
      .disruptableOf(pool)
      .filter((managed) => managed.openedAt !== undefined && !this.isReplacement(managed)).length;
  }
}

export function findCandidates(
  pass: Deciding<FleetView>,
  budgets: DisruptionBudgets,
  abandoned: ReadonlySet<ManagedNode>,
): DisruptionCandidates {
  const { fleet, decisions } = pass;
  const tooFull = reviewUnfitDaemons(pass);
  const candidates = new Map(
    [...fleet.pools.values()].flatMap((pool) => [...findCandidatesIn(pass, budgets, pool, tooFull)]),
  );
  decisions.backoffs.keep('drain', (name) => fleet.node(name) !== undefined);
  const replacements = new Map<ManagedNode, ManagedNode[]>();
  for (const replacement of fleet.nodes) {
    if (replacement.phase === 'draining' || abandoned.has(replacement)) continue;
    for (const name of replacement.nodeClaim?.spec.replaces ?? []) {
      const old = fleet.node(name);
      if (
        old &&
        !waitsForJobs(pass, old) &&
        isStillWanted(pass, candidates, replacement, old) &&
        canReplace(pass, candidates, replacement, old)
      )
        memo(replacements, old, () => []).push(replacement);
    }
  }
  return new DisruptionCandidates(pass, candidates, replacements);
}

function isStillWanted(
  { decisions }: FleetView,
  candidates: Candidates,
  replacement: ManagedNode,
  old: ManagedNode,
): boolean {
  // A claim's spec never changes, so it still names the old node after a cancellation. That left a backoff, which is younger.
  if ((decisions.backoffs.get('drain', old.name)?.at ?? 0) > replacement.createdAt) return false;
  return (
    old.phase === 'draining' ||
    candidates.has(old) ||
    policyOfReason(replacement.nodeClaim!.spec.reason)?.savesMoney === true
  );
}

/**
 * A replacement that has to go itself is of no use, with two exceptions. A deleted pool launches only as a
 * last resort. And while a target is on trial, every launch
 * outside its roll is built from the last good revision, and so is outdated from the start. It must still serve.
 */
function canReplace(
  view: FleetView,
  candidates: Candidates,
  replacement: ManagedNode,
  old: ManagedNode,
): boolean {
  const [own, theirs] = [candidates.get(replacement), candidates.get(old)];
  if (!own || (own.policy.reason === 'PoolRemoved' && theirs?.policy.isUrgent)) return true;
  const isPartOfRoll = theirs !== undefined && isRoll(theirs.policy) && old.pool === replacement.pool;
  if (!isRoll(own.policy) || isPartOfRoll) return false;
  // Pods that fail on it use up the PodDisruptionBudget that the old node's drain waits for.
  const pool = view.fleet.pools.get(replacement.pool)!;
  return !isOvertaken(replacement, pool) && !hasFailingPods(view, pool, replacement);
}

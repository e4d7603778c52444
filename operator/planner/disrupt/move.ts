import type { PodRecord } from '../../snapshot/pod.js';
import type { Revision } from '../../snapshot/pool.js';
import { type Demand, hasProblem, needsSuccessor } from '../fit/demand.js';
import type { Host } from '../fit/host.js';
import type { Member } from '../fleet/members.js';
import type { Pool } from '../fleet/pools.js';
import type { OptionSet } from '../pack/option-set.js';
import { schedule } from '../pack/schedule.js';
import type { Goal } from '../pack/shop.js';
import type { Pass } from '../pass.js';
import { launchBare, shortOfMinimum } from '../spare-room.js';
import { limitsAfter, surgeObjection } from '../surge.js';
import type { Removal, RemovalReason } from '../types.js';
import { savesMoney } from './blockers.js';
import { noteDrain } from './moved-pods.js';
import { survivesScheduler } from './rehearsal.js';

/** The successors of evicted pods cannot be steered, so their nodes are not packed to the brim. */
const slack = 0.05;

export interface MoveTerms {
  readonly pool: Pool;
  readonly reason: RemovalReason;
  /** What the pool's own replacements are built from. */
  readonly revision?: Revision;
  readonly hosts: readonly Host[];
  /** With none, nothing is launched. */
  readonly tiers: readonly OptionSet[];
  readonly goal?: Goal;
  /** The share of each new node to keep free. */
  readonly slack?: number;
  /** Plan all of the pods onto new nodes, though the hosts have room for some. */
  readonly startsAfresh?: boolean;
  /** Launch a node of the pool even if no pod needs one. */
  readonly needsNode?: boolean;
}

/** Nodes emptied on the pass's state. It stands there until it is undone. */
export interface Move {
  readonly members: readonly Member[];
  readonly launches: readonly Host[];
  readonly pods: number;
  /** The pods that found no place. */
  readonly left: readonly Demand[];
  /** Set when the pods found places and the pool's own rules forbid the move. */
  readonly objection?: string;
  readonly holds: boolean;
  /** Whether its pods would find places whichever nodes the scheduler picks for them. */
  isSturdy(): boolean;
  undo(): void;
}

/** The open nodes that pods may be moved onto: none that is itself due to go, so that no pod moves twice. */
export function destinations({ hosts, fleet, standing }: Pass): Host[] {
  return hosts.filter(({ name, kind }) => {
    const member = fleet.member(name);
    return (
      kind === 'open' &&
      fleet.snapshot.cluster.nodes.get(name)!.ready &&
      !(member && (standing.due.has(member) || standing.isLeaving(member)))
    );
  });
}

export function tryMove(pass: Pass, members: readonly Member[], terms: MoveTerms): Move {
  // A draining node is still its zone's domain. Only where that leaves no way at all may a roll count on its being gone.
  const move = moveOut(pass, members, terms, 'zonal');
  if (
    move.left.every(({ class: { constraints } }) => constraints.spreads.length === 0) ||
    savesMoney(terms.reason)
  )
    return move;
  move.undo();
  return moveOut(pass, members, terms, 'none');
}

function moveOut(pass: Pass, members: readonly Member[], terms: MoveTerms, presence: Host['presence']): Move {
  const { state } = pass;
  const { pool, reason } = terms;
  const mark = state.mark();
  const plannedBefore = state.planned.length;
  const sources = new Map<PodRecord, string>();
  const leaving = members.map(({ name }) => state.host(name)!);
  for (const host of leaving) {
    for (const pod of state.podsOn(host)) if (needsSuccessor(pod)) sources.set(pod, host.name);
    // Saving money must not crowd replicas that a hostname spread keeps apart, so there the node stays a domain.
    state.retire(host, savesMoney(reason) ? 'full' : presence);
  }
  const demands = [...sources.keys()].map((pod) => state.demands.of(pod));
  const stuck = demands.filter(hasProblem);
  const hosts = terms.hosts.filter((host) => !leaving.includes(host));
  const job = pass.job(stuck.length > 0 ? [] : demands, {
    hosts: terms.startsAfresh ? [] : hosts,
    tiers: terms.tiers,
    limits: limitsAfter(pass, members),
    effort: savesMoney(reason) ? 0.2 : 0.5,
  });
  const outcome = schedule(state, job, {
    goal: terms.goal ?? 'cheapest',
    slack: terms.slack ?? slack,
    mayCrowd: !savesMoney(reason),
  });
  const left = [...stuck, ...outcome.left];

  // Each node waits only for the replacements that its own pods go to, unless the move stands or falls as one.
  const names = members.map(({ name }) => name);
  const feeding = new Map(
    [...outcome.launches.keys()].map((host) => [host, new Set(host.placed.map((pod) => sources.get(pod)))]),
  );
  const fed = new Set([...feeding.values()].flatMap((from) => [...from]));
  const busy = new Set(sources.values());
  for (const [host, allowed] of outcome.launches) {
    const replaces = names.filter(
      (name) => savesMoney(reason) || feeding.get(host)!.has(name) || (busy.has(name) && !fed.has(name)),
    );
    pass.purposes.set(host, { reason, replaces, allowed });
  }

  let objection: string | undefined;
  if (left.length === 0 && !pool.deleting) {
    const forMinimum = Math.min(members.length, shortOfMinimum(pass, pool, members));
    const missing = Math.max(forMinimum, Number(terms.needsNode === true && outcome.launches.size === 0));
    const mayLaunch = terms.tiers.length > 0 && !savesMoney(reason);
    if (
      missing > 0 &&
      !(
        mayLaunch &&
        launchBare(pass, pool, missing, reason, names, terms.revision, limitsAfter(pass, members))
      )
    ) {
      objection = 'no node can be launched to take its place';
    }
  }
  const launches = state.planned.slice(plannedBefore);
  objection ??= left.length === 0 ? surgeObjection(pass, launches) : undefined;
  return {
    members,
    launches,
    pods: demands.length,
    left,
    objection,
    holds: left.length === 0 && !objection,
    isSturdy: () => survivesScheduler(state, demands, [...hosts, ...launches]),
    undo: () => state.undo(mark),
  };
}

export function removalOf(member: Member, reason: RemovalReason, message: string): Removal {
  return {
    node: member.name,
    pool: member.pool,
    reason,
    message,
    ...(member.isForeign && { foreign: true }),
  };
}

/** Lets the move stand: each node waits for its replacements, or is drained at once if it has none. */
export function commit(pass: Pass, move: Move, removal: (member: Member) => Removal): void {
  const replaced = new Set(move.launches.flatMap((host) => pass.purposes.get(host)!.replaces));
  for (const member of move.members) {
    pass.standing.started.add(member);
    if (replaced.has(member.name)) pass.replace.push(removal(member));
    else drain(pass, member, removal(member));
  }
}

export function drain(pass: Pass, member: Member, removal: Removal): void {
  pass.standing.started.add(member);
  pass.drain.push(removal);
  noteDrain(pass.fleet, member, removal.reason);
}

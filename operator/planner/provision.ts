import { isPending, type PodRecord } from '../snapshot/pod.js';
import { disputes, noteOutcomes } from './disagreement.js';
import { byUrgency, type Demand, hasProblem, needsSuccessor } from './fit/demand.js';
import { firstFit } from './fit/first-fit.js';
import type { Host } from './fit/host.js';
import { hasHashOf } from './fleet/members.js';
import { keepNominations } from './nominations.js';
import type { Outcome } from './pack/attempt.js';
import { cheapest, schedule } from './pack/schedule.js';
import type { Pass } from './pass.js';
import { keepSpareRoom } from './spare-room.js';
import { limitsWithSurge } from './surge.js';

/** Houses the pending pods and those of draining nodes. Returns the pending pods that found no place. */
export function provision(pass: Pass): Demand[] {
  const { fleet, state } = pass;
  const { cluster, watchedSince } = fleet.snapshot;
  const displaced = displace(pass).map((pod) => state.demands.of(pod));
  const pending = [...cluster.pods.unbound()].filter(isPending).map((pod) => state.demands.of(pod));
  // Pods take a replacement's room as they would any node's, but none may depend on a canary's opening.
  const hosts = pass.hosts.filter((host) => host.kind === 'open' || !isBootingCanary(pass, host));
  const waiting = keepNominations(
    pass,
    pending.filter((demand) => !hasProblem(demand)),
    hosts,
  );
  // Until the scheduler has refused a pod it may well bind it, so such a pod takes room and causes no launch.
  const isJudged = ({ pod }: Demand): boolean => watchedSince === undefined || pod.refusedSince !== undefined;
  const unjudged = waiting.filter((demand) => !isJudged(demand));
  const demands = [
    ...waiting.filter(isJudged),
    ...displaced.filter((demand) => !hasProblem(demand) && demand.pod.owner !== undefined),
  ];
  const tiers = pass.tiers((pool) => pool.launchable);

  const mark = state.mark();
  const house = (some: readonly Demand[], on: readonly Host[]): Outcome =>
    schedule(state, pass.job(some, { hosts: on, tiers, limits: limitsWithSurge(pass) }), cheapest);
  let outcomes = [house(demands, hosts)];
  const disputed = disputes(pass, outcomes[0]!);
  if (disputed.size > 0) {
    state.undo(mark);
    const forced = house([...disputed], []);
    for (const demand of forced.left) disputed.delete(demand);
    outcomes = [
      forced,
      house(
        demands.filter((demand) => !disputed.has(demand)),
        [...hosts, ...forced.launches.keys()],
      ),
    ];
  }
  for (const outcome of outcomes) pass.adopt(outcome, 'PendingPods');
  noteOutcomes(pass, outcomes);
  firstFit(state, unjudged.sort(byUrgency), [...hosts, ...state.planned]);

  for (const pool of fleet.pools.values()) keepSpareRoom(pass, pool, hosts);
  return pending.filter((demand) => !state.hostOf(demand.pod) && isJudged(demand));
}

function isBootingCanary({ fleet, standing }: Pass, { name }: Host): boolean {
  const member = fleet.member(name)!;
  return standing.successors.has(member) && !hasHashOf(member, fleet.pools.get(member.pool)?.serving);
}

/** Takes the pods off the nodes that are going whatever happens. Each stays a zone's domain until it has gone. */
function displace({ fleet, state, standing }: Pass): PodRecord[] {
  return fleet.charges.flatMap((member) => {
    const host = standing.isDraining(member) && state.host(member.name);
    if (!host) return [];
    const pods = state.podsOn(host).filter(needsSuccessor);
    state.retire(host, 'zonal');
    return pods;
  });
}

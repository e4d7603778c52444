import { amountsOf, labels, type PoolSpec } from '../../crds/index.js';
import { readConstraints } from '../snapshot/constraints.js';
import { isPending, type PodRecord } from '../snapshot/pod.js';
import { disputes, noteOutcomes } from './disagreement.js';
import { byUrgency, type Demand } from './fit/demand.js';
import { feasible } from './fit/feasible.js';
import { firstFit } from './fit/first-fit.js';
import { plannedHost, type Host } from './fit/host.js';
import type { Pool } from './fleet/pools.js';
import type { Outcome } from './pack/attempt.js';
import { schedule, type Style } from './pack/schedule.js';
import type { Pass } from './pass.js';
import { limitsWithSurge } from './surge.js';
import type { LaunchReason } from './types.js';

const cheapest: Style = { goal: 'cheapest', slack: 0, mayCrowd: true };

export const hasProblem = ({ volumes, class: { constraints } }: Demand): boolean =>
  volumes.problem !== undefined || constraints.unmodelled !== undefined;

/** A pod that will need a place once its node has gone. A StatefulSet's has no successor until then. */
export const needsSuccessor = (pod: PodRecord): boolean =>
  pod.role === 'headroom' ||
  (pod.role === 'workload' && (!pod.terminating || pod.owner?.startsWith('StatefulSet/') === true));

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
  for (const outcome of outcomes) adopt(pass, outcome, 'PendingPods');
  noteOutcomes(pass, outcomes);
  firstFit(state, unjudged.sort(byUrgency), [...hosts, ...state.planned]);

  for (const pool of fleet.pools.values()) {
    if (pool.deleting || pool.invalid) continue;
    keepHeadroom(pass, pool, hosts);
    const staying = fleet
      .membersOf(pool)
      .filter((member) => !pass.standing.isLeaving(member) && !pass.givenUp.has(member));
    launchBare(pass, pool, pool.spec.minNodes - staying.length - plannedIn(pass, pool), 'MinNodes');
  }
  return pending.filter((demand) => !state.hostOf(demand.pod) && isJudged(demand));
}

function isBootingCanary({ fleet, standing }: Pass, { name }: Host): boolean {
  const member = fleet.member(name)!;
  return standing.successors.has(member) && member.hash !== fleet.pools.get(member.pool)?.serving?.storedHash;
}

export const plannedIn = ({ state }: Pass, pool: Pool): number =>
  state.planned.filter(({ option }) => option!.recipe.pool === pool.name).length;

function adopt(pass: Pass, { launches }: Outcome, reason: LaunchReason): void {
  for (const [host, allowed] of launches) pass.purposes.set(host, { reason, replaces: [], allowed });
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

/**
 * The node that the scheduler is binding the pod to. It waits for the pod's volume, and sees it up to a second late.
 * A bound claim keeps its selected node for good, so that tells only of the pod that owns the claim.
 */
function bindingTo({ fleet: { snapshot } }: Pass, { pod }: Demand): string | undefined {
  if (snapshot.watchedSince === undefined) return undefined;
  const claims = pod.volumes.flatMap(({ claim }) => snapshot.cluster.volumeClaims.get(claim ?? '') ?? []);
  return claims.find(
    ({ volumeName, selectedNode, ownerUid }) => selectedNode && (!volumeName || ownerUid === pod.uid),
  )?.selectedNode;
}

/** A nominated pod holds its node's room already, and may be waiting for its victims to end. Returns the other pods. */
function keepNominations(pass: Pass, demands: Demand[], hosts: readonly Host[]): Demand[] {
  const { state } = pass;
  const nominated = demands
    .flatMap((demand) => {
      const binding = bindingTo(pass, demand);
      const node = binding ?? demand.pod.nominatedNode;
      return node === undefined ? [] : { demand, node, isBinding: Boolean(binding) };
    })
    // The scheduler has given a binding pod its room, whoever else is nominated for it.
    .sort((a, b) => Number(b.isBinding) - Number(a.isBinding) || byUrgency(a.demand, b.demand));
  const usable = new Set(nominated.length > 0 ? hosts : []);
  for (const { demand, node, isBinding } of nominated) {
    const host = state.host(node);
    if (!host || !usable.has(host)) continue;
    const victims = state.podsOn(host).filter((pod) => pod.terminating && pod.priority < demand.pod.priority);
    // A launch could overtake its spread, which only schedule() allows for.
    if (victims.length === 0 && demand.class.constraints.spreads.length > 0 && !isBinding) continue;
    const mark = state.mark();
    for (const victim of victims) state.lift(victim);
    const fits = feasible(state, demand, host);
    state.undo(mark);
    if (fits) state.place(demand, host);
  }
  return demands.filter(({ pod }) => !state.hostOf(pod));
}

function keepHeadroom(pass: Pass, pool: Pool, hosts: readonly Host[]): void {
  if (pool.spec.headroom.length === 0) return;
  const { state } = pass;
  const demands = headroomPods(pool.name, pool.spec).map((pod) => state.demands.of(pod));
  const tiers = pass.tiers((each) => (each === pool ? [pool.serving] : []));
  const outcome = schedule(
    state,
    pass.job(demands, { hosts: [...hosts, ...state.planned], tiers }),
    cheapest,
  );
  adopt(pass, outcome, 'Headroom');
  if (outcome.left.length > 0 && tiers.length > 0) {
    pass.fleet.warn(
      `NodePool ${pool.name}`,
      'HeadroomUnmet',
      `${outcome.left.length} of ${demands.length} spare places cannot be had; check the pool's limits and their size`,
    );
  }
}

function headroomPods(pool: string, { headroom, taints }: PoolSpec): PodRecord[] {
  const constraints = readConstraints(
    { containers: [], nodeSelector: { [labels.pool]: pool }, tolerations: taints },
    '',
    {},
  );
  return headroom.flatMap(({ count, requests }, entry) =>
    Array.from({ length: count }, (_, index) => ({
      ...{
        name: `headroom ${pool} ${entry}-${index}`,
        namespace: '',
        uid: '',
        labels: {},
        role: 'headroom' as const,
      },
      ...{
        gated: false,
        terminating: false,
        running: false,
        crashing: false,
        priority: -Infinity,
        createdAt: 0,
        boundAt: 0,
      },
      requests: { cpu: 0, memory: 0, pods: 1, ...amountsOf(requests) },
      constraints,
      volumes: [],
    })),
  );
}

/** Plans the pool's cheapest nodes, for no pod in particular. Returns whether all could be had. */
export function launchBare(
  pass: Pass,
  pool: Pool,
  count: number,
  reason: LaunchReason,
  replaces: readonly string[] = [],
  revision = pool.serving,
  limits = pass.limits(),
): boolean {
  const [tier] = count > 0 ? pass.tiers((each) => (each === pool ? [revision] : [])) : [];
  for (let each = 0; each < count; each++) {
    const option =
      tier && pass.market.list(tier).find((candidate) => limits.exceededBy(candidate) === undefined);
    if (!option) return false;
    const host = plannedHost(option, `new ${pass.state.planned.length}`);
    limits.take(option);
    pass.state.add(host);
    pass.purposes.set(host, { reason, replaces, allowed: new Set() });
  }
  return true;
}

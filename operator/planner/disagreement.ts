// What to do when plans keep turning out wrong: the scheduler refuses a fit, or a new node goes unused.
import type { Demand } from './fit/demand.js';
import type { Placed } from './fit/state.js';
import { groupBy } from './memo.js';
import type { Outcome } from './pack/attempt.js';
import type { Pass } from './pass.js';

/** How long the scheduler must have refused a pod, while its node stood unchanged. */
export const schedulerPatience = 120_000;
const day = 86_400_000;

/** Warns of each workload that the scheduler keeps refusing where we fit it. Returns one pod of each to launch for, backoff allowing. */
export function disputes({ fleet, state }: Pass, { placements }: Outcome): Set<Demand> {
  const { cluster } = fleet.snapshot;
  const isDisputed = ({ demand: { pod }, host }: Placed): boolean => {
    const node = cluster.nodes.get(host.name);
    if (host.kind !== 'open' || !node || pod.refusedSince === undefined || pod.node) return false;
    return fleet.reached(
      Math.max(pod.refusedSince, fleet.changedAt(host.name), node.readyChangedAt, node.openedAt ?? 0) +
        schedulerPatience,
    );
  };
  const byOwner = groupBy(placements.filter(isDisputed), ({ demand: { pod } }) => pod.owner ?? pod.name);
  fleet.backoffs.keep('disagree', (_, { until }) => fleet.now < until + day);
  // A gated node is an empty spread domain, and can hold pods back until it opens.
  const isGated =
    byOwner.size > 0 &&
    [...state.hosts].some(({ kind, name }) => kind === 'booting' && cluster.nodes.has(name));
  const chosen = new Set<Demand>();
  for (const [owner, disputed] of byOwner) {
    const { demand, host } = disputed[0]!;
    if (isGated && demand.class.constraints.spreads.length > 0) continue;
    const message = `the scheduler keeps refusing ${demand.pod.name}, though it fits on ${host.name} by every rule that poolwright models; read the pod's FailedScheduling event`;
    fleet.warn(`Pod ${demand.pod.name}`, 'SchedulerDisagrees', message);
    if (fleet.backoffs.active('disagree', owner)) continue;
    fleet.backoffs.fail('disagree', owner, fleet.now, message);
    chosen.add(demand);
  }
  return chosen;
}

/** Backs off from whatever made these launches necessary when it should not have. */
export function noteOutcomes({ fleet }: Pass, outcomes: readonly Outcome[]): void {
  const { pods } = fleet.snapshot.cluster;
  const relaunched = outcomes
    .flatMap(({ launches }) => [...launches.keys()].flatMap((host) => host.placed))
    .filter((pod) => !pod.node);
  if (relaunched.length === 0 || fleet.waitsPass) return;
  const waiting = new Map(relaunched.map((pod) => [pod.name, pod]));
  for (const { name, pool, phase, claim, createdAt } of fleet.members) {
    if (phase !== 'open' || pods.load(name).workloads > 0) continue;
    const pod = claim?.spec.pods?.find((each) => (waiting.get(each)?.createdAt ?? Infinity) <= createdAt);
    if (pod)
      fleet.backoffs.fail('launch', pool, createdAt, `${name} was launched for ${pod}, which cannot use it`);
  }
  for (const move of fleet.memory.moves.filter(({ reason }) => reason === 'Underutilized')) {
    const pod = relaunched.find(({ owner }) => owner !== undefined && owner in move.owners);
    if (pod)
      fleet.backoffs.fail(
        'consolidate',
        move.pool,
        move.at,
        `emptying ${move.node} left ${pod.name} without a node`,
      );
  }
}

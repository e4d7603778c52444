// A DaemonSet's pod can run on one node only. If that node is full, as when the DaemonSet is new or has grown, no
// scale-up helps it: the node has to be replaced by one that was planned with room for it.
import { parseDuration } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { byName, timeOf } from '../../snapshot/metadata.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { barringTaint, matchesAny } from '../../snapshot/selectors.js';
import type { Fleet, FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { workloadsOn } from '../fleet/pods.js';
import { buildLaunchOptions } from '../options/build.js';
import type { Deciding } from '../pass/index.js';
import { shortage } from '../scheduling/filters/node-resources-fit.js';
import type { LaunchOption } from '../scheduling/launch-option.js';

/** Long enough for the scheduler to preempt other pods, or for a short one to finish. */
const patienceMs = 60_000;

/** A daemon's pod that the scheduler has refused, and that its node has no room for. */
export interface UnfitDaemon {
  readonly pod: PodRecord;
  readonly node: string;
  /** What the node has too little of. */
  readonly resource: string;
  readonly since: number;
}

function unboundDaemons(cluster: Cluster): PodRecord[] {
  const unbound: PodRecord[] = [];
  for (const name of cluster.daemonSets.keys())
    for (const pod of cluster.pods.ownedBy(`DaemonSet/${name}`))
      if (pod.awaitedNode !== undefined && !pod.terminating) unbound.push(pod);
  return unbound.sort(byName);
}

/** A pod that has been nominated is preempting others, and pods that terminate are about to make room. */
export function unfitDaemonsOf(cluster: Cluster, unbound = unboundDaemons(cluster)): UnfitDaemon[] {
  return unbound.flatMap((pod) => {
    const { awaitedNode: node = '', refusedSince, createdAt } = pod;
    if (refusedSince === undefined || pod.nominatedNode) return [];
    const resource = shortageOn(cluster, node, pod, () => true);
    return resource ? { pod, node, resource, since: refusedSince < Infinity ? refusedSince : createdAt } : [];
  });
}

function shortageOn(
  cluster: Cluster,
  name: string,
  { requests }: PodRecord,
  stays: (pod: PodRecord) => boolean,
): string | undefined {
  const node = cluster.nodes.get(name);
  if (!node?.ready) return undefined;
  const free = { cpu: 0, memory: 0, ...node.allocatable };
  for (const pod of cluster.pods.on(name))
    if (!pod.terminating && stays(pod)) addAmounts(free, pod.requests, -1);
  return shortage(requests, free);
}

export const describeUnfit = ({ node, resource, pod }: UnfitDaemon): string =>
  `${node} has too little ${resource} left for the pod of the DaemonSet ${daemonSetOf(pod)}`;

const daemonSetOf = ({ owner = '' }: PodRecord): string => owner.slice('DaemonSet/'.length);

/**
 * Pods that waited before this time outdate no node, so that an upgrade starts no replacement. Where revisions are
 * recorded and this time is not, an earlier release runs, and a preview says what the operator would do if it started now.
 */
function checkedSince({ fleet, clock, decisions }: FleetView): number {
  const isNewOperator = fleet.mode === 'operate' || fleet.cluster.revisions.size > 0;
  return decisions.memory.daemonsCheckedSince ?? (isNewOperator ? clock.now : 0);
}

/** The nodes to replace, each with the reason in words. It warns of the pods that no replacement is to help. */
export function reviewUnfitDaemons(pass: Deciding<FleetView>): Map<ManagedNode, string> {
  const { fleet, clock, decisions } = pass;
  const since = checkedSince(pass);
  if (fleet.mode === 'operate') decisions.memory.daemonsCheckedSince = since;
  const unbound = unboundDaemons(fleet.cluster);
  const due = new Map<ManagedNode, string>();
  for (const managed of fleet.nodes)
    if (isDrainedForDaemon(fleet, managed, unbound, since))
      due.set(managed, "it had too little room for a DaemonSet's pod");
  let options: readonly LaunchOption[] | undefined;
  for (const unfit of unfitDaemonsOf(fleet.cluster, unbound)) {
    const managed = fleet.node(unfit.node);
    if (!managed || managed.isForeign || managed.openedAt === undefined || !fleet.pools.has(managed.pool))
      continue;
    if (!clock.reached(unfit.since + patienceMs)) continue;
    const objection =
      objectionTo(fleet, managed, unfit, since) ??
      lackOfRoom(fleet, managed, unfit, (options ??= buildLaunchOptions(fleet).all));
    if (objection === undefined) due.set(managed, describeUnfit(unfit));
    else if (managed.phase === 'open')
      decisions.warn(`Node ${managed.name}`, 'DaemonDoesNotFit', `${describeUnfit(unfit)}; ${objection}`);
  }
  return due;
}

/** The first evictions let the daemon in. The drain goes on all the same, as the replacement is already paid for. */
function isDrainedForDaemon(
  { cluster }: Fleet,
  { name, node }: ManagedNode,
  unbound: readonly PodRecord[],
  since: number,
): boolean {
  const drain = node?.draining;
  if (drain?.reason !== 'Drifted') return false;
  return [
    ...unbound.filter(({ awaitedNode }) => awaitedNode === name),
    ...[...cluster.pods.on(name)].filter(({ role, boundAt }) => role === 'daemon' && boundAt >= drain.since),
  ].some(({ createdAt }) => createdAt >= since && createdAt + patienceMs <= drain.since);
}

/** Why the node is kept, whatever a new one could hold. */
function objectionTo(
  { cluster, pools }: Fleet,
  managed: ManagedNode,
  unfit: UnfitDaemon,
  since: number,
): string | undefined {
  const { pod, node } = unfit;
  const byHand = `run \`poolwright node replace ${node}\``;
  if (unfit.since < since)
    return `it was waiting before this release of poolwright started, so the node is kept until you ${byHand}`;
  if (shortageOn(cluster, node, pod, ({ owner }) => owner !== pod.owner) === undefined)
    return `it would fit in place of the pod that it updates, so set the DaemonSet's maxSurge to 0, or ${byHand}`;
  // A replacement that was planned with the daemon in mind and still lacks room shows that the next would too.
  const wasKnown =
    (timeOf(cluster.daemonSets.get(daemonSetOf(pod))?.metadata.creationTimestamp) ?? 0) <= managed.createdAt;
  const settledAt = managed.openedAt! + parseDuration(pools.get(managed.pool)!.spec.startup.timeout);
  return managed.nodeClaim?.spec.replaces?.length && wasKnown && unfit.since < settledAt
    ? `the node is a new replacement, and another would fare the same; give the DaemonSet a higher priority, or ${byHand}`
    : undefined;
}

/** Why no new nodes could hold both the daemon and the node's workloads. An option's `room` is what its daemons leave. */
function lackOfRoom(
  fleet: Fleet,
  managed: ManagedNode,
  { pod: daemon }: UnfitDaemon,
  options: readonly LaunchOption[],
): string | undefined {
  const runsDaemon = ({ daemons }: LaunchOption): boolean =>
    daemons.pods.some(({ owner }) => owner === daemon.owner);
  const holdsDaemons = ({ room }: LaunchOption): boolean =>
    Object.entries(daemon.requests).every(([name, amount]) => amount === 0 || (room[name] ?? 0) >= 0);
  const usable = options.filter((option) => !runsDaemon(option) || holdsDaemons(option));
  if (!usable.some((option) => option.poolRevision.pool === managed.pool && runsDaemon(option)))
    return 'no new node of the pool is expected to hold it; allow other types, or keep the DaemonSet off the pool';
  const homeless = workloadsOn(fleet, managed).find(
    ({ requests, constraints }) =>
      !usable.some(
        ({ room, labels, taints }) =>
          shortage(requests, room) === undefined &&
          !barringTaint(taints, constraints.tolerations) &&
          matchesAny(constraints.nodeTerms, labels),
      ),
  );
  return (
    homeless && `no new node could hold both it and ${homeless.name}; allow larger types, or request less`
  );
}

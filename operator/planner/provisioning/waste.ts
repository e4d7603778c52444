// The bound on launches that do not help, whatever the cause. A workload whose pods never run draws three rounds of
// machines, and then one after each pause. Rounds that still boot are read from their claims. One that has come to
// nothing is written down, as its claim will go.
import { formatDuration, type Waste } from '../../../crds/index.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Fleet } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { restartedAt } from '../fleet/pools.js';
import { pauseAfter } from '../pass/backoffs.js';
import type { Deciding } from '../pass/index.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { mismatchOf } from './mismatch.js';
import { tryOf } from './tiers.js';
import type { SchedulingView, WorkloadHold } from './view.js';

export const freeRounds = 3;
/** Claims that are further apart come from different passes. Their times are whole seconds. */
const oneRoundMs = 1000;
const mostTriesKept = 16;
const longestMessage = 300;
/** A record outlasts its pause by this long when no pod waits, as the next run of a CronJob may come soon. */
const keptMs = 3_600_000;

export interface WasteReview {
  readonly held: ReadonlyMap<PodInfo, WorkloadHold>;
  /** Pods that may launch again, with what their workload has tried in vain. */
  readonly retrying: ReadonlyMap<PodInfo, readonly string[]>;
}

/** The runs of a CronJob are one workload. Their names end in the minute that they are due. */
const workloadOf = ({ owner, name }: Pick<PodRecord, 'owner' | 'name'>): string =>
  owner?.replace(/^(Job\/.*)-\d{8,}$/, '$1-*') ?? `Pod/${name}`;

export const describeWorkload = (workload: string): string => workload.replace('/', ' ');

const pauseEnds = ({ rounds, at }: Pick<Waste, 'rounds' | 'at'>): number =>
  rounds < freeRounds ? 0 : at + pauseAfter('workload', rounds - freeRounds + 1);

function podsOf({ cluster: { pods } }: Fleet, workload: string): PodRecord[] {
  if (workload.endsWith('*'))
    return [...pods.runningToCompletion()].filter((it) => workloadOf(it) === workload);
  if (!workload.startsWith('Pod/')) return [...pods.ownedBy(workload)];
  return [pods.get(workload.slice('Pod/'.length)) ?? []].flat();
}

/** When a pod of the workload last got a node, or zero. */
function ranAt(fleet: Fleet, workload: string): number {
  let last = 0;
  for (const { node, boundAt } of podsOf(fleet, workload)) if (node) last = Math.max(last, boundAt, 1);
  // A short run can begin and end between two passes.
  for (const finished of workload.endsWith('*') ? fleet.cluster.finishedPods.values() : [])
    for (const pod of finished) if (pod.workload === workload) last = Math.max(last, pod.startedAt);
  return last;
}

/** A new revision or a retry of any pool may be the cure, so every workload starts afresh. */
const freshStartOf = (fleet: Fleet): number =>
  Math.max(0, ...[...fleet.pools.values()].map(restartedAt)) - oneRoundMs;

/** Forgets the workloads that have run since, or have stopped asking. */
export function forgetWaste({ fleet, clock, decisions: { memory } }: Deciding<SchedulingView>): void {
  const records = Object.entries(memory.wasted);
  const freshStart = records.length > 0 ? freshStartOf(fleet) : 0;
  const matters = ([workload, waste]: [string, Waste]): boolean =>
    Math.max(freshStart, ranAt(fleet, workload)) <= waste.at &&
    (podsOf(fleet, workload).some(({ node }) => !node) ||
      !clock.reached(Math.max(waste.at, pauseEnds(waste)) + keptMs));
  memory.wasted = Object.fromEntries(records.filter(matters));
}

/** No earlier machine can count against the workload: it has run since, or had none of its pods yet. */
const countsFrom = (fleet: Fleet, workload: string): number =>
  Math.max(
    ranAt(fleet, workload),
    podsOf(fleet, workload).reduce((first, { createdAt }) => Math.min(first, createdAt), Infinity),
  );

/** For these workloads at least, the machines that were launched for one of its pods which is still there, oldest first. */
function machinesByWorkload(
  { fleet, abandoned }: SchedulingView,
  workloads: readonly string[],
): Map<string, ManagedNode[]> {
  const machines = new Map<string, ManagedNode[]>();
  const from = Math.max(
    freshStartOf(fleet),
    workloads.reduce((first, workload) => Math.min(first, countsFrom(fleet, workload)), Infinity),
  );
  const forPods = fleet.nodes.filter((managed) => {
    const { spec, status } = managed.nodeClaim ?? {};
    const isOver = abandoned.has(managed) || managed.phase === 'draining';
    // The cloud's own refusals have their own backoffs, and say nothing of the workload.
    const isTheClouds = status?.interrupted === true || (isOver && status?.providerID === undefined);
    return spec?.reason === 'PendingPods' && !isTheClouds && managed.createdAt >= from;
  });
  for (const managed of forPods.sort((a, b) => a.createdAt - b.createdAt)) {
    const pods = (managed.nodeClaim!.spec.pods ?? []).flatMap((name) => fleet.cluster.pods.get(name) ?? []);
    // A StatefulSet's pod comes back under the name of one that has run.
    const waiting = pods.filter(
      (pod) => pod.createdAt <= managed.createdAt && pod.boundAt < managed.createdAt,
    );
    for (const workload of new Set(waiting.map(workloadOf))) memo(machines, workload, () => []).push(managed);
  }
  return machines;
}

/** `machines` are oldest first. */
export function roundsOf(machines: readonly ManagedNode[]): ManagedNode[][] {
  const rounds: ManagedNode[][] = [];
  const named = new Set<string>();
  machines.forEach((managed, at) => {
    const pods = managed.nodeClaim?.spec.pods ?? [];
    const isLater = at === 0 || managed.createdAt - machines[at - 1]!.createdAt > oneRoundMs;
    // One pass plans a pod once.
    if (isLater || pods.some((pod) => named.has(pod))) {
      rounds.push([]);
      named.clear();
    }
    for (const pod of pods) named.add(pod);
    rounds.at(-1)!.push(managed);
  });
  return rounds;
}

/** `needy` are the pods that no node takes, of those that exist or boot. Brings their workloads' records up to date. */
export function reviewWaste(pass: Deciding<SchedulingView>, needy: readonly PodInfo[]): WasteReview {
  const { fleet, clock, abandoned, decisions } = pass;
  const held = new Map<PodInfo, WorkloadHold>();
  const retrying = new Map<PodInfo, readonly string[]>();
  if (needy.length === 0 || fleet.mode === 'forecast') return { held, retrying };
  const needyOf = groupBy(needy, ({ pod }) => workloadOf(pod));
  const byWorkload = machinesByWorkload(pass, [...needyOf.keys()]);
  for (const [workload, podInfos] of needyOf) {
    let waste = decisions.memory.wasted[workload];
    if (!waste && !byWorkload.has(workload)) continue;
    const lastRanAt = ranAt(fleet, workload);
    const since = Math.max(waste?.at ?? 0, lastRanAt);
    const rounds = roundsOf((byWorkload.get(workload) ?? []).filter(({ createdAt }) => createdAt > since));
    const needing = new Set(podInfos.map(({ pod }) => pod.name));
    const isInVain = (managed: ManagedNode): boolean =>
      (managed.node !== undefined || abandoned.has(managed) || managed.phase === 'draining') &&
      managed.nodeClaim!.spec.pods!.some((name) => needing.has(name));
    const ended = rounds.splice(0, rounds.findLastIndex((round) => round.some(isInVain)) + 1);
    const inVain = ended.flat().filter(isInVain);
    if (inVain.length > 0) {
      // One machine stands for each pool's part of a round, so that the list counts rounds.
      const tried = ended.flatMap((round) =>
        [...groupBy(round.filter(isInVain), ({ pool }) => pool)].map(([pool, [first]]) =>
          tryOf(pool, first!.offering),
        ),
      );
      waste = decisions.memory.wasted[workload] = {
        rounds: (waste?.rounds ?? 0) + ended.length,
        at: ended.flat().at(-1)!.createdAt,
        tried: [...(waste?.tried ?? []), ...tried].slice(-mostTriesKept),
        message: mismatchOf(pass, inVain.at(-1)!).slice(0, longestMessage),
      };
    }
    // A workload that has pods running may grow as fast as it likes.
    const booting = lastRanAt > 0 && !waste ? [] : rounds;
    const last = booting.at(-1)?.at(-1)?.createdAt ?? waste?.at ?? 0;
    const drawn = (waste?.rounds ?? 0) + booting.length;
    const until = pauseEnds({ rounds: drawn, at: last });
    const pools = [
      ...(waste?.tried ?? []).map((it) => it.split(' ')[0]!),
      ...booting.flat().map((it) => it.pool),
    ];
    const hold: WorkloadHold = {
      workload,
      until,
      pools: [...new Set(pools)].sort(),
      message: waste
        ? `has drawn ${drawn} rounds of nodes and run on none, so it gets no other before ${new Date(until).toISOString()}: ${waste.message}`
        : `has ${drawn} rounds of nodes booting, and gets more once one of its pods runs, or after ${formatDuration(until - last)}`,
    };
    for (const podInfo of podInfos) {
      // A pod that has lost its node since may well be able to run, as its siblings do.
      const { node, createdAt } = podInfo.pod;
      const waitsSince = node ? (fleet.cluster.nodes.get(node)?.draining?.since ?? Infinity) : createdAt;
      if (!clock.reached(until) && (lastRanAt === 0 || waitsSince <= last)) held.set(podInfo, hold);
      else if (waste) retrying.set(podInfo, waste.tried);
    }
  }
  return { held, retrying };
}

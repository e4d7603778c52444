// Keeps the record of each trial: its nodes, its workloads, how those did before, and its incidents.
import { byKey, type Baseline, type Evidence, type TrialRecord } from '../../../crds/index.js';
import { kindOfWork } from '../../snapshot/completion.js';
import { clockSkewMs } from '../../snapshot/metadata.js';
import { tooManyDown } from '../fleet/health.js';
import { isMigrating, type Fleet, type FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isReady, workloadsOn } from '../fleet/pods.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { conclusionOn, trialId } from '../fleet/proof.js';
import { isForRunningPods, isOfTarget } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import { describeAnalysis, withAnswers } from './analysis.js';
import { Comparison, latelyMs } from './comparison.js';
import { describeIncident, incidentsOf, isOfNode, podsByWorkload } from './incidents.js';

/** These keep a record far below the size of a ConfigMap. */
const mostListed = 20;
const mostBaselines = 500;

export const isUnderTrial = (managed: ManagedNode, pool: Pool, architecture: string): boolean =>
  managed.pool === pool.name &&
  managed.architecture === architecture &&
  !managed.isForeign &&
  isOfTarget(managed, pool);

/** Each architecture that the pool's target has a node of, or had a trial on in the last pass. */
export function architecturesOf(fleet: Fleet, pool: Pool): string[] {
  const prefix = trialId(pool, '');
  const recorded = Object.keys(fleet.cluster.memory.trials).filter((id) => id.startsWith(prefix));
  const running = fleet.nodesOf(pool).flatMap((it) => (isOfTarget(it, pool) ? it.architecture : []));
  return [...new Set([...running, ...recorded.map((id) => id.slice(prefix.length))])].sort();
}

/** A retry, an undo or a new activation starts the trial afresh. */
export function lastRecordOf({ cluster }: Fleet, pool: Pool, architecture: string): TrialRecord | undefined {
  const record = cluster.memory.trials[trialId(pool, architecture)];
  return record && record.since >= restartedAt(pool) ? record : undefined;
}

export const evidenceOf = (record: TrialRecord): Evidence => ({
  since: record.since,
  nodes: record.nodes,
  workloads: record.workloads,
  seen: [...record.incidents.slice(0, mostListed).map(describeIncident), ...describeAnalysis(record)],
});

/** Call it before moves are forgotten, as they say how their workloads did before. */
export function gatherEvidence(pass: Deciding<FleetView>, pool: Pool): void {
  const { fleet, clock, decisions } = pass;
  if (!pool.target || pool.deleting) return;
  for (const architecture of architecturesOf(fleet, pool)) {
    const last = lastRecordOf(fleet, pool, architecture);
    const conclusion = conclusionOn(pool, pool.target, architecture);
    const isLaterWave =
      conclusion?.result === 'Good' && last !== undefined && expectsMorePods(fleet, pool, last);
    if (conclusion && !isLaterWave) continue;
    const nodes = fleet.nodesOf(pool).filter((it) => isUnderTrial(it, pool, architecture));
    const since = Math.max(
      restartedAt(pool),
      Math.min(clock.now, ...nodes.map(({ createdAt }) => createdAt)),
    );
    const start = last ?? {
      since,
      nodes: [],
      workloads: [],
      hasCanary: false,
      sources: [],
      before: {},
      incidents: [],
    };
    const id = trialId(pool, architecture);
    const record = withAnswers(pass, pool, id, updated(pass, pool, architecture, nodes, start, isLaterWave));
    if (nodes.length + record.incidents.length + Object.keys(record.before).length > 0 || isLaterWave)
      decisions.memory.trials[id] = record;
  }
}

/** From the pool's old nodes, or from those of a pool that is being deleted or replaced. */
function expectsMorePods(fleet: Fleet, pool: Pool, { before, sources }: TrialRecord): boolean {
  return (
    isRolling(fleet, pool) ||
    isMigrating(fleet, pool) ||
    sources.some((name) => fleet.pools.get(name)?.deleting) ||
    Object.keys(before).length > 0
  );
}

export const isRolling = (fleet: Fleet, pool: Pool): boolean =>
  pool.lastGood !== undefined && fleet.nodesOf(pool).some((it) => !isOfTarget(it, pool));

function updated(
  view: FleetView,
  pool: Pool,
  architecture: string,
  all: readonly ManagedNode[],
  last: TrialRecord,
  isLaterWave: boolean,
): TrialRecord {
  const { fleet, clock } = view;
  const id = trialId(pool, architecture);
  const nodes = all.filter(({ node, nodeClaim }) => node && !nodeClaim?.status.interrupted);
  const here = podsByWorkload(view, nodes);
  const before = { ...(!pool.verdict && jobsBefore(view, pool)), ...last.before };
  let hasCanary = last.hasCanary || all.some((it) => isForRunningPods(it) && !replacesItsLike(fleet, it));
  const sources = new Set(last.sources);
  for (const { pool: source, reason, owners, restarts, unsteady, trials, at } of fleet.cluster.memory.moves) {
    const isCanary = trials?.includes(id) ?? false;
    if (isCanary) sources.add(source);
    if (isLaterWave && (source === pool.name ? reason !== 'Drifted' : !sources.has(source))) continue;
    for (const [owner, ready] of Object.entries(owners)) {
      const hasLanded = here.get(owner)?.some(({ createdAt }) => createdAt >= at - clockSkewMs) ?? false;
      if (at < restartedAt(pool) || !(hasLanded || (isCanary && source === pool.name))) continue;
      hasCanary ||= isCanary;
      // The first counts stand, as later ones may show what the trial itself has done to the workload.
      const first = {
        ready,
        restarts: restarts?.[owner] ?? 0,
        isUnsteady: unsteady?.includes(owner) ?? false,
      };
      before[owner] = {
        ...(before[owner] ?? first),
        isUnsteady: first.isUnsteady || (before[owner]?.isUnsteady ?? false),
        at: Math.max(at, before[owner]?.at ?? 0),
      };
    }
  }
  // After the proof, only the workloads that have just moved are watched, and those for as long as they are in trouble.
  const isInTrouble = (workload: string): boolean =>
    last.incidents.some(({ subject, at }) => subject === workload && clock.now < at + latelyMs);
  const watched = Object.entries(before)
    .filter(
      ([workload, { at }]) => !isLaterWave || isInTrouble(workload) || !clock.reached(at + 2 * latelyMs),
    )
    .sort((a, b) => b[1].at - a[1].at || byKey(a, b))
    .slice(0, mostBaselines);
  const completed = nodes.flatMap(({ name }) =>
    (fleet.cluster.finishedPods.get(name) ?? []).flatMap((pod) =>
      pod.outcome === 'Completed' ? pod.workload : [],
    ),
  );
  const healthy = [...here].flatMap(([workload, pods]) =>
    pods.some((pod) => pod.role === 'workload' && isReady(pod)) ? workload : [],
  );
  const listed = (known: readonly string[], more: string[]): string[] =>
    [...new Set([...known, ...more.sort()])].slice(0, mostListed);
  const record: TrialRecord = {
    ...last,
    nodes: listed(
      last.nodes,
      nodes.map(({ name }) => name),
    ),
    workloads: listed(last.workloads, [...healthy, ...completed]),
    hasCanary,
    sources: [...sources].sort().slice(0, mostListed),
    before: Object.fromEntries(watched.sort(byKey)),
  };
  // While the other nodes are down too, the trial's are not to blame.
  if (fleet.mode === 'forecast' || tooManyDown(fleet, pool)) return record;
  const comparison = new Comparison(view, (it) => isUnderTrial(it, pool, architecture));
  const incidents = incidentsOf(view, { pool, record, nodes, comparison });
  // Trouble elsewhere is noted too, as the pods that show it may go before the verdict.
  const baselines = Object.entries(record.before).map(([workload, baseline]): [string, Baseline] => {
    const { pods, isUnsteady } = comparison.of(workload);
    return [workload, isUnsteady && pods.length > 0 ? { ...baseline, isUnsteady } : baseline];
  });
  return {
    ...record,
    before: Object.fromEntries(baselines),
    incidents: incidents.filter((it) => !isLaterWave || (!isOfNode(it) && it.subject in record.before)),
  };
}

/** Pods that move between nodes of one revision and architecture risk nothing new. */
function replacesItsLike(fleet: Fleet, { nodeClaim, pool, revision, architecture }: ManagedNode): boolean {
  return (nodeClaim?.spec.replaces ?? []).every((name) => {
    const old = fleet.node(name);
    return (
      !old ||
      (old.pool === pool && !old.isForeign && old.revision === revision && old.architecture === architecture)
    );
  });
}

/** Jobs are not moved, and their pods go with their nodes, so it is noted here how they did on those that a roll replaces. */
function jobsBefore(view: FleetView, pool: Pool): Record<string, Baseline> {
  const { fleet } = view;
  const { pods, finishedPods } = fleet.cluster;
  const before: Record<string, Baseline> = {};
  if (pods.runningToCompletion().size + finishedPods.size === 0) return before;
  const comparison = new Comparison(view);
  const at = restartedAt(pool);
  for (const managed of fleet.disruptableOf(pool).filter((it) => it.isForeign ?? !isOfTarget(it, pool))) {
    for (const { workload, outcome } of finishedPods.get(managed.name) ?? [])
      if (outcome === 'Failed' && comparison.of(workload).isUnsteady)
        before[workload] = { ready: 0, restarts: 0, isUnsteady: true, at };
    for (const pod of workloadsOn(fleet, managed))
      if (pod.runsToCompletion && isReady(pod))
        before[kindOfWork(pod)!] ??= { ready: 1, restarts: 0, isUnsteady: false, at };
  }
  return before;
}

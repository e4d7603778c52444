// A trial proves a pool's target on one architecture. It begins with the first node, whatever that was launched for.
import { parseDuration, type TrialRecord } from '../../../crds/index.js';
import { kindOfWork } from '../../snapshot/completion.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isReady, workloadsOn } from '../fleet/pods.js';
import { skipsCanary, type Pool } from '../fleet/pools.js';
import { architecturesWith, conclusionOn, trialId } from '../fleet/proof.js';
import { isOfTarget, isOnTrial } from '../fleet/roles.js';
import { describeAnalysis, hasPassedSince } from './analysis.js';
import { findingsOf, shouldBeReady, type Finding } from './checks.js';
import { Comparison } from './comparison.js';
import { architecturesOf, isRolling, isUnderTrial } from './evidence.js';
import { tooOften, type Observed } from './incidents.js';

/**
 * - `canary`: there is something to go back to, or running pods have been staked on it. Any finding can fail it.
 * - `first`: it is all that the pool has, and has only served pending pods. Failing it would leave those with nothing,
 *   so it fails only if no workload runs on it.
 * - `laterWaves`: it has passed, and the workloads that go on to move to it are still watched.
 */
export type TrialKind = 'canary' | 'first' | 'laterWaves';

export interface Trial {
  readonly id: string;
  readonly architecture: string;
  readonly kind: TrialKind;
  readonly record: TrialRecord;
  /** Its nodes that are in service. */
  readonly open: readonly ManagedNode[];
  /** Those that hold a pod which is healthy, was, or should be. Each takes up one of `rollout.canary`. */
  readonly holding: readonly ManagedNode[];
  /** Those that have held healthy pods for the soak, after which the pool's analysis has passed. */
  readonly soaked: readonly ManagedNode[];
  readonly findings: readonly Finding[];
  /** For each open node whose pods are Ready but prove nothing, why they do not. */
  readonly doubts: ReadonlyMap<ManagedNode, string>;
}

/** The pool's trials that have not ended, from the records that this pass has brought up to date. */
export function trialsOf(view: FleetView, pool: Pool): Trial[] {
  const { fleet, decisions } = view;
  const isForecast = fleet.mode === 'forecast';
  if (!Object.keys(decisions.memory.trials).some((id) => id.startsWith(trialId(pool, '')))) return [];
  return architecturesOf(fleet, pool).flatMap((architecture): Trial[] => {
    const id = trialId(pool, architecture);
    const record = decisions.memory.trials[id];
    const conclusion = conclusionOn(pool, pool.target, architecture);
    if (!record || conclusion?.result === 'Failed') return [];
    const isOwn = (managed: ManagedNode): boolean => isUnderTrial(managed, pool, architecture);
    // A machine that the cloud is taking back says nothing about its revision.
    const nodes = fleet
      .nodesOf(pool)
      .filter((it) => isOwn(it) && it.node && !it.nodeClaim?.status.interrupted);
    const observed = { pool, record, nodes, comparison: new Comparison(view, isOwn) };
    const open = nodes.filter(({ phase }) => phase === 'open');
    const doubts = new Map<ManagedNode, string>();
    for (const managed of conclusion ? [] : open) {
      const doubt = doubtOf(view, observed, managed);
      if (doubt) doubts.set(managed, doubt);
    }
    const holding = conclusion
      ? []
      : open.filter((it) => !doubts.has(it) && holdsEvidence(view, observed, it));
    const hasFallback = pool.lastGood !== undefined || architecturesWith(pool.verdict, 'Good').length > 0;
    const isCanary = isOnTrial(fleet, pool) || record.hasCanary || (hasFallback && holding.length > 0);
    const kind = conclusion ? 'laterWaves' : isCanary && !skipsCanary(pool) ? 'canary' : 'first';
    const hasSoaked = (at: number): boolean =>
      view.clock.reached(at) && hasPassedSince(view, pool, record, at);
    const soaked = holding.filter((it) => isForecast || hasSoaked(soakedAt(view, observed, it)));
    const findings = isForecast
      ? []
      : findingsOf(view, observed).flatMap(weighing(view, observed, kind, open));
    return [{ id, architecture, kind, record, open, holding, soaked, findings, doubts }];
  });
}

/** Leaves out the findings that do not bear on this kind of trial, and keeps others from failing it. */
function weighing(
  { fleet, clock }: FleetView,
  { pool, record, comparison }: Observed,
  kind: TrialKind,
  open: readonly ManagedNode[],
): (finding: Finding) => Finding[] {
  return (finding) => {
    const { workload } = finding;
    if (kind === 'canary') return [finding];
    const heldUp = clock.reached(finding.endsAt ?? Infinity) ? [] : [{ ...finding, failsAt: Infinity }];
    if (kind === 'first' && finding.reason === 'DaemonsFail') return heldUp;
    if (workload === undefined || (kind === 'laterWaves' && !(workload in record.before))) return [];
    // A failure now would roll back many nodes, so it takes old ones of the pool on which the workload is healthy at this moment.
    const isSure =
      kind === 'laterWaves'
        ? isRolling(fleet, pool) && comparison.of(workload).isHealthy
        : !open.some((it) => workloadsOn(fleet, it).some((pod) => isReady(pod) && !pod.restarts));
    return isSure && !skipsCanary(pool) ? [finding] : heldUp;
  };
}

function completionsOn({ fleet }: FleetView, { name }: ManagedNode): number[] {
  const finished = fleet.cluster.finishedPods.get(name) ?? [];
  return finished.flatMap(({ outcome, startedAt }) => (outcome === 'Completed' ? startedAt : []));
}

function holdsEvidence(view: FleetView, observed: Observed, managed: ManagedNode): boolean {
  const isExpected = (workload: string | undefined): boolean =>
    workload !== undefined &&
    ((observed.record.before[workload]?.ready ?? 0) > 0 || shouldBeReady(view, observed, workload));
  return (
    workloadsOn(view.fleet, managed).some((pod) => isReady(pod) || isExpected(kindOfWork(pod))) ||
    completionsOn(view, managed).length > 0
  );
}

/** Whether Ready pods have yet to move off the pool's old nodes, or off a deleted pool that has staked some on it. */
function haveOthersToCome({ fleet }: FleetView, { pool, record }: Observed): boolean {
  const sources = record.sources.flatMap((name) => fleet.pools.get(name) ?? []).filter((it) => it.deleting);
  const old = fleet.nodesOf(pool).filter((it) => !isOfTarget(it, pool));
  return [...old, ...sources.flatMap((it) => fleet.nodesOf(it))].some((it) =>
    workloadsOn(fleet, it).some(isReady),
  );
}

/**
 * The pod crashed on the trial's node, and nothing shows whose fault that was. It may only have got over it, as later
 * ones would not. So it proves nothing while there are other pods to make the trial with.
 */
function isInDoubt(view: FleetView, observed: Observed, pod: PodRecord): boolean {
  if (!pod.restarts) return false;
  const { record, comparison } = observed;
  const workload = kindOfWork(pod) ?? '';
  return (
    pod.restarts.count - comparison.of(workload).restarts >= tooOften.Restarted &&
    !(workload in record.before) &&
    !comparison.hasOwnFault(workload, undefined) &&
    !comparison.blamesNodes(workload, undefined) &&
    haveOthersToCome(view, observed)
  );
}

/** Says why none of the node's pods proves anything, if so. A retry forgets crashes, which leaves the same doubt. */
function doubtOf(view: FleetView, observed: Observed, managed: ManagedNode): string | undefined {
  const pods = workloadsOn(view.fleet, managed);
  if (!pods.some(({ restarts }) => restarts)) return undefined;
  if (pods.every(({ boundAt }) => boundAt < observed.pool.retryAt) && haveOthersToCome(view, observed))
    return 'restarted there before the retry';
  const evidence = pods.filter((pod) => isReady(pod) || !pod.runsToCompletion);
  return evidence.length > 0 && evidence.every((pod) => isInDoubt(view, observed, pod))
    ? 'restarted there and have no others to be compared with'
    : undefined;
}

/** However often pods come and go, the one that a node passes with has been Ready for this long, or for the soak. */
const shortestStayMs = 60_000;

function soakedAt(view: FleetView, observed: Observed, managed: ManagedNode): number {
  const { pool, comparison } = observed;
  const { fleet } = view;
  const { name, node } = managed;
  // A retry forgets what went wrong before it, so the time before it proves nothing either.
  const watchedSince = Math.max(managed.openedAt ?? 0, pool.retryAt);
  const soak = parseDuration(pool.spec.rollout.soak);
  const hasFailingDaemon = [...fleet.cluster.pods.on(name)].some(
    (pod) => pod.role === 'daemon' && pod.crashing && comparison.of(pod.owner ?? '').isHealthy,
  );
  if (!node!.ready || node!.pressure || hasFailingDaemon) return Infinity;
  const readySince = Math.min(
    ...workloadsOn(fleet, managed).flatMap((pod) =>
      isReady(pod) && !isInDoubt(view, observed, pod) ? pod.readySince! : [],
    ),
  );
  // Under frequent releases no pod may last the soak. A node whose pods come and go passes after three soaks.
  const podsComeAndGo = readySince < Infinity && fleet.cluster.lastPodLeftAt.has(name);
  const healthySince = Math.min(readySince, ...completionsOn(view, managed));
  return Math.min(
    Math.max(watchedSince, healthySince) + soak,
    podsComeAndGo ? Math.max(watchedSince + 3 * soak, readySince + Math.min(soak, shortestStayMs)) : Infinity,
  );
}

/** What the trial waits for. */
export function describeTrial(
  view: FleetView,
  pool: Pool,
  { findings, open, holding, record, doubts }: Trial,
): string {
  const trouble = findings.find(({ isStarting }) => !isStarting);
  const message = trouble?.message ?? describeAnalysis(record)[0];
  if (message !== undefined) return message;
  const [doubt] = holding.length === 0 ? doubts : [];
  if (doubt)
    return `pods on ${doubt[0].name} ${doubt[1]}, so others must prove it; let an old node go, or delete those pods`;
  const soak = parseDuration(pool.spec.rollout.soak);
  const [first] = open;
  return first && holding.length === 0 && view.clock.reached(first.openedAt! + Math.max(soak, 60_000))
    ? `no workload pod has been healthy on ${first.name}, so nothing can prove it; run one there, or run \`poolwright rollout retry ${pool.name}\``
    : `a canary must hold Ready pods for ${pool.spec.rollout.soak}`;
}

// What is wrong with a trial's nodes. To add a check, write a function and put it in the list.
import { parseDuration, type Incident } from '../../../crds/index.js';
import { byName } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { ailmentOf, tooManyUnhealthy } from '../fleet/health.js';
import type { FleetView } from '../fleet/index.js';
import { isReady } from '../fleet/pods.js';
import { restartedAt } from '../fleet/pools.js';
import { analysisFindings } from './analysis.js';
import { isCommon } from './comparison.js';
import { describeIncident, isOfNode, podsByWorkload, type Observed } from './incidents.js';
import { readyCount, slowStartOf } from './moved-pods.js';

/** It holds up a good verdict now, and fails the trial if it lasts until `failsAt`. */
export interface Finding {
  readonly reason: string;
  readonly message: string;
  readonly failsAt: number;
  /** Absent if it is about a node or its daemons. */
  readonly workload?: string;
  /** Where it cannot fail the trial, it holds it up only until then. */
  readonly endsAt?: number;
  /** Nothing has gone wrong yet: a pod is still starting. */
  readonly isStarting?: boolean;
}

type Check = (view: FleetView, observed: Observed) => Finding[];

/** How long trouble has to show on other nodes too, before the trial's are failed for it. */
const longestDoubtMs = 60_000;

const nodesAreReady: Check = (_, { pool, nodes }) =>
  nodes
    .filter(({ phase, node }) => phase === 'open' && !node!.ready)
    .map(({ name, node }) => {
      const { readyChangedAt } = node!;
      // No later than it is replaced as unhealthy, or it would leave no verdict and the next canary would follow.
      const failsAt = Math.min(
        Math.max(readyChangedAt, restartedAt(pool)) + parseDuration(pool.spec.rollout.soak),
        readyChangedAt + parseDuration(pool.spec.disruption.unhealthyAfter),
      );
      return { reason: 'NodeNotReady', message: `${name} stopped being Ready`, failsAt };
    });

const nodesAreWell: Check = ({ fleet }, { pool, nodes }) =>
  nodes.flatMap((managed) => {
    const ailment = managed.phase === 'open' ? ailmentOf(fleet, managed) : undefined;
    if (!ailment) return [];
    const { condition, since, after } = ailment;
    const soakEndsAt = Math.max(since, restartedAt(pool)) + parseDuration(pool.spec.rollout.soak);
    // While the other nodes are unhealthy too, the canary is not to blame. Nor has it shown itself to be the cure.
    const failsAt = tooManyUnhealthy(fleet, pool) ? Infinity : Math.min(soakEndsAt, since + after);
    return { reason: 'NodeNotReady', message: `${managed.name} has ${condition}`, failsAt };
  });

/** Whether the workload's pods that are not Ready would be so on another node. */
export function shouldBeReady(
  { fleet }: FleetView,
  { record, comparison }: Observed,
  workload: string,
): boolean {
  const before = record.before[workload];
  if (!comparison.blamesNodes(workload, before)) return false;
  // After a scale-up the count may not drop, so healthy siblings count too.
  const { pods } = comparison.of(workload);
  return (
    readyCount(fleet.cluster, workload) < (before?.ready ?? 0) ||
    (pods.length > 0 && pods.every(isReady) && !workload.startsWith('StatefulSet/'))
  );
}

const podsAreReady: Check = (view, observed) => {
  const { pool, nodes } = observed;
  const soak = parseDuration(pool.spec.rollout.soak);
  const slowStart = slowStartOf(pool);
  // A Job's pod need never be Ready, and a daemon that the gate does not wait for need not be so soon.
  const isAwaited = (pod: PodRecord): boolean =>
    !isReady(pod) && (pod.crashing || (pod.role === 'workload' && !pod.runsToCompletion));
  return [...podsByWorkload(view, nodes)].flatMap(([workload, pods]) => {
    const unready = pods.filter(isAwaited);
    if (!isCommon(unready.length, pods.length) || !shouldBeReady(view, observed, workload)) return [];
    return unready.sort(byName).map(({ name, node = '', role, crashing, boundAt, lostReadinessAt = 0 }) => {
      const { readyChangedAt } = view.fleet.cluster.nodes.get(node)!;
      const since = Math.max(boundAt, lostReadinessAt, readyChangedAt, restartedAt(pool));
      return {
        ...(role === 'workload' ? { reason: 'PodsFail', workload } : { reason: 'DaemonsFail' }),
        message: `${name} ${crashing ? 'keeps crashing' : 'is not Ready'} on ${node}, though its workload was healthy before`,
        failsAt: since + (crashing ? soak : slowStart),
        isStarting: !crashing && lostReadinessAt === 0,
      };
    });
  });
};

function reasonOf({ type, subject }: Incident): string {
  if (type === 'Pressure' || type === 'Evicted') return 'NodePressure';
  if (type === 'NodeNotReady') return type;
  return subject.startsWith('DaemonSet/') ? 'DaemonsFail' : 'PodsFail';
}

/** An incident that is not repeated costs one more soak. */
const noIncidents: Check = ({ clock }, { pool, record }) => {
  const soak = parseDuration(pool.spec.rollout.soak);
  return record.incidents
    .filter(({ at, excessiveAt }) => excessiveAt !== undefined || !clock.reached(at + soak))
    .map((incident) => ({
      reason: reasonOf(incident),
      message: describeIncident(incident),
      failsAt: (incident.excessiveAt ?? Infinity) + Math.min(soak, longestDoubtMs),
      endsAt: incident.at + soak,
      workload: isOfNode(incident) ? undefined : incident.subject,
    }));
};

const analysisPasses: Check = (_, { pool, record }) => analysisFindings(pool, record);

const checks: readonly Check[] = [nodesAreReady, nodesAreWell, noIncidents, podsAreReady, analysisPasses];

export const findingsOf = (view: FleetView, observed: Observed): Finding[] =>
  checks.flatMap((check) => check(view, observed));

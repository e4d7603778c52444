// What goes wrong on a trial's nodes. Pods and nodes come and go, so each pass adds what it sees to the trial's record.
import type { Incident, TrialRecord } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import { kindOfWork } from '../../snapshot/completion.js';
import { compareText } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { type Comparison, isCommon, isTroubled, latelyMs } from './comparison.js';

/** How often each must happen to fail a trial. */
export const tooOften: Readonly<Record<Incident['type'], number>> = {
  Restarted: 3,
  LostReadiness: 3,
  Evicted: 1,
  Failed: 3,
  Pressure: 1,
  NodeNotReady: 3,
};
const mostIncidents = 50;
/** Replicas that fail within this time of each other have one cause, and count once. */
const oneOccasionMs = 5000;

/** `count` is how often it is known to have happened, if the pod or node itself tells. */
type Sighting = Omit<Incident, 'excessiveAt'>;

export interface Observed {
  readonly pool: Pool;
  readonly record: TrialRecord;
  /** The trial's nodes that have joined, and that the cloud is not taking back. */
  readonly nodes: readonly ManagedNode[];
  readonly comparison: Comparison;
}

export const isOfNode = ({ type, subject }: Pick<Incident, 'type' | 'subject'>): boolean =>
  type === 'Pressure' || type === 'NodeNotReady' || subject.startsWith('DaemonSet/');

/** The pods on those of the nodes that are Ready, by workload or DaemonSet. */
export function podsByWorkload(
  { fleet }: FleetView,
  nodes: readonly ManagedNode[],
): Map<string, PodRecord[]> {
  const pods = nodes.flatMap(({ name, node }) => (node!.ready ? [...fleet.cluster.pods.on(name)] : []));
  const groups = groupBy(pods, (pod) =>
    pod.terminating || pod.role === 'static' ? '' : (kindOfWork(pod) ?? ''),
  );
  groups.delete('');
  return groups;
}

function ofRunningPods(view: FleetView, { record, nodes, comparison }: Observed): Sighting[] {
  // Shorter than the time for which trouble elsewhere excuses it, or the same crash would count once that has passed.
  const since = Math.max(record.since - 1000, view.clock.now - latelyMs / 2);
  return [...podsByWorkload(view, nodes)].flatMap(([subject, pods]) => {
    const troubled = pods.filter((pod) => isTroubled(view, pod));
    if (!isCommon(troubled.length, pods.length)) return [];
    const usual = Math.max(record.before[subject]?.restarts ?? 0, comparison.of(subject).restarts);
    return troubled.flatMap(({ node = '', restarts, lostReadinessAt = 0, crashing }): Sighting[] => {
      const { count = 0, at = 0 } = restarts ?? {};
      if (count > usual && at >= since)
        return [{ type: 'Restarted', subject, node, at, count: count - usual }];
      const isFromCrash = crashing || Math.abs(lostReadinessAt - at) < 60_000;
      return lostReadinessAt >= since && !isFromCrash
        ? [{ type: 'LostReadiness', subject, node, at: lostReadinessAt, count: 1 }]
        : [];
    });
  });
}

function ofFinishedPods({ fleet }: FleetView, { record, nodes }: Observed): Sighting[] {
  const finished = nodes.flatMap(({ name: node }) =>
    (fleet.cluster.finishedPods.get(node) ?? []).flatMap((pod) =>
      pod.at >= record.since - 1000 ? { ...pod, node } : [],
    ),
  );
  return [...groupBy(finished, ({ workload }) => workload)].flatMap(([subject, pods]) =>
    (['Evicted', 'Failed'] as const).flatMap((type) => {
      const alike = pods.filter(({ outcome }) => outcome === type);
      // Jobs fail for reasons of their own, so they count only while none of their kind completes here.
      if (
        type === 'Failed' &&
        record.workloads.includes(subject) &&
        pods.some((it) => it.outcome === 'Completed')
      )
        return [];
      return alike.map(({ node, at }) => ({
        type,
        subject,
        node,
        at,
        count: type === 'Evicted' ? alike.length : 1,
      }));
    }),
  );
}

function ofNodes({ record, nodes }: Observed): Sighting[] {
  return nodes.flatMap(({ name, node, openedAt }): Sighting[] => {
    const { pressure = [], ready, readyChangedAt: at } = node!;
    const isDown = !ready && openedAt !== undefined && at >= record.since;
    return [
      ...pressure.map(({ type, since }) => ({
        type: 'Pressure' as const,
        subject: type,
        node: name,
        at: since,
        count: 1,
      })),
      ...(isDown ? [{ type: 'NodeNotReady' as const, subject: 'Ready', node: name, at, count: 1 }] : []),
    ];
  });
}

/** Whether the same happens away from the trial. The incident is then forgotten. */
function isExcused({ fleet }: FleetView, observed: Observed, { type, subject, node }: Sighting): boolean {
  const { pool, record, comparison } = observed;
  if (type === 'NodeNotReady') return false;
  const isOwnFault = (workload: string): boolean => comparison.hasOwnFault(workload, record.before[workload]);
  if (type !== 'Pressure') return isOwnFault(subject);
  const others = fleet.disruptableOf(pool).filter(({ name }) => comparison.isComparable(name));
  const pressed = others.filter((it) => it.node!.pressure?.some((each) => each.type === subject));
  const evicted = (fleet.cluster.finishedPods.get(node) ?? []).filter(({ outcome }) => outcome === 'Evicted');
  return (
    isCommon(pressed.length, others.length) ||
    (evicted.length > 0 && evicted.every(({ workload }) => isOwnFault(workload)))
  );
}

/** The record's incidents, with those that show now and without those that have turned out not to be the nodes' fault. */
export function incidentsOf(view: FleetView, observed: Observed): Incident[] {
  const { record, comparison } = observed;
  const keyOf = ({ type, subject }: Sighting): string => `${type} ${subject}`;
  const incidents = new Map(record.incidents.map((incident) => [keyOf(incident), incident]));
  const sightings = [...ofRunningPods(view, observed), ...ofFinishedPods(view, observed)]
    .filter(({ subject }) => comparison.blamesNodes(subject, record.before[subject]))
    .concat(ofNodes(observed))
    .sort((a, b) => a.at - b.at || compareText(a.node, b.node) || a.count - b.count);
  for (const sighting of sightings) {
    const last = incidents.get(keyOf(sighting));
    const isNew = !last || sighting.at > last.at + oneOccasionMs;
    const count = Math.max(sighting.count, (last?.count ?? 0) + Number(isNew));
    const excessiveAt = last?.excessiveAt ?? (count >= tooOften[sighting.type] ? view.clock.now : undefined);
    incidents.set(keyOf(sighting), {
      ...(isNew ? sighting : last),
      count,
      ...(excessiveAt && { excessiveAt }),
    });
  }
  return (
    [...incidents.values()]
      // One that was too much, and has not failed the trial by now, cannot.
      .filter(
        ({ excessiveAt, at }) =>
          excessiveAt === undefined || view.clock.now < Math.max(at, excessiveAt) + latelyMs,
      )
      .filter((incident) => !isExcused(view, observed, incident))
      .sort((a, b) => b.count - a.count || compareText(keyOf(a), keyOf(b)))
      .slice(0, mostIncidents)
  );
}

export function describeIncident({ type, subject, node, count }: Incident): string {
  const times = count === 1 ? 'once' : `${count} times`;
  const told = {
    Restarted: `pods of ${subject} restarted ${times} on ${node}`,
    LostReadiness: `pods of ${subject} stopped being Ready ${times} on ${node}`,
    Evicted: `the kubelet of ${node} evicted ${count} of the pods of ${subject}`,
    Failed: `pods of ${subject} failed ${times} on ${node}`,
    Pressure: `${node} came under ${subject}`,
    NodeNotReady: `${node} stopped being Ready ${times}`,
  };
  return told[type];
}

// Whose pods a forecast evicts, and what that puts at risk.
import type { Cluster, Snapshot } from '../../snapshot/cluster.js';
import { groupBy } from '../../snapshot/collections.js';
import { handOverLookups, handOverOf } from '../../snapshot/hand-over.js';
import { compareText } from '../../snapshot/metadata.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { workloadTitleOf } from '../../snapshot/owner.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { capacityTypeOf } from '../../cloud/planning/index.js';
import type { DisruptionView } from '../disruption/index.js';
import { architectureOf } from '../fleet/nodes.js';
import { isExposed, isReplica } from '../scheduling/replicas.js';
import { workloadNotes, type Removal, type Workload, type WorkloadNote } from '../types.js';

const nodeOf = ({ pods, nodes }: Cluster, { name }: PodRecord): NodeRecord | undefined =>
  nodes.get(pods.get(name)?.node ?? '');

const isSpot = (node: NodeRecord): boolean => capacityTypeOf(node.labels) === 'spot';

const holdsState = ({ kind }: Workload): number => Number(kind === 'StatefulSet');

/** A comment shows only the first few workloads, so StatefulSets lead, and then those with the most pods evicted. */
export const byConcern = (a: Workload, b: Workload): number =>
  holdsState(b) - holdsState(a) || b.restarted - a.restarted;

/** `end` is the view of the settled cluster. */
export function workloadsOf(
  { cluster: before }: Snapshot,
  end: DisruptionView,
  removals: readonly Removal[],
): Workload[] {
  const evicted = new Set(removals.flatMap(({ pods = [] }) => pods));
  if (evicted.size === 0) return [];
  const after = end.fleet.cluster;
  const lookups = handOverLookups(before);
  const all = [...before.pods.all()].filter(({ role, terminating }) => role === 'workload' && !terminating);

  const notesOf = (pods: readonly PodRecord[], restarted: readonly PodRecord[]): WorkloadNote[] => {
    const [first] = restarted as [PodRecord];
    const movesTo = (is: (node: NodeRecord) => boolean): boolean =>
      restarted.some((pod) => {
        const [from, to] = [nodeOf(before, pod), nodeOf(after, pod)];
        return from !== undefined && to !== undefined && !is(from) && is(to);
      });
    const homes = pods.flatMap((pod) => nodeOf(after, pod) ?? []);
    const holds: Record<WorkloadNote, boolean> = {
      SingleReplica: isReplica(first) && pods.length === 1 && handOverOf(first, lookups)?.type !== 'possible',
      NotRecreated: first.owner === undefined,
      JobEvicted: first.runsToCompletion === true,
      ToSpot: movesTo(isSpot),
      ToArm64: movesTo((node) => architectureOf(node.labels) === 'arm64'),
      ToAmd64: movesTo((node) => architectureOf(node.labels) === 'amd64'),
      Exposed:
        isReplica(first) && homes.length > 1 && isExposed(homes, (pool) => end.launchOptions.zonesOf(pool)),
    };
    return workloadNotes.filter((note) => holds[note]);
  };

  return [...groupBy(all, workloadTitleOf)]
    .sort(([a], [b]) => compareText(a, b))
    .flatMap(([title, pods]): Workload[] => {
      const restarted = pods.filter(({ name }) => evicted.has(name));
      if (restarted.length === 0) return [];
      const [kind = '', name = ''] = title.split(' ');
      const names = restarted.map((pod) => pod.name).sort();
      const notes = notesOf(pods, restarted);
      return [{ kind, name, replicas: pods.length, restarted: names.length, pods: names, notes }];
    })
    .sort(byConcern);
}

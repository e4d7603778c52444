// Volumes that lie on one node. A bound one is lost with its node, and a moved pod's new ones must fit on theirs.
import { describeAmount, labels } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { memo } from '../../snapshot/collections.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { matches, matchesAny, type Selector } from '../../snapshot/selectors.js';
import type { CapacityRecord, VolumeRecord } from '../../snapshot/storage.js';
import type { SchedulingState } from '../scheduling/index.js';

/** The values that a term insists on. A volume on one node has that node's name among them, under any driver's key. */
const soleValues = (term: Selector): string[] =>
  term.flatMap(({ operator, values }) => (operator === 'In' && values.length === 1 ? values : []));

/** Finds the bound claims whose data lies on one node alone, and is not expendable. */
export class LocalVolumes {
  readonly #byValue = new Map<string, VolumeRecord[]>();

  constructor({ volumes, volumeClaims }: Cluster) {
    for (const { volumeName = '', isExpendable, deleting } of volumeClaims.values()) {
      const volume = isExpendable || deleting ? undefined : volumes.get(volumeName);
      for (const terms of volume?.topology ?? [])
        if (terms.length === 1)
          for (const value of soleValues(terms[0]!)) memo(this.#byValue, value, () => []).push(volume!);
    }
  }

  /** As namespace/name. */
  claimsOn({ name, labels: nodeLabels }: NodeRecord): string[] {
    const named = [name, nodeLabels[labels.hostname] ?? name].flatMap((it) => this.#byValue.get(it) ?? []);
    const here = named.filter(({ topology }) =>
      topology.every((terms) => matchesAny(terms, nodeLabels, name)),
    );
    return [...new Set(here.flatMap(({ volumeClaim }) => volumeClaim ?? []))].sort();
  }
}

/**
 * Says so if the ephemeral volumes of the moved pods do not fit the free storage of their new nodes together. The
 * scheduler checks each by itself, so it would bind them all, and the last would wait for a volume that cannot be made.
 */
export function storageObjection({ cluster, placements, podInfos }: SchedulingState): string | undefined {
  if (cluster.capacities.size === 0) return undefined;
  const used = new Map<CapacityRecord, number>();
  for (const {
    podInfo: { pod, movedTo },
    nodeInfo,
    volumes,
  } of placements) {
    if (pod.node === undefined || movedTo !== nodeInfo) continue;
    for (const { volumeClaim = '', ephemeral } of pod.volumes) {
      const storageClass =
        ephemeral && !volumes?.[volumeClaim] ? podInfos.volumes.classOf(ephemeral) : undefined;
      if (!ephemeral || !storageClass || !cluster.csiDrivers.get(storageClass.driver ?? '')?.tracksCapacity)
        continue;
      const reachable = [...cluster.capacities.values()].filter(
        ({ className, nodes }) => className === storageClass.name && nodes && matches(nodes, nodeInfo.labels),
      );
      const capacity = reachable.find((it) => (used.get(it) ?? 0) + ephemeral.size <= it.total);
      if (capacity) used.set(capacity, (used.get(capacity) ?? 0) + ephemeral.size);
      else if (reachable.length > 0)
        return `${pod.name} needs ${describeAmount('ephemeral-storage', ephemeral.size)} of the class ${storageClass.name}, and other moved pods take what ${nodeInfo.name} has free`;
    }
  }
  return undefined;
}

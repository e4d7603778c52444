// A bound volume that lies on one node is lost with that node.
import { labels } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { memo } from '../../snapshot/collections.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { matchesAny } from '../../snapshot/selectors.js';
import type { VolumeRecord } from '../../snapshot/storage.js';
import { requiredValues } from '../fleet/local-storage.js';

/** Finds the bound claims whose data lies on one node alone, and is not expendable. */
export class LocalVolumes {
  readonly #byValue = new Map<string, VolumeRecord[]>();

  constructor({ volumes, volumeClaims }: Cluster) {
    for (const { volumeName = '', isExpendable, deleting } of volumeClaims.values()) {
      const volume = isExpendable || deleting ? undefined : volumes.get(volumeName);
      for (const value of volume?.topology.flatMap(requiredValues) ?? [])
        memo(this.#byValue, value, () => []).push(volume!);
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

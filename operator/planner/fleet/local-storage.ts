// Storage that a CSI driver publishes for each node by itself, as LVM drivers do. A node that does not exist yet has no
// CSIStorageCapacity, so it is planned with a resource and a label of our own that stand for one. Both go by a name
// that no real resource or label can have.
import { labels } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { groupBy, sum } from '../../snapshot/collections.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { matches, matchesAny, type NodeTerms } from '../../snapshot/selectors.js';
import type { CapacityRecord, VolumeRecord } from '../../snapshot/storage.js';

export const localStorageName = (className: string): string => `(storage ${className})`;
export const isLocalStorage = (name: string): boolean => name.startsWith('(storage ');
export const classOfLocalStorage = (name: string): string => name.slice('(storage '.length, -1);

/** For labels or amounts that people will see. */
export const withoutLocalStorage = <Value>(all: Readonly<Record<string, Value>>): Record<string, Value> =>
  Object.fromEntries(Object.entries(all).filter(([name]) => !isLocalStorage(name)));

/** The values that every term insists on. What lies on one node has that node's name among them, under any driver's key. */
export function requiredValues(terms: NodeTerms): string[] {
  const [first = [], ...others] = terms.map((term) =>
    term.flatMap(({ operator, values }) => (operator === 'In' && values.length === 1 ? values : [])),
  );
  return first.filter((value) => others.every((values) => values.includes(value)));
}

function byRequiredValue<T>(all: Iterable<T>, valuesOf: (it: T) => string[]): (node: NodeRecord) => T[] {
  const pairs = [...all].flatMap((it) => valuesOf(it).map((value) => ({ value, it })));
  const groups = groupBy(pairs, ({ value }) => value);
  return (node) => {
    const named = [node.name, node.labels[labels.hostname] ?? ''].flatMap((name) => groups.get(name) ?? []);
    return [...new Set(named.map(({ it }) => it))];
  };
}

export class LocalStorage {
  readonly #cluster: Cluster;
  readonly #capacities: (node: NodeRecord) => CapacityRecord[];
  #volumes: ((node: NodeRecord) => VolumeRecord[]) | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#capacities = byRequiredValue(cluster.capacities.values(), ({ nodes }) =>
      nodes ? requiredValues([nodes]) : [],
    );
  }

  /** By StorageClass, the bytes that the node had when it was empty: what is free now, and what its volumes take. */
  of(node: NodeRecord): Record<string, number> {
    const storage: Record<string, number> = {};
    for (const { className, nodes = [], total, largest } of this.#capacities(node)) {
      if (!matches(nodes, node.labels)) continue;
      this.#volumes ??= byRequiredValue(this.#cluster.volumes.values(), ({ topology }) =>
        topology.flatMap(requiredValues),
      );
      const taken = this.#volumes(node).filter(
        (volume) =>
          volume.className === className &&
          volume.topology.every((terms) => matchesAny(terms, node.labels, node.name)),
      );
      storage[className] = (total < Infinity ? total : largest) + sum(taken, ({ size }) => size);
    }
    return storage;
  }
}

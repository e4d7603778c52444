import { byKey, labels, type InstanceType, type Memory, type ObservedShape } from '../../../crds/index.js';
import { machineShape, type MachineShape, zoneLabels } from '../../cloud/planning/index.js';
import type { Cluster, Snapshot } from '../../snapshot/cluster.js';
import { launchHashOf, type Revision } from '../../snapshot/pool.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import { typeNamed, type ManagedNode } from './nodes.js';
import type { Pool } from './pools.js';
import { isUnproven } from './roles.js';

type Shapes = Memory['shapes'];

/** A booting node counts too. If it turns out too small for its pods, they must not get another of the same type. */
const reportsCapacity = ({ phase, node }: ManagedNode): boolean =>
  node !== undefined && (phase === 'booting' || (phase === 'open' && node.ready));

/**
 * Shapes are kept by hash, and a new image keeps the hash of the last good revision. Until it has passed, its nodes
 * must not change the figures that it is judged against.
 */
const sharesHashUnproven = (managed: ManagedNode, pool: Pool | undefined): boolean =>
  pool?.lastGood !== undefined && managed.hash === launchHashOf(pool.lastGood) && isUnproven(managed, pool);

function preferOpen(alike: readonly ManagedNode[]): readonly ManagedNode[] {
  const open = alike.filter(({ phase }) => phase === 'open');
  return open.length > 0 ? open : alike;
}

/** The allocatable resources, attach limits and zone labels that real nodes report. They correct the catalog's. */
export class ObservedCapacity {
  /** By template hash, then instance type. Running nodes replace what earlier passes remembered. */
  readonly shapes: Shapes;
  readonly zoneKeys: readonly string[];
  readonly #snapshot: Snapshot;
  readonly #hashes = new Map<string, Set<string>>();
  readonly #caps = new Map<string, Record<string, number>>();

  constructor(
    snapshot: Snapshot,
    pools: ReadonlyMap<string, Pool>,
    revisions: Iterable<Revision>,
    managedNodes: readonly ManagedNode[],
  ) {
    const { cluster } = snapshot;
    this.#snapshot = snapshot;
    for (const revision of revisions)
      memo(this.#hashes, revision.pool, () => new Set())
        .add(revision.storedHash)
        .add(launchHashOf(revision));
    for (const { pool, hash } of managedNodes) memo(this.#hashes, pool, () => new Set()).add(hash);
    const reporting = groupBy(
      managedNodes.filter((it) => reportsCapacity(it) && !sharesHashUnproven(it, pools.get(it.pool))),
      ({ hash }) => hash,
    );
    const inUse = [...new Set([...this.#hashes.values()].flatMap((hashes) => [...hashes]))].sort();
    this.shapes = {};
    for (const hash of inUse) {
      const remembered = cluster.memory.shapes[hash] ?? {};
      const byType = groupBy(reporting.get(hash) ?? [], ({ offering }) => offering.instanceType);
      const seen = [...byType].map(
        ([type, alike]) => [type, this.#observe(preferOpen(alike), remembered[type])] as const,
      );
      const all = Object.entries({ ...remembered, ...Object.fromEntries(seen) }).sort(byKey);
      if (all.length > 0) this.shapes[hash] = Object.fromEntries(all);
    }

    this.zoneKeys = zoneKeysOf(cluster);
  }

  /** All that `shape` depends on, besides the pool's own spec. */
  cacheKey(pool: Pool, revision: Revision): unknown {
    return [this.shapes[launchHashOf(revision)], this.#capsOf(pool, revision)];
  }

  /** What the catalog and the template alone lead us to expect. */
  expected(pool: Pool, revision: Revision, type: InstanceType): MachineShape {
    return machineShape(type, { ...revision.blueprint.template, planning: pool.planning });
  }

  /** What a new node is planned with. */
  shape(pool: Pool, revision: Revision, type: InstanceType): MachineShape {
    const expected = this.expected(pool, revision, type);
    const observed = this.shapes[launchHashOf(revision)]?.[type.name];
    return {
      capacity: expected.capacity,
      allocatable: observed ? { ...expected.allocatable, ...observed.allocatable } : expected.allocatable,
      volumeLimits: lowest([
        expected.volumeLimits,
        { ...this.#capsOf(pool, revision), ...observed?.volumeLimits },
      ]),
    };
  }

  /** The least share of the expected amount that a node of the last good revision reported: the catalog's own error. */
  usualShare(pool: Pool, resource: string): number {
    const { lastGood } = pool;
    if (!lastGood) return 1;
    const shares = Object.entries(this.shapes[lastGood.storedHash] ?? {}).map(([name, { allocatable }]) => {
      const type = typeNamed(this.#snapshot.catalog, name);
      const expected = type && this.expected(pool, lastGood, type).allocatable[resource];
      return expected ? (allocatable[resource] ?? expected) / expected : 1;
    });
    return Math.min(1, ...shares);
  }

  #observe(alike: readonly ManagedNode[], remembered: ObservedShape | undefined): ObservedShape {
    const { csiNodes } = this.#snapshot.cluster;
    // A restarting device plugin reports zero, and a restarting CSI driver no limit, so neither is remembered.
    const positive = (amounts: Record<string, number>): Record<string, number> =>
      Object.fromEntries(
        Object.entries(amounts)
          .filter(([, amount]) => amount > 0 && amount < Infinity)
          .sort(byKey),
      );
    return {
      allocatable: positive(lowest(alike.map(({ node }) => node!.allocatable))),
      volumeLimits: positive({
        ...remembered?.volumeLimits,
        ...lowest(alike.map(({ name }) => csiNodes.get(name)?.limits ?? {})),
      }),
    };
  }

  /** When every node reports one limit that is below its catalog figure, a driver flag caps them, whatever their type. */
  #capsOf(pool: Pool, revision: Revision): Record<string, number> {
    const own = launchHashOf(revision);
    return memo(this.#caps, `${pool.name} ${own}`, () => {
      const hashes = this.shapes[own] ? [own] : [...(this.#hashes.get(pool.name) ?? [])];
      const reports = hashes
        .flatMap((hash) => Object.entries(this.shapes[hash] ?? {}))
        .flatMap(([type, { volumeLimits }]) =>
          Object.entries(volumeLimits).map(([driver, limit]) => ({ type, driver, limit })),
        );
      const caps: Record<string, number> = {};
      for (const [driver, alike] of [...groupBy(reports, (report) => report.driver)].sort(byKey)) {
        const listed = (type: string): number =>
          typeNamed(this.#snapshot.catalog, type)?.volumeLimits[driver] ?? Infinity;
        if (alike.every(({ type, limit }) => limit === alike[0]!.limit && limit < listed(type)))
          caps[driver] = alike[0]!.limit;
      }
      return caps;
    });
  }
}

/** The labels that CSI drivers add to a node, and whose value is its zone. */
export function zoneKeysOf({ memory, csiNodes, nodes }: Cluster): string[] {
  const keys = new Set([...zoneLabels, ...memory.zoneKeys]);
  for (const [name, { topologyKeys }] of csiNodes) {
    for (const key of topologyKeys) {
      const nodeLabels = keys.has(key) ? undefined : nodes.get(name)?.labels;
      if (nodeLabels?.[key] !== undefined && nodeLabels[key] === nodeLabels[labels.zone]) keys.add(key);
    }
  }
  return [...keys].sort();
}

function lowest(all: readonly Readonly<Record<string, number>>[]): Record<string, number> {
  const least: Record<string, number> = {};
  for (const amounts of all)
    for (const name in amounts) least[name] = Math.min(least[name] ?? Infinity, amounts[name]!);
  return least;
}

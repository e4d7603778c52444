import {
  byKey,
  labels,
  machineShape,
  type InstanceType,
  type MachineShape,
  type Memory,
  type ObservedShape,
} from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { launchHashOf, type Revision } from '../../snapshot/pool.js';
import { groupBy, memo } from '../memo.js';
import { typeNamed, type Member } from './members.js';
import type { Pool } from './pools.js';

type Shapes = Memory['shapes'];

/** A booting node counts, or the pods that it turns out too small for would get another of its type. */
const isWitness = ({ phase, node }: Member): boolean =>
  node !== undefined && (phase === 'booting' || (phase === 'open' && node.ready));

function preferOpen(alike: readonly Member[]): readonly Member[] {
  const open = alike.filter(({ phase }) => phase === 'open');
  return open.length > 0 ? open : alike;
}

/** What real nodes have taught, over and above the catalog. */
export class Lessons {
  /** By template hash, then instance type: what lives now, over what was remembered. */
  readonly shapes: Shapes;
  readonly zoneKeys: readonly string[];
  readonly #snapshot: Snapshot;
  readonly #hashes = new Map<string, Set<string>>();
  readonly #caps = new Map<string, Record<string, number>>();

  constructor(snapshot: Snapshot, members: readonly Member[]) {
    const { cluster } = snapshot;
    this.#snapshot = snapshot;
    for (const revision of cluster.revisions.values())
      memo(this.#hashes, revision.pool, () => new Set())
        .add(revision.storedHash)
        .add(launchHashOf(revision));
    for (const { pool, hash } of members) memo(this.#hashes, pool, () => new Set()).add(hash);
    const witnesses = groupBy(members.filter(isWitness), ({ hash }) => hash);
    const inUse = [...new Set([...this.#hashes.values()].flatMap((hashes) => [...hashes]))].sort();
    this.shapes = {};
    for (const hash of inUse) {
      const remembered = cluster.memory.shapes[hash] ?? {};
      const byType = groupBy(witnesses.get(hash) ?? [], ({ offering }) => offering.instanceType);
      const seen = [...byType].map(
        ([type, alike]) => [type, this.#observe(preferOpen(alike), remembered[type])] as const,
      );
      const all = Object.entries({ ...remembered, ...Object.fromEntries(seen) }).sort(byKey);
      if (all.length > 0) this.shapes[hash] = Object.fromEntries(all);
    }

    const keys = new Set([labels.ebsZone, ...cluster.memory.zoneKeys]);
    for (const [name, { topologyKeys }] of cluster.csiNodes) {
      for (const key of topologyKeys) {
        const nodeLabels = keys.has(key) ? undefined : cluster.nodes.get(name)?.labels;
        if (nodeLabels?.[key] !== undefined && nodeLabels[key] === nodeLabels[labels.zone]) keys.add(key);
      }
    }
    this.zoneKeys = [...keys].sort();
  }

  /** All that `shape` depends on, besides the pool's own spec. */
  about(pool: Pool, revision: Revision): unknown {
    return [this.shapes[launchHashOf(revision)], this.#capsOf(pool, revision)];
  }

  /** What the catalog and the template alone promise. */
  promise(pool: Pool, revision: Revision, type: InstanceType): MachineShape {
    return machineShape(type, { ...revision.blueprint.template, planning: pool.planning });
  }

  shape(pool: Pool, revision: Revision, type: InstanceType): MachineShape {
    const promised = this.promise(pool, revision, type);
    const observed = this.shapes[launchHashOf(revision)]?.[type.name];
    return {
      capacity: promised.capacity,
      allocatable: observed ? { ...promised.allocatable, ...observed.allocatable } : promised.allocatable,
      volumeLimits: lowest([
        promised.volumeLimits,
        { ...this.#capsOf(pool, revision), ...observed?.volumeLimits },
      ]),
    };
  }

  /** The least share of its promise that a node of the last good revision reported: the catalog's own error. */
  usualShare(pool: Pool, resource: string): number {
    const { lastGood } = pool;
    if (!lastGood) return 1;
    const shares = Object.entries(this.shapes[lastGood.storedHash] ?? {}).map(([name, { allocatable }]) => {
      const type = typeNamed(this.#snapshot.catalog, name);
      const promised = type && this.promise(pool, lastGood, type).allocatable[resource];
      return promised ? (allocatable[resource] ?? promised) / promised : 1;
    });
    return Math.min(1, ...shares);
  }

  #observe(alike: readonly Member[], remembered: ObservedShape | undefined): ObservedShape {
    const { csiNodes } = this.#snapshot.cluster;
    // A zero is a device plugin that is restarting, and an absent limit a driver that is, so neither teaches anything.
    const telling = (amounts: Record<string, number>): Record<string, number> =>
      Object.fromEntries(
        Object.entries(amounts)
          .filter(([, amount]) => amount > 0 && amount < Infinity)
          .sort(byKey),
      );
    return {
      allocatable: telling(lowest(alike.map(({ node }) => node!.allocatable))),
      volumeLimits: telling({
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

function lowest(all: readonly Readonly<Record<string, number>>[]): Record<string, number> {
  const least: Record<string, number> = {};
  for (const amounts of all)
    for (const name in amounts) least[name] = Math.min(least[name] ?? Infinity, amounts[name]!);
  return least;
}

import {
  byKey,
  labels,
  overruled,
  type InstanceType,
  type Memory,
  type ObservedShape,
} from '../../../crds/index.js';
import { listedDevices, machineShape, type MachineShape, zoneLabels } from '../../cloud/planning/index.js';
import type { Cluster, Snapshot } from '../../snapshot/cluster.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import { servedAmounts } from '../../snapshot/devices/classes.js';
import { devicesOf } from '../../snapshot/devices/device.js';
import { launchHashOf, type Revision } from '../../snapshot/pool.js';
import { attachCapOf, correctionOf, type Correction, type Report } from './corrections.js';
import { LocalStorage, localStorageName } from './local-storage.js';
import { typeNamed, type ManagedNode } from './nodes.js';
import { basicResources, observeShape } from './observed-shapes.js';
import { poolRevisionId, type Pool } from './pools.js';
import { isOfTarget, isUnproven } from './roles.js';
import { canTeach, newestFirst, predecessorOf } from './samples.js';

type Shapes = Map<InstanceType, MachineShape>;
type ShapesByType = Memory['shapes'][string];

/** Two pools of one hash can still differ, as where a device plugin is set up by the pool's label. */
const keyOf = (pool: string, hash: string): string => `${pool}/${hash}`;
const ownKey = (revision: Revision): string => keyOf(revision.pool, launchHashOf(revision));

/** What is known of one revision's nodes. */
interface Known {
  readonly byType: ShapesByType;
  /** These hold for the other types. Each is by resource, driver or StorageClass. */
  readonly corrections: ReadonlyMap<string, Correction>;
  readonly attachCaps: Readonly<Record<string, number>>;
  readonly storage: Readonly<Record<string, number>>;
}

/**
 * Shapes are kept by hash, and a new image keeps the hash of the last good revision. Until it has passed, its nodes
 * must not change the figures that it is judged against.
 */
const sharesHashUnproven = (managed: ManagedNode, pool: Pool | undefined): boolean =>
  pool?.lastGood !== undefined && managed.hash === launchHashOf(pool.lastGood) && isUnproven(managed, pool);

/** The allocatable resources, attach limits, local storage, devices and zone labels that real nodes report. They correct the catalog's. */
export class ObservedCapacity {
  /** By pool and template hash, then instance type, those with running nodes first. These replace what earlier passes remembered. */
  readonly shapes: Memory['shapes'] = {};
  readonly zoneKeys: readonly string[];
  readonly localStorage: LocalStorage;
  readonly #snapshot: Snapshot;
  /** By pool, the hash of its newest node that is not of its target. */
  readonly #olderHashes = new Map<string, string>();
  readonly #keysByHash = new Map<string, string[]>();
  /** Pools with equal templates share these. The second only saves comparing a template again. */
  readonly #expected = new Map<string, Shapes>();
  readonly #expectedFor = new Map<object, Map<object, Shapes>>();
  readonly #known = new Map<string, Known>();

  constructor(snapshot: Snapshot, pools: ReadonlyMap<string, Pool>, managedNodes: readonly ManagedNode[]) {
    const { cluster, now, watchedSince = 0 } = snapshot;
    this.#snapshot = snapshot;
    this.zoneKeys = zoneKeysOf(cluster);
    this.localStorage = new LocalStorage(cluster);
    const kept = new Map<string, { pool: string; hash: string }>();
    const keep = (pool: string, hash: string): void => void kept.set(keyOf(pool, hash), { pool, hash });
    for (const pool of pools.values())
      for (const revision of [pool.target, predecessorOf(pool)].flatMap((it) => it ?? []))
        for (const hash of [revision.storedHash, launchHashOf(revision)]) keep(pool.name, hash);
    for (const { pool, hash } of managedNodes) keep(pool, hash);

    const teaching = managedNodes.filter((it) => canTeach(it) && !sharesHashUnproven(it, pools.get(it.pool)));
    const byKeys = groupBy(teaching, ({ pool, hash }) => keyOf(pool, hash));
    for (const [key, { pool, hash }] of [...kept].sort(byKey)) {
      // A record of version 1 may also have them under the hash alone.
      const stored = cluster.memory.shapes[key] ?? cluster.memory.shapes[hash] ?? {};
      // `rollout retry` forgets what older nodes reported.
      const { retryAt = 0, planning } = pools.get(pool) ?? {};
      const remembered = new Map(
        Object.entries(stored).filter(([, { witness }]) => (witness?.at ?? (watchedSince || now)) >= retryAt),
      );
      const byType = [...groupBy(byKeys.get(key) ?? [], ({ offering }) => offering.instanceType)];
      const seen = byType.sort(byKey).map(([type, alike]): [string, ObservedShape] => {
        const promised = Object.keys({ ...alike[0]!.type?.capacity, ...planning?.resources }).filter(
          (name) => !basicResources.includes(name),
        );
        const observing = { cluster, now, localStorage: this.localStorage, promised };
        return [type, observeShape(observing, alike, remembered.get(type))];
      });
      for (const [type] of seen) remembered.delete(type);
      if (seen.length + remembered.size === 0) continue;
      this.shapes[key] = Object.fromEntries([...seen, ...remembered]);
      memo(this.#keysByHash, hash, () => []).push(key);
    }
    const older = teaching.filter((it) => pools.has(it.pool) && !isOfTarget(it, pools.get(it.pool)!));
    for (const { pool, hash } of older.sort(newestFirst)) memo(this.#olderHashes, pool, () => hash);
  }

  /** All that `shape` depends on, besides the pool's own spec. */
  cacheKey(pool: Pool, revision: Revision): unknown {
    const figures = (key = ''): unknown =>
      Object.entries(this.shapes[key] ?? {})
        .sort(byKey)
        .map(([type, { allocatable, volumeLimits, storage, devices }]) => [
          type,
          allocatable,
          volumeLimits,
          storage,
          devices,
        ]);
    const own = ownKey(revision);
    const before = this.#keyBefore(pool, revision);
    const settled = before && Object.values(this.shapes[own] ?? {}).map(({ isSettled }) => isSettled);
    return [figures(own), before, figures(before), settled];
  }

  /** What the catalog and the template alone lead us to expect. */
  expected(pool: Pool, revision: Revision, type: InstanceType): MachineShape {
    const { template } = revision.blueprint;
    const { planning } = pool;
    const byType = memo(
      memo(this.#expectedFor, template, () => new Map<object, Shapes>()),
      planning,
      () => memo(this.#expected, JSON.stringify([template, planning]), (): Shapes => new Map()),
    );
    return memo(byType, type, () => {
      const shape = machineShape(type, { ...template, planning });
      if (this.#snapshot.cluster.deviceClasses.size === 0) return shape;
      return { ...shape, devices: listedDevices(type, planning) };
    });
  }

  /** What a new node is planned with. */
  shape(pool: Pool, revision: Revision, type: InstanceType): MachineShape {
    const expected = this.expected(pool, revision, type);
    const known = memo(this.#known, poolRevisionId(revision), () => this.#knownOf(pool, revision));
    const observed = known.byType[type.name];
    const isUncorrected =
      known.corrections.size + Object.keys({ ...known.attachCaps, ...known.storage }).length === 0;
    if (!observed && isUncorrected && !expected.devices) return expected;
    const allocatable: Record<string, number> = { ...expected.allocatable };
    for (const [name, correct] of known.corrections)
      if (allocatable[name]) allocatable[name] = correct(allocatable[name]);
    Object.assign(allocatable, observed?.allocatable);
    const devices = expected.devices && overruled(expected.devices, observed?.devices);
    if (devices?.length)
      Object.assign(
        allocatable,
        servedAmounts(devicesOf(devices), this.#snapshot.cluster.deviceClasses.values(), allocatable),
      );
    // Limits count devices as nodes report them.
    const capacity: Record<string, number> = { ...expected.capacity };
    for (const name in allocatable)
      if (!basicResources.includes(name) && allocatable[name] !== expected.allocatable[name])
        capacity[name] = allocatable[name]!;
    const storage = observed?.isSettled ? observed.storage : { ...known.storage, ...observed?.storage };
    for (const className in storage) allocatable[localStorageName(className)] = storage[className]!;
    return {
      capacity,
      allocatable,
      devices,
      volumeLimits: lowest([expected.volumeLimits, { ...known.attachCaps, ...observed?.volumeLimits }]),
    };
  }

  /** The resources and CSI drivers whose figures are corrected on the types that have not reported too. */
  correctedResources(pool: Pool, revision: Revision): string[] {
    const { corrections, attachCaps } = this.#knownOf(pool, revision);
    return [...corrections.keys(), ...Object.keys(attachCaps)].sort();
  }

  /** Whether nodes of the revision itself have reported. One that only has a newer image goes by its predecessor's. */
  hasReported(pool: Pool, revision: Revision): boolean {
    const hash = launchHashOf(revision);
    return (
      ownKey(revision) in this.shapes &&
      (revision !== pool.target || hash !== predecessorOf(pool)?.storedHash)
    );
  }

  /** By instance type, what the revision's nodes have reported, or else its predecessor's. */
  reported(pool: Pool, revision: Revision): ShapesByType {
    const own = this.shapes[ownKey(revision)] ?? {};
    const before = Object.entries(this.shapes[this.#keyBefore(pool, revision) ?? ''] ?? {});
    const isContradicted = (name: string): boolean =>
      before.some(([type, { allocatable }]) => {
        const [now = 0, then = 0] = [own[type]?.allocatable[name], allocatable[name]];
        return own[type]?.isSettled && Math.abs(now - then) > then / 50;
      });
    const carried = before.flatMap(([name, shape]): [string, ObservedShape][] => {
      const type = typeNamed(this.#snapshot.catalog, name);
      if (!type || own[name]?.isSettled) return [];
      const isUnchanged = this.#unchangedIn(pool, revision, type);
      // A zero could keep the revision from ever being tried.
      const lasting = Object.entries(shape.allocatable).filter(
        ([resource, amount]) => amount > 0 && isUnchanged(resource) && !isContradicted(resource),
      );
      const allocatable = { ...Object.fromEntries(lasting), ...own[name]?.allocatable };
      const storage = { ...shape.storage, ...own[name]?.storage };
      const devices = [...overruled(shape.devices, own[name]?.devices)];
      return [
        [name, { volumeLimits: {}, witness: shape.witness, ...own[name], allocatable, storage, devices }],
      ];
    });
    return { ...own, ...Object.fromEntries(carried) };
  }

  /** The least share of the expected amount that a node of the last good revision reported: the catalog's own error. */
  usualShare(pool: Pool, resource: string): number {
    const { lastGood } = pool;
    if (!lastGood) return 1;
    const shares = Object.entries(this.shapes[keyOf(pool.name, lastGood.storedHash)] ?? {}).map(
      ([name, { allocatable }]) => {
        const type = typeNamed(this.#snapshot.catalog, name);
        const expected = type && this.expected(pool, lastGood, type).allocatable[resource];
        return expected ? (allocatable[resource] ?? expected) / expected : 1;
      },
    );
    return Math.min(1, ...shares);
  }

  /** Only the target takes over figures, so none goes from a canary to the revision that it is judged against. */
  #keyBefore(pool: Pool, revision: Revision): string | undefined {
    if (poolRevisionId(revision) !== (pool.target && poolRevisionId(pool.target))) return undefined;
    const hash = predecessorOf(pool)?.storedHash ?? this.#olderHashes.get(pool.name);
    if (hash !== undefined) return hash === launchHashOf(revision) ? undefined : keyOf(pool.name, hash);
    // A new pool starts from another of the same hash, as after a rename.
    return this.#keysByHash.get(launchHashOf(revision))?.find((key) => key !== ownKey(revision));
  }

  /** Tells the resources whose figure the commit leaves alone, as far as its fields show. */
  #unchangedIn(pool: Pool, revision: Revision, type: InstanceType): (resource: string) => boolean {
    const predecessor = predecessorOf(pool) ?? (this.#olderHashes.has(pool.name) ? undefined : revision);
    const [then, now] = [predecessor, revision].map((it) => it && this.expected(pool, it, type).allocatable);
    return (resource) =>
      basicResources.includes(resource)
        ? then?.[resource] === now![resource]
        : !(resource in pool.planning.resources);
  }

  #knownOf(pool: Pool, revision: Revision): Known {
    const { catalog } = this.#snapshot;
    const byType = this.reported(pool, revision);
    const resources = new Map<string, Report[]>();
    for (const [name, { allocatable }] of Object.entries(byType)) {
      const type = typeNamed(catalog, name);
      const promised = type ? this.expected(pool, revision, type).allocatable : {};
      for (const [resource, expected] of Object.entries(promised))
        if (expected > 0 && resource in allocatable)
          memo(resources, resource, () => []).push({ expected, reported: allocatable[resource]! });
    }
    const drivers = new Map<string, Report[]>();
    const limited = [ownKey(revision), this.#keyBefore(pool, revision) ?? '']
      .map((key) => Object.entries(this.shapes[key] ?? {}))
      .find((shapes) => shapes.some(([, { volumeLimits }]) => Object.keys(volumeLimits).length > 0));
    for (const [name, { volumeLimits }] of limited ?? [])
      for (const [driver, reported] of Object.entries(volumeLimits)) {
        const expected = typeNamed(catalog, name)?.volumeLimits[driver] ?? Infinity;
        memo(drivers, driver, () => []).push({ expected, reported });
      }
    const each = <T>(
      all: Map<string, Report[]>,
      of: (name: string, it: Report[]) => T | undefined,
    ): [string, T][] =>
      [...all].flatMap(([name, reports]) => {
        const found = of(name, reports);
        return found === undefined ? [] : [[name, found]];
      });
    const shapes = Object.values(byType);
    const storage = Object.entries(lowest(shapes.map((it) => it.storage ?? {}))).filter(([className]) =>
      shapes.every((it) => !it.isSettled || it.storage?.[className] !== undefined),
    );
    return {
      byType,
      corrections: new Map(each(resources, correctionOf)),
      attachCaps: Object.fromEntries(each(drivers, (_, reports) => attachCapOf(reports))),
      storage: Object.fromEntries(storage),
    };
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

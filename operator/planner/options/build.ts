import { isDeepStrictEqual } from 'node:util';
import {
  hasImageFor,
  labels,
  offeringKey,
  overruled,
  priceOf,
  type Amounts,
  type Catalog,
  type Fact,
  type InstanceType,
  type Offering,
} from '../../../crds/index.js';
import { objectionTo, offeringLabels, surchargeOf, type MachineShape } from '../../cloud/planning/index.js';
import { daemonsFor } from '../../snapshot/daemon.js';
import { byName, compareText } from '../../snapshot/metadata.js';
import { addAmounts, raiseAmounts } from '../../snapshot/pod-requests.js';
import { launchHashOf, type Revision } from '../../snapshot/pool.js';
import { matches, type Labels } from '../../snapshot/selectors.js';
import type { Fleet } from '../fleet/index.js';
import { plannedLabels, requirementsOf } from '../fleet/node-labels.js';
import { poolRevisionId, zonesOf, type Pool } from '../fleet/pools.js';
import { architectureOf, variantOf } from '../fleet/nodes.js';
import { predict } from '../fleet/prediction.js';
import { mayLaunchOn } from '../fleet/proof.js';
import { reservedOfferingsOf, type ReservedOffering } from '../fleet/reservations.js';
import { overheadOf } from '../fleet/true-cost.js';
import { memo } from '../../snapshot/collections.js';
import { expectedDevices } from '../scheduling/devices/device-set.js';
import type { DaemonLoad, LaunchOption, PoolRevision } from '../scheduling/launch-option.js';
import { LaunchOptions } from './index.js';
import { isLastResort } from './last-resort.js';
import { minValuesOf, withSharedRoom } from './min-values.js';

const cache = new WeakMap<Catalog, { basis: string; launchOptions: LaunchOptions }>();

/** Building is slow, so the last options are used again while all of their inputs are equal. `basis` lists those. */
export function buildLaunchOptions(fleet: Fleet): LaunchOptions {
  const { catalog, daemons, observedCapacity, prices } = fleet;
  const pools = [...fleet.pools.values()];
  const architectures = [...new Set(catalog.instanceTypes.map((type) => variantOf(type.labels)))];
  const basis = JSON.stringify([
    pools.map((pool) => [
      requirementsOf(pool.spec),
      !prices.areListed && pool.spec.labels,
      pool.spec.weight,
      pool.planning,
      pool.reach,
      reservedOfferingsOf(pool).map(({ key, instanceType, zone }) => [key, instanceType, zone]),
      pool.launchable.map((r) => architectures.filter((it) => mayLaunchOn(pool, r, it))),
      pool.launchable.map((r) => [
        poolRevisionId(r),
        observedCapacity.cacheKey(pool, r),
        fleet.learned.of(r).map((fact) => ({ ...fact, witnesses: undefined })),
      ]),
    ]),
    daemons.map(({ pod }) => [pod.name, pod.labels, pod.requests, pod.constraints.id]),
    observedCapacity.zoneKeys,
    [...fleet.cluster.deviceClasses.values()].sort(byName),
    prices.rules,
    prices.commitments.map(({ requirements }) => requirements),
  ]);
  const known = cache.get(catalog);
  if (known?.basis === basis && !known.launchOptions.isBloated) return known.launchOptions;
  const shared = new Shared();
  const options = pools.flatMap((pool) =>
    pool.launchable.flatMap((revision) =>
      optionsOf(fleet, pool, revision, shared, correctedBy(fleet, pool, revision)),
    ),
  );
  options.sort(cheapestFirst);
  options.forEach((option, index) => (option.index = index));
  const launchOptions = new LaunchOptions(
    options,
    new Map(
      pools.map(({ name, spec }) => [name, minValuesOf(spec)] as const).filter(([, all]) => all.length > 0),
    ),
  );
  cache.set(catalog, { basis, launchOptions });
  return launchOptions;
}

const cheapestFirst = (a: LaunchOption, b: LaunchOption): number =>
  a.price - b.price ||
  (a.offering === b.offering ? 0 : compareText(offeringKey(a.offering), offeringKey(b.offering))) ||
  compareText(a.poolRevision.id, b.poolRevision.id);

/** What options of one shape have in common. */
interface OfShape {
  readonly counted: Amounts;
  readonly rooms: Map<DaemonLoad, Amounts>;
}

/** What the options of different pools have in common is made once. */
class Shared {
  readonly loads = new Map<string, DaemonLoad>();
  readonly offerings = new Map<InstanceType, Map<Purchase, Offering>>();
  readonly shapes = new Map<MachineShape, OfShape>();
  /** By template. */
  readonly machineLabels = new Map<string, Map<Offering, Labels>>();
}

/** What options are built on, besides their revision. */
interface Knowledge {
  readonly facts: readonly Fact[];
  /** Nothing leaves the type out. */
  readonly shapeOf: (type: InstanceType) => MachineShape | undefined;
}

const correctedBy = ({ learned, observedCapacity }: Fleet, pool: Pool, revision: Revision): Knowledge => ({
  facts: learned.of(revision),
  shapeOf: (type) => observedCapacity.shape(pool, revision, type),
});

/**
 * The pool's options as they would be had its nodes shown nothing for the worse, where that is any different. They are
 * not among `launchOptions`, and have no index.
 */
export function uncorrectedOptions(fleet: Fleet, launchOptions: LaunchOptions, pool: Pool): LaunchOption[] {
  const { learned, observedCapacity, catalog, zoneKeys, prices } = fleet;
  const hasGrownDaemon = fleet.daemons.some(({ templateRequests }) => templateRequests);
  const daemons = fleet.daemons.map((it) => ({
    ...it,
    pod: { ...it.pod, requests: it.templateRequests ?? it.pod.requests },
  }));
  return launchOptions.cached(`uncorrected ${pool.name}`, () =>
    pool.launchable
      .flatMap((revision) => {
        const facts = learned.of(revision);
        const shapeOf = (type: InstanceType): MachineShape | undefined => {
          const expected = observedCapacity.expected(pool, revision, type);
          const { capacity, allocatable, volumeLimits, devices } = observedCapacity.shape(
            pool,
            revision,
            type,
          );
          const hoped = raiseAmounts({ ...allocatable }, expected.allocatable);
          const hopedDevices = devices && overruled(devices, expected.devices);
          const isSame =
            isDeepStrictEqual(hoped, allocatable) &&
            isDeepStrictEqual(volumeLimits, expected.volumeLimits) &&
            isDeepStrictEqual(hopedDevices, devices);
          return isSame && facts.length === 0 && !hasGrownDaemon
            ? undefined
            : {
                ...expected,
                capacity: raiseAmounts({ ...capacity }, expected.capacity),
                allocatable: hoped,
                devices: hopedDevices,
              };
        };
        // A learned label can be what the pod asks for, and also what it avoids.
        const gained = facts.filter(({ kind }) => kind === 'Label');
        return (gained.length > 0 ? [gained, []] : [[]]).flatMap((some) =>
          optionsOf({ catalog, daemons, zoneKeys, prices }, pool, revision, new Shared(), {
            facts: some,
            shapeOf,
          }),
        );
      })
      .sort(cheapestFirst),
  );
}

function optionsOf(
  { catalog, daemons, zoneKeys, prices }: Pick<Fleet, 'catalog' | 'daemons' | 'zoneKeys' | 'prices'>,
  pool: Pool,
  revision: Revision,
  { loads, offerings, shapes, machineLabels }: Shared,
  { facts, shapeOf }: Knowledge,
): (LaunchOption & { index: number })[] {
  const poolRevision: PoolRevision = {
    id: poolRevisionId(revision),
    pool: pool.name,
    weight: pool.spec.weight,
    templateHash: launchHashOf(revision),
    revision: revision.name,
  };
  const requirements = requirementsOf(pool.spec);
  const areImagesKnown = Object.keys(revision.images).length > 0;
  const zones = zonesOf(pool, revision);
  const byPurchase = requirements.filter(({ key }) => key === labels.capacityType || key === labels.zone);
  const reserved = reservedOfferingsOf(pool);
  const { template } = revision.blueprint;
  const labelsByOffering = memo(machineLabels, JSON.stringify(template), () => new Map<Offering, Labels>());
  const options = catalog.instanceTypes.flatMap((type) => {
    if (
      (areImagesKnown && !hasImageFor(revision.images, type.name, architectureOf(type.labels))) ||
      !mayLaunchOn(pool, revision, variantOf(type.labels))
    )
      return [];
    // Most of a catalog fails here, before its labels are worth building.
    if (
      !matches(
        requirements.filter(({ key }) => key in type.labels),
        type.labels,
      )
    )
      return [];
    const shape = objectionTo(type, template) ? undefined : shapeOf(type);
    if (!shape) return [];
    const { capacity, allocatable, volumeLimits } = shape;
    const devices = expectedDevices(shape.devices);
    const { counted, rooms } = memo(shapes, shape, () => ({
      counted: { ...capacity, nodes: 1 },
      rooms: new Map<DaemonLoad, Amounts>(),
    }));
    const extraCost = overheadOf(pool, revision) + surchargeOf(type);
    const isPoor = isLastResort(type, requirements);
    const ofType = memo(offerings, type, () => new Map<Purchase, Offering>());
    return offeringsOf(type, reserved).flatMap((purchase) => {
      const { zone, capacityType, price, reservation } = purchase;
      if (zones && !zones.includes(zone)) return [];
      if (!matches(byPurchase, { [labels.capacityType]: capacityType, [labels.zone]: zone })) return [];
      const offering = memo(ofType, purchase, () => ({ instanceType: type.name, zone, capacityType, price }));
      const ofMachine = memo(labelsByOffering, offering, () => offeringLabels(type, offering, template));
      const planned = plannedLabels(type, offering, revision, zoneKeys, ofMachine);
      if (!matches(requirements, planned)) return [];
      const prediction = predict({ pool, revision, facts, daemons }, offering, planned, allocatable);
      const { labels: nodeLabels, taints, learnedDaemons, staticPods, missingFeatures } = prediction;
      const running = new Set([...daemonsFor(daemons, nodeLabels, taints), ...learnedDaemons]);
      const pods = [...[...running].map(({ pod }) => pod), ...staticPods];
      // Two revisions can have static pods of one name and of different sizes.
      const key = pods.map((pod) => pod.name).join() + (staticPods.length > 0 ? poolRevision.id : '');
      const load = memo(loads, key, () => ({
        id: loads.size,
        pods,
        requests: pods.reduce((total, pod) => addAmounts(total, pod.requests), {}),
        ports: pods.flatMap((pod) => pod.constraints.ports),
      }));
      const room = memo(rooms, load, () =>
        addAmounts({ cpu: 0, memory: 0, pods: 0, ...allocatable }, load.requests, -1),
      );
      // A daemon that asks for a device which the type lacks stays pending, and harms nothing.
      if (room.cpu! < 0 || room.memory! < 0 || room.pods! < 1) return [];
      const { net, commitments } = prices.of(pool.name, offering);
      return [
        {
          index: 0,
          poolRevision,
          offering,
          net,
          commitments,
          price: net + extraCost,
          // To have reserved a type is to ask for it.
          isLastResort: isPoor && reservation === undefined,
          reservation,
          labels: nodeLabels,
          taints,
          missingFeatures,
          capacity: counted,
          allocatable,
          room,
          volumeLimits,
          devices,
          daemons: load,
        },
      ];
    });
  });
  return withSharedRoom(options, minValuesOf(pool.spec));
}

type Purchase = InstanceType['offerings'][number] & { readonly reservation?: string };

function offeringsOf(type: InstanceType, reserved: readonly ReservedOffering[]): readonly Purchase[] {
  const own = reserved.flatMap(({ key, instanceType, zone }) => {
    const capacityType = 'reserved';
    const price = instanceType === type.name ? priceOf(type, { zone, capacityType }) : undefined;
    return price ? [{ zone, capacityType, price, reservation: key }] : [];
  });
  return own.length > 0 ? [...own, ...type.offerings] : type.offerings;
}

import { labels, offeringKey, type Catalog } from '../../../crds/index.js';
import { daemonsFor } from '../../snapshot/daemon.js';
import { compareText } from '../../snapshot/metadata.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import { launchHashOf, type Revision } from '../../snapshot/pool.js';
import { matches } from '../../snapshot/selectors.js';
import type { Fleet } from '../fleet/index.js';
import { plannedLabels, requirementsOf } from '../fleet/node-labels.js';
import { poolRevisionId, zonesOf, type Pool } from '../fleet/pools.js';
import { architectureOf } from '../fleet/nodes.js';
import { mayLaunchOn } from '../fleet/proof.js';
import { memo } from '../../snapshot/collections.js';
import type { DaemonLoad, LaunchOption, PoolRevision } from '../scheduling/launch-option.js';
import { LaunchOptions } from './index.js';

const cache = new WeakMap<Catalog, { basis: string; launchOptions: LaunchOptions }>();

/** Building is slow, so the last options are used again while all of their inputs are equal. `basis` lists those. */
export function buildLaunchOptions(fleet: Fleet): LaunchOptions {
  const { catalog, daemons, observedCapacity } = fleet;
  const pools = [...fleet.pools.values()];
  const architectures = [...new Set(catalog.instanceTypes.map((type) => architectureOf(type.labels)))];
  const basis = JSON.stringify([
    pools.map((pool) => [
      pool.spec.requirements,
      pool.spec.weight,
      pool.planning,
      pool.reach,
      pool.launchable.map((r) => architectures.filter((it) => mayLaunchOn(pool, r, it))),
      pool.launchable.map((r) => [poolRevisionId(r), observedCapacity.cacheKey(pool, r)]),
    ]),
    daemons.map(({ pod }) => [pod.name, pod.labels, pod.requests, pod.constraints.id]),
    observedCapacity.zoneKeys,
  ]);
  const known = cache.get(catalog);
  if (known?.basis === basis && !known.launchOptions.isBloated) return known.launchOptions;
  const loads = new Map<string, DaemonLoad>();
  const options = pools.flatMap((pool) =>
    pool.launchable.flatMap((revision) => optionsOf(fleet, pool, revision, loads)),
  );
  options.sort(
    (a, b) =>
      a.price - b.price ||
      compareText(offeringKey(a.offering), offeringKey(b.offering)) ||
      compareText(a.poolRevision.id, b.poolRevision.id),
  );
  options.forEach((option, index) => (option.index = index));
  const launchOptions = new LaunchOptions(options);
  cache.set(catalog, { basis, launchOptions });
  return launchOptions;
}

function optionsOf(
  { catalog, daemons, observedCapacity }: Fleet,
  pool: Pool,
  revision: Revision,
  loads: Map<string, DaemonLoad>,
): (LaunchOption & { index: number })[] {
  const poolRevision: PoolRevision = {
    id: poolRevisionId(revision),
    pool: pool.name,
    weight: pool.spec.weight,
    templateHash: launchHashOf(revision),
    revision: revision.name,
  };
  const requirements = requirementsOf(pool.spec);
  const { taints } = revision.blueprint;
  const architectures = Object.keys(revision.images);
  const zones = zonesOf(pool, revision);
  const byPurchase = requirements.filter(({ key }) => key === labels.capacityType || key === labels.zone);
  return catalog.instanceTypes.flatMap((type) => {
    const architecture = architectureOf(type.labels);
    if (
      (architectures.length > 0 && !architectures.includes(architecture)) ||
      !mayLaunchOn(pool, revision, architecture)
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
    const { capacity, allocatable, volumeLimits } = observedCapacity.shape(pool, revision, type);
    const counted = { ...capacity, nodes: 1 };
    const rooms = new Map<DaemonLoad, Record<string, number>>();
    return type.offerings.flatMap(({ zone, capacityType, price }) => {
      if (zones && !zones.includes(zone)) return [];
      if (!matches(byPurchase, { [labels.capacityType]: capacityType, [labels.zone]: zone })) return [];
      const offering = { instanceType: type.name, zone, capacityType, price };
      const nodeLabels = plannedLabels(type, offering, revision, observedCapacity.zoneKeys);
      if (!matches(requirements, nodeLabels)) return [];
      const pods = daemonsFor(daemons, nodeLabels, taints).map(({ pod }) => pod);
      const load = memo(loads, pods.map((pod) => pod.name).join(), () => ({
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
      return [
        {
          index: 0,
          poolRevision,
          offering,
          price,
          labels: nodeLabels,
          taints,
          capacity: counted,
          allocatable,
          room,
          volumeLimits,
          daemons: load,
        },
      ];
    });
  });
}

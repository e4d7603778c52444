import { labels, offeringKey, type Catalog } from '../../../crds/index.js';
import { type Daemon, daemonsFor } from '../../snapshot/daemon.js';
import { compareText } from '../../snapshot/metadata.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import { launchHashOf, type Revision } from '../../snapshot/pool.js';
import { matches } from '../../snapshot/selectors.js';
import type { Lessons } from '../fleet/lessons.js';
import { plannedLabels, requirementsOf } from '../fleet/node-labels.js';
import { recipeId, zonesOf, type Pool } from '../fleet/pools.js';
import { memo } from '../memo.js';
import { Market, type DaemonLoad, type Option, type Recipe } from './market.js';

const markets = new WeakMap<Catalog, { basis: string; market: Market }>();

/** The last market is used again while all that it was made from is equal, which no caller can tell from a new one. */
export function stockMarket(
  catalog: Catalog,
  pools: readonly Pool[],
  daemons: readonly Daemon[],
  lessons: Lessons,
): Market {
  const basis = JSON.stringify([
    pools.map((pool) => [
      pool.spec.requirements,
      pool.spec.weight,
      pool.planning,
      pool.reach,
      pool.launchable.map((r) => [recipeId(r), lessons.about(pool, r)]),
    ]),
    daemons.map(({ pod }) => [pod.name, pod.labels, pod.requests, pod.constraints.id]),
    lessons.zoneKeys,
  ]);
  const known = markets.get(catalog);
  if (known?.basis === basis && !known.market.isBloated) return known.market;
  const loads = new Map<string, DaemonLoad>();
  const options = pools.flatMap((pool) =>
    pool.launchable.flatMap((revision) => optionsOf(catalog, pool, revision, daemons, lessons, loads)),
  );
  options.sort(
    (a, b) =>
      a.price - b.price ||
      compareText(offeringKey(a.offering), offeringKey(b.offering)) ||
      compareText(a.recipe.id, b.recipe.id),
  );
  options.forEach((option, index) => (option.index = index));
  const market = new Market(options);
  markets.set(catalog, { basis, market });
  return market;
}

function optionsOf(
  catalog: Catalog,
  pool: Pool,
  revision: Revision,
  daemons: readonly Daemon[],
  lessons: Lessons,
  loads: Map<string, DaemonLoad>,
): (Option & { index: number })[] {
  const recipe: Recipe = {
    id: recipeId(revision),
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
    if (architectures.length > 0 && !architectures.includes(type.labels[labels.arch] ?? 'amd64')) return [];
    // Most of a catalog fails here, before its labels are worth building.
    if (
      !matches(
        requirements.filter(({ key }) => key in type.labels),
        type.labels,
      )
    )
      return [];
    const { capacity, allocatable, volumeLimits } = lessons.shape(pool, revision, type);
    const counted = { ...capacity, nodes: 1 };
    const rooms = new Map<DaemonLoad, Record<string, number>>();
    return type.offerings.flatMap(({ zone, capacityType, price }) => {
      if (zones && !zones.includes(zone)) return [];
      if (!matches(byPurchase, { [labels.capacityType]: capacityType, [labels.zone]: zone })) return [];
      const offering = { instanceType: type.name, zone, capacityType, price };
      const nodeLabels = plannedLabels(type, offering, revision, lessons.zoneKeys);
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
          recipe,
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

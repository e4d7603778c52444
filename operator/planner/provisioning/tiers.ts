// What may be launched, in the order in which to try it. A pod goes on the first tier that can take it.
import { byKey, hasAccelerators } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import type { Revision } from '../../snapshot/pool.js';
import { poolRevisionId, type Pool } from '../fleet/pools.js';
import { barredUntil, failedOfferings, inDoubt, isBlamed, poolOf } from '../fleet/suspects.js';
import type { LaunchOptions } from '../options/index.js';
import type { OptionSet } from '../options/option-set.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { SchedulingView } from './view.js';

/** The set's options in parts, lowest rank first. `key` must hold every input of `rankOf`. */
function split(
  launchOptions: LaunchOptions,
  set: OptionSet,
  key: string,
  rankOf: (option: LaunchOption) => number,
): [rank: number, OptionSet][] {
  return launchOptions.cached(`split ${set.id} ${key}`, () =>
    [...groupBy(launchOptions.list(set), rankOf)]
      .sort(([a], [b]) => a - b)
      .map(([rank, options]) => [rank, launchOptions.setOf(options)]),
  );
}

/** One failure is no reason to pay many times as much, so only a type that has a stand-in is avoided for it. */
const mostForStandIn = 2;

/** Whether another of the pool's types holds all that this one does, at a price that is not far above it. */
function hasStandIn(launchOptions: LaunchOptions, pool: string, instanceType: string): boolean {
  return launchOptions.cached(`stand-in ${pool} ${instanceType}`, () => {
    const options = launchOptions.list(launchOptions.ofPool(pool));
    const own = options.find(({ offering }) => offering.instanceType === instanceType);
    const standsIn = ({ offering, price, room }: LaunchOption): boolean =>
      offering.instanceType !== instanceType &&
      price <= own!.price * mostForStandIn &&
      Object.entries(own!.room).every(([name, amount]) => (room[name] ?? 0) >= amount * 0.9);
    return own !== undefined && options.some(standsIn);
  });
}

const kinds = ['reserved', 'usual', 'reserved devices', 'usual devices', 'last resort'] as const;

/** Types with accelerators have tiers of their own only where some are reserved, so that plain pods leave those alone. */
function kindOf(
  { reservation, isLastResort, labels }: LaunchOption,
  reservesDevices: boolean,
): (typeof kinds)[number] {
  if (isLastResort) return 'last resort';
  const kind = reservation === undefined ? 'usual' : 'reserved';
  return reservesDevices && hasAccelerators(labels) ? `${kind} devices` : kind;
}

export const isReserved = (launchOptions: LaunchOptions, tier: OptionSet): boolean =>
  launchOptions.list(tier)[0]?.reservation !== undefined;

/**
 * Heavier pools come first, and each pool's first revision comes before any pool's second. Deleted pools come last.
 * Among equal pools, offerings whose type and zone are not in doubt for a failed launch come first. Sold-out offerings,
 * pools that sleep, and offerings and pools that back off, are left out. Within their pools, reserved offerings come first and types that are a
 * last resort come last.
 */
export function tiersOf(
  { fleet, clock, launchOptions, supply, decisions: { backoffs, memory } }: SchedulingView,
  revisionsOf: (pool: Pool) => readonly (Revision | undefined)[],
): OptionSet[] {
  const ranked = [...fleet.pools.values()]
    .filter((pool) => !pool.sleep && !backoffs.active('launch', pool.name))
    .flatMap((pool) =>
      revisionsOf(pool).flatMap((revision, turn) =>
        revision
          ? [{ id: poolRevisionId(revision), rank: (pool.deleting ? 1e9 : turn * 1e6) - pool.spec.weight }]
          : [],
      ),
    );
  const failed = failedOfferings(memory);
  const reservesDevices = launchOptions.cached('reserves devices', () =>
    launchOptions.all.some(({ reservation, labels }) => reservation !== undefined && hasAccelerators(labels)),
  );
  return [...groupBy(ranked, ({ rank }) => rank)]
    .sort(([a], [b]) => a - b)
    .map(([, alike]) => alike.map(({ id }) => id))
    .flatMap((ids) => kinds.map((kind) => ({ ids, kind })))
    .flatMap(({ ids, kind }) => {
      const revisions = new Set(ids);
      const all = launchOptions.where(
        `tier ${ids.join()} ${kind}`,
        (option) => kindOf(option, reservesDevices) === kind && revisions.has(option.poolRevision.id),
      );
      if (all.share === 0) return [];
      const tier = launchOptions.both(all, supply.available);
      const own = ids.flatMap((id) => failed.get(id) ?? []);
      if (own.length === 0) return tier;
      // Each pause ends with that of a failed offering, or of its type or its zone as a whole.
      const arePaused = own.flatMap((it) =>
        [it, { ...it, zone: '' }, { ...it, instanceType: '' }].map(
          (place) => !clock.reached(barredUntil(failed.get(it.revision)!, place)),
        ),
      );
      const doubts = new Map(
        [...new Set(own.map(({ revision }) => revision))].map((id) => {
          const all = failed.get(id)!;
          const pool = poolOf(fleet, all[0]!)!.name;
          const types = inDoubt(fleet, all, 'instanceType').filter((it) =>
            hasStandIn(launchOptions, pool, it),
          );
          return [id, { types, zones: inDoubt(fleet, all, 'zone') }];
        }),
      );
      const key = JSON.stringify([
        [...doubts],
        own.map((it) => [it.revision, it.instanceType, it.zone, it.at]),
        arePaused,
      ]);
      const rankOf = ({ poolRevision, offering }: LaunchOption): number => {
        const against = failed.get(poolRevision.id) ?? [];
        if (barredUntil(against, offering) > clock.now) return Infinity;
        const { types = [], zones = [] } = doubts.get(poolRevision.id) ?? {};
        if (isBlamed(against, offering)) return 2;
        return Number(types.includes(offering.instanceType) || zones.includes(offering.zone));
      };
      return split(launchOptions, tier, key, rankOf).flatMap(([rank, set]) => (rank < Infinity ? set : []));
    })
    .filter((tier) => tier.share > 0);
}

/** As a workload's record lists what it has tried. */
export const tryOf = (pool: string, { instanceType, zone }: LaunchOption['offering']): string =>
  `${pool} ${instanceType} ${zone}`;

/** A pool gets this many rounds in a row before a lighter one has its turn. */
const triesInTurn = 2;

/** How often each pool, and each of its types, zones and offerings, has been tried: by the workload that tried it most. */
function countTries(histories: readonly (readonly string[])[]): Map<string, number> {
  const most = new Map<string, number>();
  for (const tried of histories) {
    const keys = tried.flatMap((each) => {
      const [pool = '', type = '', zone = ''] = each.split(' ');
      return [pool, `${pool} ${type} *`, `${pool} * ${zone}`, each];
    });
    for (const [key, { length }] of groupBy(keys, (it) => it))
      most.set(key, Math.max(length, most.get(key) ?? 0));
  }
  return most;
}

/** The same options, with those first that are least like what has been tried in vain. So in the end each is tried. */
export function leastTriedFirst(
  launchOptions: LaunchOptions,
  tiers: readonly OptionSet[],
  histories: readonly (readonly string[])[],
): OptionSet[] {
  const counts = countTries(histories);
  const of = (key: string): number => counts.get(key) ?? 0;
  const ofType = (pool: string, type: string): number => {
    const count = of(`${pool} ${type} *`);
    return count === 1 && !hasStandIn(launchOptions, pool, type) ? 0 : count;
  };
  const turn = 1000;
  const rankOf = ({ poolRevision: { pool }, offering }: LaunchOption): number =>
    turn * Math.floor(of(pool) / triesInTurn) +
    100 * Math.min(9, of(tryOf(pool, offering))) +
    ofType(pool, offering.instanceType) +
    of(`${pool} * ${offering.zone}`);
  const key = JSON.stringify([...counts].sort(byKey));
  return tiers
    .flatMap((tier) => split(launchOptions, tier, key, rankOf))
    .sort(([a], [b]) => Math.floor(a / turn) - Math.floor(b / turn))
    .map(([, set]) => set);
}

// Keeps new nodes to their pools' `capacity`. The packer knows nothing of it, so each spot node that is one too many is
// bought another way: as the cheapest other offering that holds its pods, or failing that, packed again.
import { offeringKey } from '../../../crds/index.js';
import { memo } from '../../snapshot/collections.js';
import type { CapacityMix } from '../fleet/capacity-mix.js';
import type { LaunchOptions } from '../options/index.js';
import type { OptionSet } from '../options/option-set.js';
import { memberOf, type LaunchOption } from '../scheduling/launch-option.js';
import type { Bin } from './bin.js';
import { canSubstitute } from './fallbacks.js';
import type { Limits } from './limits.js';

/** By pool, for those that have a `capacity`. */
export type Mixes = ReadonlyMap<string, CapacityMix>;

/** A bin, and what it is to be launched as. */
export interface Purchase {
  readonly bin: Bin;
  option: LaunchOption;
}

interface Rules {
  readonly launchOptions: LaunchOptions;
  readonly tiers: readonly OptionSet[];
  /** The purchases have been taken from these. */
  readonly limits: Limits;
  /** Packs the pods of these bins again, onto those tiers. */
  repack(bins: readonly Bin[], tiers: readonly OptionSet[]): Purchase[];
}

/** On-demand can cost this many times as much as spot. Whatever costs more is another size of machine altogether. */
const mostPremium = 12;
const mostRepackings = 6;

/** Pods come before the mix, so a node that cannot be had in any other way stays as it is. */
export function diversify(packed: readonly Purchase[], mixes: Mixes, rules: Rules): Purchase[] {
  const { launchOptions, limits } = rules;
  const count = (option: LaunchOption, times: number): void =>
    mixes.get(option.poolRevision.pool)?.add(memberOf(option), times);
  const take = (some: readonly Purchase[], times: number): void => {
    for (const { option } of some) {
      count(option, times);
      limits.take(option, times);
    }
  };
  const isInExcess = ({ poolRevision, offering }: LaunchOption): boolean =>
    mixes.get(poolRevision.pool)?.isInExcess(offering) === true;

  let purchases = [...packed];
  for (const { option } of purchases) count(option, 1);
  const full = new Set<string>();
  for (let round = 0; ; round++) {
    const unplaced = new Set<Purchase>();
    for (const purchase of purchases) {
      if (!isInExcess(purchase.option)) continue;
      take([purchase], -1);
      const other = standInFor(purchase, mixes, rules);
      if (other) take([Object.assign(purchase, { option: other })], 1);
      else {
        // It may yet stay as it is, so no stand-in may spend its share of the limits.
        limits.take(purchase.option);
        unplaced.add(purchase);
      }
    }
    if (unplaced.size === 0) return purchases;
    for (const { option } of unplaced) {
      full.add(offeringKey(option.offering));
      limits.take(option, -1);
    }
    const open = launchOptions.where(
      `besides ${[...full].sort().join()}`,
      ({ offering }) => !full.has(offeringKey(offering)),
    );
    const bins = [...unplaced].map(({ bin }) => bin);
    const tiers = rules.tiers.map((tier) => launchOptions.both(tier, open));
    const again = round < mostRepackings ? rules.repack(bins, tiers) : [];
    for (const { option } of again) count(option, 1);
    if (again.flatMap(({ bin }) => bin.items).length < bins.flatMap(({ items }) => items).length) {
      take(again, -1);
      take([...unplaced], 1);
      return purchases;
    }
    purchases = [...purchases.filter((it) => !unplaced.has(it)), ...again];
  }
}

function standInFor({ bin, option }: Purchase, mixes: Mixes, rules: Rules): LaunchOption | undefined {
  const { launchOptions, limits } = rules;
  const { pool } = option.poolRevision;
  const offered = launchOptions.both(launchOptions.union(rules.tiers), launchOptions.ofPool(pool));
  const holding = new Map<object, boolean>();
  const holds = (other: LaunchOption): boolean =>
    memo(
      holding,
      other.room,
      () => bin.fitsIn(bin.binType.group.dimensions.roomOf(other)) && bin.isServedBy(other.devices),
    );
  for (const other of launchOptions.list(offered)) {
    if (other.price > option.price * mostPremium) break;
    if (!canSubstitute(other, option, bin.allowed, offered) || !holds(other)) continue;
    if (limits.exceededBy(other) === undefined && mixes.get(pool)!.admits(memberOf(other))) return other;
  }
  return undefined;
}

// The search for savings packs much the same pods in pass after pass, so the latest packings are kept.
import type { LaunchOptions } from '../options/index.js';
import { Bin, type BinRules, type Item } from './bin.js';
import type { Dimensions } from './dimensions.js';
import type { BinType } from './option-groups.js';
import type { PackingSettings } from './pack.js';

/** Each bin, with its items by their place in the list. */
type Packing = readonly { readonly binType: BinType; readonly items: readonly number[] }[];

/** A pass tries at most some hundreds. Larger packings are those of a burst, which never comes twice. */
const mostKept = 2000;
const mostItems = 500;

const recentOf = (launchOptions: LaunchOptions): Map<string, Packing> =>
  launchOptions.cached('recent packings', () => new Map<string, Packing>());

/**
 * Calls `pack`, unless it has lately packed the same sizes in the same order and with the same settings. The result and
 * its effect on the limits are the same either way. No item and no daemon may have colocation rules.
 */
export function packOnce(
  items: readonly Item[],
  dimensions: Dimensions,
  settings: PackingSettings,
  pack: () => Bin[],
): Bin[] {
  if (items.length > mostItems) return pack();
  const { launchOptions, tiers, limits, goal, slack, effort, ignoresCommitments } = settings;
  const key = [
    ...[tiers.map(({ id }) => id), limits.id, goal, slack, effort, ignoresCommitments, dimensions.id],
    ...items.map(({ podInfo, allowed }, at) =>
      podInfo.size === items[at - 1]?.podInfo.size ? allowed.id : `${podInfo.size} ${allowed.id}`,
    ),
  ].join('|');
  const recent = recentOf(launchOptions);
  const known = recent.get(key);
  // A Map keeps its order, so the first key is the one that was used longest ago.
  recent.delete(key);
  if (recent.size >= mostKept) recent.delete(recent.keys().next().value!);
  if (!known) {
    const bins = pack();
    const places = new Map(items.map((item, at) => [item, at]));
    recent.set(
      key,
      bins.map((bin) => ({ binType: bin.binType, items: bin.items.map((item) => places.get(item)!) })),
    );
    return bins;
  }
  recent.set(key, known);
  const rules: BinRules = { daemonsOf: () => [], started: new Set(), slack };
  return known.map(({ binType, items: places }) => {
    const bin = new Bin(binType, rules);
    for (const at of places) bin.add(items[at]!);
    limits.take(binType.option);
    return bin;
  });
}

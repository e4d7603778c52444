import { matches, tolerates } from '../../snapshot/selectors.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import type { LaunchOptions } from '../options/index.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { OptionSet } from '../options/option-set.js';
import { hasRoomFor } from '../scheduling/filters/index.js';

/** The most that meeting preferences may multiply a price by. */
export const preferencePremium = 1.25;

/** Narrows the options by each node preference in turn, strongest first, unless that would cost much more or mean a pool of lower weight. */
export function preferredOptions(
  launchOptions: LaunchOptions,
  tiers: readonly OptionSet[],
  podInfo: PodInfo,
): OptionSet {
  const { preferredNodes, tolerations } = podInfo.class.constraints;
  let allowed = launchOptions.admitting(podInfo.class);
  const tolerated = launchOptions.where(`tolerated ${JSON.stringify(tolerations)}`, ({ taints }) =>
    taints.every((taint) => taint.effect !== 'PreferNoSchedule' || tolerates(tolerations, taint)),
  );
  const preferences = [
    tolerated,
    ...preferredNodes.map((term) =>
      launchOptions.where(`preferred ${JSON.stringify(term)}`, (option) => matches(term, option.labels)),
    ),
  ];
  if (preferences.every((preference) => launchOptions.both(allowed, preference) === allowed)) return allowed;

  const cheapest = (set: OptionSet, tier: OptionSet): LaunchOption | undefined =>
    launchOptions.list(launchOptions.both(set, tier)).find((option) => hasRoomFor(option, podInfo));
  const tier = tiers.find((each) => cheapest(allowed, each));
  if (!tier) return allowed;
  const ceiling = cheapest(allowed, tier)!.price * preferencePremium;
  for (const preference of preferences) {
    const narrowed = launchOptions.both(allowed, preference);
    if ((cheapest(narrowed, tier)?.price ?? Infinity) <= ceiling) allowed = narrowed;
  }
  return allowed;
}

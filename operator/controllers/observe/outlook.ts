// What the observer would do, and what of that is news. Pure.
import { isDeepStrictEqual } from 'node:util';
import { offeringKey } from '../../../crds/index.js';
import {
  roundCost,
  type Launch,
  type Removal,
  type Step,
  type Unschedulable,
  type Warning,
} from '../../planner/index.js';
import { sum } from '../../snapshot/collections.js';

/** Without the name, which is only a number in one pass. */
export type WouldLaunch = Pick<
  Launch,
  'pool' | 'instanceType' | 'capacityType' | 'zone' | 'price' | 'reason' | 'replaces' | 'pods'
>;

/** `replace` launches first, `drain` starts at once, and `blocked` is due and cannot go. */
export type WouldRemove = Removal & { readonly action: 'replace' | 'drain' | 'blocked' };

export interface Outlook {
  readonly launches: readonly WouldLaunch[];
  readonly removals: readonly WouldRemove[];
  readonly unschedulable: readonly Unschedulable[];
  readonly warnings: readonly Warning[];
  /** For an hour: the machines that each pool has, and those that it would launch. */
  readonly costs: readonly { readonly pool: string; readonly running: number; readonly launching: number }[];
}

export interface News {
  readonly lines: readonly {
    readonly level: 'info' | 'warn';
    readonly msg: string;
    readonly fields: object;
  }[];
  /** `newPods` counts those that no launch held in the pass before. */
  readonly launches: readonly (WouldLaunch & { readonly newPods: number })[];
}

const total = (prices: readonly number[]): number => roundCost(sum(prices, (price) => price));

export function outlookOf(step: Step): Outlook {
  const launches = step.launch.map(
    ({ pool, instanceType, capacityType, zone, price, reason, replaces, pods }) => ({
      ...{ pool, instanceType, capacityType, zone, price },
      ...{ reason, replaces, pods },
    }),
  );
  // No status is written, so this is the only report of a pool that cannot serve.
  const unwell = step.pools
    .filter(({ health }) => health !== 'ready')
    .map(({ name, reason, message }) => ({ object: `NodePool ${name}`, reason, message }));
  const noPools = {
    object: 'Pools',
    reason: 'NoPools',
    message: 'The cluster has none. Apply some, or give --pools.',
  };
  return {
    launches,
    removals: (['replace', 'drain', 'blocked'] as const).flatMap((action) =>
      step[action].map((removal) => ({ ...removal, action })),
    ),
    unschedulable: step.unschedulable,
    warnings: [...step.warnings, ...unwell, ...(step.pools.length === 0 ? [noPools] : [])],
    costs: step.pools.map(({ name, status }) => ({
      pool: name,
      running: status.hourlyCost ?? 0,
      launching: total(launches.filter(({ pool }) => pool === name).map(({ price }) => price)),
    })),
  };
}

const summaryOf = ({ launches, removals, unschedulable, costs }: Outlook): object => ({
  launches: launches.length,
  removals: removals.filter(({ action }) => action !== 'blocked').length,
  unschedulable: unschedulable.length,
  hourlyCost: total(costs.map(({ running }) => running)),
  launchHourlyCost: total(costs.map(({ launching }) => launching)),
});

/** Equal keys are counted, as two bare nodes for `minNodes` look alike. */
function added<T>(before: readonly T[] | undefined, after: readonly T[], keyOf: (item: T) => string): T[] {
  const known = new Map<string, number>();
  for (const key of before?.map(keyOf) ?? []) known.set(key, (known.get(key) ?? 0) + 1);
  return after.filter((item) => {
    const left = known.get(keyOf(item)) ?? 0;
    known.set(keyOf(item), left - 1);
    return left <= 0;
  });
}

/**
 * Another autoscaler serves pods a few at a time, and packing the rest again each time must not be logged as new
 * launches.
 */
function newLaunches(before: Outlook['launches'], after: Outlook['launches']): News['launches'] {
  const podsOf = (launches: Outlook['launches']): Set<string> =>
    new Set(launches.flatMap(({ pods }) => pods));
  const [told, waiting] = [podsOf(before), podsOf(after)];
  const someWereServed = [...told].some((pod) => !waiting.has(pod));
  return added(before, after, (it) => [it.pool, offeringKey(it), it.reason, it.replaces, it.pods].join(' '))
    .map((launch) => ({ ...launch, newPods: launch.pods.filter((pod) => !told.has(pod)).length }))
    .filter(({ reason, newPods }) => !(reason === 'PendingPods' && someWereServed && newPods === 0));
}

/** Messages are not compared, as one may hold a count or a duration. */
export function newsOf(before: Outlook | undefined, after: Outlook): News {
  const launches = newLaunches(before?.launches ?? [], after.launches);
  const removals = added(before?.removals, after.removals, (it) => `${it.node} ${it.action} ${it.reason}`);
  const refusals = added(before?.unschedulable, after.unschedulable, (it) => `${it.pod} ${it.reason}`);
  const warnings = added(before?.warnings, after.warnings, (it) => `${it.object} ${it.reason}`);
  const summary = summaryOf(after);
  const lines = (level: 'info' | 'warn', msg: string, items: readonly object[]): News['lines'] =>
    items.map((fields) => ({ level, msg, fields }));
  return {
    launches,
    lines: [
      ...lines('info', 'Would launch a node', launches),
      ...lines(
        'info',
        'Would remove a node',
        removals.filter(({ action }) => action !== 'blocked'),
      ),
      ...lines(
        'warn',
        'Could not remove a node',
        removals.filter(({ action }) => action === 'blocked'),
      ),
      ...lines('warn', 'No pool could serve a pod', refusals),
      ...lines('warn', 'The planner warns', warnings),
      ...lines(
        'info',
        'The totals changed',
        before && isDeepStrictEqual(summaryOf(before), summary) ? [] : [summary],
      ),
    ],
  };
}

// What the scheduling state comes to in a Step: NodeClaims to create, and where each pod is expected.
import { formatAmounts, labels } from '../../../crds/index.js';
import { memo } from '../../snapshot/collections.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import { withoutLocalStorage } from '../fleet/local-storage.js';
import { unmetMinValues } from '../options/min-values.js';
import { fallbacksOf } from '../packing/fallbacks.js';
import type { Deciding } from '../pass/index.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { isExpected, isSteerable } from '../scheduling/pod-info.js';
import type { NodeClaimRequest, Placement } from '../step.js';
import { limitsOf } from './limits.js';
import { mixesOf } from './staying.js';
import { tiersOf } from './tiers.js';
import type { SchedulingView } from './view.js';

/** A request for each planned node, named `POOL-N` with the numbers that are free. */
export function requestsOf(
  view: Deciding<SchedulingView>,
  takenNames: ReadonlySet<string>,
): Map<NodeInfo, NodeClaimRequest> {
  const { fleet, state, launchOptions } = view;
  const { nodes, nodeClaims } = fleet.cluster;
  const numbers = new Map<string, number>();
  const nameIn = (pool: string): string => {
    for (;;) {
      numbers.set(pool, (numbers.get(pool) ?? 0) + 1);
      const name = `${pool}-${numbers.get(pool)!}`;
      if (!nodes.has(name) && !nodeClaims.has(name) && !takenNames.has(name)) return name;
    }
  };
  if (state.planned.length === 0) return new Map();
  const offered = launchOptions.union(tiersOf(view, (pool) => pool.launchable));
  const limits = limitsOf(view);
  const mixes = mixesOf(view);
  const formatted = new Map<LaunchOption, Pick<NodeClaimRequest, 'labels' | 'allocatable'>>();

  return new Map(
    state.planned.map((nodeInfo): [NodeInfo, NodeClaimRequest] => {
      const option = nodeInfo.option!;
      const { reason, replaces, allowed, premium, isProbe } = view.purposes.get(nodeInfo)!;
      const name = nameIn(option.poolRevision.pool);
      const placed = nodeInfo.placed.filter((pod) => state.nodeInfoOf(pod) === nodeInfo);
      // Pods may have joined after the packing, and each fallback must admit those too.
      const sets = (): Set<typeof offered> =>
        new Set([...allowed, ...placed.map((pod) => launchOptions.admitting(state.podInfos.of(pod).class))]);
      const hasFallbacks = fleet.mode !== 'forecast' && !isProbe;
      const isBound = !isProbe && premium === undefined && option.reservation === undefined;
      const least = (isBound && launchOptions.minValues.get(option.poolRevision.pool)) || [];
      const ranked =
        hasFallbacks || least.length > 0
          ? fallbacksOf(state, nodeInfo, placed, sets(), {
              launchOptions,
              offered,
              limits,
              premium,
              mix: mixes.get(option.poolRevision.pool),
            })
          : [option];
      const unmet = unmetMinValues(least, ranked);
      if (unmet)
        view.decisions.warn(
          `NodePool ${option.poolRevision.pool}`,
          'MinValuesUnmet',
          `a launch has fewer than ${unmet.count} values of ${unmet.key} to choose among, as no more can be had for its pods`,
        );
      const shown = memo(formatted, option, () => ({
        labels: withoutLocalStorage(option.labels),
        allocatable: formatAmounts(withoutLocalStorage(option.allocatable)),
      }));
      const expected = placed.filter(isExpected);
      const request: NodeClaimRequest = {
        name,
        pool: option.poolRevision.pool,
        reason,
        replaces,
        ...option.offering,
        labels: { ...shown.labels, [labels.hostname]: name },
        taints: option.taints,
        allocatable: shown.allocatable,
        pods: expected.map((pod) => pod.name).sort(),
        priority: expected.reduce((most, pod) => Math.max(most, pod.priority), -(2 ** 31)),
        templateHash: option.poolRevision.templateHash,
        revision: option.poolRevision.revision,
        offerings: (hasFallbacks ? ranked : [option]).map(({ offering }) => offering),
        capacity: option.capacity,
        volumeLimits: option.volumeLimits,
        requests: formatAmounts(placed.reduce((total, pod) => addAmounts(total, pod.requests), {})),
        drivers: placed.some(({ volumes }) => volumes.length > 0)
          ? [...state.attached(nodeInfo).keys()].sort()
          : [],
      };
      return [nodeInfo, request];
    }),
  );
}

export function placementsOf(
  { state }: SchedulingView,
  requests: ReadonlyMap<NodeInfo, NodeClaimRequest>,
): Placement[] {
  return state.placements
    .filter(({ podInfo: { pod }, nodeInfo }) => pod.role === 'workload' && state.nodeInfoOf(pod) === nodeInfo)
    .map(({ podInfo, nodeInfo, volumes }) => ({
      pod: podInfo.pod.name,
      node: requests.get(nodeInfo)?.name ?? nodeInfo.name,
      ...(volumes && { volumes }),
    }));
}

/** The pending pods to nominate for the node. */
export function podsToSteer({ state }: SchedulingView, node: string): string[] {
  return (state.nodeInfo(node)?.placed ?? [])
    .filter((pod) => pod.role === 'workload' && !pod.node && !pod.nominatedNode)
    .filter(isSteerable)
    .map((pod) => pod.name);
}

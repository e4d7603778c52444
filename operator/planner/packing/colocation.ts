import { labels } from '../../../crds/index.js';
import type { HostPort } from '../../snapshot/constraints.js';
import type { TopologyCounter } from '../scheduling/topology-counter.js';
import type { PodClass } from '../scheduling/pod-info.js';
import type { SchedulingState } from '../scheduling/index.js';
import type { RequiredAffinity, SpreadRule } from '../scheduling/topology.js';
import type { Dimensions } from './dimensions.js';

/**
 * The rules that limit which pods may share a new node with the pods of one class: hostname spreads, pod affinity
 * and anti-affinity, host ports and shared volumes. Caps hold for the full node, so a packing is good
 * in whichever order the scheduler takes its pods.
 */
export interface ColocationRules {
  /** The per-node counters that count it. */
  readonly countedBy: readonly TopologyCounter[];
  /** The most that a counter may reach on its node. */
  readonly caps: readonly (readonly [TopologyCounter, number])[];
  /** What must be on its node too. */
  readonly needs: readonly RequiredAffinity[];
  readonly ports: readonly HostPort[];
  readonly sharedVolumes: readonly { readonly id: string; readonly dimension: number }[];
}

/** For a class with no such rule that no other class's rule counts. Most are, and the packer then checks only their size. */
export const noColocationRules: ColocationRules = {
  countedBy: [],
  caps: [],
  needs: [],
  ports: [],
  sharedVolumes: [],
};

export interface ColocationPolicy {
  /** How many counted pods a hard spread allows on one new node. */
  spreadCap(rule: SpreadRule): number;
  readonly honoursPreferences: boolean;
}

export const isPerNode = (counter: TopologyCounter): boolean => counter.key === labels.hostname;

/** It reads every class's rules first, as one class's rule may count the pods of another. */
export function colocationRulesOf(
  state: SchedulingState,
  classes: ReadonlySet<PodClass>,
  dimensions: Dimensions,
  policy: ColocationPolicy,
): Map<PodClass, ColocationRules> {
  const { topology } = state;
  const inUse = new Set<TopologyCounter>();
  const drafts = [...classes].map((podClass) => {
    const rules = topology.rules(podClass);
    const wishes = policy.honoursPreferences ? topology.preferences(podClass) : undefined;
    const alone = [
      ...rules.avoids,
      ...(wishes?.avoids ?? []),
      ...rules.readWriteOncePodUsers.map(({ counter }) => counter),
    ].filter(isPerNode);
    const caps = [
      ...alone.map((counter) => [counter, Number(counter.selects(podClass.sample))] as const),
      ...rules.spreads
        .filter(({ counter }) => isPerNode(counter))
        .map((rule) => [rule.counter, policy.spreadCap(rule)] as const),
      ...(wishes?.spreads ?? [])
        .filter(({ counter }) => isPerNode(counter))
        .map((rule) => [rule.counter, rule.maxSkew] as const),
    ];
    const needs = rules.affinities.filter(({ counters }) => counters.some(isPerNode));
    for (const counter of [...caps.map(([capped]) => capped), ...needs.flatMap(({ counters }) => counters)])
      inUse.add(counter);
    return { podClass, caps, needs };
  });
  return new Map(
    drafts.map(({ podClass, caps, needs }) => {
      const colocation: ColocationRules = {
        countedBy: topology.counting(podClass).filter((counter) => isPerNode(counter) && inUse.has(counter)),
        caps,
        needs,
        ports: podClass.constraints.ports,
        sharedVolumes: podClass.volumes.shared.map(({ driver, id }) => ({
          id: `${driver} ${id}`,
          dimension: dimensions.ofDriver(driver),
        })),
      };
      return [
        podClass,
        Object.values(colocation).some((list: readonly unknown[]) => list.length > 0)
          ? colocation
          : noColocationRules,
      ];
    }),
  );
}

import { labels } from '../../../crds/index.js';
import type { HostPort } from '../../snapshot/constraints.js';
import type { Counter } from '../fit/counter.js';
import type { PodClass } from '../fit/demand.js';
import type { State } from '../fit/state.js';
import type { Attraction, SpreadRule } from '../fit/topology.js';
import type { Dimensions } from './dimensions.js';

/**
 * Whom a class can share a new node with. Caps hold for the node as it ends up, so a packing is good
 * in whichever order the scheduler takes its pods.
 */
export interface Company {
  /** The per-node counters that count it. */
  readonly marks: readonly Counter[];
  /** The most that a counter may reach on its node. */
  readonly caps: readonly (readonly [Counter, number])[];
  readonly needs: readonly Attraction[];
  readonly ports: readonly HostPort[];
  readonly sharedVolumes: readonly { readonly id: string; readonly dimension: number }[];
}

/** For the many classes that mind no other pod and that no other pod minds. */
export const anyCompany: Company = { marks: [], caps: [], needs: [], ports: [], sharedVolumes: [] };

export interface CompanyPolicy {
  /** How many counted pods a hard spread allows on one new node. */
  spreadCap(rule: SpreadRule): number;
  readonly honoursPreferences: boolean;
}

export const isPerNode = (counter: Counter): boolean => counter.key === labels.hostname;

/** Asks for every class's rules first, as a class is marked by counters that other classes make. */
export function companiesOf(
  state: State,
  classes: ReadonlySet<PodClass>,
  dimensions: Dimensions,
  policy: CompanyPolicy,
): Map<PodClass, Company> {
  const { topology } = state;
  const minded = new Set<Counter>();
  const drafts = [...classes].map((podClass) => {
    const rules = topology.rules(podClass);
    const wishes = policy.honoursPreferences ? topology.preferences(podClass) : undefined;
    const alone = [
      ...rules.avoids,
      ...(wishes?.avoids ?? []),
      ...rules.rivals.map(({ counter }) => counter),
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
    const needs = rules.attractions.filter(({ counters }) => counters.some(isPerNode));
    for (const counter of [...caps.map(([capped]) => capped), ...needs.flatMap(({ counters }) => counters)])
      minded.add(counter);
    return { podClass, caps, needs };
  });
  return new Map(
    drafts.map(({ podClass, caps, needs }) => {
      const company: Company = {
        marks: topology.counting(podClass).filter((counter) => isPerNode(counter) && minded.has(counter)),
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
        Object.values(company).some((list: readonly unknown[]) => list.length > 0) ? company : anyCompany,
      ];
    }),
  );
}

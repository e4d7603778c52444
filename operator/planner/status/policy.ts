// The ClusterPolicy's status, and the warnings about it.
import { labels, type Catalog, type PolicySpec } from '../../../crds/index.js';
import { memo, sum } from '../../snapshot/collections.js';
import type { PolicyRecord } from '../../snapshot/policy.js';
import { matches, type Labels, type Selector } from '../../snapshot/selectors.js';
import type { Fleet, FleetView } from '../fleet/index.js';
import { roundCost } from '../fleet/nodes.js';
import { Prices } from '../fleet/prices.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import type { Deciding } from '../pass/index.js';
import type { PolicyReport } from '../step.js';

interface UnmatchedRule {
  /** From the policy's spec. */
  readonly path: readonly [list: string, index: number];
  readonly cause: string;
  readonly fix: string;
}

/** The rules that can never apply: no offering matches, or for a price, an earlier rule takes all that do. */
export function unmatchedRules({ cluster, catalog }: Pick<Snapshot, 'cluster' | 'catalog'>): UnmatchedRule[] {
  const prices = new Prices({ cluster, catalog });
  const keys = [...prices.rules, ...prices.commitments].flatMap((it) =>
    it.requirements.map(({ key }) => key),
  );
  // Pools that no rule tells apart are one.
  const pools = new Map<string, string>([['', '']]);
  for (const { name, spec } of cluster.pools.values())
    pools.set(keys.map((key) => (key === labels.pool ? name : (spec.labels[key] ?? ''))).join(), name);
  const isMatched = { prices: new Set<number>(), commitments: new Set<number>(), first: new Set<number>() };
  const matching = (rules: readonly { requirements: Selector }[], own: Labels): number[] =>
    rules.flatMap(({ requirements }, index) => (matches(requirements, own) ? index : []));
  for (const pool of prices.areListed ? [] : pools.values())
    for (const { name: instanceType, offerings } of catalog.instanceTypes)
      for (const offering of offerings) {
        const own = prices.labelsOf(pool, { ...offering, instanceType });
        const rules = matching(prices.rules, own);
        isMatched.first.add(rules[0] ?? -1);
        for (const index of rules) isMatched.prices.add(index);
        if (offering.capacityType === 'on-demand')
          for (const index of matching(prices.commitments, own)) isMatched.commitments.add(index);
      }
  const fix = 'correct its requirements';
  const ofPrice = (_: unknown, index: number): UnmatchedRule[] => {
    const path = ['prices', index] as const;
    if (isMatched.first.has(index)) return [];
    return isMatched.prices.has(index)
      ? [
          {
            path,
            cause: `prices[${index}] never applies, as earlier rules match all of its offerings`,
            fix: 'move it up',
          },
        ]
      : [{ path, cause: `prices[${index}] matches no offering of the catalog`, fix }];
  };
  const ofCommitment = ({ name }: PolicySpec['commitments'][number], index: number): UnmatchedRule[] => {
    const cause = `the commitment ${name} matches no on-demand offering of the catalog, so it is paid for and never used`;
    return isMatched.commitments.has(index) ? [] : [{ path: ['commitments', index], cause, fix }];
  };
  return [...prices.rules.flatMap(ofPrice), ...prices.commitments.flatMap(ofCommitment)];
}

/** Matching reads the whole catalog, so it is done once for each catalog, policy and set of pools. */
const known = new WeakMap<Catalog, WeakMap<PolicyRecord, { pools: string; messages: string[] }>>();

function unmatchedIn(fleet: Fleet, policy: PolicyRecord): string[] {
  const byPolicy = memo(known, fleet.catalog, () => new WeakMap());
  const pools = JSON.stringify([...fleet.pools.values()].map(({ name, spec }) => [name, spec.labels]));
  if (byPolicy.get(policy)?.pools !== pools)
    byPolicy.set(policy, {
      pools,
      messages: unmatchedRules(fleet).map(({ cause, fix }) => `${cause}; ${fix}`),
    });
  return byPolicy.get(policy)!.messages;
}

export function warnOfPolicy({ fleet, decisions }: Deciding<FleetView>): void {
  const { policy } = fleet;
  if (!policy) return;
  const object = `ClusterPolicy ${policy.name}`;
  if (policy.invalid)
    decisions.warn(object, 'PolicyInvalid', `${policy.invalid}; those fields count as absent`);
  for (const message of unmatchedIn(fleet, policy)) decisions.warn(object, 'RuleMatchesNothing', message);
}

const mostWarnings = 10;

export function reportOnPolicy(fleet: Fleet, policy: PolicyRecord): PolicyReport {
  const { prices, nodes } = fleet;
  const bill = prices.billOf(nodes);
  const commitments = bill.shares.map((used, index) => ({
    name: prices.commitments[index]!.name,
    used: Number(used.toFixed(4)),
  }));
  const warnings = unmatchedIn(fleet, policy).slice(0, mostWarnings);
  return {
    generation: policy.generation,
    invalid: policy.invalid,
    status: {
      nodes: nodes.length,
      hourlyCost: roundCost(sum(nodes, ({ pool, offering }) => prices.of(pool, offering).net)),
      hourlyBill: roundCost(bill.total),
      commitments: commitments.length > 0 ? commitments : undefined,
      warnings: warnings.length > 0 ? warnings : undefined,
    },
  };
}

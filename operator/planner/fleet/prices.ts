// What machines really cost: their list prices, after the policy's `prices`.
import { labels, offeringKey, policyName, type Offering, type PolicySpec } from '../../../crds/index.js';
import { offeringLabels } from '../../cloud/planning/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { memo } from '../../snapshot/collections.js';
import { matches, type Labels } from '../../snapshot/selectors.js';
import { Bill, type Price } from './bill.js';
import { typeNamed } from './nodes.js';

const none: readonly number[] = [];
/** A rule that takes dollars off can go below zero, and the packer divides by prices. */
const leastPrice = 0.000001;

function adjusted(list: number, { price, adjust = '' }: PolicySpec['prices'][number]): number {
  if (price !== undefined || list === 0) return price ?? 0;
  const change = parseFloat(adjust);
  const net = adjust.endsWith('%') ? list * (1 + change / 100) : list + change;
  return Math.max(leastPrice, Number(net.toPrecision(9)));
}

export class Prices {
  readonly rules: PolicySpec['prices'];
  readonly commitments: PolicySpec['commitments'];
  readonly #snapshot: Pick<Snapshot, 'cluster' | 'catalog'>;
  readonly #known = new Map<string, Price>();

  constructor(snapshot: Pick<Snapshot, 'cluster' | 'catalog'>) {
    const spec = snapshot.cluster.policies.get(policyName)?.spec;
    this.#snapshot = snapshot;
    this.rules = spec?.prices ?? [];
    this.commitments = spec?.commitments ?? [];
  }

  get areListed(): boolean {
    return this.rules.length + this.commitments.length === 0;
  }

  /** A reservation is paid for elsewhere, so no rule applies to it. */
  of(pool: string, offering: Offering): Price {
    if (this.areListed || offering.capacityType === 'reserved')
      return { net: offering.price, commitments: none };
    return memo(this.#known, `${pool} ${offeringKey(offering)} ${offering.price}`, () => {
      const own = this.labelsOf(pool, offering);
      const rule = this.rules.find(({ requirements }) => matches(requirements, own));
      const covering = this.commitments.flatMap(({ requirements }, index) =>
        offering.capacityType === 'on-demand' && matches(requirements, own) ? index : [],
      );
      return {
        net: rule ? adjusted(offering.price, rule) : offering.price,
        commitments: covering.length > 0 ? covering : none,
      };
    });
  }

  billOf(machines: readonly { readonly pool: string; readonly offering: Offering }[]): Bill {
    return new Bill(
      this.commitments,
      machines.map(({ pool, offering }) => this.of(pool, offering)),
    );
  }

  /** What a rule selects by. A node's own labels can be changed by hand, so they set no price. */
  labelsOf(pool: string, offering: Omit<Offering, 'price'>): Labels {
    const { cluster, catalog } = this.#snapshot;
    const { instanceType: name } = offering;
    const unknown = { name, labels: {}, capacity: {}, overhead: {}, volumeLimits: {}, offerings: [] };
    return {
      ...offeringLabels(typeNamed(catalog, name) ?? unknown, offering),
      ...cluster.pools.get(pool)?.spec.labels,
      [labels.pool]: pool,
    };
  }
}

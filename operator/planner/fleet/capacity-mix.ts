// How a pool's nodes stand against its `capacity`. Each share is counted in nodes, and also in CPUs, as a few large spot
// nodes beside many small ones would meet it in name only.
import { offeringKey, type Offering, type PoolSpec } from '../../../crds/index.js';
import { memo, sum } from '../../snapshot/collections.js';

export interface Member {
  readonly offering: Omit<Offering, 'price'>;
  readonly cpu: number;
}

/** Some nodes, as how many there are of each size. */
class Nodes {
  count = 0;
  cpu = 0;
  readonly sizes = new Map<number, number>();

  add(cpu: number, times: number): void {
    const alike = (this.sizes.get(cpu) ?? 0) + times;
    this.count += times;
    this.cpu += times * cpu;
    if (alike > 0) this.sizes.set(cpu, alike);
    else this.sizes.delete(cpu);
  }

  /** In nodes. The CPUs may be above theirs by less than one node. */
  excessOver(count: number, cpu: number): number {
    if (this.count === 0) return 0;
    const largest = Math.max(1, ...this.sizes.keys());
    return Math.max(0, this.count - count, Math.ceil((this.cpu - cpu) / largest - 1e-9) - 1);
  }
}

export class CapacityMix {
  readonly #all = new Nodes();
  readonly #spot = new Nodes();
  readonly #byOffering = new Map<string, Nodes>();

  constructor(
    readonly capacity: NonNullable<PoolSpec['capacity']>,
    members: Iterable<Member> = [],
  ) {
    for (const member of members) this.add(member);
  }

  add({ offering, cpu }: Member, times = 1): void {
    this.#all.add(cpu, times);
    if (offering.capacityType === 'spot') this.#spot.add(cpu, times);
    this.expect({ offering, cpu }, times);
  }

  /** Counts a node against its offering alone, as one that may take the place of a member. */
  expect({ offering, cpu }: Member, times = 1): void {
    if (offering.capacityType === 'spot')
      memo(this.#byOffering, offeringKey(offering), () => new Nodes()).add(cpu, times);
  }

  /** How many spot nodes the base and the share leave no place for. */
  get spotExcess(): number {
    const { onDemandBase = 0, spotPercent = 100 } = this.capacity;
    const { count, cpu } = this.#all;
    return this.#spot.excessOver(
      Math.floor((Math.max(0, count - onDemandBase) * spotPercent) / 100),
      (cpu * spotPercent) / 100,
    );
  }

  excessOn(offering: Member['offering']): number {
    return this.#excessOf(this.#byOffering.get(offeringKey(offering)));
  }

  /** Zero if the pool is as `capacity` wants it. */
  get excess(): number {
    return this.spotExcess + sum(this.#byOffering.values(), (nodes) => this.#excessOf(nodes));
  }

  /** Whether a node of this offering, which the mix holds, is among those that are too many. */
  isInExcess(offering: Member['offering']): boolean {
    return offering.capacityType === 'spot' && this.spotExcess + this.excessOn(offering) > 0;
  }

  admits(member: Member): boolean {
    this.add(member);
    const isInExcess = this.isInExcess(member.offering);
    this.add(member, -1);
    return !isInExcess;
  }

  /** What is unmet, to follow on from the pool's name. */
  describeExcess(): string | undefined {
    const { count } = this.#all;
    if (this.spotExcess > 0)
      return `has ${this.#spot.count} of its ${count} nodes on spot, which is more than its capacity allows`;
    const [key, nodes] = [...this.#byOffering].find(([, it]) => this.#excessOf(it) > 0) ?? [];
    return (
      nodes &&
      `has ${nodes.count} of its ${count} nodes on ${key!}, which is more than capacity.maxPerOffering allows`
    );
  }

  #excessOf(nodes: Nodes | undefined): number {
    const percent = parseInt(this.capacity.maxPerOffering ?? '100%');
    const { count, cpu } = this.#all;
    return nodes?.excessOver(Math.ceil((count * percent) / 100), (cpu * percent) / 100) ?? 0;
  }
}

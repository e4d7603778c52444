import { portsClash, type HostPort } from '../../snapshot/constraints.js';
import type { Counter } from '../fit/counter.js';
import type { Demand } from '../fit/demand.js';
import type { Candidate } from './aisles.js';
import type { Lane } from './backlog.js';
import { anyCompany, isPerNode, type Company } from './company.js';
import type { OptionSet } from './option-set.js';

/** A pod as the packer sees it. */
export interface Item {
  readonly demand: Demand;
  readonly size: Float64Array;
  /** The options that it may go on. */
  readonly allowed: OptionSet;
  readonly company: Company;
  /** Where it waits, once it is in a backlog. */
  lane?: Lane;
}

/** What every bin of one packing shares. */
export interface BinRules {
  daemonsOf(candidate: Candidate): readonly Company[];
  /** The counters whose first pod stands in a bin that is final. */
  readonly started: Set<Counter>;
  /** The share of CPU and memory that a node with several pods keeps free. */
  readonly slack: number;
}

/** A proposal for one new node. Only `feasible()` makes it a plan. */
export class Bin {
  readonly items: Item[] = [];
  readonly load: Float64Array;
  readonly allowed = new Set<OptionSet>();
  readonly #rules: BinRules;
  #counts: Map<Counter, number> | undefined;
  #caps: Map<Counter, number> | undefined;
  #volumes: Set<string> | undefined;
  #ports: readonly HostPort[] = [];

  constructor(
    public candidate: Candidate,
    rules: BinRules,
  ) {
    this.#rules = rules;
    this.load = new Float64Array(candidate.room.length);
    for (const daemon of rules.daemonsOf(candidate)) this.#join(daemon);
  }

  /** What can be used of one dimension of a room, by this many pods. */
  usable(room: Float64Array, d: number, pods = this.items.length): number {
    return d < 2 && pods > 1 ? room[d]! * (1 - this.#rules.slack) : room[d]!;
  }

  fitsIn(room: Float64Array): boolean {
    for (let d = 0; d < room.length; d++) if (this.load[d]! > this.usable(room, d)) return false;
    return true;
  }

  admits({ size, company }: Item): boolean {
    const { room } = this.candidate;
    const pods = this.items.length + 1;
    for (let d = 0; d < size.length; d++)
      if (this.load[d]! + size[d]! > this.usable(room, d, pods)) return false;
    return company === anyCompany || this.#welcomes(company, size);
  }

  add(item: Item): void {
    this.items.push(item);
    this.allowed.add(item.allowed);
    for (let d = 0; d < item.size.length; d++) this.load[d]! += item.size[d]!;
    if (item.company !== anyCompany) this.#join(item.company);
  }

  #welcomes({ marks, caps, needs, ports, sharedVolumes }: Company, size: Float64Array): boolean {
    for (const counter of marks)
      if ((this.#counts?.get(counter) ?? 0) >= (this.#caps?.get(counter) ?? Infinity)) return false;
    for (const [counter, cap] of caps)
      if ((this.#counts?.get(counter) ?? 0) + Number(marks.includes(counter)) > cap) return false;
    for (const { counters, mayStart } of needs) {
      if (counters.every((counter) => !isPerNode(counter) || this.#counts?.has(counter))) continue;
      if (!mayStart || counters.some((counter) => counter.total > 0 || this.#rules.started.has(counter)))
        return false;
    }
    for (const port of ports) if (this.#ports.some((taken) => portsClash(port, taken))) return false;
    if (sharedVolumes.length === 0) return true;
    const added = sharedVolumes.filter(({ id }) => !this.#volumes?.has(id));
    return added.every(
      ({ dimension: d }) =>
        this.load[d]! + size[d]! + added.filter((v) => v.dimension === d).length <= this.candidate.room[d]!,
    );
  }

  #join({ marks, caps, ports, sharedVolumes }: Company): void {
    for (const counter of marks)
      (this.#counts ??= new Map()).set(counter, (this.#counts.get(counter) ?? 0) + 1);
    for (const [counter, cap] of caps)
      (this.#caps ??= new Map()).set(counter, Math.min(cap, this.#caps.get(counter) ?? cap));
    if (ports.length > 0) this.#ports = [...this.#ports, ...ports];
    for (const { id, dimension } of sharedVolumes) {
      if (!this.#volumes?.has(id)) this.load[dimension]!++;
      (this.#volumes ??= new Set()).add(id);
    }
  }
}

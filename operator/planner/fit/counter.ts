import type { PodRecord } from '../../snapshot/pod.js';
import { domainOf, type Host } from './host.js';

/** The domains that a spread constraint sees: those of the hosts that it includes. */
export class Scope {
  /** How many included hosts each domain has. */
  readonly domains = new Map<string, number>();

  constructor(
    readonly key: string,
    readonly includes: (host: Host) => boolean,
  ) {}

  count(host: Host, change: number): void {
    const domain = domainOf(host, this.key);
    if (domain === undefined || !this.includes(host)) return;
    const hosts = (this.domains.get(domain) ?? 0) + change;
    if (hosts > 0) this.domains.set(domain, hosts);
    else this.domains.delete(domain);
  }
}

/** How many selected pods stand in each domain of one topology key. */
export class Counter {
  total = 0;
  readonly #counts = new Map<string, number>();
  /** How many domains have each count above zero. */
  readonly #domainsWith: number[] = [];
  /** Never above the lowest count that is not zero. */
  #floor = 1;

  constructor(
    readonly key: string,
    readonly selects: (pod: PodRecord) => boolean,
    readonly scope?: Scope,
  ) {}

  at(host: Host): number {
    const domain = domainOf(host, this.key);
    return domain === undefined ? 0 : (this.#counts.get(domain) ?? 0);
  }

  /** The count of the emptiest domain in the scope. */
  lowest(): number {
    if (this.#counts.size === 0 || this.#counts.size < (this.scope?.domains.size ?? 0)) return 0;
    while (!this.#domainsWith[this.#floor]) this.#floor++;
    return this.#floor;
  }

  count(pod: PodRecord, host: Host, change: number): void {
    const domain = domainOf(host, this.key);
    // A spread overlooks terminating pods; affinity does not.
    if (domain === undefined || (this.scope && (pod.terminating || !this.scope.includes(host)))) return;
    const before = this.#counts.get(domain) ?? 0;
    const after = before + change;
    this.total += change;
    if (before > 0) this.#domainsWith[before]!--;
    if (after === 0) return void this.#counts.delete(domain);
    this.#counts.set(domain, after);
    this.#domainsWith[after] = (this.#domainsWith[after] ?? 0) + 1;
    this.#floor = Math.min(this.#floor, after);
  }
}

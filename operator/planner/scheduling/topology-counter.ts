import type { PodRecord } from '../../snapshot/pod.js';
import { domainOf, type NodeInfo } from './node-info.js';

/** The domains that a spread constraint sees: those of the nodes that it includes. */
export class TopologyDomains {
  /** How many included nodes each domain has. */
  readonly #nodes = new Map<string, number>();

  constructor(
    readonly key: string,
    readonly includes: (nodeInfo: NodeInfo) => boolean,
  ) {}

  get size(): number {
    return this.#nodes.size;
  }

  /** Whether the node would be the first of its domain. */
  wouldGain(nodeInfo: NodeInfo): boolean {
    const domain = domainOf(nodeInfo, this.key);
    return domain !== undefined && !this.#nodes.has(domain) && this.includes(nodeInfo);
  }

  count(nodeInfo: NodeInfo, change: number): void {
    const domain = domainOf(nodeInfo, this.key);
    if (domain === undefined || !this.includes(nodeInfo)) return;
    const nodes = (this.#nodes.get(domain) ?? 0) + change;
    if (nodes > 0) this.#nodes.set(domain, nodes);
    else this.#nodes.delete(domain);
  }
}

/** How many selected pods stand in each domain of one topology key. */
export class TopologyCounter {
  total = 0;
  readonly #counts = new Map<string, number>();
  /** How many domains have each count above zero. */
  readonly #domainsWith: number[] = [];
  /** Never above the lowest count that is not zero. */
  #floor = 1;

  constructor(
    readonly key: string,
    readonly selects: (pod: PodRecord) => boolean,
    /** Set for a spread, which counts only the pods on nodes that it includes. */
    readonly domains?: TopologyDomains,
  ) {}

  at(nodeInfo: NodeInfo): number {
    const domain = domainOf(nodeInfo, this.key);
    return domain === undefined ? 0 : (this.#counts.get(domain) ?? 0);
  }

  /** The count of the emptiest of `domains`. */
  lowest(): number {
    if (this.#counts.size === 0 || this.#counts.size < (this.domains?.size ?? 0)) return 0;
    while (!this.#domainsWith[this.#floor]) this.#floor++;
    return this.#floor;
  }

  count(pod: PodRecord, nodeInfo: NodeInfo, change: number): void {
    const domain = domainOf(nodeInfo, this.key);
    // A spread overlooks terminating pods; affinity does not.
    if (domain === undefined || (this.domains && (pod.terminating || !this.domains.includes(nodeInfo))))
      return;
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

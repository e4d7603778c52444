import { labels } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { termId, type Constraints, type PodTerm, type Spread } from '../../snapshot/constraints.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { barringTaint, labelOf, matches, matchesAny, type Selector } from '../../snapshot/selectors.js';
import { memo } from '../memo.js';
import { Counter, Scope } from './counter.js';
import type { PodClass } from './demand.js';
import type { Host } from './host.js';

export interface SpreadRule {
  readonly counter: Counter;
  readonly maxSkew: number;
  readonly minDomains: number;
  /** 1 if the pod counts towards its own spread. */
  readonly self: number;
}

/** The domain must hold a counted pod, for every counter, unless this pod may be the first of its group. */
export interface Attraction {
  readonly counters: readonly Counter[];
  readonly mayStart: boolean;
  /** Set when a shared volume, and not pod affinity, is the cause. */
  readonly claim?: string;
}

/** What other pods mean for where a class may go. */
export interface TopologyRules {
  readonly spreads: readonly SpreadRule[];
  readonly attractions: readonly Attraction[];
  /** The pods that its own anti-affinity avoids. */
  readonly avoids: readonly Counter[];
  /** The pods whose anti-affinity keeps it away. */
  readonly repelledBy: readonly Counter[];
  /** The users of its ReadWriteOncePod claims. */
  readonly rivals: readonly { readonly claim: string; readonly counter: Counter }[];
  readonly isEmpty: boolean;
}

export interface Preferences {
  readonly spreads: readonly SpreadRule[];
  readonly seeks: readonly Counter[];
  readonly avoids: readonly Counter[];
}

interface Whereabouts {
  readonly hosts: ReadonlySet<Host>;
  hostOf(pod: PodRecord): Host | undefined;
}

/** Finds, by a pod's labels, the few things whose selector could match it. */
class SelectorIndex<Thing> {
  readonly #byLabel = new Map<string, Thing[]>();
  readonly #others: Thing[] = [];

  add(selector: Selector | null, thing: Thing): void {
    if (!selector) return;
    const required = selector.find(({ operator }) => operator === 'In');
    if (!required) this.#others.push(thing);
    for (const value of new Set(required?.values))
      memo(this.#byLabel, `${required!.key}=${value}`, () => []).push(thing);
  }

  near(pod: PodRecord): Thing[] {
    return this.#others.concat(
      ...Object.entries(pod.labels).map(([key, value]) => this.#byLabel.get(`${key}=${value}`) ?? []),
    );
  }
}

/** Counters for each selector and topology key, made when a class first needs them and kept up to date after. */
export class Topology {
  readonly scopes = new Map<string, Scope>();
  readonly #cluster: Cluster;
  readonly #where: Whereabouts;
  readonly #counters = new Map<string, Counter>();
  readonly #bySelector = new SelectorIndex<Counter>();
  readonly #antiAffinity = new SelectorIndex<[id: string, term: PodTerm]>();
  readonly #rules = new Map<PodClass, TopologyRules>();
  readonly #preferences = new Map<PodClass, Preferences>();
  readonly #counting = new Map<PodClass, { among: number; counters: Counter[] }>();
  /** The daemon pods that some host still expects. */
  readonly #daemons = new Set<PodRecord>();

  constructor(cluster: Cluster, where: Whereabouts) {
    this.#cluster = cluster;
    this.#where = where;
    for (const [id, term] of cluster.pods.antiAffinityTerms)
      this.#antiAffinity.add(term.selector, [id, term]);
  }

  expectDaemon(pod: PodRecord): void {
    this.#daemons.add(pod);
    for (const term of pod.constraints.antiAffinity)
      this.#antiAffinity.add(term.selector, [termId(term), term]);
  }

  countHost(host: Host, change: number): void {
    for (const scope of this.scopes.values()) scope.count(host, change);
  }

  countPod(pod: PodRecord, podClass: PodClass, host: Host, change: number): void {
    if (this.#counters.size > 0)
      for (const counter of this.counting(podClass)) counter.count(pod, host, change);
  }

  /** The counters, among those made so far, that count this class. */
  counting(podClass: PodClass): readonly Counter[] {
    const known = this.#counting.get(podClass);
    if (known?.among === this.#counters.size) return known.counters;
    const { sample, constraints } = podClass;
    const ids = [
      ...this.#cluster.pods.antiAffinityIds(constraints).map((id) => `holders ${id}`),
      ...sample.volumes.map(({ claim }) => `users ${claim ?? ''}`),
    ];
    const counters = [
      ...new Set([...this.#bySelector.near(sample), ...ids.flatMap((id) => this.#counters.get(id) ?? [])]),
    ].filter((c) => c.selects(sample));
    this.#counting.set(podClass, { among: this.#counters.size, counters });
    return counters;
  }

  rules(podClass: PodClass): TopologyRules {
    return this.#rules.get(podClass) ?? memo(this.#rules, podClass, () => this.#makeRules(podClass));
  }

  preferences(podClass: PodClass): Preferences {
    const { sample, constraints } = podClass;
    return memo(this.#preferences, podClass, () => ({
      spreads: this.#spreadRules(constraints.preferredSpreads, constraints, sample),
      seeks: constraints.preferredAffinity.map((term) => this.#matching([term], term.topologyKey)),
      avoids: constraints.preferredAntiAffinity.map((term) => this.#matching([term], term.topologyKey)),
    }));
  }

  #makeRules({ sample, constraints, volumes }: PodClass): TopologyRules {
    const spreads = this.#spreadRules(constraints.spreads, constraints, sample);
    const attractions: Attraction[] = volumes.oneNode.map((claim) => ({
      counters: [this.#users(claim)],
      mayStart: true,
      claim,
    }));
    if (constraints.affinity.length > 0) {
      // Only a pod that matches all of the terms counts for any of them.
      const counters = constraints.affinity.map((term) =>
        this.#matching(constraints.affinity, term.topologyKey),
      );
      attractions.push({ counters, mayStart: counters[0]!.selects(sample) });
    }
    const avoids = constraints.antiAffinity.map((term) => this.#matching([term], term.topologyKey));
    const repelledBy = this.#antiAffinity
      .near(sample)
      .filter(([, term]) => this.#selects(term, sample))
      .map(([id, term]) => this.#holders(id, term));
    const rivals = volumes.onePod.map((claim) => ({ claim, counter: this.#users(claim) }));
    return {
      spreads,
      attractions,
      avoids,
      repelledBy,
      rivals,
      isEmpty: [spreads, attractions, avoids, repelledBy, rivals].every((list) => list.length === 0),
    };
  }

  #spreadRules(spreads: readonly Spread[], constraints: Constraints, sample: PodRecord): SpreadRule[] {
    const keys = spreads.map((spread) => spread.topologyKey);
    return spreads.map((spread) => {
      const nodeTerms = spread.honoursAffinity ? constraints.nodeTerms : undefined;
      const tolerations = spread.honoursTaints ? constraints.tolerations : undefined;
      const scopeId = JSON.stringify([spread.topologyKey, keys, nodeTerms, tolerations]);
      const scope = memo(this.scopes, scopeId, () => {
        const made = new Scope(
          spread.topologyKey,
          (host) =>
            keys.every((key) => labelOf(host.labels, key) !== undefined) &&
            (!nodeTerms || matchesAny(nodeTerms, host.labels, host.name)) &&
            (!tolerations || !barringTaint(host.taints, tolerations)),
        );
        for (const host of this.#where.hosts) made.count(host, 1);
        return made;
      });
      const counter = this.#matching([spread], spread.topologyKey, scope, scopeId);
      return {
        counter,
        maxSkew: spread.maxSkew,
        minDomains: spread.minDomains,
        self: Number(counter.selects(sample)),
      };
    });
  }

  #selects({ selector, namespaces, namespaceSelector }: PodTerm, pod: PodRecord): boolean {
    if (!selector || pod.role === 'headroom' || !matches(selector, pod.labels)) return false;
    if (namespaces.includes(pod.namespace)) return true;
    const namespaceLabels = this.#cluster.namespaces.get(pod.namespace) ?? {
      'kubernetes.io/metadata.name': pod.namespace,
    };
    return namespaceSelector !== undefined && matches(namespaceSelector, namespaceLabels);
  }

  #matching(terms: readonly PodTerm[], key: string, scope?: Scope, scopeId = ''): Counter {
    const { selector } = terms[0]!;
    return memo(this.#counters, `${key} ${terms.map(termId).join()} ${scopeId}`, () => {
      const counter = new Counter(key, (pod) => terms.every((term) => this.#selects(term, pod)), scope);
      this.#bySelector.add(selector, counter);
      return this.#fill(counter, selector ? this.#cluster.pods.candidates(selector) : []);
    });
  }

  #holders(id: string, term: PodTerm): Counter {
    const { pods } = this.#cluster;
    return memo(this.#counters, `holders ${id}`, () =>
      this.#fill(
        new Counter(term.topologyKey, (pod) => pods.antiAffinityIds(pod.constraints).includes(id)),
        pods.holding(id),
      ),
    );
  }

  #users(claim: string): Counter {
    return memo(this.#counters, `users ${claim}`, () =>
      this.#fill(
        new Counter(labels.hostname, (pod) => pod.volumes.some((volume) => volume.claim === claim)),
        this.#cluster.pods.using(claim),
      ),
    );
  }

  #fill(counter: Counter, candidates: Iterable<PodRecord>): Counter {
    for (const pod of candidates) {
      const host = this.#where.hostOf(pod);
      if (host && counter.selects(pod)) counter.count(pod, host, 1);
    }
    for (const daemon of this.#daemons) {
      if (!counter.selects(daemon)) continue;
      for (const host of this.#where.hosts) if (host.daemons.includes(daemon)) counter.count(daemon, host, 1);
    }
    return counter;
  }
}

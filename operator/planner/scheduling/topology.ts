import { labels } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { termId, type Constraints, type PodTerm, type Spread } from '../../snapshot/constraints.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { barringTaint, labelOf, matches, matchesAny, type Selector } from '../../snapshot/selectors.js';
import { memo } from '../../snapshot/collections.js';
import { TopologyCounter, TopologyDomains } from './topology-counter.js';
import type { PodClass } from './pod-info.js';
import type { NodeInfo } from './node-info.js';

export interface SpreadRule {
  readonly counter: TopologyCounter;
  readonly maxSkew: number;
  readonly minDomains: number;
  /** 1 if the pod counts towards its own spread. */
  readonly self: number;
}

/** The node's domain must hold a pod of every counter. With `mayStart`, the pod may be the first of its group. */
export interface RequiredAffinity {
  readonly counters: readonly TopologyCounter[];
  readonly mayStart: boolean;
  /** Set when a shared volume, and not pod affinity, is the cause. */
  readonly volumeClaim?: string;
}

/** The rules of a class that depend on where other pods are, each with the counters that it reads. */
export interface TopologyRules {
  readonly spreads: readonly SpreadRule[];
  readonly affinities: readonly RequiredAffinity[];
  /** The pods that its own anti-affinity avoids. */
  readonly avoids: readonly TopologyCounter[];
  /** The pods whose anti-affinity keeps it away. */
  readonly repelledBy: readonly TopologyCounter[];
  /** The users of its ReadWriteOncePod claims. */
  readonly readWriteOncePodUsers: readonly {
    readonly volumeClaim: string;
    readonly counter: TopologyCounter;
  }[];
  readonly isEmpty: boolean;
}

export interface Preferences {
  readonly spreads: readonly SpreadRule[];
  readonly seeks: readonly TopologyCounter[];
  readonly avoids: readonly TopologyCounter[];
}

interface Placements {
  readonly nodeInfos: ReadonlySet<NodeInfo>;
  nodeInfoOf(pod: PodRecord): NodeInfo | undefined;
}

/** An index of things that have a label selector. Given a pod, it finds the few that could match without testing all. */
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
  readonly domains = new Map<string, TopologyDomains>();
  readonly #cluster: Cluster;
  readonly #where: Placements;
  readonly #counters = new Map<string, TopologyCounter>();
  readonly #bySelector = new SelectorIndex<TopologyCounter>();
  readonly #antiAffinity = new SelectorIndex<[id: string, term: PodTerm]>();
  readonly #rules = new Map<PodClass, TopologyRules>();
  readonly #preferences = new Map<PodClass, Preferences>();
  readonly #counting = new Map<PodClass, { among: number; counters: TopologyCounter[] }>();
  /** The daemon pods that some node still expects. */
  readonly #daemons = new Set<PodRecord>();

  constructor(cluster: Cluster, where: Placements) {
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

  countNode(nodeInfo: NodeInfo, change: number): void {
    for (const each of this.domains.values()) each.count(nodeInfo, change);
  }

  countPod(pod: PodRecord, podClass: PodClass, nodeInfo: NodeInfo, change: number): void {
    if (this.#counters.size > 0)
      for (const counter of this.counting(podClass)) counter.count(pod, nodeInfo, change);
  }

  /** The counters, among those made so far, that count this class. */
  counting(podClass: PodClass): readonly TopologyCounter[] {
    const known = this.#counting.get(podClass);
    if (known?.among === this.#counters.size) return known.counters;
    const { sample, constraints } = podClass;
    const ids = [
      ...this.#cluster.pods.antiAffinityIds(constraints).map((id) => `holders ${id}`),
      ...sample.volumes.map(({ volumeClaim }) => `users ${volumeClaim ?? ''}`),
      ...(sample.deviceClaims ?? []).map(({ claim }) => `sharers ${claim ?? ''}`),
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

  #makeRules({ sample, constraints, volumes, devices }: PodClass): TopologyRules {
    const spreads = this.#spreadRules(constraints.spreads, constraints, sample);
    const affinities: RequiredAffinity[] = volumes.oneNode.map((volumeClaim) => ({
      counters: [this.#users(volumeClaim)],
      mayStart: true,
      volumeClaim,
    }));
    for (const { key, isShared } of devices?.claims ?? [])
      if (isShared) affinities.push({ counters: [this.#sharers(key)], mayStart: true });
    if (constraints.affinity.length > 0) {
      // Only a pod that matches all of the terms counts for any of them.
      const counters = constraints.affinity.map((term) =>
        this.#matching(constraints.affinity, term.topologyKey),
      );
      affinities.push({ counters, mayStart: counters[0]!.selects(sample) });
    }
    const avoids = constraints.antiAffinity.map((term) => this.#matching([term], term.topologyKey));
    const repelledBy = this.#antiAffinity
      .near(sample)
      .filter(([, term]) => this.#selects(term, sample))
      .map(([id, term]) => this.#holders(id, term));
    const readWriteOncePodUsers = volumes.onePod.map((volumeClaim) => ({
      volumeClaim,
      counter: this.#users(volumeClaim),
    }));
    return {
      spreads,
      affinities,
      avoids,
      repelledBy,
      readWriteOncePodUsers,
      isEmpty: [spreads, affinities, avoids, repelledBy, readWriteOncePodUsers].every(
        (list) => list.length === 0,
      ),
    };
  }

  #spreadRules(spreads: readonly Spread[], constraints: Constraints, sample: PodRecord): SpreadRule[] {
    const keys = spreads.map((spread) => spread.topologyKey);
    return spreads.map((spread) => {
      const nodeTerms = spread.honoursAffinity ? constraints.nodeTerms : undefined;
      const tolerations = spread.honoursTaints ? constraints.tolerations : undefined;
      const domainsId = JSON.stringify([spread.topologyKey, keys, nodeTerms, tolerations]);
      const domains = memo(this.domains, domainsId, () => {
        const made = new TopologyDomains(
          spread.topologyKey,
          (nodeInfo) =>
            keys.every((key) => labelOf(nodeInfo.labels, key) !== undefined) &&
            (!nodeTerms || matchesAny(nodeTerms, nodeInfo.labels, nodeInfo.name)) &&
            (!tolerations || !barringTaint(nodeInfo.taints, tolerations)),
        );
        for (const nodeInfo of this.#where.nodeInfos) made.count(nodeInfo, 1);
        return made;
      });
      const counter = this.#matching([spread], spread.topologyKey, domains, domainsId);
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

  #matching(
    terms: readonly PodTerm[],
    key: string,
    domains?: TopologyDomains,
    domainsId = '',
  ): TopologyCounter {
    const { selector } = terms[0]!;
    return memo(this.#counters, `${key} ${terms.map(termId).join()} ${domainsId}`, () => {
      const counter = new TopologyCounter(
        key,
        (pod) => terms.every((term) => this.#selects(term, pod)),
        domains,
      );
      this.#bySelector.add(selector, counter);
      return this.#fill(counter, selector ? this.#cluster.pods.candidates(selector) : []);
    });
  }

  #holders(id: string, term: PodTerm): TopologyCounter {
    const { pods } = this.#cluster;
    return memo(this.#counters, `holders ${id}`, () =>
      this.#fill(
        new TopologyCounter(term.topologyKey, (pod) => pods.antiAffinityIds(pod.constraints).includes(id)),
        pods.holding(id),
      ),
    );
  }

  #users(volumeClaim: string): TopologyCounter {
    return memo(this.#counters, `users ${volumeClaim}`, () =>
      this.#fill(
        new TopologyCounter(labels.hostname, (pod) =>
          pod.volumes.some((volume) => volume.volumeClaim === volumeClaim),
        ),
        this.#cluster.pods.using(volumeClaim),
      ),
    );
  }

  #sharers(deviceClaim: string): TopologyCounter {
    const selects = (pod: PodRecord): boolean =>
      pod.deviceClaims?.some(({ claim }) => claim === deviceClaim) === true;
    return memo(this.#counters, `sharers ${deviceClaim}`, () =>
      this.#fill(new TopologyCounter(labels.hostname, selects), this.#cluster.pods.claiming(deviceClaim)),
    );
  }

  #fill(counter: TopologyCounter, candidates: Iterable<PodRecord>): TopologyCounter {
    for (const pod of candidates) {
      const nodeInfo = this.#where.nodeInfoOf(pod);
      if (nodeInfo && counter.selects(pod)) counter.count(pod, nodeInfo, 1);
    }
    for (const daemon of this.#daemons) {
      if (!counter.selects(daemon)) continue;
      for (const nodeInfo of this.#where.nodeInfos)
        if (nodeInfo.daemons.includes(daemon)) counter.count(daemon, nodeInfo, 1);
    }
    return counter;
  }
}

import type { Amounts } from '../../crds/index.js';
import { podTermsOf, termId, type Constraints, type HostPort, type PodTerm } from './constraints.js';
import { byName } from './metadata.js';
import { addAmounts } from './pod-requests.js';
import type { PodRecord } from './pod.js';
import type { Selector } from './selectors.js';

/** What a node's pods add up to. */
export interface Load {
  readonly requests: Amounts;
  readonly ports: readonly HostPort[];
  /** Pods that would have to move if the node went. */
  readonly workloads: number;
  readonly lastArrival: number;
}

const none: ReadonlySet<PodRecord> = new Set();

class Groups {
  readonly #groups = new Map<string, Set<PodRecord>>();
  readonly #inOrder = new Set<string>();

  get(key: string): ReadonlySet<PodRecord> {
    return this.#groups.get(key) ?? none;
  }

  /** In order of name. A search that stops at its first find must not depend on the order in which pods came. */
  sorted(key: string): ReadonlySet<PodRecord> {
    const group = this.#groups.get(key);
    if (!group || this.#inOrder.has(key)) return group ?? none;
    const sorted = new Set([...group].sort(byName));
    this.#groups.set(key, sorted);
    this.#inOrder.add(key);
    return sorted;
  }

  update(key: string | undefined, pod: PodRecord, present: boolean): void {
    if (key === undefined) return;
    const group = this.#groups.get(key);
    if (present || group?.size === 1) this.#inOrder.delete(key);
    if (present && group) group.add(pod);
    else if (present) this.#groups.set(key, new Set<PodRecord>().add(pod));
    else if (group?.delete(pod) && group.size === 0) this.#groups.delete(key);
  }
}

/** Every unfinished pod, indexed so that a planning pass never has to walk them all. */
export class PodIndex {
  readonly #byName = new Map<string, PodRecord>();
  readonly #byNode = new Groups();
  readonly #byOwner = new Groups();
  readonly #byVolumeClaim = new Groups();
  readonly #byDeviceClaim = new Groups();
  readonly #byGroup = new Groups();
  readonly #byRequest = new Groups();
  readonly #expendable = new Set<PodRecord>();
  readonly #runningToCompletion = new Set<PodRecord>();
  readonly #byAntiAffinity = new Groups();
  /** Only for the keys that have been asked about, as most labels are never selected on. */
  readonly #byLabel = new Map<string, Groups>();
  readonly #loads = new Map<string, Load>();
  readonly #antiAffinity = new Map<string, PodTerm>();
  readonly #selectedKeys = new Set<string>();
  readonly #antiAffinityIds = new WeakMap<Constraints, readonly string[]>();

  get(name: string): PodRecord | undefined {
    return this.#byName.get(name);
  }

  all(): IterableIterator<PodRecord> {
    return this.#byName.values();
  }

  unbound(): ReadonlySet<PodRecord> {
    return this.#byNode.get('');
  }

  /** In order of name. */
  on(node: string): ReadonlySet<PodRecord> {
    return this.#byNode.sorted(node);
  }

  /** In order of name. */
  ownedBy(owner: string): ReadonlySet<PodRecord> {
    return this.#byOwner.sorted(owner);
  }

  runningToCompletion(): ReadonlySet<PodRecord> {
    return this.#runningToCompletion;
  }

  using(volumeClaim: string): ReadonlySet<PodRecord> {
    return this.#byVolumeClaim.get(volumeClaim);
  }

  claiming(deviceClaim: string): ReadonlySet<PodRecord> {
    return this.#byDeviceClaim.get(deviceClaim);
  }

  inGroup(key: string): ReadonlySet<PodRecord> {
    return this.#byGroup.get(key);
  }

  consuming(request: string): ReadonlySet<PodRecord> {
    return this.#byRequest.get(request);
  }

  expendable(): ReadonlySet<PodRecord> {
    return this.#expendable;
  }

  /** Every required anti-affinity term that some pod has, by id. */
  get antiAffinityTerms(): ReadonlyMap<string, PodTerm> {
    return this.#antiAffinity;
  }

  holding(antiAffinityId: string): ReadonlySet<PodRecord> {
    return this.#byAntiAffinity.get(antiAffinityId);
  }

  /** Includes every label key that some pod's spread or affinity selects on. */
  get selectedKeys(): ReadonlySet<string> {
    return this.#selectedKeys;
  }

  /** Includes every pod that the selector matches. */
  candidates(selector: Selector): Iterable<PodRecord> {
    let best: ReadonlySet<PodRecord>[] | undefined;
    const size = (sets: ReadonlySet<PodRecord>[]): number => sets.reduce((sum, set) => sum + set.size, 0);
    for (const { key, operator, values } of selector) {
      if (operator !== 'In') continue;
      const sets = [...new Set(values)].map((value) => this.#labelGroups(key).get(value));
      if (!best || size(sets) < size(best)) best = sets;
    }
    return best?.flatMap((set) => [...set]) ?? this.all();
  }

  load(node: string): Load {
    let load = this.#loads.get(node);
    if (load) return load;
    const sum = {
      requests: { cpu: 0, memory: 0, pods: 0 },
      ports: [] as HostPort[],
      workloads: 0,
      lastArrival: 0,
    };
    for (const pod of this.#byNode.get(node)) {
      addAmounts(sum.requests, pod.requests);
      sum.ports.push(...pod.constraints.ports);
      if (pod.role !== 'workload') continue;
      sum.workloads++;
      sum.lastArrival = Math.max(sum.lastArrival, pod.boundAt);
    }
    load = sum;
    if (sum.requests.pods > 0) this.#loads.set(node, load);
    return load;
  }

  /** Without a record, forgets the pod. */
  set(name: string, pod: PodRecord | undefined): void {
    const old = this.#byName.get(name);
    if (old) this.#index(old, false);
    if (!pod) return void this.#byName.delete(name);
    this.#byName.set(name, pod);
    this.#index(pod, true);
  }

  /** The ids of the required anti-affinity terms, in order. */
  antiAffinityIds(constraints: Constraints): readonly string[] {
    let ids = this.#antiAffinityIds.get(constraints);
    if (!ids) {
      for (const term of podTermsOf(constraints))
        for (const { key } of term.selector ?? []) this.#selectedKeys.add(key);
      this.#antiAffinityIds.set(constraints, (ids = constraints.antiAffinity.map(termId)));
    }
    return ids;
  }

  #index(pod: PodRecord, present: boolean): void {
    this.#byNode.update(pod.node ?? '', pod, present);
    this.#byOwner.update(pod.owner, pod, present);
    if (pod.runsToCompletion) this.#runningToCompletion[present ? 'add' : 'delete'](pod);
    if (pod.role === 'expendable') this.#expendable[present ? 'add' : 'delete'](pod);
    this.#byGroup.update(pod.group?.key, pod, present);
    this.#byRequest.update(pod.consumes, pod, present);
    if (pod.node) this.#loads.delete(pod.node);
    for (const { volumeClaim } of pod.volumes) this.#byVolumeClaim.update(volumeClaim, pod, present);
    if (pod.deviceClaims)
      for (const { claim } of pod.deviceClaims) this.#byDeviceClaim.update(claim, pod, present);
    for (const [key, groups] of this.#byLabel) groups.update(pod.labels[key], pod, present);
    this.antiAffinityIds(pod.constraints).forEach((id, index) => {
      this.#byAntiAffinity.update(id, pod, present);
      const term = pod.constraints.antiAffinity[index];
      if (present && term) this.#antiAffinity.set(id, term);
      else if (this.holding(id).size === 0) this.#antiAffinity.delete(id);
    });
  }

  #labelGroups(key: string): Groups {
    let groups = this.#byLabel.get(key);
    if (!groups) {
      this.#byLabel.set(key, (groups = new Groups()));
      for (const pod of this.all()) groups.update(pod.labels[key], pod, true);
    }
    return groups;
  }
}

export type ReadonlyPodIndex = Omit<PodIndex, 'set'>;

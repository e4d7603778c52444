// Finds the workloads that cannot move from Karpenter unchanged, as they need a label that our nodes lack.
import {
  karpenterCapacityType,
  karpenterPoolLabels,
  karpenterTwinOf,
  labels,
  type Catalog,
} from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import type { Constraints } from '../../snapshot/constraints.js';
import type { Load } from '../../snapshot/pod-index.js';
import { workloadTitleOf } from '../../snapshot/owner.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { describeRequirement, meets } from '../../snapshot/selectors.js';
import { memo } from '../../snapshot/collections.js';
import type { FleetView } from '../fleet/index.js';
import type { Deciding } from '../pass/index.js';

const reason = 'SelectsKarpenterPool';
const isKarpenters = (key: string): boolean =>
  key.startsWith('karpenter.sh/') || key.startsWith('karpenter.k8s.aws/');

/** The pods that need such a label. It outlives a pass, so that a pass reads only the pods of nodes that have changed. */
class AffectedPods {
  /** Empty where there is no fault. */
  readonly #faults = new WeakMap<Constraints, string>();
  /** A node's Load is made anew whenever its pods change. */
  readonly #byLoad = new Map<Load, readonly PodRecord[]>();
  readonly #byWorkload = new Map<string, Set<PodRecord>>();
  readonly #firsts = new Map<string, PodRecord>();
  #unbound: readonly PodRecord[] = [];

  constructor(
    readonly poolKeys: string,
    private readonly carried: ReadonlySet<string>,
  ) {}

  faultOf({ constraints }: PodRecord): string {
    return (
      this.#faults.get(constraints) ??
      memo(this.#faults, constraints, () => faultIn(constraints, this.carried))
    );
  }

  /** Each workload with its first pod by name. Earlier calls make no difference to the answer. */
  in({ nodes, pods }: Cluster): [string, PodRecord][] {
    const loads = new Map([...nodes.keys()].map((node) => [pods.load(node), node]));
    this.#forget(this.#unbound);
    for (const [load, found] of this.#byLoad) {
      if (loads.has(load)) continue;
      this.#byLoad.delete(load);
      this.#forget(found);
    }
    this.#unbound = this.#note(pods.unbound());
    for (const [load, node] of loads) memo(this.#byLoad, load, () => this.#note(pods.on(node)));
    return [...this.#byWorkload].map(([workload, alike]) => [
      workload,
      memo(this.#firsts, workload, () => [...alike].reduce((a, b) => (b.name < a.name ? b : a))),
    ]);
  }

  #note(pods: Iterable<PodRecord>): PodRecord[] {
    const found = [...pods].filter((pod) => pod.role === 'workload' && !pod.terminating && this.faultOf(pod));
    for (const pod of found) {
      const workload = workloadTitleOf(pod);
      memo(this.#byWorkload, workload, () => new Set()).add(pod);
      if (pod.name < (this.#firsts.get(workload)?.name ?? '')) this.#firsts.set(workload, pod);
    }
    return found;
  }

  #forget(pods: readonly PodRecord[]): void {
    for (const pod of pods) {
      const workload = workloadTitleOf(pod);
      const alike = this.#byWorkload.get(workload)!;
      alike.delete(pod);
      if (alike.size === 0) this.#byWorkload.delete(workload);
      if (this.#firsts.get(workload) === pod) this.#firsts.delete(workload);
    }
  }
}

const cache = new WeakMap<Catalog, AffectedPods>();

/** The warning stands on a pod of the workload, which is where the operator can put an event. */
export function warnOfKarpenterSelectors({ fleet, decisions }: Deciding<FleetView>): void {
  const { cluster, catalog } = fleet;
  const poolKeys = [...fleet.pools.values()].flatMap(({ spec }) => Object.keys(spec.labels));
  const affected = affectedPodsFor(catalog, poolKeys.filter(isKarpenters));
  for (const [workload, pod] of affected.in(cluster))
    decisions.warn(`Pod ${pod.name}`, reason, `${workload} ${affected.faultOf(pod)}`);
  for (const { name, pod } of fleet.daemons) {
    const fault = affected.faultOf(pod);
    if (fault) decisions.warn(`DaemonSet ${name}`, reason, `DaemonSet ${name} ${fault}`);
  }
}

/** The last ones are used again for as long as our nodes carry the same labels. */
function affectedPodsFor(catalog: Catalog, poolKeys: readonly string[]): AffectedPods {
  const known = cache.get(catalog);
  if (known?.poolKeys === poolKeys.join()) return known;
  const typeKeys = new Set(catalog.instanceTypes.flatMap((type) => Object.keys(type.labels)));
  const twins = [...typeKeys].map((key) => karpenterTwinOf(key) ?? key);
  const affected = new AffectedPods(poolKeys.join(), new Set([karpenterCapacityType, ...twins, ...poolKeys]));
  cache.set(catalog, affected);
  return affected;
}

function faultIn(constraints: Constraints, carried: ReadonlySet<string>): string {
  const { nodeTerms, spreads, affinity, antiAffinity } = constraints;
  const isLacking = (key: string): boolean => isKarpenters(key) && !carried.has(key);
  // The terms are alternatives, so one that does without such a label is enough.
  const needs = nodeTerms.map((term) => term.find((each) => isLacking(each.key) && !meets(each, undefined)));
  const [need] = needs;
  if (need && !needs.includes(undefined))
    return `selects ${describeRequirement(need)}, a label that poolwright's nodes lack, so it cannot run on them; ${advice(need.key)}`;
  const key = [...spreads, ...affinity, ...antiAffinity].map((term) => term.topologyKey).find(isLacking);
  if (key === undefined) return '';
  const isBarred = [...spreads, ...affinity].some(({ topologyKey }) => topologyKey === key);
  const effect = isBarred ? 'it cannot run on them' : 'its anti-affinity does not hold on them';
  return `has the topology key ${key}, a label that poolwright's nodes lack, so ${effect}; ${advice(key)}`;
}

function advice(key: string): string {
  if (karpenterPoolLabels.some((each) => each === key))
    return `use ${labels.pool}, or a label that both Karpenter's pool and poolwright's set`;
  return key.startsWith('karpenter.k8s.aws/instance-')
    ? `use ${labels.instanceType}`
    : `drop it, or use ${labels.pool}`;
}

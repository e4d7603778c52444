// Finds the workloads that cannot move from Karpenter unchanged, as they need a label that our nodes lack.
import {
  karpenterCapacityType,
  karpenterPoolLabels,
  karpenterTwinOf,
  labels,
  type Catalog,
} from '../../crds/index.js';
import type { Constraints } from '../snapshot/constraints.js';
import type { Load } from '../snapshot/pod-index.js';
import type { PodRecord } from '../snapshot/pod.js';
import { describeRequirement, meets } from '../snapshot/selectors.js';
import { memo } from './memo.js';
import type { Pass } from './pass.js';

const reason = 'SelectsKarpenterPool';
const isKarpenters = (key: string): boolean =>
  key.startsWith('karpenter.sh/') || key.startsWith('karpenter.k8s.aws/');

/** One pod of each workload, by workload. */
type Suspects = Map<string, PodRecord>;

/** Answers that hold for as long as our nodes carry the same labels. */
interface Findings {
  readonly poolKeys: string;
  readonly carried: ReadonlySet<string>;
  /** Empty where there is no fault. */
  readonly faults: WeakMap<Constraints, string>;
  /** A node's Load is made anew whenever its pods change, so a pass reads only the pods of changed nodes. */
  readonly byLoad: WeakMap<Load, Suspects>;
}

const findingsByCatalog = new WeakMap<Catalog, Findings>();

/** The warning stands on a pod of the workload, which is where the operator can put an event. */
export function warnOfKarpenterSelectors({ fleet }: Pass): void {
  const { cluster, catalog } = fleet.snapshot;
  const poolKeys = [...fleet.pools.values()].flatMap(({ spec }) => Object.keys(spec.labels));
  const { carried, faults, byLoad } = findingsFor(catalog, poolKeys.filter(isKarpenters));
  const faultOf = ({ constraints }: PodRecord): string =>
    faults.get(constraints) ?? memo(faults, constraints, () => faultIn(constraints, carried));
  const suspectsAmong = (pods: Iterable<PodRecord>): Suspects => {
    const found: Suspects = new Map();
    for (const pod of pods)
      if (pod.role === 'workload' && !pod.terminating && faultOf(pod)) keepFirst(found, workloadOf(pod), pod);
    return found;
  };

  const suspects = suspectsAmong(cluster.pods.unbound());
  for (const node of cluster.nodes.keys()) {
    const onNode = memo(byLoad, cluster.pods.load(node), () => suspectsAmong(cluster.pods.on(node)));
    for (const [workload, pod] of onNode) keepFirst(suspects, workload, pod);
  }
  for (const [workload, pod] of suspects)
    fleet.warn(`Pod ${pod.name}`, reason, `${workload} ${faultOf(pod)}`);
  for (const { name, pod } of fleet.daemons)
    if (faultOf(pod)) fleet.warn(`DaemonSet ${name}`, reason, `DaemonSet ${name} ${faultOf(pod)}`);
}

function findingsFor(catalog: Catalog, poolKeys: readonly string[]): Findings {
  const known = findingsByCatalog.get(catalog);
  if (known?.poolKeys === poolKeys.join()) return known;
  const typeKeys = new Set(catalog.instanceTypes.flatMap((type) => Object.keys(type.labels)));
  const twins = [...typeKeys].map((key) => karpenterTwinOf(key) ?? key);
  const findings = {
    poolKeys: poolKeys.join(),
    carried: new Set([karpenterCapacityType, ...twins, ...poolKeys]),
    faults: new WeakMap(),
    byLoad: new WeakMap(),
  };
  findingsByCatalog.set(catalog, findings);
  return findings;
}

function keepFirst(suspects: Suspects, workload: string, pod: PodRecord): void {
  const other = suspects.get(workload);
  if (!other || pod.name < other.name) suspects.set(workload, pod);
}

/** As `Kind namespace/name`. A Deployment names each ReplicaSet after itself and the hash that the pods carry. */
function workloadOf({ name, owner, labels: podLabels }: PodRecord): string {
  if (owner === undefined) return `Pod ${name}`;
  const suffix = `-${podLabels['pod-template-hash'] ?? ''}`;
  return owner.startsWith('ReplicaSet/') && owner.endsWith(suffix)
    ? `Deployment ${owner.slice('ReplicaSet/'.length, -suffix.length)}`
    : owner.replace('/', ' ');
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

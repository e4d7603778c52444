import type { DeepReadonly, Pod } from '../../crds/kubernetes.js';
import { neededFeatures } from './declared-features.js';
import {
  equalities,
  labelOf,
  readNodeTerms,
  readSelector,
  type Labels,
  type NodeTerms,
  type Requirement,
  type Selector,
  type Toleration,
} from './selectors.js';

type PodSpec = NonNullable<DeepReadonly<Pod>['spec']>;
type WirePodTerm = NonNullable<
  NonNullable<
    NonNullable<PodSpec['affinity']>['podAffinity']
  >['requiredDuringSchedulingIgnoredDuringExecution']
>[number];

/** A pod affinity or spread term: which pods it counts, and the node label that defines its topology domains. */
export interface PodTerm {
  readonly topologyKey: string;
  /** Null selects no pod. */
  readonly selector: Selector | null;
  readonly namespaces: readonly string[];
  readonly namespaceSelector?: Selector;
}

export interface Spread extends PodTerm {
  readonly maxSkew: number;
  readonly minDomains: number;
  readonly honoursAffinity: boolean;
  readonly honoursTaints: boolean;
}

/**
 * Something that one pod on a node can hold. A disk that a pod names directly is one too: port 0, with the disk as
 * protocol.
 */
export interface HostPort {
  readonly port: number;
  readonly protocol: string;
  readonly address: string;
  /** Pods that only read a disk may share it. */
  readonly readOnly?: boolean;
}

/** Where a pod may run, size and volumes aside. */
export interface Constraints {
  /** Equal for equal constraints. */
  readonly id: string;
  /** The node selector and the required node affinity together. */
  readonly nodeTerms: NodeTerms;
  readonly tolerations: readonly Toleration[];
  readonly ports: readonly HostPort[];
  readonly spreads: readonly Spread[];
  readonly affinity: readonly PodTerm[];
  readonly antiAffinity: readonly PodTerm[];
  /** Strongest first. */
  readonly preferredNodes: NodeTerms;
  readonly preferredSpreads: readonly Spread[];
  readonly preferredAffinity: readonly PodTerm[];
  readonly preferredAntiAffinity: readonly PodTerm[];
  /** What a node must list among its declared features. Absent when there are none. */
  readonly features?: readonly string[];
  /** Names a need that the planner does not model. */
  readonly unmodelled?: string;
}

export function podTermsOf(c: Constraints): PodTerm[] {
  return [
    ...c.spreads,
    ...c.affinity,
    ...c.antiAffinity,
    ...c.preferredSpreads,
    ...c.preferredAffinity,
    ...c.preferredAntiAffinity,
  ];
}

export function termId({ topologyKey, selector, namespaces, namespaceSelector }: PodTerm): string {
  return JSON.stringify([topologyKey, selector, namespaces, namespaceSelector]);
}

export function portsClash(a: HostPort, b: HostPort): boolean {
  return (
    a.port === b.port &&
    a.protocol === b.protocol &&
    !(a.readOnly && b.readOnly) &&
    (a.address === b.address || a.address === anyAddress || b.address === anyAddress)
  );
}

const anyAddress = '0.0.0.0';

// Replicas share one object, which saves both the memory and the work of reading them again.
const shared = new Map<string, Constraints>();

export function readConstraints(spec: PodSpec, namespace: string, labels: Labels): Constraints {
  const ports = readPorts(spec);
  const features = neededFeatures(spec);
  const unmodelled = unmodelledNeed(spec);
  const written = JSON.stringify([
    namespace,
    spec.nodeSelector,
    spec.affinity,
    spec.topologySpreadConstraints,
    spec.tolerations,
    ports,
    features,
    unmodelled,
  ]);
  const key = written.includes('atchLabelKeys') ? written + JSON.stringify(labels) : written;
  let constraints = shared.get(key);
  if (!constraints) {
    const parts = {
      ...readNodeRules(spec),
      ...readPodRules(spec, namespace, labels),
      ports,
      features,
      unmodelled,
    };
    if (shared.size >= 20_000) shared.clear();
    shared.set(key, (constraints = { id: JSON.stringify(parts), ...parts }));
  }
  return constraints;
}

/** Only Kubernetes 1.35 has this field. */
function unmodelledNeed({
  workloadRef,
}: PodSpec & { readonly workloadRef?: { readonly name?: string } }): string | undefined {
  return workloadRef?.name && `the pod group ${workloadRef.name} (gang scheduling by workloadRef)`;
}

function readPorts(spec: PodSpec): HostPort[] {
  const ports: HostPort[] = [];
  const sidecars = spec.initContainers?.filter((container) => container.restartPolicy === 'Always');
  for (const container of sidecars ? [...spec.containers, ...sidecars] : spec.containers) {
    for (const { hostPort, containerPort, protocol, hostIP } of container.ports ?? []) {
      const port = hostPort || (spec.hostNetwork ? containerPort : 0);
      if (port) ports.push({ port, protocol: protocol || 'TCP', address: hostIP || anyAddress });
    }
  }
  for (const { awsElasticBlockStore: ebs, gcePersistentDisk: gce, iscsi, rbd } of spec.volumes ?? []) {
    const hold = (disk: string, readOnly?: boolean, address = anyAddress): number =>
      ports.push({ port: 0, protocol: disk, address, readOnly });
    if (ebs) hold(`ebs ${ebs.volumeID}`);
    if (gce) hold(`gce ${gce.pdName}`, gce.readOnly);
    if (iscsi) hold(`iscsi ${iscsi.iqn}`, iscsi.readOnly);
    for (const monitor of rbd?.monitors ?? [])
      hold(`rbd ${rbd?.pool ?? 'rbd'}/${rbd?.image ?? ''}`, rbd?.readOnly, monitor);
  }
  return ports;
}

const strongestFirst = <T extends { weight: number }>(terms: readonly T[] | undefined): T[] =>
  (terms ?? []).toSorted((a, b) => b.weight - a.weight);

function readNodeRules(spec: PodSpec): Pick<Constraints, 'nodeTerms' | 'tolerations' | 'preferredNodes'> {
  const affinity = spec.affinity?.nodeAffinity;
  const required = affinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const selector = equalities(spec.nodeSelector);
  return {
    nodeTerms: (required ? readNodeTerms(required.nodeSelectorTerms) : [[]]).map((term) => [
      ...selector,
      ...term,
    ]),
    tolerations: (spec.tolerations ?? []).map(({ key, operator, value, effect }) => ({
      key,
      operator,
      value,
      effect,
    })),
    preferredNodes: readNodeTerms(
      strongestFirst(affinity?.preferredDuringSchedulingIgnoredDuringExecution).map(
        (term) => term.preference,
      ),
    ),
  };
}

type PodRules = Pick<
  Constraints,
  'spreads' | 'affinity' | 'antiAffinity' | 'preferredSpreads' | 'preferredAffinity' | 'preferredAntiAffinity'
>;

function readPodRules(spec: PodSpec, namespace: string, labels: Labels): PodRules {
  const own = (keys: readonly string[] | undefined, operator: string): Requirement[] =>
    (keys ?? []).flatMap((key) => {
      const value = labelOf(labels, key);
      return value === undefined ? [] : [{ key, operator, values: [value] }];
    });
  const readTerm = (term: WirePodTerm): PodTerm => ({
    topologyKey: term.topologyKey,
    selector: term.labelSelector
      ? [
          ...readSelector(term.labelSelector),
          ...own(term.matchLabelKeys, 'In'),
          ...own(term.mismatchLabelKeys, 'NotIn'),
        ]
      : null,
    namespaces: term.namespaces?.length || term.namespaceSelector ? (term.namespaces ?? []) : [namespace],
    namespaceSelector: term.namespaceSelector ? readSelector(term.namespaceSelector) : undefined,
  });
  const spreads = (hard: boolean): Spread[] =>
    (spec.topologySpreadConstraints ?? [])
      .filter((spread) => (spread.whenUnsatisfiable !== 'ScheduleAnyway') === hard)
      .map((spread) => {
        const term = readTerm(spread);
        return {
          ...term,
          // The scheduler counts no pod for an empty spread selector.
          selector: term.selector?.length ? term.selector : null,
          maxSkew: spread.maxSkew,
          minDomains: spread.minDomains ?? 1,
          honoursAffinity: spread.nodeAffinityPolicy !== 'Ignore',
          honoursTaints: spread.nodeTaintsPolicy === 'Honor',
        };
      });
  const { podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const required = (rules: typeof podAffinity): PodTerm[] =>
    (rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map(readTerm);
  const preferred = (rules: typeof podAffinity): PodTerm[] =>
    strongestFirst(rules?.preferredDuringSchedulingIgnoredDuringExecution).map((term) =>
      readTerm(term.podAffinityTerm),
    );
  return {
    spreads: spreads(true),
    affinity: required(podAffinity),
    antiAffinity: required(podAntiAffinity),
    preferredSpreads: spreads(false),
    preferredAffinity: preferred(podAffinity),
    preferredAntiAffinity: preferred(podAntiAffinity),
  };
}

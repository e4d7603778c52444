// Which pods get a Ready successor before they are evicted. The planner and the drain both ask here.
import { annotations, labels } from '../../crds/index.js';
import type { DeepReadonly, Deployment, Service } from '../../crds/kubernetes.js';
import type { Cluster } from './cluster.js';
import type { PodTerm } from './constraints.js';
import { byName, namespacedName, namespaceOf } from './metadata.js';
import { PodBudgetIndex, type PodBudgetRecord } from './pod-budget.js';
import type { PodRecord } from './pod.js';
import { equalities, matches, type Labels, type Selector } from './selectors.js';

/** A Deployment that has opted in. */
export interface DeploymentRecord {
  /** As namespace/name. */
  readonly name: string;
  readonly replicas: number;
  readonly recreates: boolean;
  /** How long a successor must have been Ready. */
  readonly minReady: number;
  /** How long a successor is waited for. */
  readonly progressDeadlineMs: number;
}

/** A Service that selects on `pod-template-hash`, and so would lose a detached pod. */
export interface HashSelectingService {
  readonly name: string;
  readonly namespace: string;
  readonly selector: Selector;
}

export function readDeployment({ metadata, spec }: DeepReadonly<Deployment>): DeploymentRecord | undefined {
  // A dump may hold a patch, which has no template.
  const { template }: Partial<NonNullable<DeepReadonly<Deployment>['spec']>> = spec ?? {};
  const optIn =
    metadata.annotations?.[annotations.handOver] ?? template?.metadata?.annotations?.[annotations.handOver];
  if (optIn !== 'true') return undefined;
  return {
    name: namespacedName(metadata),
    replicas: spec?.replicas ?? 1,
    recreates: spec?.strategy?.type === 'Recreate',
    minReady: (spec?.minReadySeconds ?? 0) * 1000,
    progressDeadlineMs: (spec?.progressDeadlineSeconds ?? 600) * 1000,
  };
}

export function readHashSelectingService({
  metadata,
  spec,
}: DeepReadonly<Service>): HashSelectingService | undefined {
  if (spec?.selector?.[labels.podTemplateHash] === undefined) return undefined;
  return {
    name: namespacedName(metadata),
    namespace: namespaceOf(metadata),
    selector: equalities(spec.selector),
  };
}

/** As namespace/name. A Deployment names each ReplicaSet after itself and a hash. */
const deploymentOf = ({ owner }: PodRecord): string | undefined =>
  owner?.match(/^ReplicaSet\/(.+)-[^-]+$/)?.[1];

/** The objects that bear on a hand-over, from a Cluster or from caches. Objects are named as namespace/name. */
export interface HandOverLookups {
  deployment(name: string): DeploymentRecord | undefined;
  accessModes(volumeClaim: string): readonly string[] | undefined;
  hashSelectingServices(): readonly HashSelectingService[];
  budgetsOver(pod: PodRecord): readonly PodBudgetRecord[];
}

/** The cluster's budgets must not change while it is in use. */
export function handOverLookups(cluster: Cluster): HandOverLookups {
  let budgets: PodBudgetIndex | undefined;
  return {
    deployment: (name) => cluster.deployments.get(name),
    accessModes: (name) => cluster.volumeClaims.get(name)?.accessModes,
    hashSelectingServices: () => [...cluster.hashSelectingServices.values()],
    budgetsOver: (pod) => (budgets ??= new PodBudgetIndex(cluster.podBudgets.values())).over(pod),
  };
}

export type HandOver =
  | { readonly type: 'possible' }
  | { readonly type: 'underway'; readonly deployment: DeploymentRecord; readonly overdueAt: number }
  | { readonly type: 'declined'; readonly message: string };

export const declinedReason = 'HandOverDeclined';

/** Nothing, for a pod that has not asked, is one of several replicas, or is not Ready. */
export function handOverOf(pod: PodRecord, lookups: HandOverLookups): HandOver | undefined {
  const decline = (why: string): HandOver => ({
    type: 'declined',
    message: `${pod.name} gets no successor before its eviction, as ${why}`,
  });
  if (pod.role !== 'workload' || pod.readySince === undefined) return undefined;
  const name = deploymentOf(pod);
  const deployment = name === undefined ? undefined : lookups.deployment(name);
  if (pod.detachedAt !== undefined)
    return (
      deployment && {
        type: 'underway',
        deployment,
        overdueAt: pod.detachedAt + deployment.progressDeadlineMs,
      }
    );
  if (name === undefined || pod.labels[labels.podTemplateHash] === undefined)
    return pod.asksHandOver
      ? decline(`only a Deployment's pod can; remove ${annotations.handOver}`)
      : undefined;
  if (deployment?.replicas !== 1) return undefined;
  const why = deployment.recreates
    ? 'its Deployment has the strategy Recreate; use RollingUpdate if two pods may run at once'
    : (volumeInTheWay(pod, lookups) ?? selectorInTheWay(pod, lookups) ?? placementInTheWay(pod));
  return why === undefined ? { type: 'possible' } : decline(why);
}

function volumeInTheWay({ volumes, constraints }: PodRecord, lookups: HandOverLookups): string | undefined {
  const isShared = (volumeClaim: string): boolean =>
    lookups.accessModes(volumeClaim)?.some((mode) => mode === 'ReadWriteMany' || mode === 'ReadOnlyMany') ??
    false;
  // A successor gets ephemeral volumes of its own.
  const single = volumes.find(
    ({ volumeClaim, ephemeral }) => volumeClaim && !ephemeral && !isShared(volumeClaim),
  )?.volumeClaim;
  if (single) return `its claim ${single} serves one node at a time; use ReadWriteMany or ReadOnlyMany`;
  return volumes.some(({ inline }) => inline) ||
    constraints.ports.some(({ port, readOnly }) => port === 0 && !readOnly)
    ? 'it names a disk that serves one node at a time; use a ReadWriteMany or ReadOnlyMany claim'
    : undefined;
}

function selectorInTheWay(pod: PodRecord, lookups: HandOverLookups): string | undefined {
  const selects = ({ namespace, selector }: HashSelectingService): boolean =>
    namespace === pod.namespace && matches(selector, pod.labels);
  const [service] = lookups.hashSelectingServices().filter(selects).sort(byName);
  if (service)
    return `the Service ${service.name} selects on ${labels.podTemplateHash}; take that out of its selector`;
  const [budget, second] = lookups.budgetsOver(pod);
  if (second) return 'it is under more than one PodDisruptionBudget; keep one';
  // Such a budget would count the successor as one pod more than it needs, and allow what its author has ruled out.
  return budget?.forbidsAll
    ? `the PodDisruptionBudget ${budget.name} forbids every eviction; use minAvailable: 1`
    : undefined;
}

/** Room is found for the successor as if the old pod had gone, while the scheduler still counts it. */
function placementInTheWay({ constraints, labels: own, namespace }: PodRecord): string | undefined {
  const counts =
    (podLabels: Labels) =>
    ({ topologyKey, selector, namespaces, namespaceSelector }: PodTerm): boolean =>
      topologyKey !== labels.hostname &&
      (namespaceSelector !== undefined || namespaces.includes(namespace)) &&
      selector !== null &&
      matches(selector, podLabels);
  const repelling = constraints.antiAffinity.find(counts(own));
  if (repelling)
    return `its required anti-affinity on ${repelling.topologyKey} repels a successor; make it preferred`;
  const detached = Object.fromEntries(Object.entries(own).filter(([key]) => key !== labels.podTemplateHash));
  const spread = constraints.spreads.find((it) => it.maxSkew === 1 && counts(detached)(it));
  return (
    spread &&
    `its spread over ${spread.topologyKey} would count both pods; add matchLabelKeys: [${labels.podTemplateHash}]`
  );
}

// Pods, and what shapes or protects them.
import { z } from 'zod';
import { annotations } from '../../../crds/index.js';
import {
  DaemonSet,
  type DeepReadonly,
  Deployment,
  Job,
  type Kind,
  LimitRange,
  Namespace,
  Pod,
  PodDisruptionBudget,
  ReplicaSet,
  PriorityClass,
  RuntimeClass,
  Service,
  StatefulSet,
} from '../../../crds/kubernetes.js';
import { ignoresDisruption, readFinishedPod, withFinished } from '../completion.js';
import { readDeployment, readHashSelectingService } from '../hand-over.js';
import { namespacedName, namespaceOf } from '../metadata.js';
import { readPodBudget } from '../pod-budget.js';
import { podRequests } from '../pod-requests.js';
import { readPod } from '../pod.js';
import { number, podSpecTypes, scheduling, selector, some, text, textMap } from './check.js';
import { put, snapshotKind, type SnapshotKind, storeByName, storeByNamespacedName } from './descriptor.js';
import { all, conditions, containerStatus, podSize, podSpec } from './trim.js';

export const pod = snapshotKind({
  kind: Pod,
  trim: {
    spec: podSpec,
    status: {
      ...all('phase', 'startTime', 'nominatedNodeName', 'allocatedResources'),
      resourceClaimStatuses: all('name', 'resourceClaimName'),
      extendedResourceClaimStatus: all('resourceClaimName'),
      resources: all('requests'),
      conditions: conditions('PodScheduled', 'Ready', 'PodResizePending', 'DisruptionTarget'),
      containerStatuses: containerStatus,
      initContainerStatuses: containerStatus,
    },
  },
  check: some({ spec: podSpecTypes, status: some({ nominatedNodeName: text }) }),
  read(cluster, { object, gone, at }) {
    const record = gone ? undefined : readPod(object);
    const name = record?.name ?? namespacedName(object.metadata);
    if (at !== undefined) {
      const old = cluster.pods.get(name);
      if (old?.node && old.role === 'workload' && old.node !== record?.node && cluster.nodes.has(old.node))
        cluster.lastPodLeftAt.set(old.node, at);
    }
    cluster.setPod(name, record);
    const node = record ? undefined : object.spec?.nodeName;
    if (!node) return;
    const finished = readFinishedPod(object);
    if (gone && !cluster.nodes.has(node)) cluster.finishedPods.delete(node);
    else if (finished) cluster.finishedPods.set(node, withFinished(cluster.finishedPods.get(node), finished));
  },
});

export const daemonSet = snapshotKind({
  kind: DaemonSet,
  trim: { spec: { template: { metadata: all('labels'), spec: podSpec } } },
  check: some({
    spec: some({ template: some({ metadata: some({ labels: textMap }), spec: podSpecTypes }) }),
  }),
  read: storeByNamespacedName(
    (cluster) => cluster.daemonSets,
    (object: DeepReadonly<DaemonSet>) => object,
  ),
});

export const podDisruptionBudget = snapshotKind({
  kind: PodDisruptionBudget,
  trim: { spec: true, status: all('disruptionsAllowed', 'currentHealthy', 'desiredHealthy', 'expectedPods') },
  check: some({
    spec: some({ selector }),
    status: some({
      disruptionsAllowed: number,
      currentHealthy: number,
      desiredHealthy: number,
      expectedPods: number,
    }),
  }),
  read: storeByNamespacedName((cluster) => cluster.podBudgets, readPodBudget),
});

export const deployment = snapshotKind({
  kind: Deployment,
  matters: (object) => readDeployment(object) !== undefined,
  trim: {
    spec: {
      ...all('replicas', 'minReadySeconds', 'progressDeadlineSeconds'),
      strategy: all('type'),
      template: { metadata: { annotations: all(annotations.handOver) } },
    },
  },
  read: storeByNamespacedName((cluster) => cluster.deployments, readDeployment),
});

/** Old ReplicaSets, which have no replicas, are most of them. */
const hasReplicas = ({ spec }: DeepReadonly<ReplicaSet | StatefulSet>): boolean => spec?.replicas !== 0;

const podOwner = (kind: Kind<ReplicaSet | StatefulSet>): SnapshotKind =>
  snapshotKind({
    kind,
    optional: true,
    matters: hasReplicas,
    trim: { spec: { template: { spec: podSize } } },
    read(cluster, { object, gone }) {
      const template = gone || !hasReplicas(object) ? undefined : object.spec?.template?.spec;
      // A quantity that cannot be read must fail here, where its file can be named.
      if (template) podRequests(template);
      put(cluster.podTemplates, `${kind.kind}/${namespacedName(object.metadata)}`, template);
    },
  });

export const replicaSet = podOwner(ReplicaSet);
export const statefulSet = podOwner(StatefulSet);

export const job = snapshotKind({
  kind: Job,
  optional: true,
  matters: ignoresDisruption,
  trim: { spec: { podFailurePolicy: { rules: all('action', 'onPodConditions') } } },
  read: storeByNamespacedName(
    (cluster) => cluster.retriedJobs,
    (object: DeepReadonly<Job>) => ignoresDisruption(object) || undefined,
  ),
});

export const service = snapshotKind({
  kind: Service,
  matters: (object) => readHashSelectingService(object) !== undefined,
  trim: { spec: all('selector') },
  read: storeByNamespacedName((cluster) => cluster.hashSelectingServices, readHashSelectingService),
});

export const namespace = snapshotKind({
  kind: Namespace,
  trim: {},
  read: storeByName(
    (cluster) => cluster.namespaces,
    ({ metadata }: DeepReadonly<Namespace>) => ({
      ...metadata.labels,
      'kubernetes.io/metadata.name': metadata.name,
    }),
  ),
});

export const limitRange = snapshotKind({
  kind: LimitRange,
  trim: all('spec'),
  read: storeByNamespacedName(
    (cluster) => cluster.limitRanges,
    ({ metadata, spec }: DeepReadonly<LimitRange>) => ({
      ...spec,
      name: metadata.name,
      namespace: namespaceOf(metadata),
    }),
  ),
});

export const priorityClass = snapshotKind({
  kind: PriorityClass,
  optional: true,
  trim: all('value', 'globalDefault'),
  check: some({ value: z.int(), globalDefault: z.boolean() }),
  read: storeByName(
    (cluster) => cluster.priorityClasses,
    ({ value = 0, globalDefault = false }: DeepReadonly<PriorityClass>) => ({
      value,
      isDefault: globalDefault,
    }),
  ),
});

export const runtimeClass = snapshotKind({
  kind: RuntimeClass,
  trim: all('overhead', 'scheduling'),
  check: some({ scheduling }),
  read: storeByName(
    (cluster) => cluster.runtimeClasses,
    (object: DeepReadonly<RuntimeClass>) => object,
  ),
});

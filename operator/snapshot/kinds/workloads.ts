// Pods, and what shapes or protects them.
import { annotations } from '../../../crds/index.js';
import {
  DaemonSet,
  type DeepReadonly,
  Deployment,
  LimitRange,
  Namespace,
  Pod,
  PodDisruptionBudget,
  RuntimeClass,
  Service,
} from '../../../crds/kubernetes.js';
import { readDeployment, readHashSelectingService } from '../hand-over.js';
import { namespacedName, namespaceOf } from '../metadata.js';
import { readPodBudget } from '../pod-budget.js';
import { readPod } from '../pod.js';
import { number, podSpecTypes, scheduling, selector, some, text, textMap } from './check.js';
import { snapshotKind, storeByName, storeByNamespacedName } from './descriptor.js';
import { all, conditions, containerStatus, podSpec } from './trim.js';

export const pod = snapshotKind({
  kind: Pod,
  trim: {
    spec: podSpec,
    status: {
      ...all('phase', 'startTime', 'nominatedNodeName'),
      conditions: conditions('PodScheduled', 'Ready', 'PodResizePending'),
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

export const runtimeClass = snapshotKind({
  kind: RuntimeClass,
  trim: all('overhead', 'scheduling'),
  check: some({ scheduling }),
  read: storeByName(
    (cluster) => cluster.runtimeClasses,
    (object: DeepReadonly<RuntimeClass>) => object,
  ),
});

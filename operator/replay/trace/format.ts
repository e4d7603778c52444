// What a trace holds. `poolwright record` writes it, and `poolwright replay` reads it; docs/traces.md describes it.
import type { DeepReadonly, KubeObject } from '../../../crds/kubernetes.js';
import { deviceClaimSpec } from '../../snapshot/kinds/devices.js';
import { snapshotKindOf } from '../../snapshot/kinds/index.js';
import {
  all,
  pickFields,
  podSpec as podSpecInSnapshot,
  volumeClaimSpec,
  type KeptFields,
} from '../../snapshot/kinds/trim.js';
import { namespacedName } from '../../snapshot/metadata.js';

export const traceVersion = 1;

/**
 * On a pod template. Where it is set, only a change of its value is a rolling update. That lets a trace show a new image
 * without naming it, and correct a template's sizes without rolling its pods.
 */
export const releaseAnnotation = 'poolwright.dev/release';

/** Of a pod template, or of a pod that was made from one. */
export const releaseIn = (
  template: { readonly metadata?: DeepReadonly<Partial<KubeObject['metadata']>> } | undefined,
): string | undefined => template?.metadata?.annotations?.[releaseAnnotation];

/** The limits that docs/traces.md states. */
export const traceLimits = {
  bytes: 64 * 2 ** 20,
  seconds: 366 * 86_400,
  /** That the workloads may ask for at any one time. */
  pods: 50_000,
  /** Of all its Jobs together. */
  completions: 1_000_000,
} as const;

export type TraceEvent = { readonly at: number } & (
  | { readonly apply: KubeObject & { readonly kind: string }; readonly runsFor?: number }
  | { readonly scale: string; readonly replicas: number }
  | { readonly delete: string }
);

export interface Trace {
  /** In milliseconds since 1970. */
  readonly start: number;
  readonly seconds: number;
  /** In order of time. */
  readonly events: readonly TraceEvent[];
}

interface TraceKind {
  readonly apiVersion: string;
  readonly isClusterScoped?: true;
  /** Default: as in a snapshot. */
  readonly kept?: KeptFields;
}

/** The nodes of the recorded cluster are not those of a replay, so no pod keeps its `nodeName`. */
const podSpec: KeptFields = { ...(podSpecInSnapshot as KeptFields), nodeName: () => undefined };
const template: KeptFields = {
  metadata: (metadata: object) => {
    const { labels, annotations } = (pickFields({ metadata }, {}) as KubeObject).metadata;
    return { labels, annotations };
  },
  // Nothing shows when the gates of each pod were lifted, so they count as lifted at once.
  spec: { ...podSpec, schedulingGates: () => undefined },
};
const workload = (apiVersion: string, spec: KeptFields): TraceKind => ({
  apiVersion,
  kept: { spec: { ...spec, template } },
});
const replicated = all('replicas', 'selector', 'minReadySeconds');

/** By kind. */
export const traceKinds: ReadonlyMap<string, TraceKind> = new Map(
  Object.entries<TraceKind>({
    Deployment: workload('apps/v1', {
      ...replicated,
      ...all('strategy', 'paused', 'progressDeadlineSeconds'),
    }),
    ReplicaSet: workload('apps/v1', replicated),
    StatefulSet: workload('apps/v1', {
      ...replicated,
      ...all('podManagementPolicy', 'updateStrategy', 'ordinals'),
      volumeClaimTemplates: { metadata: all('name'), spec: volumeClaimSpec },
    }),
    DaemonSet: workload('apps/v1', {}),
    Job: workload('batch/v1', {
      ...all('parallelism', 'completions', 'backoffLimit', 'suspend'),
      podFailurePolicy: { rules: all('action', 'onPodConditions') },
    }),
    Pod: { apiVersion: 'v1', kept: { spec: podSpec } },
    PodDisruptionBudget: { apiVersion: 'policy/v1', kept: all('spec') },
    PersistentVolumeClaim: { apiVersion: 'v1', kept: { spec: volumeClaimSpec } },
    ResourceClaim: { apiVersion: 'resource.k8s.io/v1', kept: { spec: deviceClaimSpec } },
    ResourceClaimTemplate: { apiVersion: 'resource.k8s.io/v1' },
    DeviceClass: { apiVersion: 'resource.k8s.io/v1', isClusterScoped: true },
    LimitRange: { apiVersion: 'v1' },
    PersistentVolume: { apiVersion: 'v1', isClusterScoped: true },
    StorageClass: { apiVersion: 'storage.k8s.io/v1', isClusterScoped: true },
    Namespace: { apiVersion: 'v1', isClusterScoped: true },
    RuntimeClass: { apiVersion: 'node.k8s.io/v1', isClusterScoped: true },
    PriorityClass: {
      apiVersion: 'scheduling.k8s.io/v1',
      isClusterScoped: true,
      kept: all('value', 'globalDefault'),
    },
  }),
);

export const scalableKinds: readonly string[] = ['Deployment', 'ReplicaSet', 'StatefulSet'];

/** How `scale` and `delete` name an object: Kind/namespace/name, or Kind/name where it has no namespace. */
export const referenceTo = ({
  kind = '',
  metadata,
}: DeepReadonly<Pick<KubeObject, 'kind' | 'metadata'>>): string =>
  `${kind}/${traceKinds.get(kind)?.isClusterScoped ? metadata.name : namespacedName(metadata)}`;

/**
 * Keeps only what a replay reads, by allow-list, so no environment, command, image or secret survives. What the API
 * server sets goes too, as a replay has a life of its own: two results are equal if the objects would replay alike.
 */
export function trimForTrace<T extends KubeObject>(object: T): T {
  const kept = traceKinds.get(object.kind ?? '')?.kept ?? snapshotKindOf(object)?.trim ?? {};
  const { metadata, ...rest } = pickFields(object, kept) as T;
  const { name, namespace, labels, annotations } = metadata;
  const ownerReferences = metadata.ownerReferences
    ?.filter(({ controller }) => controller)
    .map(({ apiVersion, kind, name }) => ({ apiVersion, kind, name, controller: true }));
  // By way of JSON, so that a field with no value is absent.
  return JSON.parse(
    JSON.stringify({ ...rest, metadata: { name, namespace, labels, annotations, ownerReferences } }),
  ) as T;
}

// The kinds that the model stores, with the fields that it reads.
import type { NodeClaim, NodePool, NodeTemplate } from '../../../crds/index.js';
import type * as k8s from '../../../crds/kubernetes.js';
import type { DeepReadonly } from '../../../crds/kubernetes.js';
import type { WireSelector } from '../../snapshot/selectors.js';

export type Stored = DeepReadonly<k8s.KubeObject> & { readonly kind: string };
type Of<T> = DeepReadonly<T> & Stored;

export type PodSpec = NonNullable<DeepReadonly<k8s.Pod>['spec']>;

/** What a pod does once it runs, which no field of its spec says. */
interface Behaviour {
  /** It succeeds this many seconds after it starts. */
  readonly runsFor?: number;
}

export type Pod = Of<k8s.Pod> & {
  readonly spec: PodSpec;
  readonly behaviour?: Behaviour;
  /** What its user would call its workload, as Kind/namespace/name: the Deployment, and not its ReplicaSet. */
  readonly workload?: string;
  /** Among the pods of a workload, only a pod and its successors share this. */
  readonly replica?: string;
};

export interface PodTemplate {
  readonly metadata?: Partial<Stored['metadata']>;
  readonly spec: PodSpec;
  readonly behaviour?: Behaviour;
}

/** A whole number, or a percentage. */
export type Amount = number | string;

type PodOwner<Spec = unknown> = Stored & {
  readonly spec: Readonly<Spec> & {
    readonly template: PodTemplate;
    readonly replicas?: number;
    readonly selector?: WireSelector;
    readonly minReadySeconds?: number;
  };
};
export type AnyPodOwner = PodOwner;

export interface Objects {
  Pod: Pod;
  Deployment: PodOwner<{
    paused?: boolean;
    strategy?: { type?: string; rollingUpdate?: { maxSurge?: Amount; maxUnavailable?: Amount } };
  }>;
  ReplicaSet: PodOwner;
  StatefulSet: PodOwner<{
    podManagementPolicy?: string;
    ordinals?: { start?: number };
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
    volumeClaimTemplates?: readonly DeepReadonly<k8s.PersistentVolumeClaim>[];
  }>;
  DaemonSet: PodOwner;
  Job: PodOwner<{ parallelism?: number; completions?: number; backoffLimit?: number; suspend?: boolean }>;
  PodDisruptionBudget: Of<k8s.PodDisruptionBudget>;
  PersistentVolumeClaim: Of<k8s.PersistentVolumeClaim>;
  PersistentVolume: Of<k8s.PersistentVolume>;
  PriorityClass: Stored & { readonly value: number; readonly globalDefault?: boolean };
  Node: Of<k8s.Node>;
  CSINode: Of<k8s.CSINode>;
  ControllerRevision: Of<k8s.ControllerRevision>;
  NodeClaim: Of<NodeClaim>;
  NodePool: Of<NodePool>;
  NodeTemplate: Of<NodeTemplate>;
}
export type KindName = keyof Objects;
export type ObjectOf<Kind extends string> = Kind extends KindName ? Objects[Kind] : Stored;

export const controllerOf = ({ metadata }: Stored): { kind: string; name: string } | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

export const controllerReference = ({
  apiVersion = '',
  kind,
  metadata,
}: Stored): NonNullable<Stored['metadata']['ownerReferences']>[number] => ({
  apiVersion,
  kind,
  name: metadata.name,
  uid: metadata.uid ?? '',
  controller: true,
});

export const replicasOf = ({ spec }: AnyPodOwner): number => spec.replicas ?? 1;

/** A percentage is of `total`, and is rounded as the caller says. */
export const resolve = (amount: Amount, total: number, round: (value: number) => number): number =>
  typeof amount === 'number' ? amount : round((parseFloat(amount) * total) / 100);

export const timestamp = (time: number): string => new Date(time).toISOString();

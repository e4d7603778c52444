import type { KubeObject, Pod } from '../../../crds/kubernetes.js';

/** On an object whose name may be used again. A new value tells a restarted recorder that it is another object. */
export const identityAnnotation = 'poolwright.dev/identity';

/** On a Job that was under way when it was first recorded: the completions that the trace leaves out. */
export const completedAnnotation = 'poolwright.dev/completed-before';

export type PodSpec = NonNullable<Pod['spec']>;

/** An object as a trace holds it, with the fields that the recorder reads. */
export interface TracedObject extends KubeObject {
  readonly kind: string;
  readonly spec?: {
    readonly template?: { readonly metadata?: Partial<KubeObject['metadata']>; readonly spec: PodSpec };
    readonly replicas?: number;
    readonly parallelism?: number;
    readonly completions?: number;
    readonly volumeName?: string;
  };
}

export type Sizes = Pick<PodSpec, 'containers' | 'initContainers' | 'resources'>;

/** Of a pod or a Job that has ended. Times are in milliseconds since 1970, and absent if the status lacks them. */
export interface Run {
  readonly startedAt?: number;
  readonly endedAt?: number;
  readonly hasSucceeded: boolean;
}

/** What the recorder keeps of one of the cluster's objects. */
export interface Observation {
  readonly reference: string;
  readonly uid: string;
  readonly createdAt: number;
  readonly isDeleted: boolean;
  /** Absent if it gets no lines of its own, as a Deployment's pod does not. */
  readonly object?: TracedObject;
  /** The uid of the workload that stands for it in the trace, or of that workload's ReplicaSet. */
  readonly owner?: string;
  /** Equal for a workload and for those of its pods or ReplicaSets that were made from its current template. */
  readonly revision?: string;
  /** Of a workload's pod. */
  readonly sizes?: Sizes;
  readonly run?: Run;
  /** Of a Job: how many of its pods have succeeded. */
  readonly succeeded?: number;
}

/** What a trace last said of an object. */
export interface Recorded {
  readonly object: TracedObject;
  /** When it was first applied, in milliseconds since 1970. */
  readonly since: number;
  /** It has its `runsFor`, and ends by itself in a replay. */
  readonly hasFinished: boolean;
}

/** A line of a trace, without its time. */
export type Change =
  | { readonly apply: TracedObject; readonly runsFor?: number }
  | { readonly scale: string; readonly replicas: number }
  | { readonly delete: string };

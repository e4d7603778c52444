import * as builtIn from '../../crds/kubernetes.js';
import type { Kind } from '../sdk/index.js';

/** A cluster may not serve these, and a role may not allow them. They then count as empty. */
export const optionalKinds: readonly Kind[] = [
  builtIn.DeviceClass,
  builtIn.ResourceClaimTemplate,
  builtIn.ResourceClaim,
];

/** Those of `traceKinds`, in the order of their lines when they change at once. */
export const recordedKinds: readonly Kind[] = [
  builtIn.Namespace,
  builtIn.PriorityClass,
  builtIn.RuntimeClass,
  builtIn.LimitRange,
  builtIn.StorageClass,
  builtIn.PersistentVolume,
  builtIn.PersistentVolumeClaim,
  ...optionalKinds,
  builtIn.PodDisruptionBudget,
  builtIn.DaemonSet,
  builtIn.Deployment,
  builtIn.ReplicaSet,
  builtIn.StatefulSet,
  builtIn.Job,
  builtIn.Pod,
];

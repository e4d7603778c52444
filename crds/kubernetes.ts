// The built-in kinds, for the pure layers, which may not import the SDK.
import { defineKind, type KubeObject } from '../operator/sdk/resource.js';

export {
  ConfigMap,
  ControllerRevision,
  CSIDriver,
  CSINode,
  CSIStorageCapacity,
  DaemonSet,
  Deployment,
  Job,
  Namespace,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  ReplicaSet,
  Service,
  StatefulSet,
  StorageClass,
  VolumeAttachment,
  type DeepReadonly,
  type Kind,
  type KubeObject,
  type ObjectMeta,
} from '../operator/sdk/resource.js';
export * from './kubernetes-devices.js';
export * from './kubernetes-gangs.js';

type Quantities = Record<string, string>;

export interface LimitRange extends KubeObject {
  spec?: { limits?: { type: string; default?: Quantities; defaultRequest?: Quantities; max?: Quantities }[] };
}
export const LimitRange = defineKind<LimitRange>({
  group: '',
  version: 'v1',
  kind: 'LimitRange',
  plural: 'limitranges',
  namespaced: true,
});

export interface PriorityClass extends KubeObject {
  value?: number;
  globalDefault?: boolean;
}
export const PriorityClass = defineKind<PriorityClass>({
  group: 'scheduling.k8s.io',
  version: 'v1',
  kind: 'PriorityClass',
  plural: 'priorityclasses',
  namespaced: false,
});

export interface RuntimeClass extends KubeObject {
  overhead?: { podFixed?: Quantities };
  scheduling?: {
    nodeSelector?: Record<string, string>;
    tolerations?: { key?: string; operator?: string; value?: string; effect?: string }[];
  };
}
export const RuntimeClass = defineKind<RuntimeClass>({
  group: 'node.k8s.io',
  version: 'v1',
  kind: 'RuntimeClass',
  plural: 'runtimeclasses',
  namespaced: false,
});

// Built-in kinds. Each name is both a value for the client and caches, and the type of its objects.
import type {
  CoreV1Event,
  V1APIService,
  V1CSIDriver,
  V1CSINode,
  V1CSIStorageCapacity,
  V1CertificateSigningRequest,
  V1ClusterRole,
  V1ClusterRoleBinding,
  V1ConfigMap,
  V1ControllerRevision,
  V1CronJob,
  V1CustomResourceDefinition,
  V1DaemonSet,
  V1Deployment,
  V1EndpointSlice,
  V1FlowSchema,
  V1Ingress,
  V1IngressClass,
  V1Job,
  V1Lease,
  V1LimitRange,
  V1MutatingWebhookConfiguration,
  V1Namespace,
  V1NetworkPolicy,
  V1Node,
  V1PersistentVolume,
  V1PersistentVolumeClaim,
  V1Pod,
  V1PodDisruptionBudget,
  V1PriorityClass,
  V1ReplicaSet,
  V1ResourceQuota,
  V1Role,
  V1RoleBinding,
  V1RuntimeClass,
  V1Secret,
  V1Service,
  V1ServiceAccount,
  V1StatefulSet,
  V1StorageClass,
  V1ValidatingAdmissionPolicy,
  V1ValidatingAdmissionPolicyBinding,
  V1ValidatingWebhookConfiguration,
  V1VolumeAttachment,
  V2HorizontalPodAutoscaler,
} from '@kubernetes/client-node';
import { defineKind, type Kind, type KubeObject, type ObjectMeta, type Wire } from './object.js';

type BuiltIn<Model> = Omit<Wire<Model>, 'metadata'> & { metadata: ObjectMeta };

const namespaced = <T extends KubeObject>(group: string, kind: string, plural: string): Kind<T, T> =>
  defineKind({ group, version: 'v1', kind, plural, namespaced: true });
const clusterWide = <T extends KubeObject>(group: string, kind: string, plural: string): Kind<T, T> =>
  defineKind({ group, version: 'v1', kind, plural, namespaced: false });

export type Pod = BuiltIn<V1Pod>;
export const Pod = namespaced<Pod>('', 'Pod', 'pods');

export type Node = BuiltIn<V1Node>;
export const Node = clusterWide<Node>('', 'Node', 'nodes');

export type Namespace = BuiltIn<V1Namespace>;
export const Namespace = clusterWide<Namespace>('', 'Namespace', 'namespaces');

export type Secret = BuiltIn<V1Secret>;
export const Secret = namespaced<Secret>('', 'Secret', 'secrets');

export type Service = BuiltIn<V1Service>;
export const Service = namespaced<Service>('', 'Service', 'services');

export type ConfigMap = BuiltIn<V1ConfigMap>;
export const ConfigMap = namespaced<ConfigMap>('', 'ConfigMap', 'configmaps');

export type Event = BuiltIn<CoreV1Event>;
export const Event = namespaced<Event>('', 'Event', 'events');

export type PersistentVolume = BuiltIn<V1PersistentVolume>;
export const PersistentVolume = clusterWide<PersistentVolume>('', 'PersistentVolume', 'persistentvolumes');

export type PersistentVolumeClaim = BuiltIn<V1PersistentVolumeClaim>;
export const PersistentVolumeClaim = namespaced<PersistentVolumeClaim>(
  '',
  'PersistentVolumeClaim',
  'persistentvolumeclaims',
);

export type Lease = BuiltIn<V1Lease>;
export const Lease = namespaced<Lease>('coordination.k8s.io', 'Lease', 'leases');

export type StorageClass = BuiltIn<V1StorageClass>;
export const StorageClass = clusterWide<StorageClass>('storage.k8s.io', 'StorageClass', 'storageclasses');

export type CSINode = BuiltIn<V1CSINode>;
export const CSINode = clusterWide<CSINode>('storage.k8s.io', 'CSINode', 'csinodes');

export type CSIDriver = BuiltIn<V1CSIDriver>;
export const CSIDriver = clusterWide<CSIDriver>('storage.k8s.io', 'CSIDriver', 'csidrivers');

export type CSIStorageCapacity = BuiltIn<V1CSIStorageCapacity>;
export const CSIStorageCapacity = namespaced<CSIStorageCapacity>(
  'storage.k8s.io',
  'CSIStorageCapacity',
  'csistoragecapacities',
);

export type VolumeAttachment = BuiltIn<V1VolumeAttachment>;
export const VolumeAttachment = clusterWide<VolumeAttachment>(
  'storage.k8s.io',
  'VolumeAttachment',
  'volumeattachments',
);

export type DaemonSet = BuiltIn<V1DaemonSet>;
export const DaemonSet = namespaced<DaemonSet>('apps', 'DaemonSet', 'daemonsets');

export type Deployment = BuiltIn<V1Deployment>;
export const Deployment = namespaced<Deployment>('apps', 'Deployment', 'deployments');

export type ReplicaSet = BuiltIn<V1ReplicaSet>;
export const ReplicaSet = namespaced<ReplicaSet>('apps', 'ReplicaSet', 'replicasets');

export type StatefulSet = BuiltIn<V1StatefulSet>;
export const StatefulSet = namespaced<StatefulSet>('apps', 'StatefulSet', 'statefulsets');

export type Job = BuiltIn<V1Job>;
export const Job = namespaced<Job>('batch', 'Job', 'jobs');

export type ControllerRevision = BuiltIn<V1ControllerRevision>;
export const ControllerRevision = namespaced<ControllerRevision>(
  'apps',
  'ControllerRevision',
  'controllerrevisions',
);

export type PodDisruptionBudget = BuiltIn<V1PodDisruptionBudget>;
export const PodDisruptionBudget = namespaced<PodDisruptionBudget>(
  'policy',
  'PodDisruptionBudget',
  'poddisruptionbudgets',
);

export type CustomResourceDefinition = BuiltIn<V1CustomResourceDefinition>;
export const CustomResourceDefinition = clusterWide<CustomResourceDefinition>(
  'apiextensions.k8s.io',
  'CustomResourceDefinition',
  'customresourcedefinitions',
);

export type ValidatingWebhookConfiguration = BuiltIn<V1ValidatingWebhookConfiguration>;
export const ValidatingWebhookConfiguration = clusterWide<ValidatingWebhookConfiguration>(
  'admissionregistration.k8s.io',
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
);

export type MutatingWebhookConfiguration = BuiltIn<V1MutatingWebhookConfiguration>;
export const MutatingWebhookConfiguration = clusterWide<MutatingWebhookConfiguration>(
  'admissionregistration.k8s.io',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
);

export type ServiceAccount = BuiltIn<V1ServiceAccount>;
export const ServiceAccount = namespaced<ServiceAccount>('', 'ServiceAccount', 'serviceaccounts');

export type ResourceQuota = BuiltIn<V1ResourceQuota>;
export const ResourceQuota = namespaced<ResourceQuota>('', 'ResourceQuota', 'resourcequotas');

export type LimitRange = BuiltIn<V1LimitRange>;
export const LimitRange = namespaced<LimitRange>('', 'LimitRange', 'limitranges');

export type CronJob = BuiltIn<V1CronJob>;
export const CronJob = namespaced<CronJob>('batch', 'CronJob', 'cronjobs');

export type Role = BuiltIn<V1Role>;
export const Role = namespaced<Role>('rbac.authorization.k8s.io', 'Role', 'roles');

export type RoleBinding = BuiltIn<V1RoleBinding>;
export const RoleBinding = namespaced<RoleBinding>(
  'rbac.authorization.k8s.io',
  'RoleBinding',
  'rolebindings',
);

export type ClusterRole = BuiltIn<V1ClusterRole>;
export const ClusterRole = clusterWide<ClusterRole>(
  'rbac.authorization.k8s.io',
  'ClusterRole',
  'clusterroles',
);

export type ClusterRoleBinding = BuiltIn<V1ClusterRoleBinding>;
export const ClusterRoleBinding = clusterWide<ClusterRoleBinding>(
  'rbac.authorization.k8s.io',
  'ClusterRoleBinding',
  'clusterrolebindings',
);

export type Ingress = BuiltIn<V1Ingress>;
export const Ingress = namespaced<Ingress>('networking.k8s.io', 'Ingress', 'ingresses');

export type IngressClass = BuiltIn<V1IngressClass>;
export const IngressClass = clusterWide<IngressClass>('networking.k8s.io', 'IngressClass', 'ingressclasses');

export type NetworkPolicy = BuiltIn<V1NetworkPolicy>;
export const NetworkPolicy = namespaced<NetworkPolicy>(
  'networking.k8s.io',
  'NetworkPolicy',
  'networkpolicies',
);

export type EndpointSlice = BuiltIn<V1EndpointSlice>;
export const EndpointSlice = namespaced<EndpointSlice>('discovery.k8s.io', 'EndpointSlice', 'endpointslices');

export type PriorityClass = BuiltIn<V1PriorityClass>;
export const PriorityClass = clusterWide<PriorityClass>(
  'scheduling.k8s.io',
  'PriorityClass',
  'priorityclasses',
);

export type RuntimeClass = BuiltIn<V1RuntimeClass>;
export const RuntimeClass = clusterWide<RuntimeClass>('node.k8s.io', 'RuntimeClass', 'runtimeclasses');

export type ValidatingAdmissionPolicy = BuiltIn<V1ValidatingAdmissionPolicy>;
export const ValidatingAdmissionPolicy = clusterWide<ValidatingAdmissionPolicy>(
  'admissionregistration.k8s.io',
  'ValidatingAdmissionPolicy',
  'validatingadmissionpolicies',
);

export type ValidatingAdmissionPolicyBinding = BuiltIn<V1ValidatingAdmissionPolicyBinding>;
export const ValidatingAdmissionPolicyBinding = clusterWide<ValidatingAdmissionPolicyBinding>(
  'admissionregistration.k8s.io',
  'ValidatingAdmissionPolicyBinding',
  'validatingadmissionpolicybindings',
);

export type CertificateSigningRequest = BuiltIn<V1CertificateSigningRequest>;
export const CertificateSigningRequest = clusterWide<CertificateSigningRequest>(
  'certificates.k8s.io',
  'CertificateSigningRequest',
  'certificatesigningrequests',
);

export type FlowSchema = BuiltIn<V1FlowSchema>;
export const FlowSchema = clusterWide<FlowSchema>(
  'flowcontrol.apiserver.k8s.io',
  'FlowSchema',
  'flowschemas',
);

export type APIService = BuiltIn<V1APIService>;
export const APIService = clusterWide<APIService>('apiregistration.k8s.io', 'APIService', 'apiservices');

export type HorizontalPodAutoscaler = BuiltIn<V2HorizontalPodAutoscaler>;
export const HorizontalPodAutoscaler = defineKind<HorizontalPodAutoscaler>({
  group: 'autoscaling',
  version: 'v2',
  kind: 'HorizontalPodAutoscaler',
  plural: 'horizontalpodautoscalers',
  namespaced: true,
});

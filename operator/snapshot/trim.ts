import { annotations, group, redact } from '../../crds/index.js';
import type { DeepReadonly, KubeObject } from '../../crds/kubernetes.js';
import { readDeployment, readHashSelectingService } from './hand-over.js';
import { protectingAnnotations } from './protection.js';

/** `true` keeps a value whole, an object keeps its fields (of each item, in a list), and a function rewrites. */
type Keep = true | ((value: never) => unknown) | { readonly [field: string]: Keep };

const all = (...fields: string[]): Record<string, Keep> =>
  Object.fromEntries(fields.map((field) => [field, true]));

const readAnnotation =
  /^(poolwright\.dev\/|storageclass\.|volume\.(beta\.)?kubernetes\.io\/|pv\.kubernetes\.io\/bind-completed$|kubernetes\.io\/config\.mirror$)/;

const metadata: Keep = {
  ...all(
    'name',
    'namespace',
    'uid',
    'resourceVersion',
    'generation',
    'labels',
    'creationTimestamp',
    'deletionTimestamp',
    'finalizers',
  ),
  ownerReferences: all('apiVersion', 'kind', 'name', 'uid', 'controller'),
  annotations: (notes: Record<string, string>) => {
    const kept = Object.entries(notes).filter(
      ([key]) => readAnnotation.test(key) || protectingAnnotations.has(key),
    );
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  },
};

const conditions =
  (...types: string[]): Keep =>
  (list: { type: string }[]) =>
    pick(
      list.filter(({ type }) => types.includes(type)),
      conditionFields,
    );
const conditionFields = all('type', 'status', 'reason', 'lastTransitionTime');

const inTree = all('awsElasticBlockStore', 'gcePersistentDisk', 'azureDisk', 'cinder');
const claimSpec = all('accessModes', 'resources', 'selector', 'storageClassName', 'volumeMode', 'volumeName');
const container: Keep = {
  ...all('name', 'resources', 'restartPolicy'),
  ports: all('containerPort', 'hostPort', 'hostIP', 'protocol'),
};
const containerStatus: Keep = {
  ...all('name', 'allocatedResources'),
  resources: all('requests'),
  state: { waiting: all('reason') },
};
const volume: Keep = {
  name: true,
  ...inTree,
  iscsi: all('iqn', 'readOnly'),
  rbd: all('monitors', 'pool', 'image', 'readOnly'),
  persistentVolumeClaim: all('claimName'),
  ephemeral: { volumeClaimTemplate: { spec: claimSpec } },
};

const podSpec: Keep = {
  ...all(
    'nodeName',
    'nodeSelector',
    'affinity',
    'tolerations',
    'topologySpreadConstraints',
    'schedulingGates',
    'hostNetwork',
  ),
  ...all(
    'priority',
    'priorityClassName',
    'runtimeClassName',
    'overhead',
    'resources',
    'terminationGracePeriodSeconds',
  ),
  resourceClaims: all('name'),
  containers: container,
  initContainers: container,
  volumes: (list: object[]) => {
    const kept = (pick(list, volume) as object[]).filter((each) => Object.keys(each).length > 1);
    return kept.length > 0 ? kept : undefined;
  },
};

const withoutUserData = (template: { userData?: string }): unknown =>
  template.userData ? { ...template, userData: redact(template.userData) } : template;

/** The rest stays whole, so that a reader finds the same unknown fields, or the same fault, as in the object. */
function revisionData(data: { blueprint?: { template?: { userData?: string } | null } | null }): unknown {
  const template = data.blueprint?.template;
  return template ? { ...data, blueprint: { ...data.blueprint, template: withoutUserData(template) } } : data;
}

const kept: Readonly<Record<string, Record<string, Keep>>> = {
  Pod: {
    spec: podSpec,
    status: {
      ...all('phase', 'startTime', 'nominatedNodeName'),
      conditions: conditions('PodScheduled', 'Ready', 'PodResizePending'),
      containerStatuses: containerStatus,
      initContainerStatuses: containerStatus,
    },
  },
  Node: {
    spec: all('providerID', 'taints', 'unschedulable'),
    status: { ...all('capacity', 'allocatable'), conditions: conditions('Ready') },
  },
  DaemonSet: { spec: { template: { metadata: all('labels'), spec: podSpec } } },
  Deployment: {
    spec: {
      ...all('replicas', 'minReadySeconds', 'progressDeadlineSeconds'),
      strategy: all('type'),
      template: { metadata: { annotations: all(annotations.handOver) } },
    },
  },
  Service: { spec: all('selector') },
  PodDisruptionBudget: {
    spec: true,
    status: all('disruptionsAllowed', 'currentHealthy', 'desiredHealthy', 'expectedPods'),
  },
  Namespace: {},
  LimitRange: all('spec'),
  RuntimeClass: all('overhead', 'scheduling'),
  PersistentVolumeClaim: { spec: claimSpec, status: all('phase') },
  PersistentVolume: {
    spec: {
      ...all('accessModes', 'capacity', 'nodeAffinity', 'storageClassName', 'volumeMode'),
      ...inTree,
      claimRef: all('namespace', 'name', 'uid'),
      csi: all('driver', 'volumeHandle'),
    },
    status: all('phase'),
  },
  StorageClass: all('provisioner', 'volumeBindingMode', 'allowedTopologies'),
  CSINode: { spec: { drivers: all('name', 'topologyKeys', 'allocatable') } },
  CSIDriver: { spec: all('storageCapacity') },
  CSIStorageCapacity: all('storageClassName', 'nodeTopology', 'capacity', 'maximumVolumeSize'),
  VolumeAttachment: { spec: { nodeName: true, source: all('persistentVolumeName') } },
  ConfigMap: { data: all('json') },
  ControllerRevision: { revision: true, data: revisionData },
  'our NodeTemplate': { spec: withoutUserData, status: all('zones') },
  'our NodePool': all('spec', 'status'),
  'our NodeClaim': all('spec', 'status'),
};

const shapes = new Map(
  Object.entries(kept).map(([kind, fields]): [string, Keep] => [
    kind,
    { apiVersion: true, kind: true, metadata, ...fields },
  ]),
);

/** Of these kinds, only the few objects that bear on a hand-over are kept. */
const rarelyRead = new Map<unknown, (object: DeepReadonly<KubeObject>) => unknown>([
  ['Deployment', readDeployment],
  ['Service', readHashSelectingService],
]);

function pick(value: unknown, keep: Keep): unknown {
  if (keep === true) return value;
  if (typeof keep === 'function') return keep(value as never);
  if (Array.isArray(value)) return value.map((item) => pick(item, keep));
  const picked: Record<string, unknown> = {};
  for (const field in keep) {
    const member = (value as Record<string, unknown>)[field];
    const result = member === undefined || member === null ? undefined : pick(member, keep[field] ?? true);
    if (result !== undefined) picked[field] = result;
  }
  return picked;
}

/**
 * Keeps only what the planner reads, by allow-list: no env, commands, images or user data survive.
 * The result plans exactly as the whole object does. Nothing, for an object that is not read.
 */
export function trim<T extends DeepReadonly<KubeObject>>(object: T): T | undefined {
  const read = rarelyRead.get(object.kind);
  if (read && !read(object)) return undefined;
  const keep = shapes.get(
    object.apiVersion?.startsWith(`${group}/`) ? `our ${object.kind ?? ''}` : (object.kind ?? ''),
  );
  return keep && (pick(object, keep) as T);
}

// How a descriptor's `trim` is written and applied, and the parts that several kinds share.
import { podGroupAnnotations } from '../pod-groups.js';
import { disruptionAnnotations } from '../protection.js';
import { consumesAnnotation } from '../provisioning-request.js';

/** `true` keeps a value whole, an object keeps its fields (of each item, in a list), and a function rewrites. */
export type Keep = true | ((value: never) => unknown) | KeptFields;
export interface KeptFields {
  readonly [field: string]: Keep;
}

export const all = (...fields: string[]): Record<string, Keep> =>
  Object.fromEntries(fields.map((field) => [field, true]));

const readAnnotation =
  /^(poolwright\.dev\/|storageclass\.|volume\.(beta\.)?kubernetes\.io\/|pv\.kubernetes\.io\/bind-completed$|kubernetes\.io\/config\.mirror$)/;

const gangAnnotations = new Set([...podGroupAnnotations, consumesAnnotation]);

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
    'deletionGracePeriodSeconds',
    'finalizers',
  ),
  ownerReferences: all('apiVersion', 'kind', 'name', 'uid', 'controller'),
  annotations: (notes: Record<string, string>) => {
    const kept = Object.entries(notes).filter(
      ([key]) => readAnnotation.test(key) || disruptionAnnotations.has(key) || gangAnnotations.has(key),
    );
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  },
};

export const conditions =
  (...types: string[]): Keep =>
  (list: { type: string }[]) =>
    pick(
      list.filter(({ type }) => types.includes(type)),
      conditionFields,
    );
/** Not the heartbeat, which would make every report a change, nor the message, which may quote a log. */
export const conditionFields = all('type', 'status', 'reason', 'lastTransitionTime');

export const inTree = all('awsElasticBlockStore', 'gcePersistentDisk', 'azureDisk', 'cinder');
export const volumeClaimSpec = all(
  'accessModes',
  'resources',
  'selector',
  'storageClassName',
  'volumeMode',
  'volumeName',
);
const container: Keep = {
  ...all('name', 'resources', 'restartPolicy'),
  ports: all('containerPort', 'hostPort', 'hostIP', 'protocol'),
  restartPolicyRules: all('action'),
  volumeMounts: (list: { bindMountOptions?: unknown }[]) => {
    const kept = list.filter(({ bindMountOptions }) => bindMountOptions);
    return kept.length > 0 ? pick(kept, all('bindMountOptions')) : undefined;
  },
};
export const containerStatus: Keep = {
  ...all('name', 'allocatedResources', 'restartCount'),
  resources: all('requests'),
  state: { waiting: all('reason'), terminated: all('finishedAt') },
  lastState: { terminated: all('finishedAt') },
};
const volume: Keep = {
  name: true,
  ...inTree,
  iscsi: all('iqn', 'readOnly'),
  rbd: all('monitors', 'pool', 'image', 'readOnly'),
  persistentVolumeClaim: all('claimName'),
  ephemeral: { volumeClaimTemplate: { spec: volumeClaimSpec } },
};

const containerSize = all('name', 'resources', 'restartPolicy');
export const podSize: Keep = {
  ...all('runtimeClassName', 'overhead', 'resources'),
  containers: containerSize,
  initContainers: containerSize,
};

export const podSpec: Keep = {
  ...all(
    'nodeName',
    'nodeSelector',
    'affinity',
    'tolerations',
    'topologySpreadConstraints',
    'schedulingGates',
    'hostNetwork',
    'hostUsers',
    'restartPolicy',
  ),
  ...all(
    'priority',
    'priorityClassName',
    'preemptionPolicy',
    'runtimeClassName',
    'overhead',
    'resources',
    'terminationGracePeriodSeconds',
  ),
  resourceClaims: all('name', 'resourceClaimName', 'resourceClaimTemplateName'),
  workloadRef: all('name'),
  schedulingGroup: all('podGroupName'),
  containers: container,
  initContainers: container,
  volumes: (list: object[]) => {
    const kept = (pick(list, volume) as object[]).filter((each) => Object.keys(each).length > 1);
    return kept.length > 0 ? kept : undefined;
  },
};

function pick(value: unknown, keep: Keep): unknown {
  if (keep === true) return value;
  if (typeof keep === 'function') return keep(value as never);
  if (Array.isArray(value)) return value.map((item) => pick(item, keep));
  return pickInto({}, value, keep);
}

function pickInto(
  picked: Record<string, unknown>,
  value: unknown,
  keep: KeptFields,
): Record<string, unknown> {
  for (const field in keep) {
    const member = (value as Record<string, unknown>)[field];
    const result = member === undefined || member === null ? undefined : pick(member, keep[field] ?? true);
    if (result !== undefined) picked[field] = result;
  }
  return picked;
}

const common: KeptFields = { apiVersion: true, kind: true, metadata };

/** A copy of the object with these fields, and with what is kept of every kind. */
export const pickFields = (object: object, fields: KeptFields): unknown =>
  pickInto(pickInto({}, object, common), object, fields);

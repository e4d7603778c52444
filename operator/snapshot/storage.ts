import { amountOf, annotations, labels } from '../../crds/index.js';
import type {
  CSIDriver,
  CSINode,
  CSIStorageCapacity,
  DeepReadonly,
  PersistentVolume,
  PersistentVolumeClaim,
  StorageClass,
} from '../../crds/kubernetes.js';
import { namespacedName, namespaceOf, timeOf } from './metadata.js';
import { isSafeToEvict } from './protection.js';
import {
  labelOf,
  readNodeTerms,
  readSelector,
  type Labels,
  type NodeTerms,
  type Selector,
} from './selectors.js';

/** One volume as a node's attach limit counts it. */
export interface Attachment {
  readonly driver: string;
  readonly id: string;
}

export interface VolumeClaimRequest {
  /** Absent means the default class; empty means none. */
  readonly className?: string;
  readonly size: number;
  readonly accessModes: readonly string[];
  readonly volumeMode: string;
  readonly selector?: Selector;
}

export interface VolumeClaimRecord extends VolumeClaimRequest {
  readonly name: string;
  readonly uid?: string;
  readonly volumeName?: string;
  readonly bindCompleted: boolean;
  readonly selectedNode?: string;
  readonly deleting: boolean;
  readonly lost: boolean;
  readonly ownerUid?: string;
  /** Its data may be lost: it is a pod's ephemeral volume, or is annotated as safe to evict. */
  readonly isExpendable?: boolean;
}

export interface VolumeRecord extends VolumeClaimRequest {
  readonly name: string;
  readonly labels: Labels;
  /** Each must hold. */
  readonly topology: readonly NodeTerms[];
  readonly attachment?: Attachment;
  readonly volumeClaim?: string;
  /** Set once it has been bound. A later PersistentVolumeClaim of the same name cannot have it. */
  readonly volumeClaimUid?: string;
  readonly available: boolean;
}

export interface StorageClassRecord {
  readonly name: string;
  /** Absent when the class cannot make volumes. */
  readonly driver?: string;
  readonly waitsForConsumer: boolean;
  readonly isDefault: boolean;
  readonly createdAt: number;
  readonly topology?: NodeTerms;
}

export interface CsiNodeRecord {
  /** Infinity for a driver that reports no limit. */
  readonly limits: Readonly<Record<string, number>>;
  readonly topologyKeys: readonly string[];
}

export interface CsiDriverRecord {
  readonly tracksCapacity: boolean;
  /** It rewrites a node's attach limit while the node runs, so one node's figure says little about the next. */
  readonly changesLimits: boolean;
  /** The scheduler keeps its pods off a node that has not registered it. */
  readonly mustBeOnNode: boolean;
}

export interface CapacityRecord {
  readonly className: string;
  readonly largest: number;
  /** What is free in all. */
  readonly total: number;
  readonly nodes?: Selector;
}

const inTreeDrivers = new Map([
  ['kubernetes.io/aws-ebs', 'ebs.csi.aws.com'],
  ['kubernetes.io/gce-pd', 'pd.csi.storage.gke.io'],
  ['kubernetes.io/azure-disk', 'disk.csi.azure.com'],
  ['kubernetes.io/cinder', 'cinder.csi.openstack.org'],
]);

type InTreeSource = Pick<
  NonNullable<DeepReadonly<PersistentVolume>['spec']>,
  'awsElasticBlockStore' | 'gcePersistentDisk' | 'azureDisk'
> & { cinder?: { volumeID: string } };

export function inTreeVolume(source: InTreeSource): Attachment | undefined {
  const [plugin, id] = source.awsElasticBlockStore
    ? ['aws-ebs', source.awsElasticBlockStore.volumeID.split('/').at(-1)]
    : source.gcePersistentDisk
      ? ['gce-pd', source.gcePersistentDisk.pdName]
      : source.azureDisk
        ? ['azure-disk', source.azureDisk.diskURI]
        : ['cinder', source.cinder?.volumeID];
  const driver = inTreeDrivers.get(`kubernetes.io/${plugin}`);
  return driver && id ? { driver, id } : undefined;
}

const betaClassAnnotation = 'volume.beta.kubernetes.io/storage-class';

export function readVolumeClaimRequest(
  spec: DeepReadonly<PersistentVolumeClaim>['spec'],
): VolumeClaimRequest {
  return {
    className: spec?.storageClassName ?? undefined,
    size: amountOf('storage', spec?.resources?.requests?.storage ?? 0),
    accessModes: spec?.accessModes ?? [],
    volumeMode: spec?.volumeMode ?? 'Filesystem',
    selector: spec?.selector ? readSelector(spec.selector) : undefined,
  };
}

export function readVolumeClaim({
  metadata,
  spec,
  status,
}: DeepReadonly<PersistentVolumeClaim>): VolumeClaimRecord {
  const request = readVolumeClaimRequest(spec);
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  return {
    ...request,
    name: namespacedName(metadata),
    uid: metadata.uid,
    className: metadata.annotations?.[betaClassAnnotation] ?? request.className,
    volumeName: spec?.volumeName || undefined,
    bindCompleted:
      metadata.annotations?.['pv.kubernetes.io/bind-completed'] !== undefined || status?.phase === 'Bound',
    selectedNode: metadata.annotations?.[annotations.selectedNode],
    deleting: Boolean(metadata.deletionTimestamp),
    lost: status?.phase === 'Lost',
    ownerUid: owner?.uid,
    isExpendable: owner?.kind === 'Pod' || isSafeToEvict(metadata.annotations),
  };
}

export function readVolume({ metadata, spec = {}, status }: DeepReadonly<PersistentVolume>): VolumeRecord {
  const required = spec.nodeAffinity?.required;
  const { claimRef, csi } = spec;
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    className: metadata.annotations?.[betaClassAnnotation] ?? spec.storageClassName ?? '',
    size: amountOf('storage', spec.capacity?.storage ?? 0),
    accessModes: spec.accessModes ?? [],
    volumeMode: spec.volumeMode ?? 'Filesystem',
    topology: [
      ...(required ? [readNodeTerms(required.nodeSelectorTerms)] : []),
      ...zoneLabelTerms(metadata.labels ?? {}),
    ],
    attachment: csi ? { driver: csi.driver, id: csi.volumeHandle } : inTreeVolume(spec),
    volumeClaim: claimRef?.name
      ? `${namespaceOf({ ...claimRef, name: claimRef.name })}/${claimRef.name}`
      : undefined,
    volumeClaimUid: claimRef?.uid || undefined,
    available: !metadata.deletionTimestamp && (status?.phase ?? 'Available') === 'Available',
  };
}

const zoneLabels = [
  [labels.zone],
  [labels.region],
  [labels.legacyZone, labels.zone],
  [labels.legacyRegion, labels.region],
] as const;

/** Older volumes name their zones in labels. A node with no zone label at all may use them. */
function zoneLabelTerms(volumeLabels: Labels): NodeTerms[] {
  const absent = (key: string): Selector[number] => ({ key, operator: 'DoesNotExist', values: [] });
  return zoneLabels.flatMap(([key, successor]) => {
    const values = labelOf(volumeLabels, key)?.split('__');
    if (!values) return [];
    const fallback = successor ? [[{ key: successor, operator: 'In', values }, absent(key)]] : [];
    return [[[{ key, operator: 'In', values }], ...fallback, zoneLabels.map(([other]) => absent(other))]];
  });
}

export function readStorageClass(storageClass: DeepReadonly<StorageClass>): StorageClassRecord {
  const { metadata, provisioner, allowedTopologies } = storageClass;
  return {
    name: metadata.name,
    driver:
      provisioner === 'kubernetes.io/no-provisioner'
        ? undefined
        : (inTreeDrivers.get(provisioner) ?? provisioner),
    waitsForConsumer: storageClass.volumeBindingMode === 'WaitForFirstConsumer',
    isDefault: ['storageclass.kubernetes.io', 'storageclass.beta.kubernetes.io'].some(
      (domain) => metadata.annotations?.[`${domain}/is-default-class`] === 'true',
    ),
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    topology: allowedTopologies?.length
      ? readNodeTerms(
          allowedTopologies.map((term) => ({
            matchExpressions: term.matchLabelExpressions?.map((e) => ({ ...e, operator: 'In' })),
          })),
        )
      : undefined,
  };
}

export function readCsiNode({ spec }: DeepReadonly<Partial<CSINode>>): CsiNodeRecord {
  const drivers = spec?.drivers ?? [];
  return {
    limits: Object.fromEntries(drivers.map((driver) => [driver.name, driver.allocatable?.count ?? Infinity])),
    topologyKeys: drivers.flatMap((driver) => driver.topologyKeys ?? []),
  };
}

/** The client's types are older than `preventPodSchedulingIfMissing`, which came with Kubernetes 1.37. */
type CsiDriverSpec = DeepReadonly<CSIDriver>['spec'] & { readonly preventPodSchedulingIfMissing?: boolean };

export function readCsiDriver({ spec }: { readonly spec?: CsiDriverSpec }): CsiDriverRecord {
  return {
    tracksCapacity: spec?.storageCapacity === true,
    changesLimits: spec?.nodeAllocatableUpdatePeriodSeconds !== undefined,
    mustBeOnNode: spec?.preventPodSchedulingIfMissing === true,
  };
}

export function readCapacity(capacity: DeepReadonly<CSIStorageCapacity>): CapacityRecord {
  return {
    className: capacity.storageClassName,
    largest: amountOf('storage', capacity.maximumVolumeSize ?? capacity.capacity ?? 0),
    total: capacity.capacity === undefined ? Infinity : amountOf('storage', capacity.capacity),
    nodes: capacity.nodeTopology ? readSelector(capacity.nodeTopology) : undefined,
  };
}

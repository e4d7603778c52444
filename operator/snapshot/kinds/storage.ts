// Volumes, and what limits where they can attach.
import {
  CSIDriver,
  CSINode,
  CSIStorageCapacity,
  type DeepReadonly,
  PersistentVolume,
  PersistentVolumeClaim,
  StorageClass,
  VolumeAttachment,
} from '../../../crds/kubernetes.js';
import {
  readCapacity,
  readCsiDriver,
  readCsiNode,
  readStorageClass,
  readVolume,
  readVolumeClaim,
} from '../storage.js';
import {
  list,
  nodeTerms,
  number,
  requirements,
  selector,
  some,
  storage,
  text,
  texts,
  volumeClaimSpecTypes,
} from './check.js';
import { snapshotKind, storeByName, storeByNamespacedName } from './descriptor.js';
import { all, inTree, volumeClaimSpec } from './trim.js';

export const persistentVolumeClaim = snapshotKind({
  kind: PersistentVolumeClaim,
  trim: { spec: volumeClaimSpec, status: all('phase') },
  check: some({ spec: volumeClaimSpecTypes }),
  read: storeByNamespacedName((cluster) => cluster.volumeClaims, readVolumeClaim),
});

export const persistentVolume = snapshotKind({
  kind: PersistentVolume,
  trim: {
    spec: {
      ...all('accessModes', 'capacity', 'nodeAffinity', 'storageClassName', 'volumeMode'),
      ...inTree,
      claimRef: all('namespace', 'name', 'uid'),
      csi: all('driver', 'volumeHandle'),
    },
    status: all('phase'),
  },
  check: some({
    spec: some({
      ...storage.shape,
      csi: some({ driver: text, volumeHandle: text }),
      nodeAffinity: some({ required: nodeTerms }),
    }),
  }),
  read: storeByName((cluster) => cluster.volumes, readVolume),
});

export const storageClass = snapshotKind({
  kind: StorageClass,
  trim: all('provisioner', 'volumeBindingMode', 'allowedTopologies'),
  check: some({ provisioner: text, allowedTopologies: list(some({ matchLabelExpressions: requirements })) }),
  read: storeByName((cluster) => cluster.storageClasses, readStorageClass),
});

export const volumeAttachment = snapshotKind({
  kind: VolumeAttachment,
  trim: { spec: { nodeName: true, source: all('persistentVolumeName') } },
  check: some({ spec: some({ nodeName: text, source: some({ persistentVolumeName: text }) }) }),
  read: storeByName(
    (cluster) => cluster.attachments,
    ({ spec }: DeepReadonly<VolumeAttachment>) => ({
      node: spec.nodeName,
      volume: spec.source.persistentVolumeName,
    }),
  ),
});

export const csiNode = snapshotKind({
  kind: CSINode,
  trim: { spec: { drivers: all('name', 'topologyKeys', 'allocatable') } },
  check: some({
    spec: some({
      drivers: list(some({ name: text, topologyKeys: texts, allocatable: some({ count: number }) })),
    }),
  }),
  read: storeByName((cluster) => cluster.csiNodes, readCsiNode),
});

export const csiDriver = snapshotKind({
  kind: CSIDriver,
  trim: {
    spec: all('storageCapacity', 'nodeAllocatableUpdatePeriodSeconds', 'preventPodSchedulingIfMissing'),
  },
  read: storeByName((cluster) => cluster.csiDrivers, readCsiDriver),
});

export const csiStorageCapacity = snapshotKind({
  kind: CSIStorageCapacity,
  trim: all('storageClassName', 'nodeTopology', 'capacity', 'maximumVolumeSize'),
  check: some({ storageClassName: text, nodeTopology: selector }),
  read: storeByNamespacedName((cluster) => cluster.capacities, readCapacity),
});

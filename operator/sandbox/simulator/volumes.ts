// The controller side of a CSI driver: provisioning, attaching and deleting zonal volumes.
import { annotations, type Catalog, labels } from '../../../crds/index.js';
import {
  CSIDriver,
  type DeepReadonly,
  Node,
  type Operator,
  PersistentVolume,
  PersistentVolumeClaim,
  StorageClass,
  VolumeAttachment,
} from '../../sdk/index.js';
import { unlessOvertaken, type World } from './world.js';

const provisionerAnnotation = 'volume.kubernetes.io/storage-provisioner';
const provisionedBy = 'pv.kubernetes.io/provisioned-by';
const handlePrefix = 'local-volume-';

type Claim = DeepReadonly<PersistentVolumeClaim>;
type Class = DeepReadonly<StorageClass>;

export interface Storage {
  readonly drivers: readonly string[];
  readonly zones: readonly string[];
}

/** The drivers that a catalog's types name, and its zones. */
export function storageOf({ instanceTypes: types }: Catalog): Storage {
  return {
    drivers: [...new Set(types.flatMap((type) => Object.keys(type.volumeLimits)))],
    zones: [...new Set(types.flatMap((type) => type.offerings.map(({ zone }) => zone)))],
  };
}

export function serveVolumes(operator: Operator, world: World, { drivers, zones }: Storage): void {
  const classes = operator.cache(StorageClass);

  operator.loop({
    name: 'drivers',
    writes: [{ kind: CSIDriver, verbs: ['create'] }],
    async run({ client }) {
      for (const name of drivers) {
        await unlessOvertaken(
          client.create(CSIDriver, { metadata: { name }, spec: { attachRequired: true } }),
        );
      }
    },
  });

  operator.controller({
    name: 'provision',
    for: world.claims,
    writes: [
      { kind: PersistentVolume, verbs: ['create'] },
      { kind: PersistentVolumeClaim, verbs: ['patch'] },
    ],
    async reconcile(claim, ctx) {
      const { annotations: notes = {}, deletionTimestamp, resourceVersion } = claim.metadata;
      // Kubernetes names the provisioner once it has found no existing volume for the claim.
      if (!drivers.includes(notes[provisionerAnnotation] ?? '')) return;
      if (claim.spec?.volumeName || deletionTimestamp || ctx.get(world.volumes, volumeName(claim))) return;
      const storageClass = ctx.get(classes, claim.spec?.storageClassName ?? '');
      if (!storageClass) return;

      let candidates = zones;
      const selected = notes[annotations.selectedNode];
      if (selected) {
        const node = ctx.get(world.nodes, selected);
        if (!node && !(await ctx.client.get(Node, selected))) {
          // This asks the scheduler to choose again.
          const patch = { metadata: { annotations: { [annotations.selectedNode]: null } } };
          await unlessOvertaken(ctx.client.patch(PersistentVolumeClaim, claim, patch, { resourceVersion }));
        }
        const zone = node?.metadata.labels?.[labels.ebsZone];
        if (!zone) return;
        candidates = [zone];
      } else if (storageClass.volumeBindingMode === 'WaitForFirstConsumer') return;

      const allowed = candidates.filter((zone) => allows(storageClass, zone));
      const zone = allowed[parseInt(claim.metadata.uid?.slice(0, 6) ?? '0', 16) % allowed.length];
      if (zone) {
        await unlessOvertaken(ctx.client.create(PersistentVolume, volumeFor(claim, storageClass, zone)));
      } else {
        const message = `StorageClass ${storageClass.metadata.name} allows none of the zones ${candidates.join(', ')}. Correct its allowedTopologies.`;
        ctx.event(claim, { type: 'Warning', reason: 'ProvisioningFailed', message });
      }
    },
  });

  operator.controller({
    name: 'reclaim',
    for: world.volumes,
    writes: [{ kind: PersistentVolume, verbs: ['delete'] }],
    async reconcile(volume, { client }) {
      const { metadata, spec, status } = volume;
      if (!spec?.csi?.volumeHandle.startsWith(handlePrefix) || metadata.deletionTimestamp) return;
      if (status?.phase === 'Released' && spec.persistentVolumeReclaimPolicy === 'Delete') {
        await client.delete(PersistentVolume, volume);
      }
    },
  });

  operator.controller({
    name: 'attach',
    for: VolumeAttachment,
    writes: [{ kind: VolumeAttachment, subresource: 'status', verbs: ['patch'] }],
    async reconcile(attachment, { client }) {
      if (attachment.status?.attached || !drivers.includes(attachment.spec.attacher)) return;
      await unlessOvertaken(client.patchStatus(VolumeAttachment, attachment, { attached: true }));
    },
  });
}

const zoneKeys: readonly string[] = [labels.ebsZone, labels.zone, labels.legacyZone];

function allows({ allowedTopologies = [] }: Class, zone: string): boolean {
  return (
    allowedTopologies.length === 0 ||
    allowedTopologies.some(({ matchLabelExpressions = [] }) =>
      matchLabelExpressions.every(({ key, values }) => !zoneKeys.includes(key) || values.includes(zone)),
    )
  );
}

function volumeName(claim: Claim): string {
  return `pvc-${claim.metadata.uid ?? ''}`;
}

function volumeFor(claim: Claim, storageClass: Class, zone: string): DeepReadonly<PersistentVolume> {
  const { name, namespace, uid = '' } = claim.metadata;
  const inZone = { matchExpressions: [{ key: labels.ebsZone, operator: 'In', values: [zone] }] };
  return {
    metadata: { name: volumeName(claim), annotations: { [provisionedBy]: storageClass.provisioner } },
    spec: {
      capacity: claim.spec?.resources?.requests,
      accessModes: claim.spec?.accessModes,
      volumeMode: claim.spec?.volumeMode,
      storageClassName: storageClass.metadata.name,
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name, namespace, uid },
      csi: { driver: storageClass.provisioner, volumeHandle: handlePrefix + uid },
      nodeAffinity: { required: { nodeSelectorTerms: [inZone] } },
    },
  };
}

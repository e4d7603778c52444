// Claims, and what the volume controllers and CSI drivers do to them.
import type {
  KubeObject,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
} from '../../../crds/kubernetes.js';
import type { World } from './world.js';

export const ebs = 'ebs.csi.aws.com';
export const inTreeEbs = 'kubernetes.io/aws-ebs';
export const ebsZone = 'topology.ebs.csi.aws.com/zone';
export const selectedNode = 'volume.kubernetes.io/selected-node';
export const bindCompleted = 'pv.kubernetes.io/bind-completed';

/** The claims that the ephemeral-volume controller makes for the pod. */
export function ephemeralClaims({ metadata: { name, namespace, uid }, spec }: Pod): PersistentVolumeClaim[] {
  return (spec.volumes ?? [])
    .filter((volume) => volume.ephemeral)
    .map((volume) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: {
        name: `${name}-${volume.name}`,
        namespace,
        ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }],
      },
      spec: volume.ephemeral.volumeClaimTemplate.spec,
    }));
}

/** Each claim once, with `undefined` for one that is missing or that belongs to another pod. */
export function claimsOf(world: World, pod: Pod): (PersistentVolumeClaim | undefined)[] {
  const find = (name: string) => world.get('PersistentVolumeClaim', `${pod.metadata.namespace}/${name}`);
  const named = (pod.spec.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
  const own = ephemeralClaims(pod).map((fresh) => {
    const claim = find(fresh.metadata.name) ?? fresh;
    return claim.metadata.ownerReferences?.some(({ uid }) => uid === pod.metadata.uid) ? claim : undefined;
  });
  return [...new Set([...named.map(find), ...own])];
}

export function classOf(world: World, { spec: { storageClassName } }: PersistentVolumeClaim) {
  if (storageClassName !== undefined) return world.get('StorageClass', storageClassName);
  return world
    .all('StorageClass')
    .find(({ metadata }) => metadata.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true');
}

export const driverOf = ({ provisioner }): string => (provisioner === inTreeEbs ? ebs : provisioner);

/** A new volume for the claim. One that many nodes can write is reachable from all, and any other from its zone. */
export function provision(world: World, claim: PersistentVolumeClaim, node: Node): PersistentVolume {
  const storageClass = classOf(world, claim);
  const name = `made-for-${claim.metadata.namespace}-${claim.metadata.name}`;
  const zone = node.metadata.labels[ebsZone];
  const terms = [{ matchExpressions: [{ key: ebsZone, operator: 'In', values: [zone] }] }];
  const zonal = zone && !claim.spec.accessModes.includes('ReadWriteMany');
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name },
    spec: {
      storageClassName: storageClass.metadata.name,
      accessModes: claim.spec.accessModes,
      capacity: claim.spec.resources.requests,
      csi: { driver: driverOf(storageClass), volumeHandle: name },
      ...(zonal && { nodeAffinity: { required: { nodeSelectorTerms: terms } } }),
    },
  };
}

/** The volume and the claim, bound to each other. */
export function bound(claim: PersistentVolumeClaim, volume: PersistentVolume): KubeObject[] {
  const { name, namespace, uid = `bound-${name}`, annotations } = claim.metadata;
  return [
    { ...volume, spec: { ...volume.spec, claimRef: { name, namespace, uid } }, status: { phase: 'Bound' } },
    {
      ...claim,
      metadata: { ...claim.metadata, uid, annotations: { ...annotations, [bindCompleted]: 'yes' } },
      spec: { ...claim.spec, volumeName: volume.metadata.name },
      status: { phase: 'Bound' },
    },
  ];
}

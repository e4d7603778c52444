import { amountOf } from '../../../crds/index.js';
import type { Node, PersistentVolume, PersistentVolumeClaim, Pod } from '../../../crds/kubernetes.js';
import { bindCompleted, claimsOf, classOf, driverOf, ebs, selectedNode } from './claims.js';
import { meetsAnyTerm, selects } from './matching.js';
import { nameOf, type World } from './world.js';

/** Ours, and not the scheduler's: it would bind the pod, and the volume would never attach. */
export const sharedVolumeRule = 'ReadWriteOnce on another node';

export function* volumeObjections(world: World, pod: Pod, node: Node): Generator<string> {
  const claims = claimsOf(world, pod);
  if (claims.some((claim) => !isUsable(world, claim))) return yield 'unusable claim';

  const matches = staticMatches(world, pod, node);
  for (const claim of claims) {
    const volume = world.get('PersistentVolume', claim.spec.volumeName);
    if (volume) {
      if (!reaches(volume, node)) yield 'volume affinity';
      if (!inLabelledZone(volume, node)) yield 'volume zone';
    } else if (!matches.has(nameOf(claim))) yield* provisioningObjections(world, claim, node);

    const users = world.residents().filter((other) => claimsOf(world, other.pod).includes(claim));
    const modes = claim.spec.accessModes;
    if (modes.includes('ReadWriteOncePod') && users.length > 0) yield 'ReadWriteOncePod';
    if (
      modes.every((mode) => mode === 'ReadWriteOnce') &&
      users.length > 0 &&
      !users.some((user) => user.node === node)
    )
      yield sharedVolumeRule;
  }

  const disks = world.podsOn(node).flatMap(inlineDisks);
  if (inlineDisks(pod).some((disk) => disks.includes(disk))) yield 'inline disk';
  if (exceedsAttachLimit(world, pod, node)) yield 'attach limit';
}

function isUsable(world: World, claim: PersistentVolumeClaim | undefined): boolean {
  if (!claim || claim.metadata.deletionTimestamp || claim.status?.phase === 'Lost') return false;
  const { volumeName } = claim.spec;
  if (!volumeName) return classOf(world, claim)?.volumeBindingMode === 'WaitForFirstConsumer';
  return (
    bindCompleted in (claim.metadata.annotations ?? {}) && Boolean(world.get('PersistentVolume', volumeName))
  );
}

/** A volume's affinity sees the node's labels, and not its name. */
function reaches({ spec }: PersistentVolume, { metadata: { labels } }: Node): boolean {
  const required = spec.nodeAffinity?.required;
  return !required || meetsAnyTerm(required.nodeSelectorTerms, { metadata: { name: '', labels } });
}

const placeKeys = ['zone', 'region'].flatMap((place) => [
  `topology.kubernetes.io/${place}`,
  `failure-domain.beta.kubernetes.io/${place}`,
]);

function inLabelledZone(volume: PersistentVolume, { metadata: { labels } }: Node): boolean {
  if (!placeKeys.some((key) => key in labels)) return true;
  return placeKeys.every((key) => {
    const places = volume.metadata.labels?.[key]?.split('__');
    return !places || places.includes(labels[key] ?? labels[key.replace('failure-domain.beta', 'topology')]);
  });
}

const bytes = (quantity: string): number => amountOf('storage', quantity);
const wanted = (claim: PersistentVolumeClaim): number => bytes(claim.spec.resources.requests.storage);

/** The existing volumes that the pod's waiting claims would take: smallest claim first, smallest volume that serves. */
export function staticMatches(world: World, pod: Pod, node: Node): Map<string, PersistentVolume> {
  const matches = new Map<string, PersistentVolume>();
  const waiting = claimsOf(world, pod).filter(
    (c) => !c.spec.volumeName && !c.metadata.annotations?.[selectedNode],
  );
  for (const claim of waiting.sort((a, b) => wanted(a) - wanted(b))) {
    const candidates = world
      .all('PersistentVolume')
      .filter(
        (volume) =>
          ![...matches.values()].includes(volume) &&
          !volume.metadata.deletionTimestamp &&
          volume.spec.storageClassName === classOf(world, claim).metadata.name &&
          bytes(volume.spec.capacity.storage) >= wanted(claim) &&
          (volume.spec.volumeMode ?? 'Filesystem') === (claim.spec.volumeMode ?? 'Filesystem'),
      )
      .sort((a, b) => bytes(a.spec.capacity.storage) - bytes(b.spec.capacity.storage));
    const reserved = candidates.find(
      ({ spec }) =>
        spec.claimRef &&
        nameOf({ metadata: spec.claimRef }) === nameOf(claim) &&
        (!spec.claimRef.uid || spec.claimRef.uid === claim.metadata.uid),
    );
    const free = candidates.filter(
      ({ metadata, spec, status }) =>
        !spec.claimRef &&
        status?.phase === 'Available' &&
        selects(claim.spec.selector ?? {}, metadata.labels) &&
        claim.spec.accessModes.every((mode) => spec.accessModes.includes(mode)),
    );
    const match = (reserved ? [reserved] : free).find((volume) => reaches(volume, node));
    if (match) matches.set(nameOf(claim), match);
  }
  return matches;
}

function* provisioningObjections(world: World, claim: PersistentVolumeClaim, node: Node): Generator<string> {
  const { name, labels } = node.metadata;
  if ((claim.metadata.annotations?.[selectedNode] ?? name) !== name) yield 'selected node';

  const { metadata, provisioner, allowedTopologies = [] } = classOf(world, claim);
  if (provisioner === 'kubernetes.io/no-provisioner') yield 'no static volume';
  const admits = (term) =>
    term.matchLabelExpressions.every(({ key, values }) => values.includes(labels[key]));
  if (allowedTopologies.length > 0 && !allowedTopologies.some(admits)) yield 'allowed topologies';

  const hasSpace = ({ storageClassName, nodeTopology, maximumVolumeSize, capacity }) =>
    storageClassName === metadata.name &&
    selects(nodeTopology, labels) &&
    bytes(maximumVolumeSize ?? capacity ?? '0') >= wanted(claim);
  if (
    world.get('CSIDriver', provisioner)?.spec.storageCapacity &&
    !world.all('CSIStorageCapacity').some(hasSpace)
  )
    yield 'storage capacity';
}

const inlineDisks = ({ spec }: Pod): string[] =>
  (spec.volumes ?? []).flatMap((volume) => volume.awsElasticBlockStore?.volumeID ?? []);

/** As `driver handle`. */
function attachmentOf({ spec: { csi, awsElasticBlockStore } }: PersistentVolume): string[] {
  if (csi) return [`${csi.driver} ${csi.volumeHandle}`];
  return awsElasticBlockStore ? [`${ebs} ${awsElasticBlockStore.volumeID}`] : [];
}

function attachmentsOf(world: World, pod: Pod): string[] {
  const ofClaim = (claim: PersistentVolumeClaim): string[] => {
    const volume = world.get('PersistentVolume', claim.spec.volumeName);
    if (volume) return attachmentOf(volume);
    const storageClass = classOf(world, claim);
    return storageClass ? [`${driverOf(storageClass)} ${nameOf(claim)}`] : [];
  };
  return [
    ...claimsOf(world, pod).filter(Boolean).flatMap(ofClaim),
    ...inlineDisks(pod).map((id) => `${ebs} ${id}`),
  ];
}

function exceedsAttachLimit(world: World, pod: Pod, node: Node): boolean {
  const used = world.podsOn(node).flatMap((other) => attachmentsOf(world, other));
  const added = [...new Set(attachmentsOf(world, pod))].filter((id) => !used.includes(id));
  const lingering = world
    .all('VolumeAttachment')
    .filter(({ spec }) => spec.nodeName === node.metadata.name)
    .map(({ spec }) => world.get('PersistentVolume', spec.source.persistentVolumeName))
    .filter((volume) => volume?.spec.csi)
    .flatMap(attachmentOf);
  return (world.get('CSINode', node.metadata.name)?.spec.drivers ?? []).some(({ name, allocatable }) => {
    const count = (ids: Iterable<string>): number =>
      [...ids].filter((id) => id.startsWith(`${name} `)).length;
    return (
      count(added) > 0 &&
      count(added) + count(new Set([...used, ...lingering])) > (allocatable?.count ?? Infinity)
    );
  });
}

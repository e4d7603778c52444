import { annotations, type Amounts } from '../../crds/index.js';
import type { DeepReadonly, Pod } from '../../crds/kubernetes.js';
import { readConstraints, type Constraints } from './constraints.js';
import { readPodDeviceClaims, type PodDeviceClaim } from './devices/claims.js';
import { namespaceOf, timeOf } from './metadata.js';
import { membershipOf, type Membership } from './pod-groups.js';
import { podRequests } from './pod-requests.js';
import { isMarkedAsDaemon, isSafeToEvict, podProtection, type Protection } from './protection.js';
import { consumesAnnotation } from './provisioning-request.js';
import type { Labels } from './selectors.js';
import { inTreeVolume, readVolumeClaimRequest, type Attachment, type VolumeClaimRequest } from './storage.js';

export interface PodVolume {
  /** As namespace/name. */
  readonly volumeClaim?: string;
  /** For a generic ephemeral volume: what its PersistentVolumeClaim asks for, or will. */
  readonly ephemeral?: VolumeClaimRequest;
  /** For an in-tree volume that the pod names directly. */
  readonly inline?: Attachment;
}

/** A pod that has not finished. */
export interface PodRecord {
  /** As namespace/name. */
  readonly name: string;
  readonly namespace: string;
  readonly uid: string;
  readonly labels: Labels;
  /**
   * Daemons and static pods belong to their node. An `expendable` pod is under the policy's `minPodPriority`. The last two
   * exist only in a pass: `headroom` stands for room that a pool keeps free, and `booked` for a pod of a ProvisioningRequest.
   */
  readonly role: 'workload' | 'daemon' | 'static' | 'expendable' | 'headroom' | 'booked';
  /** Its controller, as Kind/namespace/name. A detached pod keeps the one that it had. */
  readonly owner?: string;
  readonly node?: string;
  readonly nominatedNode?: string;
  /** For a daemon's pod that is not bound, the node that it was made for. */
  readonly awaitedNode?: string;
  readonly gated: boolean;
  /** On its way out, and no longer counted by its controller: it is deleted, or detached for a hand-over. */
  readonly terminating: boolean;
  /** Once it is deleted, when its grace period ends. */
  readonly endsAt?: number;
  /** Set while it is detached and not yet deleted. */
  readonly detachedAt?: number;
  readonly asksHandOver?: boolean;
  readonly protection?: Protection;
  /** Nothing would recreate it, and its owner has not said that it is safe to evict. */
  readonly isIrreplaceable?: boolean;
  /** Its `restartPolicy` is Never or OnFailure. */
  readonly runsToCompletion?: boolean;
  readonly isSafeToEvict?: boolean;
  /** Its spec has changed since it was admitted, as by a resize. */
  readonly isChanged?: boolean;
  readonly priority: number;
  /** Its scheduler cannot be counted on to evict other pods for it. */
  readonly neverPreempts?: boolean;
  readonly group?: Membership;
  /** As namespace/name, the ProvisioningRequest whose room it takes. */
  readonly consumes?: string;
  readonly createdAt: number;
  readonly boundAt: number;
  readonly readySince?: number;
  readonly running: boolean;
  /** A container keeps failing to start. */
  readonly crashing: boolean;
  /** The restarts of its most restarted container, and when a container last exited to be restarted. */
  readonly restarts?: { readonly count: number; readonly at: number };
  /** Set while it is not Ready, if it has been. */
  readonly lostReadinessAt?: number;
  /** When the scheduler first found no node for it; Infinity if it does not say when. */
  readonly refusedSince?: number;
  readonly requests: Amounts;
  readonly constraints: Constraints;
  readonly volumes: readonly PodVolume[];
  readonly deviceClaims?: readonly PodDeviceClaim[];
  /** As namespace/name, the claim that the scheduler has made for the extended resources that DRA serves. */
  readonly extendedClaim?: string;
}

type Time = Parameters<typeof timeOf>[0];

const noVolumes: readonly PodVolume[] = [];
const noLabels: Labels = {};
const crashReasons =
  /^(CrashLoopBackOff|ImagePullBackOff|ErrImagePull|CreateContainerError|RunContainerError)$/;

export interface Detachment {
  readonly hash: string;
  readonly at: number;
  /** Absent once the ReplicaSet has been deleted with its pods orphaned. */
  readonly replicaSet?: NonNullable<DeepReadonly<Pod>['metadata']['ownerReferences']>[number];
}

/** Set for a pod that a drain has detached from its ReplicaSet, so that a successor starts while it still serves. */
export function detachmentOf({
  annotations: notes,
  ownerReferences: owners,
}: DeepReadonly<Pod>['metadata']): Detachment | undefined {
  const hash = notes?.[annotations.releasedFrom];
  if (hash === undefined || owners?.some(({ controller }) => controller)) return undefined;
  return {
    hash,
    at: timeOf(notes?.[annotations.releasedAt]) ?? 0,
    replicaSet: owners?.find(({ kind, name }) => kind === 'ReplicaSet' && name.endsWith(`-${hash}`)),
  };
}

export function readPod(pod: DeepReadonly<Pod>): PodRecord | undefined {
  const { metadata, spec, status } = pod;
  if (!spec || status?.phase === 'Succeeded' || status?.phase === 'Failed') return undefined;
  const namespace = namespaceOf(metadata);
  const labels = metadata.labels ?? noLabels;
  const detachment = detachmentOf(metadata);
  const controller = detachment?.replicaSet ?? metadata.ownerReferences?.find((owner) => owner.controller);
  const isStatic =
    controller?.kind === 'Node' || metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
  const isDaemon = controller?.kind === 'DaemonSet' || isMarkedAsDaemon(metadata.annotations);
  const role = isStatic ? 'static' : isDaemon ? 'daemon' : 'workload';
  const scheduled = status?.conditions?.find((c) => c.type === 'PodScheduled');
  const readiness = status?.conditions?.find((c) => c.type === 'Ready');
  const ready = readiness?.status === 'True' ? readiness : undefined;
  const createdAt = timeOf(metadata.creationTimestamp) ?? 0;
  const node = spec.nodeName || undefined;
  const boundAt = node ? (timeOf(scheduled?.lastTransitionTime ?? status?.startTime) ?? createdAt) : 0;
  const extendedClaim = status?.extendedResourceClaimStatus?.resourceClaimName;
  const group = membershipOf(pod, namespace);
  const request = metadata.annotations?.[consumesAnnotation];
  // Each daemon pod is tied to its own node by name, which would give each its own constraints.
  const placement =
    role === 'daemon' && spec.affinity
      ? { ...spec, affinity: { ...spec.affinity, nodeAffinity: undefined } }
      : spec;
  return {
    name: `${namespace}/${metadata.name}`,
    namespace,
    uid: metadata.uid ?? '',
    labels,
    role,
    owner: controller && `${controller.kind}/${namespace}/${controller.name}`,
    node,
    nominatedNode: status?.nominatedNodeName || undefined,
    awaitedNode: role === 'daemon' && !node ? nodeNamedBy(spec) : undefined,
    gated: Boolean(spec.schedulingGates?.length),
    terminating: Boolean(metadata.deletionTimestamp ?? detachment?.replicaSet),
    endsAt: timeOf(metadata.deletionTimestamp),
    detachedAt: detachment?.replicaSet && !metadata.deletionTimestamp ? detachment.at : undefined,
    asksHandOver: metadata.annotations?.[annotations.handOver] === 'true',
    protection: podProtection(metadata.annotations, timeOf(status?.startTime)),
    isIrreplaceable: role === 'workload' && !controller && !isSafeToEvict(metadata.annotations),
    runsToCompletion: role === 'workload' && runsToCompletion(spec),
    isSafeToEvict: isSafeToEvict(metadata.annotations),
    isChanged: (metadata.generation ?? 1) > 1,
    priority: spec.priority ?? 0,
    neverPreempts: spec.preemptionPolicy === 'Never' || group !== undefined,
    group,
    consumes: request && `${namespace}/${request}`,
    createdAt,
    boundAt,
    readySince: ready && (timeOf(ready.lastTransitionTime) ?? boundAt),
    running: status?.phase === 'Running',
    crashing:
      !ready &&
      [status?.initContainerStatuses, status?.containerStatuses].some((all) =>
        all?.some((s) => crashReasons.test(s.state?.waiting?.reason ?? '')),
      ),
    restarts: restartsOf(status),
    lostReadinessAt: ready ? undefined : lossOfReadiness(readiness?.lastTransitionTime, status?.startTime),
    refusedSince:
      !node && scheduled?.reason === 'Unschedulable'
        ? (timeOf(scheduled.lastTransitionTime) ?? Infinity)
        : undefined,
    requests: podRequests(spec, status),
    constraints: readConstraints(placement, namespace, labels),
    volumes: readVolumes(spec, namespace, metadata.name),
    deviceClaims: readPodDeviceClaims(pod, namespace),
    extendedClaim: extendedClaim && `${namespace}/${extendedClaim}`,
  };
}

export const runsToCompletion = ({ restartPolicy }: { readonly restartPolicy?: string }): boolean =>
  restartPolicy === 'Never' || restartPolicy === 'OnFailure';

function nodeNamedBy({ affinity }: NonNullable<DeepReadonly<Pod>['spec']>): string | undefined {
  const [term] =
    affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return term?.matchFields?.find(({ operator }) => operator === 'In')?.values?.[0];
}

function restartsOf(status: DeepReadonly<Pod>['status']): PodRecord['restarts'] {
  let restarts: PodRecord['restarts'];
  for (const all of [status?.initContainerStatuses, status?.containerStatuses])
    for (const { restartCount, lastState } of all ?? [])
      if (restartCount > 0)
        restarts = {
          count: Math.max(restarts?.count ?? 0, restartCount),
          at: Math.max(restarts?.at ?? 0, timeOf(lastState?.terminated?.finishedAt) ?? 0),
        };
  return restarts;
}

/** The kubelet sets Ready to False as it starts the pod, so a much later change to False came from True. */
function lossOfReadiness(changed: Time, started: Time): number | undefined {
  const at = timeOf(changed) ?? 0;
  return at > (timeOf(started) ?? Infinity) + 5000 ? at : undefined;
}

function readVolumes(
  spec: NonNullable<DeepReadonly<Pod>['spec']>,
  namespace: string,
  podName: string,
): readonly PodVolume[] {
  const volumes = spec.volumes?.flatMap((volume): PodVolume[] => {
    if (volume.persistentVolumeClaim)
      return [{ volumeClaim: `${namespace}/${volume.persistentVolumeClaim.claimName}` }];
    const template = volume.ephemeral?.volumeClaimTemplate;
    if (template)
      return [
        {
          volumeClaim: `${namespace}/${podName}-${volume.name}`,
          ephemeral: readVolumeClaimRequest(template.spec),
        },
      ];
    const inline = inTreeVolume(volume);
    return inline ? [{ inline }] : [];
  });
  return volumes?.length ? volumes : noVolumes;
}

export const isPending = (pod: PodRecord): boolean =>
  pod.role === 'workload' && !pod.node && !pod.gated && !pod.terminating;

/** The pod with the role that its priority gives it. */
export function underMinPriority(pod: PodRecord, minPodPriority = -Infinity): PodRecord {
  if (pod.role !== 'workload' && pod.role !== 'expendable') return pod;
  const role = pod.priority < minPodPriority ? 'expendable' : 'workload';
  return role === pod.role ? pod : { ...pod, role };
}

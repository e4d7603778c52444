import type { Amounts } from '../../crds/index.js';
import type { Pod } from '../../crds/kubernetes.js';
import { readConstraints, type Constraints } from './constraints.js';
import { namespaceOf, timeOf } from './metadata.js';
import { podRequests } from './pod-requests.js';
import { podProtection, type Protection } from './protection.js';
import type { Labels } from './selectors.js';
import { inTreeVolume, readClaimRequest, type Attachment, type ClaimRequest } from './storage.js';

export interface PodVolume {
  /** As namespace/name. */
  readonly claim?: string;
  /** For a generic ephemeral volume: what its claim asks for, or will. */
  readonly ephemeral?: ClaimRequest;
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
  /** Daemons and static pods belong to their node; `headroom` is room that a pool keeps spare. */
  readonly role: 'workload' | 'daemon' | 'static' | 'headroom';
  /** Its controller, as Kind/namespace/name. */
  readonly owner?: string;
  readonly node?: string;
  readonly nominatedNode?: string;
  readonly gated: boolean;
  readonly terminating: boolean;
  readonly protection?: Protection;
  readonly priority: number;
  readonly createdAt: number;
  readonly boundAt: number;
  readonly readySince?: number;
  readonly running: boolean;
  /** A container keeps failing to start. */
  readonly crashing: boolean;
  /** When the scheduler first found no node for it; Infinity if it does not say when. */
  readonly refusedSince?: number;
  readonly requests: Amounts;
  readonly constraints: Constraints;
  readonly volumes: readonly PodVolume[];
}

const noVolumes: readonly PodVolume[] = [];
const noLabels: Labels = {};
const crashReasons =
  /^(CrashLoopBackOff|ImagePullBackOff|ErrImagePull|CreateContainerError|RunContainerError)$/;

export function readPod({ metadata, spec, status }: Pod): PodRecord | undefined {
  if (!spec || status?.phase === 'Succeeded' || status?.phase === 'Failed') return undefined;
  const namespace = namespaceOf(metadata);
  const labels = metadata.labels ?? noLabels;
  const controller = metadata.ownerReferences?.find((owner) => owner.controller);
  const isStatic =
    controller?.kind === 'Node' || metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
  const role = controller?.kind === 'DaemonSet' ? 'daemon' : isStatic ? 'static' : 'workload';
  const scheduled = status?.conditions?.find((c) => c.type === 'PodScheduled');
  const ready = status?.conditions?.find((c) => c.type === 'Ready' && c.status === 'True');
  const createdAt = timeOf(metadata.creationTimestamp) ?? 0;
  const node = spec.nodeName || undefined;
  const boundAt = node ? (timeOf(scheduled?.lastTransitionTime ?? status?.startTime) ?? createdAt) : 0;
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
    gated: Boolean(spec.schedulingGates?.length),
    terminating: Boolean(metadata.deletionTimestamp),
    protection: podProtection(metadata.annotations, timeOf(status?.startTime)),
    priority: spec.priority ?? 0,
    createdAt,
    boundAt,
    readySince: ready && (timeOf(ready.lastTransitionTime) ?? boundAt),
    running: status?.phase === 'Running',
    crashing:
      !ready &&
      [status?.initContainerStatuses, status?.containerStatuses].some((all) =>
        all?.some((s) => crashReasons.test(s.state?.waiting?.reason ?? '')),
      ),
    refusedSince:
      !node && scheduled?.reason === 'Unschedulable'
        ? (timeOf(scheduled.lastTransitionTime) ?? Infinity)
        : undefined,
    requests: podRequests(spec, status),
    constraints: readConstraints(placement, namespace, labels),
    volumes: readVolumes(spec, namespace, metadata.name),
  };
}

function readVolumes(
  spec: NonNullable<Pod['spec']>,
  namespace: string,
  podName: string,
): readonly PodVolume[] {
  const volumes = spec.volumes?.flatMap((volume): PodVolume[] => {
    if (volume.persistentVolumeClaim)
      return [{ claim: `${namespace}/${volume.persistentVolumeClaim.claimName}` }];
    const template = volume.ephemeral?.volumeClaimTemplate;
    if (template)
      return [
        { claim: `${namespace}/${podName}-${volume.name}`, ephemeral: readClaimRequest(template.spec) },
      ];
    const inline = inTreeVolume(volume);
    return inline ? [{ inline }] : [];
  });
  return volumes?.length ? volumes : noVolumes;
}

export const isPending = (pod: PodRecord): boolean =>
  pod.role === 'workload' && !pod.node && !pod.gated && !pod.terminating;

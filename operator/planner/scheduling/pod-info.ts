import type { Amounts } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import type { Constraints } from '../../snapshot/constraints.js';
import { compareText } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { successorRequests } from '../../snapshot/successor.js';
import { memo } from '../../snapshot/collections.js';
import { DeviceNeedsReader, type DeviceNeeds } from './devices/needs.js';
import type { NodeInfo } from './node-info.js';
import { PodGroupNeeds } from './pod-groups.js';
import { unmodelled, type Problem } from './problem.js';
import { Volumes, type VolumeNeeds } from './volumes.js';

/** Pods that every rule treats alike, size aside. Whatever does not depend on size is judged once for the class. */
export interface PodClass {
  readonly sample: PodRecord;
  readonly constraints: Constraints;
  /** The sample's. Other pods of the class differ only in the names of their own claims. */
  readonly volumes: VolumeNeeds;
  readonly devices: DeviceNeeds | undefined;
}

/** A pod with all that the filters ask about it worked out, as in kube-scheduler. */
export interface PodInfo {
  readonly pod: PodRecord;
  readonly class: PodClass;
  readonly volumes: VolumeNeeds;
  readonly devices: DeviceNeeds | undefined;
  /** Set if no node can help it, as its claim is broken or it needs something that we do not model. */
  readonly problem: Problem | undefined;
  /** Equal for equal requests, volumes and device claims. */
  readonly size: string;
  /** Where this pass has put it: null once it is lifted, and nothing while it is where the cluster has it. Only SchedulingState sets this. */
  movedTo: NodeInfo | null | undefined;
}

/** Makes each pod's PodInfo when it is first needed. Most bound pods never need one. */
export class PodInfos {
  readonly volumes: Volumes;
  readonly devices: DeviceNeedsReader;
  readonly #cluster: Cluster;
  readonly #groups: PodGroupNeeds;
  readonly #classes = new Map<string, Map<string, PodClass>>();
  readonly #sizes = new Map<Amounts, string>();
  readonly #podInfos = new Map<PodRecord, PodInfo>();
  readonly #successors = new Map<PodRecord, PodRecord>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#groups = new PodGroupNeeds(cluster);
    this.volumes = new Volumes(cluster);
    this.devices = new DeviceNeedsReader(cluster);
  }

  /** Nothing, for a pod that the pass has not touched. */
  known(pod: PodRecord): PodInfo | undefined {
    return this.#podInfos.get(pod);
  }

  of(pod: PodRecord): PodInfo {
    let podInfo = this.#podInfos.get(pod);
    if (podInfo) return podInfo;
    const volumes = this.volumes.needs(pod);
    const devices = this.devices.of(pod);
    const constraints = this.#groups.constraintsOf(pod);
    const siblings = memo(this.#classes, constraints.id, () => new Map<string, PodClass>());
    const podClass = memo(siblings, this.#classKey(pod, volumes) + (devices?.id ?? ''), () => ({
      sample: pod,
      constraints,
      volumes,
      devices,
    }));
    let size = memo(this.#sizes, pod.requests, () => JSON.stringify(pod.requests));
    for (const { driver } of volumes.attachments) size += driver;
    for (const volume of volumes.scratch) size += ` ${volume.className} ${volume.size}`;
    for (const name in volumes.local) size += ` ${name} ${volumes.local[name]!}`;
    if (devices) size += devices.id;
    const problem =
      volumes.problem ??
      devices?.problem ??
      (constraints.unmodelled === undefined
        ? this.#groups.problemOf(pod)
        : unmodelled(constraints.unmodelled));
    this.#podInfos.set(
      pod,
      (podInfo = { pod, class: podClass, volumes, devices, problem, size, movedTo: undefined }),
    );
    return podInfo;
  }

  /** The pod itself, unless its successor would be larger. */
  successorOf(pod: PodRecord): PodRecord {
    if (!pod.isChanged || pod.node === undefined) return pod;
    return memo(this.#successors, pod, () => {
      const requests = successorRequests(pod, this.#cluster);
      const isLarger = Object.keys(requests).some((name) => requests[name] !== pod.requests[name]);
      return isLarger ? { ...pod, requests, isChanged: false } : pod;
    });
  }

  /** Labels that nothing selects on, such as a StatefulSet pod's own name, must not split a class. */
  #classKey(pod: PodRecord, { topology, shared, choices, oneNode, onePod }: VolumeNeeds): string {
    const selected = this.#cluster.pods.selectedKeys;
    let key = `${pod.role} ${pod.namespace}${pod.neverPreempts ? '!' : ''}`;
    for (const label in pod.labels) if (selected.has(label)) key += ` ${label}=${pod.labels[label]!}`;
    if (pod.volumes.length === 0) return key;
    return (
      key +
      JSON.stringify([
        topology.map(({ terms }) => terms),
        shared,
        choices.map(({ id }) => id),
        oneNode,
        onePod,
      ])
    );
  }
}

/** The order in which pods are served: by priority, then the largest first, as those are the hardest to fit. */
export function byUrgency({ pod: a }: PodInfo, { pod: b }: PodInfo): number {
  return (
    b.priority - a.priority ||
    b.requests.cpu! - a.requests.cpu! ||
    b.requests.memory! - a.requests.memory! ||
    compareText(a.name, b.name)
  );
}

export const hasProblem = ({ problem }: PodInfo): boolean => problem !== undefined;

/** Whether a pod that this pass has put on a node is expected to run there, and so keeps it. */
export const isExpected = ({ role }: PodRecord): boolean => role === 'workload' || role === 'booked';

/** A pod that will need a place once its node has gone. A StatefulSet's has no successor until then. */
export const needsSuccessor = (pod: PodRecord): boolean =>
  pod.role === 'headroom' ||
  pod.role === 'booked' ||
  (pod.role === 'workload' && (!pod.terminating || pod.owner?.startsWith('StatefulSet/') === true));

/** A pod with a hard spread is never nominated for a node, as that would count it in two places at once. */
export const isSteerable = ({ constraints }: PodRecord): boolean => constraints.spreads.length === 0;

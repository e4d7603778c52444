import { LocalMachine } from '../../cloud/local/index.js';
import {
  ApiError,
  type Cache,
  type DeepReadonly,
  Node,
  type Operator,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
} from '../../sdk/index.js';

export type Machine = DeepReadonly<LocalMachine>;

/** The caches that the simulator's controllers share. */
export interface World {
  readonly machines: Cache<LocalMachine>;
  readonly nodes: Cache<Node>;
  /** Only those that are bound to a node. */
  readonly pods: Cache<Pod, 'node' | 'nodeWithVolumes'>;
  readonly claims: Cache<PersistentVolumeClaim>;
  readonly volumes: Cache<PersistentVolume>;
}

export function watchWorld(operator: Operator): World {
  return {
    machines: operator.cache(LocalMachine),
    nodes: operator.cache(Node),
    pods: operator.cache(Pod, {
      fieldSelector: 'spec.nodeName!=',
      indexes: {
        node: (pod) => pod.spec?.nodeName,
        nodeWithVolumes: (pod) => (claimNames(pod).length > 0 ? pod.spec?.nodeName : undefined),
      },
    }),
    claims: operator.cache(PersistentVolumeClaim),
    volumes: operator.cache(PersistentVolume),
  };
}

export function claimNames(pod: DeepReadonly<Pod>): string[] {
  return (pod.spec?.volumes ?? []).flatMap((volume) =>
    volume.ephemeral
      ? `${pod.metadata.name}-${volume.name}`
      : (volume.persistentVolumeClaim?.claimName ?? []),
  );
}

export function hasFinished(pod: DeepReadonly<Pod>): boolean {
  return pod.status?.phase === 'Failed' || pod.status?.phase === 'Succeeded';
}

/** Whether a kubelet on this machine still talks to the API server. */
export function isReachable(machine: Machine | undefined): machine is Machine {
  const isSilent = machine?.spec.fault === 'NeverJoins' || machine?.spec.fault === 'KubeletStopped';
  return machine !== undefined && !machine.metadata.deletionTimestamp && !isSilent;
}

/**
 * For a write that is moot if its object exists already, has changed or is gone: the watch brings that news.
 * Gives whether it was made.
 */
export async function unlessOvertaken(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (!(error instanceof ApiError) || (error.code !== 404 && error.code !== 409)) throw error;
    return false;
  }
}

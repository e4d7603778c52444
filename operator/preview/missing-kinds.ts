import type { LoadedSnapshot } from '../input/index.js';
import type { Plan, PlanWarning } from '../planner/types.js';
import type { PodRecord } from '../snapshot/pod.js';

/** Warns of each kind that a dump lacks, where its other objects or the plan suggest that the kind matters. */
export function missingKinds({ cluster, kinds, isComplete }: LoadedSnapshot, plan: Plan): PlanWarning[] {
  if (isComplete) return [];
  const anyPod = (test: (pod: PodRecord) => boolean): boolean => {
    for (const pod of cluster.pods.all()) if (test(pod)) return true;
    return false;
  };
  const claimsDevices = (): boolean => anyPod(({ deviceClaims }) => deviceClaims !== undefined);
  const claims = [...cluster.volumeClaims.values()];
  const needs: [kind: string, plural: string, effect: string, isNeeded: () => boolean][] = [
    ['Node', 'nodes', 'no pod can use the room that exists', () => anyPod(({ node }) => node !== undefined)],
    ['Pod', 'pods', 'every node looks empty', () => cluster.nodes.size > 0],
    [
      'DaemonSet',
      'daemonsets',
      'new nodes keep no room for daemons',
      () => anyPod(({ owner }) => owner?.startsWith('DaemonSet/') === true),
    ],
    [
      'PersistentVolumeClaim',
      'pvc',
      'pods with volumes fit nowhere',
      () => anyPod(({ volumes }) => volumes.some(({ volumeClaim, ephemeral }) => volumeClaim && !ephemeral)),
    ],
    [
      'PersistentVolume',
      'pv',
      'the zones of bound volumes are unknown',
      () => claims.some(({ volumeName }) => volumeName),
    ],
    [
      'StorageClass',
      'storageclasses',
      'no new volume can be made',
      () => claims.some(({ volumeName, className }) => !volumeName && className !== ''),
    ],
    [
      'CSINode',
      'csinodes',
      "the nodes' attach limits are unknown",
      () => cluster.nodes.size > 0 && [...cluster.volumes.values()].some(({ attachment }) => attachment),
    ],
    ['DeviceClass', 'deviceclasses', 'pods with device claims fit nowhere', claimsDevices],
    [
      'ResourceSlice',
      'resourceslices',
      'no node has a device to claim',
      () => cluster.nodes.size > 0 && claimsDevices(),
    ],
    [
      'ResourceClaim',
      'resourceclaims',
      'it is not known which devices are in use',
      () => anyPod(({ deviceClaims }) => deviceClaims?.some(({ claim }) => claim) === true),
    ],
    [
      'ResourceClaimTemplate',
      'resourceclaimtemplates',
      'pods that use one cannot move',
      () => anyPod(({ deviceClaims }) => deviceClaims?.some(({ template }) => template) === true),
    ],
    ['PodGroup', 'podgroups', 'no gang is kept whole', () => anyPod(({ group }) => group !== undefined)],
    [
      'PodDisruptionBudget',
      'pdb',
      'none blocks a drain',
      () =>
        plan.comparison !== undefined ||
        plan.remove.some(({ node }) => cluster.pods.load(node).workloads > 0),
    ],
    [
      'Deployment',
      'deployments',
      'no pod is handed over to a successor',
      () => anyPod(({ asksHandOver, detachedAt }) => asksHandOver === true || detachedAt !== undefined),
    ],
    [
      'ReplicaSet',
      'replicasets',
      'a resized pod is taken to come back at its present size',
      () => anyPod(({ isChanged, owner }) => isChanged === true && owner?.startsWith('ReplicaSet/') === true),
    ],
    [
      'StatefulSet',
      'statefulsets',
      'a resized pod is taken to come back at its present size',
      () =>
        anyPod(({ isChanged, owner }) => isChanged === true && owner?.startsWith('StatefulSet/') === true),
    ],
    ['Service', 'services', 'none rules out a hand-over', () => cluster.deployments.size > 0],
  ];
  return needs
    .filter(([kind, , , isNeeded]) => !kinds.has(kind) && isNeeded())
    .map(([kind, plural, effect]) => ({
      object: 'Snapshot',
      reason: 'KindMissing',
      message: `It holds no ${kind}, so ${effect}. If the cluster has any, add ${plural} to kubectl get, or use poolwright snapshot.`,
    }));
}

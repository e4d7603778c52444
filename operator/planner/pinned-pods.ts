import { byName } from '../snapshot/metadata.js';
import { matchesAny } from '../snapshot/selectors.js';
import type { Pass } from './pass.js';
import type { Step } from './types.js';

/**
 * Only the scheduler asks for a WaitForFirstConsumer volume, so a pod that names its node waits for
 * ever, and no new node can help. Warns of each, and returns the claims that its node could provision.
 */
export function findPinnedPods({ fleet, state }: Pass): Step['repairs'] {
  const { cluster } = fleet.snapshot;
  const waiting = [...cluster.volumeClaims.values()].filter(
    ({ volumeName, selectedNode, deleting }) => !volumeName && !selectedNode && !deleting,
  );
  return waiting.sort(byName).flatMap((claim) => {
    const storageClass = state.demands.volumes.classOf(claim);
    const pod = [...cluster.pods.using(claim.name)]
      .filter(({ node, terminating }) => node && !terminating)
      .sort(byName)[0];
    if (!storageClass?.waitsForConsumer || !pod?.node) return [];
    const node = cluster.nodes.get(pod.node);
    const isRepairable =
      node &&
      storageClass.driver !== undefined &&
      (!storageClass.topology || matchesAny(storageClass.topology, node.labels));
    fleet.warn(
      `Pod ${pod.name}`,
      'PinnedPodWaitsForVolume',
      `${pod.name} sets nodeName, which bypasses the scheduler, so nothing asks for the volume of its claim ${claim.name}; ` +
        `select kubernetes.io/hostname instead${isRepairable ? ', or run the operator with --repair-pinned-volumes' : ''}`,
    );
    return isRepairable ? [{ claim: claim.name, node: pod.node }] : [];
  });
}

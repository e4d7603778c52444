// Only the scheduler asks for a WaitForFirstConsumer volume. So a pod that sets `nodeName` waits for its volume for
// ever, and no new node can help.
import { byName } from '../../snapshot/metadata.js';
import { matchesAny } from '../../snapshot/selectors.js';
import type { Deciding } from '../pass/index.js';
import type { SchedulingView } from '../provisioning/view.js';
import type { Step } from '../step.js';

export interface Unprovisioned {
  readonly pod: string;
  readonly volumeClaim: string;
  readonly node: string;
  /** Its class could make the volume on that node, if something asked. */
  readonly isRepairable: boolean;
}

export function unprovisionedVolumes({ fleet: { cluster }, state }: SchedulingView): Unprovisioned[] {
  const waiting = [...cluster.volumeClaims.values()].filter(
    ({ volumeName, selectedNode, deleting }) => !volumeName && !selectedNode && !deleting,
  );
  return waiting.sort(byName).flatMap((volumeClaim) => {
    const storageClass = state.podInfos.volumes.classOf(volumeClaim);
    const pod = [...cluster.pods.using(volumeClaim.name)]
      .filter(({ node, terminating }) => node && !terminating)
      .sort(byName)[0];
    if (!storageClass?.waitsForConsumer || !pod?.node) return [];
    const node = cluster.nodes.get(pod.node);
    const isRepairable =
      node !== undefined &&
      storageClass.driver !== undefined &&
      (!storageClass.topology || matchesAny(storageClass.topology, node.labels));
    return [{ pod: pod.name, volumeClaim: volumeClaim.name, node: pod.node, isRepairable }];
  });
}

export const repairsOf = (unprovisioned: readonly Unprovisioned[]): Step['repairs'] =>
  unprovisioned.flatMap(({ volumeClaim, node, isRepairable }) => (isRepairable ? { volumeClaim, node } : []));

export function warnOfUnprovisionedVolumes(
  pass: Deciding<SchedulingView>,
  unprovisioned: readonly Unprovisioned[],
): void {
  for (const { pod, volumeClaim, isRepairable } of unprovisioned)
    pass.decisions.warn(
      `Pod ${pod}`,
      'PinnedPodWaitsForVolume',
      `${pod} sets nodeName, which bypasses the scheduler, so nothing asks for the volume of its claim ${volumeClaim}; ` +
        `select kubernetes.io/hostname instead${isRepairable ? ', or run the operator with --repair-pinned-volumes' : ''}`,
    );
}

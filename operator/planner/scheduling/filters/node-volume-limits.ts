// NodeVolumeLimits: a node attaches only so many volumes of each CSI driver, and none of one that must be on it and is not.
import type { SchedulingState } from '../index.js';
import type { LaunchOption } from '../launch-option.js';
import type { NodeInfo } from '../node-info.js';
import type { PodInfo } from '../pod-info.js';
import { narrowing, type FilterReason, type Narrowing } from './refusal.js';

/** A volume that is attached already costs nothing. */
export function filter(
  state: SchedulingState,
  { volumes }: PodInfo,
  nodeInfo: NodeInfo,
): FilterReason | undefined {
  for (const { driver } of volumes.attachments) {
    const limit = nodeInfo.volumeLimits[driver];
    if (limit === undefined) {
      // A new node has no driver yet, and the gate keeps it closed until it does.
      if (nodeInfo.kind === 'open' && state.cluster.csiDrivers.get(driver)?.mustBeOnNode)
        return 'AttachLimit';
      continue;
    }
    const attached = state.attached(nodeInfo).get(driver);
    const added = new Set(
      volumes.attachments
        .filter((each) => each.driver === driver && !attached?.has(each.id))
        .map(({ id }) => id),
    );
    if (added.size > 0 && (attached?.size ?? 0) + added.size > limit) return 'AttachLimit';
  }
  return undefined;
}

export const hasSlotsFor = ({ volumeLimits }: LaunchOption, { volumes: { attachments } }: PodInfo): boolean =>
  attachments.every(
    ({ driver }) =>
      attachments.filter((each) => each.driver === driver).length <= (volumeLimits[driver] ?? Infinity),
  );

export const narrow = (podInfo: PodInfo): Narrowing[] => [
  narrowing(
    (option) => hasSlotsFor(option, podInfo),
    () => ({
      reason: 'AttachLimit',
      message: `the pod has more volumes of ${podInfo.volumes.attachments[0]?.driver ?? ''} than the attach limit of any node`,
      fix: 'allow types with a higher limit',
    }),
  ),
];

import { labels, type Amounts, type Taint } from '../../../crds/index.js';
import type { HostPort } from '../../snapshot/constraints.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { labelOf, type Labels } from '../../snapshot/selectors.js';
import type { DeviceSet } from './devices/device-set.js';
import type { LaunchOption } from './launch-option.js';

/** A node with its free resources, as in kube-scheduler. It may also be a claim in flight, or a node that this pass plans. */
export interface NodeInfo {
  readonly name: string;
  readonly hostname: string | undefined;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  /** The declared features that pods can need, and that its kubelet lacks. */
  readonly missingFeatures?: readonly string[];
  readonly volumeLimits: Amounts;
  /** All of its DRA devices, free or not. */
  readonly devices: DeviceSet | undefined;
  /** A `placeholder` stands for any number of future nodes in one zone (or other domain), so it is never full. */
  readonly kind: 'open' | 'booting' | 'planned' | 'placeholder';
  /** For a planned node or a placeholder. */
  readonly option?: LaunchOption;
  /** Daemon pods and static pods that have yet to arrive. `free` and `ports` allow for them. */
  readonly daemons: readonly PodRecord[];
  readonly free: Record<string, number>;
  /** The part of `free` that expendable pods hold, and that only a pod which preempts them can have. */
  yielding?: Record<string, number>;
  ports: readonly HostPort[];
  /** Which topology domains it counts as. `zonal` is all but its hostname, as for a node that is leaving a zone. */
  presence: 'full' | 'zonal' | 'none';
  /** The pods that this pass has put here. */
  readonly placed: PodRecord[];
}

export function domainOf(nodeInfo: NodeInfo, key: string): string | undefined {
  if (key === labels.hostname) return nodeInfo.presence === 'full' ? nodeInfo.hostname : undefined;
  return nodeInfo.presence === 'none' ? undefined : labelOf(nodeInfo.labels, key);
}

export function plannedNodeInfo(
  option: LaunchOption,
  name: string,
  kind: 'planned' | 'placeholder' = 'planned',
): NodeInfo {
  return {
    name,
    hostname: `(new) ${name}`,
    labels: option.labels,
    taints: option.taints,
    missingFeatures: option.missingFeatures,
    volumeLimits: option.volumeLimits,
    devices: option.devices,
    kind,
    option,
    daemons: option.daemons.pods,
    free: { ...option.room },
    ports: option.daemons.ports,
    presence: kind === 'placeholder' ? 'zonal' : 'full',
    placed: [],
  };
}

// NodePorts: no two pods on a node may use the same host port. An inline disk that only one pod may mount follows the
// same rule, so the snapshot lists it among the ports, with the number 0.
import { portsClash, type HostPort } from '../../../snapshot/constraints.js';
import type { NodeInfo } from '../node-info.js';
import type { PodInfo } from '../pod-info.js';
import { narrowing, type FilterReason, type Narrowing } from './refusal.js';

export function clashingPort(wanted: readonly HostPort[], taken: readonly HostPort[]): number | undefined {
  for (const port of wanted) if (taken.some((other) => portsClash(port, other))) return port.port;
  return undefined;
}

export const filter = ({ class: { constraints } }: PodInfo, { ports }: NodeInfo): FilterReason | undefined =>
  clashingPort(constraints.ports, ports) === undefined ? undefined : 'HostPort';

export const narrow = ({ class: { constraints } }: PodInfo): Narrowing[] => [
  narrowing(
    ({ daemons }) => clashingPort(constraints.ports, daemons.ports) === undefined,
    ([first]) => ({
      reason: 'HostPort',
      message: `a DaemonSet takes the host port ${clashingPort(constraints.ports, first!.daemons.ports)!} on every new node`,
      fix: 'change one of the two ports',
    }),
  ),
];

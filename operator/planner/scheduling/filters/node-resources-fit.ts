// NodeResourcesFit: the node must have enough left of each resource that the pod requests.
import { describeAmount, type Amounts } from '../../../../crds/index.js';
import { addAmounts } from '../../../snapshot/pod-requests.js';
import type { LaunchOption } from '../launch-option.js';
import type { NodeInfo } from '../node-info.js';
import type { PodInfo } from '../pod-info.js';
import { narrowing, type FilterReason, type Narrowing, type Refusal } from './refusal.js';

/** A resource that is requested and that there is too little of. */
export function shortage(requests: Amounts, free: Amounts): string | undefined {
  // Most refusals are for these two, and reading them by name is quicker than the loop.
  if (requests.cpu! > 0 && requests.cpu! > free.cpu!) return 'cpu';
  if (requests.memory! > 0 && requests.memory! > free.memory!) return 'memory';
  for (const name in requests) if (requests[name]! > 0 && requests[name]! > (free[name] ?? 0)) return name;
  return undefined;
}

export const filter = ({ pod }: PodInfo, { free, yielding }: NodeInfo): FilterReason | undefined =>
  shortage(pod.requests, yielding && pod.neverPreempts ? addAmounts({ ...free }, yielding, -1) : free) ===
  undefined
    ? undefined
    : 'Resources';

export const narrow = ({ pod: { requests } }: PodInfo): Narrowing[] =>
  Object.keys(requests)
    .sort()
    .map((name) =>
      narrowing(
        ({ room }) => shortage({ [name]: requests[name]! }, room) === undefined,
        (options) => tooLittle(name, requests[name]!, options),
      ),
    );

function tooLittle(name: string, requested: number, options: readonly LaunchOption[]): Refusal {
  const most = options.reduce((largest, { room }) => Math.max(largest, room[name] ?? 0), 0);
  const has =
    most > 0
      ? `its largest suitable node leaves ${describeAmount(name, most)}`
      : 'none of its suitable nodes has any';
  const fix =
    name === 'ephemeral-storage'
      ? "enlarge the template's disk"
      : most > 0
        ? 'allow larger types, or request less'
        : "allow a type that has it, or declare it under the template's planning.resources";
  return {
    reason: 'Resources',
    message: `the pod needs ${describeAmount(name, requested)} of ${name}, and ${has}`,
    fix,
  };
}

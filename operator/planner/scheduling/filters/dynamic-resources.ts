// DynamicResources: each of the pod's device claims must have its devices on the node, or get free ones there.
import { selectedBy } from '../../../snapshot/devices/selector.js';
import { matchesAny } from '../../../snapshot/selectors.js';
import type { Demand, Wanted } from '../devices/allocator.js';
import { noDevices } from '../devices/device-set.js';
import { servesAll } from '../devices/new-node.js';
import type { SchedulingState } from '../index.js';
import type { LaunchOption } from '../launch-option.js';
import type { NodeInfo } from '../node-info.js';
import type { PodClass, PodInfo } from '../pod-info.js';
import {
  narrowing,
  unmetIn,
  type FilterReason,
  type LabelledNode,
  type Narrowing,
  type Refusal,
} from './refusal.js';

export const admits = ({ devices }: PodClass, node: LabelledNode): boolean =>
  !devices || devices.terms.every((terms) => matchesAny(terms, node.labels, node.name));

export function filter(
  state: SchedulingState,
  { devices }: PodInfo,
  nodeInfo: NodeInfo,
): FilterReason | undefined {
  if (!devices) return undefined;
  if (state.devices.heldElsewhere(devices, nodeInfo.name)) return 'DeviceClaimInUse';
  return nodeInfo.kind === 'placeholder' || state.devices.hasRoom(devices, nodeInfo) ? undefined : 'Devices';
}

export const hasDevicesFor = (option: LaunchOption, podInfo: PodInfo): boolean =>
  !podInfo.devices || servesAll(option.devices, [podInfo]);

export function narrow(podInfo: PodInfo): Narrowing[] {
  const { devices } = podInfo;
  if (!devices) return [];
  return [
    ...devices.terms.map((terms) =>
      narrowing(
        ({ labels }) => matchesAny(terms, labels),
        (options) => ({
          reason: 'Devices',
          message: `the devices that the pod has been given need a node with ${unmetIn(terms, options)}`,
          fix: 'let the pool launch there',
        }),
      ),
    ),
    narrowing(
      (option) => hasDevicesFor(option, podInfo),
      (options) =>
        tooFew(
          devices.claims.map(({ demand }) => demand),
          options,
        ),
    ),
  ];
}

const describe = ({ count, className }: Wanted): string =>
  `${count === 'All' ? 'all' : count} of the DeviceClass ${className}`;

function tooFew(demands: readonly Demand[], options: readonly LaunchOption[]): Refusal {
  const sets = [...new Set(options.map(({ devices = noDevices }) => devices))];
  const unmet = demands.filter((demand) => !sets.some((set) => set.allocate(0n, [demand])));
  const { requests, constraints } = unmet[0] ?? {
    requests: demands.flatMap((it) => it.requests),
    constraints: [],
  };
  const needs = requests.map((alternatives) => alternatives.map(describe).join(' or ')).join(' and ');
  const all = requests.flat();
  const answers = all.flatMap(({ selectors }) =>
    sets.flatMap(({ devices }) => devices.map((it) => selectedBy(selectors, it))),
  );
  const failure = answers.find((it) => typeof it === 'string');
  const most = Math.max(
    0,
    ...all.flatMap(({ selectors }) => sets.map((set) => set.selected(selectors).length)),
  );
  const rules =
    constraints.length > 0
      ? `, with a constraint on ${constraints.map(({ attribute }) => attribute).join(' and ')}`
      : '';
  const has =
    most > 0
      ? `no suitable node has them all (the most that one request selects is ${most})`
      : failure
        ? `a selector fails on the devices that its nodes are expected to have (${failure})`
        : 'none of its suitable nodes is expected to have a device that is selected';
  return {
    reason: 'Devices',
    message: `the pod claims ${needs}${rules}, and ${has}`,
    fix: "allow a type that has them, or declare them under the template's planning.devices",
  };
}

export function explain(state: SchedulingState, { devices }: PodInfo): Refusal {
  const { claim, node } = state.devices.heldElsewhere(devices!, '')!;
  return {
    reason: 'DeviceClaimInUse',
    message: `the claim ${claim} has its devices on ${state.nodeInfo(node) ? node : 'another node'}, which a new node cannot reach`,
    fix: 'make room there, or give each pod its own claim',
  };
}

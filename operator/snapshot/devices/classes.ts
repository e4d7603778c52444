// DeviceClasses, and the extended resources that they serve. A Node never lists those: a class lets a pod ask for published
// devices as, say, `nvidia.com/gpu`. They are added to the node's record here, as if a device plugin had reported them.
import type { Amounts } from '../../../crds/index.js';
import type { DeepReadonly, DeviceClass } from '../../../crds/kubernetes.js';
import { byName, timeOf } from '../metadata.js';
import type { NodeRecord } from '../node.js';
import type { Device } from './device.js';
import { expressionsOf, selectedBy } from './selector.js';
import { currentDevices, type DeviceSliceRecord } from './slices.js';

export interface DeviceClassRecord {
  readonly name: string;
  readonly createdAt: number;
  readonly resource?: string;
  /** Each must hold. */
  readonly selectors: readonly string[];
}

export function readDeviceClass({ metadata, spec }: DeepReadonly<DeviceClass>): DeviceClassRecord {
  return {
    name: metadata.name,
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    resource: spec?.extendedResourceName,
    selectors: expressionsOf(spec?.selectors),
  };
}

/** Of two classes that give the same resource name, the scheduler takes the newer, and then the first by name. */
export function classesByResource(classes: Iterable<DeviceClassRecord>): Map<string, DeviceClassRecord> {
  const byResource = new Map<string, DeviceClassRecord>();
  for (const each of [...classes].sort((a, b) => b.createdAt - a.createdAt || byName(a, b))) {
    byResource.set(`deviceclass.resource.kubernetes.io/${each.name}`, each);
    if (each.resource && !byResource.has(each.resource)) byResource.set(each.resource, each);
  }
  return byResource;
}

/** The resources that the devices serve, of those that `reported` lacks. An allocatable above zero wins, as in the scheduler. */
export function servedAmounts(
  devices: readonly Device[],
  classes: Iterable<DeviceClassRecord>,
  reported: Amounts,
): Amounts {
  const amounts: Record<string, number> = {};
  // A request for an extended resource tolerates no device taint.
  const usable = devices.filter(({ taints }) => !taints?.length);
  for (const [resource, { selectors }] of usable.length > 0 ? classesByResource(classes) : []) {
    const { length } = usable.filter((device) => selectedBy(selectors, device) === true);
    if (length > 0 && !reported[resource]) amounts[resource] = length;
  }
  return amounts;
}

/** The node with these devices in place of any that it had. */
export function withDevices(
  node: NodeRecord,
  slices: readonly DeviceSliceRecord[] | undefined,
  classes: Iterable<DeviceClassRecord>,
): NodeRecord {
  if (!slices && !node.reported) return node;
  const { reported = { capacity: node.capacity, allocatable: node.allocatable }, ...rest } = node;
  const added = servedAmounts(currentDevices(slices), classes, reported.allocatable);
  if (Object.keys(added).length === 0) return { ...rest, ...reported };
  return {
    ...rest,
    capacity: { ...reported.capacity, ...added },
    allocatable: { ...reported.allocatable, ...added },
    reported,
  };
}

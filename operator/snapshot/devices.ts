// Extended resources that dynamic resource allocation (DRA) serves. A Node never lists them: a driver publishes its
// devices in ResourceSlices, and a DeviceClass lets a pod ask for them as, say, `nvidia.com/gpu`. They are added to the
// node's record here, so that the planner treats them as it does a device plugin's.
import type { Amounts } from '../../crds/index.js';
import type { DeepReadonly, DeviceClass, ResourceSlice } from '../../crds/kubernetes.js';
import { groupBy } from './collections.js';
import { byName, timeOf } from './metadata.js';
import type { NodeRecord } from './node.js';

interface Device {
  readonly driver: string;
  /** Its attribute `type`, by which a driver tells whole devices from partitions of them. */
  readonly type?: string;
}

export interface DeviceClassRecord {
  readonly name: string;
  readonly createdAt: number;
  readonly resource?: string;
  /** Each must hold. Absent if the class has selectors and none names a driver, as it is then unknown what they match. */
  readonly selects?: readonly { readonly field: keyof Device; readonly value: string }[];
}

export interface DeviceSliceRecord {
  readonly name: string;
  readonly node: string;
  /** As driver/name. */
  readonly pool: string;
  readonly generation: number;
  /** How many slices that generation of the pool has. */
  readonly sliceCount: number;
  readonly devices: readonly Device[];
}

const equalities = [
  { field: 'driver', pattern: /^device\.driver==["']([^"']+)["']$/ },
  { field: 'type', pattern: /^device\.attributes\[["'][^"']+["']\]\.type==["']([^"']+)["']$/ },
] as const;

/** Selectors are CEL, which is not evaluated here. Other terms than `equalities` are taken to hold. */
export function readDeviceClass({ metadata, spec }: DeepReadonly<DeviceClass>): DeviceClassRecord {
  const expressions = (spec?.selectors ?? []).flatMap(({ cel }) => cel?.expression ?? []);
  const selects = expressions
    // With an alternative or a negation in it, no single term need hold.
    .filter((expression) => !/\|\||\?|!\s*\(/.test(expression))
    .flatMap((expression) => expression.replace(/[\s()]/g, '').split('&&'))
    .flatMap((term) =>
      equalities.flatMap(({ field, pattern }) => {
        const value = pattern.exec(term)?.[1];
        return value === undefined ? [] : [{ field, value }];
      }),
    );
  const isKnown = expressions.length === 0 || selects.some(({ field }) => field === 'driver');
  return {
    name: metadata.name,
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    resource: spec?.extendedResourceName,
    selects: isKnown ? selects : undefined,
  };
}

/** Nothing, for devices that belong to no one node. */
export function readDeviceSlice({
  metadata,
  spec,
}: DeepReadonly<ResourceSlice>): DeviceSliceRecord | undefined {
  if (!spec.nodeName) return undefined;
  const { driver, pool, devices = [] } = spec;
  return {
    name: metadata.name,
    node: spec.nodeName,
    pool: `${driver}/${pool.name}`,
    generation: pool.generation ?? 0,
    sliceCount: pool.resourceSliceCount ?? 1,
    devices: devices
      // A request for an extended resource tolerates no device taint.
      .filter(
        ({ taints }) => !taints?.some(({ effect }) => effect === 'NoSchedule' || effect === 'NoExecute'),
      )
      .map(({ attributes }) => ({ driver, type: attributes?.type?.string })),
  };
}

/** Only a pool's highest generation counts, and only once it is whole, so that no node opens with half of its devices. */
function currentDevices(slices: readonly DeviceSliceRecord[]): Device[] {
  return [...groupBy(slices, ({ pool }) => pool).values()].flatMap((ofPool) => {
    const highest = Math.max(...ofPool.map(({ generation }) => generation));
    const current = ofPool.filter(({ generation }) => generation === highest);
    const isWhole = current.every(({ sliceCount }) => current.length >= sliceCount);
    return isWhole ? current.flatMap(({ devices }) => devices) : [];
  });
}

/** Of two classes that give the same resource name, the scheduler takes the newer, and then the first by name. */
function deviceAmounts(devices: readonly Device[], classes: Iterable<DeviceClassRecord>): Amounts {
  const amounts: Record<string, number> = {};
  for (const { name, resource, selects } of [...classes].sort(
    (a, b) => b.createdAt - a.createdAt || byName(a, b),
  )) {
    const { length } = devices.filter((device) =>
      selects?.every(({ field, value }) => device[field] === value),
    );
    amounts[`deviceclass.resource.kubernetes.io/${name}`] = length;
    if (resource) amounts[resource] ??= length;
  }
  return amounts;
}

/** The node with these devices in place of any that it had. An allocatable above zero wins, as in the scheduler. */
export function withDevices(
  node: NodeRecord,
  slices: readonly DeviceSliceRecord[] | undefined,
  classes: Iterable<DeviceClassRecord>,
): NodeRecord {
  if (!slices && !node.reported) return node;
  const { reported = { capacity: node.capacity, allocatable: node.allocatable }, ...rest } = node;
  const served = Object.entries(deviceAmounts(currentDevices(slices ?? []), classes)).filter(
    ([resource, amount]) => amount > 0 && !reported.allocatable[resource],
  );
  if (served.length === 0) return { ...rest, ...reported };
  const added = Object.fromEntries(served);
  return {
    ...rest,
    capacity: { ...reported.capacity, ...added },
    allocatable: { ...reported.allocatable, ...added },
    reported,
  };
}

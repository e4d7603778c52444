// The devices that drivers publish in ResourceSlices.
import type { DeepReadonly, ResourceSlice, SliceDevice } from '../../../crds/kubernetes.js';
import { groupBy, memo } from '../collections.js';
import { byName } from '../metadata.js';
import type { Device } from './device.js';

export interface DeviceSliceRecord {
  readonly name: string;
  /** `noNode`, if its devices belong to no one node. */
  readonly node: string;
  /** As driver/name. */
  readonly pool: string;
  readonly generation: number;
  /** How many slices that generation of the pool has. */
  readonly sliceCount: number;
  readonly devices: readonly Device[];
}

const noNode = '';

function unmodelledIn(device: DeepReadonly<SliceDevice>, node: string): string | undefined {
  if (node === noNode) return 'devices that belong to no one node';
  if (device.consumesCounters?.length) return 'partitionable devices (consumesCounters)';
  if (device.allowMultipleAllocations)
    return 'devices that are shared by capacity (allowMultipleAllocations)';
  return device.bindingConditions?.length ? 'devices with bindingConditions' : undefined;
}

export function readDeviceSlice({ metadata, spec }: DeepReadonly<ResourceSlice>): DeviceSliceRecord {
  const { driver, devices = [], nodeName: node = noNode } = spec;
  const pool = `${driver}/${spec.pool.name}`;
  return {
    name: metadata.name,
    node,
    pool,
    generation: spec.pool.generation ?? 0,
    sliceCount: spec.pool.resourceSliceCount ?? 1,
    devices: devices.map((device, index) => ({
      // A snapshot file of version 1 may have no names.
      id: `${pool}/${device.name ?? `${metadata.name} ${index}`}`,
      driver,
      attributes: device.attributes,
      capacity: device.capacity,
      taints: device.taints
        ?.filter(({ effect }) => effect === 'NoSchedule' || effect === 'NoExecute')
        .map(({ key = '', value, effect }) => ({ key, value, effect })),
      unmodelled: unmodelledIn(device, node),
    })),
  };
}

const noDevices: readonly Device[] = [];
const current = new WeakMap<readonly DeviceSliceRecord[], readonly Device[]>();

/**
 * Only a pool's highest generation counts, and only once it is whole, so that no node opens with half of its devices.
 * The same slices give the same list.
 */
export function currentDevices(slices: readonly DeviceSliceRecord[] | undefined): readonly Device[] {
  if (!slices) return noDevices;
  return memo(current, slices, () =>
    [...groupBy(slices.toSorted(byName), ({ pool }) => pool).values()].flatMap((ofPool) => {
      const highest = Math.max(...ofPool.map(({ generation }) => generation));
      const newest = ofPool.filter(({ generation }) => generation === highest);
      const isWhole = newest.every(({ sliceCount }) => newest.length >= sliceCount);
      return isWhole ? newest.flatMap(({ devices }) => devices) : [];
    }),
  );
}

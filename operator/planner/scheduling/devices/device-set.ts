// The devices of one node, or of one kind of new node, with the answers that have been worked out for them.
import { overruled, type Amounts, type DeviceGroup } from '../../../../crds/index.js';
import type { Cluster } from '../../../snapshot/cluster.js';
import { memo } from '../../../snapshot/collections.js';
import { devicesOf, type Device } from '../../../snapshot/devices/device.js';
import { selectedBy } from '../../../snapshot/devices/selector.js';
import { currentDevices } from '../../../snapshot/devices/slices.js';
import type { NodeRecord } from '../../../snapshot/node.js';
import { allocate, bitOf, type Demand, type DeviceBits, type Wanted } from './allocator.js';

const mostAnswers = 2000;

/** It never changes, so it serves many passes. */
export class DeviceSet {
  readonly devices: readonly Device[];
  readonly #fromPlugins: Amounts;
  readonly #selected = new WeakMap<readonly string[], readonly number[]>();
  readonly #answers = new Map<string, readonly DeviceBits[] | null>();

  /** `fromPlugins` has the extended resources that the node has without DRA. */
  constructor(devices: readonly Device[], fromPlugins: Amounts = {}) {
    this.devices = devices.filter(({ unmodelled }) => !unmodelled);
    this.#fromPlugins = fromPlugins;
  }

  /** The places of the devices for which the selectors hold. One on which they fail is left out. */
  selected(selectors: readonly string[]): readonly number[] {
    return memo(this.#selected, selectors, () =>
      this.devices.flatMap((device, index) => (selectedBy(selectors, device) === true ? index : [])),
    );
  }

  bitsOf(ids: readonly string[]): DeviceBits {
    return this.devices.reduce((bits, { id }, index) => (ids.includes(id) ? bits | bitOf(index) : bits), 0n);
  }

  /** What each demand would use up of the devices that are not `used`. Nothing, if they cannot all be met. */
  allocate(used: DeviceBits, demands: readonly Demand[]): readonly DeviceBits[] | undefined {
    if (this.#answers.size >= mostAnswers) this.#answers.clear();
    let key = used.toString(32);
    for (const { id } of demands) key += ` ${id}`;
    return (
      memo(
        this.#answers,
        key,
        () => allocate(this.devices, used, demands, (it) => this.#servedBy(it)) ?? null,
      ) ?? undefined
    );
  }

  #servedBy({ selectors, resource }: Wanted): readonly number[] | 'not needed' {
    const places = this.selected(selectors);
    // The node's amount of the resource is then all that counts.
    return resource !== undefined && (places.length === 0 || this.#fromPlugins[resource])
      ? 'not needed'
      : places;
  }
}

export const noDevices = new DeviceSet([]);

const expected = new Map<string, DeviceSet>();

/** Equal groups give the same set. */
export function expectedDevices(groups: readonly DeviceGroup[] = []): DeviceSet | undefined {
  if (groups.length === 0) return undefined;
  if (expected.size >= 1000) expected.clear();
  return memo(expected, JSON.stringify(groups), () => new DeviceSet(devicesOf(groups)));
}

const published = new WeakMap<NodeRecord, DeviceSet>();

/** A node's record is replaced whenever its slices change. A driver that has yet to publish has what is `awaited` of it. */
export function devicesOn(
  { deviceSlices }: Cluster,
  node: NodeRecord | undefined,
  awaited?: DeviceSet,
): DeviceSet | undefined {
  const devices = currentDevices(node && deviceSlices.get(node.name));
  if (!node || devices.length === 0) return awaited;
  const { allocatable } = node.reported ?? node;
  if (awaited) return new DeviceSet(overruled(awaited.devices, devices), allocatable);
  return memo(published, node, () => new DeviceSet(devices, allocatable));
}

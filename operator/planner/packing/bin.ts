import type { HostPort } from '../../snapshot/constraints.js';
import { noDevices, type DeviceSet } from '../scheduling/devices/device-set.js';
import { NewNodeDevices, servesAll } from '../scheduling/devices/new-node.js';
import { clashingPort } from '../scheduling/filters/node-ports.js';
import type { TopologyCounter } from '../scheduling/topology-counter.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import type { BinType } from './option-groups.js';
import type { PodGroup } from './pod-queue.js';
import { noColocationRules, isPerNode, type ColocationRules } from './colocation.js';
import type { OptionSet } from '../options/option-set.js';

/** A pod as the packer sees it. */
export interface Item {
  readonly podInfo: PodInfo;
  readonly size: Float64Array;
  /** The options that it may go on. */
  readonly allowed: OptionSet;
  readonly colocation: ColocationRules;
  /** Where it waits, once it is in a queue. */
  podGroup?: PodGroup;
}

/** What every bin of one packing shares. */
export interface BinRules {
  daemonsOf(binType: BinType): readonly ColocationRules[];
  /** The counters that have a pod in some finished bin. A pod with affinity for one may not start a second group. */
  readonly started: Set<TopologyCounter>;
  /** The share of CPU and memory that a node with several pods keeps free. */
  readonly slack: number;
}

/** A proposal for one new node. Only `feasible()` makes it a plan. */
export class Bin {
  readonly items: Item[] = [];
  readonly load: Float64Array;
  readonly allowed = new Set<OptionSet>();
  readonly #rules: BinRules;
  #counts: Map<TopologyCounter, number> | undefined;
  #caps: Map<TopologyCounter, number> | undefined;
  #volumes: Set<string> | undefined;
  #ports: readonly HostPort[] = [];
  #devices: NewNodeDevices | undefined;

  constructor(
    public binType: BinType,
    rules: BinRules,
  ) {
    this.#rules = rules;
    this.load = new Float64Array(binType.room.length);
    for (const daemon of rules.daemonsOf(binType)) this.#join(daemon);
  }

  /** How much of one dimension this many pods may use. Slack applies to CPU and memory, which come first. */
  usable(room: Float64Array, d: number, pods = this.items.length): number {
    return d < 2 && pods > 1 ? room[d]! * (1 - this.#rules.slack) : room[d]!;
  }

  fitsIn(room: Float64Array): boolean {
    for (let d = 0; d < room.length; d++) if (this.load[d]! > this.usable(room, d)) return false;
    return true;
  }

  /** Whether its pods would get their devices from that set too. */
  isServedBy(devices: DeviceSet = noDevices): boolean {
    return (
      !this.#devices ||
      devices === this.#devices.set ||
      servesAll(
        devices,
        this.items.map(({ podInfo }) => podInfo),
      )
    );
  }

  admits({ size, colocation, podInfo }: Item): boolean {
    const { room } = this.binType;
    const pods = this.items.length + 1;
    for (let d = 0; d < size.length; d++)
      if (this.load[d]! + size[d]! > this.usable(room, d, pods)) return false;
    if (podInfo.devices && !this.#currentDevices().admits(podInfo.devices)) return false;
    return colocation === noColocationRules || this.#allowsColocation(colocation, size);
  }

  add(item: Item): void {
    if (item.podInfo.devices) this.#currentDevices().add(item.podInfo.devices);
    this.items.push(item);
    this.allowed.add(item.allowed);
    for (let d = 0; d < item.size.length; d++) this.load[d]! += item.size[d]!;
    if (item.colocation !== noColocationRules) this.#join(item.colocation);
  }

  /** The bin's type may have changed since they were last asked for. */
  #currentDevices(): NewNodeDevices {
    const { devices: set = noDevices } = this.binType.option;
    if (this.#devices?.set === set) return this.#devices;
    this.#devices = new NewNodeDevices(set);
    for (const { podInfo } of this.items) if (podInfo.devices) this.#devices.add(podInfo.devices);
    return this.#devices;
  }

  #allowsColocation(
    { countedBy, caps, needs, ports, sharedVolumes }: ColocationRules,
    size: Float64Array,
  ): boolean {
    for (const counter of countedBy)
      if ((this.#counts?.get(counter) ?? 0) >= (this.#caps?.get(counter) ?? Infinity)) return false;
    for (const [counter, cap] of caps)
      if ((this.#counts?.get(counter) ?? 0) + Number(countedBy.includes(counter)) > cap) return false;
    for (const { counters, mayStart } of needs) {
      if (counters.every((counter) => !isPerNode(counter) || this.#counts?.has(counter))) continue;
      if (!mayStart || counters.some((counter) => counter.total > 0 || this.#rules.started.has(counter)))
        return false;
    }
    if (clashingPort(ports, this.#ports) !== undefined) return false;
    if (sharedVolumes.length === 0) return true;
    const added = sharedVolumes.filter(({ id }) => !this.#volumes?.has(id));
    return added.every(
      ({ dimension: d }) =>
        this.load[d]! + size[d]! + added.filter((v) => v.dimension === d).length <= this.binType.room[d]!,
    );
  }

  #join({ countedBy, caps, ports, sharedVolumes }: ColocationRules): void {
    for (const counter of countedBy)
      (this.#counts ??= new Map()).set(counter, (this.#counts.get(counter) ?? 0) + 1);
    for (const [counter, cap] of caps)
      (this.#caps ??= new Map()).set(counter, Math.min(cap, this.#caps.get(counter) ?? cap));
    if (ports.length > 0) this.#ports = [...this.#ports, ...ports];
    for (const { id, dimension } of sharedVolumes) {
      if (!this.#volumes?.has(id)) this.load[dimension]!++;
      (this.#volumes ??= new Set()).add(id);
    }
  }
}

import { byKey } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import type { Demand } from '../scheduling/devices/allocator.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { isLocalStorage } from '../fleet/local-storage.js';
import type { LaunchOption } from '../scheduling/launch-option.js';

/** Stands for "no limit", and still adds and multiplies as a number does. */
const unlimited = 1e15;

/** The requests that use up devices of one class, whichever alternative is taken. An extended resource has its own dimension. */
const counted = (demands: readonly Demand[]): Demand['requests'] =>
  demands
    .flatMap(({ requests }) => requests)
    .filter((all) =>
      all.every((it) => it.className === all[0]!.className && !it.adminAccess && !it.resource),
    );

/** Lays out as a vector what the pods in hand ask for: resources first, then each CSI driver's volume slots, then the
 * devices of each DeviceClass. Those only guide the search, as a count cannot tell which devices are meant. */
export class Dimensions {
  readonly resources: readonly string[];
  readonly drivers: readonly string[];
  /** The names of the DeviceClasses, each with the selectors of the requests for it. */
  readonly #deviceClasses: readonly (readonly [name: string, selectors: readonly (readonly string[])[]])[];
  readonly #demandIds: string;
  readonly count: number;

  constructor(podInfos: Iterable<PodInfo>) {
    const resources = new Set<string>();
    const drivers = new Set<string>();
    const demands = new Set<Demand>();
    let last: unknown;
    for (const { pod, volumes, devices } of podInfos) {
      if (devices) for (const { demand } of devices.claims) demands.add(demand);
      if (pod.requests !== last)
        for (const name in pod.requests) if (pod.requests[name]! > 0) resources.add(name);
      for (const name in volumes.local) resources.add(name);
      for (const { driver } of volumes.attachments) drivers.add(driver);
      last = pod.requests;
    }
    const basic = ['cpu', 'memory', 'pods'];
    this.resources = [...basic, ...[...resources].filter((name) => !basic.includes(name)).sort()];
    this.drivers = [...drivers].sort();
    this.#deviceClasses = [...groupBy(counted([...demands]).flat(), ({ className }) => className)]
      .sort(byKey)
      .map(([name, all]) => [name, all.map(({ selectors }) => selectors)]);
    this.#demandIds = [...demands]
      .map(({ id }) => id)
      .sort()
      .join();
    this.count = this.resources.length + this.drivers.length + this.#deviceClasses.length;
  }

  get id(): string {
    return `${this.resources.join()} ${this.drivers.join()} ${this.#demandIds}`;
  }

  ofDriver(driver: string): number {
    return this.resources.length + this.drivers.indexOf(driver);
  }

  /** Leaves out shared volumes and claims, which cost a node the same however many of its pods use them. */
  sizeOf({ pod, volumes, devices }: PodInfo): Float64Array {
    const size = new Float64Array(this.count);
    this.resources.forEach((name, d) => (size[d] = pod.requests[name] ?? volumes.local[name] ?? 0));
    for (const attachment of volumes.attachments)
      if (!volumes.shared.includes(attachment)) size[this.ofDriver(attachment.driver)]!++;
    const first = this.count - this.#deviceClasses.length;
    for (const alternatives of counted(devices?.claims.flatMap((it) => (it.isShared ? [] : it.demand)) ?? []))
      size[first + this.#deviceClasses.findIndex(([name]) => name === alternatives[0]!.className)]! +=
        Math.min(...alternatives.map(({ count }) => (count === 'All' ? 1 : count)));
    return size;
  }

  roomOf({ room, volumeLimits, devices }: LaunchOption): Float64Array {
    const vector = new Float64Array(this.count);
    // Storage that is not the node's own sets it no limit.
    this.resources.forEach(
      (name, d) => (vector[d] = Math.max(0, room[name] ?? (isLocalStorage(name) ? unlimited : 0))),
    );
    this.drivers.forEach(
      (driver, d) =>
        (vector[this.resources.length + d] = Math.min(unlimited, volumeLimits[driver] ?? unlimited)),
    );
    const first = this.count - this.#deviceClasses.length;
    this.#deviceClasses.forEach(
      ([, all], d) =>
        (vector[first + d] = devices
          ? new Set(all.flatMap((selectors) => devices.selected(selectors))).size
          : 0),
    );
    return vector;
  }
}

import type { PodInfo } from '../scheduling/pod-info.js';
import { isLocalStorage } from '../fleet/local-storage.js';
import type { LaunchOption } from '../scheduling/launch-option.js';

/** Stands for "no limit", and still adds and multiplies as a number does. */
const unlimited = 1e15;

/** Lays out as a vector what the pods in hand ask for: resources first, then each CSI driver's volume slots. */
export class Dimensions {
  readonly resources: readonly string[];
  readonly drivers: readonly string[];
  readonly count: number;

  constructor(podInfos: Iterable<PodInfo>) {
    const resources = new Set<string>();
    const drivers = new Set<string>();
    let last: unknown;
    for (const { pod, volumes } of podInfos) {
      if (pod.requests !== last)
        for (const name in pod.requests) if (pod.requests[name]! > 0) resources.add(name);
      for (const name in volumes.local) resources.add(name);
      for (const { driver } of volumes.attachments) drivers.add(driver);
      last = pod.requests;
    }
    const basic = ['cpu', 'memory', 'pods'];
    this.resources = [...basic, ...[...resources].filter((name) => !basic.includes(name)).sort()];
    this.drivers = [...drivers].sort();
    this.count = this.resources.length + this.drivers.length;
  }

  get id(): string {
    return `${this.resources.join()} ${this.drivers.join()}`;
  }

  ofDriver(driver: string): number {
    return this.resources.length + this.drivers.indexOf(driver);
  }

  /** Leaves out shared volumes, which cost a node one slot however many of its pods use them. */
  sizeOf({ pod, volumes }: PodInfo): Float64Array {
    const size = new Float64Array(this.count);
    this.resources.forEach((name, d) => (size[d] = pod.requests[name] ?? volumes.local[name] ?? 0));
    for (const attachment of volumes.attachments)
      if (!volumes.shared.includes(attachment)) size[this.ofDriver(attachment.driver)]!++;
    return size;
  }

  roomOf({ room, volumeLimits }: LaunchOption): Float64Array {
    const vector = new Float64Array(this.count);
    // Storage that is not the node's own sets it no limit.
    this.resources.forEach(
      (name, d) => (vector[d] = Math.max(0, room[name] ?? (isLocalStorage(name) ? unlimited : 0))),
    );
    this.drivers.forEach(
      (driver, d) =>
        (vector[this.resources.length + d] = Math.min(unlimited, volumeLimits[driver] ?? unlimited)),
    );
    return vector;
  }
}

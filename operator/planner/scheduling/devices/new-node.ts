import type { DeviceBits } from './allocator.js';
import { noDevices, type DeviceSet } from './device-set.js';
import type { ClaimNeed, DeviceNeeds } from './needs.js';

/** The devices of an empty node, as pods are added to it one by one. */
export class NewNodeDevices {
  #used: DeviceBits = 0n;
  readonly #shared: string[] = [];

  constructor(readonly set: DeviceSet = noDevices) {}

  admits({ claims }: DeviceNeeds): boolean {
    return this.#allocate(claims) !== undefined;
  }

  /** Returns whether there was room. */
  add({ claims }: DeviceNeeds): boolean {
    const given = this.#allocate(claims);
    for (const bits of given ?? []) this.#used |= bits;
    for (const { key, isShared } of claims) if (isShared) this.#shared.push(key);
    return given !== undefined;
  }

  #allocate(claims: readonly ClaimNeed[]): readonly DeviceBits[] | undefined {
    const fresh = this.#shared.length > 0 ? claims.filter(({ key }) => !this.#shared.includes(key)) : claims;
    return this.set.allocate(
      this.#used,
      fresh.map(({ demand }) => demand),
    );
  }
}

/** Whether an empty node with these devices has them for all of the pods. */
export function servesAll(
  set: DeviceSet | undefined,
  podInfos: readonly { readonly devices?: DeviceNeeds }[],
): boolean {
  let node: NewNodeDevices | undefined;
  return podInfos.every(({ devices }) => !devices || (node ??= new NewNodeDevices(set)).add(devices));
}

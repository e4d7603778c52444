// Which claim holds which devices, as one pass changes that. A claim lets go of its devices with its last pod.
import type { Cluster } from '../../../snapshot/cluster.js';
import { groupBy, memo } from '../../../snapshot/collections.js';
import type { DeviceClaimRecord } from '../../../snapshot/devices/claims.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import type { NodeInfo } from '../node-info.js';
import type { DeviceBits } from './allocator.js';
import { noDevices, type DeviceSet } from './device-set.js';
import type { ClaimNeed, DeviceNeeds } from './needs.js';

interface Holding {
  readonly node: string;
  readonly bits: DeviceBits;
  readonly pods: number;
}

interface Surroundings {
  readonly cluster: Cluster;
  nodeInfo(name: string): NodeInfo | undefined;
  needsOf(pod: PodRecord): DeviceNeeds | undefined;
}

type Undo = () => void;

/** A node's claims are read when it is first asked about. */
export class DeviceLedger {
  readonly #around: Surroundings;
  /** By node. */
  readonly #used = new Map<string, { bits: DeviceBits }>();
  /** By claim. */
  readonly #holdings = new Map<string, Holding | undefined>();
  #allocated: Map<string | undefined, [string, DeviceClaimRecord][]> | undefined;

  constructor(around: Surroundings) {
    this.#around = around;
  }

  /** The first of the claims that has its devices on another node. */
  heldElsewhere({ claims }: DeviceNeeds, node: string): { claim: string; node: string } | undefined {
    for (const { key } of claims) {
      const holding = this.#holdingOf(key);
      if (holding && holding.node !== node) return { claim: key, node: holding.node };
    }
    return undefined;
  }

  hasRoom({ claims }: DeviceNeeds, { name, devices = noDevices }: NodeInfo): boolean {
    const { bits } = this.#on(name);
    return (
      devices.allocate(
        bits,
        this.#unallocated(claims).map(({ demand }) => demand),
      ) !== undefined
    );
  }

  take({ claims }: DeviceNeeds, node: string, devices: DeviceSet = noDevices): Undo {
    const { bits } = this.#on(node);
    const fresh = this.#unallocated(claims);
    const given = devices.allocate(
      bits,
      fresh.map(({ demand }) => demand),
    );
    return this.#change(node, claims, (need, holding) =>
      holding
        ? { ...holding, pods: holding.pods + 1 }
        : { node, bits: given?.[fresh.indexOf(need)] ?? 0n, pods: 1 },
    );
  }

  release({ claims }: DeviceNeeds, node: string): Undo {
    return this.#change(node, claims, (_, holding) =>
      holding && holding.pods > 1 ? { ...holding, pods: holding.pods - 1 } : undefined,
    );
  }

  #change(
    node: string,
    claims: readonly ClaimNeed[],
    next: (need: ClaimNeed, holding?: Holding) => Holding | undefined,
  ): Undo {
    const used = this.#on(node);
    const { bits } = used;
    const before = claims.map(({ key }) => this.#holdings.get(key));
    claims.forEach((need, index) => {
      if (before[index] && before[index].node !== node) return;
      const holding = next(need, before[index]);
      used.bits = (used.bits & ~(before[index]?.bits ?? 0n)) | (holding?.bits ?? 0n);
      this.#holdings.set(need.key, holding);
    });
    return () => {
      used.bits = bits;
      claims.forEach(({ key }, index) => this.#holdings.set(key, before[index]));
    };
  }

  #unallocated(claims: readonly ClaimNeed[]): ClaimNeed[] {
    return claims.filter(({ key }) => !this.#holdingOf(key));
  }

  #holdingOf(key: string): Holding | undefined {
    if (!this.#holdings.has(key)) {
      const { deviceClaims, pods } = this.#around.cluster;
      this.#holdings.set(key, undefined);
      const node =
        deviceClaims.get(key)?.allocation?.node ?? [...pods.claiming(key)].find((it) => it.node)?.node;
      if (node !== undefined) this.#on(node);
    }
    return this.#holdings.get(key);
  }

  /** A bound pod whose claim shows no allocation has devices all the same, as where that claim's news is late. */
  #on(node: string): { bits: DeviceBits } {
    const known = this.#used.get(node);
    if (known) return known;
    const { cluster } = this.#around;
    const used = memo(this.#used, node, () => ({ bits: 0n }));
    const devices = this.#around.nodeInfo(node)?.devices ?? noDevices;
    this.#allocated ??= groupBy(cluster.deviceClaims, ([, { allocation }]) => allocation?.node);
    for (const [key, { allocation }] of this.#allocated.get(node) ?? []) {
      const bits = devices.bitsOf(allocation!.devices);
      used.bits |= bits;
      this.#holdings.set(key, { node, bits, pods: 0 });
    }
    for (const pod of cluster.pods.on(node)) {
      const needs = this.#around.needsOf(pod);
      if (needs) this.take(needs, node, devices);
    }
    return used;
  }
}

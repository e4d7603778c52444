// Scheduling answers one question as kube-scheduler would: may this pod go on that node? `filters/` has the rules, one
// file for each of its plugins. They read the state below, which holds every node with its pods, and on which a pass
// tries placements and takes them back. Nothing here chooses between nodes, beyond the first fit in `first-fit.ts`.
import type { Cluster } from '../../snapshot/cluster.js';
import type { Daemon } from '../../snapshot/daemon.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { matches, matchesAny } from '../../snapshot/selectors.js';
import type { Attachment, CapacityRecord } from '../../snapshot/storage.js';
import { memo, sum } from '../../snapshot/collections.js';
import { DeviceLedger } from './devices/ledger.js';
import { PodInfos, type PodInfo } from './pod-info.js';
import { localStorageName } from '../fleet/local-storage.js';
import type { NodeInfo } from './node-info.js';
import { Topology } from './topology.js';

/** How many pods use each volume, by driver and then id. */
type Attached = Map<string, Map<string, number>>;

/** Bytes, by the CSIStorageCapacity that they come from. */
type Storage = ReadonlyMap<CapacityRecord, number>;

export interface Placed {
  readonly podInfo: PodInfo;
  readonly nodeInfo: NodeInfo;
  /** The existing volumes that its waiting claims take, by claim. */
  readonly volumes?: Readonly<Record<string, string>>;
}

/** The cluster as one planning pass changes it. Every change can be undone, and the Cluster's objects are never changed. */
export class SchedulingState {
  readonly nodeInfos = new Set<NodeInfo>();
  readonly podInfos: PodInfos;
  readonly topology: Topology;
  readonly devices: DeviceLedger;
  /** In the order in which they were made. */
  readonly placements: Placed[] = [];
  /** The nodes that this pass plans. */
  readonly planned: NodeInfo[] = [];
  readonly #byName = new Map<string, NodeInfo>();
  readonly #attached = new Map<NodeInfo, Attached>();
  readonly #takenVolumes = new Set<string>();
  /** What the scratch volumes of each placed pod take. */
  readonly #takenStorage = new Map<PodInfo, Storage>();
  readonly #journal: (() => void)[] = [];
  #named = 0;

  constructor(
    readonly cluster: Cluster,
    nodeInfos: readonly NodeInfo[],
    daemons: readonly Daemon[],
  ) {
    this.podInfos = new PodInfos(cluster);
    this.topology = new Topology(cluster, this);
    this.devices = new DeviceLedger({
      cluster,
      nodeInfo: (name) => this.nodeInfo(name),
      needsOf: (pod) => this.podInfos.devices.of(pod),
    });
    for (const { pod } of daemons) {
      // Has the index note the label keys that the daemon's terms select on, so that pod classes differ by them.
      cluster.pods.antiAffinityIds(pod.constraints);
      this.topology.expectDaemon(pod);
    }
    for (const nodeInfo of nodeInfos) {
      this.nodeInfos.add(nodeInfo);
      this.#byName.set(nodeInfo.name, nodeInfo);
    }
  }

  /** A node or a claim in flight. */
  nodeInfo(name: string): NodeInfo | undefined {
    return this.#byName.get(name);
  }

  /** For a planned node. No name comes twice, or two nodes would be one hostname domain. */
  freshName(): string {
    return `planned ${this.#named++}`;
  }

  nodeInfoOf(pod: PodRecord): NodeInfo | undefined {
    const moved = this.podInfos.known(pod)?.movedTo;
    return moved === undefined
      ? pod.node === undefined
        ? undefined
        : this.#byName.get(pod.node)
      : (moved ?? undefined);
  }

  podsOn(nodeInfo: NodeInfo): PodRecord[] {
    const bound = nodeInfo.option ? [] : this.cluster.pods.on(nodeInfo.name);
    return [...new Set([...bound, ...nodeInfo.placed])].filter((pod) => this.nodeInfoOf(pod) === nodeInfo);
  }

  /** A point to `undo` to. */
  mark(): number {
    return this.#journal.length;
  }

  /** Takes back every change made since the mark. */
  undo(mark: number): void {
    while (this.#journal.length > mark) this.#journal.pop()!();
  }

  add(nodeInfo: NodeInfo): void {
    const planned = nodeInfo.kind === 'planned';
    this.nodeInfos.add(nodeInfo);
    if (planned) this.planned.push(nodeInfo);
    this.#countNode(nodeInfo, 1);
    this.#journal.push(() => {
      this.#countNode(nodeInfo, -1);
      if (planned) this.planned.pop();
      this.nodeInfos.delete(nodeInfo);
      this.#attached.delete(nodeInfo);
    });
  }

  /** Empties a node that is to go, and narrows the topology domains that it stands for. */
  retire(nodeInfo: NodeInfo, presence: NodeInfo['presence']): void {
    for (const pod of this.podsOn(nodeInfo)) this.lift(pod);
    const before = nodeInfo.presence;
    const become = (next: NodeInfo['presence']): void => {
      this.#countNode(nodeInfo, -1);
      nodeInfo.presence = next;
      this.#countNode(nodeInfo, 1);
    };
    become(presence);
    this.#journal.push(() => become(before));
  }

  /** Puts the pod on the node without asking whether it may go there. */
  place(podInfo: PodInfo, nodeInfo: NodeInfo): void {
    const { pod } = podInfo;
    const volumes = podInfo.volumes.choices.length > 0 ? this.chooseVolumes(podInfo, nodeInfo) : undefined;
    const taken = Object.values(volumes ?? {});
    for (const volume of taken) this.#takenVolumes.add(volume);
    const restore = this.#move(
      podInfo,
      nodeInfo,
      this.podInfos.volumes.onceBound(podInfo.volumes, volumes),
      1,
    );
    if (podInfo.volumes.scratch.length > 0) this.#setStorage(podInfo, this.storageFor(podInfo, nodeInfo));
    if (podInfo.devices)
      this.#journal.push(this.devices.take(podInfo.devices, nodeInfo.name, nodeInfo.devices));
    nodeInfo.placed.push(pod);
    this.placements.push({ podInfo, nodeInfo, volumes });
    this.#journal.push(() => {
      this.placements.pop();
      nodeInfo.placed.pop();
      restore();
      for (const volume of taken) this.#takenVolumes.delete(volume);
    });
  }

  /** Takes the pod off its node, so that it is judged without its old self. */
  lift(pod: PodRecord): void {
    const nodeInfo = this.nodeInfoOf(pod);
    if (!nodeInfo) return;
    const podInfo = this.podInfos.of(pod);
    if (podInfo.volumes.scratch.length > 0) this.#setStorage(podInfo);
    if (podInfo.devices) this.#journal.push(this.devices.release(podInfo.devices, nodeInfo.name));
    this.#journal.push(
      this.#move(
        podInfo,
        nodeInfo,
        podInfo.movedTo ? podInfo.volumes.attachments : this.podInfos.volumes.held(pod),
        -1,
      ),
    );
  }

  /** The free volumes that the pod's waiting claims would take on this node. Nothing, if a claim gets none. */
  chooseVolumes({ volumes }: PodInfo, nodeInfo: NodeInfo): Record<string, string> | undefined {
    const chosen: Record<string, string> = {};
    const reaches = (terms: Parameters<typeof matchesAny>[0]): boolean =>
      matchesAny(terms, nodeInfo.labels, nodeInfo.name);
    for (const { volumeClaim, freeVolumes, provision } of volumes.choices.toSorted(
      (a, b) => a.freeVolumes[0]!.size - b.freeVolumes[0]!.size,
    )) {
      if (
        volumes.oneNode.includes(volumeClaim) &&
        nodeInfo.placed.some((pod) => pod.volumes.some((volume) => volume.volumeClaim === volumeClaim))
      )
        continue;
      const volume = freeVolumes.find(
        ({ name, topology }) =>
          !this.#takenVolumes.has(name) && !Object.values(chosen).includes(name) && topology.every(reaches),
      );
      if (volume) chosen[volumeClaim] = volume.name;
      else if (!provision?.every(reaches)) return undefined;
    }
    return chosen;
  }

  /** The bytes that the pod's scratch volumes would take of each capacity, on this node. Nothing, if one does not fit. */
  storageFor({ volumes }: PodInfo, nodeInfo: NodeInfo): Storage | undefined {
    const own = new Map<CapacityRecord, number>();
    const takenOf = (capacity: CapacityRecord): number =>
      sum([own, ...this.#takenStorage.values()], (storage) => storage.get(capacity) ?? 0);
    for (const { className, size } of volumes.scratch) {
      if (localStorageName(className) in nodeInfo.free) continue;
      const capacity = [...this.cluster.capacities.values()].find(
        (it) =>
          it.className === className &&
          it.nodes &&
          matches(it.nodes, nodeInfo.labels) &&
          takenOf(it) + size <= it.total,
      );
      if (!capacity) return undefined;
      own.set(capacity, (own.get(capacity) ?? 0) + size);
    }
    return own;
  }

  #setStorage(podInfo: PodInfo, storage: Storage = new Map()): void {
    const before = this.#takenStorage.get(podInfo);
    this.#takenStorage.set(podInfo, storage);
    this.#journal.push(() =>
      before ? this.#takenStorage.set(podInfo, before) : this.#takenStorage.delete(podInfo),
    );
  }

  /** The volumes that count against the node's attach limits. */
  attached(nodeInfo: NodeInfo): Attached {
    return memo(this.#attached, nodeInfo, () => {
      const attached: Attached = new Map();
      if (nodeInfo.option) return attached;
      const { volumes } = this.podInfos;
      attach(attached, volumes.attachedTo(nodeInfo.name), 1);
      for (const pod of this.cluster.pods.on(nodeInfo.name)) attach(attached, volumes.held(pod), 1);
      return attached;
    });
  }

  #countNode(nodeInfo: NodeInfo, change: number): void {
    this.topology.countNode(nodeInfo, change);
    for (const daemon of nodeInfo.daemons)
      this.topology.countPod(daemon, this.podInfos.of(daemon).class, nodeInfo, change);
  }

  /** Puts the pod on the node or takes it off. Returns a function that undoes this. */
  #move(
    podInfo: PodInfo,
    nodeInfo: NodeInfo,
    attachments: readonly Attachment[],
    direction: 1 | -1,
  ): () => void {
    const { ports } = nodeInfo;
    const { movedTo } = podInfo;
    const own = podInfo.pod.constraints.ports;
    this.#charge(podInfo, nodeInfo, attachments, direction);
    if (own.length > 0)
      nodeInfo.ports = direction > 0 ? [...ports, ...own] : ports.filter((port) => !own.includes(port));
    podInfo.movedTo = direction > 0 ? nodeInfo : null;
    return () => {
      this.#charge(podInfo, nodeInfo, attachments, -direction);
      nodeInfo.ports = ports;
      podInfo.movedTo = movedTo;
    };
  }

  #charge(
    { pod, class: podClass, volumes }: PodInfo,
    nodeInfo: NodeInfo,
    attachments: readonly Attachment[],
    change: number,
  ): void {
    addAmounts(nodeInfo.free, pod.requests, -change);
    for (const name in volumes.local)
      if (name in nodeInfo.free) nodeInfo.free[name]! -= change * volumes.local[name]!;
    if (attachments.length > 0) attach(this.attached(nodeInfo), attachments, change);
    this.topology.countPod(pod, podClass, nodeInfo, change);
  }
}

function attach(attached: Attached, attachments: readonly Attachment[], change: number): void {
  for (const { driver, id } of attachments) {
    const users = memo(attached, driver, () => new Map<string, number>());
    const count = (users.get(id) ?? 0) + change;
    if (count > 0) users.set(id, count);
    else users.delete(id);
  }
}

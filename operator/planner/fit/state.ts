import type { Cluster } from '../../snapshot/cluster.js';
import type { Daemon } from '../../snapshot/daemon.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { matchesAny } from '../../snapshot/selectors.js';
import type { Attachment } from '../../snapshot/storage.js';
import { memo } from '../memo.js';
import { Demands, type Demand } from './demand.js';
import type { Host } from './host.js';
import { Topology } from './topology.js';

/** How many pods use each volume, by driver and then id. */
type Attached = Map<string, Map<string, number>>;

export interface Placed {
  readonly demand: Demand;
  readonly host: Host;
  /** The existing volumes that its waiting claims take, by claim. */
  readonly volumes?: Readonly<Record<string, string>>;
}

/** The cluster as one planning pass changes it. Every change can be undone, and the Cluster itself is never touched. */
export class State {
  readonly hosts = new Set<Host>();
  readonly demands: Demands;
  readonly topology: Topology;
  /** In the order in which they were made. */
  readonly placements: Placed[] = [];
  /** The nodes that this pass plans. */
  readonly planned: Host[] = [];
  readonly #byName = new Map<string, Host>();
  readonly #attached = new Map<Host, Attached>();
  readonly #takenVolumes = new Set<string>();
  readonly #journal: (() => void)[] = [];
  #named = 0;

  constructor(
    readonly cluster: Cluster,
    hosts: readonly Host[],
    daemons: readonly Daemon[],
  ) {
    this.demands = new Demands(cluster);
    this.topology = new Topology(cluster, this);
    for (const { pod } of daemons) {
      cluster.pods.antiAffinityIds(pod.constraints);
      this.topology.expectDaemon(pod);
    }
    for (const host of hosts) {
      this.hosts.add(host);
      this.#byName.set(host.name, host);
    }
  }

  /** A node or a claim in flight. */
  host(name: string): Host | undefined {
    return this.#byName.get(name);
  }

  /** For a planned node. No name comes twice, or two nodes would be one hostname domain. */
  freshName(): string {
    return `planned ${this.#named++}`;
  }

  hostOf(pod: PodRecord): Host | undefined {
    const moved = this.demands.known(pod)?.movedTo;
    return moved === undefined
      ? pod.node === undefined
        ? undefined
        : this.#byName.get(pod.node)
      : (moved ?? undefined);
  }

  podsOn(host: Host): PodRecord[] {
    const bound = host.option ? [] : this.cluster.pods.on(host.name);
    return [...new Set([...bound, ...host.placed])].filter((pod) => this.hostOf(pod) === host);
  }

  mark(): number {
    return this.#journal.length;
  }

  /** Takes back every change made since the mark. */
  undo(mark: number): void {
    while (this.#journal.length > mark) this.#journal.pop()!();
  }

  add(host: Host): void {
    const planned = host.kind === 'planned';
    this.hosts.add(host);
    if (planned) this.planned.push(host);
    this.#countHost(host, 1);
    this.#journal.push(() => {
      this.#countHost(host, -1);
      if (planned) this.planned.pop();
      this.hosts.delete(host);
      this.#attached.delete(host);
    });
  }

  /** Empties a host that is to go, and narrows the topology domains that it stands for. */
  retire(host: Host, presence: Host['presence']): void {
    for (const pod of this.podsOn(host)) this.lift(pod);
    const before = host.presence;
    const become = (next: Host['presence']): void => {
      this.#countHost(host, -1);
      host.presence = next;
      this.#countHost(host, 1);
    };
    become(presence);
    this.#journal.push(() => become(before));
  }

  /** Puts the pod on the host without asking whether it may go there. */
  place(demand: Demand, host: Host): void {
    const { pod } = demand;
    const volumes = demand.volumes.choices.length > 0 ? this.chooseVolumes(demand, host) : undefined;
    const taken = Object.values(volumes ?? {});
    for (const volume of taken) this.#takenVolumes.add(volume);
    const restore = this.#move(demand, host, this.demands.volumes.onceBound(demand.volumes, volumes), 1);
    host.placed.push(pod);
    this.placements.push({ demand, host, volumes });
    this.#journal.push(() => {
      this.placements.pop();
      host.placed.pop();
      restore();
      for (const volume of taken) this.#takenVolumes.delete(volume);
    });
  }

  /** Takes the pod off its host, so that it is judged without its old self. */
  lift(pod: PodRecord): void {
    const host = this.hostOf(pod);
    if (!host) return;
    const demand = this.demands.of(pod);
    this.#journal.push(
      this.#move(
        demand,
        host,
        demand.movedTo ? demand.volumes.attachments : this.demands.volumes.held(pod),
        -1,
      ),
    );
  }

  /** The free volumes that the pod's waiting claims would take on this host. Nothing, if a claim gets none. */
  chooseVolumes({ volumes }: Demand, host: Host): Record<string, string> | undefined {
    const chosen: Record<string, string> = {};
    const reaches = (terms: Parameters<typeof matchesAny>[0]): boolean =>
      matchesAny(terms, host.labels, host.name);
    for (const { claim, candidates, provision } of volumes.choices.toSorted(
      (a, b) => a.candidates[0]!.size - b.candidates[0]!.size,
    )) {
      if (
        volumes.oneNode.includes(claim) &&
        host.placed.some((pod) => pod.volumes.some((volume) => volume.claim === claim))
      )
        continue;
      const volume = candidates.find(
        ({ name, topology }) =>
          !this.#takenVolumes.has(name) && !Object.values(chosen).includes(name) && topology.every(reaches),
      );
      if (volume) chosen[claim] = volume.name;
      else if (!provision?.every(reaches)) return undefined;
    }
    return chosen;
  }

  attached(host: Host): Attached {
    return memo(this.#attached, host, () => {
      const attached: Attached = new Map();
      if (host.option) return attached;
      const { volumes } = this.demands;
      attach(attached, volumes.attachedTo(host.name), 1);
      for (const pod of this.cluster.pods.on(host.name)) attach(attached, volumes.held(pod), 1);
      return attached;
    });
  }

  #countHost(host: Host, change: number): void {
    this.topology.countHost(host, change);
    for (const daemon of host.daemons)
      this.topology.countPod(daemon, this.demands.of(daemon).class, host, change);
  }

  /** Returns the way back. */
  #move(demand: Demand, host: Host, attachments: readonly Attachment[], direction: 1 | -1): () => void {
    const { ports } = host;
    const { movedTo } = demand;
    const own = demand.pod.constraints.ports;
    this.#charge(demand, host, attachments, direction);
    if (own.length > 0)
      host.ports = direction > 0 ? [...ports, ...own] : ports.filter((port) => !own.includes(port));
    demand.movedTo = direction > 0 ? host : null;
    return () => {
      this.#charge(demand, host, attachments, -direction);
      host.ports = ports;
      demand.movedTo = movedTo;
    };
  }

  #charge(
    { pod, class: podClass }: Demand,
    host: Host,
    attachments: readonly Attachment[],
    change: number,
  ): void {
    addAmounts(host.free, pod.requests, -change);
    if (attachments.length > 0) attach(this.attached(host), attachments, change);
    this.topology.countPod(pod, podClass, host, change);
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

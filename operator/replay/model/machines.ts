// The cloud, and the Nodes that its machines register.
import {
  formatAmounts,
  labels,
  type Amounts,
  type Catalog,
  type ClaimStatus,
  type InstanceType,
  type Offering,
} from '../../../crds/index.js';
import type { LaunchRequest } from '../../cloud/cloud.js';
import { listedDevices, machineShape, offeringLabels, sliceSpecsOf } from '../../cloud/planning/index.js';
import { typeNamed, zoneKeysOf } from '../../planner/index.js';
import { timestamp, type Objects, type Stored } from './objects.js';
import type { Actor } from './reconciler.js';
import type { Store } from './store.js';

export interface Machine {
  readonly node: string;
  readonly claim: string;
  readonly pool: string;
  readonly offering: Offering;
  readonly request: LaunchRequest;
  readonly providerID: string;
  /** When it was launched. */
  readonly at: number;
  readonly joinsAt: number;
  hasJoined?: true;
}

const nodeNameOf = (claim: string): string => claim.replace(/-claim$/, '');

/** Every launch gets its first offering. Its node joins Ready, with all that its template promises. */
export class Machines implements Actor {
  images: LaunchRequest['images'] = {};
  onLaunch: (machine: Machine) => void = () => undefined;
  onEnd: (machine: Machine) => void = () => undefined;
  readonly #running = new Map<string, Machine>();
  readonly #slices = new Map<string, Stored[]>();

  constructor(
    protected readonly store: Store,
    protected readonly catalog: Catalog,
    /** From its launch until its node joins. */
    public bootSeconds: (machine: Omit<Machine, 'joinsAt'>) => number,
  ) {}

  get running(): Machine[] {
    return [...this.#running.values()];
  }

  find(claim: string): Machine | undefined {
    return this.#running.get(nodeNameOf(claim));
  }

  /** Returns the claim's new status, if the cloud answers. */
  launch(claim: Objects['NodeClaim'], request: LaunchRequest): ClaimStatus | undefined {
    const { name } = claim.metadata;
    const [node, offering, at] = [nodeNameOf(name), request.offerings[0]!, this.store.now];
    const providerID = `model://${node}`;
    const machine = { node, claim: name, pool: claim.spec.pool, offering, request, providerID, at };
    const booting = { ...machine, joinsAt: at + this.bootSeconds(machine) * 1000 };
    this.#running.set(node, booting);
    this.onLaunch(booting);
    return { ...offering, providerID };
  }

  terminate(claim: string): void {
    const machine = this.find(claim);
    if (!machine) return;
    this.#running.delete(machine.node);
    for (const slice of this.#slices.get(machine.node) ?? []) this.store.delete(slice);
    this.#slices.delete(machine.node);
    this.onEnd(machine);
  }

  act(): void {
    for (const machine of this.#running.values()) {
      if (machine.hasJoined || !this.store.reached(machine.joinsAt)) continue;
      machine.hasJoined = true;
      this.store.create(this.nodeOf(machine));
      this.#registerDrivers(machine);
      this.publishDevices(machine);
      this.#becomeReady(machine);
    }
  }

  /** As its kubelet registers it. `shortfall` changes what it reports as allocatable. */
  protected nodeOf(machine: Machine, shortfall = (allocatable: Amounts) => allocatable): Objects['Node'] {
    const { node: name, offering, request, providerID } = machine;
    const type = this.#typeOf(machine);
    const { capacity, allocatable } = machineShape(type, request.template);
    return {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: {
        name,
        labels: {
          ...offeringLabels(type, offering, request.template),
          ...request.labels,
          [labels.hostname]: name,
        },
      },
      spec: { providerID, taints: request.taints },
      status: { capacity: formatAmounts(capacity), allocatable: formatAmounts(shortfall(allocatable)) },
    };
  }

  /** Its DRA drivers count as installed if the cluster has a DeviceClass. */
  protected publishDevices(
    machine: Machine,
    groups = listedDevices(this.#typeOf(machine), machine.request.template.planning),
  ): void {
    if (this.store.cluster.deviceClasses.size === 0) return;
    const slices = sliceSpecsOf(machine.node, groups).map((spec, index) =>
      this.store.create({
        apiVersion: 'resource.k8s.io/v1',
        kind: 'ResourceSlice',
        metadata: { name: `${machine.node}-${index}` },
        spec,
      }),
    );
    this.#slices.set(machine.node, slices);
  }

  #typeOf({ offering }: Machine): InstanceType {
    return typeNamed(this.catalog, offering.instanceType)!;
  }

  #registerDrivers(machine: Machine): void {
    const { volumeLimits } = machineShape(this.#typeOf(machine), machine.request.template);
    const drivers = Object.entries(volumeLimits).map(([name, count]) => ({ name, allocatable: { count } }));
    const metadata = { name: machine.node };
    this.store.create({ apiVersion: 'storage.k8s.io/v1', kind: 'CSINode', metadata, spec: { drivers } });
  }

  /** With what its daemons do as they start: they add their labels, and lift the startup taints. */
  #becomeReady({ node: name, claim, offering, request }: Machine): void {
    const { store } = this;
    const { revision = '' } = store.get('NodeClaim', claim)!.spec;
    const { startupTaints } = store.cluster.revisions.get(revision)!.blueprint;
    const node = store.get('Node', name)!;
    const zones = Object.fromEntries(zoneKeysOf(store.cluster).map((key) => [key, offering.zone]));
    store.patch(node, {
      metadata: { labels: { ...zones, ...request.template.planning.labels } },
      spec: { taints: request.taints.filter((taint) => !startupTaints.some((it) => it === taint)) },
      status: { conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: timestamp(store.now) }] },
    });
  }
}

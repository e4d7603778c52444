// The cloud, and what its machines' kubelets report.
import { formatAmounts, labels, offeringKey } from '../../../crds/index.js';
import { machineShape, offeringLabels } from '../../../operator/cloud/planning/index.js';
import { timestamp } from './store.js';

const notReady = 'node.kubernetes.io/not-ready';
const second = 1000;

/**
 * Faults: Rejected, Unanswered, NeverJoins, NotReady, FailsLater (two minutes after joining), HalfMemory, NoGpu,
 * NoDriver, TaintStays and DiskFills (15 seconds after it is Ready). pod-status.ts has those that only pods feel.
 */
export class Machines {
  /** Every machine ever launched, each with its `node` name, `claim`, `pool`, `reason`, `offering` and `at`. */
  launched = [];
  images = { amd64: 'image-1' };
  /** The attach limits of the CSI drivers that register on each node. */
  drivers = {};
  isSoldOut = () => false;
  bootSeconds = () => 40;
  /** A fault that does not come from the template. Gets the claim. */
  faultFor = () => undefined;
  #running = new Map();

  constructor(
    private store,
    private catalog,
  ) {}

  get running() {
    return [...this.#running.values()];
  }

  faultOf(node) {
    return this.#running.get(node)?.fault;
  }

  /** Returns the claim's new status, if the cloud answers. */
  launch(claim, request) {
    const fault = this.faultFor(claim) ?? /fault: (\w+)/.exec(request.template.userData)?.[1];
    if (fault === 'Unanswered') return undefined;
    if (fault === 'Rejected') return { failure: { reason: 'TemplateRejected', message: 'no such image' } };
    const offering = request.offerings.find((each) => !this.isSoldOut(each));
    const tried = request.offerings
      .slice(0, offering && request.offerings.indexOf(offering))
      .map(offeringKey);
    const soldOut = tried.length > 0 ? tried : undefined;
    if (!offering) return { soldOut, failure: { reason: 'SoldOut', message: 'no capacity' } };

    const { name } = claim.metadata;
    const { pool, reason, revision, replaces = [] } = claim.spec;
    const node = name.replace(/-claim$/, '');
    const machine = { node, claim: name, pool, reason, revision, replaces, offering, request, fault };
    Object.assign(machine, { at: this.store.now, providerID: `world://${node}` });
    machine.joinsAt = machine.at + this.bootSeconds(machine) * second;
    this.launched.push(machine);
    this.#running.set(node, machine);
    return { ...offering, soldOut, providerID: machine.providerID };
  }

  terminate(claim) {
    const machine = this.running.find((each) => each.claim === claim);
    if (machine) this.#running.delete(machine.node);
  }

  /** Without a fault, heals the machine. */
  setFault(node, fault) {
    this.#running.get(node).fault = fault;
  }

  act() {
    for (const machine of this.#running.values()) {
      if (machine.fault === 'NeverJoins' || !this.store.reached(machine.joinsAt)) continue;
      if (!machine.hasJoined) this.#join(machine);
      this.#report(machine);
    }
  }

  #join(machine) {
    const { node: name, offering, request, fault, providerID } = machine;
    const type = this.catalog.instanceTypes.find((each) => each.name === offering.instanceType);
    const { capacity, allocatable } = machineShape(type, request.template);
    const actual = { ...allocatable };
    if (fault === 'HalfMemory') actual.memory = Math.floor(actual.memory / 2);
    if (fault === 'NoGpu') delete actual['nvidia.com/gpu'];
    machine.hasJoined = true;
    this.store.create({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: {
        name,
        labels: { ...offeringLabels(type, offering), ...request.labels, [labels.hostname]: name },
      },
      spec: { providerID, taints: [...request.taints, { key: notReady, effect: 'NoSchedule' }] },
      status: { capacity: formatAmounts(capacity), allocatable: formatAmounts(actual) },
    });
  }

  #fillDisk(name) {
    const node = this.store.get('Node', name);
    const key = 'node.kubernetes.io/disk-pressure';
    if (node.spec.taints.some((taint) => taint.key === key)) return;
    const pressure = { type: 'DiskPressure', status: 'True', lastTransitionTime: timestamp(this.store.now) };
    this.store.patch(node, {
      spec: { taints: [...node.spec.taints, { key, effect: 'NoSchedule' }] },
      status: { conditions: [...node.status.conditions, pressure] },
    });
  }

  #report({ node: name, fault, joinsAt, request }) {
    const { store } = this;
    const record = store.cluster.nodes.get(name);
    if (!record) return;
    const node = store.get('Node', name);
    const hasFailed =
      fault === 'NotReady' || (fault === 'FailsLater' && store.reached(joinsAt + 120 * second));
    const ready = !hasFailed && store.reached(joinsAt + 5 * second);
    if (ready !== record.ready) {
      const others = node.spec.taints.filter(({ key }) => key !== notReady);
      const condition = { type: 'Ready', status: ready ? 'True' : 'Unknown' };
      store.patch(node, {
        spec: { taints: ready ? others : [...others, { key: notReady, effect: 'NoSchedule' }] },
        status: { conditions: [{ ...condition, lastTransitionTime: timestamp(store.now) }] },
      });
    }
    if (ready && fault === 'DiskFills' && store.reached(joinsAt + 20 * second)) this.#fillDisk(name);
    if (!ready || !record.gated) return;
    const drivers = Object.entries(this.drivers).map(([name, count]) => ({ name, allocatable: { count } }));
    if (drivers.length > 0 && fault !== 'NoDriver' && store.reached(joinsAt + 15 * second))
      store.put({ apiVersion: 'storage.k8s.io/v1', kind: 'CSINode', metadata: { name }, spec: { drivers } });
    if (request.startupTaints.length > 0 && fault !== 'TaintStays' && store.reached(joinsAt + 20 * second)) {
      const lasts = (taint) => !request.startupTaints.some(({ key }) => key === taint.key);
      store.patch(node, { spec: { taints: store.get('Node', name).spec.taints.filter(lasts) } });
    }
  }
}

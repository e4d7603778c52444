// The replay's cloud, with faults.
import { offeringKey } from '../../../crds/index.js';
import { Machines as SoundMachines } from '../../../operator/replay/model/machines.js';
import { timestamp } from './store.js';

const notReady = 'node.kubernetes.io/not-ready';
const second = 1000;

/**
 * Faults: Rejected, Unanswered, NeverJoins, NotReady, FailsLater (two minutes after joining), HalfMemory, NoGpu,
 * NoDevices, NoDriver, TaintStays and DiskFills (15 seconds after it is Ready). pod-status.ts has those that only pods feel.
 */
export class Machines extends SoundMachines {
  /** Every machine ever launched, each with its `node` name, `claim`, `pool`, `reason`, `offering` and `at`. */
  launched = [];
  images = { amd64: 'image-1' };
  /** The attach limits of the CSI drivers that register on each node. */
  drivers = {};
  isSoldOut = () => false;
  /** A fault that does not come from the template. Gets the claim. */
  faultFor = () => undefined;
  /** What a machine really publishes, if not what is listed for it. */
  devicesFor = () => undefined;

  constructor(store, catalog, bootSeconds = () => 40) {
    super(store, catalog, bootSeconds);
  }

  faultOf(node) {
    return this.find(node)?.fault;
  }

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

    const status = super.launch(claim, { ...request, offerings: [offering] });
    const { reason, revision, replaces = [] } = claim.spec;
    const machine = this.find(claim.metadata.name);
    this.launched.push(Object.assign(machine, { reason, revision, replaces, request, fault }));
    return { ...status, soldOut };
  }

  /** Without a fault, heals the machine. */
  setFault(node, fault) {
    this.find(node).fault = fault;
  }

  /** Its nodes come up step by step, and any step can fail. */
  act() {
    for (const machine of this.running) {
      if (machine.fault === 'NeverJoins' || !this.store.reached(machine.joinsAt)) continue;
      if (!machine.hasJoined) this.#join(machine);
      this.#report(machine);
    }
  }

  #join(machine) {
    const node = this.nodeOf(machine, (allocatable) => {
      const actual = { ...allocatable };
      if (machine.fault === 'HalfMemory') actual.memory = Math.floor(actual.memory / 2);
      if (machine.fault === 'NoGpu') delete actual['nvidia.com/gpu'];
      return actual;
    });
    machine.hasJoined = true;
    const taints = [...node.spec.taints, { key: notReady, effect: 'NoSchedule' }];
    this.store.create({ ...node, spec: { ...node.spec, taints } });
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

  #report({ node: name, fault, joinsAt, revision }) {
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
    if (
      store.cluster.deviceClasses.size > 0 &&
      fault !== 'NoDevices' &&
      store.reached(joinsAt + 15 * second) &&
      !store.cluster.deviceSlices.has(name)
    )
      this.publishDevices(this.find(name), this.devicesFor(this.find(name)));
    const { startupTaints = [] } = store.cluster.revisions.get(revision)?.blueprint ?? {};
    if (startupTaints.length > 0 && fault !== 'TaintStays' && store.reached(joinsAt + 20 * second)) {
      const lasts = (taint) => !startupTaints.some(({ key }) => key === taint.key);
      store.patch(node, { spec: { taints: store.get('Node', name).spec.taints.filter(lasts) } });
    }
  }
}

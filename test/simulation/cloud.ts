// A cloud that behaves as EC2 does at its worst: it lists a new machine late, sells out, and takes machines back.
import { labels, offeringKey } from '../../crds/index.js';
import { TemplateRejected } from '../../operator/cloud/cloud.js';
import { Machines } from '../support/world/machines.js';
import { timestamp } from '../support/world/store.js';
import { archOf } from './catalog.js';

/** With these a node opens, and its pods suffer. */
const podFaults = [
  'PodsFail',
  'ArmFails',
  'CrashLoop',
  'CrashesThrice',
  'Flaps',
  'DiskFills',
  'DaemonsCrash',
];

const appliesTo = (arch, fault) => fault !== 'ArmFails' || arch === 'arm64';
export const harmsPods = (fault, arch) => podFaults.includes(fault) && appliesTo(arch, fault);

/** What is wrong with a template on an architecture, if anything. */
export function faultOf({ userData = '' }, arch) {
  const fault = /fault: (\w+)/.exec(userData)?.[1];
  return appliesTo(arch, fault) ? fault : undefined;
}

export class SimulatedCloud {
  /** Every machine ever launched. One that has gone has the state `ended`. */
  machines = [];
  /** A part of an offering's key, such as a zone. */
  soldOut = undefined;

  constructor(private simulation) {
    this.kubelets = new Machines(simulation.store, simulation.catalog);
    this.kubelets.bootSeconds = () => simulation.dice.between(5, 40);
  }

  get live() {
    return this.machines.filter(({ state }) => state !== 'ended');
  }

  machineOf(node) {
    return this.machines.find((machine) => machine.node === node);
  }

  /** The Cloud of one process. */
  connect(process) {
    const { catalog, timeline, invariants } = this.simulation;
    const launched = new Set();
    const listed = () => this.live.filter(({ listedAt }) => listedAt <= timeline.now);
    const withID = (providerID) => this.live.find((machine) => machine.providerID === providerID);
    const calls = {
      catalog: () => catalog,
      resolve({ userData }) {
        if (userData.includes('Rejected')) throw new TemplateRejected('There is no such image.');
        return { amd64: 'image-1', arm64: 'image-2' };
      },
      launch: (request) => {
        launched.add(request.claim);
        return this.#launch(request);
      },
      find: (claim, signal, purpose) => {
        const own = listed().filter((machine) => machine.claim === claim);
        // Like the AWS provider, it knows only of its own process's launches that they may yet show.
        if (own.length === 0 && !purpose && launched.has(claim) && this.live.some((it) => it.claim === claim))
          throw new Error('The machine may not be listed yet.');
        return describe(own.find(({ state }) => state !== 'terminating') ?? own[0]);
      },
      list: () => listed().map(describe),
      terminate: ({ providerID }) => {
        const machine = withID(providerID);
        if (!machine || machine.state === 'terminating') return;
        invariants.beforeTermination(machine);
        this.#shutDown(machine);
      },
      retag: () => undefined,
    };
    return Object.fromEntries(
      Object.entries(calls).map(([name, call]) => [
        name,
        (...args) => process.call('cloud', () => call(...args), name === 'launch' || name === 'terminate'),
      ]),
    );
  }

  /** With two minutes' notice. */
  interrupt(machine) {
    if (machine.state !== 'running') return;
    machine.state = 'interrupted';
    this.simulation.timeline.after(120_000, () => this.end(machine));
  }

  end(machine) {
    const { store, timeline } = this.simulation;
    if (machine.state === 'ended') return;
    machine.state = 'ended';
    this.kubelets.terminate(machine.node);
    // Kubernetes notices a silent kubelet only after a while.
    timeline.after(40_000, () => {
      const node = store.get('Node', machine.node);
      if (!node) return;
      const conditions = [{ type: 'Ready', status: 'Unknown', lastTransitionTime: timestamp(timeline.now) }];
      const taints = [...node.spec.taints, { key: 'node.kubernetes.io/unreachable', effect: 'NoSchedule' }];
      store.patch(node, { spec: { taints }, status: { conditions } });
    });
  }

  #shutDown(machine) {
    const { timeline, dice } = this.simulation;
    machine.state = 'terminating';
    timeline.after(dice.between(0, 3000), () => this.end(machine));
  }

  #launch(request) {
    const { store, timeline, dice, invariants } = this.simulation;
    const earlier = this.machines.find(({ token }) => token === request.token);
    if (earlier) return { machine: describe(earlier), soldOut: [] };
    const isSoldOut = (offering) =>
      this.soldOut !== undefined && offeringKey(offering).includes(this.soldOut);
    const at = request.offerings.findIndex((offering) => !isSoldOut(offering));
    if (at < 0) return { soldOut: request.offerings };

    const node = `node-${this.machines.length + 1}`;
    const offering = request.offerings[at];
    const { providerID } = this.kubelets.launch(
      { metadata: { name: node }, spec: {} },
      { ...request, offerings: [offering] },
    );
    const fault = faultOf(request.template, archOf(offering));
    const machine = {
      ...{
        node,
        providerID,
        offering,
        request,
        claim: request.claim,
        token: request.token,
        state: 'running',
      },
      pool: request.labels[labels.pool],
      revision: store.get('NodeClaim', request.claim)?.spec.revision,
      isReplacement: Boolean(store.get('NodeClaim', request.claim)?.spec.replaces?.length),
      fault,
      harmsPods: harmsPods(fault, archOf(offering)),
      /** What has befallen it by chance. */
      mishaps: [],
      launchedAt: timeline.now,
      listedAt: timeline.now + (dice.chance(0.3) ? dice.between(0, 20_000) : 0),
    };
    this.machines.push(machine);
    this.simulation.stir();
    invariants.afterLaunch(machine);
    return { machine: describe(machine), soldOut: request.offerings.slice(0, at) };
  }
}

function describe(machine) {
  if (!machine) return undefined;
  const { providerID, claim, offering, launchedAt, state } = machine;
  return { providerID, claim, offering, launchedAt, state: state === 'ended' ? 'terminating' : state };
}

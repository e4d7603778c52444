// The real controllers, planner and SDK against a simulated cluster and cloud: some minutes of faults, then calm.
import { Dice } from '../support/generate/dice.js';
import { Scheduler } from '../support/world/scheduler.js';
import { shortName, Workloads } from '../support/world/workloads.js';
import { Database } from './api-server.js';
import { catalog } from './catalog.js';
import { SimulatedCloud } from './cloud.js';
import { Faults } from './faults.js';
import { unsettled } from './invariants/convergence.js';
import { Invariants } from './invariants/index.js';
import { OperatorProcess } from './process.js';
import { Scenario } from './scenario.js';
import { Timeline } from './timeline.js';
import { Volumes } from './volumes.js';

/** Longer than the longest backoff that the faults can earn, and the rolls after it. */
const patienceMs = 60 * 60_000;
/** Longer than a node may stand empty, so that a consolidation is not missed. */
const quietMs = 45_000;
const mostSteps = 50_000;
/** Each claim makes later steps slower, so a loop of launches would take hours to reach `mostSteps`. */
const mostClaims = 300;

export class Simulation {
  /** What picks this family of seeds on the command line. */
  static flag = '';
  timeline = new Timeline();
  catalog = catalog;
  processes = [];
  /** The names of the Nodes, claims and pools. */
  deletedByHand = new Set();
  /** What happened, with the operator's log. */
  story = [];
  counts = {};
  /** The first promise that was broken, as `{ promise, detail }`. */
  failure = undefined;
  #stirring;

  /** `checks` replaces the usual invariants. */
  constructor(seed, { Story = Scenario, checks = undefined } = {}) {
    const { timeline } = this;
    this.dice = new Dice(seed);
    this.store = Object.defineProperty(new Database(), 'now', { get: () => timeline.now });
    this.cloud = new SimulatedCloud(this);
    this.workloads = new Workloads(this.store, this.cloud.kubelets);
    this.volumes = new Volumes(this.store);
    this.scheduler = new Scheduler(this.store);
    this.scheduler.refuses = (pod, node) => this.#refuses(pod, node);
    /** What acts beside the operator, in this order. */
    this.actors = [this.cloud.kubelets, this.workloads, this.volumes, this.scheduler];
    this.faults = new Faults(this);
    this.scenario = new Story(this);
    this.invariants = new Invariants(this, checks);
    this.store.listeners.add(({ before, object }) => {
      if (before || object.kind !== 'NodeClaim') return;
      this.count('claims');
      this.require(this.counts.claims <= mostClaims, 'it converges', `it made over ${mostClaims} claims`);
    });
  }

  async run() {
    const { random } = Math;
    // The controllers draw their names and their jitter from it.
    Math.random = () => this.dice.between(0, 2 ** 30 - 1) / 2 ** 30;
    try {
      await this.play();
    } finally {
      Math.random = random;
      for (const process of this.processes) process.isAlive = false;
    }
    return this;
  }

  protected async play() {
    const { timeline, store, scenario, faults } = this;
    const { warmUpMs, stormMs, features } = scenario;
    let writes = 0;
    store.listeners.add(({ object }) => {
      if (object.kind === 'Lease') return;
      writes++;
      this.stir();
    });
    this.tell(JSON.stringify({ features: [...features], ...scenario.terms, ...faults.odds }));
    scenario.begin();
    this.start('the operator');
    if (features.has('standby')) this.start('the second replica');
    let hasConverged = false;
    const look = (deadline, writesBefore) => {
      scenario.people.freeCrashingPods();
      if (writesBefore) scenario.people.attend();
      hasConverged = writesBefore === writes && !unsettled(this);
      if (!hasConverged && timeline.now > deadline)
        this.fail('it converges', unsettled(this) || 'it never stops writing');
      timeline.after(quietMs, look.bind(null, deadline, writes));
    };
    timeline.after(warmUpMs, () => (faults.isStormy = true));
    timeline.after(warmUpMs + stormMs + 1, () => {
      faults.isStormy = false;
      this.tell('the faults stop');
      scenario.calm(() => look(timeline.now + patienceMs));
    });
    for (let steps = 0; !hasConverged && !this.failure; steps++) {
      if (steps === mostSteps) this.fail('it converges', 'it is in a busy loop');
      await timeline.step();
    }
  }

  start(name) {
    this.processes = [...this.processes.filter((it) => it.isAlive), new OperatorProcess(this, name)];
  }

  /** A kubelet with a full disk admits no pod, whatever it tolerates. */
  #refuses(pod, node) {
    const isFull = node.taints.some(({ key }) => key.endsWith('disk-pressure'));
    return isFull || this.volumes.areElsewhere(this.store.get('Pod', shortName(pod)), node.labels);
  }

  /** Has kubelets, workloads and the scheduler act soon, and again when one of them has a deadline. */
  stir(ms = 300) {
    const { timeline, store } = this;
    if (this.#stirring?.at <= timeline.now + ms) return;
    this.#stirring?.cancel();
    const cancel = timeline.after(ms, () => {
      for (let version; version !== store.version;) {
        ({ version } = store);
        store.wakeAt = Infinity;
        for (const actor of this.actors) actor.act();
      }
      this.#stirring = undefined;
      if (store.wakeAt < Infinity) this.stir(store.wakeAt - timeline.now);
    });
    this.#stirring = { at: timeline.now + ms, cancel };
  }

  logged(message, fields) {
    const error = fields.error ?? '';
    // A replica's identity is random, whatever the seed.
    const told = { ...fields, stack: undefined, identity: undefined, leader: undefined };
    this.tell(`  ${message} ${JSON.stringify(told)}`);
    if (/Cannot read|is not (a function|iterable|defined)/.test(error))
      this.fail('the operator does not throw', fields.stack ?? error);
  }

  tell(text) {
    this.story.push(`${((this.timeline.now - this.timeline.start) / 1000).toFixed(1).padStart(7)} ${text}`);
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  require(holds, promise, detail) {
    if (!holds) this.fail(promise, detail);
  }

  fail(promise, detail) {
    if (this.failure) return;
    this.failure = { promise, detail };
    this.tell(`BROKEN: ${promise}: ${detail}`);
    const { store } = this;
    for (const { metadata, status } of [...store.list('NodePool'), ...store.list('NodeClaim')]) {
      const messages = new Set(
        [...(status.conditions ?? []), ...(status.blocked ?? [])].map((it) => it.message),
      );
      this.tell(`${metadata.name} ${status.nodeName ?? ''}: ${[...messages].filter(Boolean).join(' | ')}`);
    }
    const places = store.list('Pod').map(({ metadata, spec, status }) => {
      const isReady = status?.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
      return `${metadata.name} ${isReady ? 'on' : 'not Ready on'} ${spec.nodeName ?? 'no node'}`;
    });
    this.tell(places.join(', '));
  }
}

export const complaintOf = (seed, { promise, detail }, Family = Simulation) =>
  `Seed ${seed} breaks "${promise}": ${detail}. Replay it: npm run test:simulation -- ${Family.flag}--from ${seed} --seeds 1`;

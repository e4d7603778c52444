// The real controllers, planner and SDK against a simulated cluster and cloud: some minutes of faults, then calm.
import { Dice } from '../support/generate/dice.js';
import { Scheduler } from '../support/world/scheduler.js';
import { Workloads } from '../support/world/workloads.js';
import { Database } from './api-server.js';
import { SimulatedCloud } from './cloud.js';
import { Invariants } from './invariants.js';
import { OperatorProcess, slowestCall } from './process.js';
import { catalog, Scenario } from './scenario.js';
import { Timeline } from './timeline.js';

/** Longer than the longest backoff that the faults can earn, and the rolls after it. */
const patienceMs = 60 * 60_000;
/** Longer than a node may stand empty, so that a consolidation is not missed. */
const quietMs = 45_000;
const mostSteps = 50_000;

export class Simulation {
  timeline = new Timeline();
  catalog = catalog;
  /** `cloud` or `API server`. */
  down = new Set();
  /** What happened, with the operator's log. */
  story = [];
  counts = {};
  /** The first promise that was broken, as `{ promise, detail }`. */
  failure = undefined;
  #isStormy = true;
  #process;
  #stirring;

  constructor(seed) {
    const { timeline } = this;
    this.dice = new Dice(seed);
    this.store = Object.defineProperty(new Database(), 'now', { get: () => timeline.now });
    this.cloud = new SimulatedCloud(this);
    this.workloads = new Workloads(this.store, this.cloud.kubelets);
    this.scheduler = new Scheduler(this.store);
    this.scenario = new Scenario(this);
    this.invariants = new Invariants(this);
  }

  async run() {
    const { random } = Math;
    // The controllers draw their names and their jitter from it.
    Math.random = () => this.dice.between(0, 2 ** 30 - 1) / 2 ** 30;
    try {
      await this.#run();
    } finally {
      Math.random = random;
      this.#process.isAlive = false;
    }
    return this;
  }

  async #run() {
    const { timeline, store, scenario } = this;
    const { stormMs } = scenario;
    store.listeners.add(() => this.stir());
    this.tell(JSON.stringify({ ...scenario.terms, ...scenario.odds }));
    scenario.begin();
    this.#process = new OperatorProcess(this);
    let hasConverged = false;
    const look = (version) => {
      if (version) scenario.attend();
      hasConverged = version === store.version && !this.invariants.unsettled();
      if (!hasConverged && timeline.now > timeline.start + stormMs + patienceMs)
        this.fail('it converges', this.invariants.unsettled() || 'it never stops writing');
      timeline.after(quietMs, look.bind(null, store.version));
    };
    timeline.after(stormMs + 1, () => {
      this.#isStormy = false;
      this.tell('the faults stop');
      scenario.calm();
      look();
    });
    for (let steps = 0; !hasConverged && !this.failure; steps++) {
      if (steps === mostSteps) this.fail('it converges', 'it is in a busy loop');
      await timeline.step();
    }
  }

  /** Whether this fault befalls what is about to happen. */
  strikes(fault) {
    const strikes = this.#isStormy && this.dice.chance(this.scenario.odds[fault]);
    if (strikes) this.count(fault);
    return strikes;
  }

  crash(cause = 'it is killed') {
    if (!this.#process.isAlive) return;
    this.#process.isAlive = false;
    this.tell(`the operator ends: ${cause}`);
    this.timeline.after(
      this.dice.between(slowestCall + 1, 20_000),
      () => (this.#process = new OperatorProcess(this)),
    );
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
        for (const part of [this.cloud.kubelets, this.workloads, this.scheduler]) part.act();
      }
      this.#stirring = undefined;
      if (store.wakeAt < Infinity) this.stir(store.wakeAt - timeline.now);
    });
    this.#stirring = { at: timeline.now + ms, cancel };
  }

  logged(message, fields) {
    const error = fields.error ?? '';
    this.tell(`  ${message} ${JSON.stringify({ ...fields, stack: undefined })}`);
    if (/Cannot read|is not (a function|iterable|defined)/.test(error))
      this.fail('the operator does not throw', fields.stack ?? error);
  }

  tell(text) {
    this.story.push(`${((this.timeline.now - this.timeline.start) / 1000).toFixed(1).padStart(7)} ${text}`);
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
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

export const complaintOf = (seed, { promise, detail }) =>
  `Seed ${seed} breaks "${promise}": ${detail}. Replay it: npm run test:simulation -- --from ${seed} --seeds 1`;

// One life of the real operator, and all that can go wrong between it and the world.
import { addGitSync } from '../../gitops/index.js';
import { addControllers } from '../../operator/controllers/index.js';
import { Client, Operator } from '../../operator/sdk/index.js';
import { parseRequest, refusal, replyOf, serve, server } from './api-server.js';
import { gitOf } from './delivery.js';
import { Watch } from './watch.js';

/** Seconds. Machines are polled less often than in production, which only widens the races. */
const periods = { machines: 20, sweep: 60, images: 300, catalog: 900 };
/** No call takes longer to arrive, and no restart is quicker. */
const slowestCall = 2000;
/** Longer than in production, as renewals would otherwise be most of a run's work. */
const leaseDuration = 60_000;
/** A shared promise would keep every run that waits on it in memory. */
const never = () => new Promise(() => {});

export class OperatorProcess {
  isAlive = true;
  #operator;

  constructor(
    private simulation,
    public name,
  ) {
    const { timeline, cloud, scenario } = simulation;
    const clock = (this.clock = timeline.clockOf(this));
    const note = (fields, message) => simulation.logged(message, fields);
    const log = { debug() {}, info: note, warn: note, error: note, child: () => log };
    const transport = { server, close() {}, send: (request) => this.#send(request) };
    const operator = (this.#operator = new Operator({
      name: 'poolwright',
      client: new Client(transport, { clock }),
      clock,
      log,
      leaderElection: scenario.features.has('standby')
        ? { namespace: 'poolwright', leaseDuration }
        : undefined,
    }));
    addGitSync(operator, { git: gitOf(scenario.repository, this) });
    const schedule = (job, tick) => {
      const next = () => clock.timer((scenario.periods ?? periods)[job] * 1000, () => (next(), tick()));
      return next();
    };
    addControllers(operator, {
      cloud: cloud.connect(this),
      namespace: 'poolwright',
      planInProcess: true,
      schedule,
    });
    operator.run(new AbortController().signal).catch((error) => this.crash(`it gave up: ${error.message}`));
  }

  get isLeading() {
    return this.isAlive && this.#operator.leading;
  }

  crash(cause = 'it is killed') {
    if (!this.isAlive) return;
    const { simulation, name } = this;
    this.isAlive = false;
    simulation.tell(`${name} ends: ${cause}`);
    simulation.timeline.after(simulation.dice.between(slowestCall + 1, 20_000), () => simulation.start(name));
  }

  /** Any call may be slow, may fail before or after it takes effect, or may be the last before a crash. */
  async call(target, act, isWrite) {
    const { simulation } = this;
    const { timeline, dice, faults } = simulation;
    const maybeCrash = () => faults.strikes(isWrite ? 'crashes' : 'crashes in reads') && this.crash();
    if (this.isAlive) maybeCrash();
    if (!this.isAlive) return never();
    // What was sent arrives, even if its sender is dead by then.
    if (faults.strikes('slow calls'))
      await new Promise((resolve) => timeline.after(dice.between(1, slowestCall), resolve));
    const isCutOff = target === 'API server' && faults.down.has(this);
    if (isCutOff || faults.down.has(target) || faults.strikes('failed calls'))
      throw new Error(`The ${target} is down.`);
    const result = act();
    if (this.isAlive) maybeCrash();
    if (faults.strikes('slow calls')) await this.clock.sleep(dice.between(1, slowestCall));
    if (!this.isAlive) return never();
    if (isWrite && faults.strikes(`lost ${target} replies`)) throw new Error('The reply was lost.');
    return result;
  }

  async #send(sent) {
    const { simulation } = this;
    const { faults } = simulation;
    const request = parseRequest(sent);
    if (sent.watch) {
      await this.call('API server', () => undefined, false);
      return { status: 200, body: new Watch(simulation, this, request, sent.signal).lines() };
    }
    const isWrite = request.method !== 'GET' && request.kind !== 'Event';
    const act = () => {
      if (isWrite && request.name && faults.strikes('conflicts')) return refusal(409, 'Conflict');
      return isWrite && !request.query.dryRun
        ? simulation.invariants.around(request, () => serve(simulation, request))
        : serve(simulation, request);
    };
    return replyOf(await this.call('API server', act, isWrite));
  }
}

// One life of the real operator, and all that can go wrong between it and the world.
import { addControllers } from '../../operator/controllers/index.js';
import { Client, Operator } from '../../operator/sdk/index.js';
import { parseRequest, refusal, serve } from './api-server.js';
import { Watch } from './watch.js';

/** Seconds. Machines are polled less often than in production, which only widens the races. */
const periods = { machines: 20, sweep: 60, images: 300, catalog: 900 };
/** No call takes longer to arrive, and no restart is quicker. */
export const slowestCall = 2000;
const never = new Promise(() => {});

export class OperatorProcess {
  isAlive = true;

  constructor(private simulation) {
    const { timeline, cloud } = simulation;
    const clock = (this.clock = timeline.clockOf(this));
    const note = (fields, message) => simulation.logged(message, fields);
    const log = { debug() {}, info: note, warn: note, error: note, child: () => log };
    const transport = { server: 'https://simulation', close() {}, send: (request) => this.#send(request) };
    const operator = new Operator({
      name: 'poolwright',
      client: new Client(transport, { clock }),
      clock,
      log,
    });
    const schedule = (job, tick) => {
      const next = () => clock.timer(periods[job] * 1000, () => (next(), tick()));
      return next();
    };
    addControllers(operator, {
      cloud: cloud.connect(this),
      namespace: 'poolwright',
      planInProcess: true,
      schedule,
    });
    operator
      .run(new AbortController().signal)
      .catch((error) => simulation.crash(`it gave up: ${error.message}`));
  }

  /** Any call may be slow, may fail before or after it takes effect, or may be the last before a crash. */
  async call(target, act, isWrite) {
    const { simulation } = this;
    const { timeline, dice } = simulation;
    const maybeCrash = () =>
      simulation.strikes(isWrite ? 'crashes' : 'crashes in reads') && simulation.crash();
    if (this.isAlive) maybeCrash();
    if (!this.isAlive) return never;
    // What was sent arrives, even if its sender is dead by then.
    if (simulation.strikes('slow calls'))
      await new Promise((resolve) => timeline.after(dice.between(1, slowestCall), resolve));
    if (simulation.down.has(target) || simulation.strikes('failed calls'))
      throw new Error(`The ${target} is down.`);
    const result = act();
    if (this.isAlive) maybeCrash();
    if (simulation.strikes('slow calls')) await this.clock.sleep(dice.between(1, slowestCall));
    if (!this.isAlive) return never;
    if (isWrite && simulation.strikes(`lost ${target} replies`)) throw new Error('The reply was lost.');
    return result;
  }

  async #send(sent) {
    const { simulation } = this;
    const request = parseRequest(sent);
    if (sent.watch) {
      await this.call('API server', () => undefined, false);
      return { status: 200, body: new Watch(simulation, this, request, sent.signal).lines() };
    }
    const isWrite = request.method !== 'GET' && request.kind !== 'Event';
    const act = () => {
      if (isWrite && request.name && simulation.strikes('conflicts')) return refusal(409, 'Conflict');
      return isWrite
        ? simulation.invariants.around(request, () => serve(simulation, request))
        : serve(simulation, request);
    };
    const answer = await this.call('API server', act, isWrite);
    return { status: answer.code ?? 200, body: [JSON.stringify(answer)] };
  }
}

// Leader election on a Lease. A leader stops two thirds of the way through a lease that it could not renew, and
// nobody takes it before that has passed on their own clock, so no skew between clocks can make two leaders.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { withDeadline } from './clock.js';
import type { Request } from './exchange.js';
import type { Surroundings } from './informer.js';
import type { Lease } from './kinds.js';
import { messageOf } from './log.js';
import { hasCode } from './transport.js';

/** The Lease that replicas compete for. */
export interface LeaderElectionOptions {
  /** Where the Lease is. It must exist. */
  namespace: string;
  /** Default: the operator's name. */
  name?: string;
  /** How long after a leader's last renewal another takes over: whole seconds, in milliseconds. Default: 15 s. */
  leaseDuration?: number;
}

/** As fractions of the lease's duration, which by default is 15 s. */
const share = { poll: 1 / 15, renewal: 2 / 15, request: 5 / 15, tenure: 10 / 15, silence: 11 / 15 };

export class Election {
  readonly identity = `${hostname()}_${randomUUID()}`;
  readonly #name: string;
  readonly #namespace: string;
  readonly #duration: number;
  readonly #around: Surroundings;
  readonly #onLost: (error: Error) => void;
  /** As last seen. */
  #lease: Lease | undefined;
  /** When another's hold ends, on the monotonic clock. */
  #freeAt = 0;
  /** While it leads: when the last renewal that succeeded was sent. */
  #tenure: { monotonic: number; wall: number; cancel: () => void } | undefined;
  #lastFailure: string | undefined;

  constructor(
    { name, namespace, leaseDuration = 15_000 }: LeaderElectionOptions & { name: string },
    around: Surroundings,
    onLost: (error: Error) => void,
  ) {
    if (!(leaseDuration >= 1000 && leaseDuration % 1000 === 0))
      throw new Error(`leaseDuration is ${leaseDuration} ms. Give whole seconds, such as 15_000.`);
    this.#name = name;
    this.#namespace = namespace;
    this.#duration = leaseDuration;
    this.#around = { ...around, log: around.log.child({ lease: `${namespace}/${name}` }) };
    this.#onLost = onLost;
  }

  get leading(): boolean {
    this.check();
    return this.#tenure !== undefined;
  }

  /**
   * Gives the lead up if its time has passed. A process that was frozen may run other work before its timers, so
   * this is called before each write. The wall clock counts too, as only it runs while a machine sleeps.
   */
  check(): void {
    if (!this.#tenure) return;
    const { clock } = this.#around;
    const age = Math.max(clock.monotonic() - this.#tenure.monotonic, clock.now() - this.#tenure.wall);
    if (age >= this.#duration * share.tenure) this.#expire();
  }

  /** Reads the Lease. The wait for a dead leader counts from the first look. */
  async look(signal: AbortSignal): Promise<Lease | undefined> {
    const lease = await this.#send({ path: this.#path(this.#name) }, signal).catch((error: unknown) => {
      if (!hasCode(error, 404)) throw error;
      return undefined;
    });
    // Deleting the Lease does not stop its holder, so that shortens no wait.
    if (lease && !sameTerm(lease, this.#lease))
      this.#freeAt = this.#around.clock.monotonic() + this.#timeLeft(lease);
    return (this.#lease = lease);
  }

  /** Resolves once this process leads. Rejects if `signal` fires, or the server refuses it for `patience`. */
  async acquire(signal: AbortSignal, patience: number): Promise<void> {
    const { clock, log } = this.#around;
    let refusedSince: number | undefined;
    let announced: string | undefined;
    for (;;) {
      let wait = this.#duration * share.poll;
      try {
        const leader = (await this.look(signal))?.spec?.holderIdentity;
        const left = this.#freeAt - clock.monotonic();
        if (left <= 0) {
          await this.#claim(signal);
          log.info({ identity: this.identity }, 'Became the leader');
          return;
        }
        if (leader !== announced) log.info({ leader: (announced = leader) }, 'Standing by');
        wait = Math.min(wait, left);
        refusedSince = undefined;
      } catch (error) {
        signal.throwIfAborted();
        const refused = hasCode(error, 403) || hasCode(error, 404);
        refusedSince = refused ? (refusedSince ?? clock.monotonic()) : undefined;
        if (refusedSince !== undefined && clock.monotonic() - refusedSince >= patience) {
          const remedy =
            'Check that the namespace exists, and that get, create and patch of leases are allowed there.';
          throw new Error(`Cannot take ${this.#title}: ${messageOf(error)}. ${remedy}`, { cause: error });
        }
        log[hasCode(error, 409) ? 'debug' : 'warn']({ error: messageOf(error) }, 'Lease not taken');
      }
      await clock.sleep(wait, signal);
    }
  }

  /** Renews the Lease until `signal` fires, which it must when the lead is lost. */
  async keep(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#around;
    for (;;) {
      try {
        await clock.sleep(this.#duration * (this.#lastFailure ? share.poll : share.renewal), signal);
        await this.#renew(signal);
        this.#lastFailure = undefined;
      } catch (error) {
        if (signal.aborted) return;
        this.#lastFailure = messageOf(error);
        log.warn({ error: this.#lastFailure }, 'Lease not renewed');
      }
    }
  }

  /** Ends the lead. With `release`, which is safe only once all work has ended, another may take over at once. */
  async resign(release: boolean): Promise<void> {
    const led = this.leading;
    this.#endTenure();
    if (!led || !release) return;
    const { log } = this.#around;
    // One limit for all of it, so that a stop does not wait long for a server that is away.
    const free = async (signal: AbortSignal): Promise<void> => {
      // A renewal that was cut off may have been stored.
      const lease = await this.look(signal);
      if (lease?.spec?.holderIdentity !== this.identity) return;
      await this.#patch(lease, { holderIdentity: null }, signal);
      log.info({}, 'Released the lease');
    };
    await this.#briefly([], free).catch((error: unknown) =>
      log.warn({ error: messageOf(error) }, 'Lease not released'),
    );
  }

  async #renew(signal: AbortSignal): Promise<void> {
    try {
      await this.#claim(signal);
    } catch (error) {
      if (!hasCode(error, 409) && !hasCode(error, 404)) throw error;
      const lease = await this.look(signal);
      const holder = lease?.spec?.holderIdentity;
      if (!lease || holder === this.identity) await this.#claim(signal);
      else this.#lose(`it is now held by ${holder || 'nobody'}`);
    }
  }

  /** Succeeds only if the Lease is still as it was last seen. */
  async #claim(signal: AbortSignal): Promise<void> {
    const { clock } = this.#around;
    const sent = { monotonic: clock.monotonic(), wall: clock.now() };
    const time = new Date(sent.wall).toISOString().replace('Z', '000Z');
    const old = this.#lease;
    const spec = {
      holderIdentity: this.identity,
      leaseDurationSeconds: this.#duration / 1000,
      renewTime: time,
      ...(old?.spec?.holderIdentity !== this.identity && {
        acquireTime: time,
        leaseTransitions: (old?.spec?.leaseTransitions ?? -1) + 1,
      }),
    };
    const body = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: this.#name },
      spec,
    };
    this.#lease = await (old
      ? this.#patch(old, spec, signal)
      : this.#send({ method: 'POST', path: this.#path(), body }, signal));
    signal.throwIfAborted();
    this.#endTenure();
    const left = sent.monotonic + this.#duration * share.tenure - clock.monotonic();
    this.#tenure = { ...sent, cancel: clock.timer(left, () => this.#expire()) };
  }

  /** The holder's own time of renewal is believed only within bounds that this process measures itself. */
  #timeLeft({ spec }: Lease): number {
    if (!spec?.holderIdentity || spec.holderIdentity === this.identity) return 0;
    const duration = spec.leaseDurationSeconds ? spec.leaseDurationSeconds * 1000 : this.#duration;
    const stated = Date.parse(String(spec.renewTime)) + duration - this.#around.clock.now();
    return stated < duration ? Math.max(stated, duration * share.silence) : duration;
  }

  #expire(): void {
    const seconds = Math.round((this.#duration * share.tenure) / 100) / 10;
    this.#lose(`it was not renewed for ${seconds} s${this.#lastFailure ? ` (${this.#lastFailure})` : ''}`);
  }

  #lose(why: string): void {
    this.#endTenure();
    this.#onLost(new Error(`Lost ${this.#title}: ${why}. All work has stopped. Start the operator again.`));
  }

  #endTenure(): void {
    this.#tenure?.cancel();
    this.#tenure = undefined;
  }

  get #title(): string {
    return `the Lease ${this.#namespace}/${this.#name}`;
  }

  #path(...name: string[]): string {
    const parts = [this.#namespace, 'leases', ...name].map(encodeURIComponent);
    return `/apis/coordination.k8s.io/v1/namespaces/${parts.join('/')}`;
  }

  #patch({ metadata: { resourceVersion } }: Lease, spec: object, signal: AbortSignal): Promise<Lease> {
    const body = { metadata: { resourceVersion }, spec };
    const contentType = 'application/merge-patch+json';
    return this.#send({ method: 'PATCH', path: this.#path(this.#name), contentType, body }, signal);
  }

  #send(request: Request, parent: AbortSignal): Promise<Lease> {
    return this.#briefly([parent], (signal) =>
      this.#around.client.with({ signal }).request<Lease>({ ...request, urgent: true, retry: false }),
    );
  }

  /** One hung request must leave time for another. */
  #briefly<T>(parents: AbortSignal[], work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const ms = Math.round(this.#duration * share.request);
    const expired = (): Error => new Error(`no answer in ${ms / 1000} s`);
    return withDeadline({ clock: this.#around.clock, ms, parents, expired }, work);
  }
}

/** An edit of its labels, say, is no sign of life. */
function sameTerm({ spec }: Lease, other: Lease | undefined): boolean {
  return JSON.stringify(spec) === JSON.stringify(other?.spec);
}

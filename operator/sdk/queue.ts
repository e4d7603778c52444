import type { Clock } from './clock.js';

/** Times are in milliseconds. */
export interface QueueObserver {
  created(queue: Queue): void;
  added(): void;
  began(waited: number): void;
  ended(result: 'success' | 'requeue_after' | 'error', took: number): void;
}

export interface QueueOptions {
  clock: Clock;
  observer?: QueueObserver;
  concurrency: number;
  /** Whether a key that is backing off ignores `add`. For work whose inputs change all the time. */
  holdBackoff?: boolean;
  /** Resolves to the milliseconds until the next run, if one is wanted. A rejection means: retry with backoff. */
  work(key: string, failures: number): Promise<number | undefined>;
}

/** 250 ms, doubling to 5 minutes. It never gives up. */
const backoff = (failures: number): number => Math.min(250 * 2 ** (failures - 1), 300_000);

/** First in, first out. Taking from the front of a large array or Set is quadratic, so this is two stacks. */
class Line {
  #inbox: string[] = [];
  #outbox: string[] = [];

  push(key: string): void {
    this.#inbox.push(key);
  }

  take(): string | undefined {
    if (this.#outbox.length === 0) [this.#outbox, this.#inbox] = [this.#inbox.reverse(), []];
    return this.#outbox.pop();
  }
}

/** Of this many runs, one goes to a routine key if any waits, so that constant news cannot starve those. */
const routineTurn = 8;

/**
 * Holds keys, not events. A key waits once and runs on one worker at a time; any number of additions during its
 * run earn one more. Of two scheduled times the earlier wins, and a run cancels what was scheduled before it began.
 */
export class Queue {
  readonly #options: QueueOptions;
  /** With the time at which each became due. */
  readonly #due = new Map<string, number>();
  /** Due keys that are not running, in arrival order. */
  readonly #fresh = new Line();
  /** Keys from `addRoutine`. One that has had news since is no longer in `#isRoutine`, and is skipped here. */
  readonly #routine = new Line();
  readonly #isRoutine = new Set<string>();
  readonly #running = new Map<string, { since: number; done: Promise<void> }>();
  readonly #timers = new Map<string, { at: number; cancel: () => void }>();
  readonly #failures = new Map<string, number>();
  /** How many runs in a row have asked for a time in the past. */
  readonly #overdue = new Map<string, number>();
  #state: 'new' | 'started' | 'stopped' = 'new';
  #startedAt = 0;
  #dispatching = false;
  #dispatches = 0;
  #turns = 0;

  constructor(options: QueueOptions) {
    this.#options = options;
    options.observer?.created(this);
  }

  /** `running` holds the age of each run. */
  get load(): { depth: number; running: number[]; concurrency: number } {
    const { clock, concurrency } = this.#options;
    const running = [...this.#running.values()].map(({ since }) => clock.monotonic() - since);
    return { depth: this.#due.size, running, concurrency };
  }

  add(key: string, delay = 0): void {
    if (this.#options.holdBackoff && this.#failures.has(key) && !this.#running.has(key)) return;
    if (delay > 0) this.#schedule(key, delay);
    else this.#makeDue(key);
  }

  /** For a key with no news, as at the start: it runs after those that have some. */
  addRoutine(key: string): void {
    if (this.#due.has(key) || this.#running.has(key)) return this.add(key);
    this.#due.set(key, this.#options.clock.monotonic());
    this.#options.observer?.added();
    this.#isRoutine.add(key);
    this.#routine.push(key);
    this.#dispatchSoon();
  }

  start(): void {
    if (this.#state !== 'new') return;
    this.#state = 'started';
    this.#startedAt = this.#options.clock.monotonic();
    this.#dispatchSoon();
  }

  /** Starts nothing more, and resolves when running work has ended. */
  async stop(): Promise<void> {
    this.#state = 'stopped';
    for (const key of this.#timers.keys()) this.#unschedule(key);
    await Promise.all([...this.#running.values()].map(({ done }) => done));
  }

  #makeDue(key: string): void {
    if (this.#isRoutine.delete(key)) this.#fresh.push(key);
    if (this.#due.has(key)) return;
    this.#due.set(key, this.#options.clock.monotonic());
    this.#options.observer?.added();
    if (!this.#running.has(key)) this.#fresh.push(key);
    this.#dispatchSoon();
  }

  #schedule(key: string, delay: number): void {
    const { clock } = this.#options;
    const at = clock.now() + delay;
    if (this.#state === 'stopped' || !(at < (this.#timers.get(key)?.at ?? Infinity))) return;
    this.#unschedule(key);
    const cancel = clock.timer(delay, () => {
      this.#timers.delete(key);
      this.#makeDue(key);
    });
    this.#timers.set(key, { at, cancel });
  }

  #unschedule(key: string): void {
    this.#timers.get(key)?.cancel();
    this.#timers.delete(key);
  }

  /** Never at once, so that a batch of changes earns one run; now and then after I/O, so that none is starved. */
  #dispatchSoon(): void {
    if (this.#dispatching || this.#state !== 'started') return;
    this.#dispatching = true;
    (++this.#dispatches % 64 === 0 ? setImmediate : queueMicrotask)(() => {
      this.#dispatching = false;
      while (this.#state === 'started' && this.#running.size < this.#options.concurrency) {
        const key = this.#next();
        if (key === undefined) return;
        const since = this.#options.clock.monotonic();
        this.#running.set(key, { since, done: Promise.resolve().then(() => this.#run(key, since)) });
      }
    });
  }

  #next(): string | undefined {
    const fresh = ++this.#turns % routineTurn === 0 ? undefined : this.#fresh.take();
    if (fresh !== undefined) return fresh;
    for (let key = this.#routine.take(); key !== undefined; key = this.#routine.take())
      if (this.#isRoutine.delete(key)) return key;
    return this.#fresh.take();
  }

  /** One such run is due at once. Many are a mistake in a subtraction, and must not spin. */
  #whenOverdue(key: string): number {
    const before = this.#overdue.get(key) ?? 0;
    this.#overdue.set(key, before + 1);
    return before === 0 ? 0 : backoff(before);
  }

  async #run(key: string, since: number): Promise<void> {
    const { clock, observer } = this.#options;
    observer?.began(since - Math.max(this.#due.get(key) ?? since, this.#startedAt));
    const failures = this.#failures.get(key) ?? 0;
    this.#due.delete(key);
    this.#unschedule(key);
    try {
      const delay = await this.#options.work(key, failures);
      observer?.ended(delay === undefined ? 'success' : 'requeue_after', clock.monotonic() - since);
      this.#failures.delete(key);
      if (delay === undefined || delay >= 0) this.#overdue.delete(key);
      if (delay !== undefined) this.#schedule(key, delay >= 0 ? delay : this.#whenOverdue(key));
    } catch {
      observer?.ended('error', clock.monotonic() - since);
      this.#failures.set(key, failures + 1);
      if (this.#options.holdBackoff) {
        this.#due.delete(key);
        this.#unschedule(key);
      }
      this.#schedule(key, backoff(failures + 1));
    }
    this.#running.delete(key);
    if (this.#due.has(key)) this.#fresh.push(key);
    this.#dispatchSoon();
  }
}

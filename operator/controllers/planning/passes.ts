// When to plan, and what to tell the planner. What becomes of a Step is left to the operator or the observer.
import type { Catalog } from '../../../crds/index.js';
import type { Mode, Step } from '../../planner/index.js';
import {
  type Context,
  type KubeObject,
  type Loop,
  messageOf,
  type Operator,
  type Permission,
} from '../../sdk/index.js';
import { untilAborted } from '../jobs.js';
import { type Latest, plain, type World } from '../world.js';
import { everyPod, Feed, forPlanner, marked, type PodSelector } from './feed.js';
import type { Delta, Planner } from './planner.js';

export interface PassOptions {
  readonly caches: World['all'];
  /** What the planner is to know of besides. */
  readonly given?: readonly KubeObject[];
  readonly latest: Pick<Latest, 'catalog' | 'trouble'>;
  readonly startPlanner: () => Planner;
  readonly podSelector?: PodSelector;
  readonly mode: Mode;
  readonly writes?: readonly Permission[];
  /** One pass, which asks at most once. Returns the time by which the next is due. */
  readonly run: (ctx: Context, ask: () => Promise<Step>) => Promise<number>;
  /** Called when no pass can be made. */
  readonly onTrouble?: () => void;
}

/** A pass this often makes up for anything that was missed. */
export const longestRestMs = 60_000;
const shortestRestMs = 100;
export const retryAfter = (failures: number): number => Math.min(250 * 2 ** failures, 30_000);

export function addPasses(operator: Operator, options: PassOptions): Loop {
  const passes = new Passes(options);
  const loop = operator.loop({
    name: 'planning',
    timeout: 10 * 60_000,
    writes: options.writes,
    run: (ctx) => passes.pass(ctx),
  });

  for (const cache of options.caches) {
    cache.onChange((before, after) => {
      const now = operator.clock.now();
      const dueAt = passes.note(
        plain<KubeObject | undefined>(before),
        plain<KubeObject | undefined>(after),
        now,
      );
      if (dueAt < Infinity) loop.trigger(Math.max(1, dueAt - now));
    });
  }
  operator.task((signal) => untilAborted(signal).then(() => passes.dropPlanner()));
  return {
    trigger: (delay) => {
      passes.wanted();
      loop.trigger(delay);
    },
  };
}

class Passes {
  readonly #options: PassOptions;
  #current: { planner: Planner; feed: Feed; since: number; catalog?: Catalog } | undefined;
  #lookAgainAt = 0;
  #notBefore = 0;
  #crashes = 0;

  constructor(options: PassOptions) {
    this.#options = options;
  }

  /** Returns when the news so far is worth a pass. A planner that is yet to start will read the caches. */
  note(before: KubeObject | undefined, after: KubeObject | undefined, now: number): number {
    this.#current?.feed.note(before, after, now);
    return this.#current?.feed.dueAt ?? Infinity;
  }

  wanted(): void {
    this.#lookAgainAt = 0;
  }

  async dropPlanner(): Promise<void> {
    const planner = this.#current?.planner;
    this.#current = undefined;
    await planner?.close();
  }

  /** Returns the time until the next. */
  async pass(ctx: Context): Promise<number | undefined> {
    const { clock } = ctx;
    const { latest, run, onTrouble } = this.#options;
    const { catalog } = latest;
    if (!catalog) {
      onTrouble?.();
      return undefined;
    }
    if (this.#dueAt() > clock.now()) return this.#dueAt() - clock.now();
    this.#lookAgainAt = Infinity;
    try {
      const next = await run(ctx, () => this.#ask(ctx, catalog));
      this.#lookAgainAt = Math.min(this.#lookAgainAt, Math.max(clock.now() + shortestRestMs, next));
      // A pass that did not ask has left the news in the feed, where it would be due again at once.
      this.#notBefore = Math.max(this.#notBefore, clock.now() + shortestRestMs);
      this.#crashes = 0;
    } catch (error) {
      // The loop's own backoff grows to minutes, which is too long to leave pods waiting.
      this.#lookAgainAt = 0;
      this.#notBefore = clock.now() + retryAfter(this.#crashes++);
      ctx.signal.throwIfAborted();
      ctx.log.error({ error: messageOf(error), stack: (error as Error).stack }, 'Planning failed');
      latest.trouble = `Planning failed, and is tried again: ${messageOf(error)}`;
      onTrouble?.();
    }
    return Math.max(0, this.#dueAt() - clock.now());
  }

  #dueAt(): number {
    return Math.max(this.#notBefore, Math.min(this.#lookAgainAt, this.#current?.feed.dueAt ?? Infinity));
  }

  async #ask({ signal, log, clock }: Context, catalog: Catalog): Promise<Step> {
    signal.throwIfAborted();
    const { startPlanner, podSelector, mode } = this.#options;
    const now = clock.now();
    const deltas = this.#current?.feed.take(now) ?? this.#listing();
    const current = (this.#current ??= {
      planner: startPlanner(),
      feed: new Feed(podSelector, deltas.length),
      since: now,
    });
    const news = catalog === current.catalog ? undefined : catalog;
    current.catalog = catalog;
    try {
      const { step, unread } = await current.planner.ask(
        { deltas, catalog: news, now, watchedSince: current.since, mode },
        signal,
      );
      for (const fields of unread) log.error(fields, 'The planner cannot read an object');
      // Resting for as long as the pass took leaves half of the time to all else.
      this.#notBefore = 2 * clock.now() - now;
      return step;
    } catch (error) {
      await this.dropPlanner();
      throw error;
    }
  }

  #listing(): Delta[] {
    const { caches, given = [], podSelector = everyPod } = this.#options;
    return [...caches.flatMap((cache) => cache.list()), ...given]
      .flatMap((cached) => forPlanner(plain<KubeObject>(cached)) ?? [])
      .map((object) => marked({ object, gone: false }, podSelector));
  }
}

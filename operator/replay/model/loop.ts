import type { Catalog } from '../../../crds/index.js';
import { plan, type Step } from '../../planner/index.js';
import type { Actor } from './reconciler.js';
import type { Store } from './store.js';

/** More passes than this at one instant mean that the planner and an actor are undoing each other's work. */
const mostPasses = 100;

export interface LoopOptions {
  readonly store: Store;
  readonly catalog: Catalog;
  /** They act in this order, until none has anything left to do. */
  readonly actors: readonly Actor[];
  /** How long after a change the planner is asked. */
  readonly gatherMs: number;
  /** After a search for savings that found none, the pool's next waits for the next multiple of this. Default: no wait. */
  readonly searchEveryMs?: (pool: string) => number;
  readonly carryOut: (step: Step) => void;
  /** Called once all that happens at an instant has happened. */
  readonly onInstant: () => void;
}

/**
 * Virtual time. It jumps from one deadline to the next, so an hour in which nothing happens costs nothing. The planner
 * is asked only after a change and at its own `lookAgainAt`, so a wake-up that it forgets is a roll that hangs.
 */
export class Loop {
  watchedSince: number;
  readonly #searchesFrom = new Map<string, number>();
  #plannedVersion = -1;
  #passAt = Infinity;
  /** The last pass that had news, which is a change or a deadline, and the next deadline. */
  #news = { at: 0, next: 0 };

  constructor(private readonly options: LoopOptions) {
    this.watchedSince = options.store.now;
  }

  /** As when the operator starts again. */
  restart(): void {
    this.watchedSince = this.options.store.now;
    this.#passAt = 0;
  }

  /** Stops after the first instant at which the condition holds, and returns whether one came. */
  runTo(end: number, condition: () => boolean = () => false): boolean {
    const { store, onInstant } = this.options;
    for (;;) {
      this.#settle();
      onInstant();
      if (condition()) return true;
      const next = Math.min(store.wakeAt, this.#passAt);
      store.now = Math.min(next, end);
      if (next > end) return false;
    }
  }

  #settle(): void {
    const { store, catalog, actors, gatherMs, carryOut } = this.options;
    const { now } = store;
    for (let passes = 0; passes < mostPasses;) {
      const { version } = store;
      store.wakeAt = Infinity;
      for (const actor of actors) actor.act();
      if (store.version !== version) continue;
      if (version !== this.#plannedVersion) this.#passAt = Math.min(this.#passAt, now + gatherMs);
      if (now < this.#passAt) return;
      const step = plan(
        {
          cluster: store.cluster,
          catalog,
          now,
          watchedSince: this.watchedSince,
          searchesFrom: this.#searchesFrom,
        },
        'operate',
      );
      if (step.lookAgainAt <= now) throw new Error('The planner asks to be woken in the past.');
      passes++;
      this.#putOffSearches(step);
      this.#scheduleAfter(step, version);
      carryOut(step);
      if (store.version === version) return;
    }
    throw new Error('The planner never comes to rest.');
  }

  #putOffSearches({ searchedInVain }: Step): void {
    const { store, searchEveryMs } = this.options;
    for (const pool of searchedInVain) {
      const every = searchEveryMs?.(pool);
      if (every) this.#searchesFrom.set(pool, (Math.floor(store.now / every) + 1) * every);
    }
  }

  /** The search for savings would go round the same nodes for ever. Once round is enough. */
  #scheduleAfter({ lookAgainAt, rotation }: Step, version: number): void {
    const { now } = this.options.store;
    const hadNews = version !== this.#plannedVersion || now >= this.#news.next;
    this.#news = { at: hadNews ? now : this.#news.at, next: rotation?.otherwiseAt ?? lookAgainAt };
    this.#plannedVersion = version;
    this.#passAt = rotation && now < this.#news.at + rotation.lastsMs ? lookAgainAt : this.#news.next;
  }
}

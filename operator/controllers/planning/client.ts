import type { Catalog } from '../../../crds/index.js';
import type { Mode, Step } from '../../planner/index.js';
import type { Context } from '../../sdk/index.js';
import type { Caches, CachedObject } from '../shared/caches.js';
import type { PlannerStatus } from '../shared/index.js';
import type { MissingRevisions } from '../shared/missing-revisions.js';
import { Batcher, everyPod, forPlanner, markUnselected, type PodSelector } from './batcher.js';
import type { Delta, Planner } from './planner.js';

export interface PlannerClientOptions {
  readonly mode: Mode;
  readonly caches: Caches['all'];
  /** Objects to plan with that are in no cache. */
  readonly given?: readonly CachedObject[];
  /** Revisions that are about to be put back. The planner is never told that they are gone. */
  readonly missingRevisions?: Pick<MissingRevisions, 'get' | 'list'>;
  readonly plannerStatus: Pick<PlannerStatus, 'catalog' | 'measurements'>;
  readonly startPlanner: () => Planner;
  readonly podSelector?: PodSelector;
}

/**
 * Keeps a Planner in step with the caches. The first request starts one and sends it every object, and later requests
 * send only what has changed. A planner that fails is closed, so the next request starts over.
 */
export class PlannerClient {
  readonly #options: PlannerClientOptions;
  #current: { planner: Planner; batcher: Batcher; since: number; catalog?: Catalog } | undefined;
  #restUntil = 0;

  constructor(options: PlannerClientOptions) {
    this.#options = options;
  }

  get caches(): Caches['all'] {
    return this.#options.caches;
  }

  /** When the changes so far are worth a pass. Infinity while there are none. */
  get changesDueAt(): number {
    return this.#current?.batcher.dueAt ?? Infinity;
  }

  /** Resting for as long as the last request took leaves half of the time to other work. */
  get restUntil(): number {
    return this.#restUntil;
  }

  /** Does nothing while no planner runs, as the next one is sent all that the caches hold. */
  noteChange(before: CachedObject | undefined, after: CachedObject | undefined, now: number): void {
    if (before && !after && this.#options.missingRevisions?.get(before.metadata.name) === before) return;
    this.#current?.batcher.note(before, after, now);
  }

  async nextStep({ signal, log, clock }: Context): Promise<Step> {
    signal.throwIfAborted();
    const { startPlanner, podSelector, mode, plannerStatus } = this.#options;
    const now = clock.now();
    const deltas = this.#current?.batcher.take(now) ?? this.#everyObject();
    const current = (this.#current ??= {
      planner: startPlanner(),
      batcher: new Batcher(podSelector, deltas.length),
      since: now,
    });
    const catalog = plannerStatus.catalog === current.catalog ? undefined : plannerStatus.catalog;
    current.catalog = plannerStatus.catalog;
    try {
      const request = {
        deltas,
        catalog,
        now,
        watchedSince: current.since,
        mode,
        measurements: plannerStatus.measurements,
      };
      const { step, unread } = await current.planner.plan(request, signal);
      for (const fields of unread) log.error(fields, 'The planner cannot read an object');
      this.#restUntil = 2 * clock.now() - now;
      return step;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    const planner = this.#current?.planner;
    this.#current = undefined;
    await planner?.close();
  }

  #everyObject(): Delta[] {
    const { caches, given = [], missingRevisions, podSelector = everyPod } = this.#options;
    return [...caches.flatMap((cache) => cache.list()), ...given, ...(missingRevisions?.list() ?? [])]
      .flatMap((cached) => forPlanner(cached) ?? [])
      .map((object) => markUnselected({ object, gone: false }, podSelector));
  }
}

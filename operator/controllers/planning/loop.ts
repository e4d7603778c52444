// One pass: tell the planner what changed, get a Step, carry it out, and hand its reports to the controllers.
import { isDeepStrictEqual } from 'node:util';
import { type Catalog, NodeClaim } from '../../../crds/index.js';
import type { Step } from '../../planner/types.js';
import {
  ConfigMap,
  type Context,
  type ControllerHandle,
  ControllerRevision,
  type KubeObject,
  type Loop,
  messageOf,
  Node,
  type Operator,
  type Permission,
  PersistentVolumeClaim,
  Pod,
} from '../../sdk/index.js';
import { untilAborted } from '../jobs.js';
import { targetNumber } from '../pool/revisions.js';
import { plain, type World } from '../world.js';
import { carryOut, type Conduct } from './carry-out.js';
import { Feed, forPlanner } from './feed.js';
import { Launcher } from './launcher.js';
import { Notices } from './notices.js';
import type { Delta, Planner } from './planner.js';

export interface PlanningOptions extends Conduct {
  readonly startPlanner: () => Planner;
  readonly claims: ControllerHandle;
  readonly pools: ControllerHandle;
}

/** A pass this often makes up for anything that was missed. */
const longestRestMs = 60_000;
const shortestRestMs = 100;
const retryAfter = (failures: number): number => Math.min(250 * 2 ** failures, 30_000);

export function addPlanningLoop(operator: Operator, world: World, options: PlanningOptions): Loop {
  const planning = new Planning(world, options);
  const writes: Permission[] = [
    { kind: NodeClaim, verbs: ['create', 'patch', 'delete'] },
    { kind: Node, verbs: ['patch'] },
    { kind: ControllerRevision, namespace: world.namespace, verbs: ['patch'] },
    { kind: ConfigMap, namespace: world.namespace, verbs: ['create', 'patch'] },
  ];
  if (options.steer) writes.push({ kind: Pod, subresource: 'status', verbs: ['patch'] });
  if (options.repairPinnedVolumes) writes.push({ kind: PersistentVolumeClaim, verbs: ['patch'] });
  const loop = operator.loop({
    name: 'planning',
    timeout: 10 * 60_000,
    writes,
    run: (ctx) => planning.pass(ctx),
  });

  for (const cache of world.all) {
    cache.onChange((before, after) => {
      const now = operator.clock.now();
      const dueAt = planning.note(
        plain<KubeObject | undefined>(before),
        plain<KubeObject | undefined>(after),
        now,
      );
      if (dueAt < Infinity) loop.trigger(Math.max(1, dueAt - now));
    });
  }
  operator.task((signal) => untilAborted(signal).then(() => planning.dropPlanner()));
  return {
    trigger: (delay) => {
      planning.wanted();
      loop.trigger(delay);
    },
  };
}

class Planning {
  readonly #world: World;
  readonly #options: PlanningOptions;
  readonly #launcher: Launcher;
  readonly #notices: Notices;
  #current: { planner: Planner; feed: Feed; since: number; catalog?: Catalog } | undefined;
  #lookAgainAt = 0;
  #notBefore = 0;
  #crashes = 0;
  #failedSteps = 0;

  constructor(world: World, options: PlanningOptions) {
    this.#world = world;
    this.#options = options;
    this.#launcher = new Launcher(world);
    this.#notices = new Notices(world);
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
    const { catalog } = this.#world.latest;
    if (!catalog) {
      this.#wakePools();
      return undefined;
    }
    if (this.#dueAt() > clock.now()) return this.#dueAt() - clock.now();
    this.#lookAgainAt = Infinity;
    try {
      if (await this.#launcher.settle(ctx.client)) await this.#planAndAct(ctx, catalog);
      else this.#lookAgainAt = clock.now() + shortestRestMs;
      this.#crashes = 0;
    } catch (error) {
      // The loop's own backoff grows to minutes, which is too long to leave pods waiting.
      this.#lookAgainAt = 0;
      this.#notBefore = clock.now() + retryAfter(this.#crashes++);
      ctx.signal.throwIfAborted();
      ctx.log.error({ error: messageOf(error), stack: (error as Error).stack }, 'Planning failed');
      this.#world.latest.trouble = `Planning failed, and is tried again: ${messageOf(error)}`;
      this.#wakePools();
    }
    return Math.max(0, this.#dueAt() - clock.now());
  }

  #dueAt(): number {
    return Math.max(this.#notBefore, Math.min(this.#lookAgainAt, this.#current?.feed.dueAt ?? Infinity));
  }

  async #planAndAct(ctx: Context, catalog: Catalog): Promise<void> {
    const { clock } = ctx;
    const { pools, revisions } = this.#world;
    const began = clock.now();
    const targets = new Map(
      pools.list().map(({ metadata: { name } }) => [name, targetNumber(revisions.byIndex('pool', name))]),
    );
    const step = await this.#ask(ctx, catalog, began);
    // Resting for as long as the pass took leaves half of the time to all else.
    this.#notBefore = 2 * clock.now() - began;

    this.#publish(step, targets);
    const done = await carryOut(ctx, step, {
      ...this.#options,
      world: this.#world,
      launcher: this.#launcher,
    });
    const allTold = this.#notices.tell(ctx, step);
    const now = clock.now();
    this.#failedSteps = done ? 0 : this.#failedSteps + 1;
    const rest = !done ? retryAfter(this.#failedSteps) : allTold ? longestRestMs : 1000;
    const next = Math.max(now + shortestRestMs, Math.min(step.lookAgainAt, now + rest));
    this.#lookAgainAt = Math.min(this.#lookAgainAt, next);
  }

  async #ask({ signal, log }: Context, catalog: Catalog, now: number): Promise<Step> {
    signal.throwIfAborted();
    const deltas = this.#current?.feed.take(now) ?? this.#listing();
    const current = (this.#current ??= {
      planner: this.#options.startPlanner(),
      feed: new Feed(),
      since: now,
    });
    const news = catalog === current.catalog ? undefined : catalog;
    current.catalog = catalog;
    try {
      const { step, unread } = await current.planner.ask(
        { deltas, catalog: news, now, watchedSince: current.since },
        signal,
      );
      for (const fields of unread) log.error(fields, 'The planner cannot read an object');
      return step;
    } catch (error) {
      await this.dropPlanner();
      throw error;
    }
  }

  #listing(): Delta[] {
    return this.#world.all
      .flatMap((cache) => cache.list())
      .flatMap((cached) => forPlanner(plain<KubeObject>(cached)) ?? [])
      .map((object) => ({ object, gone: false }));
  }

  #publish({ gates, pools }: Step, targets: ReadonlyMap<string, number>): void {
    const { latest } = this.#world;
    const old = { ...latest };
    latest.trouble = undefined;
    latest.gates = gates;
    latest.reports = new Map(
      pools.map((report) => [report.name, { report, target: targets.get(report.name) ?? 0 }]),
    );
    for (const [claim, gate] of Object.entries(gates))
      if (old.gates[claim] !== gate) this.#options.claims.trigger(claim);
    if (old.trouble || !isDeepStrictEqual(old.reports, latest.reports)) this.#wakePools();
  }

  #wakePools(): void {
    for (const { metadata } of this.#world.pools.list()) this.#options.pools.trigger(metadata.name);
  }
}

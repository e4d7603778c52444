// The operator's pass: get a Step, carry it out, and hand its reports to the controllers.
import { isDeepStrictEqual } from 'node:util';
import { NodeClaim } from '../../../crds/index.js';
import type { Step } from '../../planner/index.js';
import {
  ConfigMap,
  type Context,
  type ControllerHandle,
  ControllerRevision,
  type Loop,
  Node,
  type Operator,
  type Permission,
  PersistentVolumeClaim,
  Pod,
} from '../../sdk/index.js';
import { targetNumber } from '../pool/revisions.js';
import type { World } from '../world.js';
import { carryOut, type Conduct } from './carry-out.js';
import { Launcher } from './launcher.js';
import { Notices } from './notices.js';
import { addPasses, longestRestMs, type PassOptions, retryAfter } from './passes.js';

export interface PlanningOptions extends Conduct, Pick<PassOptions, 'startPlanner' | 'podSelector'> {
  readonly claims: ControllerHandle;
  readonly pools: ControllerHandle;
}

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
  return addPasses(operator, {
    caches: world.all,
    mode: 'operate',
    latest: world.latest,
    startPlanner: options.startPlanner,
    podSelector: options.podSelector,
    writes,
    run: (ctx, ask) => planning.pass(ctx, ask),
    onTrouble: () => planning.wakePools(),
  });
}

class Planning {
  readonly #world: World;
  readonly #options: PlanningOptions;
  readonly #launcher: Launcher;
  readonly #notices: Notices;
  #failedSteps = 0;

  constructor(world: World, options: PlanningOptions) {
    this.#world = world;
    this.#options = options;
    this.#launcher = new Launcher(world);
    this.#notices = new Notices(world);
  }

  /** Returns the time by which the next is due. */
  async pass(ctx: Context, ask: () => Promise<Step>): Promise<number> {
    const { clock } = ctx;
    const { pools, revisions } = this.#world;
    if (!(await this.#launcher.settle(ctx.client))) return clock.now();
    const targets = new Map(
      pools.list().map(({ metadata: { name } }) => [name, targetNumber(revisions.byIndex('pool', name))]),
    );
    const step = await ask();

    this.#publish(step, targets);
    const done = await carryOut(ctx, step, {
      ...this.#options,
      world: this.#world,
      launcher: this.#launcher,
    });
    const allTold = this.#notices.tell(ctx, step);
    this.#failedSteps = done ? 0 : this.#failedSteps + 1;
    const rest = !done ? retryAfter(this.#failedSteps) : allTold ? longestRestMs : 1000;
    return Math.min(step.lookAgainAt, clock.now() + rest);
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
    if (old.trouble) return this.wakePools();
    for (const pool of new Set([...old.reports.keys(), ...latest.reports.keys()]))
      if (!isDeepStrictEqual(old.reports.get(pool), latest.reports.get(pool)))
        this.#options.pools.trigger(pool);
  }

  wakePools(): void {
    for (const { metadata } of this.#world.pools.list()) this.#options.pools.trigger(metadata.name);
  }
}

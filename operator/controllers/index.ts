/**
 * The controllers that turn pools into nodes. They watch, ask the planner, act and report.
 *
 *     const operator = new Operator({ name: 'poolwright', client });
 *     addControllers(operator, { cloud, namespace: 'poolwright' });
 *     await operator.run(signal);
 */
import type { Cloud } from '../cloud/cloud.js';
import type { Operator } from '../sdk/index.js';
import { refreshCatalog } from './catalog.js';
import { addClaimController } from './claim/controller.js';
import { pollMachines, sweep } from './claim/sweep.js';
import { addForeignNodeController } from './foreign-nodes.js';
import { addJob, cronSchedule, type Schedule } from './jobs.js';
import { addMetrics } from './metrics.js';
import type { PodSelector } from './planning/feed.js';
import { addPlanningLoop } from './planning/loop.js';
import { localPlanner } from './planning/planner.js';
import { threadPlanner } from './planning/thread.js';
import { addPoolController } from './pool/controller.js';
import { ImageResolver } from './pool/images.js';
import { addTemplateController } from './pool/template.js';
import { watchWorld } from './world.js';

export type { JobName, Schedule } from './jobs.js';
export { addObserver, type ObserverOptions } from './observe/observer.js';
export type { PodSelector } from './planning/feed.js';
export { catalogKey, readCatalogRecord } from './catalog.js';

export interface ControllersOptions {
  readonly cloud: Cloud;
  /** Where revisions and records are kept. It must exist. */
  readonly namespace: string;
  /** Whether to point planned pods at their node just before it opens. Default: true. */
  readonly steer?: boolean;
  /** Whether to select a node for the volume claims of pods that bypassed the scheduler. Default: false. */
  readonly repairPinnedVolumes?: boolean;
  /** Whether `rbac()` asks to patch pods, which hand-overs need and which can also change an image. Default: false. */
  readonly handOver?: boolean;
  /** Which pending pods are demand. Default: all. */
  readonly podSelector?: PodSelector;
  /** Whether to plan on this thread, where a long pass holds up all else. Default: false. */
  readonly planInProcess?: boolean;
  /** What starts the periodic jobs. Default: node-cron. */
  readonly schedule?: Schedule;
}

export function addControllers(operator: Operator, options: ControllersOptions): void {
  const { cloud, namespace, steer = true, repairPinnedVolumes = false } = options;
  const { podSelector, schedule = cronSchedule(operator.log) } = options;
  const world = watchWorld(operator, cloud, namespace);
  const images = new ImageResolver(cloud);

  const claims = addClaimController(operator, world, options.handOver);
  addForeignNodeController(operator, world);
  const pools = addPoolController(operator, world, images);
  const templates = addTemplateController(operator, world, images);
  const planning = addPlanningLoop(operator, world, {
    steer,
    repairPinnedVolumes,
    podSelector,
    startPlanner: addMetrics(
      operator,
      world,
      options.planInProcess ? localPlanner : threadPlanner,
      podSelector,
    ),
    claims,
    pools,
  });

  if (cloud.attend) operator.task(cloud.attend.bind(cloud));
  addJob(operator, schedule, 'machines', (ctx) => pollMachines(ctx, world, claims));
  addJob(operator, schedule, 'sweep', (ctx) => sweep(ctx, world));
  addJob(operator, schedule, 'catalog', (ctx) => refreshCatalog(ctx, world, planning));
  addJob(operator, schedule, 'images', () => {
    images.forget();
    for (const { metadata } of world.pools.list()) pools.trigger(metadata.name);
    for (const { metadata } of world.templates.list()) templates.trigger(metadata.name);
  });
}

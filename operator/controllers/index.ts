/**
 * The controllers that turn pools into nodes. They watch, ask the planner, act and report.
 *
 *     const operator = new Operator({ name: 'poolwright', client });
 *     addControllers(operator, { cloud, namespace: 'poolwright' });
 *     await operator.run(signal);
 */
import type { Cloud } from '../cloud/cloud.js';
import type { Operator } from '../sdk/index.js';
import { addForeignNodeController } from './drain/foreign-nodes.js';
import { addMetrics } from './metrics.js';
import { addNodeClaimController } from './nodeclaim/index.js';
import { pollMachines, sweep } from './nodeclaim/sweep.js';
import { addNodePoolController } from './nodepool/index.js';
import { ImageResolver } from './nodetemplate/images.js';
import { addNodeTemplateController } from './nodetemplate/index.js';
import type { PodSelector } from './planning/batcher.js';
import { refreshCatalog } from './planning/catalog.js';
import { addPlanningController } from './planning/index.js';
import { localPlanner } from './planning/planner.js';
import { threadPlanner } from './planning/thread.js';
import { createDependencies } from './shared/index.js';
import { addJob, cronSchedule, type Schedule } from './shared/jobs.js';

export type { JobName, Schedule } from './shared/jobs.js';
export { addObserver, type ObserverOptions } from './observe/index.js';
export type { PodSelector } from './planning/batcher.js';
export { catalogKey, readCatalogRecord } from './planning/catalog.js';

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
  const deps = createDependencies(operator, cloud, namespace);
  const images = new ImageResolver(cloud);

  const nodeClaims = addNodeClaimController(operator, deps, options.handOver);
  addForeignNodeController(operator, deps.caches);
  const pools = addNodePoolController(operator, deps, images);
  const templates = addNodeTemplateController(operator, deps, images);
  const planning = addPlanningController(operator, deps, {
    steer,
    repairPinnedVolumes,
    podSelector,
    startPlanner: addMetrics(
      operator,
      deps,
      options.planInProcess ? localPlanner : threadPlanner,
      podSelector,
    ),
    nodeClaims,
    pools,
  });

  if (cloud.run) operator.task(cloud.run.bind(cloud));
  addJob(operator, schedule, 'machines', (ctx) => pollMachines(ctx, deps, nodeClaims));
  addJob(operator, schedule, 'sweep', (ctx) => sweep(ctx, deps));
  addJob(operator, schedule, 'catalog', (ctx) => refreshCatalog(ctx, deps, planning));
  addJob(operator, schedule, 'images', () => {
    images.forget();
    for (const { metadata } of deps.caches.pools.list()) pools.trigger(metadata.name);
    for (const { metadata } of deps.caches.templates.list()) templates.trigger(metadata.name);
  });
}

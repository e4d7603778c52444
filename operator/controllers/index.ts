/**
 * The controllers that turn pools into nodes. They watch, ask the planner, act and report.
 *
 *     const operator = new Operator({ name: 'poolwright', client });
 *     addControllers(operator, { cloud, namespace: 'poolwright' });
 *     await operator.run(signal);
 *
 * The planner decides what is to be launched, opened and drained, and `planning/` writes that to NodeClaims and Nodes.
 * The other controllers each follow one kind of object, and do the slow work that those writes ask for. Each folder
 * imports only those below it:
 *
 *     release.ts     gives every node up, for `poolwright release`
 *     metrics.ts     exports what the fleet costs and how it fares
 *     policy.ts      writes the ClusterPolicy's status
 *     observe/       plans as the operator does, and only reports
 *     planning/      asks the planner for a Step, and carries it out
 *     nodepool/      records each commit as a revision, and writes the pool's status
 *     nodetemplate/  asks the cloud what a template resolves to
 *     nodeclaim/     one machine, from its launch to its end
 *     drain/         moves the pods off a node
 *     shared/        caches, node patches, retry
 */
import type { Cloud, OperatorLink } from '../cloud/cloud.js';
import type { Operator } from '../sdk/index.js';
import { readRevision } from '../snapshot/pool.js';
import { addForeignNodeController } from './drain/foreign-nodes.js';
import { addMetrics } from './metrics.js';
import { addNodeClaimController } from './nodeclaim/index.js';
import { pollMachines } from './nodeclaim/poll.js';
import { sweep } from './nodeclaim/sweep.js';
import { addNodePoolController } from './nodepool/index.js';
import { ImageResolver } from './nodetemplate/images.js';
import { addNodeTemplateController } from './nodetemplate/index.js';
import type { PodSelector } from './planning/batcher.js';
import { refreshCatalog } from './planning/catalog.js';
import { addPlanningController } from './planning/index.js';
import { localPlanner } from './planning/planner.js';
import type { Prometheus } from './planning/prometheus.js';
import { threadPlanner } from './planning/thread.js';
import { addPolicyController } from './policy.js';
import { createDependencies } from './shared/index.js';
import { addJob, cronSchedule, type Schedule } from './shared/jobs.js';

export type { JobName } from './shared/jobs.js';
export { addObserver, type ObserverOptions } from './observe/index.js';
export type { PodSelector } from './planning/batcher.js';
export { prometheusAt } from './planning/prometheus.js';
export { catalogKey, readCatalogRecord } from './planning/catalog.js';

export interface ControllersOptions {
  readonly cloud: Cloud;
  /** Where revisions and records are kept. It must exist. */
  readonly namespace: string;
  /** Whether to point planned pods at their node just before it opens. Default: true. */
  readonly steer?: boolean;
  /** Whether to select a node for the volume claims of pods that bypassed the scheduler. Default: false. */
  readonly repairPinnedVolumes?: boolean;
  /** Whether to answer ProvisioningRequests. Default: true, unless `podSelector` is given, as another autoscaler then runs too. */
  readonly provisioningRequests?: boolean;
  /** Whether `rbac()` asks to patch pods, which hand-overs need and which can also change an image. Default: false. */
  readonly handOver?: boolean;
  /** Which pending pods are demand. Default: all. */
  readonly podSelector?: PodSelector;
  /** The key of a label by which the metrics also group cost. */
  readonly costLabel?: string;
  /** Whether to plan on this thread, where a long pass holds up all else. Default: false. */
  readonly planInProcess?: boolean;
  /** Answers the queries of `rollout.analysis`. Without it, each is inconclusive. */
  readonly prometheus?: Prometheus;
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
    provisioningRequests: options.provisioningRequests ?? podSelector === undefined,
    prometheus: options.prometheus,
    startPlanner: addMetrics(operator, deps, options.planInProcess ? localPlanner : threadPlanner, options),
    nodeClaims,
    pools,
    policies: addPolicyController(operator, deps),
  });

  deps.definitions.onChange(() => {
    for (const { metadata } of deps.caches.nodeClaims.list()) nodeClaims.trigger(metadata.name);
    for (const { metadata } of deps.caches.templates.list()) templates.trigger(metadata.name);
  });

  addJob(operator, schedule, 'machines', (ctx) => pollMachines(ctx, deps, nodeClaims));
  addJob(operator, schedule, 'sweep', (ctx) => sweep(ctx, deps));
  const catalogJob = addJob(operator, schedule, 'catalog', (ctx) => refreshCatalog(ctx, deps, planning));
  if (cloud.network)
    addJob(operator, schedule, 'networks', () => {
      images.forgetNetworks();
      for (const { metadata } of deps.caches.templates.list()) templates.trigger(metadata.name);
    });
  const imagesJob = addJob(operator, schedule, 'images', () => {
    images.forget();
    for (const { metadata } of deps.caches.pools.list()) pools.trigger(metadata.name);
    for (const { metadata } of deps.caches.templates.list()) templates.trigger(metadata.name);
  });

  const link: OperatorLink = {
    refresh: () => [catalogJob, imagesJob].forEach((job) => job.trigger()),
    imagesInUse: () =>
      new Set(
        [
          ...deps.caches.revisions.list().flatMap((it) => readRevision(it) ?? []),
          ...deps.caches.templates.list().flatMap(({ status }) => status?.imageHistory ?? []),
        ].flatMap((it) => Object.values(it.images)),
      ),
  };
  if (cloud.run) operator.task(async (signal) => cloud.run?.(signal, link));
}

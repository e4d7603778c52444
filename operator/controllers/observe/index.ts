// `poolwright run --observe`: plans as the operator does, with the same loop, and changes nothing in the cluster.
// Each Step is boiled down to an Outlook (outlook.ts). What is new since the last one is logged, and metrics.ts shows
// the rest.
import { isDeepStrictEqual } from 'node:util';
import { type Catalog, recordNames } from '../../../crds/index.js';
import {
  ConfigMap,
  type Context,
  type DeepReadonly,
  type Kind,
  type KubeObject,
  type Operator,
} from '../../sdk/index.js';
import { snapshotKinds, trim } from '../../snapshot/kinds/index.js';
import type { PodSelector } from '../planning/batcher.js';
import { readCatalogRecord } from '../planning/catalog.js';
import { PlannerClient } from '../planning/client.js';
import { addPlanningLoop, longestRestMs, type LoopOptions } from '../planning/loop.js';
import { localPlanner } from '../planning/planner.js';
import { threadPlanner } from '../planning/thread.js';
import { addJob, cronSchedule } from '../shared/jobs.js';
import { addObserverMetrics } from './metrics.js';
import { newsOf, type Outlook, outlookOf } from './outlook.js';

export interface ObserverOptions {
  /** Where an operator keeps its revisions and records, if there is one. */
  readonly namespace: string;
  /** Pools and templates that take the place of the cluster's of the same name. */
  readonly given?: readonly KubeObject[];
  /** Kinds of ours that cannot be read here. */
  readonly unreadable?: readonly Kind[];
  /** Default: the cluster's record, else `builtInCatalog`. */
  readonly catalog?: Catalog;
  readonly builtInCatalog: Catalog;
  /** Which pending pods are demand. Default: all. */
  readonly podSelector?: PodSelector;
  /** Whether to plan on this thread. Default: false. */
  readonly planInProcess?: boolean;
}

export function addObserver(operator: Operator, options: ObserverOptions): void {
  const { namespace, given = [], unreadable = [], podSelector } = options;
  const caches = snapshotKinds
    .filter(({ kind }) => !unreadable.includes(kind))
    .map(({ kind, own, optional }) => {
      const replaced = new Set(given.filter((it) => it.kind === kind.kind).map((it) => it.metadata.name));
      const transform = (object: DeepReadonly<KubeObject>): DeepReadonly<KubeObject> | undefined =>
        replaced.has(object.metadata.name) ? undefined : trim(object);
      return operator.cache(kind, { transform, optional, ...(own && { namespace, ...own }) });
    });

  const plannerStatus: LoopOptions['plannerStatus'] = { catalog: options.catalog };
  const measure = addObserverMetrics(operator.metrics, plannerStatus);
  let last: Outlook | undefined;
  const startPlanner = options.planInProcess ? localPlanner : threadPlanner;
  const planner = new PlannerClient({
    mode: 'observe',
    caches,
    given,
    plannerStatus,
    startPlanner,
    podSelector,
  });

  async function pass(ctx: Context): Promise<number> {
    const step = await planner.nextStep(ctx);
    const outlook = outlookOf(step);
    const news = newsOf(last, outlook);
    for (const { level, fields, msg } of news.lines) ctx.log[level](fields, msg);
    measure(outlook, news);
    last = outlook;
    plannerStatus.trouble = undefined;
    return Math.min(step.lookAgainAt, ctx.clock.now() + longestRestMs);
  }
  const planning = addPlanningLoop(operator, { planner, plannerStatus, pass });

  async function refreshCatalog({ client, log }: Context): Promise<void> {
    const record = unreadable.includes(ConfigMap)
      ? undefined
      : await client.get(ConfigMap, recordNames.catalog, namespace);
    const recorded = readCatalogRecord(record);
    if (!recorded && !plannerStatus.catalog) {
      const message = "Instance types, zones and prices are the local cloud's invented ones. Give --catalog.";
      log.warn({ reason: 'DefaultCatalog', message }, 'No catalog was found');
    }
    const catalog = recorded ?? plannerStatus.catalog ?? options.builtInCatalog;
    if (isDeepStrictEqual(catalog, plannerStatus.catalog)) return;
    plannerStatus.catalog = catalog;
    planning.trigger();
  }
  if (!options.catalog) addJob(operator, cronSchedule(operator.log), 'catalog', refreshCatalog);
}

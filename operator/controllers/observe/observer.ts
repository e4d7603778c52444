// Plans as the operator does, and only tells what it would do.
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
import { snapshotKinds } from '../../snapshot/kinds.js';
import { trim } from '../../snapshot/trim.js';
import { readCatalogRecord } from '../catalog.js';
import { addJob, cronSchedule } from '../jobs.js';
import type { PodSelector } from '../planning/feed.js';
import { addPasses, longestRestMs, type PassOptions } from '../planning/passes.js';
import { localPlanner } from '../planning/planner.js';
import { threadPlanner } from '../planning/thread.js';
import { plain } from '../world.js';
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
    .map(({ kind, ownLabel }) => {
      const replaced = new Set(given.filter((it) => it.kind === kind.kind).map((it) => it.metadata.name));
      const transform = (object: DeepReadonly<KubeObject>): KubeObject | undefined =>
        replaced.has(object.metadata.name) ? undefined : trim(plain<KubeObject>(object));
      return operator.cache(kind, { transform, ...(ownLabel && { namespace, labelSelector: ownLabel }) });
    });

  const latest: PassOptions['latest'] = { catalog: options.catalog };
  const measure = addObserverMetrics(operator.metrics, latest);
  let last: Outlook | undefined;
  const planning = addPasses(operator, {
    caches,
    given,
    latest,
    podSelector,
    mode: 'observe',
    startPlanner: options.planInProcess ? localPlanner : threadPlanner,
    async run({ log, clock }, ask) {
      const step = await ask();
      const outlook = outlookOf(step);
      const news = newsOf(last, outlook);
      for (const { level, fields, msg } of news.lines) log[level](fields, msg);
      measure(outlook, news);
      last = outlook;
      latest.trouble = undefined;
      return Math.min(step.lookAgainAt, clock.now() + longestRestMs);
    },
  });

  async function refreshCatalog({ client, log }: Context): Promise<void> {
    const record = unreadable.includes(ConfigMap)
      ? undefined
      : await client.get(ConfigMap, recordNames.catalog, namespace);
    const recorded = readCatalogRecord(record);
    if (!recorded && !latest.catalog) {
      const message = "Instance types, zones and prices are the local cloud's invented ones. Give --catalog.";
      log.warn({ reason: 'DefaultCatalog', message }, 'No catalog was found');
    }
    const catalog = recorded ?? latest.catalog ?? options.builtInCatalog;
    if (isDeepStrictEqual(catalog, latest.catalog)) return;
    latest.catalog = catalog;
    planning.trigger();
  }
  if (!options.catalog) addJob(operator, cronSchedule(operator.log), 'catalog', refreshCatalog);
}

import { labels, NodePool, NodeTemplate } from '../../../../crds/index.js';
import { type Progress, type Rollout, rolloutOf } from '../../../rollout/index.js';
import { type Client, ControllerRevision, Operator } from '../../../sdk/index.js';

/** Tells of every change until the roll is done or stalled, or `signal` fires. It outlasts an API server's outage. */
export async function follow(
  client: Client,
  {
    name,
    namespace,
    progressOf,
  }: { name: string; namespace: string; progressOf: (rollout: Rollout) => Progress },
  tell: (progress: Progress) => void,
  signal: AbortSignal,
): Promise<void> {
  const watcher = new Operator({ name: 'poolwright-cli', client });
  const pools = watcher.cache(NodePool);
  const templates = watcher.cache(NodeTemplate);
  const revisions = watcher.cache(ControllerRevision, { namespace, labelSelector: labels.pool });
  const ended = new AbortController();
  const end = (): void => ended.abort();

  function look(): void {
    if (ended.signal.aborted) return;
    const pool = pools.get(name);
    const template = pool && templates.get(pool.spec.templateRef.name);
    const progress: Progress = pool
      ? progressOf(rolloutOf(pool, template, revisions.list(), pools.list()))
      : { state: 'done', phase: 'Removed', message: 'the pool is gone' };
    tell(progress);
    if (progress.state !== 'underway') end();
  }
  watcher.task(() => {
    for (const cache of [pools, templates, revisions]) cache.onChange(look);
    look();
    return Promise.resolve();
  });
  signal.addEventListener('abort', end);
  if (signal.aborted) end();
  await watcher.run(ended.signal);
}

// A pool's roll as the operator will see it, and how far the operator says that it is. Pure.
import type { NodePool, NodeTemplate } from '../../crds/index.js';
import type { ControllerRevision, DeepReadonly } from '../../crds/kubernetes.js';
import { isHalted, type Pool, poolsOf } from '../planner/index.js';
import { Cluster } from '../snapshot/cluster.js';
import { timeOf } from '../snapshot/metadata.js';

export interface Rollout {
  readonly object: DeepReadonly<NodePool>;
  readonly stored: readonly DeepReadonly<ControllerRevision>[];
  /** With its overrides resolved by the planner's own rules. */
  readonly pool: Pool;
}

/** Only recorded revisions count, as for the operator. */
export const poolsIn = (cluster: Cluster): Map<string, Pool> => poolsOf(cluster, 'operate');

/** `stored` holds the revisions of every pool. `others` are the pools that this one may wait for. */
export function rolloutOf(
  object: DeepReadonly<NodePool>,
  template: DeepReadonly<NodeTemplate> | undefined,
  stored: readonly DeepReadonly<ControllerRevision>[],
  others: readonly DeepReadonly<NodePool>[] = [],
): Rollout {
  const pool = poolsIn(Cluster.of([...others, object, ...(template ? [template] : []), ...stored])).get(
    object.metadata.name,
  );
  if (!pool) throw new Error(`${object.metadata.name} is not a NodePool.`);
  return { object, stored, pool };
}

export interface Progress {
  readonly state: 'done' | 'underway' | 'stalled';
  /** One word. */
  readonly phase: string;
  readonly message: string;
}

/** A status from before the last commit or override counts for nothing: it could say done, or stalled, too early. */
export function progressOf({ object: { status = {} }, pool }: Pick<Rollout, 'object' | 'pool'>): Progress {
  const [stalled, rolledOut, ready] = ['Stalled', 'RolledOut', 'Ready'].map((type) =>
    status.conditions?.find((it) => it.type === type),
  );
  const unseen: Progress = {
    state: 'underway',
    phase: 'Pending',
    message: 'waiting for the operator to see the latest change',
  };
  if (status.observedGeneration !== pool.generation) return unseen;
  if (!pool.deleting && !pool.invalid && status.observedTemplateGeneration !== pool.templateGeneration)
    return unseen;

  const isStalled = stalled?.status === 'True';
  // An override is an annotation, and changes no generation.
  const overriddenAt = Math.max(pool.retryAt, pool.undo?.at ?? 0);
  const isOvertaken =
    status.revision !== pool.target?.name ||
    timeOf(status.replaceBefore) !== pool.replaceBefore ||
    (status.phase === 'Halted' && !isHalted(pool)) ||
    (isStalled &&
      ['ProgressDeadlineExceeded', 'MovedPodsNotReady'].includes(stalled.reason) &&
      (timeOf(stalled.lastTransitionTime) ?? 0) + 1000 < overriddenAt);
  if (isOvertaken && pool.isRecorded && !pool.deleting) return unseen;

  if (isStalled) return { state: 'stalled', phase: stalled.reason, message: stalled.message };
  if (!rolledOut) return ready ? { state: 'underway', phase: ready.reason, message: ready.message } : unseen;
  if (rolledOut.status !== 'True')
    return { state: 'underway', phase: rolledOut.reason, message: rolledOut.message };
  if (!pool.isRecorded || pool.deleting || pool.awaited) return unseen;
  const nodes = `${status.updatedNodes ?? 0} of ${status.desiredNodes ?? 0} nodes`;
  return { state: 'done', phase: rolledOut.reason, message: `${nodes} are at ${status.revision ?? ''}` };
}

/** As `progressOf`, but done once the target is proved on every architecture that it runs on, rolled out or not. */
export function proofOf(rollout: Pick<Rollout, 'object' | 'pool'>): Progress {
  const progress = progressOf(rollout);
  if (
    progress.state === 'stalled' ||
    progress.phase === 'Pending' ||
    !rollout.pool.isRecorded ||
    rollout.pool.awaited
  )
    return progress;
  const { revision = '', proved = [], trials = [] } = rollout.object.status ?? {};
  if (proved.length > 0 && trials.length === 0)
    return { state: 'done', phase: 'Proved', message: `${revision} is proved on ${proved.join(' and ')}` };
  if (progress.state === 'underway') return progress;
  const message =
    trials[0]?.message ?? `no node of ${revision} runs, so nothing can prove it until pods need one`;
  return { state: 'underway', phase: 'Unproved', message };
}

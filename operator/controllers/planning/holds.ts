// What the operator knows and a snapshot does not show, and so takes out of a Step.
import type { Step } from '../../planner/index.js';
import { type Context, type Kind, messageOf } from '../../sdk/index.js';
import type { Dependencies } from '../shared/index.js';
import { withoutDisruption } from './actions.js';

/** The deletions that the planner is about to be shown. */
interface Deletions {
  readonly kinds: readonly Kind<unknown>[];
  /** The uid of each terminating pool, by name. */
  readonly pools: ReadonlyMap<string, string | undefined>;
  /** The pools whose deletion is being taken back. */
  readonly restoring: ReadonlySet<string>;
}

export function noteDeletions({
  caches: { nodeClaims, pools, templates },
  restores,
}: Dependencies): Deletions {
  const terminating = pools.list().filter(({ metadata }) => metadata.deletionTimestamp);
  return {
    kinds: [nodeClaims, pools, templates]
      .filter((cache) => cache.list().some(({ metadata }) => metadata.deletionTimestamp))
      .map(({ kind }) => kind),
    pools: new Map(terminating.map(({ metadata }) => [metadata.name, metadata.uid])),
    restoring: new Set(restores.pools()),
  };
}

/** `trouble` says why next to nothing is left of the step. */
export async function withHolds(
  planned: Step,
  seen: Deletions,
  { client, signal, log }: Context,
  { caches, definitions, restores }: Dependencies,
): Promise<{ step: Step; trouble?: string }> {
  let step = planned;
  try {
    const deletion = await definitions.deletion(client, seen.kinds);
    if (deletion !== undefined) {
      const trouble = `${deletion}, so every machine is released and none is launched. Install it again to go on.`;
      return { step: whileReleasing(planned), trouble };
    }
  } catch (error) {
    signal.throwIfAborted();
    log.error({ error: messageOf(error) }, 'No node is disrupted in this pass');
    step = withoutDisruption(planned);
  }
  // A restore may have ended while the planner worked, or have both begun and ended.
  const isRestoring = (pool: string): boolean =>
    seen.restoring.has(pool) ||
    restores.has(pool) ||
    (seen.pools.has(pool) && seen.pools.get(pool) !== caches.pools.get(pool)?.metadata.uid);
  return { step: whileRestoring(step, isRestoring, (name) => caches.nodeClaims.get(name)?.spec.pool ?? '') };
}

/** While a CRD is being deleted, only our marks are taken off. The pools only seem to be removed. */
const whileReleasing = (step: Step): Step => ({
  ...step,
  launch: [],
  replace: [],
  drain: [],
  open: [],
  abandon: [],
  repairs: [],
  answers: [],
  verdicts: [],
  outdatedTaints: step.outdatedTaints.filter(({ effect }) => !effect),
  surplusTaints: step.surplusTaints.filter(({ isSurplus }) => !isSurplus),
});

/** No node of a pool that is being restored is given up or moved, unless the cloud takes it back. */
function whileRestoring(
  step: Step,
  isRestoring: (pool: string) => boolean,
  poolOfClaim: (nodeClaim: string) => string,
): Step {
  return {
    ...step,
    launch: step.launch.filter(({ pool, replaces }) => replaces.length === 0 || !isRestoring(pool)),
    replace: step.replace.filter(({ pool }) => !isRestoring(pool)),
    drain: step.drain.filter(({ pool, reason }) => reason === 'Interrupted' || !isRestoring(pool)),
    abandon: step.abandon.filter(({ nodeClaim }) => !isRestoring(poolOfClaim(nodeClaim))),
  };
}

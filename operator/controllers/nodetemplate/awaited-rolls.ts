// The rolls that Argo CD is to wait for, as a condition of the template. Pure.
//
// Argo CD counts each object of a wave as done the first time that it reads Healthy. When only the template has
// changed, a pool still reads so from before. The template is what changed, so it must carry the wait.
import { annotations, type NodePool, type NodeTemplate } from '../../../crds/index.js';
import type { ConditionUpdate, DeepReadonly } from '../../sdk/index.js';

type Pool = DeepReadonly<NodePool>;

const waveOf = ({ metadata }: Pool | DeepReadonly<NodeTemplate>): number =>
  Number(metadata.annotations?.['argocd.argoproj.io/sync-wave']) || 0;

/** `Blocked` means that only a new commit or a person can move the roll on. */
function stateOf({ metadata, spec, status }: Pool): 'Blocked' | 'Paused' | 'Rolling' | undefined {
  if (status?.observedGeneration !== metadata.generation) return 'Rolling';
  const [stalled, roll] = ['Stalled', 'RolledOut'].map((name) =>
    status?.conditions?.find(({ type }) => type === name),
  );
  if (stalled) return 'Blocked';
  if (roll?.status === 'True') return undefined;
  return roll?.reason !== 'Paused' ? 'Rolling' : spec.rollout?.paused ? 'Blocked' : 'Paused';
}

/** A pool in a later wave is left out: it is read afresh in its own wave, and its half of the commit comes only then. */
export function awaitedRolls(template: DeepReadonly<NodeTemplate>, users: readonly Pool[]): ConditionUpdate {
  const awaited = users.filter(
    (pool) =>
      pool.metadata.annotations?.[annotations.waitForRollout] === 'true' &&
      !pool.metadata.deletionTimestamp &&
      waveOf(pool) <= waveOf(template),
  );
  for (const reason of ['Blocked', 'Paused', 'Rolling']) {
    const [first] = awaited
      .filter((pool) => stateOf(pool) === reason)
      .map(({ metadata }) => metadata.name)
      .sort();
    if (first === undefined) continue;
    const message = `The roll of ${first} is ${reason === 'Rolling' ? 'under way' : reason.toLowerCase()}. See \`poolwright rollout status ${first}\`.`;
    return { type: 'RolledOut', status: false, reason, message };
  }
  return {
    type: 'RolledOut',
    status: true,
    reason: 'NoneAwaited',
    message: 'No pool that asks to be waited for is rolling.',
  };
}

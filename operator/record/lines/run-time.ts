// How long a Job's pods, or a pod that runs to completion, must run in a replay.
import type { Job, Pod } from '../../../crds/kubernetes.js';
import { timeOf } from '../../snapshot/metadata.js';
import type { Run, TracedObject } from './types.js';

/** Nothing until it has ended. */
export function runOfPod({ status }: Pod): Run | undefined {
  if (status?.phase !== 'Succeeded' && status?.phase !== 'Failed') return undefined;
  const ends = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].flatMap(
    ({ state }) => timeOf(state?.terminated?.finishedAt) ?? [],
  );
  return {
    startedAt: timeOf(status.startTime),
    endedAt: ends.length > 0 ? Math.max(...ends) : undefined,
    hasSucceeded: status.phase === 'Succeeded',
  };
}

/** Nothing until it has ended. */
export function runOfJob({ status }: Job): Run | undefined {
  const end = status?.conditions?.find(
    (it) => ['Complete', 'Failed'].includes(it.type) && it.status === 'True',
  );
  return (
    end && {
      startedAt: timeOf(status?.startTime),
      endedAt: timeOf(status?.completionTime ?? end.lastTransitionTime),
      hasSucceeded: end.type === 'Complete',
    }
  );
}

/** For each run that went on after `since`, how many seconds it did. */
function secondsAfter(since: number, runs: readonly Run[]): number[] {
  // The cluster's times are in whole seconds.
  const from = Math.floor(since / 1000) * 1000;
  return runs.flatMap(({ startedAt, endedAt }) =>
    startedAt === undefined || endedAt === undefined || endedAt < from
      ? []
      : (endedAt - Math.max(startedAt, from)) / 1000,
  );
}

const sum = (values: readonly number[]): number => values.reduce((total, each) => total + each, 0);
const rounded = (seconds: number): number => Math.max(1, Math.round(seconds * 10) / 10);

/** The seconds that a pod ran after `since`. Nothing, if it never started. */
export function runTimeOfPod(run: Run, since: number): number | undefined {
  return run.startedAt === undefined ? undefined : rounded(sum(secondsAfter(since, [run])));
}

/** The seconds for each pod of the Job as recorded, from `since` on. Nothing, if it failed with no pod known to have run. */
export function runTimeOfJob(
  { spec }: TracedObject,
  run: Run,
  pods: readonly Run[],
  since: number,
): number | undefined {
  const parallelism = Math.max(1, spec?.parallelism ?? 1);
  const completions = Math.max(1, spec?.completions ?? parallelism);
  if (!run.hasSucceeded) {
    // Every pod succeeds in a replay, so they share the time that all attempts took.
    const attempts = secondsAfter(since, pods);
    return attempts.length > 0 ? rounded(sum(attempts) / completions) : undefined;
  }
  const succeeded = secondsAfter(
    since,
    pods.filter(({ hasSucceeded }) => hasSucceeded),
  );
  if (succeeded.length > 0) return rounded(sum(succeeded) / succeeded.length);
  // Its pods were deleted unseen. Its own time also counts their wait for a node.
  return rounded(sum(secondsAfter(since, [run])) / Math.ceil(completions / parallelism));
}

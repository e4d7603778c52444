// What an open canary is checked for. To add a check, write a function and put it in the list.
import { parseDuration } from '../../../crds/index.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { shouldBeReady, workloadsOn, type Trial } from './trial.js';
import { isReady } from './moved-pods.js';

/** Something wrong with a canary. It holds up a good verdict now, and fails the target if it lasts until `failsAt`. */
export interface Finding {
  readonly reason: string;
  readonly message: string;
  readonly failsAt: number;
}

type Check = (view: FleetView, pool: Pool, canary: ManagedNode, trial: Trial) => Finding[];

/** Trouble from before a retry is not counted. */
const countedSince = (pool: Pool, { node }: ManagedNode): number =>
  Math.max(node!.readyChangedAt, restartedAt(pool));

const nodeIsReady: Check = (_, pool, canary) => {
  const { ready, readyChangedAt } = canary.node!;
  if (ready) return [];
  // No later than it is replaced as unhealthy, or it would leave no verdict and the next canary would follow.
  const failsAt = Math.min(
    countedSince(pool, canary) + parseDuration(pool.spec.rollout.soak),
    readyChangedAt + parseDuration(pool.spec.disruption.unhealthyAfter),
  );
  return [{ reason: 'NodeNotReady', message: `${canary.name} stopped being Ready`, failsAt }];
};

const podsAreReady: Check = (view, pool, canary, { canaries }) => {
  if (!canary.node!.ready) return [];
  const soak = parseDuration(pool.spec.rollout.soak);
  // A pod that is merely slow to start gets as long as a node does.
  const slowStart = Math.max(soak, parseDuration(pool.spec.startup.timeout));
  return workloadsOn(view.fleet, canary)
    .filter((pod) => !isReady(pod) && shouldBeReady(view, pool, pod, canaries))
    .map((pod) => ({
      reason: 'PodsFail',
      message: `${pod.name} ${pod.crashing ? 'keeps crashing' : 'is not Ready'} on ${canary.name}, though its workload was healthy before`,
      failsAt: Math.max(pod.boundAt, countedSince(pool, canary)) + (pod.crashing ? soak : slowStart),
    }));
};

const checks: readonly Check[] = [nodeIsReady, podsAreReady];

/** A machine that the cloud is taking back says nothing about its revision. */
export const findingsOf = (view: FleetView, pool: Pool, trial: Trial): Finding[] =>
  trial.canaries
    .filter(({ nodeClaim }) => !nodeClaim?.status.interrupted)
    .flatMap((canary) => checks.flatMap((check) => check(view, pool, canary, trial)));

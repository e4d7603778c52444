// How far a pod's hand-over has come, as the caches tell it. Every read wakes the drain when it changes.
import type { ReconcileContext } from '../../../sdk/index.js';
import {
  type HandOver,
  handOverOf,
  readDeployment,
  readHashSelectingService,
} from '../../../snapshot/hand-over.js';
import { PodBudgetIndex, readPodBudget } from '../../../snapshot/pod-budget.js';
import { type PodRecord, readPod, detachmentOf } from '../../../snapshot/pod.js';
import type { Caches, CachedPod } from '../../shared/caches.js';
import { isDraining } from '../../shared/node-changes.js';

export type Progress = HandOver & {
  /** When a successor will have been Ready for long enough. Absent while none is Ready. */
  readonly relievedAt?: number;
};

type Reads = Pick<ReconcileContext<unknown>, 'get' | 'list' | 'byIndex'>;

/** Ready times are cut to whole seconds. */
const roundingMs = 1000;

export function progressOf(
  pod: CachedPod,
  record: PodRecord,
  ctx: Reads,
  caches: Caches,
): Progress | undefined {
  const { namespace } = record;
  const local = (name: string): string => name.slice(namespace.length + 1);
  const handOver = handOverOf(record, {
    deployment(name) {
      const found = ctx.get(caches.deployments, local(name), namespace);
      return found && readDeployment(found);
    },
    accessModes: (volumeClaim) =>
      ctx.get(caches.volumeClaims, local(volumeClaim), namespace)?.spec?.accessModes,
    hashSelectingServices: () =>
      ctx.list(caches.services).flatMap((it) => readHashSelectingService(it) ?? []),
    budgetsOver: (it) =>
      new PodBudgetIndex(
        ctx
          .byIndex(caches.podBudgets, 'namespace', namespace)
          .flatMap((budget) => readPodBudget(budget) ?? []),
      ).over(it),
  });
  if (handOver?.type !== 'underway') return handOver;

  const siblings = ctx.byIndex(caches.pods, 'replicaSet', detachmentOf(pod.metadata)?.replicaSet?.uid ?? '');
  const readyTimes = siblings.flatMap((sibling) => {
    const { readySince, terminating, node: name = '' } = readPod(sibling) ?? {};
    const node = ctx.get(caches.nodes, name);
    return readySince === undefined || terminating || !node || isDraining(node) ? [] : [readySince];
  });
  return withSuccessors(handOver, readyTimes);
}

/** `readyTimes` says since when each successor has been Ready on a node that does not drain. */
export function withSuccessors(
  handOver: HandOver & { type: 'underway' },
  readyTimes: readonly number[],
): Progress {
  if (readyTimes.length === 0) return handOver;
  const { minReady } = handOver.deployment;
  // With nothing to wait out, a node's clock that runs ahead must not make a wait.
  return { ...handOver, relievedAt: minReady > 0 ? Math.min(...readyTimes) + minReady + roundingMs : 0 };
}

// How a workload does away from a trial's nodes, and how it did before. Only what differs is blamed on the trial.
import type { Baseline } from '../../../crds/index.js';
import { groupBy, memo, sum } from '../../snapshot/collections.js';
import { kindOfWork, type FinishedPod } from '../../snapshot/completion.js';
import { compareText } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isReady } from '../fleet/pods.js';
import { skipsCanary } from '../fleet/pools.js';
import { conclusionOn, trialId } from '../fleet/proof.js';
import { isOfTarget, isOvertaken, revisionOf } from '../fleet/roles.js';

/** Trouble that is older than this says nothing of a workload today. It is also how long a pod may take to start. */
export const latelyMs = 900_000;

/** Whether so many of a workload's pods, or of a pool's nodes, are in trouble that it is not down to chance. */
export const isCommon = (troubled: number, all: number): boolean => troubled > 0 && troubled >= all / 4;

/** A workload on the nodes that it is compared on. */
export interface Standing {
  readonly pods: readonly PodRecord[];
  /** Some of its pods are Ready or have completed, and it is not unsteady. */
  readonly isHealthy: boolean;
  /** Its pods have been crashing, failing, losing readiness or getting evicted. */
  readonly isUnsteady: boolean;
  /** How often its pods restart as they start, as when they wait for a sidecar. */
  readonly restarts: number;
}

/** Whether the pod has crashed or lost readiness lately. One that is still starting has not. */
export function isTroubled({ fleet, clock }: FleetView, pod: PodRecord, leastRestarts = 1): boolean {
  const { crashing, restarts, lostReadinessAt, readySince = 0, boundAt, node = '' } = pod;
  const lately = clock.now - latelyMs;
  if (crashing || lostReadinessAt !== undefined) return true;
  if (restarts && restarts.at > lately) return restarts.count >= leastRestarts;
  // It is Ready again, and not because its node is.
  const nodeRecoveredAt = fleet.cluster.nodes.get(node)?.readyChangedAt ?? 0;
  return readySince > Math.max(lately, boundAt + latelyMs, nodeRecoveredAt + 60_000);
}

/** Answers are cached, so make one for each question of a pass. */
export class Comparison {
  readonly #view: FleetView;
  readonly #isOnTrial: (managed: ManagedNode) => boolean;
  readonly #standings = new Map<string, Standing>();
  readonly #comparable = new Map<string, boolean>();
  #finished: Map<string, FinishedPod[]> | undefined;
  #runs: Map<string | undefined, PodRecord[]> | undefined;

  /** `isOnTrial` tells the nodes that are being judged, if any are. */
  constructor(view: FleetView, isOnTrial: (managed: ManagedNode) => boolean = () => false) {
    this.#view = view;
    this.#isOnTrial = isOnTrial;
  }

  /** `workload` is as `kindOfWork` gives it. */
  of(workload: string): Standing {
    return memo(this.#standings, workload, () => {
      const all = this.#podsOf(workload).filter((pod) => !pod.terminating && this.isComparable(pod.node));
      const settled = all.filter((pod) => !this.#awaitsProof(pod.node!));
      const pods = settled.length > 0 ? settled : all;
      const finished = this.#finishedOf(workload);
      const lately = finished.filter(({ at }) => at > this.#view.clock.now - latelyMs);
      const troubled =
        // One restart elsewhere is no excuse for a crash loop.
        sum(pods, (pod) => Number(isTroubled(this.#view, pod, 2))) +
        sum(lately, ({ outcome }) => Number(outcome !== 'Completed'));
      // Runs may be hours apart, so the latest speaks for them however long ago it ended.
      const [latest] = finished.toSorted((a, b) => b.at - a.at || compareText(a.uid, b.uid));
      const isUnsteady = isCommon(troubled, pods.length + lately.length) || latest?.outcome === 'Failed';
      const atStart = ({ restarts, boundAt }: PodRecord): number =>
        restarts && restarts.at < boundAt + latelyMs ? restarts.count : 0;
      return {
        pods,
        isHealthy:
          !isUnsteady && (pods.some(isReady) || finished.some(({ outcome }) => outcome === 'Completed')),
        isUnsteady,
        restarts: pods.reduce((most, pod) => Math.max(most, atStart(pod)), 0),
      };
    });
  }

  /** It is in trouble elsewhere too. How it did before counts once it has no pod left there. */
  hasOwnFault(workload: string, before: Baseline | undefined): boolean {
    const { pods, isUnsteady } = this.of(workload);
    return isUnsteady || (pods.length === 0 && before?.isUnsteady === true);
  }

  /** Whether trouble of the workload on the trial's nodes is theirs: it is healthy elsewhere, or was before. */
  blamesNodes(workload: string, before: Baseline | undefined): boolean {
    const { pods, isHealthy } = this.of(workload);
    if (this.hasOwnFault(workload, before) || (pods.length > 0 && !pods.some(isReady))) return false;
    // A StatefulSet's pod can be broken by its own volume, so its siblings do not speak for it.
    return (before?.ready ?? 0) > 0 || (isHealthy && !workload.startsWith('StatefulSet/'));
  }

  /** Not so a node that is down, has failed, or is another canary, which may well be of the same bad template. */
  isComparable(name: string | undefined): boolean {
    if (name === undefined) return false;
    return memo(this.#comparable, name, () => {
      const { fleet } = this.#view;
      const managed = fleet.node(name);
      const pool = managed && !managed.isForeign ? fleet.pools.get(managed.pool) : undefined;
      if (!fleet.cluster.nodes.get(name)?.ready) return false;
      if (!managed || !pool) return true;
      if (this.#isOnTrial(managed) || managed.nodeClaim?.status.interrupted) return false;
      const revision = revisionOf(managed, pool);
      const conclusion = conclusionOn(pool, revision, managed.architecture);
      if (conclusion) return conclusion.result === 'Good';
      // With no conclusion, these are canaries, perhaps ones that a later commit overtook.
      if (managed.nodeClaim?.spec.replaces?.length && !skipsCanary(pool)) return false;
      if (pool.lastGood && isOvertaken(managed, pool)) return false;
      const isCanary =
        pool.lastGood !== undefined ||
        fleet.cluster.memory.trials[trialId(pool, managed.architecture)]?.hasCanary === true;
      return !(isCanary && isOfTarget(managed, pool));
    });
  }

  /** It may be of the same bad template, so it speaks only for a workload that runs on no other kind of node. */
  #awaitsProof(name: string): boolean {
    const { fleet } = this.#view;
    const managed = fleet.node(name);
    const pool = managed && !managed.isForeign ? fleet.pools.get(managed.pool) : undefined;
    return pool !== undefined && !conclusionOn(pool, revisionOf(managed!, pool), managed!.architecture);
  }

  #podsOf(workload: string): PodRecord[] {
    const { pods } = this.#view.fleet.cluster;
    if (!workload.endsWith('*')) return [...pods.ownedBy(workload)];
    this.#runs ??= groupBy(pods.runningToCompletion(), kindOfWork);
    return this.#runs.get(workload) ?? [];
  }

  #finishedOf(workload: string): FinishedPod[] {
    this.#finished ??= groupBy(
      [...this.#view.fleet.cluster.finishedPods].flatMap(([node, pods]) =>
        this.isComparable(node) ? pods : [],
      ),
      (pod) => pod.workload,
    );
    return this.#finished.get(workload) ?? [];
  }
}

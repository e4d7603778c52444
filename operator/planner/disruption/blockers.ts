// Finds what would stop a node's drain, before the node is cordoned for it.
import { parseDuration } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import {
  declinedReason,
  handOverLookups,
  handOverOf,
  type HandOverLookups,
} from '../../snapshot/hand-over.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { safeToEvict } from '../../snapshot/protection.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isReady, jobsOn, movablePodsOn, workloadsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import type { Deciding } from '../pass/index.js';
import type { Blocker, PlanWarning } from '../types.js';
import { overdueHandOvers } from './hand-overs.js';
import type { DisruptionView } from './index.js';
import { LocalVolumes } from './local-volumes.js';
import type { Policy } from './policy.js';
import { returningWorkloads } from './returning-pods.js';

export interface DrainBlocker extends Blocker {
  /** Expected to clear by itself, as a PodDisruptionBudget does when its pods are Ready again. */
  readonly isTransient?: boolean;
}

/** A workload that has fewer pods for longer than this after a drain has been scaled down. */
const recreatedWithinMs = 600_000;

/** As a Step and a Plan list them. */
export const published = (blockers: readonly Blocker[]): Blocker[] =>
  blockers.map(({ kind, name, message, workload }) => ({
    kind,
    name,
    message,
    ...(workload && { workload }),
  }));

export class Blockers {
  readonly #view: FleetView;
  readonly #around: HandOverLookups;
  /** How many Ready pods each workload had before a drain that began lately. */
  readonly #replicas = new Map<string | undefined, number>();
  #localVolumes: LocalVolumes | undefined;

  constructor(view: FleetView) {
    const { cluster } = view.fleet;
    this.#view = view;
    for (const { owners } of cluster.memory.moves.filter(({ at }) => view.clock.now < at + recreatedWithinMs))
      for (const [owner, ready] of Object.entries(owners))
        this.#replicas.set(owner, Math.max(ready, this.#replicas.get(owner) ?? 0));
    this.#around = handOverLookups(cluster);
  }

  of(managed: ManagedNode, pool: Pool, policy: Policy): DrainBlocker[] {
    const { protection } = managed.node ?? {};
    if (protection) return [{ kind: 'Node', name: managed.name, message: `the node has ${protection.by}` }];
    // Its machine may not end while the zone is impaired, and what is wrong with it may pass with the shift.
    const { zone } = managed.offering;
    if (policy.suspendedBy.includes('budget') && this.#view.fleet.shiftedZones.includes(zone)) {
      const message = `a zonal shift has moved traffic away from ${zone}`;
      return [{ kind: 'Node', name: managed.name, message, isTransient: true }];
    }
    // With a drainTimeout, the owner has said how long a drain may be held up, so it starts whatever holds it.
    const isForced = !policy.savesMoney && parseDuration(pool.spec.disruption.drainTimeout) < Infinity;
    if (policy.blockedByPods === 'never') return [];
    if (isForced)
      return policy.blockedByPods === 'irreplaceable'
        ? []
        : this.#ofGangs(workloadsOn(this.#view.fleet, managed));
    const pods = movablePodsOn(this.#view, managed);
    if (policy.blockedByPods === 'irreplaceable')
      return [
        ...pods.flatMap((pod) => (pod.isIrreplaceable ? this.#ofPod(pod) : [])),
        ...this.#ofLocalVolumes(managed),
      ];
    const found = [
      ...pods.flatMap((pod) => this.#ofPod(pod)),
      ...(policy.savesMoney ? jobsOn(this.#view, managed) : []).map(({ name }) => ({
        kind: 'Pod',
        name,
        message: `${name} runs to completion, and is let finish`,
      })),
      ...this.#ofLocalVolumes(managed),
      ...this.#ofGangs(pods),
      ...this.#ofSharedDevices(pods),
      ...[...this.#view.fleet.cluster.pods.on(managed.name)]
        .filter(({ role, terminating }) => role === 'expendable' && !terminating)
        .flatMap((pod) => this.#ofPod({ ...pod, isIrreplaceable: false })),
      ...overdueHandOvers(this.#view, managed, this.#around),
      ...returningWorkloads(this.#view, managed, pool, !policy.savesMoney),
    ];
    return [...groupBy(found, ({ kind, name }) => `${kind} ${name}`).values()].map(([first]) => first!);
  }

  /** Whether a drain would get at least one pod off the node. None may start if it could end with a volume lost. */
  letAnyPodGo(managed: ManagedNode): boolean {
    return (
      !managed.node?.protection &&
      this.#ofLocalVolumes(managed).length === 0 &&
      this.#ofGangs(movablePodsOn(this.#view, managed).filter(isReady)).length === 0 &&
      movablePodsOn(this.#view, managed).some((pod) => this.#ofPod(pod).length === 0)
    );
  }

  /** Whether their budgets let all of the pods be evicted before any is Ready again. */
  letAllGoAtOnce(pods: readonly PodRecord[]): boolean {
    const budgets = pods.filter(isReady).flatMap((pod) => this.#around.budgetsOver(pod));
    return [...groupBy(budgets, (budget) => budget)].every(([{ allowed }, { length }]) => length <= allowed);
  }

  /** The PodDisruptionBudgets that keep pods on a node which is drained whatever they say. */
  budgetsHolding(managed: ManagedNode): DrainBlocker[] {
    const found = workloadsOn(this.#view.fleet, managed).flatMap((pod) =>
      pod.running ? this.#podBudgetsOf(pod) : [],
    );
    return [...groupBy(found, ({ name }) => name).values()].map(([first]) => first!);
  }

  /** The node's pods that ask to be handed over and cannot be. They block nothing, and are evicted. */
  declinedHandOvers({ name }: ManagedNode): PlanWarning[] {
    const { pods, deployments } = this.#view.fleet.cluster;
    return [...pods.on(name)].flatMap((pod) => {
      if (pod.terminating || (deployments.size === 0 && !pod.asksHandOver)) return [];
      const handOver = handOverOf(pod, this.#around);
      return handOver?.type === 'declined'
        ? [{ object: `Pod ${pod.name}`, reason: declinedReason, message: handOver.message }]
        : [];
    });
  }

  #ofLocalVolumes({ node }: ManagedNode): DrainBlocker[] {
    this.#localVolumes ??= new LocalVolumes(this.#view.fleet.cluster);
    return (node ? this.#localVolumes.claimsOn(node) : []).map((name) => ({
      kind: 'PersistentVolumeClaim',
      name,
      message: `the node holds the only copy of the claim ${name}; delete that and any pod that uses it, or annotate an unused one ${safeToEvict}=true`,
    }));
  }

  /** The rest of a gang is of no use without the pod that went, and may have to start again. */
  #ofGangs(pods: readonly PodRecord[]): DrainBlocker[] {
    const members = pods.filter(({ isSafeToEvict, group }) => {
      const record = group && this.#view.fleet.cluster.podGroups.get(group.key);
      return !isSafeToEvict && record && (record.minimum > 1 || record.isDisruptedWhole);
    });
    return [...groupBy(members, ({ group }) => group!.key)].map(([name, [pod]]) => ({
      kind: 'PodGroup',
      name,
      message: `${pod!.name} runs as part of the pod group ${name}; let that end, restart it yourself, or annotate its pods ${safeToEvict}=true`,
    }));
  }

  /** No successor can start elsewhere until the claim's last pod has gone, so a budget that waits for one waits for ever. */
  #ofSharedDevices(pods: readonly PodRecord[]): DrainBlocker[] {
    const uses = pods.flatMap((pod) =>
      (pod.deviceClaims ?? []).flatMap(({ claim }) => (claim ? { claim, pod } : [])),
    );
    return [...groupBy(uses, ({ claim }) => claim)]
      .filter(([, all]) => all.length > 1 && !this.letAllGoAtOnce(all.map(({ pod }) => pod)))
      .map(([name]) => ({
        kind: 'ResourceClaim',
        name,
        message: `the pods that share the claim ${name} can only move together, which their PodDisruptionBudget does not allow; loosen it`,
      }));
  }

  #ofPod(pod: PodRecord): DrainBlocker[] {
    const { clock } = this.#view;
    const own = (message: string): DrainBlocker[] => [
      { kind: 'Pod', name: pod.name, message: `${pod.name} ${message}` },
    ];
    if (pod.protection && !clock.reached(pod.protection.until)) return own(`has ${pod.protection.by}`);
    if (pod.isIrreplaceable)
      return own(`has no controller to recreate it; delete it, or annotate it ${safeToEvict}=true`);
    // The Eviction API asks no budget about a pod that has not started.
    return pod.running ? this.#podBudgetsOf(pod) : [];
  }

  /** A budget that wants no pod healthy lets a Ready pod go. It never lets its successor go if that one fails. */
  keepsIfUnready(pod: PodRecord): boolean {
    return this.#around
      .budgetsOver(pod)
      .some(({ desired, alwaysEvictsUnready }) => desired === 0 && !alwaysEvictsUnready);
  }

  /** Follows the rules of the Eviction API. */
  #podBudgetsOf(pod: PodRecord): DrainBlocker[] {
    const budgets = this.#around.budgetsOver(pod);
    // A hand-over adds a healthy pod before this one goes.
    const surge = Number(budgets.length > 0 && handOverOf(pod, this.#around)?.type === 'possible');
    return budgets.flatMap(({ name, allowed, healthy, desired, expected, alwaysEvictsUnready }) => {
      const blocker = (message: string, isTransient = false): DrainBlocker[] => [
        { kind: 'PodDisruptionBudget', name, message, isTransient },
      ];
      if (budgets.length > 1)
        return blocker(
          `${pod.name} is under the PodDisruptionBudgets ${budgets.map((b) => b.name).join(' and ')}, so it can never be evicted; keep one`,
        );
      if (
        allowed > 0 ||
        (surge > 0 && healthy >= desired) ||
        (pod.readySince === undefined && (alwaysEvictsUnready || (desired > 0 && healthy >= desired)))
      )
        return [];
      if (pod.crashing && desired === 0)
        return blocker(
          `the PodDisruptionBudget ${name} keeps ${pod.name} while it crashes; delete the pod, or give the budget unhealthyPodEvictionPolicy: AlwaysAllow`,
        );
      // A budget expects only the pods that exist, which for a moment lacks one that was evicted.
      const replicas = Math.max(expected, this.#replicas.get(pod.owner) ?? 0);
      return desired >= replicas + surge
        ? blocker(
            `the PodDisruptionBudget ${name} never lets ${pod.name} be evicted; loosen it, or add a replica`,
          )
        : blocker(
            `the PodDisruptionBudget ${name} allows no eviction of ${pod.name} while only ${healthy} of ${replicas} pods are healthy`,
            true,
          );
    });
  }
}

/** For a node that the pass would like to drain: returns its blockers, and warns of the hand-overs that will not happen. */
export function reviewBlockers(
  { blockers, candidates, decisions }: Deciding<DisruptionView>,
  managed: ManagedNode,
  pool: Pool,
  policy: Policy,
): DrainBlocker[] {
  // A drain that began for another reason follows the node's present cause in this.
  const { blockedByPods } = candidates.get(managed)?.policy ?? policy;
  if (blockedByPods === 'all' && blockers.letAnyPodGo(managed)) return [];
  for (const { object, reason, message } of blockers.declinedHandOvers(managed))
    decisions.warn(object, reason, message);
  return blockers.of(managed, pool, policy);
}

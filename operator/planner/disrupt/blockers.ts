import { parseDuration } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { handOverOf, type Surroundings } from '../../snapshot/hand-over.js';
import { byName } from '../../snapshot/metadata.js';
import type { PodBudgetRecord } from '../../snapshot/pod-budget.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { matches } from '../../snapshot/selectors.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Member } from '../fleet/members.js';
import type { Pool } from '../fleet/pools.js';
import { groupBy } from '../memo.js';
import type { Blocker, RemovalReason } from '../types.js';
import { overdueHandOvers, warnOfDeclined } from './hand-overs.js';
import { returningWorkloads } from './returning-pods.js';

export interface Obstacle extends Blocker {
  /** Expected to clear by itself, as a budget does when its pods are Ready again. */
  readonly passes: boolean;
}

/** A workload that has fewer pods for longer than this after a drain has been scaled down. */
const recreatedWithin = 600_000;

export const savesMoney = (reason: string): boolean => reason === 'Empty' || reason === 'Underutilized';

/** Finds what would stop a node's drain, before the node is cordoned for it. */
export class Obstacles {
  readonly #fleet: Fleet;
  readonly #cluster: Cluster;
  readonly #budgets: Map<string, PodBudgetRecord[]>;
  readonly #around: Surroundings;

  /** How many Ready pods each workload had before a drain that began lately. */
  readonly #replicas = new Map<string | undefined, number>();

  constructor(fleet: Fleet) {
    const { cluster, now } = fleet.snapshot;
    this.#fleet = fleet;
    this.#cluster = cluster;
    for (const { owners } of cluster.memory.moves.filter(({ at }) => now < at + recreatedWithin))
      for (const [owner, ready] of Object.entries(owners))
        this.#replicas.set(owner, Math.max(ready, this.#replicas.get(owner) ?? 0));
    this.#budgets = groupBy([...cluster.podBudgets.values()].sort(byName), ({ namespace }) => namespace);
    this.#around = {
      deployment: (name) => cluster.deployments.get(name),
      accessModes: (claim) => cluster.volumeClaims.get(claim)?.accessModes,
      pinnedServices: () => [...cluster.pinnedServices.values()],
      budgets: (namespace) => this.#budgets.get(namespace) ?? [],
    };
  }

  to(member: Member, pool: Pool, reason: RemovalReason): Obstacle[] {
    warnOfDeclined(this.#fleet, member, this.#around);
    if (member.node?.protection)
      return [
        {
          kind: 'Node',
          name: member.name,
          message: `the node has ${member.node.protection.by}`,
          passes: false,
        },
      ];
    // Its pods serve no one where they are; or the owner has said how long a drain may be held up.
    if (
      reason === 'Unhealthy' ||
      (!savesMoney(reason) && parseDuration(pool.spec.disruption.drainTimeout) < Infinity)
    )
      return [];
    const pods = [...this.#cluster.pods.on(member.name)]
      .filter((pod) => pod.role === 'workload' && !pod.terminating)
      .sort(byName);
    const found = [
      ...pods.flatMap((pod) => this.#of(pod, reason)),
      ...overdueHandOvers(this.#fleet, member, pool, this.#around),
      ...returningWorkloads(this.#fleet, member, pool, !savesMoney(reason)).map((it) => ({
        ...it,
        passes: false,
      })),
    ];
    return [...groupBy(found, ({ kind, name }) => `${kind} ${name}`).values()].map(([first]) => first!);
  }

  letAnyPodGo({ name, node }: Member, reason: RemovalReason): boolean {
    return (
      !node?.protection &&
      [...this.#cluster.pods.on(name)].some(
        (pod) => pod.role === 'workload' && !pod.terminating && this.#of(pod, reason).length === 0,
      )
    );
  }

  #of(pod: PodRecord, reason: RemovalReason): Obstacle[] {
    const own = (message: string): Obstacle[] => [
      { kind: 'Pod', name: pod.name, message: `${pod.name} ${message}`, passes: false },
    ];
    if (pod.protection && !this.#fleet.reached(pod.protection.until)) return own(`has ${pod.protection.by}`);
    // Neither a saving nor a migration is worth a pod's life.
    const isOptional = savesMoney(reason) || this.#cluster.nodes.get(pod.node!)?.pool === undefined;
    if (pod.owner === undefined && isOptional) return own('has no controller to recreate it');
    // The Eviction API asks no budget about a pod that has not started.
    if (!pod.running) return [];
    const budgets = (this.#budgets.get(pod.namespace) ?? []).filter(({ selector }) =>
      matches(selector, pod.labels),
    );
    // A successor adds a healthy pod before this one goes.
    const surge = Number(budgets.length > 0 && handOverOf(pod, this.#around)?.type === 'possible');
    return budgets.flatMap(({ name, allowed, healthy, desired, expected, alwaysEvictsUnready }) => {
      const refusal = (message: string, passes: boolean): Obstacle[] => [
        { kind: 'PodDisruptionBudget', name, message, passes },
      ];
      if (budgets.length > 1) {
        return refusal(
          `${pod.name} is under the PodDisruptionBudgets ${budgets.map((b) => b.name).join(' and ')}, so it can never be evicted; keep one`,
          false,
        );
      }
      if (
        allowed > 0 ||
        (surge > 0 && healthy >= desired) ||
        (pod.readySince === undefined && (alwaysEvictsUnready || (desired > 0 && healthy >= desired)))
      )
        return [];
      // A budget expects only the pods that exist, which for a moment lacks one that was evicted.
      const replicas = Math.max(expected, this.#replicas.get(pod.owner) ?? 0);
      return desired >= replicas + surge
        ? refusal(
            `the PodDisruptionBudget ${name} never lets ${pod.name} be evicted; loosen it, or add a replica`,
            false,
          )
        : refusal(
            `the PodDisruptionBudget ${name} allows no eviction of ${pod.name} while only ${healthy} of ${replicas} pods are healthy`,
            true,
          );
    });
  }
}

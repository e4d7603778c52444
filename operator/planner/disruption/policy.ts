// Every reason for which a node goes, and the rules that follow from each. A rule that several causes share is
// a field here. Stored records, a pool's budgets and the drain see only the published `reason`.
import type { RemovalReason } from '../types.js';

export type Cause =
  /** The cloud is taking the machine back. */
  | 'Interrupted'
  /** It is built from a revision that failed its canary. */
  | 'FailedRevision'
  | 'Unhealthy'
  /** Someone has deleted its Node or its claim. */
  | 'Deleted'
  | 'PoolRemoved'
  /** A schedule has its pool asleep. */
  | 'Asleep'
  /** Someone has run `poolwright node replace`. */
  | 'Requested'
  /** It is not built from the pool's target, or no longer meets its requirements. */
  | 'Outdated'
  /** It has another owner, and the pool `replaces` it. */
  | 'Migrating'
  /** A DaemonSet's pod has no room on it. */
  | 'DaemonDoesNotFit'
  | 'Expired'
  /** Its pool has more spot, or more of its offering, than `capacity` allows. */
  | 'Unbalanced'
  | 'Empty'
  | 'Underutilized';

/**
 * What can keep every node of a pool from going.
 *
 * - `freeze`: `poolwright rollout freeze`.
 * - `pause`: a paused roll, or a new hash that has yet to stand for `rollout.settle`.
 * - `recording`: a changed spec whose revision is not stored yet.
 * - `budget` and `window`: the pool's `disruption` settings for the published reason.
 */
export type SuspensionCause = 'freeze' | 'pause' | 'recording' | 'budget' | 'window';

export interface Policy {
  /** As status, events and budgets name it. Five causes are published as Drifted. */
  readonly reason: RemovalReason;
  /** Causes share one budget, and the lowest goes first. Equal ones go in one wave. */
  readonly order: number;
  readonly suspendedBy: readonly SuspensionCause[];
  /**
   * Whether a PodDisruptionBudget or a protected pod keeps the drain from starting: `any` one, or only if `all` pods are
   * held. With `irreplaceable`, only a pod with no controller or a local volume does.
   */
  readonly blockedByPods: 'any' | 'all' | 'irreplaceable' | 'never';
  /** The revision of its replacements. `target` may be unproven, so a canary must go first. */
  readonly buildsOn: 'target' | 'serving';
  /** It is drained without waiting for a replacement, or for room for its pods. */
  readonly drainsAtOnce: boolean;
  /** Whether it stays if its pods can have no room elsewhere. */
  readonly needsRoom: boolean;
  /** Its pods that run to completion are let finish. */
  readonly waitsForJobs: boolean;
  /** Its pods are in trouble where they are. They wait for no earlier wave and no proof, and may move onto nodes that must go too. */
  readonly isUrgent: boolean;
  /** It undoes a bad revision, so it waits for no backoff of the roll that brought it, and takes any room there is. */
  readonly isRollback: boolean;
  /** The node gets no new pods while it waits. Others only repel them. */
  readonly refusesPods: boolean;
  /** The node is sound. While its removal is suspended, it may still expire, or go as Empty. */
  readonly canWait: boolean;
  /** The node could stay, and goes only to save money or to lessen a risk. So its move is cancelled rather than forced, and may not crowd replicas. */
  readonly savesMoney: boolean;
}

const usual = {
  suspendedBy: ['freeze', 'budget', 'window'],
  blockedByPods: 'any',
  buildsOn: 'serving',
  drainsAtOnce: false,
  needsRoom: true,
  waitsForJobs: true,
  isUrgent: false,
  isRollback: false,
  refusesPods: false,
  canWait: false,
  savesMoney: false,
} as const;

const roll: Policy = {
  ...usual,
  reason: 'Drifted',
  order: 6,
  suspendedBy: ['freeze', 'pause', 'recording', 'budget', 'window'],
  buildsOn: 'target',
  canWait: true,
};

export const policies: Readonly<Record<Cause, Policy>> = {
  Interrupted: {
    ...usual,
    reason: 'Interrupted',
    order: 0,
    suspendedBy: [],
    blockedByPods: 'never',
    drainsAtOnce: true,
    waitsForJobs: false,
    refusesPods: true,
  },
  FailedRevision: {
    ...usual,
    reason: 'Drifted',
    order: 1,
    suspendedBy: ['freeze', 'recording', 'budget'],
    blockedByPods: 'all',
    isUrgent: true,
    isRollback: true,
    refusesPods: true,
  },
  Unhealthy: {
    ...usual,
    reason: 'Unhealthy',
    order: 2,
    suspendedBy: ['budget', 'window'],
    blockedByPods: 'never',
    waitsForJobs: false,
    isUrgent: true,
  },
  Deleted: { ...usual, reason: 'Deleted', order: 3, suspendedBy: ['freeze'], blockedByPods: 'irreplaceable' },
  PoolRemoved: { ...usual, reason: 'PoolRemoved', order: 4 },
  Asleep: {
    ...usual,
    reason: 'Asleep',
    order: 4,
    suspendedBy: ['freeze', 'budget'],
    needsRoom: false,
    refusesPods: true,
  },
  Requested: { ...usual, reason: 'Drifted', order: 5, suspendedBy: ['freeze', 'budget'] },
  Outdated: roll,
  Migrating: roll,
  DaemonDoesNotFit: { ...roll, order: 7, buildsOn: 'serving' },
  Expired: { ...usual, reason: 'Expired', order: 8, canWait: true },
  Unbalanced: { ...usual, reason: 'Unbalanced', order: 9, savesMoney: true },
  Empty: { ...usual, reason: 'Empty', order: 9, savesMoney: true },
  Underutilized: { ...usual, reason: 'Underutilized', order: 10, savesMoney: true },
};

/** Whether nodes go for it as part of a roll. */
export const isRoll = ({ buildsOn }: Policy): boolean => buildsOn === 'target';

/** The policy for a published reason, as a Node or a NodeClaim records it. Drifted is taken for a roll. */
export const policyOfReason = (reason: string | undefined): Policy | undefined =>
  reason === roll.reason ? roll : Object.values(policies).find((policy) => policy.reason === reason);

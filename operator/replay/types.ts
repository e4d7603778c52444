// The Replay is a published format: add to it freely, and never rename a field.
import type { Warning } from '../planner/types.js';

/** What a replay assumes beside the trace. Both sides get the same. */
export interface WhatIfs {
  /** From a machine's launch until its node is Ready. */
  readonly bootSeconds: number;
  /** From a pod's binding until it is Ready. */
  readonly podStartSeconds: number;
  /** The share of spot machines that the cloud takes back within a day. */
  readonly interruptionRate: number;
  /** Picks the machines that are taken back. */
  readonly seed: number;
}

/** One interval of the trace. It lasts until the next begins, or the trace ends. */
export interface Sample {
  /** When it begins, in seconds from the trace's start. */
  readonly at: number;
  /** The mean, so that the series adds up to `cost`. */
  readonly hourlyCost: number;
  /** The mean share, where there are commitments. */
  readonly commitmentUsed?: number;
  /** The mean, which adds up to `lowerBound`. */
  readonly hourlyLowerBound: number;
  /** The mean number of machines, booting and draining ones included. */
  readonly nodes: number;
  /** Each of these two adds up to `nodes`, but for rounding. */
  readonly nodesByType: Readonly<Record<string, number>>;
  readonly nodesByPool: Readonly<Record<string, number>>;
  /** The most that waited at once. */
  readonly pendingPods: number;
  /** How many happened in it. */
  readonly evictions: number;
}

/** What one workload went through. */
export interface WorkloadTotals {
  readonly kind: string;
  /** As namespace/name. */
  readonly name: string;
  readonly evictions: number;
  readonly repeatedEvictions: number;
  readonly jobsKilled: number;
  readonly pendingPodSeconds: number;
}

/** A workload of which some work never ran. Nothing was bought for that, so it makes a side look cheaper. */
export interface UndoneWork {
  readonly kind: string;
  /** As namespace/name. */
  readonly name: string;
  /** Why. */
  readonly message: string;
}

/** The whole trace under one set of pools. Dollars are at list prices, except in `bill`. */
export interface ReplaySide {
  readonly cost: number;
  /** At the ClusterPolicy's prices, with every hour of its commitments. A replay of an earlier release has none. */
  readonly bill?: number;
  /** The share of the commitments that was used, where there are any. From 0 to 1. */
  readonly commitmentUsed?: number;
  /** What the pods that ran would have cost on fractions of the allowed offerings. */
  readonly lowerBound: number;
  readonly launches: number;
  readonly evictions: number;
  /** Evictions of a pod whose predecessor was evicted less than an hour before. */
  readonly repeatedEvictions: number;
  /** Pods that run to completion and were evicted, or lost with their machine, before they finished. */
  readonly jobsKilled: number;
  /** Spot machines that the cloud took back. */
  readonly interruptions: number;
  /** Workload pods on nodes, averaged over time. Daemons do not count. */
  readonly meanPods: number;
  readonly pendingPodSeconds: number;
  /** Of the workloads with two or more replicas, averaged over time. From 0 to 1. */
  readonly exposedShare: number;
  /** Both sides have the same intervals. */
  readonly series: readonly Sample[];
  /** Those that were evicted or waited. The most evicted come first, and then those that waited longest. */
  readonly workloads: readonly WorkloadTotals[];
  /** Those with a pod that no pool could take, up to its deletion or the end of the trace. */
  readonly unschedulable: readonly UndoneWork[];
  /** Bare pods that were evicted or lost their machine, and Jobs that failed for the pods that they lost. */
  readonly lost: readonly UndoneWork[];
}

export interface Replay {
  readonly apiVersion: 'poolwright.dev/v1';
  readonly kind: 'Replay';
  readonly trace: { readonly start: string; readonly seconds: number; readonly events: number };
  readonly whatIfs: WhatIfs;
  /** Set when there is a base. */
  readonly before?: ReplaySide;
  readonly after: ReplaySide;
  readonly warnings: readonly Warning[];
}

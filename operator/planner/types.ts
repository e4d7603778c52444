// The Plan is a published format: add to it freely, and never rename a field.
import type { Amounts, FieldChange, Offering, Taint } from '../../crds/index.js';

/** Why a node is launched. A replacement has the reason for which its predecessors go. */
export type LaunchReason = 'PendingPods' | 'Headroom' | 'MinNodes' | RemovalReason;
/** Why a node is due to go. Later releases may add reasons. */
export type RemovalReason =
  | 'Drifted'
  | 'Expired'
  | 'Empty'
  | 'Underutilized'
  | 'Unhealthy'
  | 'Interrupted'
  | 'PoolRemoved'
  | 'Deleted'
  | 'Asleep'
  | 'Unbalanced';

/** A new node. */
export interface Launch extends Offering {
  readonly name: string;
  readonly pool: string;
  readonly reason: LaunchReason;
  readonly wave: number;
  /** The nodes that are drained once this one is open. */
  readonly replaces: readonly string[];
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
  readonly allocatable: Readonly<Record<string, string>>;
  /** As namespace/name. */
  readonly pods: readonly string[];
  /** Set when it would happen without the change too. */
  readonly anyway?: true;
}

/** A pod that goes to a node that exists. */
export interface Fit {
  readonly pod: string;
  readonly node: string;
}

/** What keeps a node from going. */
export interface Blocker {
  /** PodDisruptionBudget, Pod, PersistentVolumeClaim, Node, NodePool or Freeze. */
  readonly kind: string;
  readonly name: string;
  readonly message: string;
  /** For a pod that would fit nowhere, its workload, as `Kind namespace/name`. The message begins with it. */
  readonly workload?: string;
}

/** A node that is due to go. */
export interface Removal {
  readonly node: string;
  readonly pool: string;
  readonly reason: RemovalReason;
  readonly message: string;
  /** Absent for a blocked node. */
  readonly wave?: number;
  readonly blockedBy?: readonly Blocker[];
  /** In a Plan, the pods that its drain evicts, daemons aside. */
  readonly pods?: readonly string[];
  /** Set when `pool` only replaces the node: it is drained, and its machine is left to its owner. */
  readonly foreign?: true;
  /** What a foreign node costs for an hour, where the catalog says. A Plan's `cost` leaves it out. */
  readonly price?: number;
  readonly anyway?: true;
}

/** A pod that no node and no pool can take. */
export interface Unschedulable {
  readonly pod: string;
  readonly reason: string;
  readonly message: string;
  /** For each pool, the one constraint that ruled it out. */
  readonly pools: readonly PoolRefusal[];
  readonly anyway?: true;
}

/** Why one pool cannot take a pod, and what would let it. */
export interface PoolRefusal {
  readonly pool: string;
  readonly reason: string;
  readonly message: string;
  readonly fix: string;
}

/** Something to look at, which does not stop the plan. */
export interface Warning<Reason extends string = string> {
  /** As `Kind name` or `Kind namespace/name`. */
  readonly object: string;
  readonly reason: Reason;
  readonly message: string;
  readonly anyway?: true;
}

/** Every reason that a Plan's warnings can have, so that `plan --fail-on` can refuse a misspelt one. */
export const warningReasons = [
  // What the plan takes to be over.
  'WaitsForWindow',
  'WaitsForOverride',
  'WaitsForConsolidation',
  'WaitsForImage',
  'WaitsForPool',
  'WaitsForJobs',
  // What the pools would be.
  'UndoLifted',
  'FailedChangeReturns',
  'LimitBelowUse',
  'NotProved',
  'NewerImage',
  'DeletionPolicyDiffers',
  'DeletionPolicyUnconfirmed',
  'PruneDisabled',
  'PruneGuardIgnored',
  'DaemonSetMissing',
  'HeadroomUnmet',
  'MinValuesUnmet',
  'CloudWarning',
  'NoOfferings',
  'CapacityUnmet',
  'RuleMatchesNothing',
  'PolicyInvalid',
  // The state of the cluster.
  'CapacityShort',
  'DaemonDoesNotFit',
  'DrainBlocked',
  'HandOverDeclined',
  'LabelsChanged',
  'PinnedPodWaitsForVolume',
  'PoolMissing',
  'RecordUnreadable',
  'RequestUnmet',
  'GangHasNoPods',
  'SchedulerDisagrees',
  'SelectsKarpenterPool',
  'TooManyUnhealthy',
  'UnknownFields',
  'ZonalShift',
  // What the inputs lack.
  'AlreadyRuns',
  'BaseInvalid',
  'BasePathMissing',
  'DefaultCatalog',
  'EmptyCluster',
  'KindMissing',
  'NoClusterRead',
  'NodesNotPriced',
  'NotInstalled',
  'OldSnapshot',
  'PriceUnknown',
  'ReservationsUnknown',
  'SkewUnchecked',
  'TemplateIncomplete',
  'Unsettled',
] as const;
export type PlanWarning = Warning<(typeof warningReasons)[number]>;

export const workloadNotes = [
  'SingleReplica',
  'NotRecreated',
  'JobEvicted',
  'ToSpot',
  'ToArm64',
  'ToAmd64',
  'Exposed',
] as const;
/** A risk to a workload that is restarted. Later releases may add notes. */
export type WorkloadNote = (typeof workloadNotes)[number];

/** A controller whose pods are evicted, or a pod that has none. */
export interface Workload {
  readonly kind: string;
  /** As namespace/name. */
  readonly name: string;
  /** How many pods it has. */
  readonly replicas: number;
  /** How many of them the change evicts, or with `anyway`, how many are evicted all the same. */
  readonly restarted: number;
  /** Those pods. */
  readonly pods: readonly string[];
  readonly notes: readonly WorkloadNote[];
  readonly anyway?: true;
}

/** A pool as it is after the change. */
export interface PlannedPool {
  readonly name: string;
  readonly templateHash: string;
  /** The hashed fields and the images that differ from what the pool was to run, where that is known. */
  readonly changes?: readonly FieldChange[];
  /** The name of its template. */
  readonly template?: string;
  /** With no `changes`, what earlier commits have changed and some of its nodes still lack. */
  readonly pending?: readonly FieldChange[];
  /** What its template resolves to, by architecture and variant, where that is known. */
  readonly images?: Readonly<Record<string, string>>;
  /** Set when running pods move onto something unproved, so that a canary goes first. */
  readonly trial?: {
    readonly architectures: readonly string[];
    readonly canary: number;
    readonly soak: string;
  };
  /** Set when the pool is new or is deleted. */
  readonly change?: 'Added' | 'Removed';
  /** Pauses, undos and freezes that are in force. */
  readonly overrides?: readonly string[];
  readonly schedules?: readonly PlannedSchedule[];
}

/** One of a pool's `schedules`, with the run that is under way or comes next. Times are in ISO 8601. */
export interface PlannedSchedule {
  readonly name: string;
  readonly active: boolean;
  readonly start: string;
  readonly end: string;
  /** What it does to the pool. It follows on from the name. */
  readonly message: string;
}

/** A template, a pool or the policy that the change touches, whether or not a node follows. */
export interface Edit {
  readonly kind: 'NodeTemplate' | 'NodePool' | 'ClusterPolicy';
  readonly name: string;
  readonly change: 'Added' | 'Changed' | 'Removed';
  /** With paths such as `spec.limits.cpu`. `hashed` ones are also among the `changes` of the pools that they roll. */
  readonly fields: readonly (FieldChange & { readonly hashed: boolean })[];
}

/** The nodes on one side of a Comparison. */
export interface ComparisonSide {
  readonly nodes: number;
  /** For an hour. */
  readonly cost: number;
  readonly groups: readonly {
    readonly capacityType: string;
    readonly architecture: string;
    readonly nodes: number;
    /** In cores. */
    readonly cpu: number;
    readonly cost: number;
  }[];
}

/** The pods on another autoscaler's nodes and on ours: as they run now, and packed afresh on the proposed pools. */
export interface Comparison {
  readonly pods: number;
  readonly before: ComparisonSide;
  readonly after: ComparisonSide;
  /** How many pods would run on another kind of machine than now. */
  readonly switched: { readonly capacityType: number; readonly architecture: number };
  /** What would block the move. A node that `stays` has a pod that would fit nowhere, and counts on both sides. */
  readonly blocked: readonly {
    readonly node: string;
    readonly stays?: true;
    readonly blockedBy: readonly Blocker[];
  }[];
  /** Left out of both sides, with their pods. */
  readonly unpriced: readonly { readonly node: string; readonly message: string }[];
  /** Nodes that are being launched or removed. Their pods count, and their price does not. */
  readonly passing: readonly string[];
  /** The DaemonSets, as namespace/name, that run on the compared nodes and would run on none of ours. */
  readonly lostDaemons: readonly string[];
}

/** The sum of all steps until the cluster settles. Costs are for an hour, and for our nodes. */
export interface Plan {
  readonly apiVersion: 'poolwright.dev/v1';
  readonly kind: 'Plan';
  readonly pools: readonly PlannedPool[];
  readonly workloads: readonly Workload[];
  readonly launch: readonly Launch[];
  readonly fits: readonly Fit[];
  readonly remove: readonly Removal[];
  readonly unschedulable: readonly Unschedulable[];
  readonly warnings: readonly Warning[];
  readonly cost: {
    readonly before: number;
    readonly after: number;
    /** Where the cluster would settle without the change, if that is known. */
    readonly withoutChange?: number;
  };
  /** As `cost`, at the prices and commitments of the ClusterPolicy as it then is. Set where that has any, before or after. */
  readonly bill?: Plan['cost'];
  /** Absent when the templates and pools before the change are not known. */
  readonly edits?: readonly Edit[];
  /** For the change's own waves, or for all if it has none. Absent when no node comes or goes. */
  readonly estimate?: { readonly waves: number; readonly seconds: number };
  /** Set when the cluster has priced nodes that Karpenter runs or that a pool replaces. */
  readonly comparison?: Comparison;
  /** From the snapshot file, where it says. */
  readonly cluster?: string;
  readonly snapshotTime?: string;
}

/** An answer for people. `summary` follows on from `subject`. */
export interface Explanation {
  readonly subject: string;
  readonly summary: string;
  readonly details: readonly { readonly topic: string; readonly message: string; readonly fix?: string }[];
}

/** What a cost report has a row for. */
export type Grouping = 'namespace' | 'workload' | 'pool' | `label:${string}`;

/** For an hour, at the ClusterPolicy's prices. The rows and `idle` add up to `hourlyCost`. */
export interface CostReport {
  readonly apiVersion: 'poolwright.dev/v1';
  readonly kind: 'Cost';
  readonly by: Grouping;
  /** How many machines the pools have. Other nodes have no price. */
  readonly nodes: number;
  readonly hourlyCost: number;
  readonly idle: number;
  /** The dearest first. */
  readonly rows: readonly { readonly name: string; readonly hourlyCost: number }[];
  /** These two are set where there are commitments: those and what they do not cover, and the share that is in use. */
  readonly bill?: number;
  readonly commitmentUsed?: number;
}

/** A node that is not ours has no pool and no price. */
export interface NodeUsage {
  readonly name: string;
  readonly pool?: string;
  readonly instanceType?: string;
  readonly zone?: string;
  readonly capacityType?: string;
  readonly price?: number;
  readonly state: 'Launching' | 'Booting' | 'Ready' | 'NotReady' | 'Cordoned' | 'Draining';
  /** Why it drains. */
  readonly reason?: string;
  /** The shares of it that pods request. */
  readonly cpu: number;
  readonly memory: number;
  /** Daemons do not count. */
  readonly pods: number;
  readonly ageMs: number;
}

export interface Usage {
  readonly nodes: readonly NodeUsage[];
  readonly hourlyCost: number;
  /** Oldest first. `node` is one that boots for the pod. */
  readonly pending: readonly {
    readonly name: string;
    readonly requests: Amounts;
    readonly ageMs: number;
    readonly node?: string;
  }[];
}

import type { Memory, Offering, PolicyStatus, PoolStatus, Verdict } from '../../crds/index.js';
import type { Fit, Launch, Removal, Unschedulable, Warning } from './types.js';

/** A launch with all that its NodeClaim needs. */
export interface NodeClaimRequest extends Omit<Launch, 'wave'> {
  /** The highest among its pods. */
  readonly priority: number;
  readonly templateHash: string;
  readonly revision?: string;
  /** Best first. Each holds the planned pods. */
  readonly offerings: readonly Offering[];
  readonly capacity: Readonly<Record<string, number>>;
  readonly volumeLimits: Readonly<Record<string, number>>;
  readonly requests: Readonly<Record<string, string>>;
  readonly drivers: readonly string[];
}

export interface Placement extends Fit {
  /** The volumes that already exist and that its waiting PersistentVolumeClaims would take, by claim. */
  readonly volumes?: Readonly<Record<string, string>>;
}

export interface Opening {
  readonly node: string;
  /** The pods to point at the node just before it opens. */
  readonly steer: readonly string[];
}

export interface CancelledDrain {
  readonly node: string;
  readonly message: string;
}

export interface Abandonment {
  readonly nodeClaim: string;
  readonly reason: string;
  readonly message: string;
}

/** A query of `rollout.analysis`, for the nodes of one trial. */
export interface Query {
  /** Stays the same as nodes join the trial. */
  readonly id: string;
  /** PromQL. */
  readonly text: string;
  readonly everyMs: number;
}

/** Conditions to set on a ProvisioningRequest. */
export interface RequestAnswer {
  /** As namespace/name. */
  readonly request: string;
  readonly uid: string;
  readonly conditions: readonly {
    readonly type: string;
    readonly status: 'True' | 'False';
    readonly reason: string;
    readonly message: string;
  }[];
}

export interface PoolReport {
  readonly name: string;
  /** The generation of the pool that this report describes. */
  readonly generation: number;
  readonly status: PoolStatus;
  /** `ready`: it can serve. `waiting`: it cannot yet. `stalled`: someone has to act. */
  readonly health: 'ready' | 'waiting' | 'stalled';
  readonly reason: string;
  readonly message: string;
  /** Set for a deleted pool that must not go yet, even with no node left. */
  readonly awaitsTrial?: true;
  readonly rolledOut: { readonly done: boolean; readonly reason: string; readonly message: string };
}

export interface PolicyReport {
  readonly generation: number;
  readonly invalid?: string;
  readonly status: PolicyStatus;
}

/**
 * What to do next, as plain data. A step is one move towards the goal, and never the whole way. Replacing a node, say,
 * takes three:
 *
 * 1. `launch` and `replace`: a NodeClaim is created, whose spec names the node that it replaces.
 * 2. `open`: the new node is Ready and has its daemons, so it is uncordoned.
 * 3. `drain`: the replacement is open and the pods still fit, so the old node is cordoned and emptied.
 *
 * Nothing links those steps but the cluster, from which each pass reads how far things have come. So every part of
 * a step is safe to repeat or to lose: after a crash or a failed write, the next pass decides it again.
 */
export interface Step {
  readonly launch: readonly NodeClaimRequest[];
  /** In an order in which the scheduler would accept them: pending pods, then moved ones once their replacements exist. `node` may name a launch. */
  readonly placements: readonly Placement[];
  /** Nodes whose replacement starts with this step. */
  readonly replace: readonly Removal[];
  /** Nodes to cordon and drain now. */
  readonly drain: readonly Removal[];
  /** Draining nodes to put back into service. */
  readonly cancelDrain: readonly CancelledDrain[];
  /** Nodes that are due to go and cannot. */
  readonly blocked: readonly Removal[];
  /** Booting nodes to uncordon. */
  readonly open: readonly Opening[];
  /** What each gated node still waits for, by NodeClaim. */
  readonly gates: Readonly<Record<string, string>>;
  /** NodeClaims to give up. None has an opened node. */
  readonly abandon: readonly Abandonment[];
  /** Nodes whose `outdated` taint must change. No effect means no taint. */
  readonly outdatedTaints: readonly {
    readonly node: string;
    readonly effect?: 'PreferNoSchedule' | 'NoSchedule';
  }[];
  /** Nodes that must get the `surplus` taint, or lose it. */
  readonly surplusTaints: readonly { readonly node: string; readonly isSurplus: boolean }[];
  /** Revisions whose canary has just passed or failed, or that have just been undone. */
  readonly verdicts: readonly { readonly revision: string; readonly verdict: Verdict }[];
  /** What to ask Prometheus. A later pass gets the answers as its cluster's `measurements`. */
  readonly queries: readonly Query[];
  /** PersistentVolumeClaims that wait for a pod which bypassed the scheduler, and the node that could provision them. */
  readonly repairs: readonly { readonly volumeClaim: string; readonly node: string }[];
  /** Only for the requests whose conditions change. */
  readonly answers: readonly RequestAnswer[];
  readonly unschedulable: readonly Unschedulable[];
  readonly warnings: readonly Warning[];
  readonly pools: readonly PoolReport[];
  /** Set where the cluster has a ClusterPolicy. */
  readonly policy?: PolicyReport;
  /** The pools that were searched for savings or for surplus nodes, which is most of the work of a quiet pass. */
  readonly searched: readonly string[];
  /** Those in which no move would save anything. */
  readonly searchedInVain: readonly string[];
  /** What the next pass must be told, as the cluster does not show it. The operator stores it before it acts. */
  readonly memory: Memory;
  /** When time alone could change the answer. */
  readonly lookAgainAt: number;
  /**
   * Set where the search for savings takes a pool's nodes in turns, which `lookAgainAt` includes. Once nothing has
   * changed for `lastsMs`, it has tried them all, and no pass before `otherwiseAt` can find anything new.
   */
  readonly rotation?: { readonly lastsMs: number; readonly otherwiseAt: number };
}

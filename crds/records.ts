// What the operator stores outside its own resources. These are formats that later releases must
// still read: add optional fields, and never rename one. Times are milliseconds since 1970.
// Earlier releases read them too, after a rollback, so read and rewrite them through stored.ts.
import { z } from 'zod';
import { deviceGroupSchema } from './devices.js';
import { NodePool } from './node-pool.js';
import { NodeTemplate } from './node-template.js';
import { exclusionSchema } from './supply.js';

/** The names of the ConfigMaps, in the operator's namespace. Each holds JSON under the key `json`. */
export const recordNames = {
  memory: 'poolwright-memory',
  freeze: 'poolwright-freeze',
  history: 'poolwright-history',
  catalog: 'poolwright-catalog',
} as const;

const { labels, taints, startupTaints } = NodePool.spec.shape;

/** The `data` of a ControllerRevision. */
export const revisionDataSchema = z.object({
  templateHash: z.string(),
  blueprint: z.object({ template: NodeTemplate.spec, labels, taints, startupTaints }),
  images: z.record(z.string(), z.string()),
});

/** What a trial saw, for people. Its lists are cut short. */
const evidence = z.object({
  since: z.number(),
  nodes: z.array(z.string()),
  /** Those that had healthy pods on the nodes. */
  workloads: z.array(z.string()),
  /** What went wrong, in words. */
  seen: z.array(z.string()),
});
export type Evidence = z.output<typeof evidence>;

const conclusion = z.object({
  result: z.enum(['Good', 'Failed']),
  at: z.number(),
  reason: z.string(),
  message: z.string(),
  evidence: evidence.optional(),
});
export type Conclusion = z.output<typeof conclusion>;

/** A Good revision serves pending pods. Running pods move onto it freely only on an architecture that is Good too. */
export const verdictSchema = conclusion.omit({ evidence: true }).extend({
  /** How each trial ended. A verdict that was stored without this holds for all architectures. */
  architectures: z.record(z.string(), conclusion).optional(),
  /** When an undo left the revision. It then proves nothing, and needs a canary if it returns. */
  undoneAt: z.number().optional(),
});
export type Verdict = z.output<typeof verdictSchema>;

export const latestConclusion = (verdict: Verdict): Conclusion =>
  Object.values(verdict.architectures ?? {}).reduce<Conclusion>((a, b) => (b.at > a.at ? b : a), verdict);

/** Holds only while the committed hash is still `from`, so that the next commit takes over. */
export const undoSchema = z.object({
  from: z.string(),
  to: z.string(),
  at: z.number(),
  now: z.boolean().default(false),
});
export type Undo = z.output<typeof undoSchema>;

export const freezeSchema = z.object({ reason: z.string().default(''), at: z.number().default(0) });
export type Freeze = z.output<typeof freezeSchema>;

const amounts = z.record(z.string(), z.number());

const backoff = z.object({
  failures: z.int(),
  at: z.number(),
  until: z.number(),
  message: z.string(),
});
export type Backoff = z.output<typeof backoff>;

const move = z.object({
  pool: z.string(),
  node: z.string(),
  reason: z.string(),
  at: z.number(),
  /** For each controller with a Ready pod on the node, how many of its pods were Ready in all. */
  owners: amounts,
  /** For those of them whose pods restart as they start, how often. */
  restarts: amounts.optional(),
  /** Those of them whose pods had been failing lately. */
  unsteady: z.array(z.string()).optional(),
  /** The trials that it is a canary of. */
  trials: z.array(z.string()).optional(),
});
export type MoveRecord = z.output<typeof move>;

/** One kind of trouble, of one workload or one node. */
const incident = z.object({
  type: z.enum(['Restarted', 'LostReadiness', 'Evicted', 'Failed', 'Pressure', 'NodeNotReady']),
  /** The workload, or the node's condition. */
  subject: z.string(),
  /** Where and when it last happened. */
  node: z.string(),
  at: z.number(),
  count: z.int(),
  /** When it was first seen to have happened too often. */
  excessiveAt: z.number().optional(),
});
export type Incident = z.output<typeof incident>;

/** How a workload did before its pods came to a trial's nodes. */
const baseline = z.object({ ready: z.int(), restarts: z.int(), isUnsteady: z.boolean(), at: z.number() });
export type Baseline = z.output<typeof baseline>;

/** How one query of `rollout.analysis` has fared in a trial. */
const analysisRecord = z.object({
  /** Of the query and its bounds. */
  digest: z.string(),
  /** These three are of the latest answer. */
  result: z.enum(['Passed', 'Breached', 'Inconclusive']),
  message: z.string(),
  at: z.number(),
  /** Since when every answer has passed. */
  passingSince: z.number().optional(),
  /** How often it has gone out of bounds, and when the last time began and was last seen. */
  breaches: z.object({ count: z.int(), since: z.number(), at: z.number() }).optional(),
});
export type AnalysisRecord = z.output<typeof analysisRecord>;

const trial = evidence.omit({ seen: true }).extend({
  /** Running pods have been moved onto it, or a node was launched for that. */
  hasCanary: z.boolean(),
  /** The pools that those pods came from. */
  sources: z.array(z.string()),
  /** By workload. */
  before: z.record(z.string(), baseline),
  incidents: z.array(incident),
  /** By the name of the query. */
  analysis: z.record(z.string(), analysisRecord).optional(),
});
export type TrialRecord = z.output<typeof trial>;

/** A node that something was learned from. `at` is when it was created. */
const witness = z.object({ node: z.string(), instanceType: z.string(), zone: z.string(), at: z.number() });
export type Witness = z.output<typeof witness>;

const observedShape = z.object({
  allocatable: amounts,
  volumeLimits: amounts,
  /** By StorageClass, what an empty node has of its own. */
  storage: amounts.optional(),
  /** What DRA drivers publish, without what names one device. */
  devices: z.array(deviceGroupSchema).optional(),
  witness: witness.pick({ node: true, at: true }).optional(),
  /** A node has been open for long enough that what it did not report will not come. */
  isSettled: z.boolean().optional(),
});
export type ObservedShape = z.output<typeof observedShape>;

/** Something that a node has, and that its blueprint does not say. */
const difference = z.object({
  kind: z.enum(['Label', 'Taint', 'Daemon', 'StaticPod', 'MissingFeature']),
  /** Of the label or the taint, or the name of the DaemonSet, the static pod or the declared feature. */
  key: z.string(),
  value: z.string().optional(),
  effect: z.string().optional(),
  /** What a static pod takes. */
  requests: amounts.optional(),
  ports: z.array(z.object({ port: z.number(), protocol: z.string(), address: z.string() })).optional(),
});
export type Difference = z.output<typeof difference>;

/** A difference that is expected of new nodes: of all, unless it names types or zones. */
const fact = difference.extend({
  instanceTypes: z.array(z.string()).optional(),
  zones: z.array(z.string()).optional(),
  witnesses: z.array(witness),
  /** So far only an earlier revision's nodes have shown it. */
  isCarried: z.boolean().optional(),
});
export type Fact = z.output<typeof fact>;

/** The machines that a workload drew and never ran on. */
const waste = z.object({
  rounds: z.int(),
  /** When the last of them was claimed. */
  at: z.number(),
  /** One for each pool in each of the latest rounds, oldest first, as `POOL TYPE ZONE`. */
  tried: z.array(z.string()),
  /** What was wrong with the last. */
  message: z.string(),
});
export type Waste = z.output<typeof waste>;

const ceiling = z.object({
  limit: z.number(),
  /** The least that has been used since the limit was set, if that is more than the limit. */
  ceiling: z.number(),
  /** For `hourlyCost`, what so many nodes last cost. It tells a rise in prices from a further node. */
  last: z.object({ nodes: z.int(), used: z.number() }).optional(),
});

/** What the planner carries from one pass to the next. */
export const memorySchema = z.object({
  version: z.literal(1).default(1),
  /** Until when, by offering. */
  soldOut: amounts.default({}),
  /** What launches have lately shown cannot be had, besides single offerings. */
  exclusions: z.array(exclusionSchema.extend({ until: z.number() })).optional(),
  /** By `KIND/SUBJECT`, such as `launch/POOL`. The planner's `pass/backoffs.ts` lists the kinds. */
  backoff: z.record(z.string(), backoff).default({}),
  /** Drains whose pods are not yet Ready elsewhere. */
  moves: z.array(move).default([]),
  /** By `POOL/REVISION/ARCHITECTURE`, for each pool's target until it is proved and its roll has ended. */
  trials: z.record(z.string(), trial).default({}),
  /** By deleted pool, how many nodes it may keep up while their pods cannot leave. */
  removals: amounts.default({}),
  /** By pool: when its roll last advanced or was not free to, and how many nodes were outdated then. */
  progress: z.record(z.string(), z.object({ at: z.number(), outdated: z.int() })).default({}),
  /** By pool, or `*` for the cluster, then resource. */
  ceilings: z.record(z.string(), z.record(z.string(), ceiling)).default({}),
  /** By `POOL/HASH` or by the hash alone, then instance type. */
  shapes: z.record(z.string(), z.record(z.string(), observedShape)).default({}),
  /** By `POOL/REVISION`. */
  learned: z.record(z.string(), z.array(fact)).default({}),
  /** By workload. */
  wasted: z.record(z.string(), waste).default({}),
  /** By workload, when it was last moved while its pods were failing. Kept for a few minutes. */
  unsteadyAt: amounts.optional(),
  /** By pool, when it last claimed a node for pending pods. */
  grownAt: amounts.optional(),
  /** Labels under which CSI drivers repeat a node's zone. */
  zoneKeys: z.array(z.string()).default([]),
  /** A DaemonSet's pod that was waiting for room before this time outdates no node. */
  daemonsCheckedSince: z.number().optional(),
});
export type Memory = z.output<typeof memorySchema>;

const departure = z.object({
  node: z.string(),
  claim: z.string(),
  pool: z.string(),
  offering: z.string(),
  came: z.object({ at: z.number(), reason: z.string(), message: z.string() }),
  went: z.object({ at: z.number(), reason: z.string(), message: z.string() }),
});
export type Departure = z.output<typeof departure>;

/** The latest nodes that went, oldest first. */
export const historySchema = z.object({
  version: z.literal(1).default(1),
  departures: z.array(departure).default([]),
});

/** Nothing, for text that is absent or is not such a record. It gives no reason, unlike `readStoredJson`. */
export function readRecord<T>(schema: z.ZodType<T>, json: string | undefined): T | undefined {
  try {
    return json === undefined ? undefined : schema.safeParse(JSON.parse(json)).data;
  } catch {
    return undefined;
  }
}

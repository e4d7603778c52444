// The published schema of a Plan. It admits further fields, as later releases may add some.
import { z } from 'zod';
import { apiVersion, type Taint } from '../../crds/index.js';
import type { LaunchReason, Plan, RemovalReason, WorkloadNote } from '../planner/types.js';

const text = (description: string): z.ZodString => z.string().describe(description);
const price = (description: string): z.ZodNumber => z.number().min(0).describe(description);
const strings = z.record(z.string(), z.string());
const pod = text('A pod, as namespace/name.');
const wave = z.int().min(1).describe('The wave in which it happens.');
const anyway = z.literal(true).optional().describe('Set when it would happen without the change too.');
const reason = text('The cause, as one CamelCase word. Later releases may add causes.');
const message = text('The cause, for people.');
const fieldChange = z.object({
  field: z.string(),
  before: z.unknown().optional(),
  after: z.unknown().optional(),
});

const pool = z.object({
  name: z.string(),
  templateHash: text('The hash after the change.'),
  changes: z
    .array(fieldChange)
    .optional()
    .describe('The hashed fields and the images that differ, and so force a roll.'),
  template: text('The name of its template.').optional(),
  pending: z
    .array(fieldChange)
    .optional()
    .describe('With no `changes`, what earlier commits have changed and some of its nodes still lack.'),
  images: strings
    .optional()
    .describe('What its template resolves to, by architecture and variant, where that is known.'),
  trial: z
    .object({ architectures: z.array(z.string()), canary: z.int().min(0), soak: z.string() })
    .optional()
    .describe('Set when running pods move onto something unproved, so that a canary goes first.'),
  change: z.enum(['Added', 'Removed']).optional(),
  overrides: z.array(z.string()).optional().describe('Pauses, undos and freezes that are in force.'),
  schedules: z
    .array(z.object({ name: z.string(), active: z.boolean(), start: z.string(), end: z.string(), message }))
    .optional()
    .describe('What each schedule does, and its run that is under way or comes next.'),
});

const workload = z.object({
  kind: z.string(),
  name: text('As namespace/name.'),
  replicas: z.int().min(0).describe('How many pods it has.'),
  restarted: z.int().min(0).describe('How many of them are evicted.'),
  pods: z.array(pod).describe('Those pods.'),
  notes: z.array(
    text(
      'A risk, as one CamelCase word. Later releases may add notes.',
    ) as z.ZodType as z.ZodType<WorkloadNote>,
  ),
  anyway,
});

const launch = z.object({
  name: z.string(),
  pool: z.string(),
  reason: reason as z.ZodType as z.ZodType<LaunchReason>,
  wave,
  replaces: z.array(z.string()).describe('The nodes that are drained once this one is open.'),
  instanceType: z.string(),
  zone: z.string(),
  capacityType: z.string(),
  price: price('The price for an hour.'),
  labels: strings,
  taints: z.array(
    z.object({
      key: z.string(),
      value: z.string().optional(),
      effect: z.string(),
    }) as z.ZodType as z.ZodType<Taint>,
  ),
  allocatable: strings,
  pods: z.array(pod),
  anyway,
});

const blocker = z.object({
  kind: z.string(),
  name: z.string(),
  message,
  workload: text('The workload of a pod that would fit nowhere.').optional(),
});

const removal = z.object({
  node: z.string(),
  pool: z.string(),
  reason: reason as z.ZodType as z.ZodType<RemovalReason>,
  message,
  wave: wave.optional(),
  blockedBy: z.array(blocker).optional().describe('What keeps the node from going.'),
  pods: z.array(pod).optional().describe('The pods that its drain evicts.'),
  foreign: z
    .literal(true)
    .optional()
    .describe('The pool only replaces the node: it is drained, and its machine is left to its owner.'),
  price: price('What a foreign node costs for an hour, where the catalog says.').optional(),
  anyway,
});

const refusal = z.object({ pool: z.string(), reason, message, fix: z.string() });

const edit = z.object({
  kind: z.enum(['NodeTemplate', 'NodePool', 'ClusterPolicy']),
  name: z.string(),
  change: z.enum(['Added', 'Changed', 'Removed']),
  fields: z.array(fieldChange.extend({ hashed: z.boolean() })),
});

const nodes = z.int().min(0);
const side = z.object({
  nodes,
  cost: price('The price of the nodes for an hour.'),
  groups: z.array(
    z.object({
      capacityType: z.string(),
      architecture: z.string(),
      nodes,
      cpu: z.number().min(0).describe('In cores.'),
      cost: price('The price of the group for an hour.'),
    }),
  ),
});

const comparison = z.object({
  pods: z.int().min(0).describe('How many pods both sides hold, daemons aside.'),
  before: side.describe('The nodes now.'),
  after: side.describe('The nodes of a fresh packing.'),
  switched: z
    .object({ capacityType: z.int().min(0), architecture: z.int().min(0) })
    .describe('How many pods would run on another kind of machine than now.'),
  blocked: z
    .array(
      z.object({
        node: z.string(),
        stays: z.literal(true).optional().describe('A pod would fit nowhere, so both sides count the node.'),
        blockedBy: z.array(blocker),
      }),
    )
    .describe('What would block the move.'),
  unpriced: z
    .array(z.object({ node: z.string(), message }))
    .describe('Nodes that both sides leave out, with their pods.'),
  passing: z
    .array(z.string())
    .describe('Nodes that are being launched or removed. Their pods count, and their price does not.'),
  lostDaemons: z
    .array(z.string())
    .describe("DaemonSets that run on the compared nodes and would run on none of the pools'."),
});

export const planSchema = z
  .object({
    apiVersion: z.literal(apiVersion),
    kind: z.literal('Plan'),
    pools: z.array(pool),
    workloads: z.array(workload).default([]).describe('The workloads whose pods are evicted.'),
    launch: z.array(launch).describe('New nodes.'),
    fits: z.array(z.object({ pod, node: z.string() })).describe('Pods that go to nodes that exist.'),
    remove: z.array(removal).describe('Nodes that are due to go.'),
    unschedulable: z.array(z.object({ pod, reason, message, pools: z.array(refusal), anyway })),
    warnings: z.array(z.object({ object: z.string(), reason, message, anyway })),
    cost: z.object({
      before: price("The price of the pools' nodes now, for an hour."),
      after: price('The same, once the cluster has settled.'),
      withoutChange: price('The same, had it settled without the change.').optional(),
    }),
    bill: z
      .object({
        before: price('For an hour, now.'),
        after: price('Once the cluster has settled.'),
        withoutChange: price('The same, had it settled without the change.').optional(),
      })
      .optional()
      .describe("The same nodes at the ClusterPolicy's prices, with its commitments, used or not."),
    edits: z.array(edit).optional().describe('The templates, pools and policy that the change touches.'),
    estimate: z.object({ waves: z.int().min(1), seconds: z.int().min(0) }).optional(),
    comparison: comparison
      .optional()
      .describe(
        "The pods on Karpenter's nodes, on those that a pool replaces and on the pools' own, priced twice.",
      ),
    cluster: text("The cluster's name in the snapshot.").optional(),
    snapshotTime: z.iso.datetime().optional(),
  })
  .meta({ title: 'Plan', description: 'What `poolwright plan -o json` prints.' }) satisfies z.ZodType<Plan>;

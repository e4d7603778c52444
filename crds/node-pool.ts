import { z } from 'zod';
import { defineResource, type ObjectOf } from '../operator/sdk/resource.js';
import { disruption } from './disruption.js';
import {
  cel,
  countOrPercent,
  duration,
  durationOrNever,
  labelKey,
  labelValue,
  objectName,
  resourceList,
  taint,
} from './fields.js';
import { group, labels } from './names.js';
import { karpenterPoolLabels } from './peers.js';
import { poolRequirement } from './requirement.js';
import { capacity, headroom, minNodes, schedules } from './size.js';

const taintList = z
  .array(taint)
  .max(50)
  .refine(
    (list) => new Set(list.map((t) => `${t.key}:${t.effect}`)).size === list.length,
    'two taints share a key and an effect; remove one',
  )
  .refine(
    (list) => !list.some((t) => t.key.startsWith(`${group}/`)),
    `taints under ${group}/ belong to the operator; choose another key`,
  )
  .default([])
  .meta({
    set: true,
    ...cel(
      [
        'self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))',
        'two taints share a key and an effect',
      ],
      [`self.all(t, !t.key.startsWith('${group}/'))`, `taints under ${group}/ belong to the operator`],
    ),
  });

const machineLabels: readonly string[] = [
  labels.arch,
  labels.os,
  labels.hostname,
  labels.instanceType,
  labels.zone,
  labels.region,
];

const poolLabels = z
  .record(labelKey, labelValue)
  .superRefine((all, context) => {
    for (const key of Object.keys(all).filter(
      (k) => k.startsWith(`${group}/`) || machineLabels.includes(k),
    )) {
      context.addIssue({
        code: 'custom',
        path: [key],
        message: `${key} follows from the machine; select it under requirements`,
      });
    }
    for (const key of karpenterPoolLabels.filter((k) => k in all)) {
      context.addIssue({
        code: 'custom',
        path: [key],
        message: `${key} would make Karpenter take the nodes for its own; have pods select ${labels.pool}`,
      });
    }
  })
  .default({});

const analysis = z
  .strictObject({
    name: labelValue.min(1).describe('What status and verdicts call it.'),
    query: z
      .string()
      .min(1)
      .max(4096)
      .refine(
        (query) => !/\$(\{nodes?\b|node\b)/.test(query),
        'this would match no node; write $nodes, with no braces',
      )
      .describe(
        "PromQL. `$nodes` stands for a regular expression that matches the names of the trial's nodes.",
      ),
    min: z.number().optional().describe('The lowest value that passes.'),
    max: z.number().optional().describe('The highest value that passes.'),
  })
  .refine(({ min, max }) => (min ?? max) !== undefined, 'nothing could fail it; give min, max or both')
  .refine(({ min = -Infinity, max = Infinity }) => min <= max, 'nothing could pass it, as min is above max')
  .meta(cel(['has(self.min) || has(self.max)', 'give min, max or both']));

const rollout = z.strictObject({
  settle: duration
    .default('30s')
    .describe('How long a new hash must stand before a roll starts, as a commit is not applied atomically.'),
  canary: z
    .int()
    .min(0)
    .max(1000)
    .default(1)
    .describe('How many nodes must prove a new revision before the rest follow. 0 skips the proof.'),
  soak: duration.default('5m').describe('How long each canary must hold Ready pods.'),
  maxSurge: countOrPercent
    .default('10%')
    .describe(
      'How many replacements may run beyond `limits`: a count, or a percentage of the opened nodes, rounded up.',
    ),
  byZone: z.boolean().default(false).describe('Whether to finish one zone before starting the next.'),
  followImage: z
    .boolean()
    .default(false)
    .describe(
      'Whether a newer image behind the same text, such as `latest`, starts a roll. On Cluster API it always does.',
    ),
  progressDeadline: durationOrNever
    .default('1h')
    .describe('How long a roll that is free to run may make no progress before the pool is Stalled.'),
  paused: z.boolean().default(false).describe('Whether to start no further replacement of outdated nodes.'),
  after: z
    .array(objectName)
    .max(20)
    .optional()
    .describe('Pools that must have proved the same template before this one takes it.'),
  analysis: z
    .array(analysis)
    .max(10)
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'two share a name; rename one')
    .optional()
    .describe(
      'Prometheus queries that must pass before a revision is proved. They need `run --prometheus-url`.',
    ),
});

const consolidation = z.strictObject({
  policy: z
    .enum(['WhenEmptyOrUnderutilized', 'WhenEmpty', 'Never'])
    .default('WhenEmptyOrUnderutilized')
    .describe('Which nodes may go to save money.'),
  after: duration
    .default('5m')
    .describe('How long ago a node must have opened, and last gained or lost a pod.'),
  minNodeAge: duration
    .optional()
    .describe(
      'How old a node must be before its pods are moved to save money. Three times `after`, if absent.',
    ),
});

const availability = z.strictObject({
  maxPremium: z
    .string({ error: 'expected a percentage such as 5%' })
    .regex(/^(100|[0-9]{1,2}(\.[0-9]{1,2})?)%$/, 'expected a percentage from 0% to 100%, such as 5%')
    .default('5%')
    .describe(
      "The most, as a share of the pool's cost, to pay so that no workload has over half of its replicas on one node, or all in one zone.",
    ),
});

const unhashed = (description: string): { hashed: false; description: string } => ({
  hashed: false,
  description,
});

const spec = z.strictObject({
  templateRef: z
    .strictObject({ name: objectName.describe('The name of the NodeTemplate.') })
    .meta(unhashed('The template of the machines. Its content is hashed, not its name.')),
  labels: poolLabels.describe('Labels on every node.'),
  taints: taintList.describe('Taints on every node.'),
  startupTaints: taintList.describe(
    'Taints that a daemon lifts once the node is usable. Planning ignores them, and the node opens only when they are gone.',
  ),
  annotations: z
    .record(labelKey, z.string().max(16_384))
    .default({})
    .meta(unhashed('Annotations on every node, changed in place.')),
  requirements: z
    .array(poolRequirement)
    .max(100)
    .default([])
    .meta(
      unhashed(
        'Which machines may run; on-demand and amd64 unless one says otherwise. A node that no longer meets them is replaced.',
      ),
    ),
  weight: z
    .int()
    .min(0)
    .max(10_000)
    .default(0)
    .meta(unhashed('A higher weight is tried first; among equals the cheapest wins.')),
  limits: resourceList
    .default({})
    .meta(unhashed('The most that the pool may run: by resource, in `nodes`, and in `hourlyCost`.')),
  minNodes: minNodes.default(0).meta(unhashed('The fewest nodes to keep.')),
  headroom: headroom.default([]).meta(unhashed('Spare room to keep, with no placeholder pods.')),
  schedules: schedules.optional().meta(unhashed('What changes by the clock.')),
  capacity: capacity.optional().meta(unhashed('How far the pool may rely on spot.')),
  expireAfter: durationOrNever
    .default('Never')
    .meta(unhashed('The age at which a node is replaced, under the budgets.')),
  startup: z
    .strictObject({
      timeout: duration.default('15m').describe('How long a node may take to open before it is given up.'),
      waitFor: z
        .array(
          z
            .string()
            .max(317)
            .regex(/^[a-z0-9][-a-z0-9]*\/[a-z0-9][-a-z0-9.]*$/, 'expected namespace/name'),
        )
        .max(50)
        .default([])
        .describe(
          'DaemonSets, as namespace/name, whose pods must be Ready first, besides the system-node-critical ones.',
        ),
    })
    .prefault({})
    .meta(unhashed('When a new node opens to pods.')),
  consolidation: consolidation.prefault({}).meta(unhashed('When nodes go to save money.')),
  availability: availability.prefault({}).meta(unhashed('How far replicas are kept apart.')),
  rollout: rollout.prefault({}).meta(unhashed('How outdated nodes are replaced.')),
  disruption: disruption.prefault({}).meta(unhashed('How many nodes may go at once, and when.')),
  deletionPolicy: z
    .enum(['Drain', 'Orphan'])
    .default('Drain')
    .meta(unhashed('Whether deleting the pool drains its nodes or leaves them running, unmanaged.')),
  replaces: z
    .strictObject({
      matchLabels: z
        .record(labelKey, labelValue)
        .refine((all) => Object.keys(all).length > 0, 'name at least one label, or it would match every node')
        .meta({ minProperties: 1, description: 'The labels that a node must all have.' }),
    })
    .optional()
    .meta(
      unhashed(
        'Nodes that poolwright does not own, whose pods move to this pool as in a roll. They are cordoned and drained, and their machines are left to their owner.',
      ),
    ),
});

const status = z.object({
  templateHash: z.string().optional().describe('The hash of the committed spec.'),
  observedTemplateGeneration: z
    .int()
    .optional()
    .describe('The generation of the template that this status reflects.'),
  revision: z.string().optional().describe('The revision that the pool is rolling to, or is at.'),
  servingRevision: z.string().optional().describe('The revision that scale-up uses.'),
  lastGoodRevision: z
    .string()
    .optional()
    .describe('The revision that an undo would return to. Absent while there is nothing to undo.'),
  undoneTo: z.string().optional().describe('The revision that an undo holds it at, against its spec.'),
  phase: z
    .string()
    .optional()
    .describe('Current, Settling, Canary, Rolling, Waiting, Paused, Halted or Removing.'),
  nodes: z.int().optional().describe('Machines, booting and draining ones included.'),
  updatedNodes: z.int().optional().describe('Opened nodes that are current.'),
  desiredNodes: z
    .int()
    .optional()
    .describe('Nodes that the pool has, leaving out replacements whose predecessors still run.'),
  hourlyCost: z.number().optional().describe('The price of the machines, for an hour.'),
  disruptionsAllowed: z
    .record(z.string(), z.int())
    .optional()
    .describe('How many more nodes may be disrupted now, by reason.'),
  proved: z
    .array(z.string())
    .optional()
    .describe('The architectures on which nodes of `revision` have held healthy pods for the soak.'),
  trials: z
    .array(
      z.object({
        architecture: z.string(),
        since: z.string(),
        nodes: z.array(z.string()),
        workloads: z.array(z.string()),
        seen: z.array(z.string()),
        message: z.string(),
      }),
    )
    .optional()
    .describe(
      'For each architecture that is not proved yet: its nodes, their workloads, and what went wrong.',
    ),
  replaceBefore: z.string().optional().describe('The `rollout restart` that this status reflects.'),
  overrides: z.array(z.string()).optional().describe('Pauses, undos and freezes that are in force.'),
  blocked: z
    .array(z.object({ node: z.string(), reason: z.string(), message: z.string() }))
    .optional()
    .describe('The first ten nodes that are due to go and cannot.'),
  holds: z
    .array(z.object({ reason: z.string(), message: z.string(), until: z.string() }))
    .optional()
    .describe('The first ten backoffs that hold up or steer its launches and drains, each with its end.'),
});

/** Which machines may run, and how they change. */
export const NodePool = defineResource({
  group,
  version: 'v1',
  kind: 'NodePool',
  plural: 'nodepools',
  scope: 'Cluster',
  shortNames: ['pwp'],
  categories: ['poolwright'],
  description: 'Which machines may run, and how they change.',
  spec,
  status,
  columns: [
    { name: 'Template', type: 'string', jsonPath: '.spec.templateRef.name' },
    { name: 'Nodes', type: 'integer', jsonPath: '.status.nodes' },
    { name: 'Updated', type: 'integer', jsonPath: '.status.updatedNodes' },
    { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
    { name: 'Cost/h', type: 'number', jsonPath: '.status.hourlyCost' },
    { name: 'Hash', type: 'string', jsonPath: '.status.templateHash', priority: 1 },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
});

export type NodePool = ObjectOf<typeof NodePool>;
/** A pool's spec with its defaults applied. */
export type PoolSpec = z.output<typeof spec>;
export type PoolStatus = z.output<typeof status>;

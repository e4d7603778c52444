import { z } from 'zod';
import { cel, countOrPercent, duration, durationOrNever, labelKey } from './fields.js';
import { schedule, timeZone } from './schedule.js';

/** The reasons for removing a node that a budget or a window may name. */
export const budgetedReasons = [
  'Drifted',
  'Expired',
  'Empty',
  'Underutilized',
  'Unhealthy',
  'PoolRemoved',
] as const;
export type BudgetedReason = (typeof budgetedReasons)[number];

const reasons = z.array(z.enum(budgetedReasons)).min(1).max(budgetedReasons.length).optional();

const budget = z
  .strictObject({
    nodes: countOrPercent
      .default('10%')
      .describe(
        'How many nodes may be disrupted at once: a count, or a percentage of the opened nodes, rounded up.',
      ),
    reasons: reasons.describe('The reasons that it limits. All, if absent.'),
    schedule: schedule.optional().describe('When it starts to apply, as cron. Always, if absent.'),
    duration: duration.optional().describe('How long it applies from each start.'),
    timeZone,
  })
  .refine(
    (b) => (b.schedule === undefined) === (b.duration === undefined),
    'schedule and duration go together; give both or neither',
  )
  .meta(cel(['has(self.schedule) == has(self.duration)', 'schedule and duration go together']));

const window = z.strictObject({
  schedule: schedule.describe('When it opens, as cron.'),
  duration: duration.describe('How long it stays open.'),
  timeZone,
  reasons: reasons.describe('The reasons that wait for it. All but `Unhealthy`, if absent.'),
});

const unhealthyCondition = z.strictObject({
  type: labelKey
    .refine((type) => type !== 'Ready', 'Ready has a setting of its own; use unhealthyAfter')
    .meta({
      description: 'The type of a condition of the Node, other than `Ready`.',
      ...cel(["self != 'Ready'", 'Ready has a setting of its own; use unhealthyAfter']),
    }),
  status: z.enum(['True', 'False', 'Unknown']).describe('The status that is unhealthy. Put it in quotes.'),
  after: duration.default('10m').describe('How long it may last before the node is replaced.'),
});
type UnhealthyCondition = z.output<typeof unhealthyCondition>;

const defaultConditions: readonly UnhealthyCondition[] = [
  // From EKS's node monitoring agent, with the times of EKS's own repair.
  { type: 'AcceleratedHardwareReady', status: 'False', after: '10m' },
  { type: 'ContainerRuntimeReady', status: 'False', after: '30m' },
  { type: 'KernelReady', status: 'False', after: '30m' },
  { type: 'NetworkingReady', status: 'False', after: '30m' },
  { type: 'StorageReady', status: 'False', after: '30m' },
  // From node-problem-detector, which never clears these.
  { type: 'KernelDeadlock', status: 'True', after: '10m' },
  { type: 'ReadonlyFilesystem', status: 'True', after: '10m' },
  { type: 'XfsShutdown', status: 'True', after: '10m' },
];

export const disruption = z.strictObject({
  budgets: z
    .array(budget)
    .max(50)
    .prefault([{}])
    .describe(
      'Caps on nodes disrupted at once. The strictest active one wins; a reason that none covers gets 10%.',
    ),
  windows: z
    .array(window)
    .max(50)
    .default([])
    .describe('If any window names a reason, nodes go for that reason only while one is open.'),
  jobs: z
    .enum(['Wait', 'Evict'])
    .default('Wait')
    .describe('Whether a node that has to go waits for its pods that run to completion, or evicts them.'),
  drainTimeout: durationOrNever
    .default('Never')
    .describe(
      'How long a drain honours PodDisruptionBudgets and do-not-disrupt, and waits for Jobs. After it, the pods that remain are deleted.',
    ),
  unhealthyAfter: durationOrNever
    .default('10m')
    .describe('How long a node may be not Ready before it is replaced.'),
  // No default in the schema: the API server would write it into every pool, which an earlier release then refuses.
  unhealthyConditions: z
    .array(unhealthyCondition)
    .max(50)
    .optional()
    .describe(
      "Other conditions for which a node is replaced. If absent, those of EKS's node monitoring agent and node-problem-detector, unless `unhealthyAfter` is `Never`.",
    ),
});

export type Disruption = z.output<typeof disruption>;

/** A pool that has turned repair off gets no defaults. */
export const unhealthyConditionsOf = ({
  unhealthyConditions,
  unhealthyAfter,
}: Disruption): readonly UnhealthyCondition[] =>
  unhealthyConditions ?? (unhealthyAfter === 'Never' ? [] : defaultConditions);

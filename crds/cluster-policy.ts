import { z } from 'zod';
import { defineResource, type ObjectOf } from '../operator/sdk/resource.js';
import { cel, labelValue, resourceList } from './fields.js';
import { group } from './names.js';
import { requirement } from './requirement.js';

/** A cluster has one policy, and it has this name. */
export const policyName = 'default';

const requirements = z.array(requirement).max(20).default([]);

const money = (example: string): z.ZodNumber => {
  const rule = `expected dollars for an hour, as a number above zero such as ${example}`;
  return z.number(rule).min(0.000001, rule).max(1_000_000, rule);
};

const adjustRule = 'expected a change with its sign, such as -28%, +10% or "-0.02", and less than 100% off';

const price = z
  .strictObject({
    requirements: requirements.describe('The offerings that it holds for. All, if empty.'),
    adjust: z
      .string(adjustRule)
      .regex(
        /^(-[0-9]{1,2}(\.[0-9]{1,4})?%|\+[0-9]{1,4}(\.[0-9]{1,4})?%|[-+][0-9]{1,4}(\.[0-9]{1,6})?)$/,
        adjustRule,
      )
      .optional()
      .describe('What to add to the list price: a percentage such as `-28%`, or dollars such as `"+0.05"`.'),
    price: money('0.12').optional().describe('The price for an hour, in place of the list price.'),
  })
  .refine((it) => (it.adjust === undefined) !== (it.price === undefined), 'give either adjust or price')
  .meta(cel(['has(self.adjust) != has(self.price)', 'give either adjust or price']));

const discountRule = 'expected a percentage under 100% with no sign, such as 28%';

const commitment = z.strictObject({
  name: labelValue.min(1).describe('What status and reports call it.'),
  requirements: requirements.describe('The on-demand offerings that it covers. All, if empty.'),
  hourly: money('40').describe('What is paid for each hour, used or not.'),
  discount: z
    .string(discountRule)
    .regex(/^[0-9]{1,2}(\.[0-9]{1,4})?%$/, discountRule)
    .describe('How far below its price a machine counts against `hourly`.'),
});

const spec = z.strictObject({
  limits: resourceList
    .default({})
    .describe('The most that all pools may run together: by resource, in `nodes`, and in `hourlyCost`.'),
  minPodPriority: z
    .int32()
    .optional()
    .describe('Pods of a lower priority only fill gaps. No node is launched or kept for them.'),
  prices: z
    .array(price)
    .max(200)
    .default([])
    .describe('What offerings really cost. The first rule that matches an offering holds.'),
  commitments: z
    .array(commitment)
    .max(50)
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'two share a name; rename one')
    .default([])
    .meta({
      description: 'Savings Plans and the like, which are filled before anything else is bought.',
      ...cel(['self.all(a, self.exists_one(b, a.name == b.name))', 'two share a name']),
    }),
});

const status = z.object({
  nodes: z.int().optional().describe('The machines of all pools.'),
  hourlyCost: z.number().optional().describe('What they cost for an hour, at `prices`.'),
  hourlyBill: z.number().optional().describe('The commitments, and what those do not cover.'),
  commitments: z
    .array(z.object({ name: z.string(), used: z.number() }))
    .optional()
    .describe('How much of each is in use, from 0 to 1.'),
  warnings: z.array(z.string()).optional().describe('The first ten rules that match no offering.'),
});

/** What the cluster really pays, and the most that it may run. */
export const ClusterPolicy = defineResource({
  group,
  version: 'v1',
  kind: 'ClusterPolicy',
  plural: 'clusterpolicies',
  scope: 'Cluster',
  shortNames: ['pwcp'],
  categories: ['poolwright'],
  description: 'What the cluster really pays, and the most that it may run.',
  spec,
  status,
  rules: [{ rule: `self.metadata.name == '${policyName}'`, message: `its name must be ${policyName}` }],
  columns: [
    { name: 'Nodes', type: 'integer', jsonPath: '.status.nodes' },
    { name: 'Cost/h', type: 'number', jsonPath: '.status.hourlyCost' },
    { name: 'Bill/h', type: 'number', jsonPath: '.status.hourlyBill' },
    { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
});

export type ClusterPolicy = ObjectOf<typeof ClusterPolicy>;
export type PolicySpec = z.output<typeof spec>;
export type PolicyStatus = z.output<typeof status>;

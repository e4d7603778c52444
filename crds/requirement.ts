// A requirement on a node's labels, as pools choose their machines with, and a policy its prices.
import { z } from 'zod';
import { cel, labelKey } from './fields.js';

const comparisons = ['Gt', 'Lt', 'Gte', 'Lte'];

const fields = {
  key: labelKey.describe('A node label.'),
  operator: z
    .enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt', 'Gte', 'Lte'])
    .describe('How the label is compared.'),
  values: z.array(z.string().max(63)).max(2000).default([]).describe('What it is compared with.'),
};

const checked = <Shape extends z.ZodType<z.output<z.ZodObject<typeof fields>>>>(schema: Shape): Shape =>
  schema
    .refine((r) => !r.operator.endsWith('In') || r.values.length > 0, 'In and NotIn need at least one value')
    .refine(
      (r) => !/Exist/.test(r.operator) || r.values.length === 0,
      'Exists and DoesNotExist take no values',
    )
    .refine(
      (r) =>
        !comparisons.includes(r.operator) || (r.values.length === 1 && /^-?[0-9]+$/.test(r.values[0] ?? '')),
      'Gt, Lt, Gte and Lte take exactly one whole number, such as ["3"]',
    )
    .meta(
      cel(
        [
          "!(self.operator in ['In', 'NotIn']) || (has(self.values) && self.values.size() > 0)",
          'In and NotIn need at least one value',
        ],
        [
          "!(self.operator in ['Exists', 'DoesNotExist']) || !has(self.values) || self.values.size() == 0",
          'Exists and DoesNotExist take no values',
        ],
        [
          "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || (has(self.values) && self.values.size() == 1 && self.values[0].matches('^-?[0-9]+$'))",
          'Gt, Lt, Gte and Lte take exactly one whole number',
        ],
      ),
    );

export const requirement = checked(z.strictObject(fields));

export const poolRequirement = checked(
  z
    .strictObject({
      ...fields,
      minValues: z
        .int()
        .min(1)
        .max(50)
        .optional()
        .describe('The fewest values of this label that each launch must be able to choose among.'),
    })
    .refine(
      (r) => r.operator !== 'In' || new Set(r.values).size >= (r.minValues ?? 0),
      'minValues is more than there are values; lower it, or add values',
    )
    .refine(
      (r) => r.operator !== 'DoesNotExist' || r.minValues === undefined,
      'a label that does not exist has no values; remove minValues',
    ),
);

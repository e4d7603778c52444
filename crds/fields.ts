// Field types that several resources share. Besides `description`, a schema's meta may say:
// `hashed: false` (a change replaces no node), `quantity` (equal by value), `set` (order is free),
// `assumed` (what an absent field means, for one that is never stored with a default),
// `secret` (shown and exported as a digest only) and `perCluster` (names something that each cluster has its own of).
import { z } from 'zod';
import { durationPattern } from './duration.js';
import { describeBadQuantity, quantityPattern } from './quantity.js';

export const quantity = z
  .union([z.string(), z.number()], { error: 'expected a quantity such as 2, 500m or 4Gi' })
  .refine((value) => String(value).length <= 64 && quantityPattern.test(String(value)), {
    error: ({ input }) => describeBadQuantity(String(input)),
  })
  .meta({ 'x-kubernetes-int-or-string': true, pattern: quantityPattern.source, minimum: 0, quantity: true });

export const duration = z
  .string()
  .max(80)
  .regex(durationPattern, 'expected a duration such as 30s, 5m, 1h30m or 30d');

export const durationOrNever = z
  .string()
  .max(80)
  .regex(
    new RegExp(`^Never$|${durationPattern.source}`),
    'expected Never, or a duration such as 30s, 5m, 1h30m or 30d',
  );

const countOrPercentPattern = /^([0-9]{1,6}|(100|[0-9]{1,2})%)$/;

export const countOrPercent = z
  .union([z.string(), z.number()], { error: 'expected a count such as 3, or a percentage such as 10%' })
  .refine(
    (value) => countOrPercentPattern.test(String(value)),
    'expected a count such as 3, or a percentage from 0% to 100%',
  )
  .meta({ 'x-kubernetes-int-or-string': true, pattern: countOrPercentPattern.source, minimum: 0 });

/** A count as it is, or a percentage of the total, rounded up. */
export function countOf(value: string | number, total: number): number {
  const text = String(value);
  return text.endsWith('%') ? Math.ceil((parseInt(text) * total) / 100) : Number(text);
}

const dnsName = '[a-z0-9]([-a-z0-9.]*[a-z0-9])?';
const labelPart = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';

export const objectName = z
  .string()
  .max(253)
  .regex(new RegExp(`^${dnsName}$`), 'expected a name of lower-case letters, digits, dashes and dots');

export const labelKey = z
  .string()
  .max(317)
  .regex(new RegExp(`^(${dnsName}/)?${labelPart}$`), 'expected a key such as team or example.com/team');

export const labelValue = z
  .string()
  .max(63)
  .regex(
    new RegExp(`^(${labelPart})?$`),
    'expected letters, digits, dashes, dots and underscores, with a letter or digit at each end',
  );

export const resourceList = z.record(labelKey, quantity);

export const taint = z.strictObject({
  key: labelKey.describe('The taint key.'),
  value: labelValue.default('').describe('The taint value.'),
  effect: z
    .enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute'])
    .describe('What it does to pods that do not tolerate it.'),
});

/** A taint of a node. */
export interface Taint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
}

/** A rule for the API server. zod cannot export a refinement, so each stands beside its `.refine()`. */
export function cel(...rules: [rule: string, message: string][]): Record<string, unknown> {
  return { 'x-kubernetes-validations': rules.map(([rule, message]) => ({ rule, message })) };
}

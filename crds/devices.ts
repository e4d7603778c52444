// The devices that a DRA driver is expected to publish for a node, in the form that a ResourceSlice gives them.
import { z } from 'zod';
import { quantity } from './fields.js';

const attribute = z
  .strictObject({
    string: z.string().max(64).optional().describe('A text.'),
    int: z.int().optional().describe('A whole number.'),
    bool: z.boolean().optional().describe('True or false.'),
    version: z
      .string()
      .max(64)
      .regex(/^\d+\.\d+\.\d+([-+].+)?$/, 'write three numbers, as in 8.0.0')
      .optional()
      .describe('A semantic version.'),
  })
  .refine((it) => Object.keys(it).length === 1, 'give one of string, int, bool and version');

export const deviceGroupFields = {
  driver: z.string().min(1).max(63).describe('The DRA driver, such as gpu.nvidia.com.'),
  count: z.int().min(1).max(1024).describe('How many such devices a node has.'),
  attributes: z.record(z.string(), attribute).optional().describe('As in a ResourceSlice.'),
  capacity: z
    .record(z.string(), z.strictObject({ value: quantity.describe('How much each device has.') }))
    .optional()
    .describe('As in a ResourceSlice.'),
};

export const deviceGroupSchema = z.strictObject(deviceGroupFields);

/** Devices that are alike. */
export type DeviceGroup = z.output<typeof deviceGroupSchema>;
export type DeviceAttribute = z.output<typeof attribute>;

/** Each driver's devices come from the last list that has any of them. */
export function overruled<T extends { readonly driver: string }>(
  ...lists: readonly (readonly T[] | undefined)[]
): readonly T[] {
  return lists.reduce<readonly T[]>(
    (all, list = []) => [...all.filter(({ driver }) => !list.some((it) => it.driver === driver)), ...list],
    [],
  );
}

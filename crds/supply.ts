// What a cloud says of its supply beyond the catalog: what cannot be had, and what is set aside for us.
import { z } from 'zod';

/** Offerings that cannot be launched. Unlike a sold-out mark, it can cover a whole class, or hold for one pool alone. */
export const exclusionSchema = z.object({
  requirements: z
    .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()) }))
    .describe('It covers the nodes whose labels would meet all of these.'),
  message: z.string().describe('Why.'),
});
export type Exclusion = z.output<typeof exclusionSchema>;

export const reservationSchema = z.object({
  id: z.string().describe("The cloud's id."),
  instanceType: z.string().describe('The instance type that it holds.'),
  zone: z.string().describe('The zone.'),
  available: z.int().describe('How many more machines it takes.'),
  inUse: z.int().describe("How many of this cluster's machines were launched into it, and still run."),
});
export type Reservation = z.output<typeof reservationSchema>;

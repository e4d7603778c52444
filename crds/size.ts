// The fields that say how much may run, when, and on what kind of capacity.
import { z } from 'zod';
import { durationPattern, parseDuration } from './duration.js';
import { duration, labelValue, resourceList } from './fields.js';
import { schedule, timeZone } from './schedule.js';

export const minNodes = z.int().min(0).max(10_000);

export const headroom = z
  .array(
    z.strictObject({
      count: z.int().min(0).max(1000).default(1).describe('How many such pods to keep room for.'),
      requests: resourceList.describe('The size of each.'),
    }),
  )
  .max(20);

const scheduleEntry = z
  .strictObject({
    name: labelValue.min(1).describe('What status and plans call it.'),
    schedule: schedule.describe('When it starts, as cron.'),
    duration: duration
      .refine(
        (it) => !durationPattern.test(it) || parseDuration(it) >= 60_000,
        'it must last a minute or more',
      )
      .describe('How long it lasts from each start.'),
    timeZone,
    minNodes: minNodes.optional().describe("Takes the place of the pool's."),
    headroom: headroom.optional().describe("Takes the place of the pool's."),
    limits: resourceList.optional().describe("Each takes the place of the pool's limit on that resource."),
    sleep: z.boolean().optional().describe('Whether to drain every node of the pool, and launch none.'),
  })
  .refine((it) => (it.sleep === true) !== ((it.minNodes ?? it.headroom ?? it.limits) !== undefined), {
    error: ({ input }) =>
      (input as { sleep?: boolean }).sleep
        ? 'a pool that sleeps has no nodes; remove minNodes, headroom and limits'
        : 'it changes nothing; give minNodes, headroom, limits or sleep: true',
  });

export const schedules = z
  .array(scheduleEntry)
  .max(20)
  .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'two share a name; rename one');

export type Schedule = z.output<typeof scheduleEntry>;

const percentRule = 'expected a whole number from 0 to 100, with no % sign';
const shareRule = 'expected a whole percentage from 1% to 100%, such as 25%';

export const capacity = z.strictObject({
  onDemandBase: minNodes.optional().describe('How many of the first nodes are not spot. None, if absent.'),
  spotPercent: z
    .int(percentRule)
    .min(0, percentRule)
    .max(100, percentRule)
    .optional()
    .describe('The largest share of the other nodes that is spot. All, if absent.'),
  maxPerOffering: z
    .string(shareRule)
    .regex(/^(100|[1-9][0-9]?)%$/, shareRule)
    .optional()
    .describe('The largest share of the pool on one spot type in one zone, rounded up to a node.'),
});

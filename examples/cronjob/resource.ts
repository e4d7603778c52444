// A CronJob in two versions. The second spells its schedule out field by field.
import { defineResource, defineVersion, defineVersions, embedded, type Job } from 'poolwright/sdk';
import { z } from 'zod';

const strings = z.record(z.string(), z.string()).optional();
const limit = z.int().min(0).optional();

const spec = z.strictObject({
  schedule: z
    .string()
    .regex(/^\S+( \S+){4}$/)
    .describe('When to start a Job, as five cron fields in UTC.'),
  startingDeadlineSeconds: limit.describe('How late a Job may still start.'),
  concurrencyPolicy: z
    .enum(['Allow', 'Forbid', 'Replace'])
    .optional()
    .describe('What to do while an earlier Job runs.'),
  suspend: z.boolean().optional().describe('Whether to start no more Jobs.'),
  jobTemplate: z.strictObject({
    metadata: z.strictObject({ labels: strings, annotations: strings }).optional(),
    spec: embedded<NonNullable<Job['spec']>>(),
  }),
  successfulJobsHistoryLimit: limit.describe('How many Jobs that succeeded are kept.'),
  failedJobsHistoryLimit: limit.describe('How many Jobs that failed are kept.'),
});

export const CronJob = defineResource({
  group: 'batch.example.com',
  version: 'v1',
  kind: 'CronJob',
  plural: 'cronjobs',
  scope: 'Namespaced',
  description: 'Starts Jobs on a schedule.',
  spec,
  status: z.object({
    active: z.array(z.string()).describe('The Jobs that have not finished.'),
    lastScheduleTime: z.iso.datetime().optional().describe('The scheduled time of the last Job.'),
  }),
  columns: [{ name: 'Last', type: 'date', jsonPath: '.status.lastScheduleTime' }],
});

const star = z.string().regex(/^\S+$/).default('*');

export const CronJobV2 = defineVersion(CronJob, {
  version: 'v2',
  spec: spec.extend({
    schedule: z.strictObject({ minute: star, hour: star, dayOfMonth: star, month: star, dayOfWeek: star }),
  }),
  toHub({ schedule: { minute, hour, dayOfMonth, month, dayOfWeek }, ...rest }) {
    return {
      ...rest,
      schedule: [minute, hour, dayOfMonth, month, dayOfWeek].map((it) => it ?? '*').join(' '),
    };
  },
  fromHub({ schedule, ...rest }) {
    const [minute, hour, dayOfMonth, month, dayOfWeek] = schedule
      .split(' ')
      .map((it) => (it === '*' ? undefined : it));
    return { ...rest, schedule: { minute, hour, dayOfMonth, month, dayOfWeek } };
  },
});

export const cronJobVersions = defineVersions({ hub: CronJob, others: [CronJobV2] });

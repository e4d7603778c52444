// An operator that starts Jobs on a schedule: defaults, validation, conversion and the controller.
import { Cron } from 'croner';
import { type DeepReadonly, Job, messageOf, type Operator, ready, stalled } from 'poolwright/sdk';
import { CronJob, cronJobVersions } from './resource.js';

const scheduledAt = 'batch.example.com/scheduled-at';
const defaults = { suspend: false, successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1 };
/** More than this suggests a wrong clock, or a long outage that a person should know of. */
const mostMissed = 100;
/** A Job's name has at most 63 characters, and its time takes eleven. */
const longestName = 52;

const cronOf = (schedule: string): Cron => new Cron(schedule, { timezone: 'UTC', mode: '5-part' });
const nextAfter = (cron: Cron, time: number): number => cron.nextRun(new Date(time))?.getTime() ?? Infinity;
const timeOf = (job: DeepReadonly<Job>): number =>
  Date.parse(job.metadata.annotations?.[scheduledAt] ?? '') || 0;

/** `Complete` or `Failed`, once it has finished. */
const endOf = ({ status }: DeepReadonly<Job>): string | undefined =>
  status?.conditions?.find(({ type, status }) => status === 'True' && ['Complete', 'Failed'].includes(type))
    ?.type;

/** The starts after `from` and up to `now`, but no more than one too many. */
function missedStarts(cron: Cron, from: number, now: number): number[] {
  const starts: number[] = [];
  for (let at = nextAfter(cron, from); at <= now && starts.length <= mostMissed; at = nextAfter(cron, at))
    starts.push(at);
  return starts;
}

export function addCronJobs(operator: Operator): void {
  operator.convert(cronJobVersions);

  operator.mutate({
    name: 'defaults',
    for: CronJob,
    change(draft) {
      draft.spec = { concurrencyPolicy: 'Allow', ...defaults, ...draft.spec };
    },
  });

  operator.validate({
    name: 'cronjob',
    for: CronJob,
    check({ metadata, spec }) {
      if (metadata.name.length > longestName) return `The name must have at most ${longestName} characters.`;
      try {
        return nextAfter(cronOf(spec.schedule), 0) < Infinity ? undefined : 'spec.schedule never fires.';
      } catch (error) {
        return `spec.schedule: ${messageOf(error)}`;
      }
    },
  });

  const jobs = operator.cache(Job, {
    indexes: { owner: ({ metadata }) => metadata.ownerReferences?.find(({ controller }) => controller)?.uid },
  });
  operator.controller({
    name: 'cronjob',
    for: CronJob,
    owns: [jobs],
    async reconcile({ metadata, spec: given, status: stored }, ctx) {
      const spec = { ...defaults, ...given };
      const remove = (job: DeepReadonly<Job>) =>
        ctx.client.delete(Job, job, { propagationPolicy: 'Background' });
      const own = ctx.byIndex(jobs, 'owner', metadata.uid ?? '').sort((a, b) => timeOf(b) - timeOf(a));
      const active = own.filter((job) => !endOf(job));
      // The status remembers the last start, as its Job may have been deleted since.
      const last = Math.max(Date.parse(stored?.lastScheduleTime ?? '') || 0, ...own.map(timeOf));
      const status = {
        active: active.map((job) => job.metadata.name),
        lastScheduleTime: last > 0 ? new Date(last).toISOString() : undefined,
      };
      await ctx.writeStatus(status);

      const beyond = (end: string, limit: number) => own.filter((job) => endOf(job) === end).slice(limit);
      for (const job of beyond('Complete', spec.successfulJobsHistoryLimit)) await remove(job);
      for (const job of beyond('Failed', spec.failedJobsHistoryLimit)) await remove(job);
      if (spec.suspend) return ready({ reason: 'Suspended', status });

      const [cron, now] = [cronOf(spec.schedule), ctx.clock.now()];
      const deadline = now - (spec.startingDeadlineSeconds ?? Infinity) * 1000;
      const missed = missedStarts(
        cron,
        Math.max(last || Date.parse(metadata.creationTimestamp ?? ''), deadline),
        now,
      );
      if (missed.length > mostMissed)
        return stalled('TooManyMissed', 'Over 100 starts were missed. Set spec.startingDeadlineSeconds.', {
          status,
        });

      const due = missed.at(-1);
      if (due !== undefined && !(spec.concurrencyPolicy === 'Forbid' && active.length > 0)) {
        if (spec.concurrencyPolicy === 'Replace') for (const job of active) await remove(job);
        const template = spec.jobTemplate;
        const annotations = { ...template.metadata?.annotations, [scheduledAt]: new Date(due).toISOString() };
        // The name follows from the time, so a repeated reconcile cannot start the Job twice.
        const name = `${metadata.name}-${due / 1000}`;
        await ctx.apply(Job, { metadata: { ...template.metadata, name, annotations }, spec: template.spec });
      }
      return ready({ status, after: nextAfter(cron, now) - now });
    },
  });
}

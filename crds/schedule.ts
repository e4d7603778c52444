import { Cron } from 'croner';

export interface Period {
  readonly schedule: string;
  readonly timeZone: string;
}

const crons = new Map<string, Cron>();

function cronOf({ schedule, timeZone }: Period): Cron {
  const key = `${timeZone} ${schedule}`;
  let cron = crons.get(key);
  if (!cron) {
    if (crons.size >= 1000) crons.clear();
    // Without a job croner starts no timer.
    crons.set(key, (cron = new Cron(schedule, { timezone: timeZone, mode: '5-part' })));
  }
  return cron;
}

/** The first time strictly after `after` at which the schedule fires. */
export function nextStart(period: Period, after: number): number {
  return cronOf(period).nextRun(new Date(after))?.getTime() ?? Infinity;
}

export function isSchedule(schedule: string): boolean {
  // croner would read a date as a schedule that fires once.
  if (!/^(@[a-z]+|\S+( +\S+){4})$/.test(schedule) || schedule.includes(':')) return false;
  try {
    return nextStart({ schedule, timeZone: 'UTC' }, Date.UTC(2020, 0)) < Infinity;
  } catch {
    return false;
  }
}

export function isTimeZone(timeZone: string): boolean {
  if (timeZone === 'UTC') return true;
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return /^[A-Za-z]/.test(timeZone);
  } catch {
    return false;
  }
}

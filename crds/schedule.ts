import { Cron } from 'croner';
import { z } from 'zod';

export interface Period {
  readonly schedule: string;
  readonly timeZone: string;
}

const names = (list: string): string[] => list.split(' ');
const fields = [
  { min: 0, max: 59, words: [] },
  { min: 0, max: 23, words: [] },
  { min: 1, max: 31, words: [] },
  { min: 1, max: 12, words: names('jan feb mar apr may jun jul aug sep oct nov dec') },
  { min: 0, max: 6, words: names('sun mon tue wed thu fri sat') },
];

/**
 * A field as a CronJob reads it, spelt out for croner, which reads some otherwise or not at all. There `5/30` runs to
 * the end of the range, and a day is unrestricted if any part of its list is a star with no step.
 */
function speltOut(field: string, { min, max, words }: (typeof fields)[number]): string {
  const numberOf = (text: string): number =>
    words.includes(text) ? words.indexOf(text) + min : /^\+?\d+$/.test(text) ? Number(text) : NaN;
  const values = new Set<number>();
  for (const part of field.toLowerCase().split(',').filter(Boolean)) {
    const [, first = '', last, every] = /^([^-/]+)(?:-([^-/]+))?(?:\/(\+?\d+))?$/.exec(part) ?? [];
    const step = Number(every ?? 1);
    const isStar = first === '*' || first === '?';
    if (isStar && step === 1) return '*';
    const from = isStar ? min : numberOf(first);
    const to = isStar ? max : last !== undefined ? numberOf(last) : every !== undefined ? max : from;
    // What a CronJob refuses, such as L for the last day, is left to croner.
    if (!(min <= from && from <= to && to <= max && step > 0)) return field;
    for (let value = from; value <= to; value += step) values.add(value);
  }
  return [...values].join(',') || field;
}

function patternOf(schedule: string): string {
  const given = schedule.trim().split(/\s+/);
  if (given.length !== fields.length) return schedule === '@midnight' ? '@daily' : schedule;
  return fields.map((field, index) => speltOut(given[index] ?? '', field)).join(' ');
}

/** Gives the first start after a time. */
type Starts = (after: number) => number;

const hour = 3_600_000;

/** A time that the clocks repeat counts twice only for a schedule that fires in every hour. */
function startsOf({ schedule, timeZone }: Period): Starts {
  const pattern = patternOf(schedule);
  // Without a job croner starts no timer.
  const cron = new Cron(pattern, { timezone: timeZone, mode: '5-part' });
  const hours = pattern.split(' ')[1];
  const isHourly = pattern === '@hourly' || hours === '*' || hours?.split(',').length === 24;
  const clock =
    isHourly || timeZone === 'UTC'
      ? undefined
      : new Intl.DateTimeFormat('en', { timeZone, timeStyle: 'short' });
  const isRepeat = (time: number): boolean =>
    clock !== undefined &&
    [0.5, 1, 2].some((back) => clock.format(time - back * hour) === clock.format(time));
  return function next(after): number {
    const start = cron.nextRun(new Date(after))?.getTime();
    return start === undefined ? Infinity : isRepeat(start) ? next(start) : start;
  };
}

const known = new Map<string, Starts>();

/** The first time strictly after `after` at which the schedule fires. */
export function nextStart(period: Period, after: number): number {
  const key = `${period.timeZone} ${period.schedule}`;
  let starts = known.get(key);
  if (!starts) {
    if (known.size >= 1000) known.clear();
    known.set(key, (starts = startsOf(period)));
  }
  return starts(after);
}

export function isSchedule(schedule: string): boolean {
  // croner would read a date as a schedule that fires once.
  if (!/^(@[a-z]+|\s*\S+(\s+\S+){4}\s*)$/.test(schedule) || schedule.includes(':')) return false;
  try {
    return nextStart({ schedule, timeZone: 'UTC' }, Date.UTC(2020, 0)) < Infinity;
  } catch {
    return false;
  }
}

function isTimeZone(timeZone: string): boolean {
  if (timeZone === 'UTC') return true;
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return /^[A-Za-z]/.test(timeZone);
  } catch {
    return false;
  }
}

export const schedule = z
  .string()
  .max(200)
  .refine(isSchedule, 'expected a five-field cron schedule that can fire, such as "0 22 * * 1-5", or @daily');

export const timeZone = z
  .string()
  .max(64)
  .refine(isTimeZone, 'expected an IANA time zone such as Europe/Berlin')
  .default('UTC')
  .describe('The time zone of `schedule`.');

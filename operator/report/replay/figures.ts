// How a replay's numbers are written. No locale has a say, so the same replay gives the same bytes everywhere.
import { count, grouped } from '../words.js';

export const whole = (number: number): string => grouped(number.toFixed(0));

/** With one decimal, unless that is 0. */
export const tenths = (number: number): string => grouped(number.toFixed(1).replace(/\.0$/, ''));

/** Writes dollars to one precision: with cents if any of these amounts, which are compared, is under $100. */
export function dollarsLike(amounts: readonly number[]): (amount: number) => string {
  const decimals = amounts.some((amount) => amount < 100) ? 2 : 0;
  return (amount) => `$${grouped(amount.toFixed(decimals))}`;
}

/** A share that is not nothing never reads as 0%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.0005) return '<0.1%';
  return `${share < 0.1 || (share > 0.99 && share < 1) ? tenths(100 * share) : whole(100 * share)}%`;
}

/** In the largest unit of which there are two: `7 days`, `24 hours`, `90 seconds`. */
export function period(seconds: number): string {
  const units = [
    [86_400, 'day'],
    [3600, 'hour'],
    [60, 'minute'],
  ] as const;
  const [length, unit] = units.find(([each]) => seconds >= 2 * each) ?? [1, 'second'];
  return count(Number((seconds / length).toFixed(1)), unit);
}

/** Time that pods spent pending, summed over the pods. */
export function waited(seconds: number): string {
  if (seconds < 120) return `${whole(seconds)} s`;
  return seconds < 7200 ? `${whole(seconds / 60)} min` : `${tenths(seconds / 3600)} h`;
}

/** `2026-12-01 00:00`, in UTC. */
export const utcMinute = (milliseconds: number): string =>
  new Date(milliseconds).toISOString().slice(0, 16).replace('T', ' ');

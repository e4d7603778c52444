const units = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
  ['ms', 1],
] as const;
const sizes: Readonly<Record<string, number>> = Object.fromEntries(units);

export const durationPattern = /^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$/;

/** Milliseconds in `90s`, `1h30m` or `30d`. `Never` is Infinity. */
export function parseDuration(text: string): number {
  if (text === 'Never') return Infinity;
  if (!durationPattern.test(text)) {
    throw new RangeError(
      `${JSON.stringify(text.slice(0, 64))} is not a duration; write one such as 30s, 5m or 1h30m`,
    );
  }
  let total = 0;
  for (const [, count, unit = ''] of text.matchAll(/([0-9.]+)(ms|[smhd])/g))
    total += Number(count) * (sizes[unit] ?? 0);
  return Math.round(total);
}

/** The two largest units, for people: `2h5m`. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds === Infinity) return 'Never';
  const first = units.findIndex(([, size]) => milliseconds >= size);
  const [unit, size] = units[first] ?? ['s', 1000];
  const next = size > 1000 ? units[first + 1] : undefined;
  const rest = next ? Math.floor((milliseconds % size) / next[1]) : 0;
  return `${Math.max(0, Math.floor(milliseconds / size))}${unit}${next && rest ? `${rest}${next[0]}` : ''}`;
}

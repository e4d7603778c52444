import type { Clock } from '../sdk/index.js';

/**
 * Gives the seconds since `start`, to a tenth, and never less than `least` or than it gave before. Time goes on when the
 * system's clock is set back, and also while the host sleeps, which stops the monotonic clock.
 */
export function stopwatch(
  clock: Pick<Clock, 'now' | 'monotonic'>,
  start: number,
  least: number,
): () => number {
  let offset = least * 1000 - clock.monotonic();
  return () => {
    const monotonic = clock.monotonic();
    offset = Math.max(offset, clock.now() - start - monotonic);
    return Math.max(least, Math.floor((monotonic + offset) / 100) / 10);
  };
}

import type { Clock, Logger } from '../sdk/index.js';

const quietMs = 60_000;

/** The caches' log as plain warnings, one a minute at most: in an outage, every watch fails again and again. */
export function warningLog(warn: (message: string) => void, clock: Pick<Clock, 'monotonic'>): Logger {
  let quietUntil = -Infinity;
  const report = ({ error }: { error?: string }, message: string): void => {
    if (clock.monotonic() < quietUntil) return;
    quietUntil = clock.monotonic() + quietMs;
    warn(error ? `${message}: ${error}` : message);
  };
  const ignore = (): void => undefined;
  const log: Logger = { debug: ignore, info: ignore, warn: report, error: report, child: () => log };
  return log;
}

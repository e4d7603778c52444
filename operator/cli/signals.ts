import { constants } from 'node:os';

/**
 * Fires when the user or the system asks the process to stop, with the exit code that a shell would
 * report as its reason. Asking again ends the process at once.
 */
export function stopSignal(): AbortSignal {
  const stopping = new AbortController();
  let askedAt = 0;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      const code = 128 + constants.signals[name];
      // Under npm one Ctrl-C arrives twice: from the terminal, and forwarded.
      if (stopping.signal.aborted && performance.now() - askedAt > 1000) process.exit(code);
      if (!stopping.signal.aborted) askedAt = performance.now();
      stopping.abort(code);
    });
  }
  return stopping.signal;
}

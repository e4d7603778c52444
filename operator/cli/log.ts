import { destination, pino } from 'pino';
import type { Logger } from '../sdk/index.js';

/** JSON lines to a file or a descriptor, written at once so that a crash loses none. */
export function createLog(level: string, dest: string | number): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino(
    { level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters },
    destination({ dest, sync: true }),
  );
}

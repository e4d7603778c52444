import { existsSync, readFileSync } from 'node:fs';

/** This process's highest RSS, in bytes. On Linux `maxRSS` is never less than the parent's RSS at the fork. */
export function peakMemory() {
  const status = '/proc/self/status';
  if (!existsSync(status)) return process.resourceUsage().maxRSS * 1024;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'))[1]) * 1024;
}

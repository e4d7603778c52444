import fs from 'node:fs';
import { execFileSync } from 'node:child_process';

/** The live processes in the given process groups. Zombies have ended, and wait only for init. */
export function survivors(groups: readonly number[]): string[] {
  return processTable()
    .filter(({ group, state }) => groups.includes(Number(group)) && !state.startsWith('Z'))
    .map(({ pid }) => pid);
}

/** Slim Linux images have no `ps`, and macOS has no /proc. */
function processTable() {
  if (process.platform !== 'linux') {
    const lines = execFileSync('ps', ['-A', '-o', 'pid=,pgid=,stat='], { encoding: 'utf8' })
      .trim()
      .split('\n');
    return lines
      .map((line) => line.trim().split(/\s+/))
      .map(([pid, group, state]) => ({ pid, group, state }));
  }
  return fs.readdirSync('/proc').flatMap((pid) => {
    try {
      const [state, , group] = fs
        .readFileSync(`/proc/${Number(pid)}/stat`, 'utf8')
        .split(') ')
        .at(-1)!
        .split(' ');
      return [{ pid, group, state }];
    } catch {
      return [];
    }
  });
}

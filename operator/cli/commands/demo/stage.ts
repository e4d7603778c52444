import { bold, cyan, dim, indent, type Line } from '../../../report/lines.js';
import { systemClock, type Client } from '../../../sdk/index.js';
import { print } from '../../output.js';
import type { Repo } from './repo.js';
import type { View } from './view.js';

/** What the scenes act on. */
export interface Stage {
  readonly client: Client;
  readonly repo: Repo;
  readonly view: View;
  readonly machines: 'simulated' | 'real';
  /** Fires on Ctrl-C, and when a part of the cluster fails. */
  readonly signal: AbortSignal;
}

export interface Scene {
  readonly title: string;
  play(stage: Stage): Promise<void>;
}

export function heading(number: number, title: string): void {
  print([[], [cyan(`${number}. `), bold(title)], []]);
}

export function say(...lines: readonly Line[]): void {
  print(indent(lines, 3));
}

/** A command that does what the demo is doing. */
export const command = (text: string): Line => [dim('$ '), bold(text)];

export const shortCommit = (id: string | undefined): string => id?.slice(0, 7) ?? '';

const patience = 180_000;

export async function until({ view, signal }: Stage, what: string, holds: () => boolean): Promise<void> {
  const deadline = systemClock.now() + patience;
  while (!holds()) {
    if (systemClock.now() > deadline)
      throw new Error([`Gave up waiting for ${what}.`, ...view.complaints()].join('\n'));
    await systemClock.sleep(100, signal);
  }
}

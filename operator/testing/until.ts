import { setTimeout as sleep } from 'node:timers/promises';

/** In real time. It bounds a hang, and is no measure of speed. */
const patience = 60_000;

export async function until(what: string, holds: () => Promise<boolean>): Promise<void> {
  const deadline = performance.now() + patience;
  for (let pause = 2; !(await holds()); pause = Math.min(2 * pause, 100)) {
    if (performance.now() > deadline) throw new Error(`Waited ${patience / 1000} s in vain until ${what}.`);
    await sleep(pause);
  }
}

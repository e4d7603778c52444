import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ControlPlane,
  type ControlPlaneOptions,
  startControlPlane,
} from '../../operator/sandbox/control-plane.js';
import { type Sandbox, type SandboxOptions, startSandbox } from '../../operator/sandbox/index.js';

/**
 * A control plane for the enclosing `describe`: `const plane = useControlPlane()`, then `plane().kubeconfig`
 * in a hook or a test. Leave out the scheduler and the controller manager where they are not needed.
 */
export function useControlPlane(options: Omit<ControlPlaneOptions, 'dir'> = {}): () => ControlPlane {
  return useInTempDir((dir) => startControlPlane({ ...options, dir }));
}

/** As `useControlPlane`, with our resources installed and simulated machines: `sandbox().client`. */
export function useSandbox(options: Omit<SandboxOptions, 'dir'> = {}): () => Sandbox {
  return useInTempDir((dir) => startSandbox({ ...options, dir }));
}

function useInTempDir<T extends { stop(): Promise<void> }>(start: (dir: string) => Promise<T>): () => T {
  let dir: string;
  let started: T | undefined;
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs the programs.
    dir = await mkdtemp(path.join(tmpdir(), 'poolwright-'));
    started = await start(dir);
  });
  after(async () => {
    await started?.stop();
    if (dir) await rm(dir, { recursive: true, force: true });
  });
  return () => {
    if (!started)
      throw new Error('The cluster starts in a before hook: use it in a later hook or in a test.');
    return started;
  };
}

/** Tries `check` until it neither throws nor returns false, and gives its result. Fails with its last error. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = 30_000, interval = 100 } = {},
): Promise<T> {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      const result = await check();
      if (result === false) throw new Error(`Still false after ${timeout} ms: ${check.toString()}`);
      return result;
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await sleep(interval);
  }
}

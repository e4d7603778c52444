import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from '../../operator/sdk/index.js';

/** Runs a stand-in controller a few times a second. The function that it gives stops it, and throws what it got wrong. */
export function inRounds(round: () => Promise<void>) {
  let isStopped = false;
  const running = (async () => {
    for (; !isStopped; await sleep(300))
      await round().catch((error) => {
        if (!(error instanceof ApiError && [404, 409].includes(error.code))) throw error;
      });
  })();
  running.catch((error) => console.error('A stand-in failed:', error));
  return () => ((isStopped = true), running);
}

export const isPaused = (cluster) => cluster?.spec?.paused === true;

export function setFinalizer(client, kind, object, name: string, isHeld: boolean) {
  const { finalizers = [], resourceVersion } = object.metadata;
  if (finalizers.includes(name) === isHeld) return object;
  const metadata = { finalizers: isHeld ? [...finalizers, name] : finalizers.filter((it) => it !== name) };
  return client.patch(kind, object, { metadata }, { resourceVersion });
}

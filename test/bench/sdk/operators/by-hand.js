// What the peers leave to their user: a work queue, and a reconcile that makes the same two writes as the SDK's.
import { setTimeout } from 'node:timers';
import { namespace } from './probe.js';
import { concurrency } from './settings.js';

export const pageKind = { group: 'example.com', version: 'v1', kind: 'Page', plural: 'pages' };

export const ownerOf = ({ metadata }) =>
  metadata.ownerReferences?.find(({ kind, controller }) => controller && kind === 'Page')?.name;

/** `pages` and `configMaps` look an object up by name in the library's cache. */
export function pageController({ pages, configMaps, applyConfigMap, patchStatus }) {
  return workQueue(async (name) => {
    const page = pages(name);
    if (!page) return;
    const { uid, generation } = page.metadata;
    const child = configMaps(name);
    if (child?.data?.text !== page.spec.text || child.metadata.ownerReferences?.[0].uid !== uid) {
      const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Page', name, uid, controller: true }];
      const metadata = { name, namespace, ownerReferences };
      await applyConfigMap({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { text: page.spec.text } });
    }
    if (page.status?.observedGeneration === generation) return;
    const condition = {
      type: 'Ready',
      status: 'True',
      reason: 'Reconciled',
      message: '',
      lastTransitionTime:
        page.status?.conditions?.[0].lastTransitionTime ?? new Date().toISOString().replace(/\.\d+/, ''),
      observedGeneration: generation,
    };
    await patchStatus(name, { observedGeneration: generation, conditions: [condition] });
  });
}

/** A key waits once, runs on one worker at a time, and is tried again a second after a failure. */
function workQueue(work) {
  const [waiting, running] = [new Set(), new Set()];
  let started = false;
  const add = (key) => {
    if (key) waiting.add(key);
    dispatch();
  };
  const dispatch = () => {
    for (const key of waiting) {
      if (!started || running.size === concurrency) return;
      if (running.has(key)) continue;
      waiting.delete(key);
      running.add(key);
      work(key)
        .catch(() => setTimeout(add, 1000, key))
        .finally(() => {
          running.delete(key);
          dispatch();
        });
    }
  };
  const start = () => {
    started = true;
    dispatch();
  };
  return { add, start };
}

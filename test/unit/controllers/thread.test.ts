import assert from 'node:assert/strict';
import { Worker } from 'node:worker_threads';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { cronSchedule } from '../../../operator/controllers/shared/jobs.js';
import { localPlanner } from '../../../operator/controllers/planning/planner.js';
import { threadPlanner } from '../../../operator/controllers/planning/thread.js';
import { pool, template } from '../../support/objects/index.js';

// A thread does not inherit the loader that runs TypeScript.
const entry = new URL('../../../operator/controllers/planning/worker.ts', import.meta.url).href;
const startWorker = () =>
  new Worker(`import('tsx/esm/api').then(({ register }) => (register(), import(${JSON.stringify(entry)})))`, {
    eval: true,
  });

const objects = [
  template('t'),
  ...Array.from({ length: 2500 }, (_, i) => ({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: `n${i}` },
  })),
  pool('p', { templateRef: { name: 't' } }),
  { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'odd' }, spec: {} },
];
const request = {
  deltas: objects.map((object) => ({ object, gone: false })),
  catalog: localCatalog,
  now: 1000,
  watchedSince: 0,
  mode: 'operate',
};
const { signal } = new AbortController();

describe('the planning thread', () => {
  it('answers as this thread does, passes over an object that it cannot read, and fails once it has ended', async () => {
    const worker = startWorker();
    const planner = threadPlanner(worker);
    try {
      const answer = await planner.plan(request, signal);
      assert.deepEqual(answer, await localPlanner().plan(request, signal));
      assert.deepEqual(
        [answer.step.pools.map(({ name }) => name), answer.unread.map(({ object }) => object)],
        [['p'], ['Pod odd']],
      );
      await worker.terminate();
      await assert.rejects(planner.plan(request, signal), /planning thread ended/);
    } finally {
      await planner.close();
    }
  });

  it('fails the question that it crashes on', async () => {
    const crashing =
      "require('node:worker_threads').parentPort.on('message', () => { throw new Error('Crashed.'); })";
    const planner = threadPlanner(new Worker(crashing, { eval: true }));
    await assert.rejects(planner.plan({ ...request, deltas: [] }, signal), /Crashed/);
    await planner.close();
  });
});

describe('the timetable', () => {
  it('ticks on node-cron', async () => {
    const schedule = cronSchedule({ debug() {} } as never);
    const ends = [];
    const first = await new Promise((resolve) => {
      for (const job of ['machines', 'sweep', 'images', 'catalog'] as const)
        ends.push(schedule(job, () => job === 'machines' && resolve(job)));
    });
    for (const end of ends) end();
    assert.equal(first, 'machines');
  });
});

// The built operator at Kubernetes' own limits, 5,000 nodes and 150,000 pods, on a stand-in for the API server.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NodeClaim, resources } from '../../../dist/crds/index.js';
import { Event, Lease } from '../../../dist/operator/sdk/index.js';
import { eventually } from '../../support/control-plane.js';
import { mebibytes, printTable, quantile, seconds, verdict } from '../measure.js';
import { safeLeaseGapMs } from '../scale/figures.js';
import { startOperator } from '../scale/operator-process.js';
import { Activity } from './activity.js';
import { ApiServer, collectionOf } from './api-server.js';
import { copiesOf, podsPerNode, pools, takeSample } from './sample.js';

const nodes = 5000;
const minute = 60_000;

async function measure(operator, { server, activity, startedAt }) {
  const renewals = [];
  server.on(collectionOf(Lease), () => renewals.push(performance.now()));
  let claimWrites = 0;
  server.on(collectionOf(NodeClaim), () => claimWrites++);
  const passes = async () => (await operator.scrape())('poolwright_planning_duration_seconds_count');
  const rows = [];
  let last = { at: startedAt, cpu: 0, passes: 0 };
  async function phase(name, work) {
    await operator.during(work());
    const now = { at: performance.now(), passes: await passes(), ...(await operator.ask('usage')) };
    const share = (100 * (now.cpu - last.cpu)) / (now.at - last.at);
    rows.push({
      phase: name,
      s: seconds(now.at - last.at),
      passes: now.passes - last.passes,
      'share of a core': `${share.toFixed(1)}%`,
      'RSS at its end, MiB': mebibytes(now.rss),
      'peak so far, MiB': mebibytes(now.peak),
    });
    last = now;
    return share;
  }

  await phase('from its start to its first step', () =>
    eventually(async () => (await passes()) > 0, { timeout: 600_000, interval: 1000 }),
  );
  await phase('the minute after', () => sleep(minute));
  const idle = await phase('idle', () => sleep(3 * minute));
  const current = async () => (await operator.scrape())('poolwright_pool_updated_nodes');
  assert.deepEqual(
    [await current(), claimWrites],
    [nodes, 0],
    'The fleet is not whole, current and at rest.',
  );
  await phase('busy', async () => {
    const ends = [activity.replacePods(10), activity.addPods(1)];
    await sleep(2 * minute);
    for (const end of ends) end();
    await eventually(() => activity.unbound === 0, { timeout: 60_000 });
  });
  renewals.push(performance.now());
  const heaps = await operator.ask('heaps');

  const wait = quantile(activity.waits, 0.99);
  const gap = Math.max(...renewals.slice(1).map((at, n) => at - renewals[n]));
  printTable(`The operator among ${nodes} nodes and ${nodes * podsPerNode} pods`, rows);
  printTable('Its targets', [
    {
      'peak RSS, MiB': `${mebibytes(last.peak)}, 1024 ${verdict(last.peak < 2 ** 30)}`,
      'live heaps, main, planning, MiB': `${mebibytes(heaps.main)}, ${mebibytes(heaps.planning)}`,
      [`refusal to claim for ${activity.waits.length} pods, median, p99, s`]: `${seconds(quantile(activity.waits, 0.5))}, ${seconds(wait)}, 5 ${verdict(wait <= 5000)}`,
      'idle share of a core': `${idle.toFixed(1)}%, 5% ${verdict(idle < 5)}`,
      'longest gap between renewals, s': `${seconds(gap)}, ${safeLeaseGapMs / 1000} ${verdict(gap < safeLeaseGapMs)}`,
    },
  ]);
}

export async function limits({ nodeFlags }) {
  const sample = await takeSample();
  const server = new ApiServer([...sample.keys(), ...resources, Lease, Event]);
  const activity = new Activity(server);
  for (const [collection, object] of copiesOf(sample, nodes / pools.length)) server.put(collection, object);
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  const { kubeconfig, close } = await server.listen(dir);
  const endReports = activity.report();
  let operator;
  try {
    const startedAt = performance.now();
    operator = await startOperator(kubeconfig, nodeFlags);
    await measure(operator, { server, activity, startedAt });
  } finally {
    endReports();
    await operator?.stop();
    close();
    rmSync(dir, { recursive: true, force: true });
  }
}

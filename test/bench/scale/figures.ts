// What one phase of a run cost the operator, and how phases compare.
import { loadavg } from 'node:os';
import { mean, mebibytes, printTable, quantile, seconds, verdict } from '../measure.js';

/** A leader gives up after 10 s without a renewal. Half of that leaves time for one request to hang. */
export const safeLeaseGapMs = 5000;
const memoryTarget = 400 * 2 ** 20;
/** How far the cost of a node may rise with size, and still count as linear. */
const linearWithin = 1.1;

export async function measurePhase({ operator, witness }, work) {
  const read = async () => ({ metric: await operator.scrape(), ...(await operator.ask('usage')) });
  const before = await read();
  witness.take();
  const start = performance.now();
  const loads = [loadavg()[0]];
  const sampling = setInterval(() => loads.push(loadavg()[0]), 5000);
  await work().finally(() => clearInterval(sampling));
  const [time, after] = [performance.now() - start, await read()];
  const rise = (name) => after.metric(name) - before.metric(name);
  const sent = (purpose) => after.requests[purpose] - before.requests[purpose];
  return {
    ...witness.take(),
    time,
    load: mean(loads),
    cpu: after.cpu - before.cpu,
    requests: rise('rest_client_requests_total') - sent('cloud'),
    upkeep: sent('lease') + sent('watch'),
    cloudRequests: sent('cloud'),
    passes: rise('poolwright_planning_duration_seconds_count'),
    delay: 1000 * after.metric('nodejs_eventloop_lag_p99_seconds'),
    longestDelay: 1000 * after.metric('nodejs_eventloop_lag_max_seconds'),
    peak: after.peak,
  };
}

const perNode = (count, { launched }) => (count / launched).toFixed(1);
const measures = {
  'time, s': ({ time }) => seconds(time),
  'load average': ({ load }) => load.toFixed(1),
  'nodes launched, removed': ({ launched, removed }) => `${launched}, ${removed}`,
  'pods refused, named in a claim': ({ refused, waits }) => `${refused}, ${waits.length}`,
  'refusal to claim, median, p99, s': ({ waits }) =>
    [0.5, 0.99].map((share) => seconds(quantile(waits, share))).join(', '),
  "the operator's requests for each launch": (it) => perNode(it.requests, it),
  'of those, for the lease and watches': (it) => perNode(it.upkeep, it),
  "the local cloud's requests for each launch": (it) => perNode(it.cloudRequests, it),
  'CPU, s': ({ cpu }) => seconds(cpu),
  'planning passes': ({ passes }) => passes,
  'event-loop delay, p99, longest, ms': ({ delay, longestDelay }) =>
    [delay, longestDelay].map(Math.round).join(', '),
  'peak RSS, MiB': ({ peak }) =>
    `${mebibytes(peak)}, ${mebibytes(memoryTarget)} ${verdict(peak < memoryTarget)}`,
  'longest gap between renewals, s': ({ leaseGaps }) => {
    const gap = quantile(leaseGaps, 1);
    return `${seconds(gap)}, ${safeLeaseGapMs / 1000} ${verdict(gap < safeLeaseGapMs)}`;
  },
  'claims, machines and nodes, matched': ({ matched }) => matched,
};

/** A column for each phase. */
export function printPhases(title, phases) {
  const cells = (read) => Object.entries(phases).map(([name, phase]) => [name, read(phase)]);
  printTable(
    title,
    Object.entries(measures).map(([measure, read]) => ({ measure, ...Object.fromEntries(cells(read)) })),
  );
}

export function printGrowth(small, large) {
  const size = large.launched / small.launched;
  const growth = (key) =>
    `${(large[key] / small[key]).toFixed(1)} ${verdict(large[key] / small[key] <= size * linearWithin)}`;
  printTable('Growth of a scale-up, which is to be linear', [
    { nodes: size.toFixed(1), requests: growth('requests'), CPU: growth('cpu') },
  ]);
}

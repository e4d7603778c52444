import { mebibytes, printTable, seconds, verdict } from '../measure.js';
import { eventually, inArena } from './arena.js';
import { concurrency } from './operators/settings.js';

async function race(arena, contestant, count) {
  await arena.addNamespace('pages', count);
  const [start, serverBefore] = [performance.now(), arena.serverCpu()];
  const operator = arena.launch(contestant, 'pages');
  // Each works in the order of the listing, so these end last. The listing below proves that none was left.
  for (let n = Math.max(0, count - 2 * concurrency); n < count; n++) await arena.ready(operator, n);
  let time;
  const isDone = async () => {
    time = performance.now() - start;
    return (await arena.undone('pages')) === 0;
  };
  const server = arena.serverCpu() - serverBefore;
  if (!(await operator.during(eventually(isDone, { every: 0, within: 60_000 }))))
    throw new Error(`The operator on ${contestant.name} did not converge.`);
  return { name: contestant.name, time, server, ...(await operator.report()) };
}

/** From the start of the process until each Page has its ConfigMap and its status. Each gets a new cluster. */
export async function converge({ scale, contestants }) {
  const count = Math.ceil(5000 * scale);
  const results = [];
  // Those that reuse connections are closer than the noise, so they take turns three times, and the shortest counts.
  for (let round = 0; round < 3; round++)
    for (const [index, contestant] of contestants.entries()) {
      if (round > 0 && index > 0 && contestant.name !== 'client-node-keep-alive') continue;
      const result = await inArena((arena) => race(arena, contestant, count));
      console.error(`${contestant.name} converged in ${seconds(result.time)} s.`);
      if (!(results[index]?.time < result.time)) results[index] = result;
    }
  const [ours] = results;
  printTable(
    `Converging on ${count} objects`,
    results.map((result) => ({
      operator: result.name,
      'time, s': seconds(result.time),
      'own CPU, s': seconds(result.cpu),
      "server's CPU, s": result.server,
      requests: result.requests,
      'peak memory, MiB': mebibytes(result.peak),
      'time over ours': (result.time / ours.time).toFixed(2),
      // A client that opens a connection for each request is no yardstick.
      target: result.name === 'client-node-keep-alive' ? `1 ${verdict(result.time >= ours.time)}` : '',
    })),
  );
}

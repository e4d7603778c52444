import { ConfigMap } from '../../../dist/operator/sdk/index.js';
import { mean, printTable, seconds, verdict } from '../measure.js';
import { eventually, inArena, pageName, times } from './arena.js';
import { Page } from './operators/page.js';

const restarts = 5;

/** From the moment the new server is ready until an edit made at that moment has been served. */
async function recoveryTimes(arena, operators, round) {
  await arena.plane.restart('kube-apiserver');
  const start = performance.now();
  return Promise.all(
    operators.map(async (operator) => {
      await arena.editPage(operator.namespace, 0, `restart ${round}`);
      await arena.ready(operator, 0);
      return performance.now() - start;
    }),
  );
}

/** Five kinds of change, each to a tenth of the Pages. Returns what an operator must then hear of each uid. */
async function churn(arena, namespace, count) {
  const { client } = arena;
  const news = new Map();
  const stored = ({ metadata }) => news.set(metadata.uid, metadata.generation);
  const remove = async (n) => {
    const page = await client.get(Page, pageName(n), namespace);
    await client.delete(Page, page);
    news.set(page.metadata.uid, 'deleted');
  };
  const removeChild = (n) => client.delete(ConfigMap, { metadata: { name: pageName(n), namespace } });
  const changes = [
    async (n) => stored(await arena.editPage(namespace, n, 'edited')),
    async (n) => stored(await arena.addPage(namespace, count + n)),
    remove,
    async (n) => (await remove(n), stored(await arena.addPage(namespace, n, 'reused'))),
    removeChild,
  ];
  await times(count / 2, (n) => changes[n % changes.length](n));
  return news;
}

/** The operators are suspended meanwhile, so that every change falls in the gap of every watch. */
async function missedEvents(arena, operators, count) {
  for (const operator of operators) operator.signal('SIGSTOP');
  await arena.plane.restart('kube-apiserver');
  const news = await Promise.all(operators.map(({ namespace }) => churn(arena, namespace, count)));
  // A new server has no history to replay, so a watch cannot be resumed.
  await arena.plane.restart('kube-apiserver');
  // Its garbage collector deletes the children of deleted Pages.
  await arena.plane.resume('kube-controller-manager');
  for (const operator of operators) operator.signal('SIGCONT');
  return Promise.all(
    operators.map(async (operator, at) => {
      await settled(arena, operator);
      const { heard } = await operator.report();
      const missed = [...news[at]].filter(([uid, last]) => heard[uid] !== last).length;
      return { events: news[at].size, missed, undone: await arena.undone(operator.namespace) };
    }),
  );
}

const settled = (arena, { namespace, during }) =>
  during(eventually(async () => (await arena.undone(namespace)) === 0, { every: 1000, within: 60_000 }));

/** All run at once, each in its own namespace, and so meet the same outages. */
export async function restart({ scale, contestants }) {
  const count = 10 * Math.ceil(50 * scale);
  const rows = await inArena(async (arena) => {
    const operators = [];
    for (const contestant of contestants) {
      await arena.addNamespace(contestant.name, count);
      operators.push(arena.launch(contestant, contestant.name));
      if (!(await settled(arena, operators.at(-1))))
        throw new Error(`The operator on ${contestant.name} did not converge.`);
    }
    const rounds = [];
    for (let round = 0; round < restarts; round++) rounds.push(await recoveryTimes(arena, operators, round));
    return (await missedEvents(arena, operators, count)).map(({ events, missed, undone }, at) => ({
      operator: operators[at].name,
      'mean recovery, s': seconds(mean(rounds.map((round) => round[at]))),
      'worst, s': seconds(Math.max(...rounds.map((round) => round[at]))),
      'events missed': `${missed} of ${events}`,
      'objects left wrong': undone,
      target: at === 0 ? `0 ${verdict(missed + undone === 0)}` : '',
    }));
  });
  printTable(`Recovering from ${restarts} restarts of the API server, with ${count} objects`, rows);
}

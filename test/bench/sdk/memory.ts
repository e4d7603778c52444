import { ConfigMap } from '../../../dist/operator/sdk/index.js';
import { mebibytes, printTable, seconds, verdict } from '../measure.js';
import { inArena, textOf, times } from './arena.js';

/** As a chart would make it: about 1.3 KB of JSON with its managedFields, and 400 bytes of data of its own. */
function configMap(n) {
  const release = `release-${Math.floor(n / 10)}`;
  const labels = {
    'app.kubernetes.io/name': `application-${n % 200}`,
    'app.kubernetes.io/instance': release,
    'app.kubernetes.io/managed-by': 'Helm',
  };
  const annotations = { 'meta.helm.sh/release-name': release, 'meta.helm.sh/release-namespace': 'crowded' };
  return {
    metadata: { name: `settings-${n}`, namespace: 'crowded', labels, annotations },
    data: { 'settings.yaml': textOf(`settings ${n}`, 300), 'extra.yaml': textOf(`extra ${n}`, 100) },
  };
}

/** The operator caches every ConfigMap of its namespace. It is measured once it has served one Page among them. */
export async function memory({ scale, contestants }) {
  const count = Math.ceil(50_000 * scale);
  const results = [];
  await inArena(async (arena) => {
    await arena.addNamespace('crowded', 1);
    await times(count, (n) => arena.client.create(ConfigMap, configMap(n)));
    for (const contestant of contestants) {
      await arena.editPage('crowded', 0, contestant.name);
      const start = performance.now();
      const operator = arena.launch(contestant, 'crowded');
      await arena.ready(operator, 0);
      const result = { name: contestant.name, time: performance.now() - start, ...(await operator.report()) };
      await operator.stop();
      if (result.configMaps < count)
        throw new Error(
          `The operator on ${contestant.name} cached ${result.configMaps} of ${count} objects.`,
        );
      results.push(result);
    }
  });
  const [ours] = results;
  printTable(
    `Caching ${count} objects`,
    results.map((result) => ({
      operator: result.name,
      'peak memory, MiB': mebibytes(result.peak),
      'live heap, MiB': mebibytes(result.heap),
      'time to start, s': seconds(result.time),
      'own CPU, s': seconds(result.cpu),
      requests: result.requests,
      'ours over its peak': (ours.peak / result.peak).toFixed(2),
      target: result === ours ? '' : `0.5 ${verdict(ours.peak <= result.peak / 2)}`,
    })),
  );
}

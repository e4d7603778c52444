import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { servicesAndBatch } from '../support/workloads/mixes.js';
import { afterPlan, bound, nodeOf, now, only, pendingPod, pool, template } from '../support/objects/index.js';
import { random } from '../support/workloads/random.js';
import { fastest, heldBy, mebibytes, printTable, verdict } from './measure.js';
import { Cluster, forecast, plan } from './product.js';

export function tenfold({ catalog }) {
  const mixes = {
    'services and batch': 'servicesAndBatch',
    "Karpenter's mix": 'topologyMix',
    'every pod its own class': 'allDifferent',
  };
  const script = fileURLToPath(new URL('one-size.ts', import.meta.url));
  const rows = Object.entries(mixes).map(([name, mix]) => {
    const [small, large] = [5000, 50_000].map((count) =>
      JSON.parse(
        execFileSync(process.execPath, [...process.execArgv, script, mix, `${count}`], {
          input: JSON.stringify(catalog),
        }),
      ),
    );
    const [time, memory] = [large.time / small.time, large.bytes / small.bytes];
    return {
      workload: name,
      'ms, 5,000 → 50,000': `${Math.round(small.time)} → ${Math.round(large.time)}`,
      time: time.toFixed(1),
      MiB: `${mebibytes(small.bytes)} → ${mebibytes(large.bytes)}`,
      memory: memory.toFixed(1),
      target: `12 ${verdict(time <= 12 && memory <= 12)}`,
    };
  });
  printTable('Ten times the pods', rows);
}

/** Equal nodes that are nearly full, thirty pods on each, from workloads of fifty replicas. */
function runningCluster(catalog, nodes) {
  const fixed = [template(), pool('general', { requirements: [only('poolwright.dev/instance-cpu', '16')] })];
  const sample = [...fixed, pendingPod('sample', { cpu: '15000m', memory: '24000Mi' })];
  const [launch] = forecast({ cluster: Cluster.of(sample), catalog, now }).launch;
  const { pick } = random(1);
  const objects = [...fixed];
  for (let n = 0; n < nodes; n++) {
    const name = `node-${n}`;
    objects.push(nodeOf({ ...launch, name, labels: { ...launch.labels, 'kubernetes.io/hostname': name } }));
    for (let p = 0; p < 30; p++)
      objects.push(
        bound(
          pendingPod(`app${p}x${Math.floor(n / 50)}-${n}`, {
            cpu: `${225 + (p % 5) * 135}m`,
            memory: `${pick([256, 512, 1024])}Mi`,
          }),
          name,
        ),
      );
  }
  return objects;
}

export function incremental({ catalog }) {
  const objects = runningCluster(catalog, 5000);
  const fresh = servicesAndBatch(100, 3);
  const { bytes, result: cluster } = heldBy(() => Cluster.of(JSON.parse(JSON.stringify(objects))));
  const rebuild = fastest(3, () => plan({ cluster: Cluster.of([...objects, ...fresh]), catalog, now })).time;
  const arrive = () => {
    for (const object of fresh) cluster.set(object);
    return plan({ cluster, catalog, now });
  };
  const pass = fastest(10, arrive, () => fresh.forEach((object) => cluster.delete(object)));
  if (pass.result.placements.length < fresh.length) throw new Error('Some pods were not placed');
  const share = (100 * pass.time) / rebuild;
  printTable('100 new pods among 5,000 nodes and 150,000 pods', [
    {
      'one pass, ms': Math.round(pass.time),
      'rebuild and pass, ms': Math.round(rebuild),
      share: `${share.toFixed(1)}%`,
      'cache, MiB': mebibytes(bytes),
      target: `5% ${verdict(share < 5)}, 1 GiB ${verdict(bytes < 2 ** 30)}`,
    },
  ]);
}

export function roll({ catalog }) {
  const proposal = { templates: [template('default', { disks: [{ size: '30Gi' }] })], pools: [pool()] };
  const rows = [250, 500, 1000, 2000].map((nodes) => {
    const objects = runningCluster(catalog, nodes);
    const { time, result } = fastest(
      2,
      (cluster) => forecast({ cluster, catalog, now }, proposal),
      () => Cluster.of(objects),
    );
    if (afterPlan(objects, result).some(({ metadata }) => metadata.name.startsWith('node-')))
      throw new Error('The roll left a node');
    return {
      nodes,
      pods: nodes * 30,
      waves: result.remove.at(-1).wave,
      ms: Math.round(time),
      'ms a node': (time / nodes).toFixed(2),
    };
  });
  printTable('Forecasting a whole roll', rows);
}

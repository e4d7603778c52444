// What device claims add to planning, beside the same pods with an extended resource.
import * as o from '../support/objects/index.js';
import { fastest, printTable, verdict } from './measure.js';
import { Cluster, plan } from './product.js';

export function devices({ catalog, scale }) {
  const count = Math.ceil(1000 * scale);
  const podsWith = (optionsFor) =>
    Array.from({ length: count }, (_, index) => {
      const [workload, gpus] = [index % 20, 2 ** (index % 2)];
      const { requests, ...spec } = optionsFor(gpus);
      const resources = { requests: { cpu: 1 + (workload % 5), memory: `${4 + workload}Gi`, ...requests } };
      return o.pendingPod(`train${workload}-${index}`, { containers: [{ name: 'app', resources }], ...spec });
    });
  const templates = [1, 2].map((gpus) =>
    o.claimTemplate(`gpus-${gpus}`, [o.wants(gpus, `device.attributes['${o.gpuDriver}'].type == 'gpu'`)]),
  );
  const ways = {
    'an extended resource': podsWith((gpus) => ({ requests: { 'nvidia.com/gpu': gpus } })),
    claims: [o.deviceClass(), ...templates, ...podsWith((gpus) => o.claimingFrom(`gpus-${gpus}`))],
  };
  let base;
  const rows = Object.entries(ways).map(([way, objects]) => {
    const { time, result } = fastest(
      5,
      (cluster) => plan({ cluster, catalog, now: o.now }),
      () => Cluster.of([o.template(), o.pool(), ...objects]),
    );
    if (result.placements.length < count)
      throw new Error(`Only ${result.placements.length} of ${count} pods were placed`);
    const target = base ? `5 ${verdict(time <= 5 * base)}` : '';
    base ??= time;
    const cost = result.launch.reduce((sum, { price }) => sum + price, 0).toFixed(2);
    return {
      'GPUs as': way,
      ms: Math.round(time),
      nodes: result.launch.length,
      cost,
      ratio: (time / base).toFixed(2),
      target,
    };
  });
  printTable(`Planning ${count} pods with GPUs`, rows);
}

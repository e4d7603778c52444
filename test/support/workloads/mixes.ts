import { daemonSet, pendingPod, pendingPods } from '../objects/index.js';
import { random } from './random.js';

export const daemonSets = [
  ['network', '50m', '64Mi'],
  ['logs', '100m', '200Mi'],
  ['metrics', '50m', '100Mi'],
].map(([name, cpu, memory]) =>
  daemonSet(name, { metadata: { labels: { daemon: name } }, ...pendingPod(name, { cpu, memory }).spec }),
);

/** Services of a few small replicas, and batch jobs of many large pods: `batch` is the share of workloads that are jobs. */
export function servicesAndBatch(count, seed, batch = 0.15) {
  const { next, int, pick } = random(seed);
  const pods = [];
  for (let workload = 0; pods.length < count; workload++) {
    const isBatch = next() < batch;
    const cpu = isBatch
      ? pick([1000, 2000, 3000, 4000, 7000])
      : pick([50, 100, 200, 250, 500, 750, 1000, 1500, 2000]);
    const memory = Math.round(cpu * 1.024 * pick(isBatch ? [1, 2, 4, 8] : [1, 2, 2, 4, 4, 8]));
    const size = Math.min(count - pods.length, Math.ceil(count / 6), isBatch ? int(10, 60) : int(2, 20));
    pods.push(
      ...pendingPods(`${isBatch ? 'job' : 'service'}${workload}`, size, {
        cpu: `${cpu}m`,
        memory: `${memory}Mi`,
      }),
    );
  }
  return pods;
}

/** No two pods have the same size or the same constraints. */
export function allDifferent(count, seed) {
  const { int } = random(seed);
  return Array.from({ length: count }, (_, index) =>
    pendingPod(`lone${index}`, {
      cpu: `${int(50, 3000)}m`,
      memory: `${int(64, 8000)}Mi`,
      tolerations: [{ key: `own-${seed}-${index}`, operator: 'Exists' }],
    }),
  );
}

const zone = 'topology.kubernetes.io/zone';
const hostname = 'kubernetes.io/hostname';

/** The mix of Karpenter's scheduling benchmark: a fifth each of plain, zone spread, hostname spread, zone affinity and hostname anti-affinity. */
export function topologyMix(count, seed = 42) {
  const { pick } = random(seed);
  const labelled = (key) => ({ [key]: pick([...'abcdefg']) });
  const spread = (topologyKey) => () => ({
    labels: labelled('group'),
    topologySpreadConstraints: [
      {
        topologyKey,
        maxSkew: 1,
        whenUnsatisfiable: 'DoNotSchedule',
        labelSelector: { matchLabels: labelled('group') },
      },
    ],
  });
  const towards = (rule, topologyKey, labels) => ({
    labels,
    affinity: {
      [rule]: {
        requiredDuringSchedulingIgnoredDuringExecution: [
          { topologyKey, labelSelector: { matchLabels: labels } },
        ],
      },
    },
  });
  const kinds = [
    () => ({ labels: labelled('group') }),
    spread(zone),
    spread(hostname),
    () => towards('podAffinity', zone, labelled('flock')),
    () => towards('podAntiAffinity', hostname, { app: 'apart' }),
  ];
  return Array.from({ length: count }, (_, index) =>
    pendingPod(`mix-${index}`, {
      cpu: `${pick([100, 250, 500, 1000, 1500])}m`,
      memory: `${pick([100, 256, 512, 1024, 2048, 4096])}Mi`,
      ...kinds[index % 5](),
    }),
  );
}

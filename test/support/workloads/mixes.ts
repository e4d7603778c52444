import { daemonSet, pod, replicas } from './objects.js';
import { random } from './random.js';

export const daemonSets = [
  daemonSet('network', 50, 64),
  daemonSet('logs', 100, 200),
  daemonSet('metrics', 50, 100),
];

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
    pods.push(...replicas(size, `${isBatch ? 'job' : 'service'}${workload}`, cpu, memory));
  }
  return pods;
}

/** No two pods have the same size or the same constraints. */
export function allDifferent(count, seed) {
  const { int } = random(seed);
  return Array.from({ length: count }, (_, index) =>
    pod(`lone${index}`, int(50, 3000), int(64, 8000), {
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
    pod(
      `mix-${index}`,
      pick([100, 250, 500, 1000, 1500]),
      pick([100, 256, 512, 1024, 2048, 4096]),
      kinds[index % 5](),
    ),
  );
}

import { random } from './random.js';

const catalogOf = (name, instanceTypes) => ({
  apiVersion: 'poolwright.dev/v1',
  kind: 'Catalog',
  metadata: { name },
  instanceTypes,
});

/** Invented families in the usual proportions and sizes, with uneven prices. */
export function generatedCatalog(generations = 12) {
  const { next } = random(7);
  const types = [];
  for (const [category, perCore] of [
    ['c', 2],
    ['m', 4],
    ['r', 8],
  ]) {
    for (let generation = 1; generation <= generations; generation++) {
      const rate = (0.03 + 0.004 * perCore) * (0.9 + 0.4 * next());
      for (const cores of [2, 4, 8, 16, 32, 48, 64, 96]) {
        const pods = cores < 4 ? 29 : cores < 16 ? 58 : cores < 64 ? 234 : 737;
        const price = Number((rate * cores).toFixed(5));
        types.push({
          name: `${category}${generation}.x${cores}`,
          labels: {
            'kubernetes.io/arch': 'amd64',
            'poolwright.dev/instance-category': category,
            'poolwright.dev/instance-cpu': `${cores}`,
          },
          capacity: { cpu: cores, memory: `${Math.floor(cores * perCore * 1024 * 0.925)}Mi`, pods },
          overhead: { cpu: `${70 + cores * 2}m`, memory: `${355 + 11 * pods}Mi` },
          volumeLimits: { 'ebs.csi.aws.com': 26 },
          offerings: ['zone-a', 'zone-b', 'zone-c'].flatMap((zone) => [
            { zone, capacityType: 'on-demand', price },
            { zone, capacityType: 'spot', price: Number((price * (0.28 + 0.2 * next())).toFixed(5)) },
          ]),
        });
      }
    }
  }
  return catalogOf('generated', types);
}

/** The shapes and prices of Karpenter's scheduling benchmark: type n has n CPUs, 2n GiB and 10n pod slots. */
export function linearCatalog() {
  const types = Array.from({ length: 400 }, (_, index) => {
    const n = index + 1;
    const price = 0.1 * n + (0.1 * 2 * n * 2 ** 30) / 1e9;
    return {
      name: `linear-${n}`,
      labels: { 'kubernetes.io/arch': 'amd64' },
      capacity: { cpu: n, memory: `${2 * n}Gi`, pods: 10 * n },
      overhead: { cpu: '100m', memory: '10Mi' },
      volumeLimits: {},
      offerings: [
        ...[1, 2].map((zone) => ({ zone: `zone-${zone}`, capacityType: 'spot', price })),
        ...[1, 2, 3].map((zone) => ({ zone: `zone-${zone}`, capacityType: 'on-demand', price })),
      ],
    };
  });
  return catalogOf('linear', types);
}

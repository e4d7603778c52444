import { apiVersion, type Catalog, type InstanceType, labels } from '../../../crds/index.js';

interface Family {
  readonly name: string;
  readonly category: string;
  readonly arch: string;
  readonly gibPerCpu: number;
  readonly pricePerCpu: number;
  readonly cpus: readonly number[];
  readonly gpus?: number;
}

// Invented, in the proportions of a public cloud.
const families: readonly Family[] = [
  { name: 'general', category: 'm', arch: 'amd64', gibPerCpu: 4, pricePerCpu: 0.05, cpus: [2, 4, 8, 16] },
  { name: 'compute', category: 'c', arch: 'amd64', gibPerCpu: 2, pricePerCpu: 0.04, cpus: [2, 4, 8] },
  { name: 'memory', category: 'r', arch: 'amd64', gibPerCpu: 8, pricePerCpu: 0.065, cpus: [2, 8] },
  { name: 'arm', category: 'm', arch: 'arm64', gibPerCpu: 4, pricePerCpu: 0.0375, cpus: [2, 8] },
  { name: 'gpu', category: 'g', arch: 'amd64', gibPerCpu: 4, pricePerCpu: 0.125, cpus: [8], gpus: 1 },
];
const sizes: Readonly<Record<number, string>> = { 2: 'small', 4: 'medium', 8: 'large', 16: 'xlarge' };
const spotShareByZone = { 'local-a': 0.35, 'local-b': 0.3, 'local-c': 0.4 };

function instanceType(family: Family, cpu: number): InstanceType {
  const size = sizes[cpu] ?? String(cpu);
  const mib = cpu * family.gibPerCpu * 1024;
  const pods = cpu === 2 ? 30 : cpu === 4 ? 60 : 110;
  const price = (share: number): number => Number((cpu * family.pricePerCpu * share).toFixed(4));
  return {
    name: `${family.name}.${size}`,
    labels: {
      [labels.arch]: family.arch,
      'poolwright.dev/instance-category': family.category,
      'poolwright.dev/instance-family': family.name,
      'poolwright.dev/instance-generation': '1',
      'poolwright.dev/instance-size': size,
      'poolwright.dev/instance-cpu': String(cpu),
      'poolwright.dev/instance-memory': String(mib),
      ...(family.gpus && { 'poolwright.dev/instance-gpu-count': String(family.gpus) }),
    },
    capacity: { cpu, memory: `${mib}Mi`, pods, ...(family.gpus && { 'nvidia.com/gpu': family.gpus }) },
    overhead: { cpu: `${60 + 5 * cpu}m`, memory: `${355 + 11 * pods}Mi` },
    volumeLimits: { 'ebs.csi.aws.com': 25 },
    ...(family.gpus && {
      devices: [
        {
          driver: 'gpu.nvidia.com',
          count: family.gpus,
          attributes: { type: { string: 'gpu' } },
          capacity: { memory: { value: '24Gi' } },
        },
      ],
    }),
    offerings: Object.entries(spotShareByZone).flatMap(([zone, share]) => [
      { zone, capacityType: 'on-demand', price: price(1) },
      { zone, capacityType: 'spot', price: price(share) },
    ]),
  };
}

/** What the local cloud sells unless it is given another catalog. */
export const localCatalog: Catalog = {
  apiVersion,
  kind: 'Catalog',
  metadata: { name: 'local' },
  instanceTypes: families.flatMap((family) => family.cpus.map((cpu) => instanceType(family, cpu))),
};

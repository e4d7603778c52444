// What EC2 charges for a machine besides its price. The rates are those of us-east-1, and only rank offerings.
import { amountOf, labels, type InstanceType, type TemplateSpec } from '../../../crds/index.js';

type Disk = TemplateSpec['disks'][number];

const hoursInMonth = 730;

/** Dollars a month: for each GiB, and for each operation and each MiB a second beyond those that are free. */
const diskRates: Record<Disk['type'], { size: number; iops?: number; throughput?: number }> = {
  gp3: { size: 0.08, iops: 0.005, throughput: 0.04 },
  gp2: { size: 0.1 },
  io1: { size: 0.125, iops: 0.065 },
  io2: { size: 0.125, iops: 0.065 },
  st1: { size: 0.045 },
  sc1: { size: 0.015 },
  standard: { size: 0.05 },
};
const freeWithGp3 = { iops: 3000, throughput: 125 };

export function diskCost({ type, size, iops = 0, throughput = 0 }: Disk): number {
  const rates = diskRates[type];
  const free = type === 'gp3' ? freeWithGp3 : { iops: 0, throughput: 0 };
  const monthly =
    (rates.size * amountOf('ephemeral-storage', size)) / 2 ** 30 +
    (rates.iops ?? 0) * Math.max(0, iops - free.iops) +
    (rates.throughput ?? 0) * Math.max(0, throughput - free.throughput);
  return monthly / hoursInMonth;
}

export const isBurstable = (type: Pick<InstanceType, 'labels'>): boolean =>
  type.labels[labels.category] === 't';

/** The share of each vCPU that the price of a burstable size covers. Larger sizes have 40%. */
const baselines: Readonly<Record<string, number>> = {
  nano: 0.05,
  micro: 0.1,
  small: 0.2,
  medium: 0.2,
  large: 0.3,
};

/** What unlimited mode charges for an hour in which every vCPU is busy, as the scheduler may fill the node. */
export function burstSurcharge(type: InstanceType): number {
  const perCpu = type.labels[labels.arch] === 'arm64' ? 0.04 : 0.05;
  const cpus = amountOf('cpu', type.capacity.cpu ?? 0) / 1000;
  return perCpu * cpus * (1 - (baselines[type.labels[labels.size] ?? ''] ?? 0.4));
}

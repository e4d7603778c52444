// EC2's description of an instance type, as the planner needs it. Pure.
import type { InstanceTypeInfo } from '@aws-sdk/client-ec2';
import { type InstanceType, labels } from '../../../crds/index.js';

/** A type before its zones and prices are known. */
export type Shape = Omit<InstanceType, 'offerings'>;

export const gpuResource = 'nvidia.com/gpu';
export const neuronResource = 'aws.amazon.com/neuron';
export const ebsDriver = 'ebs.csi.aws.com';
export const architectures: Readonly<Record<string, string>> = { x86_64: 'amd64', arm64: 'arm64' };

/** What each maker's device plugin calls a GPU. */
const gpuResources: Readonly<Record<string, string>> = {
  NVIDIA: gpuResource,
  AMD: 'amd.com/gpu',
  Habana: 'habana.ai/gaudi',
};

/** With the 100Mi that the kubelet's eviction threshold holds back. */
export const reservedMemoryFor = (pods: number): string => `${255 + 11 * pods + 100}Mi`;

/** Nothing for a type that cannot be a Linux node. */
export function instanceTypeOf(info: InstanceTypeInfo): Shape | undefined {
  const { InstanceType: name, InstanceStorageInfo: store, NetworkInfo: network, EbsInfo: ebs } = info;
  const arch = info.ProcessorInfo?.SupportedArchitectures?.map((each) => architectures[each]).find(Boolean);
  const cpu = info.VCpuInfo?.DefaultVCpus;
  const mib = info.MemoryInfo?.SizeInMiB;
  const interfaces = interfacesByCard(info);
  const addresses = network?.Ipv4AddressesPerInterface;
  if (!name || !arch || !cpu || !mib || !interfaces[0] || !addresses) return undefined;

  const devices = devicesOf(info);
  const gigabits = network.NetworkCards?.reduce((sum, card) => sum + (card.BaselineBandwidthInGbps ?? 0), 0);
  const attachments = info.Hypervisor === 'xen' ? 39 : (ebs?.MaximumEbsAttachments ?? 27);
  const shape = shapeOf({
    ...{ name, arch, cpu, mib, attachments },
    // With the VPC CNI's defaults: an address for each pod, and two pods on the host's network.
    pods: interfaces[0] * (addresses - 1) + 2,
    devices: devices.capacity,
    facts: {
      hypervisor: info.Hypervisor,
      'local-nvme': store?.NvmeSupport === 'unsupported' ? undefined : store?.TotalSizeInGB,
      'cpu-manufacturer': asLabel(info.ProcessorInfo?.Manufacturer),
      'cpu-sustained-clock-speed-mhz': Math.round((info.ProcessorInfo?.SustainedClockSpeedInGhz ?? 0) * 1000),
      'ebs-bandwidth':
        ebs?.EbsOptimizedSupport === 'default' ? ebs.EbsOptimizedInfo?.MaximumBandwidthInMbps : undefined,
      'network-bandwidth': Math.round((gigabits ?? 0) * 1000),
      'encryption-in-transit-supported': String(network.EncryptionInTransitSupported ?? false),
      ...devices.facts,
    },
  });
  const efaInterfaces = network.EfaInfo?.MaximumEfaInterfaces;
  const canNest = info.ProcessorInfo?.SupportedFeatures?.includes('nested-virtualization');
  // No shared limit is above 31. EC2 calls some newer metal types shared, whose limit is higher and is not.
  const isShared = info.Hypervisor !== 'xen' && ebs?.AttachmentLimitType !== 'dedicated' && attachments <= 31;
  return {
    ...shape,
    aws: {
      interfaces,
      addressesPerInterface: addresses,
      ...(efaInterfaces && { efaInterfaces }),
      ...(isShared && { sharesAttachments: true }),
      ...(canNest && { nestedVirtualization: true }),
    },
  };
}

type Facts = Readonly<Record<string, string | number | undefined>>;

interface Figures {
  readonly name: string;
  readonly arch: string;
  readonly cpu: number;
  readonly mib: number;
  readonly pods: number;
  /** The root disk takes one of them. */
  readonly attachments: number;
  readonly devices: Readonly<Record<string, number>>;
  /** Each becomes a label, unless it is absent, empty or zero. */
  readonly facts: Facts;
}

export function shapeOf({ name, arch, cpu, mib, pods, attachments, devices, facts }: Figures): Shape {
  const [family = '', size = ''] = name.split('.');
  const [, category, generation] = /^([a-z]+)(?:-\d+tb)?(\d+)?/.exec(family) ?? [];
  const flex = String(family.endsWith('-flex'));
  const all = { category, family, generation, size, cpu, memory: mib, 'capability-flex': flex, ...facts };
  const known = Object.entries(all).filter(([, value]) => value);
  return {
    name,
    labels: {
      [labels.arch]: arch,
      ...Object.fromEntries(known.map(([key, value]) => [`poolwright.dev/instance-${key}`, String(value)])),
    },
    capacity: { cpu, memory: `${visibleMemory(mib, arch)}Mi`, pods, ...devices },
    overhead: { cpu: `${reservedMillicores(cpu)}m`, memory: reservedMemoryFor(pods) },
    volumeLimits: { [ebsDriver]: attachments - 1 },
  };
}

/**
 * A cautious guess at what the hypervisor and the kernel leave, until a real node says. They keep about 7.5%, and a
 * larger share of the smallest machines: one with 512Mi has been seen to report 453Mi.
 */
function visibleMemory(mib: number, arch: string): number {
  const usable = mib - (arch === 'arm64' ? 64 : 0);
  return usable - Math.ceil(Math.max(usable * 0.075, 40 + usable * 0.05));
}

function reservedMillicores(cpu: number): number {
  return Math.floor(
    60 + (cpu > 1 ? 10 : 0) + 5 * Math.min(2, Math.max(0, cpu - 2)) + 2.5 * Math.max(0, cpu - 4),
  );
}

function interfacesByCard({ NetworkInfo: network }: InstanceTypeInfo): number[] {
  const rankOf = ({ NetworkCardIndex = 0 }): number =>
    NetworkCardIndex === (network?.DefaultNetworkCardIndex ?? 0) ? -1 : NetworkCardIndex;
  const cards = network?.NetworkCards?.toSorted((a, b) => rankOf(a) - rankOf(b)) ?? [];
  return (cards.length > 0 ? cards : [network]).map((it) => it?.MaximumNetworkInterfaces ?? 0);
}

const asLabel = (text: string | undefined): string | undefined =>
  text
    ?.toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '');

function devicesOf({ GpuInfo, NeuronInfo }: InstanceTypeInfo): {
  capacity: Record<string, number>;
  facts: Facts;
} {
  const capacity: Record<string, number> = {};
  const add = (resource: string | undefined, count: number): void => {
    if (resource && count > 0) capacity[resource] = (capacity[resource] ?? 0) + count;
  };
  // A type with a share of a GPU has a `Count` of zero, and its node reports one.
  const gpus = (GpuInfo?.Gpus ?? []).map((it) => ({
    ...it,
    count: Math.max(1, it.Count || (it.LogicalGpuCount ?? 0)),
  }));
  for (const { Manufacturer = '', count } of gpus) add(gpuResources[Manufacturer], count);
  const neurons = NeuronInfo?.NeuronDevices ?? [];
  for (const { Count = 0, CoreInfo } of neurons) {
    add(neuronResource, Count);
    add('aws.amazon.com/neuroncore', Count * (CoreInfo?.Count ?? 0));
  }
  const facts = {
    'gpu-name': asLabel(gpus[0]?.Name),
    'gpu-manufacturer': asLabel(gpus[0]?.Manufacturer),
    'gpu-count': gpus.reduce((sum, { count }) => sum + count, 0),
    'gpu-memory': gpus[0]?.MemoryInfo?.SizeInMiB,
    'accelerator-name': asLabel(neurons[0]?.Name),
    'accelerator-manufacturer': neurons[0] && 'aws',
    'accelerator-count': capacity[neuronResource],
  };
  return { capacity, facts };
}

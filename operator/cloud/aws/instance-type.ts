// EC2's description of an instance type, as the planner needs it. Pure.
import type { InstanceTypeInfo } from '@aws-sdk/client-ec2';
import { type InstanceType, labels } from '../../../crds/index.js';

export const gpuResource = 'nvidia.com/gpu';
export const architectures: Readonly<Record<string, string>> = { x86_64: 'amd64', arm64: 'arm64' };

/** A cautious guess at what the hypervisor and the kernel keep. A real node's figure replaces it. */
const hiddenMemory = 0.075;

/** Nothing for a type that cannot be a Linux node. */
export function instanceTypeOf(info: InstanceTypeInfo): Omit<InstanceType, 'offerings'> | undefined {
  const { InstanceType: name, InstanceStorageInfo: store } = info;
  const arch = info.ProcessorInfo?.SupportedArchitectures?.map((each) => architectures[each]).find(Boolean);
  const cpu = info.VCpuInfo?.DefaultVCpus;
  const mib = info.MemoryInfo?.SizeInMiB;
  const pods = podLimit(info);
  if (!name || !arch || !cpu || !mib || !pods) return undefined;

  const [family = '', size = ''] = name.split('.');
  const [, category, generation] = /^([a-z]+)(?:-\d+tb)?(\d+)?/.exec(family) ?? [];
  const gpus = info.GpuInfo?.Gpus?.filter((gpu) => gpu.Manufacturer === 'NVIDIA' && gpu.Count) ?? [];
  const gpuCount = gpus.reduce((sum, { Count = 0 }) => sum + Count, 0);
  const usable = mib - (arch === 'arm64' ? 64 : 0);
  const facts = {
    category,
    family,
    generation,
    size,
    cpu,
    memory: mib,
    hypervisor: info.Hypervisor,
    'gpu-name': gpus[0]?.Name?.toLowerCase().replace(/[^a-z0-9]+/g, '-'),
    'gpu-count': gpuCount,
    'local-nvme': store?.NvmeSupport === 'unsupported' ? undefined : store?.TotalSizeInGB,
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return {
    name,
    labels: {
      [labels.arch]: arch,
      ...Object.fromEntries(known.map(([key, value]) => [`poolwright.dev/instance-${key}`, String(value)])),
    },
    capacity: {
      cpu,
      memory: `${usable - Math.ceil(usable * hiddenMemory)}Mi`,
      pods,
      ...(gpuCount > 0 && { [gpuResource]: gpuCount }),
    },
    overhead: { cpu: `${reservedMillicores(cpu)}m`, memory: `${255 + 11 * pods + 100}Mi` },
    volumeLimits: { 'ebs.csi.aws.com': attachLimit(info) },
  };
}

/** With the VPC CNI and no prefix delegation: an address for each pod, and two pods on the host's network. */
function podLimit({ NetworkInfo: network }: InstanceTypeInfo): number | undefined {
  const card = network?.NetworkCards?.find(
    (it) => it.NetworkCardIndex === (network.DefaultNetworkCardIndex ?? 0),
  );
  const interfaces = card?.MaximumNetworkInterfaces ?? network?.MaximumNetworkInterfaces;
  const addresses = network?.Ipv4AddressesPerInterface;
  return interfaces && addresses && interfaces * (addresses - 1) + 2;
}

function reservedMillicores(cpu: number): number {
  return Math.floor(
    60 + (cpu > 1 ? 10 : 0) + 5 * Math.min(2, Math.max(0, cpu - 2)) + 2.5 * Math.max(0, cpu - 4),
  );
}

/** Less the root disk. */
function attachLimit({ EbsInfo, Hypervisor }: InstanceTypeInfo): number {
  return (Hypervisor === 'xen' ? 39 : (EbsInfo?.MaximumEbsAttachments ?? 27)) - 1;
}

import {
  amountOf,
  amountsOf,
  karpenterCapacityType,
  karpenterTwinOf,
  labels,
  type Amounts,
  type InstanceType,
  type Offering,
  type Quantity,
  type TemplateSpec,
} from '../../../crds/index.js';
import { ephemeralStorageOf, regionOf } from './providers.js';

export interface MachineShape {
  readonly capacity: Amounts;
  readonly allocatable: Amounts;
  readonly volumeLimits: Readonly<Record<string, number>>;
}

const storage = 'ephemeral-storage';
const defaultMemoryThreshold = 100 * 2 ** 20;
const defaultReservedStorage = 2 ** 30;

/** What a node of this type and template is expected to report, by the kubelet's own arithmetic. */
export function machineShape(type: InstanceType, template: TemplateSpec): MachineShape {
  const { kubeReserved, systemReserved, evictionHard, maxPods } = template.kubelet;
  const disk = template.disks.find((d) => d.ephemeral) ?? template.disks[0];
  const capacity = { ...amountsOf(type.capacity), ...amountsOf(template.planning.resources) };
  capacity[storage] = ephemeralStorageOf(type, template) ?? amountOf(storage, disk?.size ?? 0);
  capacity.pods = maxPods ?? capacity.pods ?? 110;

  const overhead = amountsOf(type.overhead);
  const reserved = (resource: 'cpu' | 'memory' | typeof storage, byDefault: number): number =>
    amountOf(resource, kubeReserved[resource] ?? 0) +
    (kubeReserved[resource] === undefined ? byDefault : 0) +
    amountOf(resource, systemReserved[resource] ?? 0);
  const memoryThreshold = Math.min(overhead.memory ?? 0, defaultMemoryThreshold);
  const hugePages = Object.entries(capacity).reduce(
    (sum, [name, size]) => sum + (name.startsWith('hugepages-') ? size : 0),
    0,
  );
  const heldBack: Amounts = {
    ...overhead,
    cpu: reserved('cpu', overhead.cpu ?? 0),
    memory:
      reserved('memory', (overhead.memory ?? 0) - memoryThreshold) +
      thresholdOf(evictionHard['memory.available'] ?? memoryThreshold, capacity.memory ?? 0) +
      hugePages,
    [storage]:
      reserved(storage, overhead[storage] ?? defaultReservedStorage) +
      thresholdOf(evictionHard['nodefs.available'] ?? '10%', capacity[storage]),
  };
  const allocatable: Record<string, number> = {};
  for (const [name, amount] of Object.entries(capacity))
    allocatable[name] = Math.max(0, amount - (heldBack[name] ?? 0));

  // The catalog's limits allow for one boot disk.
  const volumeLimits: Record<string, number> = {};
  for (const [driver, limit] of Object.entries(type.volumeLimits))
    volumeLimits[driver] = Math.max(0, limit - (template.disks.length - 1));
  for (const [driver, limit] of Object.entries(template.planning.volumeLimits))
    volumeLimits[driver] = Math.min(limit, volumeLimits[driver] ?? limit);
  return { capacity, allocatable, volumeLimits };
}

function thresholdOf(threshold: Quantity, capacity: number): number {
  const text = String(threshold);
  return text.endsWith('%') ? Math.ceil((parseFloat(text) * capacity) / 100) : amountOf('memory', threshold);
}

/** The labels that follow from the machine alone: all but the hostname, the pool's and those that CSI drivers add. */
export function offeringLabels(
  type: InstanceType,
  { zone, capacityType }: Pick<Offering, 'zone' | 'capacityType'>,
): Record<string, string> {
  const region = type.labels[labels.region] ?? regionOf(zone);
  const arch = type.labels[labels.arch] ?? 'amd64';
  const os = type.labels[labels.os] ?? 'linux';
  return {
    ...withTwins(type),
    [karpenterCapacityType]: capacityType,
    [labels.arch]: arch,
    [labels.os]: os,
    [labels.instanceType]: type.name,
    [labels.capacityType]: capacityType,
    [labels.zone]: zone,
    [labels.region]: region,
    [labels.legacyZone]: zone,
    [labels.legacyRegion]: region,
    'beta.kubernetes.io/arch': arch,
    'beta.kubernetes.io/os': os,
    'beta.kubernetes.io/instance-type': type.name,
  };
}

const twinned = new WeakMap<InstanceType, Readonly<Record<string, string>>>();

/** The type's labels, under Karpenter's names too. A type has many offerings, so they are worked out once. */
function withTwins(type: InstanceType): Readonly<Record<string, string>> {
  const known = twinned.get(type);
  if (known) return known;
  const twins = Object.entries(type.labels).map(
    ([key, value]) => [karpenterTwinOf(key) ?? key, value] as const,
  );
  const all = { ...Object.fromEntries(twins), ...type.labels };
  twinned.set(type, all);
  return all;
}

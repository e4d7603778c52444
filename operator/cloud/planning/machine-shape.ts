import {
  amountOf,
  amountsOf,
  karpenterCapacityType,
  karpenterTwinOf,
  labels,
  type Amounts,
  type DeviceGroup,
  type InstanceType,
  type Offering,
  type Quantity,
  type TemplateSpec,
} from '../../../crds/index.js';
import { podLimitOf } from './pod-limit.js';
import { asLaunched, ephemeralStorageOf, regionOf, templateLabelsOf } from './providers.js';

export interface MachineShape {
  readonly capacity: Amounts;
  readonly allocatable: Amounts;
  readonly volumeLimits: Readonly<Record<string, number>>;
  /** Those that DRA drivers publish. The planner adds them, where the cluster has a DeviceClass. */
  readonly devices?: readonly DeviceGroup[];
}

const storage = 'ephemeral-storage';
const defaultMemoryThreshold = 100 * 2 ** 20;
const defaultReservedStorage = 2 ** 30;

/** What a node of this type and template is expected to report, by the kubelet's own arithmetic. */
export function machineShape(listed: InstanceType, template: TemplateSpec): MachineShape {
  const type = asLaunched(listed, template);
  const { kubeReserved, systemReserved, evictionHard } = template.kubelet;
  const disk = template.disks.find((d) => d.ephemeral) ?? template.disks[0];
  const capacity = { ...amountsOf(type.capacity), ...amountsOf(template.planning.resources) };
  capacity[storage] = ephemeralStorageOf(type, template) ?? amountOf(storage, disk?.size ?? 0);
  const { pods = type.capacity.pods ?? 110 } = template.planning.resources;
  capacity.pods = podLimitOf({ capacity: { ...type.capacity, pods } }, template.kubelet);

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
  template?: TemplateSpec,
): Record<string, string> {
  const zoneId = type.offerings.find((it) => it.zone === zone)?.zoneId;
  const region = type.labels[labels.region] ?? regionOf(type, zone);
  const arch = type.labels[labels.arch] ?? 'amd64';
  const os = type.labels[labels.os] ?? 'linux';
  return {
    ...withTwins(type.labels),
    ...withTwins((template && templateLabelsOf(template)) ?? noLabels),
    ...(zoneId !== undefined && { [labels.zoneId]: zoneId }),
    [karpenterCapacityType]: capacityType,
    [labels.arch]: arch,
    [labels.os]: os,
    [labels.instanceType]: type.name,
    [labels.capacityType]: capacityType,
    [labels.zone]: zone,
    [labels.legacyZone]: zone,
    ...(region !== undefined && { [labels.region]: region, [labels.legacyRegion]: region }),
    'beta.kubernetes.io/arch': arch,
    'beta.kubernetes.io/os': os,
    'beta.kubernetes.io/instance-type': type.name,
  };
}

type Labels = Readonly<Record<string, string>>;

const noLabels: Labels = {};
const twinned = new WeakMap<Labels, Labels>();

/** The labels, under Karpenter's names too. A type has many offerings, so they are worked out once. */
function withTwins(own: Labels): Labels {
  const known = twinned.get(own);
  if (known) return known;
  const twins = Object.entries(own).map(([key, value]) => [karpenterTwinOf(key) ?? key, value] as const);
  const all = { ...Object.fromEntries(twins), ...own };
  twinned.set(own, all);
  return all;
}

// What a template makes of an instance type: how many pods and volumes it takes, and whether it can be built at all.
// The planner and the launcher both ask, so a node reports what was planned. Pure.
import { amountOf, labels, type TemplateSpec } from '../../../crds/index.js';
import { podLimitOf } from '../planning/pod-limit.js';
import { isBurstable } from './extra-costs.js';
import { ebsDriver, reservedMemoryFor, type Shape } from './instance-type.js';
import { podEnisOf } from './pod-enis.js';

type Settings = NonNullable<TemplateSpec['aws']>;

export const efaResource = 'vpc.amazonaws.com/efa';
const podEniResource = 'vpc.amazonaws.com/pod-eni';

/** An EFA is attached only when a pod asks. A trunk is attached only if the CNI has `ENABLE_POD_ENI`. */
export const resourcesOnRequest = [efaResource, podEniResource];

const isNitro = ({ labels: own }: Shape): boolean =>
  own[labels.hypervisor] === 'nitro' || own[labels.size]?.startsWith('metal') === true;

const cpusOf = ({ capacity }: Shape): number => amountOf('cpu', capacity.cpu ?? 0) / 1000;

/** The counts of addresses that EC2's interfaces have, largest first. */
const addressCounts = [64, 50, 40, 30, 20, 15, 12, 10, 6, 4, 2];

/** Of the default network card. Where the catalog does not say, they are worked back from the pod limit. */
function interfacesOf({ aws, capacity }: Shape): { interfaces: number; slots: number } {
  const [interfaces] = aws?.interfaces ?? [];
  if (interfaces && aws?.addressesPerInterface) return { interfaces, slots: aws.addressesPerInterface - 1 };
  const all = amountOf('pods', capacity.pods ?? 110) - 2;
  const slots = (addressCounts.find((count) => all % (count - 1) === 0 && all > count - 1) ?? 2) - 1;
  return { interfaces: all / slots, slots };
}

const efaOnlyIn = ({ networkInterfaces = [] }: Settings): typeof networkInterfaces =>
  networkInterfaces.filter(({ interfaceType }) => interfaceType === 'efa-only');

/** The interfaces of the default card that give pods no address. */
const withoutAddresses = (settings: Settings): number =>
  (settings.cni?.reservedENIs ?? 0) + efaOnlyIn(settings).filter((it) => it.networkCardIndex === 0).length;

/** How many pods have an address for each slot of an interface: a /28 has 16, and an IPv6 prefix never runs out. */
const podsPerSlot = (type: Shape, { cni }: Settings): number =>
  type.aws?.ipv6 ? 2 ** 16 : cni?.prefixDelegation ? 16 : 1;

/** Two pods are on the host's network. With prefixes, the bound is the one that EKS gives its own node groups. */
function addressablePods(type: Shape, settings: Settings): number {
  const { interfaces, slots } = interfacesOf(type);
  const perSlot = podsPerSlot(type, settings);
  const pods = Math.max(0, interfaces - withoutAddresses(settings)) * slots * perSlot + 2;
  return perSlot === 1 ? pods : Math.min(pods, cpusOf(type) > 30 ? 250 : 110);
}

/** The interfaces that a full node has besides its first. Without prefixes, the CNI keeps one spare. */
function furtherInterfaces(type: Shape, settings: Settings, pods: number): number {
  const { interfaces, slots } = interfacesOf(type);
  const perSlot = podsPerSlot(type, settings);
  const forPods = Math.max(1, Math.ceil((pods - 2) / (slots * perSlot))) + (perSlot === 1 ? 1 : 0);
  const onOtherCards = settings.networkInterfaces?.filter((it) => it.networkCardIndex > 0).length ?? 0;
  return Math.min(interfaces, forPods + withoutAddresses(settings)) + onOtherCards - 1;
}

export function asLaunched<Type extends Shape>(type: Type, template: TemplateSpec): Type | undefined {
  const { aws: settings, kubelet, image } = template;
  if (!settings) return undefined;
  const isPlain = podsPerSlot(type, settings) === 1 && withoutAddresses(settings) === 0;
  const capacity = { ...type.capacity, ...(!isPlain && { pods: addressablePods(type, settings) }) };
  const pods = podLimitOf({ capacity }, kubelet);
  const efas = settings.networkInterfaces ? efaOnlyIn(settings).length : type.aws?.efaInterfaces;
  const podEnis = isNitro(type) && !isBurstable(type) ? podEnisOf(type.name, cpusOf(type)) : 0;
  const volumes = type.volumeLimits[ebsDriver];
  return {
    ...type,
    capacity: {
      ...capacity,
      ...(efas && { [efaResource]: efas }),
      ...(podEnis > 0 && { [podEniResource]: podEnis }),
    },
    // AL2023 reserves for the pods that the type's interfaces allow, and Bottlerocket for those that it is told.
    overhead:
      image.family === 'bottlerocket' ? { ...type.overhead, memory: reservedMemoryFor(pods) } : type.overhead,
    volumeLimits:
      type.aws?.sharesAttachments && volumes !== undefined
        ? { [ebsDriver]: Math.max(0, volumes - furtherInterfaces(type, settings, pods)) }
        : type.volumeLimits,
  };
}

export function objectionTo(type: Shape, { aws: settings, image }: TemplateSpec): string | undefined {
  if (!settings) return undefined;
  const {
    cni,
    connectionTracking = {},
    ipPrefixCount,
    networkInterfaces = [],
    nestedVirtualization,
  } = settings;
  if (image.family === 'al2023' && type.labels[labels.family] === 'a1') return 'al2023 does not run on a1';
  if (type.labels[labels.hypervisor] === 'xen') {
    if (type.aws?.ipv6) return 'an IPv6 cluster needs Nitro';
    if (cni?.prefixDelegation || ipPrefixCount) return 'address prefixes need Nitro';
    if (Object.keys(connectionTracking).length > 0) return 'aws.connectionTracking needs Nitro';
  }
  if (withoutAddresses(settings) >= interfacesOf(type).interfaces) return 'no interface is left for pods';
  // A catalog that says nothing of these leaves them to EC2.
  const { interfaces: cards, efaInterfaces = 0, nestedVirtualization: canNest } = type.aws ?? {};
  if (!cards) return undefined;
  if (nestedVirtualization && !canNest) return 'it has no nested virtualization';
  if ((ipPrefixCount ?? 0) > interfacesOf(type).slots)
    return 'an interface takes fewer than aws.ipPrefixCount';
  const fits = networkInterfaces.every((it) => it.deviceIndex < (cards[it.networkCardIndex] ?? 0));
  return fits && efaOnlyIn(settings).length <= efaInterfaces
    ? undefined
    : 'it cannot have aws.networkInterfaces';
}

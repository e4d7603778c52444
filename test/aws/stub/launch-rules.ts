// Why EC2 would refuse one override of a fleet. The rules are those of EC2's API reference, the SDK's model and the
// errors that Karpenter's source and issues quote. No real account has confirmed them.
import type { Account } from './account.js';

type Fault = [code: string, message: string];

const invalid = (message: string): Fault => ['InvalidParameterValue', message];
const combination = (message: string): Fault => ['InvalidParameterCombination', message];

const volumes = {
  gp2: { VolumeSize: [1, 16_384] },
  gp3: { VolumeSize: [1, 65_536], Iops: [3000, 80_000], Throughput: [125, 2000] },
  io1: { VolumeSize: [4, 16_384], Iops: [100, 64_000] },
  io2: { VolumeSize: [4, 65_536], Iops: [100, 256_000] },
  st1: { VolumeSize: [125, 16_384] },
  sc1: { VolumeSize: [125, 16_384] },
  standard: { VolumeSize: [1, 1024] },
};

interface Launch {
  account: Account;
  data;
  type;
  subnet;
  tags: Record<string, string>;
  market: string;
}

function* ofImage({ account, data, type }: Launch): Generator<Fault> {
  const image = account.images.find(({ imageId }) => imageId === data.ImageId);
  if (!image) return yield ['InvalidAMIID.NotFound', `The image id '[${data.ImageId}]' does not exist`];
  if (!type.processorInfo.supportedArchitectures.includes(image.architecture))
    yield invalid('The architecture of the instance type does not match that of the AMI');
  for (const { DeviceName, Ebs } of data.BlockDeviceMapping) {
    if (DeviceName === '/dev/xvda' && image.rootDeviceName === '/dev/sda1')
      yield ['InvalidBlockDeviceMapping', 'Invalid device name /dev/xvda'];
    const source = Ebs.SnapshotId
      ? account.snapshots.find(({ snapshotId }) => snapshotId === Ebs.SnapshotId)
      : (image.blockDeviceMapping.find(({ deviceName }) => deviceName === DeviceName)?.ebs ?? {});
    if (!source) return yield ['InvalidSnapshot.NotFound', 'The snapshot does not exist'];
    if (Ebs.VolumeSize < source.volumeSize)
      yield ['InvalidBlockDeviceMapping', 'Volume is smaller than its snapshot'];
    if (Ebs.SnapshotId && Ebs.Encrypted === 'false')
      yield combination('Encrypted cannot be false for a snapshot');
    for (const field of ['VolumeSize', 'Iops', 'Throughput'].filter((it) => it in Ebs)) {
      const [least, most] = volumes[Ebs.VolumeType][field] ?? [Infinity];
      if (Ebs[field] < least || Ebs[field] > most)
        yield invalid(`${field} is out of range for ${Ebs.VolumeType}`);
    }
  }
}

function* ofNetwork({ account, data, type, subnet }: Launch): Generator<Fault> {
  const { NetworkInterface: interfaces = [], SecurityGroupId } = data;
  if (!subnet) return yield ['InvalidSubnetID.NotFound', 'The subnet ID does not exist'];
  if (subnet.outpostArn) yield ['Unsupported', 'The instance type is not supported on this Outpost'];
  if (SecurityGroupId && interfaces.length > 0)
    yield combination(
      'Network interfaces and an instance-level security groups may not be specified on the same request',
    );
  const ids = SecurityGroupId ?? interfaces[0].SecurityGroupId;
  if (ids.length > 5) yield ['SecurityGroupsPerInterfaceLimitExceeded', 'Too many security groups'];
  for (const group of ids.map((id) => account.groups.find(({ groupId }) => groupId === id)))
    if (!group) yield ['InvalidGroup.NotFound', 'The security group does not exist'];
    else if (group.vpcId !== subnet.vpcId) yield ['InvalidParameter', 'They belong to different networks'];
  const { networkCards, efaInfo } = type.networkInfo;
  if (
    interfaces.filter((it) => it.InterfaceType.startsWith('efa')).length >
    (efaInfo?.maximumEfaInterfaces ?? 0)
  )
    yield combination(`EFA interfaces are not supported on ${type.instanceType}`);
  if (interfaces.length > 0 && interfaces.filter((it) => it.DeviceIndex === '0').length !== 1)
    yield invalid('Exactly one network interface must have device index 0');
  const addressed = interfaces.filter((it) => it.InterfaceType !== 'efa-only');
  for (const it of interfaces) {
    const prefixes = it.Ipv4PrefixCount ?? it.Ipv6PrefixCount;
    if (!networkCards[it.NetworkCardIndex]) yield invalid('The network card index is out of range');
    if (it.AssociatePublicIpAddress === 'true' && addressed.length > 1)
      yield combination(
        'The associatePublicIPAddress parameter cannot be specified with multiple network interfaces',
      );
    if (!addressed.includes(it) && (prefixes ?? it.Ipv6AddressCount ?? it.ConnectionTrackingSpecification))
      yield invalid('An EFA-only interface takes no addresses');
    if (type.hypervisor === 'xen' && (prefixes ?? it.ConnectionTrackingSpecification))
      yield combination('That needs Nitro');
    if (it.Ipv6AddressCount && !subnet.ipv6CidrBlockAssociationSet)
      yield invalid('The subnet has no IPv6 CIDR block');
  }
}

function* ofAccount({ account, data, type, tags }: Launch): Generator<Fault> {
  const inMetadata =
    data.MetadataOptions.InstanceMetadataTags ?? (account.tagsInMetadata ? 'enabled' : 'disabled');
  const slashed = Object.keys(tags).find((key) => key.includes('/'));
  if (inMetadata === 'enabled' && slashed) yield invalid(`'${slashed}' is not a valid tag key`);
  if (!account.profiles.has(data.IamInstanceProfile.Name)) yield invalid('Invalid IAM Instance Profile name');
  if (
    data.CpuOptions?.NestedVirtualization &&
    !type.processorInfo.supportedFeatures?.includes('nested-virtualization')
  )
    yield ['UnsupportedOperation', 'The instance type does not support nested virtualization'];
}

export const placementGroupOf = (account: Account, { Placement: { GroupId, GroupName } = {} }) =>
  account.placementGroups.find((it) => it.groupId === GroupId || it.groupName === GroupName);

function* ofPlacement({ account, data, type, subnet }: Launch): Generator<Fault> {
  if (!(data.Placement?.GroupId ?? data.Placement?.GroupName)) return;
  const group = placementGroupOf(account, data);
  if (!group) return yield ['InvalidPlacementGroup.Unknown', 'The placement group is unknown'];
  const members = account.running((it) => it.placementGroup === group.groupName);
  const here = members.filter(({ zone }) => zone === subnet.availabilityZone);
  if (!type.placementGroupInfo.supportedStrategies.includes(group.strategy))
    yield combination(`${group.strategy} placement groups are not supported by ${type.instanceType}`);
  if (group.strategy === 'cluster' && here.length < members.length)
    yield ['InsufficientInstanceCapacity', 'The placement group is in use in another availability zone'];
  if (group.strategy === 'spread' && here.length >= 7)
    yield [
      'InsufficientInstanceCapacity',
      "You've reached the limit of instances in this spread placement group.",
    ];
}

export const targetOf = (account: Account, { CapacityReservationSpecification: wanted }) =>
  account.reservations.find(
    (it) => it.capacityReservationId === wanted?.CapacityReservationTarget?.CapacityReservationId,
  );

function* ofReservation({ account, data, type, subnet, market }: Launch): Generator<Fault> {
  if (!data.CapacityReservationSpecification?.CapacityReservationTarget) return;
  const target = targetOf(account, data);
  if (target?.state !== 'active')
    return yield ['InvalidCapacityReservationId.NotFound', 'No such reservation'];
  if (target.instanceType !== type.instanceType || target.availabilityZone !== subnet.availabilityZone)
    yield invalid("The instance's attributes do not match the reservation's");
  const [fleets, launches] =
    target.reservationType === 'capacity-block'
      ? ['capacity-block', 'capacity-block']
      : target.interruptible
        ? ['reserved-capacity', 'interruptible-capacity-reservation']
        : ['on-demand'];
  if (market !== fleets || data.InstanceMarketOptions?.MarketType !== launches)
    yield invalid('The market type does not match the reservation');
  if (account.freeIn(target) < 1) yield ['ReservationCapacityExceeded', 'There is no remaining capacity'];
}

export function faultOf(launch: Launch): Fault | undefined {
  for (const rule of [ofImage, ofNetwork, ofAccount, ofPlacement, ofReservation])
    for (const fault of rule(launch)) return fault;
  return undefined;
}

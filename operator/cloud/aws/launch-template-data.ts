// What a launch template holds. Pure.
import type { LaunchTemplateBlockDeviceMappingRequest, RequestLaunchTemplateData } from '@aws-sdk/client-ec2';
import { disksOf, gibOf } from './disks.js';
import type { BootImage } from './images.js';
import { type Networking, networkInterfacesOf } from './network-interfaces.js';
import type { UsableReservation } from './reservations.js';
import { settingsOf } from './settings.js';
import { clusterTags, tagList, userTags } from './tags.js';
import { type Boot, userDataFor } from './user-data/index.js';

export interface LaunchTemplateInput extends Boot, Networking {
  readonly image: BootImage;
  readonly instanceProfile: string;
  readonly isSpot: boolean;
  readonly reservation?: UsableReservation;
}

const markets = {
  plain: undefined,
  block: 'capacity-block',
  interruptible: 'interruptible-capacity-reservation',
} as const;

/** Holds nothing of one claim, so that a pool's machines share it. Built in a fixed order, since it is hashed. */
export function launchTemplateData(input: LaunchTemplateInput): RequestLaunchTemplateData {
  const { template, cluster, instanceProfile, reservation } = input;
  const settings = settingsOf(template);
  const { metadataOptions, placementGroup: group, tenancy } = settings;
  const Tags = tagList({ ...userTags(template.tags), ...clusterTags(cluster.name) });
  const tagged = [
    'network-interface',
    ...(input.isSpot ? (['spot-instances-request'] as const) : []),
  ] as const;
  const interfaces = networkInterfacesOf(settings, input);
  const MarketType = reservation && markets[reservation.kind];
  return {
    ImageId: input.image.id,
    IamInstanceProfile: instanceProfile.startsWith('arn:')
      ? { Arn: instanceProfile }
      : { Name: instanceProfile },
    // EC2 takes the groups in one place or the other.
    ...(interfaces ? { NetworkInterfaces: interfaces } : { SecurityGroupIds: [...input.securityGroups] }),
    UserData: Buffer.from(userDataFor(input)).toString('base64') || undefined,
    BlockDeviceMappings: blockDeviceMappings(input),
    MetadataOptions: {
      HttpEndpoint: 'enabled',
      HttpTokens: metadataOptions.httpTokens,
      HttpPutResponseHopLimit: metadataOptions.httpPutResponseHopLimit,
      HttpProtocolIpv6: metadataOptions.httpProtocolIPv6,
      // An account can turn this on by default, and EC2 then refuses every tag key with a slash.
      InstanceMetadataTags: 'disabled',
    },
    TagSpecifications: tagged.map((ResourceType) => ({ ResourceType, Tags })),
    ...(settings.detailedMonitoring && { Monitoring: { Enabled: true } }),
    ...(settings.nestedVirtualization && { CpuOptions: { NestedVirtualization: 'enabled' } }),
    ...((group ?? tenancy === 'dedicated') && {
      Placement: {
        Tenancy: tenancy,
        GroupId: group?.id,
        GroupName: group?.name,
        PartitionNumber: group?.partition,
      },
    }),
    ...(MarketType && { InstanceMarketOptions: { MarketType } }),
    CapacityReservationSpecification: reservationSpecification(input),
  };
}

/**
 * A template that counts its reservations must not fill one by chance. Any other is left to EC2, which puts a machine in
 * an open reservation that is paid for anyway.
 */
function reservationSpecification({
  template,
  reservation,
}: LaunchTemplateInput): RequestLaunchTemplateData['CapacityReservationSpecification'] {
  if (!reservation)
    return template.aws?.capacityReservations?.length ? { CapacityReservationPreference: 'none' } : undefined;
  return {
    CapacityReservationPreference: 'capacity-reservations-only',
    CapacityReservationTarget: { CapacityReservationId: reservation.id },
  };
}

function blockDeviceMappings({
  template,
  image,
}: LaunchTemplateInput): LaunchTemplateBlockDeviceMappingRequest[] {
  const disks = disksOf(template, image.root);
  const own = disks.map((disk) => ({
    DeviceName: disk.device,
    Ebs: {
      VolumeSize: gibOf(disk),
      VolumeType: disk.type,
      Iops: disk.iops,
      Throughput: disk.throughput,
      // A disk from an encrypted snapshot is encrypted, and EC2 refuses to be told otherwise.
      Encrypted: disk.snapshotID !== undefined && !disk.encrypted ? undefined : disk.encrypted,
      KmsKeyId: disk.kmsKeyID,
      SnapshotId: disk.snapshotID,
      VolumeInitializationRate: disk.volumeInitializationRate,
      DeleteOnTermination: true,
    },
  }));
  // Nothing would ever delete a disk that the image brings and keeps.
  const kept = image.mappings.filter(
    ({ DeviceName, Ebs }) =>
      Ebs?.DeleteOnTermination === false && !disks.some(({ device }) => device === DeviceName),
  );
  return [...own, ...kept.map(({ DeviceName }) => ({ DeviceName, Ebs: { DeleteOnTermination: true } }))];
}

// The request for one machine, and what the errors in its answer mean. Pure.
import type {
  CreateFleetError,
  CreateFleetRequest,
  FleetLaunchTemplateOverrides,
  RequestLaunchTemplateData,
  _InstanceType,
} from '@aws-sdk/client-ec2';
import type { Offering } from '../../../crds/index.js';
import { isThrottle } from './api.js';
import { isTemplateMissing } from './launch-templates.js';
import type { Subnet } from './lookup.js';
import { tagList, type Tags } from './tags.js';

/** One way to serve a claim. */
export interface Candidate {
  readonly offering: Offering;
  readonly subnet: Subnet;
  /** The most addresses that it takes from the subnet. */
  readonly addresses: number;
  readonly launchTemplate: { readonly name: string; readonly data: RequestLaunchTemplateData };
}

/** The candidates are of one capacity type, best first. */
export function fleetRequest(candidates: readonly Candidate[], tags: Tags): CreateFleetRequest {
  const isSpot = candidates[0]?.offering.capacityType === 'spot';
  const names = [...new Set(candidates.map(({ launchTemplate }) => launchTemplate.name))];
  const Tags = tagList(tags);
  return {
    Type: 'instant',
    TargetCapacitySpecification: {
      TotalTargetCapacity: 1,
      DefaultTargetCapacityType: isSpot ? 'spot' : 'on-demand',
    },
    ...(isSpot
      ? { SpotOptions: { AllocationStrategy: 'capacity-optimized-prioritized' } }
      : { OnDemandOptions: { AllocationStrategy: 'prioritized' } }),
    LaunchTemplateConfigs: names.map((name) => ({
      LaunchTemplateSpecification: { LaunchTemplateName: name, Version: '$Latest' },
      Overrides: candidates.flatMap(({ offering, subnet, launchTemplate }, Priority) =>
        launchTemplate.name === name
          ? {
              InstanceType: offering.instanceType as _InstanceType,
              SubnetId: subnet.id,
              AvailabilityZone: subnet.zone,
              Priority,
            }
          : [],
      ),
    })),
    TagSpecifications: (['instance', 'volume', 'fleet'] as const).map((ResourceType) => ({
      ResourceType,
      Tags,
    })),
  };
}

/** Those that an echoed override stands for. What it leaves out rules none out. */
export function named(
  candidates: readonly Candidate[],
  override: FleetLaunchTemplateOverrides = {},
): Candidate[] {
  return candidates.filter(
    ({ offering, subnet }) =>
      (override.InstanceType ?? offering.instanceType) === offering.instanceType &&
      (override.SubnetId
        ? override.SubnetId === subnet.id
        : (override.AvailabilityZone ?? subnet.zone) === subnet.zone),
  );
}

export type Trouble =
  | 'capacity'
  | 'quota'
  | 'subnetFull'
  | 'noSpot'
  | 'throttled'
  | 'templateMissing'
  | 'profile'
  | 'rejected'
  | 'other';

export function troubleOf({ ErrorCode: code = '', ErrorMessage: message = '' }: CreateFleetError): Trouble {
  if (isThrottle(code)) return 'throttled';
  if (isTemplateMissing(code)) return 'templateMissing';
  if (code === 'InsufficientFreeAddressesInSubnet') return 'subnetFull';
  if (code === 'AuthFailure.ServiceLinkedRoleCreationNotPermitted') return 'noSpot';
  if (/^(VcpuLimit|InstanceLimit|VolumeLimit|MaxSpotInstanceCount|MaxFleetCount)Exceeded$/.test(code))
    return 'quota';
  if (
    /^(Insufficient\w*Capacity|UnfulfillableCapacity|Unsupported|ReservationCapacityExceeded|SpotMaxPriceTooLow)$/.test(
      code,
    )
  )
    return 'capacity';
  // EC2's wording for a type that a zone does not offer.
  if (
    code === 'InvalidFleetConfiguration' &&
    /not supported in your requested Availability Zone/i.test(message)
  )
    return 'capacity';
  if (code === 'InvalidParameterValue' && /instance ?profile/i.test(message)) return 'profile';
  return /^(UnauthorizedOperation|Invalid(UserData|AMIID|BlockDeviceMapping|Parameter|FleetConfiguration))/.test(
    code,
  )
    ? 'rejected'
    : 'other';
}

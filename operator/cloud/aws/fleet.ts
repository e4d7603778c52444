// The request for one machine, and what the errors in its answer mean. Pure.
import type {
  CreateFleetError,
  CreateFleetRequest,
  DefaultTargetCapacityType,
  FleetLaunchTemplateOverrides,
  RequestLaunchTemplateData,
  _InstanceType,
} from '@aws-sdk/client-ec2';
import type { Offering } from '../../../crds/index.js';
import { isThrottle } from './api.js';
import type { Shape } from './instance-type.js';
import { isTemplateMissing } from './launch-templates.js';
import type { Subnet } from './lookup.js';
import type { UsableReservation } from './reservations.js';
import { tagList, type Tags } from './tags.js';

/** One way to serve a claim. */
export interface Candidate {
  readonly offering: Offering;
  readonly type: Shape;
  readonly subnet: Subnet;
  /** The most addresses that it takes from the subnet. */
  readonly addresses: number;
  readonly launchTemplate: { readonly name: string; readonly data: RequestLaunchTemplateData };
}

const markets = {
  // EC2 weighs the price against the risk of an interruption, which only it knows. It takes no priorities for that.
  spot: ['spot', { SpotOptions: { AllocationStrategy: 'price-capacity-optimized' } }],
  plain: ['on-demand', { OnDemandOptions: { AllocationStrategy: 'prioritized' } }],
  block: ['capacity-block', {}],
  interruptible: [
    'reserved-capacity',
    { ReservedCapacityOptions: { ReservationTypes: ['interruptible-capacity-reservation'] } },
  ],
} satisfies Record<string, [DefaultTargetCapacityType, Partial<CreateFleetRequest>]>;

/** The candidates are of one capacity type, best first. */
export function fleetRequest(
  candidates: readonly Candidate[],
  tags: Tags,
  reservation?: UsableReservation,
): CreateFleetRequest {
  const isSpot = candidates[0]?.offering.capacityType === 'spot';
  const [market, options] = markets[isSpot ? 'spot' : (reservation?.kind ?? 'plain')];
  const names = [...new Set(candidates.map(({ launchTemplate }) => launchTemplate.name))];
  const Tags = tagList(tags);
  return {
    Type: 'instant',
    TargetCapacitySpecification: {
      TotalTargetCapacity: 1,
      DefaultTargetCapacityType: market,
    },
    ...options,
    LaunchTemplateConfigs: names.map((name) => ({
      LaunchTemplateSpecification: { LaunchTemplateName: name, Version: '$Latest' },
      Overrides: candidates.flatMap(({ offering, subnet, launchTemplate }, Priority) =>
        launchTemplate.name === name
          ? {
              InstanceType: offering.instanceType as _InstanceType,
              SubnetId: subnet.id,
              AvailabilityZone: subnet.zone,
              ...(market === 'on-demand' && { Priority }),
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
  /** EC2 does not offer this, or not with these settings. */
  | 'unsupported'
  | 'groupFull'
  /** The vCPUs of a class of types. */
  | 'quota'
  | 'storageQuota'
  | 'noSpot'
  /** The account may launch nothing. */
  | 'account'
  | 'subnetFull'
  | 'subnetGone'
  | 'groupGone'
  | 'throttled'
  | 'templateMissing'
  | 'profile'
  /** The template is at fault on any type. */
  | 'rejected'
  /** The template or the type is. */
  | 'refused'
  | 'other';

/** The first whose code matches, and whose message does if it has one. */
const troubles: readonly (readonly [Trouble, code: RegExp, message?: RegExp])[] = [
  ['subnetFull', /^(InsufficientFreeAddressesInSubnet|InsufficientCidrBlocks)$/],
  ['subnetGone', /^InvalidSubnet(ID)?\.NotFound$/],
  ['groupGone', /^Invalid(Security)?Group(ID)?\.NotFound$/],
  ['noSpot', /^AuthFailure\.ServiceLinkedRoleCreationNotPermitted$/],
  ['quota', /^(VcpuLimit|InstanceLimit|MaxSpotInstanceCount)Exceeded$/],
  ['storageQuota', /^(VolumeLimit|MaxIOPSLimit)Exceeded$/],
  ['account', /^(PendingVerification|Blocked|MaxFleetCountExceeded)$/],
  ['groupFull', /^Insufficient/, /spread placement group/i],
  [
    'capacity',
    /^(Insufficient\w*Capacity|UnfulfillableCapacity|ReservationCapacityExceeded|SpotMaxPriceTooLow)$/,
  ],
  ['capacity', /^InvalidCapacityReservation/],
  ['unsupported', /^Unsupported$/],
  ['unsupported', /^InvalidFleetConfiguration$/, /not supported in your requested Availability Zone/i],
  ['profile', /^InvalidParameterValue$/, /instance ?profile/i],
  [
    'rejected',
    /^(OptInRequired|SecurityGroups?PerIn\w+LimitExceeded|Invalid(UserData|AMIID|BlockDeviceMapping|Snapshot|PlacementGroup))/,
  ],
  ['refused', /^(UnauthorizedOperation|UnsupportedOperation|Invalid(Parameter|FleetConfiguration))/],
];

export function troubleOf({ ErrorCode: code = '', ErrorMessage: message = '' }: CreateFleetError): Trouble {
  if (isThrottle(code)) return 'throttled';
  if (isTemplateMissing(code)) return 'templateMissing';
  return (
    troubles.find(([, codes, words]) => codes.test(code) && (words?.test(message) ?? true))?.[0] ?? 'other'
  );
}

/** A refusal for want of permission carries kilobytes of encoded detail. */
export const wordsOf = ({ ErrorCode = '', ErrorMessage = '' }: CreateFleetError): string =>
  `${ErrorCode}: ${ErrorMessage.replace(/ Encoded authorization failure message:.*/s, '')
    .slice(0, 400)
    .replace(/\.$/, '')}`;

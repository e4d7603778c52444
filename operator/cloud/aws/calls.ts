// Every call that the provider can make, and how fast it may make each.
import type * as arc from '@aws-sdk/client-arc-zonal-shift';
import type * as ec2 from '@aws-sdk/client-ec2';
import type * as eks from '@aws-sdk/client-eks';
import type * as iam from '@aws-sdk/client-iam';
import type * as pricing from '@aws-sdk/client-pricing';
import type * as sqs from '@aws-sdk/client-sqs';
import type * as ssm from '@aws-sdk/client-ssm';
import type { Rate } from './pacing.js';

/** By IAM action: the request and the answer. */
export interface Calls {
  'arc-zonal-shift:GetManagedResource': [arc.GetManagedResourceRequest, arc.GetManagedResourceResponse];
  'ec2:CreateFleet': [ec2.CreateFleetRequest, ec2.CreateFleetResult];
  'ec2:CreateLaunchTemplate': [ec2.CreateLaunchTemplateRequest, ec2.CreateLaunchTemplateResult];
  'ec2:CreateTags': [ec2.CreateTagsRequest, object];
  'ec2:DeleteLaunchTemplate': [ec2.DeleteLaunchTemplateRequest, object];
  'ec2:DeleteTags': [ec2.DeleteTagsRequest, object];
  'ec2:DescribeCapacityReservations': [
    ec2.DescribeCapacityReservationsRequest,
    ec2.DescribeCapacityReservationsResult,
  ];
  'ec2:DescribeImages': [ec2.DescribeImagesRequest, ec2.DescribeImagesResult];
  'ec2:DescribeInstances': [ec2.DescribeInstancesRequest, ec2.DescribeInstancesResult];
  'ec2:DescribeInstanceStatus': [ec2.DescribeInstanceStatusRequest, ec2.DescribeInstanceStatusResult];
  'ec2:DescribeInstanceTypeOfferings': [
    ec2.DescribeInstanceTypeOfferingsRequest,
    ec2.DescribeInstanceTypeOfferingsResult,
  ];
  'ec2:DescribeInstanceTypes': [ec2.DescribeInstanceTypesRequest, ec2.DescribeInstanceTypesResult];
  'ec2:DescribeLaunchTemplates': [ec2.DescribeLaunchTemplatesRequest, ec2.DescribeLaunchTemplatesResult];
  'ec2:DescribePlacementGroups': [ec2.DescribePlacementGroupsRequest, ec2.DescribePlacementGroupsResult];
  'ec2:DescribeRouteTables': [ec2.DescribeRouteTablesRequest, ec2.DescribeRouteTablesResult];
  'ec2:DescribeSecurityGroups': [ec2.DescribeSecurityGroupsRequest, ec2.DescribeSecurityGroupsResult];
  'ec2:DescribeSnapshots': [ec2.DescribeSnapshotsRequest, ec2.DescribeSnapshotsResult];
  'ec2:DescribeSpotPriceHistory': [ec2.DescribeSpotPriceHistoryRequest, ec2.DescribeSpotPriceHistoryResult];
  'ec2:DescribeSubnets': [ec2.DescribeSubnetsRequest, ec2.DescribeSubnetsResult];
  'ec2:GetEbsDefaultKmsKeyId': [ec2.GetEbsDefaultKmsKeyIdRequest, ec2.GetEbsDefaultKmsKeyIdResult];
  'ec2:RunInstances': [ec2.RunInstancesRequest & { DryRun: true }, object];
  'ec2:TerminateInstances': [ec2.TerminateInstancesRequest, object];
  'eks:DescribeAccessEntry': [eks.DescribeAccessEntryRequest, eks.DescribeAccessEntryResponse];
  'eks:DescribeCluster': [eks.DescribeClusterRequest, eks.DescribeClusterResponse];
  'iam:AddRoleToInstanceProfile': [iam.AddRoleToInstanceProfileRequest, object];
  'iam:CreateInstanceProfile': [iam.CreateInstanceProfileRequest, iam.CreateInstanceProfileResponse];
  'iam:DeleteInstanceProfile': [iam.DeleteInstanceProfileRequest, object];
  'iam:GetInstanceProfile': [iam.GetInstanceProfileRequest, iam.GetInstanceProfileResponse];
  'iam:GetRole': [iam.GetRoleRequest, iam.GetRoleResponse];
  'iam:ListInstanceProfiles': [iam.ListInstanceProfilesRequest, iam.ListInstanceProfilesResponse];
  'iam:RemoveRoleFromInstanceProfile': [iam.RemoveRoleFromInstanceProfileRequest, object];
  'iam:SimulatePrincipalPolicy': [iam.SimulatePrincipalPolicyRequest, iam.SimulatePolicyResponse];
  'pricing:GetProducts': [pricing.GetProductsRequest, pricing.GetProductsResponse];
  'sqs:DeleteMessage': [sqs.DeleteMessageRequest, object];
  'sqs:GetQueueUrl': [sqs.GetQueueUrlRequest, sqs.GetQueueUrlResult];
  'sqs:ReceiveMessage': [sqs.ReceiveMessageRequest, sqs.ReceiveMessageResult];
  'ssm:GetParameter': [ssm.GetParameterRequest, ssm.GetParameterResult];
}
export type Action = keyof Calls;

/** A VPC may have no route to these, and nodes are launched without them. So a call to one gives up sooner. */
export const optionalServices: readonly string[] = ['arc-zonal-shift', 'iam', 'pricing'];

// Four fifths of EC2's documented buckets or less, since others in the account draw on them too.
const reads: Rate = { burst: 40, perSecond: 8 };
const writes: Rate = { burst: 40, perSecond: 4 };
const ownRates: Readonly<Partial<Record<Action, Rate>>> = {
  'ec2:RunInstances': { burst: 4, perSecond: 1.6 },
  'pricing:GetProducts': { burst: 8, perSecond: 4 },
  'sqs:DeleteMessage': { burst: 200, perSecond: 100 },
};

export const rateOf = (action: Action): Rate =>
  ownRates[action] ?? (/:(Describe|Get|List|Receive)/.test(action) ? reads : writes);

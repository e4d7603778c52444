// The one door to AWS: every call is named here, paced, bounded in time and retried.
import { EC2, type EC2ClientConfig } from '@aws-sdk/client-ec2';
import { EKS } from '@aws-sdk/client-eks';
import { Pricing } from '@aws-sdk/client-pricing';
import { SQS } from '@aws-sdk/client-sqs';
import { SSM } from '@aws-sdk/client-ssm';
import type * as ec2 from '@aws-sdk/client-ec2';
import type * as eks from '@aws-sdk/client-eks';
import type * as pricing from '@aws-sdk/client-pricing';
import type * as sqs from '@aws-sdk/client-sqs';
import type * as ssm from '@aws-sdk/client-ssm';
import { type Clock, messageOf } from '../../sdk/index.js';
import { Bucket, type Rate } from './pacing.js';

/** By IAM action: the request and the answer. */
interface Calls {
  'ec2:CreateFleet': [ec2.CreateFleetRequest, ec2.CreateFleetResult];
  'ec2:CreateLaunchTemplate': [ec2.CreateLaunchTemplateRequest, ec2.CreateLaunchTemplateResult];
  'ec2:CreateTags': [ec2.CreateTagsRequest, object];
  'ec2:DeleteLaunchTemplate': [ec2.DeleteLaunchTemplateRequest, object];
  'ec2:DeleteTags': [ec2.DeleteTagsRequest, object];
  'ec2:DescribeImages': [ec2.DescribeImagesRequest, ec2.DescribeImagesResult];
  'ec2:DescribeInstances': [ec2.DescribeInstancesRequest, ec2.DescribeInstancesResult];
  'ec2:DescribeInstanceTypeOfferings': [
    ec2.DescribeInstanceTypeOfferingsRequest,
    ec2.DescribeInstanceTypeOfferingsResult,
  ];
  'ec2:DescribeInstanceTypes': [ec2.DescribeInstanceTypesRequest, ec2.DescribeInstanceTypesResult];
  'ec2:DescribeLaunchTemplates': [ec2.DescribeLaunchTemplatesRequest, ec2.DescribeLaunchTemplatesResult];
  'ec2:DescribeSecurityGroups': [ec2.DescribeSecurityGroupsRequest, ec2.DescribeSecurityGroupsResult];
  'ec2:DescribeSpotPriceHistory': [ec2.DescribeSpotPriceHistoryRequest, ec2.DescribeSpotPriceHistoryResult];
  'ec2:DescribeSubnets': [ec2.DescribeSubnetsRequest, ec2.DescribeSubnetsResult];
  'ec2:RunInstances': [ec2.RunInstancesRequest & { DryRun: true }, object];
  'ec2:TerminateInstances': [ec2.TerminateInstancesRequest, object];
  'eks:DescribeCluster': [eks.DescribeClusterRequest, eks.DescribeClusterResponse];
  'pricing:GetProducts': [pricing.GetProductsRequest, pricing.GetProductsResponse];
  'sqs:DeleteMessage': [sqs.DeleteMessageRequest, object];
  'sqs:GetQueueUrl': [sqs.GetQueueUrlRequest, sqs.GetQueueUrlResult];
  'sqs:ReceiveMessage': [sqs.ReceiveMessageRequest, sqs.ReceiveMessageResult];
  'ssm:GetParameter': [ssm.GetParameterRequest, ssm.GetParameterResult];
}
export type Action = keyof Calls;

// Four fifths of EC2's documented buckets or less, since others in the account draw on them too.
const reads: Rate = { burst: 40, perSecond: 8 };
const writes: Rate = { burst: 40, perSecond: 4 };

const rates: Readonly<Record<Action, Rate>> = {
  'ec2:CreateFleet': writes,
  'ec2:CreateLaunchTemplate': writes,
  'ec2:CreateTags': writes,
  'ec2:DeleteLaunchTemplate': writes,
  'ec2:DeleteTags': writes,
  'ec2:DescribeImages': reads,
  'ec2:DescribeInstances': reads,
  'ec2:DescribeInstanceTypeOfferings': reads,
  'ec2:DescribeInstanceTypes': reads,
  'ec2:DescribeLaunchTemplates': reads,
  'ec2:DescribeSecurityGroups': reads,
  'ec2:DescribeSpotPriceHistory': reads,
  'ec2:DescribeSubnets': reads,
  'ec2:RunInstances': { burst: 4, perSecond: 1.6 },
  'ec2:TerminateInstances': writes,
  'eks:DescribeCluster': reads,
  'pricing:GetProducts': { burst: 8, perSecond: 4 },
  'sqs:DeleteMessage': { burst: 200, perSecond: 100 },
  'sqs:GetQueueUrl': reads,
  'sqs:ReceiveMessage': reads,
  'ssm:GetParameter': reads,
};
/** Every call that the provider can make. */
export const actions = Object.keys(rates) as readonly Action[];

/** What is left out comes from the SDK's usual sources: the environment, profiles, Pod Identity, IRSA. */
export type Connection = Pick<EC2ClientConfig, 'credentials' | 'requestHandler'> & {
  readonly region?: string;
  readonly endpoint?: string;
};

export class AwsError extends Error {
  override readonly name = 'AwsError';
  constructor(
    action: Action,
    readonly code: string,
    readonly detail: string,
    options?: ErrorOptions,
  ) {
    super(`${action} failed with ${code}: ${detail}`, options);
  }
}

export const codeOf = (error: unknown): string => (error instanceof AwsError ? error.code : '');
export const isThrottle = (code: string): boolean =>
  /^RequestLimitExceeded|Throttl|TooManyRequests/.test(code);

const attempts = 5;
const timeouts = { connectionTimeout: 10_000, requestTimeout: 60_000, throwOnRequestTimeout: true };

type Method = (input: object, options: { abortSignal: AbortSignal }) => Promise<never>;

export class Api {
  readonly #clients: Readonly<Record<string, { destroy(): void }>>;
  readonly #buckets = new Map<Action, Bucket>();

  private constructor(
    readonly region: string,
    readonly clock: Clock,
    connection: Connection,
  ) {
    // The SDK's own retries would pass the buckets by.
    const config = { requestHandler: timeouts, ...connection, region, maxAttempts: 1 };
    this.#clients = {
      ec2: new EC2(config),
      eks: new EKS(config),
      pricing: new Pricing({ ...config, region: pricingRegion(region) }),
      sqs: new SQS({ ...config, useQueueUrlAsEndpoint: false }),
      ssm: new SSM(config),
    };
  }

  static async connect(connection: Connection, clock: Clock): Promise<Api> {
    // It is about future releases of the SDK, which are ours to choose, and it would break the JSON log.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const region = await new EC2(connection).config.region().catch((cause: unknown) => {
      throw new Error('No AWS region is set. Set AWS_REGION, such as AWS_REGION=us-east-1.', { cause });
    });
    return new Api(region, clock, connection);
  }

  /** Every request must be safe to repeat. Throws AwsError. */
  async call<A extends Action>(action: A, input: Calls[A][0], signal: AbortSignal): Promise<Calls[A][1]> {
    const [service = '', name = ''] = action.split(':');
    const client = this.#clients[service];
    const method = Reflect.get(client ?? {}, name.charAt(0).toLowerCase() + name.slice(1)) as Method;
    const bucket = this.#buckets.get(action) ?? new Bucket(rates[action], this.clock);
    this.#buckets.set(action, bucket);
    for (let attempt = 1; ; attempt++) {
      await bucket.take(1, signal);
      signal.throwIfAborted();
      try {
        return await method.call(client, input, { abortSignal: signal });
      } catch (cause) {
        signal.throwIfAborted();
        const { name: code, $metadata } = cause as Error & { $metadata?: { httpStatusCode?: number } };
        const status = $metadata?.httpStatusCode ?? 500;
        const mayPass =
          isThrottle(code) || ((status >= 500 || status < 300) && !/Credentials|Capacity/.test(code));
        if (!mayPass || attempt === attempts) throw new AwsError(action, code, messageOf(cause), { cause });
      }
      await this.backOff(attempt, signal);
    }
  }

  /** All pages, or an error. An empty page may still have a next. */
  async pages<A extends Action>(action: A, input: Calls[A][0], signal: AbortSignal): Promise<Calls[A][1][]> {
    const pages: Calls[A][1][] = [];
    let NextToken: string | undefined;
    do {
      const page = await this.call(action, { ...input, NextToken }, signal);
      pages.push(page);
      NextToken = (page as { NextToken?: string }).NextToken;
    } while (NextToken);
    return pages;
  }

  backOff(attempt: number, signal: AbortSignal): Promise<void> {
    return this.clock.sleep(200 * 2 ** attempt * (0.5 + Math.random() / 2), signal);
  }

  close(): void {
    for (const client of Object.values(this.#clients)) client.destroy();
  }
}

/** The Price List API is served from a few regions only. */
function pricingRegion(region: string): string {
  if (region.startsWith('cn-')) return 'cn-northwest-1';
  return region.startsWith('eu-') ? 'eu-central-1' : region.startsWith('ap-') ? 'ap-south-1' : 'us-east-1';
}

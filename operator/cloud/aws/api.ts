// The one door to AWS: every call is paced, bounded in time and retried.
import { ARCZonalShift } from '@aws-sdk/client-arc-zonal-shift';
import { EC2, type EC2ClientConfig } from '@aws-sdk/client-ec2';
import { EKS } from '@aws-sdk/client-eks';
import { IAM } from '@aws-sdk/client-iam';
import { Pricing } from '@aws-sdk/client-pricing';
import { SQS } from '@aws-sdk/client-sqs';
import { SSM } from '@aws-sdk/client-ssm';
import { type Clock, messageOf } from '../../sdk/index.js';
import { type Action, type Calls, optionalServices, rateOf } from './calls.js';
import { Bucket } from './pacing.js';
import { proxyAgent } from './proxy-agent.js';

/** What is left out comes from the SDK's usual sources: the environment, profiles, Pod Identity, IRSA. */
export type Connection = Pick<EC2ClientConfig, 'credentials' | 'requestHandler'> & {
  readonly region?: string;
  readonly endpoint?: string;
};

export class AwsError extends Error {
  override readonly name = 'AwsError';
  constructor(
    readonly action: Action,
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
export const isDenied = (code: string): boolean => /^(UnauthorizedOperation|AccessDenied)/.test(code);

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
    const requestHandler = { ...timeouts, httpsAgent: proxyAgent(process.env) };
    const config = { requestHandler, ...connection, region, maxAttempts: 1 };
    this.#clients = {
      'arc-zonal-shift': new ARCZonalShift(config),
      ec2: new EC2(config),
      eks: new EKS(config),
      iam: new IAM(config),
      pricing: new Pricing({ ...config, region: pricingRegion(region) ?? region }),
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
    const bucket = this.#buckets.get(action) ?? new Bucket(rateOf(action), this.clock);
    this.#buckets.set(action, bucket);
    const attempts = optionalServices.includes(service) ? 2 : 5;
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

/** The Price List API is served from a few regions only. Nothing for a partition that has none, such as GovCloud. */
export function pricingRegion(region: string): string | undefined {
  if (/^(us-gov|eusc|\w+-iso\w*)-/.test(region)) return undefined;
  if (region.startsWith('cn-')) return 'cn-northwest-1';
  return region.startsWith('eu-') ? 'eu-central-1' : region.startsWith('ap-') ? 'ap-south-1' : 'us-east-1';
}

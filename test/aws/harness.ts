// The AWS provider on a fresh stub for each test. Time moves only when a test says so, and waits take a moment.
import { labels, offeringKey } from '../../crds/index.js';
import { AwsCloud } from '../../operator/cloud/aws/index.js';
import { type Clock, systemClock } from '../../operator/sdk/index.js';
import { launchRequest, offering } from '../support/launch.js';
import { awsBlock, awsTemplate, connectionTo, silent } from '../unit/aws/connection.js';
import { Refusal, Stub } from './stub/index.js';
import './model.js';

export const { signal } = new AbortController();
export const minute = 60_000;
export const [a, b, c] = ['a', 'b', 'c'].map((zone) => offering('m5.large', `us-east-1${zone}`));
export const spot = offering('m5.large', 'us-east-1a', 'spot');
export const inA = (type: string, capacityType?: string) => offering(type, 'us-east-1a', capacityType);

/** A template with more in its `aws` block. */
export const withAws = (aws: object, spec = {}) => awsTemplate({ ...spec, aws: { ...awsBlock, ...aws } });

const nodeLabels = { [labels.pool]: 'web', [labels.templateHash]: 'v1-0' };

export function useProvider() {
  let skipped = 0;
  let server: Awaited<ReturnType<Stub['listen']>>;
  const clock: Clock = {
    ...systemClock,
    now: () => systemClock.now() + skipped,
    monotonic: () => skipped,
    sleep: (_ms, signal) => systemClock.sleep(2, signal),
  };
  const aws = {
    stub: new Stub(),
    cloud: undefined as unknown as AwsCloud,
    warnings: [] as string[],
    now: () => clock.now(),
    skip: (ms: number) => void (skipped += ms),

    /** As after a restart. */
    start(clusterName = 'prod', { region = 'us-east-1', ...options } = {}) {
      const warn = (_fields, message) => void aws.warnings.push(message);
      const log = { ...silent, debug() {}, info() {}, error() {}, warn };
      const connection = { ...connectionTo(server.endpoint), region };
      return AwsCloud.connect({
        clusterName,
        interruptionQueue: 'notices',
        log,
        clock,
        connection,
        ...options,
      });
    },
    launch(claim: string, offerings = [a, b], more = {}) {
      const images = { amd64: 'ami-plain', 'amd64-nvidia': 'ami-gpu' };
      const request = { offerings, template: awsTemplate(), images, labels: nodeLabels, ...more };
      return aws.cloud.launch(launchRequest(claim, request), signal);
    },
    /** Resolves the template, launches it, and gives the launch template that the machine was built from. */
    async built(template, wanted = a, more = {}) {
      const images = await aws.cloud.resolve(template, signal);
      const result = await aws.launch(`x${aws.stub.instances.length}`, [wanted], {
        template,
        images,
        ...more,
      });
      if (!result.machine) throw new Error(`No ${offeringKey(wanted)}: ${JSON.stringify(result)}`);
      return aws.stub.instances.at(-1).data;
    },
    async type(name: string) {
      return (await aws.cloud.catalog(signal)).instanceTypes.find((it) => it.name === name)!;
    },
    refuse(action: string, code: string, times = Infinity, status = 400) {
      aws.stub.before = (called) => {
        if (called === action && times-- > 0) throw new Refusal(code, status);
      };
    },
    makeIpv6() {
      aws.stub.cluster.kubernetesNetworkConfig = { ipFamily: 'ipv6', serviceIpv6Cidr: 'fd12:3456::/108' };
      for (const it of aws.stub.subnets)
        it.ipv6CidrBlockAssociationSet = [{ ipv6CidrBlock: '2001:db8::/64' }];
    },
  };
  beforeEach(async () => {
    aws.warnings = [];
    aws.stub = new Stub(aws.now);
    server = await aws.stub.listen();
    aws.cloud = await aws.start();
  });
  afterEach(() => server.close());
  return aws;
}

export const userDataOf = ({ UserData }) => Buffer.from(UserData, 'base64').toString();

/** Each exclusion of a result as its requirements, in words. */
export const scopesOf = ({ exclusions = [] }) =>
  exclusions.map(({ requirements }) =>
    requirements
      .map(({ key, operator, values }) => `${key.split('/').at(-1)} ${operator} ${values}`)
      .join('; '),
  );

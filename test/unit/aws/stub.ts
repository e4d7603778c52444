// AWS on the wire, with what moto lacks: failures in fleets, tokens, late visibility and paging.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

const xml = (value): string =>
  Array.isArray(value)
    ? value.map((item) => `<item>${xml(item)}</item>`).join('')
    : typeof value === 'object'
      ? Object.entries(value)
          .map(([key, item]) => (item === undefined ? '' : `<${key}>${xml(item)}</${key}>`))
          .join('')
      : String(value);

/** `A.1.B=x` as `{A: [{B: 'x'}]}`. */
function unflatten(body: string) {
  const root = {};
  for (const [name, value] of new URLSearchParams(body)) {
    const path = name.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) - 1 : key));
    let at = root;
    path.forEach((key, depth) => {
      at = at[key] ??= depth === path.length - 1 ? value : typeof path[depth + 1] === 'number' ? [] : {};
    });
  }
  return root as Record<string, never>;
}

export class Refusal extends Error {
  constructor(
    readonly code: string,
    readonly status = 400,
  ) {
    super(code);
  }
}

const typeOf = (instanceType, defaultVCpus, sizeInMiB, interfaces, addresses, more = {}) => ({
  instanceType,
  hypervisor: 'nitro',
  processorInfo: { supportedArchitectures: ['x86_64'] },
  vCpuInfo: { defaultVCpus },
  memoryInfo: { sizeInMiB },
  networkInfo: { maximumNetworkInterfaces: interfaces, ipv4AddressesPerInterface: addresses },
  ...more,
});
const types = [
  typeOf('m5.large', 2, 8192, 3, 10),
  typeOf('c5.xlarge', 4, 8192, 4, 15),
  typeOf('g4dn.xlarge', 4, 16_384, 3, 10, {
    gpuInfo: { gpus: [{ name: 'T4', manufacturer: 'NVIDIA', count: 1 }] },
    instanceStorageInfo: { totalSizeInGB: 125, nvmeSupport: 'required' },
    ebsInfo: { maximumEbsAttachments: 25 },
  }),
];
const zones = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
const md5 = (body) => createHash('md5').update(body).digest('hex');
const tagsOf = (list = []) => Object.fromEntries(list.map(({ Key, Value }) => [Key, Value]));

export class Stub {
  readonly calls = [];
  readonly instances = [];
  readonly templates = new Map();
  readonly messages = [];
  readonly #tokens = new Map();
  prices: Record<string, string> = { 'm5.large': '0.096', 'c5.xlarge': '0.0000', 'g4dn.xlarge': '0.526' };
  /** New instances are not listed while this is set, until `reveal`. */
  lags = false;
  /** Throw a Refusal here to fail a call. */
  before: (action: string, input) => void = () => undefined;
  /** Give true to drop the connection after a call has had its effect. */
  losesReply: (action: string) => boolean = () => false;
  /** The error code, and message, for an override of a fleet. */
  refuses: (override, capacityType: string) => string | string[] | undefined = () => undefined;

  constructor(readonly now = () => Date.now()) {}

  sent = (action: string) => this.calls.filter((call) => call.action === action);
  reveal = () => this.instances.forEach((instance) => (instance.hidden = false));

  answer(path: string, target: string | undefined, body: string) {
    const isJson = target !== undefined || path.startsWith('/clusters/');
    const input = isJson ? JSON.parse(body || '{}') : unflatten(body);
    const action = target?.split('.').at(-1) ?? input.Action ?? 'DescribeCluster';
    this.calls.push({ action, input, at: this.now() });
    try {
      this.before(action, input);
      if (input.DryRun) throw new Refusal('DryRunOperation', 412);
      const output = this.#actions[action](input);
      return {
        action,
        status: 200,
        body: isJson ? JSON.stringify(output) : xml({ [`${action}Response`]: output }),
      };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { code, status } = error;
      const asXml = xml({ Response: { Errors: { Error: { Code: code, Message: 'refused' } } } });
      return { action, status, body: isJson ? JSON.stringify({ __type: code, message: 'refused' }) : asXml };
    }
  }

  async listen() {
    const server = createServer(async (request, response) => {
      const sent = await text(request).catch(() => undefined);
      if (sent === undefined) return;
      const { action, status, body } = this.answer(
        request.url!,
        request.headers['x-amz-target'] as string,
        sent,
      );
      if (this.losesReply(action)) response.destroy();
      else response.writeHead(status).end(body);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const close = () => (server.closeAllConnections(), void server.close());
    return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
  }

  #listed(ids: string[]) {
    return ids.map((id) => {
      const instance = this.instances.find((it) => it.id === id && !it.hidden);
      if (!instance) throw new Refusal('InvalidInstanceID.NotFound');
      return instance;
    });
  }

  #fleet({ LaunchTemplateConfigs: configs, TargetCapacitySpecification: target, TagSpecification: tagged }) {
    const lifecycle = target.DefaultTargetCapacityType;
    const errorSet = [];
    const overrides = configs.flatMap(
      ({ LaunchTemplateSpecification: { LaunchTemplateName: name }, Overrides }) => {
        if (!this.templates.has(name)) throw new Refusal('InvalidLaunchTemplateName.NotFoundException');
        return Overrides.map((override) => ({ ...override, name }));
      },
    );
    for (const override of overrides.sort((a, b) => a.Priority - b.Priority)) {
      const { InstanceType: instanceType, SubnetId: subnetId, AvailabilityZone: zone, name } = override;
      const launchTemplateAndOverrides = { overrides: { instanceType, subnetId, availabilityZone: zone } };
      const [errorCode, errorMessage = 'refused'] = [this.refuses(override, lifecycle)].flat();
      if (errorCode) {
        errorSet.push({ launchTemplateAndOverrides, errorCode, errorMessage });
        continue;
      }
      const id = `i-${(this.instances.length + 1).toString(16).padStart(17, '0')}`;
      const tags = tagsOf(tagged.find(({ ResourceType }) => ResourceType === 'instance').Tag);
      const data = this.templates.get(name).data;
      this.instances.push({
        id,
        instanceType,
        zone,
        lifecycle,
        tags,
        data,
        state: 'running',
        hidden: this.lags,
      });
      return {
        errorSet,
        fleetInstanceSet: [{ launchTemplateAndOverrides, lifecycle, instanceType, instanceIds: [id] }],
      };
    }
    return { errorSet };
  }

  readonly #actions = {
    DescribeCluster: () => ({
      cluster: {
        endpoint: 'https://api.example.test',
        version: '1.34',
        certificateAuthority: { data: 'Q0E=' },
        kubernetesNetworkConfig: { serviceIpv4Cidr: '172.20.0.0/16' },
      },
    }),
    GetParameter: ({ Name }) => {
      if (/arm64|v0|\/0\//.test(Name)) throw new Refusal('ParameterNotFound');
      return { Parameter: { Value: Name.includes('nvidia') ? 'ami-gpu' : 'ami-plain' } };
    },
    DescribeImages: () => ({
      imagesSet: ['ami-plain', 'ami-gpu'].map((imageId) => ({
        imageId,
        imageState: 'available',
        architecture: 'x86_64',
      })),
    }),
    DescribeSubnets: ({ Filter }) => ({
      subnetSet: ['a1', 'a2', 'b1']
        .filter(() => Filter[0].Value[0] === 'private')
        .map((name) => ({
          subnetId: `subnet-${name}`,
          availabilityZone: `us-east-1${name[0]}`,
          availableIpAddressCount: name === 'a2' ? 100 : 4000,
          vpcId: 'vpc-1',
        })),
    }),
    DescribeSecurityGroups: () => ({ securityGroupInfo: [{ groupId: 'sg-1', vpcId: 'vpc-1' }] }),
    DescribeInstanceTypes: ({ NextToken }) =>
      NextToken ? { instanceTypeSet: types } : { nextToken: 'more' },
    DescribeInstanceTypeOfferings: () => ({
      instanceTypeOfferingSet: types.flatMap(({ instanceType }) =>
        zones.map((location) => ({ instanceType, location })),
      ),
    }),
    DescribeSpotPriceHistory: () => ({
      spotPriceHistorySet: [
        ['0.03', '2030-01-02T00:00:00Z'],
        ['0.05', '2030-01-01T00:00:00Z'],
      ].map(([spotPrice, timestamp]) => ({
        instanceType: 'm5.large',
        availabilityZone: zones[0],
        spotPrice,
        timestamp,
      })),
    }),
    GetProducts: () => ({
      PriceList: Object.entries(this.prices).map(([instanceType, USD]) =>
        JSON.stringify({
          product: { attributes: { instanceType } },
          terms: { OnDemand: { a: { priceDimensions: { b: { pricePerUnit: { USD } } } } } },
        }),
      ),
    }),
    CreateLaunchTemplate: ({ LaunchTemplateName: name, LaunchTemplateData: data, TagSpecification }) => {
      if (this.templates.has(name)) throw new Refusal('InvalidLaunchTemplateName.AlreadyExistsException');
      this.templates.set(name, { data, tags: tagsOf(TagSpecification[0].Tag) });
      return {};
    },
    DescribeLaunchTemplates: ({ Filter: [{ Name, Value }] }) => ({
      launchTemplates: [...this.templates]
        .filter(([, { tags }]) => Value.includes(tags[Name.slice(4)]))
        .map(([name]) => ({ launchTemplateName: name, launchTemplateId: name })),
    }),
    DeleteLaunchTemplate: ({ LaunchTemplateId }) => (this.templates.delete(LaunchTemplateId), {}),
    CreateFleet: (input) => {
      const request = JSON.stringify(input);
      const earlier = this.#tokens.get(input.ClientToken) ?? { request, result: this.#fleet(input) };
      if (earlier.request !== request) throw new Refusal('IdempotentParameterMismatch');
      this.#tokens.set(input.ClientToken, earlier);
      return earlier.result;
    },
    // The first page is always empty.
    DescribeInstances: ({ Filter, NextToken }) => {
      if (!NextToken) return { nextToken: 'more' };
      const matching = this.instances.filter(
        ({ id, tags, hidden }) =>
          !hidden &&
          Filter.every(({ Name, Value }) => {
            const value = Name === 'instance-id' ? id : tags[Name.slice(4)];
            return value !== undefined && (Value.includes(value) || Value.includes('*'));
          }),
      );
      const instancesSet = matching.map(({ id, instanceType, zone, lifecycle, tags, state }) => ({
        instanceId: id,
        instanceType,
        instanceLifecycle: lifecycle === 'spot' ? lifecycle : undefined,
        placement: { availabilityZone: zone },
        instanceState: { name: state },
        tagSet: Object.entries(tags).map(([key, value]) => ({ key, value })),
      }));
      return { reservationSet: [{ instancesSet }] };
    },
    TerminateInstances: ({ InstanceId }) => (
      this.#listed(InstanceId).forEach((it) => (it.state = 'terminated')),
      {}
    ),
    CreateTags: ({ ResourceId, Tag }) => (Object.assign(this.#listed(ResourceId)[0].tags, tagsOf(Tag)), {}),
    DeleteTags: ({ ResourceId, Tag }) => (
      Tag.forEach(({ Key }) => delete this.#listed(ResourceId)[0].tags[Key]),
      {}
    ),
    GetQueueUrl: () => ({ QueueUrl: 'http://127.0.0.1/queue' }),
    ReceiveMessage: () => ({
      Messages: this.messages.map((Body) => ({ Body, ReceiptHandle: Body, MD5OfBody: md5(Body) })),
    }),
    DeleteMessage: ({ ReceiptHandle }) => {
      if (this.messages.includes(ReceiptHandle))
        this.messages.splice(this.messages.indexOf(ReceiptHandle), 1);
      return {};
    },
  };
}

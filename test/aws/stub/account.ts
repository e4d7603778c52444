// What the stub's account holds at first. Fields have the names that they have on the wire.
const typeOf = (instanceType, defaultVCpus, sizeInMiB, interfaces, addresses, more = {}) => ({
  instanceType,
  hypervisor: 'nitro',
  processorInfo: { supportedArchitectures: ['x86_64'], manufacturer: 'Intel', sustainedClockSpeedInGhz: 3.1 },
  vCpuInfo: { defaultVCpus },
  memoryInfo: { sizeInMiB },
  ebsInfo: { maximumEbsAttachments: 27, attachmentLimitType: 'shared' },
  placementGroupInfo: { supportedStrategies: ['cluster', 'partition', 'spread'] },
  ...more,
  networkInfo: {
    maximumNetworkInterfaces: interfaces,
    ipv4AddressesPerInterface: addresses,
    networkCards: [
      { networkCardIndex: 0, maximumNetworkInterfaces: interfaces, baselineBandwidthInGbps: 0.75 },
    ],
    ...more.networkInfo,
  },
});
const gpu = (name, manufacturer, count, more = {}) => ({
  gpuInfo: { gpus: [{ name, manufacturer, count, memoryInfo: { sizeInMiB: 16_384 }, ...more }] },
});
const arm = { processorInfo: { supportedArchitectures: ['arm64'], manufacturer: 'AWS' } };
const noCluster = { placementGroupInfo: { supportedStrategies: ['partition', 'spread'] } };

const knownTypes = [
  typeOf('m5.large', 2, 8192, 3, 10),
  typeOf('c5.xlarge', 4, 8192, 4, 15),
  typeOf('g4dn.xlarge', 4, 16_384, 3, 10, {
    ...gpu('T4', 'NVIDIA', 1),
    instanceStorageInfo: { totalSizeInGB: 125, nvmeSupport: 'required' },
    ebsInfo: { maximumEbsAttachments: 25, attachmentLimitType: 'shared' },
  }),
  typeOf('a1.large', 2, 4096, 3, 10, arm),
  typeOf('c6g.large', 2, 4096, 3, 10, arm),
  typeOf('t3a.nano', 2, 512, 2, 2, noCluster),
  typeOf('m4.large', 2, 8192, 2, 10, { hypervisor: 'xen' }),
  typeOf('m5.metal', 96, 393_216, 15, 50, { hypervisor: undefined }),
  typeOf('m6i.32xlarge', 128, 524_288, 15, 50),
  typeOf('m8i.large', 2, 8192, 3, 20, {
    processorInfo: { supportedArchitectures: ['x86_64'], supportedFeatures: ['nested-virtualization'] },
    ebsInfo: {
      ...{ maximumEbsAttachments: 32, attachmentLimitType: 'dedicated', ebsOptimizedSupport: 'default' },
      ebsOptimizedInfo: { maximumBandwidthInMbps: 10_000 },
    },
    networkInfo: { encryptionInTransitSupported: true },
  }),
  typeOf('i7i.metal-24xl', 96, 786_432, 15, 50, {
    hypervisor: undefined,
    ebsInfo: { maximumEbsAttachments: 39, attachmentLimitType: 'shared' },
  }),
  typeOf('g6f.large', 2, 8192, 2, 10, gpu('L4', 'NVIDIA', 0, { logicalGpuCount: 1 })),
  typeOf('g4ad.xlarge', 4, 16_384, 2, 4, gpu('Radeon Pro V520', 'AMD', 1)),
  typeOf('dl1.24xlarge', 96, 786_432, 15, 50, gpu('Gaudi HL-205', 'Habana', 8)),
  typeOf('inf2.24xlarge', 96, 393_216, 15, 50, {
    neuronInfo: { neuronDevices: [{ name: 'Inferentia2', count: 6, coreInfo: { count: 2 } }] },
  }),
  typeOf('p4d.24xlarge', 96, 1_179_648, 60, 50, {
    ...gpu('A100', 'NVIDIA', 8),
    networkInfo: {
      efaInfo: { maximumEfaInterfaces: 4 },
      networkCards: [0, 1, 2, 3].map((networkCardIndex) => ({
        networkCardIndex,
        maximumNetworkInterfaces: 15,
      })),
    },
  }),
];

export const image = (imageId: string, more = {}) => ({
  imageId,
  name: imageId,
  imageOwnerId: 'amazon',
  imageState: 'available',
  architecture: 'x86_64',
  creationDate: '2026-01-01T00:00:00.000Z',
  rootDeviceName: '/dev/xvda',
  blockDeviceMapping: [{ deviceName: more.rootDeviceName ?? '/dev/xvda', ebs: { volumeSize: 2 } }],
  ...more,
});

export const subnet = (name: string, more = {}) => ({
  subnetId: `subnet-${name}`,
  availabilityZone: `us-east-1${name[0]}`,
  availabilityZoneId: `use1-az${name.charCodeAt(0) - 93}`,
  availableIpAddressCount: name === 'a2' ? 100 : 4000,
  vpcId: 'vpc-1',
  tags: { tier: 'private' },
  ...more,
});

export const group = (groupId: string, more = {}) => ({
  groupId,
  vpcId: 'vpc-1',
  tags: { tier: 'private' },
  ...more,
});

export const reservation = (capacityReservationId: string, more = {}) => ({
  capacityReservationId,
  instanceType: 'm5.large',
  availabilityZone: 'us-east-1a',
  instancePlatform: 'Linux/UNIX',
  tenancy: 'default',
  state: 'active',
  instanceMatchCriteria: 'targeted',
  totalInstanceCount: 1,
  ...more,
});

export const roleArn = (name: string) => `arn:aws:iam::111122223333:role/${name}`;

export class Account {
  cluster = {
    arn: 'arn:aws:eks:us-east-1:111122223333:cluster/prod',
    endpoint: 'https://api.example.test',
    version: '1.34',
    certificateAuthority: { data: 'Q0E=' },
    kubernetesNetworkConfig: { serviceIpv4Cidr: '172.20.0.0/16' } as object,
    resourcesVpcConfig: { vpcId: 'vpc-1', clusterSecurityGroupId: 'sg-1', endpointPrivateAccess: true },
    accessConfig: { authenticationMode: 'API' },
    zonalShiftConfig: { enabled: false },
  };
  zones = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
  types = knownTypes.slice(0, 3);
  /** By type, or by `TYPE REGION TENANCY`. */
  prices: Record<string, string> = { 'm5.large': '0.096', 'c5.xlarge': '0.0000', 'g4dn.xlarge': '0.526' };
  images = ['ami-plain', 'ami-gpu', 'ami-neuron'].map((id) => image(id));
  parameters: Record<string, string> = {};
  subnets = ['a1', 'a2', 'b1'].map((name) => subnet(name));
  groups = [group('sg-1')];
  routeTables = [
    {
      associationSet: [{ main: true }],
      routeSet: [{ destinationCidrBlock: '0.0.0.0/0', natGatewayId: 'nat-1' }],
    },
  ];
  snapshots = [];
  reservations = [];
  placementGroups = [];
  statuses = [];
  shifts = { zonalShifts: [], autoshifts: [] };
  /** By name, the actions that each lacks. */
  roles: Record<string, string[]> = { nodes: [], AWSServiceRoleForEC2Spot: [] };
  profiles = new Map([['nodes', { Path: '/', roles: ['nodes'] }]]);
  accessEntries: Record<string, string> = { [roleArn('nodes')]: 'EC2_LINUX' };
  defaultKey = 'alias/aws/ebs';
  /** The account's default for tags in instance metadata. */
  tagsInMetadata = false;
  /** A policy of the organisation demands this tag on all that is created. */
  requiredTag: string | undefined;

  instances = [];
  templates = new Map();
  messages = [];

  /** Sells these types too, each at a dollar an hour. */
  sell(...names: string[]) {
    this.types.push(...knownTypes.filter(({ instanceType }) => names.includes(instanceType)));
    for (const name of names) this.prices[name] = '1';
  }

  running = (test) => this.instances.filter((it) => it.state !== 'terminated' && test(it));
  freeIn = ({ capacityReservationId: id, totalInstanceCount }) =>
    totalInstanceCount - this.running((it) => it.reservation === id).length;
}

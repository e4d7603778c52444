import assert from 'node:assert/strict';
import { offeringKey } from '../../crds/index.js';
import { machineShape } from '../../operator/cloud/planning/index.js';
import { AwsCloud } from '../../operator/cloud/aws/index.js';
import { type Clock, systemClock } from '../../operator/sdk/index.js';
import { eventually } from '../support/control-plane.js';
import { awsBlock, awsTemplate, connectionTo, silent } from '../unit/aws/connection.js';
import { Refusal, Stub } from '../unit/aws/stub.js';
import { launchRequest, offering } from '../support/launch.js';

describe('the AWS provider, against a stub on loopback', () => {
  const { signal } = new AbortController();
  const [a, b, c] = ['a', 'b', 'c'].map((zone) => offering('m5.large', `us-east-1${zone}`));
  const spot = offering('m5.large', 'us-east-1a', 'spot');
  const minute = 60_000;
  // Time moves only when a test says so, and waits take a moment.
  let now = 0;
  const clock: Clock = {
    ...systemClock,
    monotonic: () => now,
    sleep: (_ms, signal) => systemClock.sleep(2, signal),
  };
  let stub: Stub;
  let server: Awaited<ReturnType<Stub['listen']>>;
  let cloud: AwsCloud;
  let warnings: string[];

  const start = (clusterName = 'prod') => {
    const log = {
      ...silent,
      debug() {},
      info() {},
      error() {},
      warn: (_fields, message) => void warnings.push(message),
    };
    const connection = connectionTo(server.endpoint);
    return AwsCloud.connect({ clusterName, interruptionQueue: 'notices', log, clock, connection });
  };
  const launch = (claim: string, offerings = [a, b], more = {}) => {
    const images = { amd64: 'ami-plain', 'amd64-nvidia': 'ami-gpu' };
    return cloud.launch(
      launchRequest(claim, { offerings, template: awsTemplate(), images, ...more }),
      signal,
    );
  };
  const refuse = (action: string, code: string, times = Infinity, status = 400) => {
    stub.before = (called) => {
      if (called === action && times-- > 0) throw new Refusal(code, status);
    };
  };

  beforeEach(async () => {
    warnings = [];
    stub = new Stub();
    server = await stub.listen();
    cloud = await start();
  });
  afterEach(() => server.close());

  describe('its catalog', () => {
    it('gives shapes, GPUs and the newest prices, and leaves out what has no price', async () => {
      const [gpu, general, ...rest] = (await cloud.catalog(signal)).instanceTypes;
      assert.deepEqual(rest, []);
      assert.deepEqual(
        [gpu.capacity, gpu.overhead, gpu.volumeLimits],
        [
          { cpu: 4, memory: '15155Mi', pods: 29, 'nvidia.com/gpu': 1 },
          { cpu: '80m', memory: '674Mi' },
          { 'ebs.csi.aws.com': 24 },
        ],
      );
      assert.deepEqual(
        general.offerings.map(({ price }) => price),
        [0.096, 0.03, 0.096, 0.096],
      );
      const striped = awsTemplate({ aws: { ...awsBlock, instanceStore: 'RAID0' } });
      const storage = [gpu, general].map((type) => machineShape(type, striped).capacity['ephemeral-storage']);
      assert.deepEqual(storage, [125e9, 20 * 2 ** 30]);
    });

    it('keeps the last good prices, and fails while it has none', async () => {
      const good = await cloud.catalog(signal);
      now += 13 * 60 * minute;
      refuse('GetProducts', 'AccessDeniedException');
      assert.deepEqual(await cloud.catalog(signal), good);
      await assert.rejects((await start()).catalog(signal), /pricing:GetProducts failed with AccessDenied/);
    });
  });

  describe('templates', () => {
    it('resolves each variant that exists, from the published parameter names', async () => {
      const resolve = (image) => cloud.resolve(awsTemplate({ image }), signal);
      assert.deepEqual(await resolve({ version: 'v20260801' }), {
        amd64: 'ami-plain',
        'amd64-nvidia': 'ami-gpu',
      });
      await resolve({ family: 'bottlerocket', version: 'v1.50.0' });
      const names = stub.sent('GetParameter').map(({ input }) => input.Name);
      assert.deepEqual(
        [names[0], names[5]],
        [
          '/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/amazon-eks-node-al2023-x86_64-standard-1.34-v20260801/image_id',
          '/aws/service/bottlerocket/aws-k8s-1.34-nvidia/x86_64/1.50.0/image_id',
        ],
      );
      await assert.rejects(resolve({ version: 'v0' }), /TemplateRejected: al2023 has no release v0/);
      await assert.rejects(resolve({ ids: { amd64: 'ami-gone' } }), /TemplateRejected.*not available/);
      await assert.rejects(resolve({ ids: { arm64: 'ami-plain' } }), /TemplateRejected.*not for arm64/);
    });

    it("looks up a release for the template's Kubernetes version, if it has one", async () => {
      await cloud.resolve(awsTemplate({ image: { kubernetesVersion: '1.33' } }), signal);
      assert.match(stub.sent('GetParameter')[0].input.Name, /optimized-ami\/1\.33\//);
    });

    it('gives a GPU machine the id that is pinned for it, and otherwise that of its architecture', async () => {
      for (const ids of [{ amd64: 'ami-plain', 'amd64-nvidia': 'ami-gpu' }, { amd64: 'ami-plain' }]) {
        const template = awsTemplate({ image: { ids } });
        const images = await cloud.resolve(template, signal);
        await launch(`x${stub.instances.length}`, [offering('g4dn.xlarge', 'us-east-1a')], {
          template,
          images,
        });
      }
      assert.deepEqual(
        stub.instances.map(({ data }) => data.ImageId),
        ['ami-gpu', 'ami-plain'],
      );
    });

    it('reports what selectors match, and rejects one that matches nothing', async () => {
      assert.deepEqual(await cloud.network(awsTemplate(), signal), {
        subnets: ['subnet-a1', 'subnet-a2', 'subnet-b1'],
        securityGroups: ['sg-1'],
        zones: ['us-east-1a', 'us-east-1b'],
      });
      const aws = { ...awsBlock, subnets: [...awsBlock.subnets, { tags: { tier: 'typo' } }] };
      await assert.rejects(cloud.network(awsTemplate({ aws }), signal), /TemplateRejected: aws.subnets\[1\]/);
    });

    it('launches with every disk field, IMDSv2 and the GPU image', async () => {
      const disks = [{ size: '30500Mi', iops: 4000, throughput: 250, kmsKeyID: 'key' }];
      await launch('x', [offering('g4dn.xlarge', 'us-east-1a')], { template: awsTemplate({ disks }) });
      const { ImageId, BlockDeviceMapping, MetadataOptions } = stub.instances[0].data;
      assert.deepEqual(
        [ImageId, MetadataOptions.HttpTokens, MetadataOptions.HttpPutResponseHopLimit],
        ['ami-gpu', 'required', '1'],
      );
      assert.deepEqual(BlockDeviceMapping[0].Ebs, {
        VolumeSize: '30',
        VolumeType: 'gp3',
        Iops: '4000',
        Throughput: '250',
        Encrypted: 'true',
        KmsKeyId: 'key',
        DeleteOnTermination: 'true',
      });
    });

    it('shares a launch template, makes it again if it vanishes, and collects only its own idle ones', async () => {
      await Promise.all([launch('x'), launch('y')]);
      assert.equal(stub.sent('CreateLaunchTemplate').length, 1);
      stub.templates.clear();
      assert.ok((await launch('z')).machine);
      stub.templates.set('theirs', { tags: { 'poolwright.dev/cluster': 'staging' } });
      await cloud.collect(signal);
      assert.equal(stub.templates.size, 2);
      now += 11 * minute;
      await cloud.collect(signal);
      assert.deepEqual([...stub.templates.keys()], ['theirs']);
    });
  });

  describe('a launch', () => {
    it('names what was sold out also when it succeeds, and falls back from spot', async () => {
      stub.refuses = ({ AvailabilityZone }) =>
        AvailabilityZone === a.zone ? 'InsufficientInstanceCapacity' : undefined;
      const { machine, soldOut } = await launch('x', [spot, c, a, b]);
      assert.deepEqual([machine?.offering, soldOut], [b, [spot, c, a]]);
    });

    it('takes a used-up quota for no capacity, and says so', async () => {
      stub.refuses = () => 'VcpuLimitExceeded';
      assert.deepEqual(await launch('x'), { soldOut: [a, b] });
      assert.match(warnings[0], /quota/);
      assert.equal(await cloud.find('x', signal), undefined);
    });

    it('moves from a full subnet to another in the zone', async () => {
      stub.refuses = ({ SubnetId }) =>
        SubnetId === 'subnet-a1' ? 'InsufficientFreeAddressesInSubnet' : undefined;
      const { machine, soldOut } = await launch('x', [a]);
      assert.deepEqual([machine?.offering, soldOut], [a, []]);
    });

    it('never takes throttling, thrown or listed, or an unknown error for no capacity', async () => {
      refuse('CreateFleet', 'RequestLimitExceeded', 3, 503);
      assert.deepEqual((await launch('x')).soldOut, []);
      for (const code of ['RequestLimitExceeded', 'InternalError']) {
        stub.refuses = () => code;
        await assert.rejects(launch(code), { name: 'AwsError', code });
        stub.refuses = () => undefined;
        assert.ok((await launch(code)).machine);
      }
      assert.equal(stub.instances.length, 3);
    });

    it('waits for a new instance profile, and rejects a template that EC2 keeps refusing', async () => {
      const noProfile = ['InvalidParameterValue', 'Invalid IAM Instance Profile name'];
      stub.refuses = () => (stub.sent('CreateFleet').length < 3 ? noProfile : undefined);
      assert.ok((await launch('x')).machine);
      for (const error of [noProfile, ['UnauthorizedOperation'], ['InvalidUserData.Malformed']]) {
        stub.refuses = () => error;
        await assert.rejects(launch(error[0]), { name: 'TemplateRejected', message: new RegExp(error[0]) });
      }
    });

    it('makes one machine when a reply is lost', async () => {
      stub.losesReply = (action) => action === 'CreateFleet' && stub.sent(action).length === 1;
      assert.ok((await launch('x')).machine);
      assert.deepEqual([stub.sent('CreateFleet').length, stub.instances.length], [2, 1]);
    });

    it('makes one machine across a restart while EC2 lags, even if the request has changed', async () => {
      stub.lags = true;
      const { machine } = await launch('x');
      cloud = await start();
      assert.equal(await cloud.find('x', signal, 'launch'), undefined);
      assert.equal((await launch('x')).machine?.providerID, machine?.providerID);
      cloud = await start();
      stub.before = () => void (stub.sent('DescribeInstances').length > 8 && stub.reveal());
      assert.equal((await launch('x', [b])).machine?.providerID, machine?.providerID);
      assert.equal(stub.instances.length, 1);
    });
  });

  describe('what it knows of machines', () => {
    it('does not take one that is not listed yet for gone, or for ended', async () => {
      stub.lags = true;
      const { machine } = await launch('x');
      assert.deepEqual([await cloud.find('x', signal), await cloud.list(signal)], [machine, [machine]]);
      await assert.rejects(cloud.terminate(machine!.providerID, signal), /InvalidInstanceID.NotFound/);
      stub.reveal();
      await cloud.terminate(machine!.providerID, signal);
      assert.equal(await cloud.find('x', signal), undefined);
    });

    it('is not sure of an empty answer after a restart, or after a launch with no answer', async () => {
      await assert.rejects(cloud.find('x', signal), /may not show a new one yet/);
      now += 3 * minute;
      assert.equal(await cloud.find('x', signal), undefined);
      stub.lags = true;
      stub.losesReply = (action) => action === 'CreateFleet';
      await assert.rejects(launch('x'), /ec2:CreateFleet failed/);
      await assert.rejects(cloud.find('x', signal), /may not show a new one yet/);
      stub.reveal();
      assert.deepEqual((await cloud.find('x', signal))?.offering, a);
    });

    it('reads past an empty page, and fails when a later page does', async () => {
      await launch('x');
      cloud = await start();
      assert.equal((await cloud.list(signal)).length, 1);
      stub.before = (_action, { NextToken }) => {
        if (NextToken) throw new Refusal('Unavailable', 503);
      };
      await assert.rejects(cloud.list(signal), /Unavailable/);
      await assert.rejects(cloud.find('x', signal), /Unavailable/);
    });

    it('ends the rest of a batch that one id fails', async () => {
      const { machine: listed } = await launch('x');
      stub.lags = true;
      const { machine: late } = await launch('y');
      const ended = await Promise.allSettled(
        [listed, late].map((it) => cloud.terminate(it!.providerID, signal)),
      );
      assert.deepEqual(
        ended.map(({ status }) => status),
        ['fulfilled', 'rejected'],
      );
      assert.equal(stub.instances[0].state, 'terminated');
    });

    it("replaces the template's tags, and leaves other people's", async () => {
      const { machine } = await launch('x', [a], {
        template: awsTemplate({ tags: { old: '1', kept: '1' } }),
      });
      const { tags } = stub.instances[0];
      tags.backup = 'daily';
      await (await start()).retag(machine!.providerID, { kept: '2' }, signal);
      assert.deepEqual(
        [tags.old, tags.kept, tags.backup, tags['poolwright.dev/claim']],
        [undefined, '2', 'daily', 'x'],
      );
    });

    it('refuses a cluster name that a filter would read as a wildcard', () =>
      assert.rejects(start('prod*'), /--cluster-name/));

    it('keeps notices across a restart, and clears the queue of all else', async () => {
      for (const claim of ['spot', 'stopped', 'maintained', 'advised']) await launch(claim, [spot]);
      const [first, second, third, fourth] = stub.instances.map(({ id }) => id);
      const event = (source, type, detail) => JSON.stringify({ source, 'detail-type': type, detail });
      const maintenance = {
        service: 'EC2',
        eventTypeCategory: 'scheduledChange',
        affectedEntities: [{ entityValue: third }],
      };
      stub.messages.push(
        event('aws.ec2', 'EC2 Spot Instance Interruption Warning', { 'instance-id': first }),
        event('aws.ec2', 'EC2 Instance State-change Notification', {
          'instance-id': second,
          state: 'stopping',
        }),
        event('aws.health', 'AWS Health Event', maintenance),
        event('aws.ec2', 'EC2 Instance Rebalance Recommendation', { 'instance-id': fourth }),
        event('aws.ec2', 'EC2 Spot Instance Interruption Warning', { 'instance-id': 'i-0123456789abcdef0' }),
        'not JSON',
      );
      await cloud.list(signal);
      now += 3 * minute;
      refuse('CreateTags', 'UnauthorizedOperation', 1);
      const stop = new AbortController();
      const running = cloud.run(stop.signal);
      await eventually(() => stub.messages.length === 0).finally(() => stop.abort());
      await running;
      const machines = await (await start()).list(signal);
      assert.deepEqual(
        machines.map(({ state }) => state),
        ['interrupted', 'interrupted', 'interrupted', 'running'],
      );
      assert.equal(offeringKey(machines[0].offering), offeringKey(spot));
    });
  });
});

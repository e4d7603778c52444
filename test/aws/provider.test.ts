import assert from 'node:assert/strict';
import { offeringKey } from '../../crds/index.js';
import { machineShape } from '../../operator/cloud/planning/index.js';
import { eventually } from '../support/control-plane.js';
import { awsBlock, awsTemplate } from '../unit/aws/connection.js';
import { offering } from '../support/launch.js';
import { a, b, c, minute, signal, spot, useProvider } from './harness.js';
import { Refusal } from './stub/index.js';

describe('the AWS provider, against a stub on loopback', () => {
  const aws = useProvider();
  const { launch, refuse, start } = aws;

  describe('its catalog', () => {
    it('gives shapes, GPUs and the newest prices, and leaves out what has no price', async () => {
      const [gpu, general, ...rest] = (await aws.cloud.catalog(signal)).instanceTypes;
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

    it('keeps the last good prices', async () => {
      const good = await aws.cloud.catalog(signal);
      aws.skip(13 * 60 * minute);
      refuse('GetProducts', 'InternalError', Infinity, 500);
      assert.deepEqual(await aws.cloud.catalog(signal), good);
    });
  });

  describe('templates', () => {
    it('resolves each variant that exists, from the published parameter names', async () => {
      const resolve = (image) => aws.cloud.resolve(awsTemplate({ image }), signal);
      assert.deepEqual(await resolve({ version: 'v20260801' }), {
        amd64: 'ami-plain',
        'amd64-nvidia': 'ami-gpu',
        'amd64-neuron': 'ami-neuron',
      });
      await resolve({ family: 'bottlerocket', version: 'v1.50.0' });
      const names = aws.stub.sent('GetParameter').map(({ input }) => input.Name);
      assert.deepEqual(
        [names[0], names[6]],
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
      await aws.cloud.resolve(awsTemplate({ image: { kubernetesVersion: '1.33' } }), signal);
      assert.match(aws.stub.sent('GetParameter')[0].input.Name, /optimized-ami\/1\.33\//);
    });

    it('gives a GPU machine the id that is pinned for it, and otherwise that of its architecture', async () => {
      for (const ids of [{ amd64: 'ami-plain', 'amd64-nvidia': 'ami-gpu' }, { amd64: 'ami-plain' }]) {
        const template = awsTemplate({ image: { ids } });
        const images = await aws.cloud.resolve(template, signal);
        await launch(`x${aws.stub.instances.length}`, [offering('g4dn.xlarge', 'us-east-1a')], {
          template,
          images,
        });
      }
      assert.deepEqual(
        aws.stub.instances.map(({ data }) => data.ImageId),
        ['ami-gpu', 'ami-plain'],
      );
    });

    it('reports what selectors match, and rejects one that matches nothing', async () => {
      assert.deepEqual(await aws.cloud.network(awsTemplate(), signal), {
        subnets: ['subnet-a1', 'subnet-a2', 'subnet-b1'],
        securityGroups: ['sg-1'],
        zones: ['us-east-1a', 'us-east-1b'],
      });
      const block = { ...awsBlock, subnets: [...awsBlock.subnets, { tags: { tier: 'typo' } }] };
      await assert.rejects(
        aws.cloud.network(awsTemplate({ aws: block }), signal),
        /TemplateRejected: aws.subnets\[1\]/,
      );
    });

    it('launches with every disk field, IMDSv2 and the GPU image', async () => {
      const disks = [{ size: '30500Mi', iops: 4000, throughput: 250, kmsKeyID: 'key' }];
      await launch('x', [offering('g4dn.xlarge', 'us-east-1a')], { template: awsTemplate({ disks }) });
      const { ImageId, BlockDeviceMapping, MetadataOptions } = aws.stub.instances[0].data;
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
      assert.equal(aws.stub.sent('CreateLaunchTemplate').length, 1);
      aws.stub.templates.clear();
      assert.ok((await launch('z')).machine);
      aws.stub.templates.set('theirs', { tags: { 'poolwright.dev/cluster': 'staging' } });
      await aws.cloud.collect(signal);
      assert.equal(aws.stub.templates.size, 2);
      aws.skip(11 * minute);
      await aws.cloud.collect(signal);
      assert.deepEqual([...aws.stub.templates.keys()], ['theirs']);
    });
  });

  describe('a launch', () => {
    it('names what was sold out also when it succeeds, and falls back from spot', async () => {
      aws.stub.refuses = ({ AvailabilityZone }) =>
        AvailabilityZone === a.zone ? 'InsufficientInstanceCapacity' : undefined;
      const { machine, soldOut } = await launch('x', [spot, c, a, b]);
      assert.deepEqual([machine?.offering, soldOut], [b, [spot, c, a]]);
    });

    it('moves from a full subnet to another in the zone', async () => {
      aws.stub.refuses = ({ SubnetId }) =>
        SubnetId === 'subnet-a1' ? 'InsufficientFreeAddressesInSubnet' : undefined;
      const { machine, soldOut } = await launch('x', [a]);
      assert.deepEqual([machine?.offering, soldOut], [a, []]);
    });

    it('never takes throttling, thrown or listed, or an unknown error for no capacity', async () => {
      refuse('CreateFleet', 'RequestLimitExceeded', 3, 503);
      assert.deepEqual((await launch('x')).soldOut, []);
      for (const code of ['RequestLimitExceeded', 'InternalError']) {
        aws.stub.refuses = () => code;
        await assert.rejects(launch(code), { name: 'AwsError', code });
        aws.stub.refuses = () => undefined;
        assert.ok((await launch(code)).machine);
      }
      assert.equal(aws.stub.instances.length, 3);
    });

    it('waits for a new instance profile, and rejects a template that EC2 keeps refusing', async () => {
      const noProfile = ['InvalidParameterValue', 'Invalid IAM Instance Profile name'];
      aws.stub.refuses = () => (aws.stub.sent('CreateFleet').length < 3 ? noProfile : undefined);
      assert.ok((await launch('x')).machine);
      for (const error of [noProfile, ['InvalidUserData.Malformed']]) {
        aws.stub.refuses = () => error;
        await assert.rejects(launch(error[0]), { name: 'TemplateRejected', message: new RegExp(error[0]) });
      }
    });

    it('makes one machine when a reply is lost', async () => {
      aws.stub.losesReply = (action) => action === 'CreateFleet' && aws.stub.sent(action).length === 1;
      assert.ok((await launch('x')).machine);
      assert.deepEqual([aws.stub.sent('CreateFleet').length, aws.stub.instances.length], [2, 1]);
    });

    it('makes one machine across a restart while EC2 lags, even if the request has changed', async () => {
      aws.stub.lags = true;
      const { machine } = await launch('x');
      aws.cloud = await start();
      assert.equal(await aws.cloud.find('x', signal, 'launch'), undefined);
      assert.equal((await launch('x')).machine?.providerID, machine?.providerID);
      aws.cloud = await start();
      aws.stub.before = () => void (aws.stub.sent('DescribeInstances').length > 8 && aws.stub.reveal());
      assert.equal((await launch('x', [b])).machine?.providerID, machine?.providerID);
      assert.equal(aws.stub.instances.length, 1);
    });
  });

  describe('what it knows of machines', () => {
    it('does not take one that is not listed yet for gone, or for ended', async () => {
      aws.stub.lags = true;
      const { machine } = await launch('x');
      assert.deepEqual(
        [await aws.cloud.find('x', signal), await aws.cloud.list(signal)],
        [machine, [machine]],
      );
      await assert.rejects(aws.cloud.terminate(machine!, signal), /InvalidInstanceID.NotFound/);
      aws.stub.reveal();
      await aws.cloud.terminate(machine!, signal);
      assert.equal(await aws.cloud.find('x', signal), undefined);
    });

    it('is not sure of an empty answer after a restart, or after a launch with no answer', async () => {
      await assert.rejects(aws.cloud.find('x', signal), /may not show a new one yet/);
      aws.skip(3 * minute);
      assert.equal(await aws.cloud.find('x', signal), undefined);
      aws.stub.lags = true;
      aws.stub.losesReply = (action) => action === 'CreateFleet';
      await assert.rejects(launch('x'), /ec2:CreateFleet failed/);
      await assert.rejects(aws.cloud.find('x', signal), /may not show a new one yet/);
      aws.stub.reveal();
      assert.deepEqual((await aws.cloud.find('x', signal))?.offering, a);
    });

    it('reads past an empty page, and fails when a later page does', async () => {
      await launch('x');
      aws.cloud = await start();
      assert.equal((await aws.cloud.list(signal)).length, 1);
      aws.stub.before = (_action, { NextToken }) => {
        if (NextToken) throw new Refusal('Unavailable', 503);
      };
      await assert.rejects(aws.cloud.list(signal), /Unavailable/);
      await assert.rejects(aws.cloud.find('x', signal), /Unavailable/);
    });

    it('ends the rest of a batch that one id fails', async () => {
      const { machine: listed } = await launch('x');
      aws.stub.lags = true;
      const { machine: late } = await launch('y');
      const ended = await Promise.allSettled([listed, late].map((it) => aws.cloud.terminate(it!, signal)));
      assert.deepEqual(
        ended.map(({ status }) => status),
        ['fulfilled', 'rejected'],
      );
      assert.equal(aws.stub.instances[0].state, 'terminated');
    });

    it("replaces the template's tags, and leaves other people's", async () => {
      const { machine } = await launch('x', [a], {
        template: awsTemplate({ tags: { old: '1', kept: '1' } }),
      });
      const { tags } = aws.stub.instances[0];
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
      const [first, second, third, fourth] = aws.stub.instances.map(({ id }) => id);
      const event = (source, type, detail) => JSON.stringify({ source, 'detail-type': type, detail });
      const maintenance = {
        service: 'EC2',
        eventTypeCategory: 'scheduledChange',
        affectedEntities: [{ entityValue: third }],
      };
      aws.stub.messages.push(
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
      await aws.cloud.list(signal);
      aws.skip(3 * minute);
      refuse('CreateTags', 'UnauthorizedOperation', 1);
      const stop = new AbortController();
      const running = aws.cloud.run(stop.signal);
      await eventually(() => aws.stub.messages.length === 0).finally(() => stop.abort());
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

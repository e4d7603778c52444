import assert from 'node:assert/strict';
import { awsTemplate } from '../unit/aws/connection.js';
import { inA, minute, scopesOf, signal, useProvider } from './harness.js';
import { image } from './stub/index.js';

describe('images on AWS', () => {
  const aws = useProvider();
  const resolve = (spec) => aws.cloud.resolve(awsTemplate(spec), signal);
  const selecting = (...selector) => resolve({ image: { selector } });
  const made = (month: number) => ({ creationDate: `2026-0${month}-01T00:00:00.000Z` });

  describe('that are searched for', () => {
    beforeEach(() => {
      const ours = { imageOwnerId: 'self', tags: { team: 'data' } };
      aws.stub.images.push(
        image('ami-old', { name: 'base-1', ...ours, ...made(1) }),
        image('ami-new', { name: 'base-2', ...ours, ...made(2) }),
        image('ami-arm', { name: 'base-arm', ...ours, ...made(1), architecture: 'arm64' }),
        image('ami-deprecated', {
          name: 'base-3',
          ...ours,
          ...made(3),
          deprecationTime: '2026-04-01T00:00:00Z',
        }),
        image('ami-pending', { name: 'base-4', ...ours, ...made(4), imageState: 'pending' }),
        image('ami-stranger', { name: 'base-5', imageOwnerId: '999999999999', ...made(5) }),
      );
    });

    it("are the newest sound one of each architecture, and never a stranger's by name alone", async () => {
      for (const selector of [{ name: 'base-*' }, { tags: { team: 'data' } }])
        assert.deepEqual(await selecting(selector), { amd64: 'ami-new', arm64: 'ami-arm' });
      assert.deepEqual(await selecting({ name: 'base-*', owner: '999999999999' }), { amd64: 'ami-stranger' });
      assert.deepEqual(await selecting({ name: 'base-3' }), { amd64: 'ami-deprecated' });
      assert.deepEqual(await selecting({ id: 'ami-old' }, { id: 'ami-arm' }), {
        amd64: 'ami-old',
        arm64: 'ami-arm',
      });
    });

    it('can come from a parameter, whose value is not shown if it is no id', async () => {
      Object.assign(aws.stub.parameters, { '/base': 'ami-old', '/password': 'hunter2' });
      assert.deepEqual(await selecting({ ssmParameter: '/base' }), { amd64: 'ami-old' });
      await assert.rejects(
        selecting({ ssmParameter: '/password' }),
        /^TemplateRejected(?!.*hunter2).*holds no image id/,
      );
      aws.stub.denied = ['GetParameter'];
      await assert.rejects(selecting({ ssmParameter: '/base' }), /TemplateRejected.*ImageParameterArns/);
    });

    it('draw a warning for an entry that matches none, and a refusal if all do', async () => {
      const template = awsTemplate({ image: { selector: [{ name: 'base-*' }, { name: 'typo' }] } });
      assert.match((await aws.cloud.network(template, signal)).warnings[0], /selector\[1\] matches no image/);
      await assert.rejects(selecting({ name: 'typo' }), /TemplateRejected: image.selector matches no image/);
    });

    it('serve GPU types too, and give way to ids', async () => {
      const selector = [{ name: 'base-*' }];
      assert.equal(
        (await aws.built(awsTemplate({ image: { selector } }), inA('g4dn.xlarge'))).ImageId,
        'ami-new',
      );
      assert.deepEqual(await resolve({ image: { selector, ids: { amd64: 'ami-old' } } }), {
        amd64: 'ami-old',
      });
    });
  });

  describe('of a release', () => {
    it('lose only the variant that does not fit the disk', async () => {
      aws.stub.images[1].blockDeviceMapping[0].ebs.volumeSize = 40;
      const images = await resolve({});
      assert.deepEqual(Object.keys(images), ['amd64', 'amd64-neuron']);
      assert.match((await aws.cloud.network(awsTemplate(), signal)).warnings[0], /amd64-nvidia.*needs 40Gi/);
      const result = await aws.launch('x', [inA('g4dn.xlarge')], { images });
      assert.deepEqual(scopesOf(result), ['pool In web; template-hash In v1-0; instance-family In g4dn']);
    });

    it('give Neuron types their own, also in a revision from before there was one', async () => {
      aws.stub.sell('inf2.24xlarge');
      const inf = inA('inf2.24xlarge');
      await aws.launch('x', [inf], { images: { amd64: 'ami-plain' } });
      const bottlerocket = await aws.built(awsTemplate({ image: { family: 'bottlerocket' } }), inf);
      assert.deepEqual(
        [aws.stub.instances[0].data.ImageId, bottlerocket.ImageId],
        ['ami-neuron', 'ami-plain'],
      );
    });

    it('give a share of a GPU the NVIDIA image', async () => {
      aws.stub.sell('g6f.large');
      assert.equal((await aws.type('g6f.large')).capacity['nvidia.com/gpu'], 1);
      assert.equal((await aws.built(awsTemplate(), inA('g6f.large'))).ImageId, 'ami-gpu');
    });
  });

  describe('and their disks', () => {
    const ubuntu = (spec = {}) => ({ image: { family: 'custom', ids: { amd64: 'ami-ubuntu' } }, ...spec });
    beforeEach(() => {
      const kept = (deviceName) => ({ deviceName, ebs: { volumeSize: 8, deleteOnTermination: false } });
      const blockDeviceMapping = [kept('/dev/sda1'), kept('/dev/sdf')];
      aws.stub.images.push(image('ami-ubuntu', { rootDeviceName: '/dev/sda1', blockDeviceMapping }));
      aws.stub.snapshots.push({ snapshotId: 'snap-1', status: 'completed', volumeSize: 50 });
    });

    it("make the default disk the image's root, and let no disk outlive the machine", async () => {
      const { BlockDeviceMapping } = await aws.built(awsTemplate(ubuntu()));
      assert.deepEqual(
        BlockDeviceMapping.map(({ DeviceName, Ebs }) => [
          DeviceName,
          Ebs.VolumeSize,
          Ebs.DeleteOnTermination,
        ]),
        [
          ['/dev/sda1', '20', 'true'],
          ['/dev/sdf', undefined, 'true'],
        ],
      );
    });

    it('are refused if none is the root', async () => {
      const disks = [{ device: '/dev/xvdb', size: '200Gi' }];
      await assert.rejects(resolve(ubuntu({ disks })), /none is the image's root, \/dev\/sda1/);
      await assert.rejects(resolve({ disks }), /none is the image's root, \/dev\/xvda/);
    });

    it('start from a snapshot that exists and fits', async () => {
      const from = (disk) =>
        awsTemplate({ image: { family: 'bottlerocket' }, disks: [{ snapshotID: 'snap-1', ...disk }] });
      const { BlockDeviceMapping } = await aws.built(
        from({ size: '50Gi', volumeInitializationRate: 300, encrypted: false }),
      );
      assert.deepEqual(
        BlockDeviceMapping.map(({ Ebs }) => [Ebs.SnapshotId, Ebs.VolumeInitializationRate]),
        [
          [undefined, undefined],
          ['snap-1', '300'],
        ],
      );
      await assert.rejects(aws.cloud.network(from({}), signal), /snap-1 needs 50Gi/);
      await assert.rejects(
        aws.cloud.network(from({ snapshotID: 'snap-2' }), signal),
        /snap-2 is not available/,
      );
      aws.stub.denied = ['DescribeSnapshots'];
      aws.skip(10 * minute);
      assert.match((await aws.cloud.network(from({}), signal)).warnings[0], /snapshots are not checked/);
    });
  });
});

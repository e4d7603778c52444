import assert from 'node:assert/strict';
import { parse } from 'yaml';
import { amountOf } from '../../crds/index.js';
import { machineShape } from '../../operator/cloud/planning/index.js';
import { awsTemplate } from '../unit/aws/connection.js';
import { inA, minute, signal, useProvider, userDataOf, withAws } from './harness.js';

describe("EC2's types", () => {
  const aws = useProvider();
  const factsOf = async (name) =>
    Object.fromEntries(
      Object.entries((await aws.type(name)).labels).map(([key, value]) => [
        key.replace(/.*instance-/, ''),
        value,
      ]),
    );
  const shapeOf = async (name, template = awsTemplate()) => machineShape(await aws.type(name), template);
  const priceOf = async (name, zone = 'us-east-1a') =>
    (await aws.type(name)).offerings.find((it) => it.zone === zone && it.capacityType === 'on-demand')?.price;

  it('have the labels that Karpenter gives them', async () => {
    aws.stub.sell('m8i.large', 'g4ad.xlarge', 'inf2.24xlarge');
    const has = async (name, facts) =>
      assert.deepEqual({ ...(await factsOf(name)), ...facts }, await factsOf(name));
    await has('m5.large', {
      ...{ 'cpu-manufacturer': 'intel', 'cpu-sustained-clock-speed-mhz': '3100', 'network-bandwidth': '750' },
      ...{ 'capability-flex': 'false', 'encryption-in-transit-supported': 'false' },
    });
    await has('m8i.large', { 'ebs-bandwidth': '10000', 'encryption-in-transit-supported': 'true' });
    await has('g4ad.xlarge', {
      'gpu-manufacturer': 'amd',
      'gpu-name': 'radeon-pro-v520',
      'gpu-memory': '16384',
    });
    await has('inf2.24xlarge', {
      'accelerator-name': 'inferentia2',
      'accelerator-manufacturer': 'aws',
      'accelerator-count': '6',
    });
  });

  it('have their devices under the names that the plugins report', async () => {
    const names = ['g4ad.xlarge', 'dl1.24xlarge', 'inf2.24xlarge', 'p4d.24xlarge', 't3a.nano', 'm4.large'];
    aws.stub.sell(...names);
    const devices = [];
    for (const name of [...names, 'm5.large'])
      devices.push(
        Object.entries((await shapeOf(name)).allocatable)
          .filter(([key]) => key.includes('/'))
          .join(' '),
      );
    assert.deepEqual(devices, [
      'amd.com/gpu,1 vpc.amazonaws.com/pod-eni,12',
      'habana.ai/gaudi,8 vpc.amazonaws.com/pod-eni,98',
      'aws.amazon.com/neuron,6 aws.amazon.com/neuroncore,12 vpc.amazonaws.com/pod-eni,98',
      'nvidia.com/gpu,8 vpc.amazonaws.com/efa,4 vpc.amazonaws.com/pod-eni,62',
      '',
      '',
      'vpc.amazonaws.com/pod-eni,8',
    ]);
  });

  it('are promised no more memory than a t3a.nano has reported', async () => {
    aws.stub.sell('t3a.nano');
    assert.ok((await shapeOf('t3a.nano')).capacity.memory <= amountOf('memory', '453Mi'));
  });

  it('give up an attachment for each further interface, where they share the limit', async () => {
    const names = ['m6i.32xlarge', 'm8i.large', 'm4.large', 'i7i.metal-24xl'];
    aws.stub.sell(...names);
    const limitOf = async (name, template?) =>
      (await shapeOf(name, template)).volumeLimits['ebs.csi.aws.com'];
    assert.deepEqual(
      await Promise.all(['m5.large', ...names].map((it) => limitOf(it))),
      [24, 12, 31, 38, 38],
    );
    assert.equal(await limitOf('m6i.32xlarge', awsTemplate({ kubelet: { maxPods: 110 } })), 23);
    assert.equal(await limitOf('m5.large', withAws({ cni: { prefixDelegation: true } })), 26);
  });

  describe('take the pods that were planned, and the kubelet is told so', () => {
    const cases = [
      ['with an interface reserved', 'm5.large', withAws({ cni: { reservedENIs: 1 } }), 20],
      ['with prefixes', 'm5.large', withAws({ cni: { prefixDelegation: true } }), 110],
      ['with prefixes on a large type', 'm6i.32xlarge', withAws({ cni: { prefixDelegation: true } }), 250],
      ['with prefixes and two addresses', 't3a.nano', withAws({ cni: { prefixDelegation: true } }), 34],
      ['with podsPerCore', 'm5.large', awsTemplate({ kubelet: { podsPerCore: 5 } }), 10],
      [
        'with maxPods above all',
        'm5.large',
        withAws({ cni: { reservedENIs: 1 } }, { kubelet: { maxPods: 50 } }),
        50,
      ],
    ] as const;
    for (const [title, name, template, pods] of cases)
      it(title, async () => {
        aws.stub.sell('m6i.32xlarge', 't3a.nano');
        const told = parse(/maxPods: \d+/.exec(userDataOf(await aws.built(template, inA(name))))[0]);
        assert.deepEqual([(await shapeOf(name, template)).allocatable.pods, told.maxPods], [pods, pods]);
      });
  });

  it('reserve memory on Bottlerocket for the pods that it is told, and on al2023 for those of the type', async () => {
    aws.stub.sell('m6i.32xlarge');
    for (const [family, mib] of [
      ['bottlerocket', 1465],
      ['al2023', 8362],
    ] as const) {
      const template = awsTemplate({ image: { family }, kubelet: { maxPods: 110 } });
      const { capacity, allocatable } = await shapeOf('m6i.32xlarge', template);
      assert.equal(capacity.memory - allocatable.memory, (mib + 100) * 2 ** 20);
      assert.ok(userDataOf(await aws.built(template, inA('m6i.32xlarge'))).includes(`${mib}Mi`));
    }
  });

  describe('are priced', () => {
    it('from the built-in table while the price service cannot be had, with spot still read', async () => {
      aws.stub.denied = ['GetProducts'];
      const { offerings } = await aws.type('m5.large');
      assert.deepEqual(
        [offerings[0].price, offerings[1].price, await priceOf('c5.xlarge')],
        [0.096, 0.03, 0.17],
      );
      assert.match(
        (await aws.cloud.network(awsTemplate(), signal)).warnings[0],
        /built-in.*pricing:GetProducts is not allowed/,
      );
      aws.stub.denied = [];
      aws.stub.prices['m5.large'] = '0.1';
      aws.skip(15 * minute);
      assert.equal(await priceOf('m5.large'), 0.1);
    });

    it('with no call to another partition', async () => {
      for (const region of ['us-gov-west-1', 'eusc-de-east-1', 'us-isob-east-1', 'eu-isoe-west-1']) {
        aws.cloud = await aws.start('prod', { region });
        assert.equal(await priceOf('c5.xlarge'), 0.17);
      }
      assert.deepEqual(aws.stub.sent('GetProducts'), []);
    });

    it('on demand alone if spot prices may not be read', async () => {
      aws.stub.denied = ['DescribeSpotPriceHistory'];
      assert.ok((await aws.type('m5.large')).offerings.every((it) => it.capacityType === 'on-demand'));
      assert.match(
        (await aws.cloud.network(awsTemplate(), signal)).warnings[0],
        /no spot machine is launched/,
      );
    });

    it('at shared tenancy, metal too', async () => {
      aws.stub.sell('m5.metal');
      Object.assign(aws.stub.prices, { 'm5.metal': '4.608', 'm5.metal us-east-1 Dedicated': '4.884' });
      assert.equal(await priceOf('m5.metal'), 4.608);
    });

    it("in a Local Zone by that zone's own list, and else above the region's", async () => {
      aws.stub.zones.push('us-east-1-bos-1a', 'us-east-1-mia-1a');
      aws.stub.prices['m5.large us-east-1-bos-1'] = '0.115';
      assert.deepEqual(
        [await priceOf('m5.large', 'us-east-1-bos-1a'), await priceOf('m5.large', 'us-east-1-mia-1a')],
        [0.115, 0.12],
      );
    });
  });
});

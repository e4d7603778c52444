// The operator on a real control plane, with machines from the stub.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { AwsCloud } from '../../operator/cloud/aws/index.js';
import { Deployment, systemClock } from '../../operator/sdk/index.js';
import { only, template } from '../support/objects/index.js';
import { storyPool, workload } from '../support/objects/stories.js';
import { conditionOf, patience, until, useOperator } from '../support/operator.js';
import { awsBlock, connectionTo, environmentFor, silent } from '../unit/aws/connection.js';
import { onStub, runKubelets } from './kubelets.js';
import { reservation, Stub } from './stub/index.js';

describe('the operator on the stub of AWS', function () {
  this.timeout(3 * patience);
  const stub = new Stub();
  const stop = new AbortController();
  let server: Awaited<ReturnType<Stub['listen']>>;
  let cloud: AwsCloud;
  let kubelets: Promise<void> | undefined;
  let skipped = 0;
  before(async () => {
    server = await stub.listen();
    const clock = { ...systemClock, monotonic: () => systemClock.monotonic() + skipped };
    cloud = await AwsCloud.connect({
      clusterName: 'prod',
      log: silent,
      clock,
      connection: connectionTo(server.endpoint),
    });
  });
  after(async () => (stop.abort(), kubelets));
  const rig = useOperator({ cloud: () => cloud });
  after(() => server.close());
  before(async () => {
    stub.cluster.endpoint = rig.client.server;
    kubelets = runKubelets(rig.client, 'prod', onStub(stub, await cloud.catalog(stop.signal)), stop.signal);
  });

  /** As `until`, while the provider's memory lapses and the operator's polls come. */
  const inTime = (check) =>
    until(() => {
      skipped += 6 * 60_000;
      for (const job of ['machines', 'networks'] as const) rig.tick(job);
      return check();
    });
  const start = async (name: string, aws = {}, pool = {}) => {
    await rig.client.create(NodeTemplate, template(name, { aws: { ...awsBlock, ...aws } }));
    await rig.client.create(NodePool, storyPool(name, pool));
  };
  const instancesOf = (pool: string) => stub.running(({ tags }) => tags['poolwright.dev/pool'] === pool);

  it('fills a reservation with a role, and relabels the node when the reservation ends', async () => {
    stub.reservations.push(reservation('cr-1'));
    const aws = { instanceProfile: undefined, role: 'nodes', capacityReservations: [{ id: 'cr-1' }] };
    await start('kept', aws, { requirements: [only(labels.capacityType, 'reserved', 'on-demand')] });
    await until(async () => (await rig.client.get(NodeTemplate, 'kept')).status?.reservations);
    await rig.client.create(Deployment, workload('kept', { replicas: 2, cpu: '1500m' }));
    await rig.running('kept', 2);
    const capacityTypes = async () =>
      (await rig.nodes('kept'))
        .map(({ metadata }) =>
          [labels.capacityType, 'karpenter.sh/capacity-type'].map((key) => metadata.labels[key]).join(),
        )
        .sort();
    assert.deepEqual(await capacityTypes(), ['on-demand,on-demand', 'reserved,reserved']);
    const [{ metadata }] = await rig.nodes('kept');
    assert.deepEqual(
      [metadata.labels[labels.tenancy], /^use1-az/.test(metadata.labels[labels.zoneId])],
      ['default', true],
    );

    stub.reservations[0].state = 'expired';
    for (const instance of instancesOf('kept')) instance.reservation = undefined;
    await inTime(async () =>
      assert.deepEqual(await capacityTypes(), ['on-demand,on-demand', 'on-demand,on-demand']),
    );
    assert.deepEqual(
      (await rig.claims('kept')).map(({ status }) => [status.price, status.reservation]),
      Array(2).fill([0.096, undefined]),
    );
  });

  it("shows EC2's words for a launch that it refuses in the pool's holds", async () => {
    stub.refuses = () => ['Unsupported', 'not with these settings'];
    await start('refused', {}, { minNodes: 1 });
    await until(async () => {
      const { status } = await rig.client.get(NodePool, 'refused');
      assert.match(status.holds[0].message, /Unsupported: not with these settings/);
    });
    await rig.client.delete(NodePool, { metadata: { name: 'refused' } });
    await inTime(async () => assert.equal(await rig.client.get(NodePool, 'refused'), undefined));
    stub.refuses = () => undefined;
  });

  it("records EC2's reason for a machine that ends as it boots, and launches another", async () => {
    const stateReason = {
      code: 'Server.InternalError',
      message: 'Server.InternalError: Internal error on launch',
    };
    stub.losesReply = () => {
      const first = stub.instances.find(({ tags }) => tags['poolwright.dev/pool'] === 'unlucky');
      if (first) Object.assign(first, { state: 'terminated', stateReason });
      return false;
    };
    await start('unlucky', {}, { minNodes: 1, startup: { timeout: '5m' } });
    await inTime(async () =>
      assert.match(
        JSON.stringify(await rig.departures('unlucky')),
        /CloudFault.*EC2 says: Server.InternalError/,
      ),
    );
    await until(async () => assert.equal((await rig.nodes('unlucky')).length, 1));
  });

  it('keeps the claim of an instance that has lost its tag, until the tag is back', async () => {
    await start('untagged', {}, { minNodes: 1 });
    await until(async () =>
      assert.equal(conditionOf((await rig.claims('untagged'))[0], 'Ready').status, 'True'),
    );
    const [instance] = instancesOf('untagged');
    instance.tags['poolwright.dev/cluster'] = 'rewritten';
    skipped += 6 * 60_000;
    await rig.client.delete(NodePool, { metadata: { name: 'untagged' } });
    await inTime(async () => {
      const [claim] = await rig.claims('untagged');
      assert.match(conditionOf(claim, 'Draining').message, /still runs, and has lost its tag/);
    });
    instance.tags['poolwright.dev/cluster'] = 'prod';
    await rig.gone(NodePool, 'untagged');
    assert.equal(instance.state, 'terminated');
  });

  describe('npm run test:eks', () => {
    function testEks(args: string[]) {
      const env = { ...process.env, ...environmentFor(server.endpoint), KUBECONFIG: '/dev/null' };
      const child = spawn(process.execPath, ['--import', 'tsx', 'test/eks/run.ts', ...args], { env });
      let output = '';
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data));
      return { child, done: once(child, 'close').then(([code]) => ({ code, output })) };
    }
    const named = () => [
      '--cluster-name',
      'prod',
      '--kubeconfig',
      rig.sandbox.kubeconfig,
      '--template',
      'base',
      '--soak',
      '2s',
    ];
    const made = () =>
      stub.instances.filter(({ tags }) => tags['poolwright.dev/pool'].startsWith('eks-test-'));
    const leftovers = async () =>
      (
        await Promise.all(
          [NodePool, NodeTemplate, NodeClaim, Deployment].map((kind) => rig.client.list(kind)),
        )
      )
        .flat()
        .filter(({ metadata }) => metadata.name.startsWith('eks-test-'));
    before(() => rig.client.create(NodeTemplate, template('base', { aws: awsBlock })));

    it('does nothing unasked, or on a cluster other than the one that is named', async () => {
      const unasked = await testEks(named()).done;
      assert.deepEqual([unasked.code, /under \$1\./.test(unasked.output)], [2, true]);
      stub.cluster.endpoint = 'https://other.example.test';
      const other = await testEks([...named(), '--yes']).done;
      stub.cluster.endpoint = rig.client.server;
      assert.deepEqual([other.code, /Correct --context/.test(other.output), made()], [1, true, []]);
    });

    it('launches, rolls and removes two nodes, and leaves nothing', async () => {
      const { code, output } = await testEks([...named(), '--yes']).done;
      assert.deepEqual([code, output.trimEnd().split('\n').at(-1)], [0, '4 passed, 0 failed'], output);
      const sizes = made().map(({ data, state }) => `${data.BlockDeviceMapping[0].Ebs.VolumeSize} ${state}`);
      assert.deepEqual([sizes, await leftovers()], [[30, 30, 31, 31].map((it) => `${it} terminated`), []]);
    });

    it('leaves nothing when it is stopped halfway', async () => {
      const before = made().length;
      const { child, done } = testEks([...named(), '--yes']);
      await until(() => made().length > before);
      child.kill('SIGINT');
      const { code, output } = await done;
      assert.match(output, /Stopped by SIGINT[^]*ok +leaves no instance/);
      assert.deepEqual(
        [code, made().filter(({ state }) => state !== 'terminated'), await leftovers()],
        [1, [], []],
      );
    });
  });
});

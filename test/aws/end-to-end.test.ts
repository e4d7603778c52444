import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { catalogSchema, labels, NodePool, NodeTemplate } from '../../crds/index.js';
import type { AwsCloud } from '../../operator/cloud/aws/index.js';
import { Deployment, systemClock } from '../../operator/sdk/index.js';
import { runCli, startCli, useFolders } from '../support/cli.js';
import { only, template } from '../support/objects/index.js';
import { storyPool, workload } from '../support/objects/stories.js';
import { patience, until, useOperator } from '../support/operator.js';
import { awsBlock, environmentFor } from '../unit/aws/connection.js';
import { Refusal, Stub } from './stub/index.js';
import { launchTemplates, onMoto, runKubelets, runningInstances } from './kubelets.js';
import { moto } from './moto.js';

const ec2Template = (name: string, size = '20Gi') =>
  template(name, { aws: awsBlock, disks: [{ size }], userData: '#!/bin/sh\necho hello\n' });

const spot = { requirements: [only(labels.capacityType, 'spot')] };

describe('the operator on AWS, with a real control plane', function () {
  this.timeout(3 * patience);
  const cluster = 'end-to-end';
  const stop = new AbortController();
  let cloud: AwsCloud;
  let kubelets: Promise<void> | undefined;
  let skipped = 0;
  const clock = { ...systemClock, monotonic: () => systemClock.monotonic() + skipped };
  before(async () => (cloud = await (await moto()).cloud(cluster, { interruptionQueue: 'notices', clock })));
  after(async () => (stop.abort(), kubelets));
  const rig = useOperator({ cloud: () => cloud });
  const ids = async () => (await runningInstances(cluster)).map(({ InstanceId }) => InstanceId!).sort();

  describe('on moto', () => {
    before(() => void (kubelets = runKubelets(rig.client, cluster, onMoto(cluster), stop.signal)));

    it('gives pending pods instances, only in the zones of its subnets', async () => {
      await rig.commit({
        'web.yaml': [ec2Template('web'), storyPool('web', spot)],
        'kept.yaml': [ec2Template('kept')],
      });
      await until(async () =>
        assert.deepEqual((await rig.client.get(NodeTemplate, 'web')).status.zones, [
          'us-east-1b',
          'us-east-1c',
        ]),
      );
      await rig.client.create(Deployment, workload('web', { replicas: 2, cpu: '1500m' }));
      await rig.running('web', 2);
      const nodes = await rig.nodes('web');
      const instances = await runningInstances(cluster);
      assert.deepEqual(
        nodes.map(({ spec }) => spec.providerID).sort(),
        instances
          .map(({ InstanceId, Placement }) => `aws:///${Placement.AvailabilityZone}/${InstanceId}`)
          .sort(),
      );
      assert.deepEqual(nodes.map(({ metadata }) => metadata.labels[labels.zone]).sort(), [
        'us-east-1b',
        'us-east-1c',
      ]);
      const planned = (await rig.claims('web')).flatMap(({ spec }) => spec.offerings.map(({ zone }) => zone));
      assert.ok(!planned.includes('us-east-1a'));
    });

    it('makes a new launch template for a commit from 20Gi to 30Gi, and replaces the instances', async () => {
      const before = await ids();
      await rig.commit({ 'web.yaml': [ec2Template('web', '30Gi'), storyPool('web', spot)] });
      await rig.rolledOut('web');
      await rig.running('web', 2);
      const sizes = (await launchTemplates(cluster)).map((it) => it.BlockDeviceMappings![0].Ebs!.VolumeSize);
      assert.deepEqual(sizes.sort(), [20, 30]);
      await until(async () => {
        assert.deepEqual(
          (await ids()).map((id) => before.includes(id)),
          [false, false],
        );
        assert.deepEqual(
          (await rig.nodes('web')).map(({ status }) => status.capacity['ephemeral-storage']),
          ['30Gi', '30Gi'],
        );
      });
    });

    it('replaces an instance in another zone on a notice from the queue', async () => {
      const { InstanceId: id } = (await runningInstances(cluster)).find(
        ({ Placement }) => Placement.AvailabilityZone === 'us-east-1b',
      );
      const detail = { 'instance-id': id };
      await (
        await moto()
      ).notify({ source: 'aws.ec2', 'detail-type': 'EC2 Spot Instance Interruption Warning', detail });
      await until(async () => (rig.tick('machines'), !(await ids()).includes(id)));
      await rig.running('web', 2);
      const zones = (await runningInstances(cluster)).map(({ Placement }) => Placement!.AvailabilityZone);
      assert.deepEqual(zones, ['us-east-1c', 'us-east-1c']);
    });

    it('leaves nothing behind', async () => {
      await rig.scale('web', 0);
      await rig.commit({ 'web.yaml': null });
      await rig.gone(NodePool, 'web');
      assert.deepEqual([await ids(), await rig.nodes('web'), await rig.claims('web')], [[], [], []]);
      skipped += 11 * 60_000;
      await cloud.collect(stop.signal);
      assert.deepEqual(await launchTemplates(cluster), []);
    });
  });

  describe('from the command line, on the stub', () => {
    const stub = new Stub();
    const folder = useFolders();
    let server: Awaited<ReturnType<Stub['listen']>>;
    const options = () => ({
      env: { ...environmentFor(server.endpoint), KUBECONFIG: rig.sandbox.kubeconfig },
    });
    const flags = ['--cloud', 'aws', '--cluster-name', 'prod'];
    before(async () => {
      server = await stub.listen();
      await rig.stop();
      await rig.client.apply(NodeTemplate, ec2Template('checked'));
    });
    after(() => server.close());

    it('writes a catalog that plans can read', async () => {
      const file = join(folder(), 'catalog.json');
      const { code, stderr } = await runCli(['catalog', '--cloud', 'aws', '--file', file], options());
      assert.deepEqual([code, stderr], [0, '']);
      const { instanceTypes } = catalogSchema.parse(JSON.parse(readFileSync(file, 'utf8')));
      assert.deepEqual(
        instanceTypes.map(({ name }) => name),
        ['g4dn.xlarge', 'm5.large'],
      );
    });

    it('passes a sound installation without launching, and says what to fix in a faulty one', async () => {
      const sound = await runCli(['doctor', ...flags, '--interruption-queue', 'notices'], options());
      assert.equal(sound.code, 0, sound.stdout + sound.stderr);
      assert.match(sound.stdout, /ok +Launch of checked: a dry run is allowed/);
      assert.deepEqual(stub.instances, []);
      stub.before = (action) => {
        if (action === 'RunInstances') throw new Refusal('UnauthorizedOperation', 403);
      };
      const faulty = await runCli(['doctor', ...flags, '--service-account', 'nobody'], options());
      assert.equal(faulty.code, 1);
      assert.match(faulty.stdout, /FAIL +RBAC: .*nobody may not .*Helm chart/);
      assert.match(faulty.stdout, /FAIL +Launch of checked: ec2:RunInstances.*\n.*cloudformation.yaml/);
    });

    it('runs with --cloud aws, and then releases its machines', async () => {
      const operator = startCli(['run', ...flags, '--leader-elect=false'], options());
      try {
        await rig.client.apply(NodePool, storyPool('checked', { minNodes: 1 }));
        await until(() => assert.equal(stub.instances.length, 1, operator.output.stderr));
      } finally {
        assert.equal((await operator.stop()).code, 0);
      }
      assert.equal(stub.instances[0].tags['poolwright.dev/cluster'], 'prod');
      const { code, stderr } = await runCli(['release', ...flags, '--yes'], options());
      assert.deepEqual([code, stderr], [0, '']);
      assert.deepEqual(
        [stub.instances[0].state, stub.instances[0].tags['poolwright.dev/cluster']],
        ['running', undefined],
      );
    });

    it('needs a cluster name for aws', async () => {
      const { code, stderr } = await runCli(['run', '--cloud', 'aws'], options());
      assert.equal(code, 1);
      assert.match(stderr, /needs --cluster-name/);
    });
  });
});

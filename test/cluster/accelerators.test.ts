// Device claims meet the real scheduler here. No gang scheduler runs, nor does Kueue: the CRDs are small ones of our own.
import assert from 'node:assert/strict';
import {
  CoschedulingPodGroup,
  DeviceClass,
  PodTemplate,
  ProvisioningRequest,
  ResourceClaim,
  ResourceClaimTemplate,
} from '../../crds/kubernetes.js';
import { labels } from '../../crds/index.js';
import { localCatalog, LocalCloud } from '../../operator/cloud/local/index.js';
import { CustomResourceDefinition, Deployment } from '../../operator/sdk/index.js';
import { crdOf } from '../cluster-api/kinds.js';
import { runCli } from '../support/cli.js';
import * as o from '../support/objects/index.js';
import { onlyType, storyPool, storyTaint, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, patience, until, useOperator, useStories } from '../support/operator.js';

const small = localCatalog.instanceTypes.find(({ name }) => name === 'gpu.large');
const big = {
  ...small,
  name: 'gpu.big',
  devices: [{ driver: o.gpuDriver, count: 1, ...o.gpu('80Gi') }],
  offerings: small.offerings.map((it) => ({ ...it, price: 3 * it.price })),
};
const catalog = { ...localCatalog, instanceTypes: [...localCatalog.instanceTypes, big] };

describe('an accelerator cluster', function () {
  this.timeout(patience);
  /** The cloud has five machines for the pool `gang`. */
  const sold = new Set();
  const rig = useOperator({
    sandbox: { catalog },
    cloud() {
      const cloud = new LocalCloud({ client: rig.client, catalog });
      const launch = cloud.launch.bind(cloud);
      cloud.launch = async (request, signal) => {
        if (request.labels[labels.pool] !== 'gang') return launch(request, signal);
        if (sold.size < 5) sold.add(request.claim);
        return sold.has(request.claim) ? launch(request, signal) : { soldOut: request.offerings };
      };
      return cloud;
    },
  });
  const cli = (line) => runCli(line.split(' '), { env: { KUBECONFIG: rig.sandbox.kubeconfig } });
  const inPool = (story) => ({ nodeSelector: { story }, tolerations: [storyTaint(story)] });

  before(async () => {
    await rig.stop();
    for (const kind of [CoschedulingPodGroup, ProvisioningRequest]) {
      await rig.client.create(CustomResourceDefinition, crdOf(kind));
      await until(() => rig.client.list(kind));
    }
    await rig.client.create(DeviceClass, o.deviceClass());
    await rig.start();
  });
  const story = useStories();

  story('serves a claim that selects by memory from a pool at zero, and a roll moves its pod', async () => {
    const planning = {
      devices: [{ requirements: onlyType('general.small'), driver: 'fpga.example', count: 1 }],
    };
    await rig.commit({ 'gpu.yaml': [storyTemplate('gpu', { planning }), storyPool('gpu')] });
    await rig.client.create(ResourceClaimTemplate, o.claimTemplate('big', [o.wants(1, o.atLeast('40Gi'))]));
    await rig.client.create(Deployment, workload('gpu', { podSpec: o.claimingFrom('big') }));
    const [first] = await rig.running('gpu', 1);

    await rig.commit({ 'gpu.yaml': [storyTemplate('gpu', { userData: '# next' }), storyPool('gpu')] });
    await rig.rolledOut('gpu');
    const [{ spec, status }] = await rig.running('gpu', 1);
    const claim = await rig.client.get(
      ResourceClaim,
      status.resourceClaimStatuses[0].resourceClaimName,
      'default',
    );
    const [node] = await rig.nodes('gpu');
    assert.notEqual(spec.nodeName, first.spec.nodeName);
    assert.deepEqual(
      [
        claim.status.allocation.devices.results[0].pool,
        node.metadata.labels[labels.instanceType],
        await rig.launches('gpu'),
      ],
      [node.metadata.name, 'gpu.big', 2],
    );
  });

  story('leaves no node idle when a gang of eight meets a stockout after five', async () => {
    await rig.commit({
      'gang.yaml': [storyTemplate('gang'), storyPool('gang', { requirements: onlyType('compute.small') })],
    });
    await rig.client.create(CoschedulingPodGroup, o.gangs.coscheduling.group('gang', 8));
    const podSpec = o.gangs.coscheduling.member('gang');
    await rig.client.create(Deployment, workload('gang', { replicas: 8, cpu: '1500m', podSpec }));
    await until(() => sold.size === 5);
    await until(async () =>
      assert.deepEqual([await rig.machines('gang'), await rig.claims('gang')], [[], []]),
    );
    const givenBack = (await rig.departures('gang')).filter(({ went }) => went.reason === 'GangUnmet');
    const pods = await rig.pods('gang');
    assert.deepEqual([givenBack.length, pods.filter(({ spec }) => spec.nodeName)], [5, []]);
    assert.match(
      (await cli(`explain pod/default/${pods[0].metadata.name}`)).stdout,
      /pod group default\/gang/,
    );
  });

  story('serves a ProvisioningRequest, whose pods then need no other node', async () => {
    await rig.commit({
      'queue.yaml': [storyTemplate('queue'), storyPool('queue', { requirements: onlyType('general.small') })],
    });
    const ask = async (name, mode, options) => {
      const containers = [{ name: 'app', image: 'app', resources: { requests: { cpu: '1500m' } } }];
      const [template, request] = o.provisioningRequest(name, mode, 3, {
        ...inPool('queue'),
        containers,
        ...options,
      });
      await rig.client.create(PodTemplate, template);
      await rig.client.create(ProvisioningRequest, request);
    };
    const answered = (name, type) =>
      until(async () => {
        const condition = conditionOf(await rig.client.get(ProvisioningRequest, name, 'default'), type);
        assert.equal(condition?.status, 'True');
        return condition.reason;
      });
    await ask('order', 'order');
    assert.equal(await answered('order', 'Provisioned'), 'CapacityIsProvisioned');
    assert.deepEqual(
      (await rig.nodes('queue')).map(({ spec }) => Boolean(spec.unschedulable)),
      [false, false, false],
    );
    await ask('check', 'check', { parameters: { noRetry: 'true' } });
    assert.equal(await answered('check', 'Failed'), 'CapacityIsNotFound');

    await rig.client.create(
      Deployment,
      workload('queue', { replicas: 3, cpu: '1500m', ...o.consuming('order') }),
    );
    await rig.running('queue', 3);
    assert.equal(await rig.launches('queue'), 3);
  });
});

// Rolls of pods that tolerate every taint, under the real scheduler, which may put a successor on the draining node.
import assert from 'node:assert/strict';
import { labels, NodePool, taints } from '../../crds/index.js';
import { Deployment } from '../../operator/sdk/index.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { nameOf, patience, until, useOperator, useStories } from '../support/operator.js';

describe('a roll of pods that tolerate every taint', function () {
  this.timeout(patience);
  const rig = useOperator({ sandbox: { audit: true } });
  const story = useStories();
  const commit = (name, spec = {}) =>
    rig.commit({
      [`${name}.yaml`]: [
        storyTemplate(name, spec),
        storyPool(name, { requirements: onlyType('general.small'), minNodes: 1 }),
      ],
    });
  const larger = { disks: [{ size: '30Gi' }] };
  async function deploy(app, cpu, affinity) {
    const podSpec = { tolerations: [{ operator: 'Exists' }], affinity };
    await rig.client.create(Deployment, workload(app, { replicas: 3, cpu, podSpec }));
    await rig.protect(app, { minAvailable: 2 });
    return (await rig.running(app, 3)).map(nameOf);
  }

  story('evicts three replicas, never breaks their budget, and finishes', async () => {
    await commit('agent');
    const pods = await deploy('agent', '1');
    // A simulated pod ends at once. With no neighbour, chance would decide between the old node and the new one.
    const apart = { topologyKey: labels.hostname, labelSelector: { matchLabels: { app: 'neighbour' } } };
    const podSpec = {
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } },
    };
    await rig.client.create(
      Deployment,
      workload('neighbour', { pool: 'agent', replicas: 3, cpu: '500m', podSpec }),
    );
    await rig.running('neighbour', 3);
    const fewestReady = await rig.watchReady('agent');

    await commit('agent', larger);
    await rig.rolledOut('agent');
    const evicted = (await rig.sandbox.controlPlane.writes())
      .filter(({ resource, code }) => resource === 'pods/eviction' && code < 300)
      .map(({ name }) => name);
    assert.deepEqual(
      pods.filter((pod) => !evicted.includes(pod)),
      [],
    );
    await rig.running('agent', 3);
    assert.equal(await fewestReady(), 2);
  });

  story('blocks a node whose successors come back, names the workload, and takes its taint off', async () => {
    await commit('sticky');
    const home = await until(async () => nameOf((await rig.nodes('sticky'))[0]));
    const preference = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [home] }] };
    await deploy('sticky', '100m', {
      nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] },
    });
    const fewestReady = await rig.watchReady('sticky');

    await commit('sticky', larger);
    await until(async () => {
      const [blocked] = (await rig.client.get(NodePool, 'sticky')).status.blocked;
      assert.match(`${blocked.node} ${blocked.message}`, new RegExp(`^${home} .*ReplicaSet/default/sticky-`));
      const { spec } = (await rig.nodes('sticky')).find((node) => nameOf(node) === home);
      assert.ok(!spec.unschedulable && spec.taints.every(({ key }) => key !== taints.draining));
    });
    await rig.running('sticky', 3);
    assert.equal(await fewestReady(), 2);
  });
});

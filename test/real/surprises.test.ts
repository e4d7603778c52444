// Real nodes that have less room than their plan said, for a reason that no template field shows.
import assert from 'node:assert/strict';
import { labels } from '../../crds/index.js';
import { DaemonSet, Deployment, Node } from '../../operator/sdk/index.js';
import { only } from '../support/objects/pools.js';
import { busybox, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { patience, until, useOperator, useStories } from '../support/operator.js';

describe('a real node that differs from its plan', function () {
  this.timeout(patience);
  const rig = useOperator({ sandbox: { machines: 'real' } });
  const story = useStories();

  const commit = (name, templateSpec, poolSpec = {}) =>
    rig.commit({
      [`${name}.yaml`]: [
        storyTemplate(name, { disks: [{ size: '2Gi' }], ...templateSpec }),
        storyPool(name, {
          requirements: [only(labels.instanceType, 'compute.small', 'compute.medium')],
          // This keeps a launch loop from filling the host.
          limits: { nodes: 3 },
          ...poolSpec,
        }),
      ],
    });

  /** The pod fits a small node by the plan, but not beside 600m more. */
  async function costsOneWrongNode(name) {
    await rig.client.create(Deployment, workload(name, { cpu: '1500m' }));
    const types = async () => (await rig.machines(name)).map(({ spec }) => spec.offering.instanceType).sort();
    assert.deepEqual(
      await until(async () => {
        const all = await types();
        assert.ok(all.length >= 2);
        return all;
      }),
      ['compute.medium', 'compute.small'],
    );
    await rig.running(name, 1);
    assert.equal(await rig.launches(name), 2);
  }

  story('costs one wrong node for a static pod', async () => {
    const manifest = {
      ...{ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'proxy' } },
      spec: { containers: [busybox('', { resources: { requests: { cpu: '600m' } } })] },
    };
    const script = `printf %s '${JSON.stringify(manifest)}' >/var/manifests/proxy.json`;
    await commit('static', { userData: `script: ${JSON.stringify(script)}` });
    await costsOneWrongNode('static');
  });

  story('costs one wrong node for a DaemonSet that selects a label which comes after boot', async () => {
    const gained = { 'example.com/net': 'ready' };
    const { metadata, spec } = workload('net', {
      pool: 'late',
      cpu: '600m',
      podSpec: { nodeSelector: gained },
    });
    await rig.client.create(DaemonSet, { metadata, spec: { ...spec, replicas: undefined } });
    // As a feature-discovery controller does, once the kubelet has registered.
    await rig.watch(Node, { labelSelector: 'story=late,!example.com/net' }, (nodes) => {
      for (const node of nodes)
        rig.client.patch(Node, node, { metadata: { labels: gained } }).catch(() => undefined);
    });
    await commit('late', {});
    await costsOneWrongNode('late');
  });
});

// The other autoscaler is played by a second local cloud, whose machines the operator cannot see.
import assert from 'node:assert/strict';
import { labels, NodeTemplate, vacatedLabel } from '../../crds/index.js';
import { LocalCloud } from '../../operator/cloud/local/index.js';
import { Deployment, Node } from '../../operator/sdk/index.js';
import { onlyType, storyPool, storyTaint, storyTemplate, workload } from '../support/objects/stories.js';
import { nameOf, patience, until, useOperator, useStories } from '../support/operator.js';

describe('a migration from Karpenter', function () {
  this.timeout(patience);
  const rig = useOperator();
  const story = useStories();
  const { signal } = new AbortController();
  const theirCloud = (name) => new LocalCloud({ client: rig.client, clusterName: name });
  const theirNodes = (name) => rig.client.list(Node, { labelSelector: `karpenter.sh/nodepool=${name}` });

  /** Three of their nodes, each with one pod that selects a label of Karpenter's. */
  async function underKarpenter(name) {
    for (const zone of ['local-a', 'local-b', 'local-c']) {
      const request = {
        claim: `${name}-${zone}`,
        token: `${name}-${zone}`,
        offerings: [{ instanceType: 'general.small', zone, capacityType: 'on-demand', price: 1 }],
        template: NodeTemplate.spec.parse(storyTemplate(name).spec),
        images: { amd64: 'theirs' },
        labels: { story: name, 'karpenter.sh/nodepool': name, 'karpenter.sh/capacity-type': 'on-demand' },
        taints: [storyTaint(name)],
      };
      await theirCloud(name).launch(request, signal);
    }
    const nodeSelector = { story: name, 'karpenter.sh/capacity-type': 'on-demand' };
    await rig.client.create(Deployment, workload(name, { replicas: 3, cpu: '1', podSpec: { nodeSelector } }));
    await rig.protect(name, { maxUnavailable: 1 });
    await rig.running(name, 3);
  }

  const commit = (name, userData, spec) =>
    rig.commit({
      [`${name}.yaml`]: [
        storyTemplate(name, { userData }),
        storyPool(name, { requirements: onlyType('general.small'), ...spec }),
      ],
    });
  const replacing = (name) => ({ replaces: { matchLabels: { 'karpenter.sh/nodepool': name } } });
  const marksOn = ({ metadata, spec }) => [
    ...Object.keys({ ...metadata.annotations, ...metadata.labels }).filter((key) =>
      /drain|vacated/.test(key),
    ),
    ...(spec.taints ?? []).flatMap(({ key }) => (key === 'story' ? [] : key)),
  ];

  story('moves the pods one node at a time, leaves the machines, and can be taken back', async () => {
    await underKarpenter('move');
    const fewestReady = await rig.watchReady('move');
    await commit('move', '', replacing('move'));
    await rig.rolledOut('move');
    const ours = await rig.nodes('move');
    const pods = await rig.running('move', 3);
    assert.deepEqual(pods.map(({ spec }) => spec.nodeName).sort(), ours.map(nameOf).sort());
    assert.equal(await fewestReady(), 2);
    assert.ok(ours.every(({ metadata }) => metadata.labels['karpenter.sh/nodepool'] === undefined));
    assert.deepEqual(
      (await theirNodes('move')).map(({ metadata, spec }) => [
        spec.unschedulable,
        metadata.labels[vacatedLabel],
        metadata.labels[labels.pool],
        metadata.finalizers,
      ]),
      Array(3).fill([true, 'true', undefined, undefined]),
    );
    assert.deepEqual(
      (await theirCloud('move').list(signal)).map(({ state }) => state),
      Array(3).fill('running'),
    );

    await commit('move', '', {});
    await until(async () => assert.deepEqual((await theirNodes('move')).flatMap(marksOn), []));
  });

  story('halts at a canary on which pods fail, and puts them back', async () => {
    await underKarpenter('halt');
    await commit('halt', 'fault: PodsFail', replacing('halt'));
    assert.equal((await rig.poolHas('halt', 'Stalled')).reason, 'CanaryFailed');
    await until(async () => assert.deepEqual(await rig.claims('halt'), []));
    const pods = await rig.running('halt', 3);
    const theirs = await theirNodes('halt');
    assert.deepEqual(pods.map(({ spec }) => spec.nodeName).sort(), theirs.map(nameOf).sort());
    assert.deepEqual([theirs.flatMap(marksOn), await rig.launches('halt')], [[], 1]);
  });
});

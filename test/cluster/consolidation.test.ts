import assert from 'node:assert/strict';
import { Deployment, Pod } from '../../operator/sdk/index.js';
import { spreads } from '../support/objects/index.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { nameOf, until, useOperator, useStories } from '../support/operator.js';

describe('packing on the real scheduler', () => {
  const rig = useOperator();
  const story = useStories();

  story('points each planned pod at its node as that opens, except those with a hard spread', async () => {
    await rig.commit({
      'steer.yaml': [storyTemplate('steer'), storyPool('steer', { requirements: onlyType('general.small') })],
    });
    const nominations = await rig.watch(Pod, { labelSelector: 'app in (large, small, spread)' }, (pods) =>
      pods.filter(({ status }) => status?.nominatedNodeName).map(({ metadata }) => metadata.labels.app),
    );
    const podSpec = spreads('spread', 'topology.kubernetes.io/zone');
    await rig.client.create(Deployment, workload('large', { pool: 'steer', replicas: 3, cpu: '1200m' }));
    await rig.client.create(Deployment, workload('small', { pool: 'steer', replicas: 3, cpu: '600m' }));
    await rig.client.create(
      Deployment,
      workload('spread', { pool: 'steer', replicas: 3, cpu: '100m', podSpec }),
    );
    const [spread] = await Promise.all(['spread', 'large', 'small'].map((app) => rig.running(app, 3)));
    const steered = new Set((await nominations()).flat());
    assert.deepEqual([steered.has('large'), steered.has('spread')], [true, false]);
    assert.equal(new Set(spread.map(({ spec }) => spec.nodeName)).size, 3);
  });

  story('consolidates a workload that shrank, and then leaves it alone', async () => {
    const consolidation = { after: '2s', minNodeAge: '2s' };
    await rig.commit({
      'shrink.yaml': [storyTemplate('shrink'), storyPool('shrink', { consolidation })],
      'witness.yaml': [
        storyTemplate('witness'),
        storyPool('witness', { consolidation: { policy: 'WhenEmpty', after: '4s' } }),
      ],
    });
    await rig.client.create(Deployment, workload('witness'));
    await rig.client.create(Deployment, workload('shrink', { replicas: 14, cpu: '1000m' }));
    await rig.running('shrink', 14);
    const costOf = async () =>
      (await rig.claims('shrink')).reduce((total, { status }) => total + (status?.price ?? Infinity), 0);
    const before = await costOf();
    await rig.scale('shrink', 3);
    // Three such pods cost least on one compute.medium.
    await until(async () =>
      assert.deepEqual(
        (await rig.claims('shrink')).map(({ status }) => status?.instanceType),
        ['compute.medium'],
      ),
    );
    const pods = (await rig.running('shrink', 3)).map(nameOf);
    const launches = await rig.launches('shrink');
    // The witness's node has the longer wait, so the pass that removes it was free to move these pods again.
    await rig.running('witness', 1);
    await rig.scale('witness', 0);
    await until(async () => assert.deepEqual(await rig.claims('witness'), []));
    assert.deepEqual(
      [(await rig.pods('shrink')).map(nameOf), await rig.launches('shrink')],
      [pods, launches],
    );
    assert.ok((await costOf()) < before);
    assert.deepEqual(
      [...new Set((await rig.departures('shrink')).map(({ went }) => went.reason))].filter(
        (reason) => reason !== 'Empty',
      ),
      ['Underutilized'],
    );
  });
});

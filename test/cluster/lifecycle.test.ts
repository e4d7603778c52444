// A node's life outside a roll, on a real control plane. Each story has its own pool.
import assert from 'node:assert/strict';
import { annotations, labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { localCloudConfigMap } from '../../operator/cloud/local/config.js';
import {
  ConfigMap,
  ControllerRevision,
  Deployment,
  Node,
  PersistentVolumeClaim,
  Pod,
  StatefulSet,
  StorageClass,
  VolumeAttachment,
} from '../../operator/sdk/index.js';
import {
  defaultStorageClass,
  onlyType,
  storyPool,
  storyTaint,
  storyTemplate,
  volumeClaimSpec,
  workload,
} from '../support/objects/stories.js';
import {
  conditionOf,
  nameOf,
  namespace,
  patience,
  until,
  useOperator,
  useStories,
} from '../support/operator.js';

const small = { requirements: onlyType('general.small') };
const cloudConfig = { metadata: { name: localCloudConfigMap, namespace } };

describe("a node's life", function () {
  this.timeout(patience);
  let lostReplies = 0;
  const rig = useOperator({
    repairPinnedVolumes: true,
    cloud(local) {
      const launch = local.launch.bind(local);
      local.launch = async (request, signal) => {
        const result = await launch(request, signal);
        if (request.labels[labels.pool] === 'lost' && lostReplies++ === 0)
          throw new Error('The connection was reset.');
        return result;
      };
      return local;
    },
  });
  before(async () => {
    await rig.client.create(StorageClass, defaultStorageClass);
    await rig.client.create(ConfigMap, { ...cloudConfig, data: { soldOut: 'memory.small/*/*' } });
  });
  const story = useStories();

  /** Applies the template and the pool, as Argo CD or a person would. */
  async function apply(name, templateSpec = {}, poolSpec = {}) {
    await rig.client.apply(NodeTemplate, storyTemplate(name, templateSpec) as never, { force: true });
    await rig.client.apply(NodePool, storyPool(name, { ...small, ...poolSpec }) as never, { force: true });
  }
  /** A pool with one node, and a pod that fills it. */
  async function serve(name, templateSpec = {}, poolSpec = {}) {
    await apply(name, templateSpec, poolSpec);
    await rig.client.create(Deployment, workload(name, { cpu: '1500m' }));
    const [pod] = await rig.running(name, 1);
    return { pod, node: pod.spec.nodeName };
  }
  const reasons = async (name) => (await rig.departures(name)).map(({ went }) => went.reason);
  /** Waits until a machine that never opens has registered. */
  const gated = (name) =>
    until(
      async () =>
        (await rig.nodes(name)).find(({ metadata }) => metadata.annotations?.[annotations.gated]) ?? false,
    );

  story(
    'gives up a claim whose offerings are all sold out, and its pod falls through to the next pool',
    async () => {
      const shared = { labels: { story: 'scarce' }, taints: [storyTaint('scarce')] };
      await apply('scarce', {}, { weight: 10, requirements: onlyType('memory.small') });
      await apply('spare', {}, shared);
      await Promise.all([rig.poolHas('scarce', 'Ready'), rig.poolHas('spare', 'Ready')]);
      await rig.client.create(Deployment, workload('scarce'));

      const [pod] = await rig.running('scarce', 1);
      assert.deepEqual((await rig.nodes('spare')).map(nameOf), [pod.spec.nodeName]);
      await until(async () => assert.deepEqual(await rig.claims('scarce'), []));
      const [{ went }, ...others] = await rig.departures('scarce');
      assert.deepEqual([went.reason, others, await rig.machines('scarce')], ['SoldOut', [], []]);
      assert.match(went.message, /no capacity for memory\.small\/local-/);
      await rig.poolHas('scarce', 'Ready');
    },
  );

  story(
    'launches from the recorded image until the pool follows a newer one, then rolls once (aws/karpenter-provider-aws#5443)',
    async () => {
      const latest = { image: { family: 'al2023', version: 'latest' } };
      const images = async () => (await rig.machines('image')).map(({ spec }) => spec.image);
      await serve('image', latest);
      await rig.client.patch(ConfigMap, cloudConfig, { data: { latest: 'v2' } });
      rig.tick('images');
      assert.match((await rig.poolHas('image', 'ImageCurrent', 'False')).message, /now names al2023-v2/);
      await rig.scale('image', 2);
      await rig.running('image', 2);
      assert.deepEqual(
        [await images(), await reasons('image')],
        [['al2023-v1-amd64', 'al2023-v1-amd64'], []],
      );

      await apply('image', latest, { rollout: { followImage: true } });
      await rig.rolledOut('image');
      await rig.poolHas('image', 'ImageCurrent');
      assert.deepEqual(
        [await images(), await rig.launches('image')],
        [['al2023-v2-amd64', 'al2023-v2-amd64'], 4],
      );
    },
  );

  story('changes tags and annotations in place', async () => {
    const { node } = await serve('tags');
    const teams = async () => [
      (await rig.client.get(Node, node)).metadata.annotations.team,
      (await rig.client.get(LocalMachine, node)).spec.tags.team,
    ];
    await apply('tags', { tags: { team: 'a' } }, { annotations: { team: 'b' } });
    await until(async () => assert.deepEqual(await teams(), ['b', 'a']));
    await apply('tags');
    await until(async () => assert.deepEqual(await teams(), [undefined, undefined]));
    await rig.rolledOut('tags');
    assert.equal(await rig.launches('tags'), 1);
  });

  story('binds the claim of a pod that is pinned by nodeName, when asked to repair those', async () => {
    const { node } = await serve('host');
    const metadata = { name: 'pinned', namespace: 'default', labels: { app: 'pinned' } };
    await rig.client.create(PersistentVolumeClaim, { metadata, spec: volumeClaimSpec });
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'pinned' } }];
    await rig.client.create(Pod, {
      metadata,
      spec: { nodeName: node, volumes, containers: [{ name: 'app', image: 'app' }] },
    });
    await rig.running('pinned', 1);
    await until(async () => {
      const claim = await rig.client.get(PersistentVolumeClaim, 'pinned', 'default');
      assert.deepEqual(
        [claim.status.phase, claim.metadata.annotations[annotations.selectedNode]],
        ['Bound', node],
      );
    });
  });

  story('tells a pod that no pool can serve why, in an event', async () => {
    await apply('huge');
    await rig.poolHas('huge', 'Ready');
    await rig.client.create(Deployment, workload('huge', { cpu: '64' }));
    const pod = await until(async () => (await rig.pods('huge'))[0] ?? false);
    const event = await until(
      async () =>
        (await rig.events(nameOf(pod))).find(({ reason }) => reason !== 'FailedScheduling') ?? false,
    );
    assert.deepEqual([event.type, event.involvedObject.uid], ['Warning', pod.metadata.uid]);
    assert.match(event.message, /huge.*cpu/);
    assert.equal(await rig.launches('huge'), 0);
  });

  story(
    'launches one machine when the reply to a launch is lost (kubernetes-sigs/karpenter#1448)',
    async () => {
      await serve('lost');
      assert.equal(lostReplies, 1);
      assert.deepEqual(
        (await rig.machines('lost')).map(({ spec }) => spec.claim),
        (await rig.claims('lost')).map(nameOf),
      );
      assert.equal(await rig.launches('lost'), 1);
    },
  );

  story('fails the canary of a template whose machines die before they open', async () => {
    const { node } = await serve('dying');
    await apply('dying', { userData: 'fault: NotReady' });
    const first = nameOf(await gated('dying'));
    await rig.client.delete(LocalMachine, first);
    await rig.gone(Node, first);
    await rig.client.delete(LocalMachine, nameOf(await gated('dying')));
    const { reason, message } = await rig.poolHas('dying', 'Stalled');
    assert.equal(reason, 'CanaryFailed');
    assert.match(message, /^Vanished: .*ended before it opened/);
    await until(async () => assert.deepEqual((await rig.nodes('dying')).map(nameOf), [node]));
    await until(async () => assert.deepEqual(await reasons('dying'), ['Vanished', 'Vanished']));
    assert.equal(await rig.launches('dying'), 3);
  });

  story('avoids the offering of a machine that dies before it opens, and says so', async () => {
    await apply('doomed', { userData: 'fault: NotReady' });
    await rig.client.create(Deployment, workload('doomed'));
    const name = nameOf(await gated('doomed'));
    // As a cloud controller manager does.
    await rig.client.delete(LocalMachine, name);
    await rig.client.delete(Node, name);
    await until(async () => assert.deepEqual(await reasons('doomed'), ['Vanished']));
    await until(async () => {
      const [{ reason, message }] = (await rig.client.get(NodePool, 'doomed')).status.holds;
      assert.match(`${reason}: ${message}`, /^LaunchFailed: .* is avoided, as .*ended before it opened/);
    });
    await until(async () => (await rig.events('doomed')).some(({ reason }) => reason === 'LaunchFailed'));
  });

  story('empties an interrupted machine', async () => {
    const { node } = await serve('spot');
    await rig.client.patch(LocalMachine, node, { spec: { interrupted: true } });
    rig.tick('machines');
    await rig.gone(Node, node);
    await rig.running('spot', 1);
    assert.deepEqual(await reasons('spot'), ['Interrupted']);
  });

  story(
    'keeps a drained machine running until its volume has detached (kubernetes-sigs/karpenter#1294)',
    async () => {
      await apply('store');
      const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: volumeClaimSpec }];
      await rig.client.create(StatefulSet, workload('store', { volumeClaimTemplates }));
      const [
        {
          spec: { nodeName: node },
        },
      ] = await rig.running('store', 1);
      const attachment = await until(
        async () =>
          (await rig.client.list(VolumeAttachment)).find(({ spec }) => spec.nodeName === node) ?? false,
      );
      // A CSI attacher holds the object like this until the cloud has detached the disk.
      await rig.client.patch(VolumeAttachment, attachment, {
        metadata: { finalizers: ['example.com/attacher'] },
      });
      const [claim] = await rig.claims('store');
      await rig.client.delete(NodeClaim, claim);

      await until(async () =>
        assert.match(
          conditionOf(await rig.client.get(NodeClaim, nameOf(claim)), 'Draining').message,
          /Waiting for volumes to detach: pvc-/,
        ),
      );
      assert.equal((await rig.client.get(LocalMachine, node)).metadata.deletionTimestamp, undefined);
      await rig.client.patch(VolumeAttachment, attachment, { metadata: { finalizers: [] } });
      await rig.gone(LocalMachine, node);
      await rig.running('store', 1);
    },
  );

  story(
    'holds a deleted claim for a PodDisruptionBudget, says so, and deletes the pod after drainTimeout',
    async () => {
      const { pod, node } = await serve('strict');
      await rig.protect('strict', { maxUnavailable: 0 });
      const [claim] = await rig.claims('strict');
      await rig.client.delete(NodeClaim, claim);
      await until(async () =>
        assert.match(
          conditionOf(await rig.client.get(NodeClaim, nameOf(claim)), 'Draining').message,
          /default\/strict-.*cannot be evicted.*strict/,
        ),
      );
      const { metadata, spec } = await rig.client.get(Node, node);
      assert.deepEqual([spec.unschedulable, labels.outOfLoadBalancers in metadata.labels], [true, true]);
      assert.equal((await rig.client.get(Pod, nameOf(pod), 'default')).metadata.deletionTimestamp, undefined);

      await apply('strict', {}, { disruption: { drainTimeout: '1ms' } });
      await rig.gone(NodeClaim, nameOf(claim));
      await rig.running('strict', 1);
    },
  );

  story("names a pool's missing template, and keeps the pool's node", async () => {
    const { node } = await serve('typo');
    await apply('typo', {}, { templateRef: { name: 'gpu' } });
    const { reason, message } = await rig.poolHas('typo', 'Ready', 'False');
    assert.equal(reason, 'TemplateMissing');
    assert.match(message, /NodeTemplate gpu, which does not exist/);
    await apply('typo');
    await rig.poolHas('typo', 'Ready');
    assert.deepEqual([(await rig.nodes('typo')).map(nameOf), await rig.launches('typo')], [[node], 1]);
  });

  story(
    'keeps a deleted template while a pool uses it, and leaves the nodes of an Orphan pool unmanaged',
    async () => {
      const { node } = await serve('orphan', {}, { deletionPolicy: 'Orphan' });
      await rig.client.delete(NodeTemplate, 'orphan');
      await until(async () =>
        assert.match(
          conditionOf(await rig.client.get(NodeTemplate, 'orphan'), 'Ready').message,
          /in use by orphan/,
        ),
      );
      await rig.client.delete(NodePool, 'orphan');
      await rig.gone(NodeTemplate, 'orphan');

      const { metadata, spec } = await rig.client.get(Node, node);
      assert.deepEqual(
        [
          metadata.labels[labels.pool],
          metadata.annotations[annotations.revision],
          metadata.finalizers,
          spec.taints,
        ],
        [undefined, undefined, undefined, [storyTaint('orphan')]],
      );
      assert.equal((await rig.client.get(LocalMachine, node)).metadata.labels, undefined);
      assert.equal((await rig.running('orphan', 1))[0].spec.nodeName, node);
      assert.deepEqual(
        await rig.client.list(ControllerRevision, { namespace, labelSelector: `${labels.pool}=orphan` }),
        [],
      );
    },
  );
});

// Five faults that users of other autoscalers reported, on either kind of machine. Each story has its own pool.
import assert from 'node:assert/strict';
import { amountOf, annotations, labels, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { failAnnotation } from '../../operator/sandbox/index.js';
import {
  Deployment,
  Node,
  PersistentVolumeClaim,
  Pod,
  StatefulSet,
  StorageClass,
} from '../../operator/sdk/index.js';
import {
  busybox,
  defaultStorageClass,
  onlyType,
  storyPool,
  storyTemplate,
  volumeClaimSpec,
  workload,
} from './objects/stories.js';
import { conditionOf, nameOf, until, useOperator, useStories } from './operator.js';

const namespace = 'default';
const scratch = {
  containers: [
    busybox('', {
      resources: { requests: { cpu: '10m' } },
      volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }],
    }),
  ],
  volumes: [{ name: 'scratch', ephemeral: { volumeClaimTemplate: { spec: volumeClaimSpec } } }],
};
const dedicated = { key: 'dedicated', value: 'clickhouse', effect: 'NoSchedule' };
const disk = (name, size) =>
  storyTemplate(name, { disks: [{ device: '/dev/xvda', size }], userData: '# <a> & <b>\n' });
const small = (name) => storyPool(name, { requirements: onlyType('general.small') });

/** How a pod comes to fail in its init container. A real kubelet evicts one that writes more than its limit. */
const failingInit = {
  simulated: {
    podSpec: { initContainers: [busybox('', { name: 'validation' })] },
    annotations: { [failAnnotation]: 'init' },
  },
  real: {
    podSpec: {
      initContainers: [
        busybox('head -c 4000000 /dev/zero >/tmp/large', {
          name: 'validation',
          resources: { limits: { 'ephemeral-storage': '1Mi' } },
        }),
      ],
    },
  },
};

/** The body of a `describe`. */
export function reportedFaults(machines: 'simulated' | 'real') {
  const rig = useOperator({ sandbox: { audit: true, machines } });
  const podsPerNode = (pods) => {
    const names = pods.map(({ spec }) => spec.nodeName);
    return [...new Set(names)].map((name) => names.filter((it) => it === name).length);
  };
  // A file system keeps a little of its disk for itself.
  const disks = async (name = 'disk') =>
    (await rig.nodes(name)).map(
      ({ status }) =>
        `${Math.ceil(amountOf('ephemeral-storage', status.capacity['ephemeral-storage']) / 2 ** 30)}Gi`,
    );

  before(async () => {
    await rig.client.create(StorageClass, defaultStorageClass);
    const cilium = { key: 'node.cilium.io/agent-not-ready', value: 'true', effect: 'NoExecute' };
    await rig.commit({
      'db.yaml': [storyTemplate('db'), storyPool('db', { taints: [dedicated] })],
      'attach.yaml': [
        storyTemplate('attach', { userData: 'attachLimit: 5' }),
        storyPool('attach', { startupTaints: [cilium] }),
      ],
      'fresh.yaml': [storyTemplate('fresh', { userData: 'attachLimit: 5' }), storyPool('fresh')],
      'init.yaml': [storyTemplate('init'), small('init')],
      'disk.yaml': [disk('disk', '20Gi'), small('disk')],
      'deleted.yaml': [disk('deleted', '20Gi'), small('deleted')],
      'pinned.yaml': [storyTemplate('pinned'), storyPool('pinned', { minNodes: 1 })],
    });
    await rig.client.create(Deployment, workload('fresh', { replicas: 20, podSpec: scratch }));
    await rig.client.create(Deployment, workload('attach', { replicas: 15, podSpec: scratch }));
    await rig.client.create(Deployment, workload('disk', { replicas: 2, cpu: '1500m' }));
  });
  const story = useStories();

  story(
    'gives a StatefulSet a node in its zone and tainted pool, and the scheduler binds its claim',
    async () => {
      const inZone = { matchExpressions: [{ key: labels.zone, operator: 'In', values: ['local-c'] }] };
      const affinity = {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [inZone] } },
      };
      const containers = [busybox('', { volumeMounts: [{ name: 'data', mountPath: '/data' }] })];
      const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: volumeClaimSpec }];
      await rig.client.create(
        StatefulSet,
        workload('db', { podSpec: { affinity, tolerations: [dedicated], containers }, volumeClaimTemplates }),
      );

      const [pod] = await rig.running('db', 1);
      const nodes = await rig.nodes('db');
      assert.deepEqual(nodes.map(nameOf), [pod.spec.nodeName]);
      assert.deepEqual(
        [nodes[0].metadata.labels[labels.zone], nodes[0].spec.taints],
        ['local-c', [dedicated]],
      );
      const claim = await rig.client.get(PersistentVolumeClaim, 'data-db-0', namespace);
      assert.deepEqual(
        [claim.status.phase, claim.metadata.annotations[annotations.selectedNode]],
        ['Bound', pod.spec.nodeName],
      );
      const binders = (await rig.sandbox.controlPlane.writes()).filter(
        ({ resource }) => resource === 'pods/binding',
      );
      assert.deepEqual([...new Set(binders.map(({ user }) => user))], ['kube-scheduler']);
    },
  );

  story(
    'runs twenty pods with volumes on four nodes that attach five each, a limit that nobody declared',
    async () => {
      assert.deepEqual(podsPerNode(await rig.running('fresh', 20)), [5, 5, 5, 5]);
      assert.equal(await rig.launches('fresh'), 4);
    },
  );

  story('adds exactly one node to three that are at their attach limit', async () => {
    assert.deepEqual(podsPerNode(await rig.running('attach', 15)), [5, 5, 5]);
    assert.equal(await rig.launches('attach'), 3);

    await rig.scale('attach', 20);
    assert.deepEqual(podsPerNode(await rig.running('attach', 20)), [5, 5, 5, 5]);
    assert.equal(await rig.launches('attach'), 4);
  });

  story('launches nothing more for pods that keep failing in an init container', async () => {
    await rig.client.create(
      Deployment,
      workload('init', { replicas: 2, cpu: '1500m', ...failingInit[machines] }),
    );
    const failed = async () => (await rig.pods('init')).filter(({ status }) => status?.phase === 'Failed');
    await until(async () => (await failed()).length >= 8);
    assert.equal(await rig.launches('init'), 2);
    await rig.client.delete(Deployment, { metadata: { name: 'init', namespace } });
  });

  story('replaces every node when a commit changes only a disk', async () => {
    await rig.protect('disk', { minAvailable: 1 });
    await rig.running('disk', 2);
    assert.deepEqual(await disks(), ['20Gi', '20Gi']);
    const old = (await rig.nodes('disk')).map(nameOf);

    const { commit } = await rig.commit({ 'disk.yaml': [disk('disk', '30Gi'), small('disk')] });
    // Once the template is Ready, the pool's status is about the new commit.
    await until(async () => {
      const { metadata, status } = await rig.client.get(NodeTemplate, 'disk');
      return (
        status?.observedGeneration === metadata.generation &&
        conditionOf({ status }, 'Ready').status === 'True'
      );
    });
    assert.equal(conditionOf(await rig.client.get(NodePool, 'disk'), 'RolledOut').status, 'False');
    await rig.poolHas('disk', 'RolledOut', 'True');
    await until(async () => assert.deepEqual(await disks(), ['30Gi', '30Gi']));
    await rig.running('disk', 2);

    for (const { metadata } of await rig.nodes('disk'))
      assert.equal(metadata.annotations[annotations.commit], commit);
    const departures = (await rig.departures('disk')).map(({ node, went }) => [node, went.reason]);
    assert.deepEqual(
      departures.sort(),
      old.sort().map((node) => [node, 'Drifted']),
    );
    assert.equal(await rig.launches('disk'), 4);
  });

  story('brings a node that was deleted by hand back with the new disk', async () => {
    await rig.client.create(Deployment, workload('deleted'));
    await rig.running('deleted', 1);
    await rig.commit({ 'deleted.yaml': [disk('deleted', '30Gi'), small('deleted')] });
    await rig.rolledOut('deleted');
    const [victim] = (await rig.nodes('deleted')).map(nameOf);
    await rig.client.delete(Node, victim);
    await rig.gone(Node, victim);
    await rig.running('deleted', 1);
    assert.deepEqual(await disks('deleted'), ['30Gi']);
    assert.equal(await rig.client.get(LocalMachine, victim), undefined);
    assert.equal(await rig.launches('deleted'), 3);
  });

  story('warns of a pod that is pinned by nodeName while its claim waits, and launches nothing', async () => {
    const node = await until(
      async () =>
        (await rig.nodes('pinned')).find(({ metadata }) => metadata.annotations?.[annotations.openedAt]) ??
        false,
    );
    await rig.client.create(PersistentVolumeClaim, {
      metadata: { name: 'pinned-data', namespace },
      spec: volumeClaimSpec,
    });
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'pinned-data' } }];
    const spec = {
      nodeName: nameOf(node),
      volumes,
      containers: [busybox('', { volumeMounts: [{ name: 'data', mountPath: '/data' }] })],
    };
    const pod = await rig.client.create(Pod, { metadata: { name: 'pinned', namespace }, spec });

    const event = await until(
      async () =>
        (await rig.events('pinned')).find(({ reason }) => reason === 'PinnedPodWaitsForVolume') ?? false,
    );
    assert.deepEqual([event.type, event.involvedObject.uid], ['Warning', pod.metadata.uid]);
    assert.match(event.message, /pinned-data/);
    assert.equal(
      (await rig.client.get(PersistentVolumeClaim, 'pinned-data', namespace)).status.phase,
      'Pending',
    );
    assert.equal(await rig.launches('pinned'), 1);
  });
}

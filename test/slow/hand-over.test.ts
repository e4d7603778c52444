// Hand-overs under the real ReplicaSet, Deployment, disruption, EndpointSlice and autoscaling controllers.
import assert from 'node:assert/strict';
import { dirname, join } from 'node:path';
import { annotations, labels, NodeClaim } from '../../crds/index.js';
import { spawnTethered, type Tethered } from '../../operator/sandbox/process.js';
import { defineKind, Deployment, Node, Pod, Service } from '../../operator/sdk/index.js';
import { runCli } from '../support/cli.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, nameOf, patience, until, useOperator, useStories } from '../support/operator.js';
import { findPrograms } from '../support/programs.js';

const kind = (group, version, name) =>
  defineKind({ group, version, kind: name, plural: `${name.toLowerCase()}s`, namespaced: true });
const EndpointSlice = kind('discovery.k8s.io', 'v1', 'EndpointSlice');
const Autoscaler = kind('autoscaling', 'v2', 'HorizontalPodAutoscaler');

const optIn = { [annotations.handOver]: 'true' };
const larger = { disks: [{ size: '30Gi' }] };
const gate = 'example.com/admitted';
/** Such a pod is Ready only once the test admits it. */
const gated = { readinessGates: [{ conditionType: gate }] };
const named = (name) => ({ metadata: { name, namespace: 'default' } });

describe('a hand-over', function () {
  this.timeout(patience);
  let controllers: Tethered | undefined;
  after(() => controllers?.kill());
  const rig = useOperator({ handOver: true });
  // The sandbox runs neither of these.
  before(async () => {
    const { kubeconfig } = rig.sandbox;
    const programs = await findPrograms(['kube-controller-manager']);
    const flags = {
      kubeconfig,
      controllers: 'endpointslice-controller,horizontal-pod-autoscaler-controller',
      'horizontal-pod-autoscaler-sync-period': '1s',
      'leader-elect': false,
      'secure-port': 0,
    };
    controllers = spawnTethered(
      programs['kube-controller-manager'],
      Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
      { log: join(dirname(kubeconfig), 'more-controllers.log'), env: {} },
    );
  });
  const story = useStories();

  const commit = (name, templateSpec = {}, poolSpec = {}) =>
    rig.commit({
      [`${name}.yaml`]: [
        storyTemplate(name, templateSpec),
        storyPool(name, { requirements: onlyType('general.small'), ...poolSpec }),
      ],
    });
  const podOf = (app, test) =>
    until(async () => (await rig.pods(app)).find(test) ?? assert.fail(`${app} has no such pod`));
  let addresses = 0;
  /** Waits for a running pod that is not yet admitted. */
  const newcomer = (app) => podOf(app, (pod) => pod.status?.phase === 'Running' && !conditionOf(pod, gate));
  const admit = (app) =>
    until(async () => {
      const pod = await newcomer(app);
      const podIP = `192.0.2.${++addresses}`;
      const conditions = [...pod.status.conditions, { type: gate, status: 'True' }];
      const { resourceVersion } = pod.metadata;
      await rig.client.patchStatus(
        Pod,
        pod,
        { podIP, podIPs: [{ ip: podIP }], conditions },
        { resourceVersion },
      );
    });
  async function deploy(app, spec = {}) {
    await rig.client.create(Deployment, workload(app, { annotations: optIn, podSpec: gated, ...spec }));
    await admit(app);
    return (await rig.running(app, 1))[0];
  }
  /** Rolls a pool of one gated pod, up to where its successor runs and is not Ready. */
  async function halfway(app, spec = {}, poolSpec = {}) {
    await commit(app, {}, poolSpec);
    const old = await deploy(app, spec);
    const fewestReady = await rig.watchReady(app);
    await commit(app, larger, poolSpec);
    await newcomer(app);
    return { old, fewestReady };
  }
  const isAsBefore = (old) =>
    until(async () => {
      const marks = ({ metadata: { uid, labels, annotations, ownerReferences } }) => [
        uid,
        labels,
        annotations,
        ownerReferences,
      ];
      assert.deepEqual((await rig.pods(old.metadata.labels.app)).map(marks), [marks(old)]);
    });
  const eventOf = (pod, reason) =>
    until(
      async () => (await rig.events(nameOf(pod))).find((it) => it.reason === reason) ?? assert.fail(reason),
    );
  const drainSays = (pod, pattern) =>
    until(async () => {
      const claims = await rig.claims(pod.spec.nodeSelector.story);
      const claim = claims.find(({ status }) => status?.nodeName === pod.spec.nodeName);
      assert.match(conditionOf(claim, 'Draining')?.message ?? '', pattern);
    });

  story('leaves the old pod serving when its successor crashes, and fails the canary', async () => {
    await commit('canary');
    await rig.client.create(Deployment, workload('canary', { annotations: optIn }));
    const [old] = await rig.running('canary', 1);
    const fewestReady = await rig.watchReady('canary');
    await commit('canary', { userData: 'fault: PodsFail' });
    assert.match((await rig.poolHas('canary', 'Stalled')).message, /^PodsFail: .*keeps crashing/);
    await isAsBefore(old);
    assert.equal(await fewestReady(), 1);
  });

  story('is called off when no successor is Ready by the progress deadline', async () => {
    const spec = { progressDeadlineSeconds: 4 };
    const { old, fewestReady } = await halfway('overdue', spec, { rollout: { canary: 0 } });
    await eventOf(old, 'HandOverCalledOff');
    await isAsBefore(old);
    assert.equal(await fewestReady(), 1);
  });

  story('gives way to drainTimeout', async () => {
    await commit('timeout', {}, { disruption: { drainTimeout: '4s' } });
    const old = await deploy('timeout');
    await rig.client.delete(NodeClaim, (await rig.claims('timeout'))[0]);
    await eventOf(old, 'HandingOver');
    await eventOf(old, 'DrainTimeout');
    await admit('timeout');
    await rig.running('timeout', 1);
  });

  const ends = {
    deleted: (app) => rig.client.delete(Deployment, named(app)),
    'scaled to zero': (app) => rig.scale(app, 0),
    async rolled(app) {
      await rig.client.patch(Deployment, named(app), {
        spec: { template: { spec: { readinessGates: null } } },
      });
    },
  };
  for (const [how, end] of Object.entries(ends))
    story(`ends the released pod of a Deployment that is ${how}`, async () => {
      const app = how.split(' ')[0];
      const { old } = await halfway(app);
      await drainSays(old, /Waiting for a Ready successor/);
      await end(app);
      const left = await rig.running(app, how === 'rolled' ? 1 : 0);
      assert.ok(!left.map(nameOf).includes(nameOf(old)));
    });

  story('is declined under Recreate, in an Event, the claim and the plan', async () => {
    await commit('recreate');
    const old = await deploy('recreate', { strategy: { type: 'Recreate' } });
    await rig.protect('recreate', { minAvailable: 1 });
    await commit('recreate', larger);
    const reason = /gets no successor before its eviction, as its Deployment has the strategy Recreate/;
    assert.match((await eventOf(old, 'HandOverDeclined')).message, reason);
    const { stdout } = await runCli([
      'plan',
      rig.repo.dir,
      '--kubeconfig',
      rig.sandbox.kubeconfig,
      '-o',
      'json',
    ]);
    assert.match(JSON.parse(stdout).warnings.find((it) => it.reason === 'HandOverDeclined').message, reason);
    await rig.client.delete(NodeClaim, (await rig.claims('recreate'))[0]);
    await drainSays(old, reason);
  });

  it('keeps a Ready endpoint through a roll and a restart, where a plain Deployment has none', async () => {
    await commit('web');
    const [old] = await Promise.all([
      deploy('web', { annotations: {}, cpu: '1', minReadySeconds: 2 }),
      deploy('plain', { pool: 'web', annotations: {} }),
    ]);
    // On the Deployment itself, so that opting in restarts nothing.
    const { metadata } = await rig.client.patch(Deployment, named('web'), {
      metadata: { annotations: optIn },
    });
    await rig.protect('web', { minAvailable: 1 });
    await rig.client.create(Autoscaler, {
      ...named('web'),
      spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 3 },
    } as never);
    const autoscaler = () => rig.client.get(Autoscaler, 'web', 'default');
    await until(async () => assert.equal(conditionOf(await autoscaler(), 'AbleToScale')?.status, 'True'));
    const readyIn = (slices) =>
      slices.flatMap(({ endpoints }) => endpoints ?? []).filter(({ conditions }) => conditions.ready).length;
    const [web, plain] = await Promise.all(
      ['web', 'plain'].map(async (app) => {
        await rig.client.create(Service, {
          ...named(app),
          spec: { selector: { app }, ports: [{ port: 80 }] },
        });
        const selection = { labelSelector: `kubernetes.io/service-name=${app}` };
        await until(async () => assert.equal(readyIn(await rig.client.list(EndpointSlice, selection)), 1));
        return rig.watch(EndpointSlice, selection, readyIn);
      }),
    );
    const versions = await rig.watch(
      Deployment,
      { fieldSelector: 'metadata.name=web' },
      ([it]) => `${it.metadata.generation} ${it.spec.replicas}`,
    );
    const evictions = await rig.watch(Pod, { labelSelector: 'app=web' }, (pods) =>
      pods.find((pod) => pod.metadata.deletionTimestamp),
    );

    await commit('web', larger);
    await Promise.all([newcomer('web'), admit('plain')]);
    await rig.stop();
    const released = await rig.client.get(Pod, nameOf(old), 'default');
    assert.equal(released.metadata.labels[labels.podTemplateHash], undefined);
    // Argo CD prunes only what has no owner.
    assert.deepEqual(released.metadata.ownerReferences, [
      { ...old.metadata.ownerReferences[0], controller: false },
    ]);
    await rig.start();
    await admit('web');
    await rig.gone(Node, old.spec.nodeName);

    const [successor] = await rig.running('web', 1);
    assert.deepEqual(successor.metadata.ownerReferences, old.metadata.ownerReferences);
    const counts = await web();
    assert.deepEqual([Math.min(...counts), Math.max(...counts)], [1, 2]);
    assert.equal(Math.min(...(await plain())), 0);
    assert.deepEqual([...new Set(await versions())], [`${metadata.generation} 1`]);
    assert.equal((await autoscaler()).status.currentReplicas, 1);
    const evicted = (await evictions()).find(Boolean);
    assert.equal(conditionOf(evicted, 'DisruptionTarget').reason, 'EvictionByEvictionAPI');
    // A second copy of the pod would not fit on the replacement, so room for both would show as a third launch.
    assert.equal(await rig.launches('web'), 2);
  });
});

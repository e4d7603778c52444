// The replay's model of Kubernetes, held against the real scheduler and the real controllers.
import assert from 'node:assert/strict';
import { labels } from '../../crds/index.js';
import { feasible, stateOfNodes } from '../../operator/planner/index.js';
import { Scores } from '../../operator/replay/model/scheduler/scores.js';
import {
  connect,
  defineKind,
  Deployment,
  Node,
  Pod,
  PodDisruptionBudget,
  ReplicaSet,
} from '../../operator/sdk/index.js';
import { Cluster } from '../../operator/snapshot/cluster.js';
import { Stage } from '../differential/stage.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { Dice } from '../support/generate/dice.js';
import { node, only, pdb, pod, pool, spreads } from '../support/objects/index.js';
import { modelOf } from '../support/replay.js';
import { service } from '../support/workloads/traces.js';

const Binding = defineKind({
  group: '',
  version: 'v1',
  kind: 'Binding',
  plural: 'bindings',
  namespaced: true,
});

const withImage = (object) => {
  (object.spec.template ?? object).spec.containers[0].image = 'app:1';
  return object;
};

describe('the scores of a replay and of a real kube-scheduler', () => {
  const plane = useControlPlane({ controllerManager: false });
  let stage: Stage;
  before(async () => (stage = await Stage.open(plane().kubeconfig)));
  after(() => stage?.close());

  const preferred = (rule, ...terms) => ({
    affinity: { [rule]: { preferredDuringSchedulingIgnoredDuringExecution: terms } },
  });
  const inZone = (weight, zone) => ({
    weight,
    preference: { matchExpressions: [{ key: labels.zone, operator: 'In', values: [zone] }] },
  });
  const about = (weight, app, topologyKey) => ({
    weight,
    podAffinityTerm: { topologyKey, labelSelector: { matchLabels: { app } } },
  });
  const soft = (app, key) => spreads(app, key, { whenUnsatisfiable: 'ScheduleAnyway' });
  const apps = {
    plain: {},
    replica: {},
    other: {},
    unsized: { containers: [{ name: 'main' }] },
    tolerant: { tolerations: [{ key: 'old', operator: 'Exists' }] },
    zonal: preferred('nodeAffinity', inZone(10, 'a'), inZone(4, 'b')),
    spread: soft('spread', labels.zone),
    thin: soft('thin', labels.hostname),
    strict: spreads('strict', labels.zone),
    shy: preferred('podAntiAffinity', about(3, 'shy', labels.zone), about(10, 'shy', labels.hostname)),
    social: preferred('podAffinity', about(5, 'social', labels.zone)),
  };

  for (const seed of [1, 2, 3])
    it(`choose the same node for each of 80 pods, in generated cluster ${seed}`, async function () {
      this.timeout(120_000);
      await stage.clear();
      const dice = new Dice(seed);
      const cluster = new Cluster();
      for (let index = 0; index < 9; index++) {
        const taints = index === 0 ? [{ key: 'old', effect: 'PreferNoSchedule' }] : [];
        const size = { cpu: dice.pick(['8', '16', '32']), memory: dice.pick(['16Gi', '64Gi', '128Gi']) };
        const made = node(`node-${seed}-${index}`, {
          ...size,
          taints,
          labels: { [labels.zone]: dice.pick([...'abc']) },
        });
        await stage.create(made);
        cluster.set(made);
      }
      // With no controller manager these make no pods. The scheduler reads their selectors, for its default spread.
      const owners = {};
      for (const app of ['replica', 'other']) {
        const set = withImage({ ...service(app, 0), kind: 'ReplicaSet' });
        const { metadata } = await stage.create(set);
        owners[app] = [
          { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: app, uid: metadata.uid, controller: true },
        ];
      }

      let decided = 0;
      for (let index = 0; index < 80; index++) {
        const app = dice.pick([...Object.keys(apps), 'replica', 'replica']);
        const size = { cpu: dice.pick(['100m', '500m', '2']), memory: dice.pick(['128Mi', '1Gi', '6Gi']) };
        const metadata = { labels: { app }, ownerReferences: owners[app] };
        const stored = await stage.create(
          withImage(pod(`${app}-${seed}-${index}`, { ...size, ...structuredClone(apps[app]), metadata })),
        );
        cluster.set(stored);
        const state = stateOfNodes(cluster);
        const podInfo = state.podInfos.of(cluster.pods.get(`default/${stored.metadata.name}`));
        const candidates = [...state.nodeInfos].filter((it) => feasible(state, podInfo, it));
        const best = new Scores(state, () => stored.spec).best(podInfo, candidates).map(({ name }) => name);
        const nodeName = await stage.until(stored, ({ spec }) => spec.nodeName);
        assert.ok(
          best.includes(nodeName),
          `${stored.metadata.name} went to ${nodeName}, and not to ${best.join(' or ')}`,
        );
        cluster.set({ ...stored, spec: { ...stored.spec, nodeName } });
        decided += Number(best.length === 1 && candidates.length > 1);
      }
      assert.ok(decided > 50, `only ${decided} choices had one best node`);
    });
});

describe('the workload controllers of a replay and the real ones', function () {
  this.timeout(120_000);
  const plane = useControlPlane();
  let client;
  const nodes = ['a', 'b', 'c'];
  const ready = [{ type: 'Ready', status: 'True' }];
  before(async () => {
    client = await connect({ kubeconfig: plane().kubeconfig });
    for (const name of nodes) {
      const { spec, ...made } = node(name, { cpu: '64', memory: '64Gi', labels: { [labels.zone]: 'one' } });
      await client.patch(Node, await client.create(Node, made), { spec });
    }
  });
  after(() => client?.close());

  const podsOf = async (app) =>
    (await client.list(Pod, { namespace: 'default', labelSelector: `app=${app}` })).filter(
      (it) => !it.metadata.deletionTimestamp,
    );

  /** Stands in for the kubelets, until the Deployment has so many Ready pods. */
  const start = (app, count) =>
    eventually(async () => {
      for (const it of await podsOf(app))
        if (it.spec.nodeName && it.status.phase !== 'Running')
          await client.patchStatus(Pod, it, { phase: 'Running', conditions: ready });
      return (await client.get(Deployment, app, 'default')).status.availableReplicas === count;
    });

  const cases = {
    default: [10, {}, { maxUnavailable: 1 }],
    surge: [7, { maxSurge: 2, maxUnavailable: 0 }, { maxUnavailable: '30%' }],
    shrink: [7, { maxSurge: 0, maxUnavailable: '50%' }, { minAvailable: '50%' }],
    tight: [3, { maxSurge: '0%', maxUnavailable: '10%' }, { minAvailable: 2 }],
  };
  for (const [app, [replicas, rollingUpdate, budget]] of Object.entries(cases))
    it(`stop a release that cannot run at the same sizes, with the same budget: ${app}`, async () => {
      const release = (cpu) => service(app, replicas, { cpu, spec: { strategy: { rollingUpdate } } });
      const events = [release('100m'), pdb(app, budget), release('500')].map((apply, index) => ({
        at: 100 * index,
        apply,
      }));
      const { store } = modelOf(events).at(300);
      const sizes = (sets) =>
        sets
          .map(({ spec }) => [spec.template.spec.containers[0].resources.requests.cpu, spec.replicas])
          .sort();
      const modelled = {
        sizes: sizes(store.list('ReplicaSet')),
        ...store.list('PodDisruptionBudget')[0].status,
      };
      assert.equal(modelled.sizes.length, 2);

      await client.create(Deployment, release('100m'));
      await client.create(PodDisruptionBudget, pdb(app, budget));
      await start(app, replicas);
      await client.patch(Deployment, release('500'), { spec: release('500').spec });
      await eventually(async () => {
        // A budget counts a pod until its kubelet has stopped it.
        for (const it of await client.list(Pod, { namespace: 'default', labelSelector: `app=${app}` }))
          if (it.metadata.deletionTimestamp) await client.delete(Pod, it, { gracePeriodSeconds: 0 });
        const sets = await client.list(ReplicaSet, { namespace: 'default', labelSelector: `app=${app}` });
        const { status } = await client.get(PodDisruptionBudget, app, 'default');
        const { expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed } = status;
        assert.deepEqual(
          { sizes: sizes(sets), expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed },
          modelled,
        );
      });
    });

  it('scale down where the most replicas share a node, judged once for the whole step', async () => {
    // A small pool leaves the model no choice of layout: seven of these pods fill a node, and the other three share one.
    const web = service('web', 10, { cpu: '270m' });
    const pools = [pool('general', { requirements: [only(labels.instanceType, 'compute.small')] })];
    const model = modelOf(
      [
        { at: 0, apply: service('web', 7, { cpu: '270m' }) },
        { at: 100, apply: web },
        { at: 200, scale: 'Deployment/default/web', replicas: 4 },
      ],
      { pools },
    );
    const layout = (homes) =>
      [...new Set(homes)].map((home) => homes.filter((it) => it === home).length).sort();
    assert.deepEqual(
      layout(
        model
          .at(199)
          .pods()
          .map((it) => it.node),
      ),
      [3, 7],
    );

    // The real pods are held back from the scheduler, and bound by hand to the same layout.
    await client.create(Deployment, service('web', 10, { cpu: '270m', schedulerName: 'none' }));
    const pods = await eventually(async () => (await podsOf('web')).length === 10 && podsOf('web'));
    for (const [index, { metadata }] of pods.entries()) {
      const target = { kind: 'Node', name: nodes[Number(index < 3)] };
      await client.create(Binding, { metadata: { name: metadata.name, namespace: 'default' }, target });
    }
    await start('web', 10);
    await client.patch(Deployment, web, { spec: { replicas: 4 } });
    const left = await eventually(async () => (await podsOf('web')).length === 4 && podsOf('web'));
    assert.deepEqual(
      layout(left.map(({ spec }) => spec.nodeName)),
      layout(
        model
          .at(201)
          .pods()
          .map((it) => it.node),
      ),
    );
  });
});

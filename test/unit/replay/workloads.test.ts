import assert from 'node:assert/strict';
import { labels, taints } from '../../../crds/index.js';
import { daemonSet, only, pdb, pod, pool, template } from '../../support/objects/index.js';
import { modelOf, replayed } from '../../support/replay.js';
import { hour, service, servicesTrace, workload } from '../../support/workloads/traces.js';

const apply = (at, object, runsFor) => ({ at, apply: object, runsFor });
const releases = (model, app) => new Set(model.pods(app).map((it) => it.labels[labels.podTemplateHash]));
const expiring = (disruption) => ({
  pools: [pool('general', { expireAfter: '40m', disruption })],
});

/** Runs the model up to `until`, and gives the least and the most that `read` saw after `from`. */
function range(model, from, until, read) {
  const seen = [read(model.at(from))];
  model.onInstant = () => seen.push(read(model));
  model.at(until);
  return [Math.min(...seen), Math.max(...seen)];
}

describe('a Deployment in a replay', () => {
  const rolling = (spec, more = {}) =>
    modelOf(
      [
        apply(0, service('web', 8, { spec })),
        apply(600, service('web', 8, { spec, image: 'app:2', ...more })),
      ],
      {
        podStartSeconds: 10,
      },
    );
  const live = (model) => model.pods().filter(({ terminating }) => !terminating).length;

  it('rolls a new image within its surge and its unavailable share', () => {
    const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
    assert.deepEqual(
      range(rolling({}), 599, 850, (it) => it.ready().length),
      [6, 8],
    );
    assert.deepEqual(range(rolling({}), 599, 850, live), [8, 10]);
    assert.deepEqual(
      range(rolling({ strategy }), 599, 850, (it) => it.ready().length),
      [8, 8],
    );
    const model = rolling({});
    const [old] = releases(model.at(599));
    assert.ok(!releases(model.at(hour)).has(old));
    assert.equal(model.store.list('ReplicaSet').length, 1);
  });

  it('starts no new pod under Recreate until the old ones have gone', () => {
    const model = rolling({ strategy: { type: 'Recreate' } });
    assert.equal(range(model, 599, hour, (it) => releases(it).size)[1], 1);
    assert.equal(model.ready().length, 8);
  });

  it('waits out minReadySeconds, and does not roll while paused', () => {
    assert.equal(releases(rolling({ minReadySeconds: 600 }).at(1100)).size, 2);
    const paused = rolling({ paused: true });
    assert.deepEqual(releases(paused.at(599)), releases(paused.at(hour)));
  });

  it('keeps its old pods when the new ones fit nowhere', () => {
    assert.equal(rolling({}, { cpu: '100' }).at(hour).ready().length, 6);
  });

  it('does not roll for replicas, the order of keys, or sizes under one release', () => {
    const annotations = { 'poolwright.dev/release': 'a' };
    const reordered = service('web', 3);
    reordered.spec.template = {
      spec: reordered.spec.template.spec,
      metadata: reordered.spec.template.metadata,
    };
    for (const [first, second] of [
      [service('web', 2), reordered],
      [service('web', 2, { annotations }), service('web', 3, { annotations, cpu: '500m' })],
    ]) {
      const model = modelOf([apply(0, first), apply(600, second)]);
      const before = model
        .at(599)
        .pods()
        .map(({ uid }) => uid);
      const after = model
        .at(700)
        .pods()
        .map(({ uid }) => uid);
      assert.deepEqual([after.length, before.filter((uid) => after.includes(uid)).length], [3, 2]);
    }
  });

  it('keeps its replicas when it is applied without them', () => {
    const events = [apply(0, service('web', 5)), apply(600, service('web', undefined, { image: 'app:2' }))];
    assert.equal(modelOf(events).at(hour).ready().length, 5);
  });

  it('is apart from one of the same name in another namespace, and so is its budget', () => {
    const budget = pdb('web', { minAvailable: '100%' });
    const pinned = (namespace, zone) =>
      service('web', 2, { namespace, nodeSelector: { [labels.zone]: zone } });
    const events = [pinned('default', 'local-a'), pinned('other', 'local-b'), budget].map((it) =>
      apply(0, it),
    );
    const { workloads } = replayed(hour, events, expiring());
    assert.deepEqual(
      workloads.map(({ name, evictions }) => [name, evictions]),
      [
        ['other/web', 2],
        ['default/web', 0],
      ],
    );
  });

  it('gets the defaults of a LimitRange, and the value of its PriorityClass', () => {
    const limits = [{ type: 'Container', defaultRequest: { cpu: '3' } }];
    const web = service('web', 1, { priorityClassName: 'high', containers: [{ name: 'app' }] });
    const objects = [
      web,
      { apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'limits' }, spec: { limits } },
      { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'high' }, value: 9 },
    ];
    const [{ requests, priority }] = modelOf(objects.map((it) => apply(0, it)))
      .at(100)
      .ready();
    assert.deepEqual([requests.cpu, priority], [3000, 9]);
  });

  it('hands a single replica over if it asks to, past a budget that would hold it for ever', () => {
    const events = (annotations) =>
      [service('web', 1, { annotations }), pdb('web', { minAvailable: 1 })].map((it) => apply(0, it));
    const [optIn, options] = [{ 'poolwright.dev/hand-over': 'true' }, { ...expiring(), podStartSeconds: 30 }];
    const [held, handed] = [{}, optIn].map((it) => replayed(1.5 * hour, events(it), options));
    assert.deepEqual([held.evictions, handed.evictions, handed.repeatedEvictions], [0, 2, 1]);
    const serving = (model) =>
      model.pods().filter((it) => it.readySince && (!it.terminating || it.detachedAt)).length;
    assert.equal(range(modelOf(events(optIn), options), 600, hour, serving)[0], 1);
  });

  it('makes its pods with the sizes that a recorder saw just after, and not with those of a later day', () => {
    const web = (at, replicas, cpu) =>
      apply(at, service('web', replicas, { cpu, annotations: { 'poolwright.dev/release': 'a' } }));
    const sizes = (...events) =>
      modelOf(events)
        .at(2 * hour)
        .pods()
        .map(({ requests }) => requests.cpu);
    assert.deepEqual(sizes(web(0, 2, '100m'), web(0.5, 2, '3')), [3000, 3000]);
    assert.deepEqual(
      sizes(
        web(0, 0, '100m'),
        { at: hour, scale: 'Deployment/default/web', replicas: 1 },
        web(hour + 1, 1, '3'),
      ),
      [3000],
    );
    assert.deepEqual(sizes(web(0, 1, '100m'), web(hour, 1, '3')), [100]);
  });

  it('takes the gates in its template as lifted at once', () => {
    const gated = service('web', 2, { schedulingGates: [{ name: 'queue' }] });
    assert.equal(
      modelOf([apply(0, gated)])
        .at(100)
        .ready().length,
      2,
    );
  });

  it('runs although its template names a node of the recorded cluster', () => {
    assert.equal(
      modelOf([apply(0, service('web', 2, { nodeName: 'ip-10-0-0-1' }))])
        .at(100)
        .ready().length,
      2,
    );
  });
});

describe('a StatefulSet in a replay', () => {
  const disks = {
    ...{ apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata: { name: 'disks' } },
    ...{ provisioner: 'ebs.csi.aws.com', volumeBindingMode: 'WaitForFirstConsumer' },
  };
  const request = {
    storageClassName: 'disks',
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1Gi' } },
  };
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: request }];
  const db = (replicas, spec, options) =>
    workload('StatefulSet', 'db', { ...options, spec: { replicas, ...spec } });

  it('starts its pods in order, unless it is Parallel', () => {
    const count = (spec) =>
      modelOf([apply(0, db(3, spec))])
        .at(30)
        .pods().length;
    assert.deepEqual([count({}), count({ podManagementPolicy: 'Parallel' })], [1, 3]);
  });

  it('rolls one pod at a time, from the highest down to its partition', () => {
    const updateStrategy = { rollingUpdate: { partition: 1 } };
    const events = [
      apply(0, db(3, { updateStrategy })),
      apply(600, db(3, { updateStrategy }, { cpu: '900m' })),
    ];
    const model = modelOf(events, { podStartSeconds: 10 });
    assert.deepEqual(
      range(model, 599, 800, (it) => it.ready().length),
      [2, 3],
    );
    const pods = model.pods().toSorted((a, b) => a.createdAt - b.createdAt);
    assert.deepEqual(
      pods.map(({ name, requests }) => `${name} ${requests.cpu}`),
      ['default/db-0 1000', 'default/db-2 900', 'default/db-1 900'],
    );
  });

  it('stays in the zones of its volumes through a roll, and through a time at zero', () => {
    const scale = (at, replicas) => ({ at, scale: 'StatefulSet/default/db', replicas });
    const events = [
      apply(0, disks),
      apply(0, db(3, { volumeClaimTemplates }, { cpu: '1500m' })),
      scale(2 * hour, 0),
    ];
    const others = apply(2.5 * hour, service('web', 3, { nodeSelector: { [labels.zone]: 'local-c' } }));
    const model = modelOf([...events, others, scale(3 * hour, 3)], expiring());
    const zones = (seconds) =>
      Object.fromEntries(
        model
          .at(seconds)
          .ready('db')
          .map((it) => [it.name, model.zoneOf(it)]),
      );
    const first = zones(600);
    assert.equal(new Set(Object.values(first)).size, 3);
    assert.deepEqual([zones(1.2 * hour), zones(2.9 * hour), zones(3.3 * hour)], [first, {}, first]);
    assert.equal(model.store.list('PersistentVolume').length, 3);
  });

  it('labels each pod with its name and ordinal', () => {
    const [{ labels: own }] = modelOf([apply(0, db(1))])
      .at(0)
      .pods();
    assert.deepEqual(
      [own['statefulset.kubernetes.io/pod-name'], own['apps.kubernetes.io/pod-index']],
      ['db-0', '0'],
    );
  });

  it('gets volumes of a class whose local volumes were made by hand', () => {
    const local = { ...disks, provisioner: 'kubernetes.io/no-provisioner' };
    assert.equal(
      modelOf([apply(0, local), apply(0, db(2, { volumeClaimTemplates }))])
        .at(600)
        .ready().length,
      2,
    );
  });

  it('puts no more volumes on a node than it can attach', () => {
    const spec = { volumeClaimTemplates, podManagementPolicy: 'Parallel' };
    const model = modelOf([apply(0, disks), apply(0, db(28, spec, { cpu: '10m', memory: '10Mi' }))]).at(600);
    assert.deepEqual([model.ready().length, model.machines.running.length], [28, 2]);
  });

  const claim = (spec) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'data' },
    spec: { ...request, ...spec },
  });
  const mounting = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };

  it('follows a recorded volume to its zone, by the key of its driver', () => {
    const required = { nodeSelectorTerms: [{ matchExpressions: [only(labels.ebsZone, 'local-c')] }] };
    const volume = {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'pv' },
      spec: { nodeAffinity: { required } },
    };
    const model = modelOf(
      [claim({ volumeName: 'pv' }), db(1, {}, mounting), volume].map((it, at) => apply(at, it)),
    );
    assert.deepEqual(model.at(100).ready().map(model.zoneOf), ['local-c']);
  });

  it('gets a volume for a claim of a class that the trace lacks, and keeps a deleted claim while it is used', () => {
    const job = apply(0, workload('Job', 'report', mounting), 100);
    const model = modelOf([apply(0, claim()), job, { at: 10, delete: 'PersistentVolumeClaim/default/data' }]);
    assert.equal(model.at(100).ready().length, 1);
    assert.equal(model.at(200).store.list('PersistentVolumeClaim').length, 0);
  });

  it('loses an ephemeral volume with its pod', () => {
    const volumes = [{ name: 'scratch', ephemeral: { volumeClaimTemplate: { spec: request } } }];
    const model = modelOf([apply(0, disks), apply(0, db(2, {}, { volumes }))], expiring()).at(hour);
    assert.deepEqual(
      [model.ready().length, model.store.list('PersistentVolume').map((it) => it.metadata.name)],
      [2, ['provisioned-3', 'provisioned-4']],
    );
  });
});

describe('a Job in a replay', () => {
  const podSeconds = (events) => Math.round(replayed(hour, events).meanPods * 360) * 10;
  const job = (spec) => workload('Job', 'report', { spec });

  it('runs each pod for runsFor, until its completions are done', () => {
    assert.equal(podSeconds([apply(0, job({}), 300)]), 300);
    assert.equal(podSeconds([apply(0, job({ parallelism: 3 }), 300)]), 900);
    assert.equal(podSeconds([apply(0, job({ parallelism: 2, completions: 5 }), 300)]), 1500);
    assert.equal(podSeconds([apply(0, job({ completions: 0 }), 300)]), 0);
  });

  it('takes its run time from a later line, as a recorder writes it', () => {
    assert.equal(podSeconds([apply(0, job({})), apply(2000, job({}), 300)]), 300);
  });

  it('runs again only after a delete, and waits while it is suspended', () => {
    const gone = { at: 1000, delete: 'Job/default/report' };
    assert.equal(podSeconds([apply(0, job({}), 300), apply(1000, job({}), 300)]), 300);
    assert.equal(podSeconds([apply(0, job({}), 300), gone, apply(1000, job({}), 200)]), 500);
    assert.equal(podSeconds([apply(0, job({ suspend: true }), 300), apply(3438, job({}))]), 100);
  });

  it('is waited for even if its template names no restartPolicy', () => {
    const events = [apply(0, workload('Job', 'report', { restartPolicy: undefined }), hour)];
    assert.equal(replayed(2 * hour, events, expiring()).evictions, 0);
  });

  it('is never given up if its policy ignores disruptions', () => {
    const rules = [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }];
    const events = [apply(0, job({ backoffLimit: 0, podFailurePolicy: { rules } }), hour)];
    const side = replayed(3 * hour, events, expiring());
    assert.deepEqual([side.jobsKilled, side.repeatedEvictions], [4, 3]);
  });
});

describe('a single pod in a replay', () => {
  const owned = (kind, name) => ({
    metadata: { ownerReferences: [{ apiVersion: 'x/v1', kind, name, controller: true }] },
  });

  it('comes back after an eviction only if it has a controller, and not after its delete', () => {
    const annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' };
    const pods = [pod('bare', { annotations }), pod('driver', owned('Spark', 'pi'))];
    const model = modelOf(
      [...pods.map((it) => apply(0, it)), { at: 2 * hour, delete: 'Pod/default/driver' }],
      expiring(),
    );
    const apps = (seconds) =>
      model
        .at(seconds)
        .ready()
        .map((it) => it.labels.app)
        .sort();
    assert.deepEqual([apps(600), apps(hour), apps(2.1 * hour)], [['bare', 'driver'], ['driver'], []]);
  });

  it('is counted under its controller, and ends after runsFor', () => {
    const side = replayed(hour, [
      apply(0, pod('step', { restartPolicy: 'Never', ...owned('Workflow', 'build') }), 360),
    ]);
    assert.deepEqual(
      [side.workloads[0].kind, side.workloads[0].name, side.meanPods],
      ['Workflow', 'default/build', 0.1],
    );
  });

  it('waits until its gates are lifted', () => {
    const model = modelOf([
      apply(0, pod('queued', { schedulingGates: [{ name: 'queue' }] })),
      apply(600, pod('queued')),
    ]);
    assert.deepEqual([model.at(599).machines.running.length, model.at(700).ready().length], [0, 1]);
  });

  it('is left to its controller if the trace has that too', () => {
    const events = [
      workload('ReplicaSet', 'web', { spec: { replicas: 0 } }),
      pod('web-1', owned('ReplicaSet', 'web')),
    ];
    assert.equal(
      modelOf(events.map((it) => apply(0, it)))
        .at(600)
        .pods().length,
      0,
    );
  });

  it('does not take the place of another workload’s pod of the same name', () => {
    const events = [pod('db-0'), workload('StatefulSet', 'db'), workload('Job', 'db')];
    assert.equal(
      modelOf(events.map((it) => apply(0, it)))
        .at(600)
        .ready().length,
      3,
    );
  });
});

describe('a node in a replay', () => {
  it('gets each daemon, follows its releases, and loses it again', () => {
    const events = [
      apply(0, service('web', 1)),
      apply(0, daemonSet('agent')),
      apply(600, daemonSet('agent', { cpu: '70m' })),
    ];
    const model = modelOf([...events, { at: 900, delete: 'DaemonSet/default/agent' }]);
    const daemons = (seconds) =>
      [...model.at(seconds).store.cluster.pods.ownedBy('DaemonSet/default/agent')].map(
        (it) => it.requests.cpu,
      );
    assert.deepEqual([daemons(599), daemons(601), daemons(901)], [[50], [70], []]);
  });

  it('has what its template promises, and loses its startup taints', () => {
    const planning = { labels: { cache: 'warm' }, resources: { 'example.test/slot': 1 } };
    const pools = [
      template('default', { planning }),
      pool('general', { startupTaints: [{ key: 'cni', effect: 'NoSchedule' }] }),
    ];
    const web = service('web', 2, {
      nodeSelector: { cache: 'warm' },
      requests: { 'example.test/slot': '1' },
    });
    const model = modelOf([apply(0, web)], { pools }).at(100);
    assert.equal(model.ready().length, 2);
    for (const node of model.store.cluster.nodes.values())
      assert.deepEqual(
        node.taints.filter(({ key }) => key !== taints.outdated),
        [],
      );
  });
});

describe('the controllers of a replay', () => {
  it('never miss a change: looking at every object again finds nothing to do', () => {
    const [, ...lines] = servicesTrace({ services: 8, hours: 2, everyMinutes: 10, seed: 3 });
    const spec = { replicas: 3, minReadySeconds: 20 };
    const others = [
      apply(0, workload('StatefulSet', 'db', { spec })),
      apply(0, pdb('db')),
      apply(50, workload('Job', 'report', { spec: { parallelism: 2, completions: 7 } }), 700),
      apply(3000, workload('StatefulSet', 'db', { spec, cpu: '2' })),
      apply(4000, daemonSet('agent')),
    ];
    const events = [...lines, ...others].sort((a, b) => a.at - b.at);
    const model = modelOf(events, { ...expiring({ jobs: 'Evict' }), podStartSeconds: 7 });
    let instants = 0;
    model.onInstant = () => {
      const { version, wakeAt } = model.store;
      for (const actor of model.workloads.actors) actor.resync?.();
      model.workloads.act();
      assert.deepEqual([model.store.version, model.store.wakeAt], [version, wakeAt]);
      instants++;
    };
    model.at(2 * hour);
    assert.ok(instants > 200);
  });
});

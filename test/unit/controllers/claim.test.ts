// The claim controller and its periodic jobs, in virtual time, on a cloud that answers late.
import assert from 'node:assert/strict';
import {
  annotations,
  blueprintOf,
  finalizer,
  labels,
  NodePool,
  NodeTemplate,
  recordNames,
} from '../../../crds/index.js';
import { addNodeClaimController } from '../../../operator/controllers/nodeclaim/index.js';
import { pollMachines } from '../../../operator/controllers/nodeclaim/poll.js';
import { sweep } from '../../../operator/controllers/nodeclaim/sweep.js';
import { addJob } from '../../../operator/controllers/shared/jobs.js';
import { createDependencies } from '../../../operator/controllers/shared/index.js';
import { refuse, setUp } from '../sdk/fake-server.js';

const offering = { instanceType: 'm', zone: 'a', capacityType: 'on-demand', price: 1 };
const disk = (size) => ({ disks: [{ size }] });
const poolSpec = { templateRef: { name: 't' } };
const minute = 60_000;

/** The claim `c` of the revision `r`, which has 20Gi disks and the image v1. Every launch makes a machine. */
function setUpClaim() {
  const rig = setUp();
  const { server, operator, clock } = rig;
  const machines = new Map();
  const requests = [];
  const addMachine = (providerID, claim) =>
    machines
      .set(providerID, { providerID, claim, offering, launchedAt: clock.now(), state: 'running' })
      .get(providerID);
  const cloud = {
    launch: async (request) => ({
      machine: addMachine(`i-${requests.push(request)}`, request.claim),
      soldOut: [],
    }),
    find: async (claim) => [...machines.values()].find((it) => it.claim === claim),
    list: async () => [...machines.values()],
    terminate: async ({ providerID: id }) =>
      void (machines.has(id) && (machines.get(id).state = 'terminating')),
    release: async ({ providerID: id }) => void (id && (machines.get(id).state = 'released')),
    retag: async () => {},
  };
  const own = (key, value) => ({ namespace: 'ns', labels: { [key]: value } });
  const blueprint = blueprintOf(NodePool.spec.parse(poolSpec), NodeTemplate.spec.parse(disk('20Gi')));
  for (const plural of ['nodeclaims', 'nodepools', 'nodetemplates'])
    server.put('customresourcedefinitions', `${plural}.poolwright.dev`);
  server.put('nodepools', 'p', { spec: poolSpec });
  server.put('nodetemplates', 't', { spec: disk('20Gi') });
  server.put('configmaps', recordNames.history, { metadata: own(labels.record, 'true') });
  server.put('controllerrevisions', 'r', {
    metadata: own(labels.pool, 'p'),
    revision: 1,
    data: { templateHash: 'h', blueprint, images: { amd64: 'v1' } },
  });
  server.put('nodeclaims', 'c', {
    spec: { pool: 'p', templateHash: 'h', revision: 'r', offerings: [offering] },
  });

  const deps = createDependencies(operator, cloud as never, 'ns');
  const claims = addNodeClaimController(operator, deps);
  const ticks = new Map();
  const schedule = (job, tick) => (ticks.set(job, tick), () => {});
  addJob(operator, schedule, 'machines', (ctx) => pollMachines(ctx, deps, claims));
  addJob(operator, schedule, 'sweep', (ctx) => sweep(ctx, deps));

  const readiness = (status) => ({ status: { conditions: [{ type: 'Ready', status }] } });
  return {
    ...rig,
    machines,
    requests,
    addMachine,
    claim: () => server.get('nodeclaims', 'c'),
    tick: (job) => (ticks.get(job)(), clock.advance()),
    /** Deletes the claim, and marks its Node as the planner does once the pods have another place. */
    remove() {
      server.remove('nodeclaims', 'c');
      const notes = {
        [annotations.draining]: 'Deleted',
        [annotations.drainingSince]: new Date(clock.now()).toISOString(),
      };
      server.put('nodes', 'n', { metadata: { annotations: notes } });
    },
    setReady: (status) => (server.put('nodes', 'n', readiness(status)), clock.advance()),
    /** Starts, and has the machine register as the Node `n`. */
    async boot({ opened = true } = {}) {
      await rig.start();
      const notes = opened
        ? { [annotations.openedAt]: new Date(clock.now()).toISOString() }
        : { [annotations.gated]: 'true' };
      const metadata = { labels: { [labels.pool]: 'p' }, annotations: notes, finalizers: [finalizer] };
      server.put('nodes', 'n', {
        kind: 'Node',
        metadata,
        spec: { providerID: 'i-1' },
        ...readiness(opened ? 'True' : 'False'),
      });
      await clock.advance();
    },
    departures: () =>
      JSON.parse(server.get('configmaps', recordNames.history).data.json).departures.map(
        ({ went }) => went.reason,
      ),
  };
}

describe('a launch', () => {
  it('builds what the claim was planned with, whatever the template has become (kubernetes-sigs/karpenter#1666, aws/karpenter-provider-aws#5443)', async () => {
    const { server, start, requests } = setUpClaim();
    server.put('nodetemplates', 't', { spec: { ...disk('30Gi'), image: { ids: { amd64: 'v2' } } } });
    await start();
    assert.deepEqual(
      requests.map((it) => [it.template.disks[0].size, it.images, it.labels[labels.templateHash]]),
      [['20Gi', { amd64: 'v1' }, 'h']],
    );
  });

  it('takes up the machine of a process that died before it saved the id (kubernetes-sigs/karpenter#1448)', async () => {
    const { start, addMachine, claim, machines } = setUpClaim();
    addMachine('i-earlier', 'c');
    await start();
    assert.deepEqual([claim().status.providerID, machines.size], ['i-earlier', 1]);
  });

  it('stays Launched when the answer to the write that recorded it is lost', async () => {
    const { server, start, claim, clock } = setUpClaim();
    server.beforeAnswer = ({ body }) => (body?.status?.providerID ? refuse(504, 'Timeout') : undefined);
    await start();
    await clock.advance(minute);
    assert.equal(claim().status.conditions.find(({ type }) => type === 'Launched').status, 'True');
  });

  it('fails the claim of a revision that is gone, and makes no machine', async () => {
    const { server, start, claim, machines } = setUpClaim();
    server.remove('controllerrevisions', 'r');
    await start();
    assert.deepEqual([claim().status.failure.reason, machines.size], ['TemplateRejected', 0]);
  });
});

describe('a machine that ends before it opens', () => {
  const failure = { reason: 'Vanished', message: 'Its machine ended before it opened.' };
  /** The claim must stay, as only the planner can count the failure. */
  const assertFailed = (claim) =>
    assert.deepEqual([claim.status.failure, claim.metadata.deletionTimestamp], [failure, undefined]);

  it('fails its claim, once the cloud has had time to list it', async () => {
    const { start, machines, tick, clock, claim } = setUpClaim();
    await start();
    machines.clear();
    await tick('machines');
    assert.equal(claim().status.failure, undefined);
    await clock.advance(minute);
    await tick('machines');
    assertFailed(claim());
  });

  it('fails its claim at once when its kubelet falls silent too', async () => {
    const { boot, machines, setReady, claim } = setUpClaim();
    await boot({ opened: false });
    machines.clear();
    await setReady('Unknown');
    assertFailed(claim());
  });

  it('fails its claim when its Node is deleted first, and lets the Node go', async () => {
    const { boot, machines, server, clock, claim } = setUpClaim();
    await boot({ opened: false });
    machines.clear();
    server.remove('nodes', 'n');
    await clock.advance();
    assertFailed(claim());
    assert.equal(server.get('nodes', 'n'), undefined);
  });

  it('goes with its claim when its Node is opened all the same', async () => {
    const { boot, machines, setReady, server, clock, departures } = setUpClaim();
    await boot({ opened: false });
    machines.clear();
    await setReady('Unknown');
    const notes = { [annotations.gated]: null, [annotations.openedAt]: new Date(clock.now()).toISOString() };
    server.put('nodes', 'n', { metadata: { annotations: notes } });
    await clock.advance();
    assert.deepEqual([departures(), server.get('nodes', 'n')], [['Vanished'], undefined]);
  });

  it('is no failure when the cloud gave notice', async () => {
    const { boot, machines, tick, setReady, departures } = setUpClaim();
    await boot({ opened: false });
    machines.get('i-1').state = 'interrupted';
    await tick('machines');
    machines.clear();
    await setReady('Unknown');
    assert.deepEqual(departures(), ['Interrupted']);
  });

  it('is no failure when someone deletes the Node of a running machine', async () => {
    const { boot, server, clock, claim } = setUpClaim();
    await boot({ opened: false });
    server.remove('nodes', 'n');
    await clock.advance();
    assert.deepEqual(
      [claim().status.failure, claim().metadata.annotations[annotations.draining]],
      [undefined, 'Deleted'],
    );
  });
});

describe('a machine that ends after it opened', () => {
  for (const [when, state, verdict, isNoted] of [
    ['counts against a revision that is on trial', 'running', undefined, true],
    ['does not when the cloud gave notice', 'interrupted', undefined, false],
    [
      'does not once the revision has passed',
      'running',
      { result: 'Good', at: 0, reason: '', message: '' },
      false,
    ],
    [
      'counts again once an undo has taken that pass back',
      'running',
      { result: 'Good', at: 0, reason: '', message: '', undoneAt: 1 },
      true,
    ],
  ])
    it(when, async () => {
      const { boot, server, machines, tick, setReady, claim } = setUpClaim();
      const notes = verdict ? { [annotations.verdict]: JSON.stringify(verdict) } : {};
      server.put('controllerrevisions', 'r', { metadata: { annotations: notes } });
      await boot();
      machines.get('i-1').state = state;
      await tick('machines');
      machines.clear();
      await setReady('Unknown');
      const { metadata } = server.get('controllerrevisions', 'r');
      assert.deepEqual([annotations.nodeLostAt in metadata.annotations, claim()], [isNoted, undefined]);
    });
});

describe('a node in service', () => {
  it("gets its pool's label back when someone removes it", async () => {
    const { boot, server, clock } = setUpClaim();
    await boot();
    server.put('nodes', 'n', { metadata: { labels: { [labels.pool]: null } } });
    await clock.advance();
    assert.equal(server.get('nodes', 'n').metadata.labels[labels.pool], 'p');
  });
});

describe('a Node or a claim that is deleted by hand', () => {
  const markedBy = { metadata: { annotations: { [annotations.draining]: 'Deleted' } } };
  const ways = {
    'the planner marks the Node': ({ server }) => server.put('nodes', 'n', markedBy),
    'the Node is not Ready': ({ setReady }) => setReady('False'),
    'the machine is interrupted': ({ server }) =>
      server.put('nodeclaims', 'c', { status: { interrupted: true } }),
    'the pool has gone': ({ server }) => server.remove('nodepools', 'p'),
  };
  for (const [plural, name] of [
    ['nodes', 'n'],
    ['nodeclaims', 'c'],
  ])
    for (const [until, act] of Object.entries(ways))
      it(`waits after a deletion of ${plural}, and says so, until ${until}`, async () => {
        const rig = setUpClaim();
        const { boot, server, clock, claim, machines } = rig;
        await boot();
        server.remove(plural, name);
        await clock.advance(60 * minute);
        const notes = { ...claim().metadata.annotations, ...server.get('nodes', 'n').metadata.annotations };
        const { reason } = claim().status.conditions.find(({ type }) => type === 'Ready');
        assert.deepEqual(
          [reason, notes[annotations.draining], machines.get('i-1').state],
          ['AwaitingReplacement', undefined, 'running'],
        );
        await act(rig);
        await clock.advance(minute);
        assert.equal(machines.get('i-1').state, 'terminating');
      });
});

describe('a removal', () => {
  const inDefault = (kind, more = {}) => ({ kind, metadata: { namespace: 'default', ...more } });
  const attach = (server, volume) =>
    server.put('volumeattachments', volume, {
      kind: 'VolumeAttachment',
      spec: { nodeName: 'n', source: { persistentVolumeName: volume } },
    });

  it('waits for a machine that an earlier process launched and the cloud lists late', async () => {
    const { server, start, clock, claim, addMachine } = setUpClaim();
    const creationTimestamp = new Date(clock.now() - 5000).toISOString();
    server.put('nodeclaims', 'c', { metadata: { creationTimestamp, finalizers: [finalizer] } });
    server.remove('nodeclaims', 'c');
    await start();
    await clock.advance(20_000);
    const machine = addMachine('i-late', 'c');
    await clock.advance(minute);
    assert.deepEqual([machine.state, claim()?.metadata.name], ['terminating', 'c']);
  });

  it('keeps the machine of a pod that the watch has yet to show', async () => {
    const { boot, remove, server, machines, clock } = setUpClaim();
    await boot();
    remove();
    await clock.advance();
    server.lagging = true;
    server.put('pods', 'late', { ...inDefault('Pod'), spec: { nodeName: 'n', containers: [] } });
    await clock.advance(minute);
    assert.equal(machines.get('i-1').state, 'running');
    server.remove('pods', 'late');
    await clock.advance(5000);
    assert.equal(machines.get('i-1').state, 'terminating');
  });

  it('taints a node that an earlier release began to drain, and counts on it before it evicts one tolerant pod', async () => {
    const { boot, server, machines, clock } = setUpClaim();
    const spec = { nodeName: 'n', containers: [], tolerations: [{ operator: 'Exists' }] };
    const ownerReferences = [{ kind: 'ReplicaSet', name: 'web', controller: true }];
    for (const name of ['a', 'b', 'c'])
      server.put('pods', name, { ...inDefault('Pod', { finalizers: ['test'], ownerReferences }), spec });
    await boot();
    const asked = [];
    server.beforeAnswer = ({ subresource, name }) => {
      if (subresource !== 'eviction') return undefined;
      const { metadata, spec } = server.get('nodes', 'n');
      asked.push(`${name} ${spec.taints?.[0].key} ${annotations.returns in metadata.annotations}`);
      if (name === 'a') return refuse(429, 'TooManyRequests');
      return server.remove('pods', name);
    };
    const notes = {
      [annotations.draining]: 'Drifted',
      [annotations.drainingSince]: new Date(clock.now()).toISOString(),
    };
    server.put('nodes', 'n', { metadata: { annotations: notes }, spec: { unschedulable: true } });
    await clock.advance(30_000);
    assert.deepEqual(asked, ['a poolwright.dev/draining true', 'b poolwright.dev/draining true']);
    assert.equal(machines.get('i-1').state, 'running');
  });

  it('releases a Node whose machine is gone, with no new event and with pods still on it (aws/karpenter-provider-aws#8180)', async () => {
    const { boot, server, machines, setReady, clock, tick, claim } = setUpClaim();
    server.put('pods', 'stuck', { ...inDefault('Pod'), spec: { nodeName: 'n', containers: [] } });
    server.beforeAnswer = ({ subresource }) =>
      subresource === 'eviction' ? refuse(429, 'TooManyRequests') : undefined;
    await boot();
    server.remove('nodes', 'n');
    await setReady('Unknown');
    await clock.advance(minute);
    assert.deepEqual(server.get('nodes', 'n').metadata.finalizers, [finalizer]);

    machines.clear();
    await tick('machines');
    assert.deepEqual([server.get('nodes', 'n'), claim()], [undefined, undefined]);
  });

  it('deletes the pods of a machine once it is gone, and not while it runs', async () => {
    const { boot, server, machines, setReady, tick } = setUpClaim();
    server.put('pods', 'db-0', { ...inDefault('Pod'), spec: { nodeName: 'n', containers: [] } });
    const deletions = () =>
      server.writes.filter(({ method, plural }) => method === 'DELETE' && plural === 'pods');
    await boot();
    await setReady('Unknown');
    await tick('machines');
    assert.deepEqual(deletions(), []);
    machines.clear();
    await tick('machines');
    assert.deepEqual(
      deletions().map(({ name, body }) => [name, body.gracePeriodSeconds]),
      [['db-0', 0]],
    );
  });

  it('ends the machine of a node that never opened, though the Node cannot be patched', async () => {
    const { boot, server, machines, clock } = setUpClaim();
    await boot({ opened: false });
    const { send } = server;
    server.send = (request) =>
      request.method === 'PATCH' && request.path.includes('/nodes/')
        ? Promise.reject(new Error('An admission policy refuses this.'))
        : send.call(server, request);
    server.remove('nodeclaims', 'c');
    await clock.advance(minute);
    assert.equal(machines.get('i-1').state, 'terminating');
  });

  it('does not end it on the word of a cache that has missed its opening', async () => {
    const { boot, server, machines, clock } = setUpClaim();
    await boot({ opened: false });
    server.lagging = true;
    server.remove('nodeclaims', 'c');
    const { send } = server;
    server.send = (request) =>
      request.method === 'PATCH' && request.path.includes('/nodes/')
        ? Promise.reject(new Error('The reply was lost.'))
        : send.call(server, request);
    const opening = { [annotations.openedAt]: new Date(clock.now()).toISOString() };
    server.put('nodes', 'n', { metadata: { annotations: { note: 'first' } } });
    server.put('nodes', 'n', { metadata: { annotations: opening } });
    server.deliver(1);
    await clock.advance(minute);
    assert.equal(machines.get('i-1').state, 'running');
  });

  it('records a machine whose launch went unrecorded before it drains its node, so that the planner lets that go on', async () => {
    const { boot, server, claim, clock } = setUpClaim();
    const spec = { nodeName: 'n', containers: [], terminationGracePeriodSeconds: 600 };
    server.put('pods', 'slow', { ...inDefault('Pod', {}), spec, status: { phase: 'Running' } });
    await boot({ opened: false });
    server.beforeAnswer = ({ subresource }) =>
      subresource === 'eviction' ? refuse(429, 'TooManyRequests') : undefined;
    const metadata = { deletionTimestamp: new Date(clock.now()).toISOString() };
    server.put('nodeclaims', 'c', { metadata, status: { providerID: null, nodeName: null } });
    await clock.advance(1000);
    assert.equal(claim().status.providerID, 'i-1');
  });

  /** A node that never opened holds a pod that tolerates every taint, and its Node cannot be patched. */
  async function unpatchable(status, isEvictable) {
    const rig = setUpClaim();
    const { server, clock } = rig;
    const spec = { nodeName: 'n', containers: [], tolerations: [{ operator: 'Exists' }] };
    const ownerReferences = [{ kind: 'ReplicaSet', name: 'web', controller: true }];
    const addPod = (name, creationTimestamp) =>
      server.put('pods', name, { ...inDefault('Pod', { ownerReferences, creationTimestamp }), spec, status });
    addPod('first', new Date(clock.now()).toISOString());
    await rig.boot({ opened: false });
    const { send } = server;
    const evicted = [];
    server.send = (request) =>
      request.method === 'PATCH' && request.path.includes('/nodes/')
        ? Promise.reject(new Error('An admission policy refuses this.'))
        : send.call(server, request);
    server.beforeAnswer = ({ subresource, name }) => {
      if (subresource !== 'eviction') return undefined;
      if (!isEvictable()) return refuse(429, 'TooManyRequests');
      evicted.push(name);
      addPod(`${name}-again`, new Date(clock.now() + 1000).toISOString());
      return server.remove('pods', name);
    };
    server.put('nodeclaims', 'c', { metadata: { deletionTimestamp: new Date(clock.now()).toISOString() } });
    await clock.advance(minute);
    return { ...rig, evicted, state: () => rig.machines.get('i-1').state };
  }

  it('ends such a machine though a pod that tolerates every taint is on it, and comes back', async () => {
    const { state, evicted } = await unpatchable({}, () => true);
    assert.deepEqual([state(), evicted], ['terminating', ['first']]);
  });

  it('waits there for the PodDisruptionBudget of a pod that serves, and for no other', async () => {
    assert.equal((await unpatchable({}, () => false)).state(), 'terminating');
    let isEvictable = false;
    const serving = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    const { state, clock } = await unpatchable(serving, () => isEvictable);
    assert.equal(state(), 'running');
    isEvictable = true;
    await clock.advance(minute);
    assert.equal(state(), 'terminating');
  });

  it('ends no machine of a claim that someone deleted while it cannot read the CRD', async () => {
    const { boot, server, machines, clock, claim } = setUpClaim();
    await boot({ opened: false });
    server.beforeAnswer = ({ plural }) =>
      plural === 'customresourcedefinitions' ? refuse(403, 'Forbidden') : undefined;
    server.remove('nodeclaims', 'c');
    await clock.advance(minute);
    assert.equal(machines.get('i-1').state, 'running');
    assert.match(JSON.stringify(claim().status.conditions), /Cannot tell whether the CRD nodeclaims/);
  });

  it('has the sweep release a machine with no claim once a CRD is gone', async () => {
    const { boot, server, machines, addMachine, clock, tick } = setUpClaim();
    await boot();
    addMachine('i-leaked', 'forgotten');
    server.remove('customresourcedefinitions', 'nodetemplates.poolwright.dev');
    await clock.advance(2 * minute);
    await tick('sweep');
    assert.equal(machines.get('i-leaked').state, 'released');
  });

  it('ends the machine as soon as its volumes have detached, and not before (kubernetes-sigs/karpenter#1294)', async () => {
    const { boot, remove, server, machines, clock } = setUpClaim();
    // A daemon stays to the end, and so does its volume.
    const ownerReferences = [{ kind: 'DaemonSet', name: 'csi', controller: true }];
    const volumes = [{ name: 'own', persistentVolumeClaim: { claimName: 'own' } }];
    server.put('pods', 'csi', {
      ...inDefault('Pod', { ownerReferences }),
      spec: { nodeName: 'n', containers: [], volumes },
    });
    server.put('persistentvolumeclaims', 'own', {
      ...inDefault('PersistentVolumeClaim'),
      spec: { volumeName: 'pv-daemon' },
    });
    attach(server, 'pv-daemon');
    attach(server, 'pv-evicted');
    await boot();
    remove();
    await clock.advance(minute);
    assert.equal(machines.get('i-1').state, 'running');

    server.remove('volumeattachments', 'pv-evicted');
    await clock.advance();
    assert.equal(machines.get('i-1').state, 'terminating');
    assert.deepEqual(
      server.writes.filter(({ plural }) => plural === 'pods'),
      [],
    );
  });

  it('waits two minutes for a volume that never detaches (kubernetes-sigs/karpenter#1294)', async () => {
    const { boot, remove, server, machines, clock } = setUpClaim();
    attach(server, 'pv-stuck');
    await boot();
    remove();
    await clock.advance(2 * minute);
    assert.equal(machines.get('i-1').state, 'running');
    await clock.advance(3000);
    assert.equal(machines.get('i-1').state, 'terminating');
  });

  it('keeps the Node and the claim until the cloud confirms the end, and asks again (aws/karpenter-provider-aws#2832)', async () => {
    const { boot, remove, server, machines, clock, claim } = setUpClaim();
    await boot();
    remove();
    await clock.advance(5000);
    machines.get('i-1').state = 'running';
    await clock.advance(10 * minute);
    assert.equal(machines.get('i-1').state, 'terminating');
    assert.ok(claim() && server.get('nodes', 'n'));

    machines.clear();
    await clock.advance(10_000);
    assert.deepEqual([claim(), server.get('nodes', 'n')], [undefined, undefined]);
  });

  it('sweeps a machine that has no claim after a grace period, and no other (aws/karpenter-provider-aws#2832)', async () => {
    const { boot, machines, addMachine, clock, tick } = setUpClaim();
    const states = () => [...machines.values()].map(({ state }) => state);
    await boot();
    addMachine('i-leaked', 'forgotten');
    await tick('sweep');
    assert.deepEqual(states(), ['running', 'running']);
    await clock.advance(2 * minute);
    await tick('sweep');
    assert.deepEqual(states(), ['running', 'terminating']);
  });
});

describe('a restore from a backup', () => {
  it("gives a Node that registered again the pool's labels that a kubelet may not set", async () => {
    const { start, server, addMachine, tick, clock } = setUpClaim();
    const role = { 'node-role.kubernetes.io/web': 'true' };
    server.remove('nodeclaims', 'c');
    server.put('controllerrevisions', 'r', { data: { blueprint: { labels: role } } });
    addMachine('i-old', 'lost');
    server.put('nodes', 'n', {
      kind: 'Node',
      metadata: { labels: { [labels.pool]: 'p', [labels.templateHash]: 'h' } },
      spec: { providerID: 'i-old' },
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    });
    await start();
    await tick('sweep');
    await clock.advance();
    assert.equal(server.get('nodes', 'n').metadata.labels['node-role.kubernetes.io/web'], 'true');
  });

  it('has a new leader spare the machines that it finds with no claim, for 15 minutes', async () => {
    const { boot, machines, addMachine, clock, tick } = setUpClaim();
    addMachine('i-old', 'lost').launchedAt -= 60 * minute;
    await boot();
    await clock.advance(14 * minute);
    await tick('sweep');
    assert.equal(machines.get('i-old').state, 'running');
    await clock.advance(minute);
    await tick('sweep');
    assert.equal(machines.get('i-old').state, 'terminating');
  });

  it('spares them for as long as a freeze lasts', async () => {
    const { boot, server, machines, addMachine, clock, tick } = setUpClaim();
    const metadata = { namespace: 'ns', labels: { [labels.record]: 'true' } };
    server.put('configmaps', recordNames.freeze, { metadata });
    addMachine('i-old', 'lost');
    await boot();
    await clock.advance(60 * minute);
    await tick('sweep');
    assert.equal(machines.get('i-old').state, 'running');
    server.remove('configmaps', recordNames.freeze);
    await clock.advance();
    await tick('sweep');
    assert.equal(machines.get('i-old').state, 'terminating');
  });

  it('waits for the Node of a claim that came back with its status, and knows it for deleted only later', async () => {
    const { start, server, machines, addMachine, clock, claim } = setUpClaim();
    const ago = (ms) => new Date(clock.now() - ms).toISOString();
    const conditions = [{ type: 'Registered', status: 'True', lastTransitionTime: ago(minute) }];
    addMachine('i-1', 'c');
    server.put('nodeclaims', 'c', {
      metadata: { creationTimestamp: ago(0) },
      status: { providerID: 'i-1', nodeName: 'n', conditions },
    });
    await start();
    await clock.advance(minute);
    assert.deepEqual([machines.get('i-1').state, claim().metadata.deletionTimestamp], ['running', undefined]);

    const metadata = { annotations: { [annotations.openedAt]: ago(0) } };
    server.put('nodes', 'n', { kind: 'Node', metadata, spec: { providerID: 'i-1' } });
    await clock.advance(minute);
    server.remove('nodes', 'n');
    await clock.advance(minute);
    assert.equal(machines.get('i-1').state, 'terminating');
  });
});

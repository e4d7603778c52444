// What a deletion, by a commit or by hand, may cost a running fleet. Each story has its own pool.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { annotations, labels, NodeClaim, NodePool, NodeTemplate, recordNames } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import {
  ConfigMap,
  ControllerRevision,
  CustomResourceDefinition,
  Deployment,
  Node,
  Pod,
} from '../../operator/sdk/index.js';
import { callCli } from '../support/call-cli.js';
import { kubectl } from '../support/kubectl.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import {
  conditionOf,
  nameOf,
  namespace,
  patience,
  until,
  useOperator,
  useStories,
} from '../support/operator.js';

type Rig = ReturnType<typeof useOperator>;
const small = { requirements: onlyType('general.small') };
const uidsOf = (objects) => objects.map(({ metadata }) => metadata.uid).sort();

async function apply(rig: Rig, name, templateSpec = {}, poolSpec = {}) {
  await rig.client.apply(NodeTemplate, storyTemplate(name, templateSpec) as never, { force: true });
  await rig.client.apply(NodePool, storyPool(name, { ...small, ...poolSpec }) as never, { force: true });
}
/** Each pod fills a node. */
async function deploy(rig: Rig, name, replicas = 1) {
  await rig.client.create(Deployment, workload(name, { cpu: '1500m', replicas }));
  return rig.running(name, replicas);
}

describe('a deletion in a running fleet', function () {
  this.timeout(patience);
  const rig = useOperator();
  const story = useStories();
  const cli = (...args) => callCli([...args, '--kubeconfig', rig.sandbox.kubeconfig]);
  const revisionsOf = (pool) =>
    rig.client.list(ControllerRevision, { namespace, labelSelector: `${labels.pool}=${pool}` });
  const contentOf = ({ metadata, revision, data }) => [metadata.name, metadata.annotations, revision, data];
  const judged = (pool) =>
    until(async () => {
      const all = await revisionsOf(pool);
      return all.length > 0 && all.every(({ metadata }) => metadata.annotations[annotations.verdict]) && all;
    });
  const terminating = (name) =>
    until(async () =>
      assert.match(conditionOf(await rig.client.get(NodePool, name), 'Ready').reason, /^Remov/),
    );

  story('loses no node, revision or pause when the removal of a pool is reverted', async () => {
    const pool = [storyPool('revert', small)];
    await rig.commit({ 'template.yaml': [storyTemplate('revert')], 'pool.yaml': pool });
    const pods = await deploy(rig, 'revert', 2);
    const revisions = await judged('revert');
    await rig.client.patch(NodePool, 'revert', {
      metadata: { annotations: { [annotations.paused]: 'true' } },
    });
    await rig.commit({ 'pool.yaml': null }, 'WaitingForDeletion');
    await terminating('revert');

    await rig.commit({ 'pool.yaml': pool });
    await rig.poolHas('revert', 'Ready');
    const { metadata } = await rig.client.get(NodePool, 'revert');
    assert.deepEqual(
      [metadata.deletionTimestamp, metadata.annotations[annotations.paused]],
      [undefined, 'true'],
    );
    assert.deepEqual(uidsOf(await revisionsOf('revert')), uidsOf(revisions));

    await rig.client.delete(NodePool, 'revert');
    await until(async () =>
      assert.notEqual((await rig.client.get(NodePool, 'revert')).metadata.uid, metadata.uid),
    );
    await rig.poolHas('revert', 'Ready');
    assert.deepEqual(
      [uidsOf(await rig.running('revert', 2)), await rig.launches('revert')],
      [uidsOf(pods), 2],
    );
    await rig.scale('revert', 3);
    await rig.running('revert', 3);
  });

  story('calls off the drain of a removed pool that poolwright restore brings back', async () => {
    await apply(rig, 'undone');
    const [pod] = await deploy(rig, 'undone');
    await rig.protect('undone', { maxUnavailable: 0 });
    await rig.client.delete(NodePool, 'undone');
    await terminating('undone');
    const notes = { [annotations.draining]: 'PoolRemoved' };
    await rig.client.patch(Node, pod.spec.nodeName, { metadata: { annotations: notes } });

    assert.equal((await cli('restore', 'pool/undone')).code, 0);
    await until(async () =>
      assert.equal(conditionOf((await rig.claims('undone'))[0], 'Ready').reason, 'Opened'),
    );
    await rig.poolHas('undone', 'Ready');
    assert.deepEqual(
      [uidsOf(await rig.running('undone', 1)), await rig.launches('undone')],
      [uidsOf([pod]), 1],
    );
  });

  story('restores the revisions that are deleted during a halt, and goes on scaling up', async () => {
    await apply(rig, 'halted');
    await deploy(rig, 'halted');
    await judged('halted');
    await apply(rig, 'halted', { userData: 'fault: NotReady' });
    // The revision is blamed once two of its machines have died.
    for (let died = 0; died < 2; died++) {
      const canary = await until(
        async () =>
          (await rig.nodes('halted')).find((it) => it.metadata.annotations?.[annotations.gated]) ?? false,
      );
      await rig.client.delete(LocalMachine, nameOf(canary));
      await rig.gone(Node, nameOf(canary));
    }
    await rig.poolHas('halted', 'Stalled');
    const before = await judged('halted');

    const selector = `${labels.pool}=halted`;
    await kubectl(
      rig.sandbox.kubeconfig,
      'delete',
      'controllerrevisions',
      '-n',
      namespace,
      '-l',
      selector,
      '--wait=false',
    );
    await rig.scale('halted', 2);
    await until(async () =>
      assert.deepEqual((await revisionsOf('halted')).map(contentOf), before.map(contentOf)),
    );
    await rig.running('halted', 2);
    assert.equal((await rig.poolHas('halted', 'Stalled')).reason, 'CanaryFailed');
    assert.equal(await rig.launches('halted'), 4);
  });

  for (const kind of [Node, NodeClaim]) {
    story(`replaces first, and one at a time, when every ${kind.kind} is deleted`, async () => {
      const name = kind.plural;
      const inPool = { labelSelector: `${labels.pool}=${name}` };
      await apply(rig, name);
      await deploy(rig, name, 3);
      await judged(name);
      const old = (await rig.nodes(name)).map(nameOf);
      const fewestReady = await rig.watchReady(name);
      const states = await rig.watch(Node, inPool, (nodes) => {
        const has = (key) => nodes.filter(({ metadata }) => metadata.annotations?.[key]).length;
        return { draining: has(annotations.draining), opened: has(annotations.openedAt) };
      });

      const doomed = await rig.client.list(kind, inPool);
      await Promise.all(doomed.map((object) => rig.client.delete(kind, object)));
      for (const node of old) await rig.gone(Node, node);
      await rig.running(name, 3);
      const seen = await states();
      assert.equal(Math.max(...seen.map(({ draining }) => draining)), 1);
      assert.equal(Math.min(...seen.map(({ opened, draining }) => opened - draining)), 3);
      assert.deepEqual([await fewestReady(), await rig.launches(name)], [2, 6]);
      await until(async () => {
        const reasons = (await rig.departures(name)).map(({ went }) => went.reason);
        assert.deepEqual(reasons, ['Deleted', 'Deleted', 'Deleted']);
      });
    });
  }

  story('stalls a pool whose removal is blocked, and replaces a node that it loses', async () => {
    await apply(rig, 'blocked');
    const [{ spec }] = await deploy(rig, 'blocked');
    await judged('blocked');
    await rig.client.delete(NodePool, 'blocked');
    const { reason, message } = await rig.poolHas('blocked', 'Stalled');
    assert.deepEqual([reason, message.includes('poolwright restore pool/blocked')], ['RemovalBlocked', true]);

    await rig.client.patch(LocalMachine, spec.nodeName, { spec: { interrupted: true } });
    rig.tick('machines');
    await rig.gone(Node, spec.nodeName);
    await rig.running('blocked', 1);
    assert.equal((await cli('restore', 'pool/blocked')).code, 0);
    await rig.poolHas('blocked', 'Ready');
    assert.equal(await rig.launches('blocked'), 2);
  });

  story('leaves the nodes that an Orphan pool has released, when the sync brings it back', async () => {
    const pool = storyPool('orphan', { ...small, deletionPolicy: 'Orphan' });
    await rig.commit({ 'orphan.yaml': [storyTemplate('orphan'), pool] });
    const pods = await deploy(rig, 'orphan', 2);
    const { metadata } = await rig.client.get(NodePool, 'orphan');
    await rig.client.delete(NodePool, 'orphan');
    await until(async () =>
      assert.notEqual((await rig.client.get(NodePool, 'orphan')).metadata.uid, metadata.uid),
    );
    await rig.poolHas('orphan', 'Ready');
    assert.deepEqual(
      [uidsOf(await rig.running('orphan', 2)), await rig.launches('orphan')],
      [uidsOf(pods), 2],
    );
  });

  story(
    'replaces the node whose claim poolwright node replace names, though its pool is paused',
    async () => {
      await apply(rig, 'asked', {}, { rollout: { paused: true } });
      const [{ spec }] = await deploy(rig, 'asked');
      const { code, stdout } = await cli('node', 'replace', nameOf((await rig.claims('asked'))[0]));
      assert.deepEqual([code, stdout.split(' ')[0]], [0, spec.nodeName]);
      await rig.gone(Node, spec.nodeName);
      await rig.running('asked', 1);
      const [{ went }] = await rig.departures('asked');
      assert.deepEqual([went.reason, await rig.launches('asked')], ['Drifted', 2]);
    },
  );

  story('evicts each pod once from a draining node that someone uncordons', async () => {
    await apply(rig, 'uncordon');
    const stay = { [annotations.doNotDisrupt]: 'true' };
    await rig.client.create(Deployment, workload('anchor', { pool: 'uncordon', annotations: stay }));
    const [{ spec }] = await rig.running('anchor', 1);
    const home = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [spec.nodeName] }] };
    const affinity = {
      nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference: home }] },
    };
    await rig.client.create(Deployment, workload('uncordon', { podSpec: { affinity } }));
    await rig.running('uncordon', 1);
    const seen = await rig.watch(Pod, { labelSelector: 'app=uncordon' }, uidsOf);

    const notes = { [annotations.draining]: 'Requested' };
    await rig.client.patch(Node, spec.nodeName, {
      metadata: { annotations: notes },
      spec: { unschedulable: true },
    });
    await kubectl(rig.sandbox.kubeconfig, 'uncordon', spec.nodeName);
    await until(async () =>
      assert.notEqual((await rig.running('uncordon', 1))[0].spec.nodeName, spec.nodeName),
    );
    // With the node open to the scheduler, a successor would now prefer it.
    await rig.client.delete(Pod, (await rig.pods('uncordon'))[0]);
    assert.notEqual((await rig.running('uncordon', 1))[0].spec.nodeName, spec.nodeName);
    assert.equal(new Set((await seen()).flat()).size, 3);
  });
});

describe('the deletion of a CRD', function () {
  this.timeout(patience);
  const rig = useOperator();
  const kinds = { NodeClaim, NodePool, NodeTemplate };
  const nameOfCrd = (kind) => nameOf(kind.crd());
  const freeze = { metadata: { name: recordNames.freeze, namespace, labels: { [labels.record]: 'true' } } };

  for (const [first, isFrozen] of [
    ['NodeClaim', true],
    ['NodePool', false],
    ['NodeTemplate', false],
  ]) {
    it(`releases every machine and evicts no pod, with ${first} first${isFrozen ? ' in a freeze' : ''}`, async () => {
      const name = first.toLowerCase();
      // The empty node could be drained at once.
      await apply(rig, name, {}, { minNodes: 2, disruption: { budgets: [{ nodes: '100%' }] } });
      const pods = await deploy(rig, name);
      await until(async () => {
        const states = (await rig.claims(name)).map((claim) => conditionOf(claim, 'Ready')?.reason);
        assert.deepEqual(states, ['Opened', 'Opened']);
      });
      const [machines, nodes] = [await rig.machines(name), await rig.nodes(name)];
      if (isFrozen) await rig.client.create(ConfigMap, freeze);
      const cordons = await rig.watch(Node, { labelSelector: `story=${name}` }, (all) =>
        all.some(({ spec }) => spec.unschedulable),
      );

      for (const kind of new Set([kinds[first], ...Object.values(kinds)])) {
        await rig.client.delete(CustomResourceDefinition, nameOfCrd(kind));
        await rig.gone(CustomResourceDefinition, nameOfCrd(kind));
        await rig.client.delete(ConfigMap, freeze);
        rig.tick('sweep');
        await sleep(1000);
        const left = await rig.machines(name);
        assert.deepEqual(
          left.map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp, metadata.labels]),
          machines.map(({ metadata }) => [metadata.uid, undefined, undefined]),
        );
      }
      for (const node of nodes) {
        const { metadata } = await rig.client.get(Node, nameOf(node));
        assert.deepEqual([metadata.finalizers, metadata.labels[labels.pool]], [undefined, undefined]);
      }
      assert.deepEqual(
        [uidsOf(await rig.running(name, 1)), (await cordons()).includes(true)],
        [uidsOf(pods), false],
      );

      // The next test shows that the same process takes up its work again.
      for (const kind of Object.values(kinds)) await rig.client.create(CustomResourceDefinition, kind.crd());
      for (const kind of Object.values(kinds)) await until(() => rig.client.list(kind));
    });
  }
});

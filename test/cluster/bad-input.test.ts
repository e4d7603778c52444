// What is wrong is named in a condition, and no node is lost to it. Then the same for a cloud that misbehaves.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { finalizer, NodeClaim, NodePool, recordNames } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { readCatalogRecord } from '../../operator/controllers/index.js';
import { ConfigMap, ControllerRevision, Deployment, Node } from '../../operator/sdk/index.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { nameOf, namespace, patience, until, useOperator } from '../support/operator.js';

const small = { requirements: onlyType('general.small') };
const good = [storyTemplate('web'), storyPool('web', small)];
const web = { metadata: { name: 'web', namespace: 'default' } };

describe('the operator, in trouble', function () {
  this.timeout(2 * patience);
  const faults = { noCatalog: false };
  const rig = useOperator({
    cloud: (local) =>
      Object.assign(local, {
        catalog: ((catalog) => () =>
          faults.noCatalog ? Promise.reject(new Error('Throttled.')) : catalog())(local.catalog.bind(local)),
      }),
  });
  let first: string;
  let replicas = 1;

  /** The first node still serves, no node has gone, and a new pod still gets one. */
  async function assertUnharmed({ grows = true } = {}) {
    if (grows) await rig.client.patch(Deployment, web, { spec: { replicas: ++replicas } });
    await rig.running('web', replicas);
    const nodes = await rig.nodes('web');
    assert.ok(nodes.map(nameOf).includes(first));
    assert.deepEqual(
      nodes.filter(({ spec }) => spec.unschedulable),
      [],
    );
    assert.deepEqual([await rig.launches('web'), await rig.departures('web')], [replicas, []]);
  }

  before(async () => {
    await rig.commit({ 'web.yaml': good });
    await rig.client.create(Deployment, workload('web', { cpu: '1500m' }));
    first = (await rig.running('web', 1))[0].spec.nodeName;
  });

  describe('with bad input', () => {
    it('names the file, the line and the field of an invalid manifest', async () => {
      const text =
        'apiVersion: poolwright.dev/v1\nkind: NodeTemplate\nmetadata: {name: web}\nspec:\n  disk: []\n';
      const { message } = await rig.commit(
        { 'web.yaml': [good[1]], 'template.yaml': text },
        'InvalidManifests',
      );
      assert.match(message, /template\.yaml:5.*disk/);
      await assertUnharmed({ grows: false });
      await rig.commit({ 'web.yaml': good, 'template.yaml': null });
    });

    it('refuses a commit that drops a template in use', async () => {
      const { message } = await rig.commit({ 'web.yaml': [good[1]] }, 'TemplateMissing');
      assert.match(message, /NodeTemplate.*web/);
      await assertUnharmed({ grows: false });
      await rig.commit({ 'web.yaml': good });
    });

    it('names a repository that is not there, and still scales up', async () => {
      const { message } = await rig.sync('FetchFailed', join(rig.repo.dir, 'moved'));
      assert.match(message, /moved/);
      await assertUnharmed();
      await rig.sync();
    });

    it('names a template that the cloud rejects, records no revision of it, and scales up on the last', async () => {
      await rig.commit({ 'web.yaml': [storyTemplate('web', { userData: 'bootSecs: 3' }), good[1]] });
      const { reason, message } = await rig.poolHas('web', 'Stalled');
      assert.equal(reason, 'TemplateRejected');
      assert.match(message, /NodeTemplate web: userData, line 2: unknown key "bootSecs"/);
      await assertUnharmed();
      assert.equal((await rig.client.list(ControllerRevision, { namespace })).length, 1);
      await rig.commit({ 'web.yaml': good });
      await rig.poolHas('web', 'Ready');
    });

    it('outlasts an API server that is unreachable, and scales up afterwards', async () => {
      await rig.sandbox.controlPlane.halt('kube-apiserver');
      rig.tick('sweep');
      await until(() => rig.log().some(({ error }) => error?.includes(rig.sandbox.controlPlane.server)));
      await rig.sandbox.controlPlane.resume('kube-apiserver');
      await assertUnharmed();
    });
  });

  describe('with a cloud that misbehaves', () => {
    it('starts on the published catalog when the cloud gives none, and replaces a vanished machine', async () => {
      assert.ok(readCatalogRecord(await rig.client.get(ConfigMap, recordNames.catalog, namespace)));
      await rig.stop();
      faults.noCatalog = true;
      await rig.client.delete(LocalMachine, first);
      await rig.start();
      await until(async () => assert.equal(await rig.client.get(Node, first), undefined));
      await rig.running('web', replicas);
      assert.deepEqual(
        (await rig.departures('web')).map(({ node, went }) => [node, went.reason]),
        [[first, 'Vanished']],
      );
    });
  });

  describe('with changes by hand', () => {
    it('restores a claim that was removed by force, so that deleting the pool ends every machine', async () => {
      await rig.stop();
      const [claim] = await rig.claims('web');
      await rig.client.patch(NodeClaim, claim, { metadata: { finalizers: [] } });
      await rig.client.delete(NodeClaim, claim);
      await rig.start();
      await until(async () => {
        const { metadata, status } = await rig.client.get(NodeClaim, nameOf(claim));
        assert.deepEqual([metadata.finalizers, status?.nodeName], [[finalizer], claim.status.nodeName]);
      });

      await rig.client.delete(Deployment, web);
      await rig.commit({
        'web.yaml': [good[0], storyPool('web', { ...small, disruption: { budgets: [{ nodes: '100%' }] } })],
      });
      await rig.commit({ 'web.yaml': [good[0]] });
      await until(async () => assert.equal(await rig.client.get(NodePool, 'web'), undefined));
      assert.deepEqual(await rig.nodes('web'), []);
      assert.deepEqual(await rig.client.list(LocalMachine), []);
    });
  });
});

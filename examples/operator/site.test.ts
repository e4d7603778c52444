import assert from 'node:assert/strict';
import { ConfigMap, Deployment } from 'poolwright/sdk';
import { type RunningOperator, startCluster, type TestCluster } from 'poolwright/testing';
import { addSites, Site } from './site.js';

describe('the Site operator', () => {
  let cluster: TestCluster;
  let operator: RunningOperator;
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine fetches etcd and kube-apiserver.
    cluster = await startCluster({ resources: [Site] });
    operator = await cluster.run(addSites);
  });
  after(() => cluster.stop());

  const home = { metadata: { name: 'home', namespace: 'default' } };
  const setLayout = (html: string) =>
    cluster.client.apply(ConfigMap, { metadata: { name: 'layout', namespace: 'default' }, data: { html } });
  const page = async () => (await cluster.client.get(ConfigMap, 'home', 'default'))?.data?.['index.html'];
  const state = async () =>
    (await cluster.client.get(Site, 'home', 'default'))?.status?.conditions?.[0]?.reason;

  it('waits for the layout, and then for its servers', async () => {
    await cluster.client.create(Site, { ...home, spec: { body: 'Hello' } });
    await operator.idle();
    assert.equal(await state(), 'NoLayout');

    await setLayout('<p>{body}</p>');
    await operator.idle();
    assert.deepEqual([await page(), await state()], ['<p>Hello</p>', 'Starting']);

    await cluster.client.patchStatus(Deployment, home, { replicas: 2, readyReplicas: 2 });
    await operator.idle();
    assert.equal(await state(), 'Reconciled');
  });

  it('misses no change while its watches are broken', async () => {
    const catchUp = operator.faults.lagWatches();
    await setLayout('<h1>{body}</h1>');
    operator.faults.expireWatches();
    catchUp();
    await operator.idle();
    assert.equal(await page(), '<h1>Hello</h1>');
  });

  it('makes a deleted page again, after a conflict too', async () => {
    operator.faults.conflict();
    await cluster.client.delete(ConfigMap, home);
    await operator.advance(1000);
    assert.equal(await page(), '<h1>Hello</h1>');
  });
});

// The prune guard, overlays and a server that hangs, on a real API server.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { GitSource, NodePool, NodeTemplate } from '../../crds/index.js';
import { poolYaml, templateYaml } from '../support/damage.js';
import { usePrograms } from '../support/git-programs.js';
import { listen } from '../support/git-servers.js';
import { until, useGitSync } from '../support/git-sync.js';

const guard = 'poolwright.dev/prune';
const guarded = (text, value = 'disabled') =>
  text.replace('metadata:\n', `metadata:\n  annotations: { ${guard}: ${value} }\n`);

describe('a GitSource', () => {
  usePrograms('kustomize');
  const world = useGitSync();
  const { sync, pools } = world;
  const commit = (files) => world.repo.commit(files);
  const weightOf = async (name) => (await world.client.get(NodePool, name)).spec.weight;
  async function synced(files, spec = {}) {
    commit({ 'prod/general.yaml': `${templateYaml('default')}---\n${poolYaml('general')}`, ...files });
    await world.addSource('prod', spec);
    await sync('prod');
  }
  const db = { 'prod/db-template.yaml': templateYaml('db'), 'prod/db.yaml': guarded(poolYaml('db', 'db')) };
  const withoutDb = { 'prod/db-template.yaml': null, 'prod/db.yaml': null };

  describe('with the prune guard', () => {
    it('keeps a pool that leaves Git, and its template, and takes them up again', async () => {
      await synced({ ...db, 'prod/batch.yaml': poolYaml('batch') });
      commit({ ...withoutDb, 'prod/batch.yaml': null });
      await sync('prod');
      const { message } = await sync('prod');
      assert.match(
        message,
        /NodePool db is kept, as it has poolwright\.dev\/prune: disabled; .*kubectl delete/,
      );
      assert.match(message, /NodeTemplate db is kept, as NodePool db uses it/);
      assert.deepEqual([await pools(), world.deleted], [['db', 'general'], ['batch']]);

      commit({ ...db, 'prod/db.yaml': poolYaml('db', 'db') });
      assert.equal((await sync('prod')).retained, undefined);
      commit(withoutDb);
      await until(async () => (await sync('prod'), assert.deepEqual(world.deleted, ['batch', 'db', 'db'])));
    });

    it('prunes the template that a guarded pool has left', async () => {
      await synced(db);
      commit({ ...withoutDb, 'prod/db.yaml': guarded(poolYaml('db')) });
      await sync('prod');
      assert.equal(await world.client.get(NodeTemplate, 'db'), undefined);
    });

    it('honours one that is set by hand, even just before the deletion', async () => {
      await synced({ 'prod/batch.yaml': poolYaml('batch') });
      world.beforeRequest = async ({ method, path }) => {
        if (method === 'GET' && path.endsWith('/nodepools/batch'))
          await world.client.patch(NodePool, 'batch', { metadata: { annotations: { [guard]: 'Disabled' } } });
      };
      commit({ 'prod/batch.yaml': null });
      assert.match((await sync('prod')).message, /NodePool batch is kept/);
      assert.deepEqual(world.deleted, []);
    });

    it('refuses a value that it does not know', async () => {
      await synced({});
      commit({ 'prod/db.yaml': guarded(poolYaml('db'), '"false"') });
      assert.match((await sync('prod', 'InvalidManifests')).message, /prod\/db\.yaml:4:.*expected disabled/);
    });
  });

  describe('with an overlay', () => {
    const overlay = (resources, weight = 5) => ({
      'prod/kustomization.yaml': `resources: [${resources}]
patches: [{ target: { kind: NodePool }, patch: "- { op: replace, path: /spec/weight, value: ${weight} }" }]`,
    });
    const base = {
      'base/kustomization.yaml': 'resources: [batch.yaml]',
      'base/batch.yaml': poolYaml('batch'),
    };
    const start = () => synced({ ...base, ...overlay('general.yaml, ../base') }, { kustomize: {} });

    it('applies what it renders, holds that through a restart and a bad commit, and prunes what it drops', async () => {
      await start();
      assert.equal(await weightOf('batch'), 5);
      commit({ 'base/batch.yaml': '' });
      assert.match(
        (await sync('prod', 'InvalidManifests')).message,
        /base\/batch\.yaml: the file is empty, and NodePool batch/,
      );
      await world.stop();
      await world.client.patch(NodePool, 'batch', { spec: { weight: 9 } });
      await world.start();
      await until(async () => assert.equal(await weightOf('batch'), 5));
      assert.deepEqual(world.deleted, []);

      commit(overlay('general.yaml', 6));
      await sync('prod');
      assert.deepEqual([await weightOf('general'), world.deleted], [6, ['batch']]);
    });

    it('deletes nothing when it is turned off', async () => {
      await start();
      await world.request('prod', { suspend: true });
      commit({ 'prod/kustomization.yaml': null });
      assert.match(
        (await sync('prod', 'Synced', { kustomize: null, suspend: false })).message,
        /batch is kept/,
      );
      assert.deepEqual(world.deleted, []);
    });
  });

  it('does not put the old commit back over an emergency edit while it reads the new one', async () => {
    await synced({});
    await sync('prod', 'Suspended', { suspend: true });
    await world.client.patch(NodePool, 'general', { spec: { weight: 9 } });
    commit({ 'prod/general.yaml': `${templateYaml('default')}---\n${poolYaml('general', 'default', 9)}` });
    world.written.length = 0;
    let meanwhile;
    world.beforeRead = async () => (await sleep(2500), (meanwhile = [...world.written]));
    await sync('prod', 'Synced', { suspend: false });
    assert.deepEqual([meanwhile, await weightOf('general')], [[], 9]);
  });

  it('puts a hand edit back while its server hangs, and gives up at spec.timeout', async () => {
    await synced({});
    let requests = 0;
    const server = createServer(() => requests++);
    try {
      await world.request('prod', { url: `http://127.0.0.1:${await listen(server)}/pools`, timeout: '1h' });
      await until(() => requests > 0);
      await world.client.patch(NodePool, 'general', { spec: { weight: 9 } });
      await until(async () => assert.equal(await weightOf('general'), 1));
      const { metadata, status } = await world.client.get(GitSource, 'prod');
      assert.ok(status.observedGeneration < metadata.generation, 'the fetch has ended');
      assert.match((await sync('prod', 'FetchFailed', { timeout: '1s' })).message, /no answer within 1s/);
    } finally {
      server.close().closeAllConnections();
    }
  });
});

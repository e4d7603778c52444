import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { GitSource, NodePool, NodeTemplate } from '../../crds/index.js';
import { ValidatingWebhookConfiguration } from '../../operator/sdk/index.js';
import {
  commentedOut,
  damages,
  otherToolsFiles,
  poolYaml,
  replacements,
  templateYaml,
  under,
  unreadableFiles,
} from '../support/damage.js';
import { usePrograms } from '../support/git-programs.js';
import { createCertificates, listen } from '../support/git-servers.js';
import { until, useGitSync } from '../support/git-sync.js';

describe('pruning by the Git sync', () => {
  const world = useGitSync();
  const { sync, addSource, pools, ownerOf } = world;
  const commit = (files) => world.repo.commit(files);
  const batch = poolYaml('batch');
  const prod = { 'prod/template.yaml': templateYaml('default'), 'prod/general.yaml': poolYaml('general') };
  const uidOf = async (name) => (await world.client.get(NodePool, name)).metadata.uid;

  async function synced(files = { 'prod/batch.yaml': batch }, spec = {}) {
    const first = commit({ ...prod, ...files });
    await addSource('prod', spec);
    await sync('prod');
    return first;
  }
  async function assertRefused(good, file, cause) {
    const { message, lastAppliedCommit } = await sync('prod', 'InvalidManifests');
    assert.ok(message.includes(`${file}:`), message);
    assert.match(message, cause);
    assert.match(message, /stays in force/);
    assert.deepEqual([lastAppliedCommit, world.deleted], [good, []]);
  }
  function addSubmodule(path, id) {
    world.repo.git('rm', '-r', '--quiet', '--ignore-unmatch', '--cached', path);
    world.repo.git('update-index', '--add', '--cacheinfo', `160000,${id},${path}`);
    world.repo.git('commit', '--message', 'Set a submodule');
  }

  describe('of what an author removes', () => {
    it("deletes a pool with its file, from a file, or by a comment, beside other tools' files", async () => {
      const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((name) => poolYaml(name));
      const files = { 'a.yaml': a, 'bc.yaml': `${b}---\n${c}---\nnot: ours\n`, 'd.yaml': d };
      await synced(under('prod', { ...files, ...otherToolsFiles(0), ...unreadableFiles }));
      const removals = [
        { 'a.yaml': null },
        { 'bc.yaml': `${c}---\nnot: ours\n` },
        { 'd.yaml': commentedOut(d) },
      ];
      for (const [index, removal] of removals.entries()) {
        commit(under('prod', { ...removal, ...otherToolsFiles(index + 1) }));
        await sync('prod');
      }
      assert.deepEqual(
        [world.deleted, await pools()],
        [
          ['a', 'b', 'd'],
          ['c', 'general'],
        ],
      );
    });

    it('names a new file that it cannot read, and applies a commit that loses nothing to it', async () => {
      await synced();
      commit({ 'prod/soon.yaml': '' });
      assert.match((await sync('prod')).message, /Passed over prod\/soon.yaml: the file is empty/);
      await world.stop();
      commit({ 'prod/batch.yaml': null });
      await world.start();
      await sync('prod');
      assert.deepEqual(world.deleted, ['batch']);
    });

    it('follows a tag that is moved on', async () => {
      await synced();
      commit({ 'prod/batch.yaml': null });
      world.repo.git('tag', 'v2');
      await sync('prod', 'Synced', { ref: { tag: 'v2' } });
      assert.deepEqual(world.deleted, ['batch']);
    });
  });

  describe('of what it could not read', () => {
    it('takes no short or killed read for a commit', async () => {
      const names = Array.from({ length: 20 }, (_, index) => `pool-${index}`);
      await synced(Object.fromEntries(names.map((name) => [`prod/more/${name}.yaml`, poolYaml(name)])));
      for (let skip = 0; skip < 10; skip++) {
        for (const fault of [0, 70, 'kill']) {
          const head = commit({ 'prod/README.md': `${skip} ${fault}` });
          world.failGit(skip, fault);
          await until(await world.request('prod'));
          world.mendGit();
          assert.deepEqual([(await sync('prod')).lastAppliedCommit, world.deleted], [head, []]);
        }
      }
    });

    for (const [name, [damage, cause]] of Object.entries({ ...damages, ...replacements })) {
      it(`refuses a pool's file that became ${name}`, async () => {
        const good = await synced();
        commit({ 'prod/batch.yaml': damage(batch), 'prod/template.yaml': templateYaml('default', '30Gi') });
        await assertRefused(good, 'prod/batch.yaml', cause);
        assert.equal((await world.client.get(NodeTemplate, 'default')).spec.disks[0].size, '20Gi');
      });
    }

    it('refuses a template that no kubelet would start with', async () => {
      const good = await synced();
      const spec = { kubelet: { evictionHard: { 'memory.available': 0 } } };
      const template = {
        apiVersion: NodeTemplate.apiVersion,
        kind: 'NodeTemplate',
        metadata: { name: 'default' },
        spec,
      };
      commit({ 'prod/template.yaml': JSON.stringify(template) });
      await assertRefused(good, 'prod/template.yaml', /memory.available at zero; write 0%/);
    });

    it('words a refusal as the manual does', async () => {
      await synced();
      commit({ 'prod/batch.yaml': '' });
      const [, line] = /## Pruning.*?```text\n(.*?)\n```/s.exec(readFileSync('docs/gitops.md', 'utf8'));
      assert.ok((await sync('prod', 'InvalidManifests')).message.includes(line));
    });

    it('refuses a file that is renamed and damaged at once, also after a restart, until it is deleted', async () => {
      const good = await synced();
      commit({ 'prod/batch.yaml': null, 'prod/jobs.yaml': '' });
      await assertRefused(good, 'prod/jobs.yaml', /NodePool batch would be lost/);
      await world.stop();
      await world.start();
      await assertRefused(good, 'prod/jobs.yaml', /NodePool batch would be lost/);
      commit({ 'prod/jobs.yaml': null, 'prod/batch.yaml.gpg': 'secret' });
      await assertRefused(good, 'prod/batch.yaml.gpg', /encrypted/);
      commit({ 'prod/batch.yaml.gpg': null });
      await sync('prod');
      assert.deepEqual(world.deleted, ['batch']);
    });

    const elsewhere = {
      'a kustomization that points outside': {
        'base/batch.yaml': batch,
        'prod/jobs/kustomization.yaml': 'resources: [../../base]\n',
      },
      'a folder link that is checked in as text': { 'base/batch.yaml': batch, 'prod/jobs': '../base' },
      'a dangling link': { 'prod/jobs.d': { link: '../gone' } },
      "another tool's object": {
        'prod/jobs.yaml': replacements["a field of another tool's object"][0](batch),
      },
      'a mistyped name': { 'prod/jobs.yam': batch },
      "a merge's leftover": { 'prod/jobs.yaml~HEAD': batch },
    };
    for (const [name, files] of Object.entries(elsewhere)) {
      it(`refuses a pool that moved into ${name}`, async () => {
        const good = await synced();
        commit({ 'prod/batch.yaml': null, ...files });
        await assertRefused(good, Object.keys(files).at(-1), /NodePool batch would be lost/);
      });
    }

    it('lets an unreadable file change while a removal that was proved still waits', async () => {
      await synced({ 'prod/old.yaml': templateYaml('old') });
      await world.client.create(NodePool, {
        metadata: { name: 'by-hand' },
        spec: { templateRef: { name: 'old' } },
      });
      commit({ 'prod/old.yaml': null });
      await sync('prod', 'WaitingForDeletion');
      const head = commit(under('prod', unreadableFiles));
      assert.equal((await sync('prod', 'WaitingForDeletion')).lastAppliedCommit, head);
    });

    it('refuses to prune while a submodule is new or changed', async () => {
      const good = await synced({ 'prod/more/batch.yaml': batch });
      addSubmodule('prod/more', 'a'.repeat(40));
      await assertRefused(good, 'prod/more', /submodule/);

      world.repo.git('reset', '--hard', good);
      addSubmodule('prod/vendor', 'a'.repeat(40));
      const { lastAppliedCommit } = await sync('prod');
      world.repo.git('rm', 'prod/more/batch.yaml');
      addSubmodule('prod/vendor', 'b'.repeat(40));
      await assertRefused(lastAppliedCommit, 'prod/vendor', /submodule/);
      addSubmodule('prod/vendor', 'a'.repeat(40));
      await sync('prod');
      assert.deepEqual(world.deleted, ['batch']);
    });

    it('refuses a folder link that dangles or became text, and prunes when the link is deleted', async () => {
      const good = await synced({ 'base/batch.yaml': batch, 'prod/shared': { link: '../base' } });
      commit({ base: null, 'common/batch.yaml': batch });
      await assertRefused(good, 'prod/shared', /leads nowhere/);
      commit({ 'prod/shared': '../common' });
      await assertRefused(good, 'prod/shared', /a link that was checked in as a file/);
      commit({ 'prod/shared': null });
      await sync('prod');
      assert.deepEqual(world.deleted, ['batch']);
    });

    it('refuses a kustomization that lists a file which is gone, or that now points elsewhere', async () => {
      const kustomization = 'prod/more/kustomization.yaml';
      const good = await synced({
        'prod/more/batch.yaml': batch,
        [kustomization]: 'resources: [batch.yaml]\n',
      });
      commit({ 'prod/more/batch.yaml': null, 'prod/more/batch.txt': batch });
      await assertRefused(good, kustomization, /lists "batch.yaml", which is missing/);
      commit({ [kustomization]: 'resources: [../../base]\n', 'base/batch.yaml': batch });
      await assertRefused(good, kustomization, /lies outside/);
    });

    it('does not take a path behind a dangling link or a submodule for an emptied one', async () => {
      const files = {
        'real/prod/t.yaml': templateYaml('default'),
        'real/prod/b.yaml': batch,
        eu: { link: 'real' },
      };
      const good = await synced(files, { path: 'eu/prod', allowEmpty: true });
      commit({ real: null });
      await assertRefused(good, 'eu', /leads nowhere/);
      addSubmodule('eu', 'a'.repeat(40));
      await assertRefused(good, 'eu', /submodule/);
    });

    it('refuses conflict markers that JSON would take for a value', async () => {
      const pool = (values) =>
        `{"apiVersion": "poolwright.dev/v1", "kind": "NodePool", "metadata": {"name": "batch"}, "spec": {\n"templateRef": {"name": "default"}, "requirements": [{"key": "example.com/a", "operator": "In", "values": [\n${values}\n]}]}}\n`;
      const good = await synced({ 'prod/batch.json': pool('"a"') });
      commit({ 'prod/batch.json': pool('<<<<<<< HEAD\n"b"\n=======\n"c"\n>>>>>>> other') });
      await assertRefused(good, 'prod/batch.json', /:3:1: a merge conflict/);
    });
  });

  describe('of what moves to another source', () => {
    const edge = { 'edge/template.yaml': templateYaml('edge') };
    const move = { 'prod/batch.yaml': null, 'edge/batch.yaml': batch };
    async function twoSources(repo = world.repo) {
      repo.commit(edge);
      await synced();
      await addSource('edge', { url: repo.url });
      await sync('edge');
      return uidOf('batch');
    }
    async function assertHandedOver(uid) {
      await until(async () => assert.equal(await ownerOf('batch'), 'edge'));
      const [old] = [await sync('prod'), await sync('edge')];
      assert.deepEqual([await uidOf('batch'), world.deleted], [uid, []]);
      assert.deepEqual(
        old.inventory.map(({ name }) => name),
        ['general', 'default'],
      );
    }

    for (const first of ['prod', 'edge']) {
      it(`hands a pool over when ${first} polls first`, async () => {
        const uid = await twoSources();
        commit(move);
        await world.request(first);
        await assertHandedOver(uid);
      });
    }

    it('hands a pool over to another repository, and waits while that cannot be read', async () => {
      const other = world.newRepo();
      const uid = await twoSources(other);
      other.commit({ 'edge/batch.yaml': `${batch}  wieght: 1\n` });
      commit({ 'prod/batch.yaml': null });
      await until(async () =>
        assert.match(
          (await sync('prod', 'WaitingForDeletion')).message,
          /may have moved to the GitSource edge, which cannot be read/,
        ),
      );
      other.commit({ 'edge/batch.yaml': batch });
      await world.request('edge');
      await assertHandedOver(uid);
    });

    it('prunes at once what no other repository declares', async () => {
      await twoSources(world.newRepo());
      commit({ 'prod/batch.yaml': null });
      await sync('prod');
      assert.deepEqual(world.deleted, ['batch']);
    });

    it('hands over a duplicate that its owner drops', async () => {
      const uid = await twoSources();
      commit({ 'edge/batch.yaml': batch });
      await sync('edge', 'OwnedByAnother');
      commit({ 'prod/batch.yaml': null });
      await world.request('prod');
      await assertHandedOver(uid);
    });

    it('swaps two pools in one commit', async () => {
      await twoSources();
      commit({ 'edge/far.yaml': poolYaml('far') });
      await sync('edge');
      commit({ ...move, 'edge/far.yaml': null, 'prod/far.yaml': poolYaml('far') });
      await world.request('prod');
      await until(async () =>
        assert.deepEqual([await ownerOf('batch'), await ownerOf('far')], ['edge', 'prod']),
      );
      assert.deepEqual(world.deleted, []);
    });

    it('keeps a pool for a source at an older tag, even if that source is then deleted', async () => {
      await twoSources();
      world.repo.git('tag', 'v1');
      await sync('edge', 'Synced', { ref: { tag: 'v1' } });
      commit(move);
      assert.match((await sync('prod', 'WaitingForDeletion')).message, /has moved to the GitSource edge/);
      await world.client.delete(GitSource, 'edge');
      assert.match((await sync('prod')).message, /NodePool batch is kept/);
      assert.deepEqual(world.deleted, []);
    });

    const doubts = {
      'a source at an older tag, whose folder is not valid in this commit': async () => {
        world.repo.git('tag', 'v1');
        await sync('edge', 'Synced', { ref: { tag: 'v1' } });
        commit({ ...move, 'edge/typo.yaml': 'a: [' });
      },
      'a source whose path is mistyped': async () => {
        await sync('edge', 'PathNotFound', { path: 'egde' });
        commit(move);
      },
      'a source where its file arrived empty, a commit earlier': async () => {
        commit({ 'edge/batch.yaml': '' });
        await sync('prod');
        commit({ 'prod/batch.yaml': null });
      },
      'a source that the commit declares and nobody has applied': async () => {
        const source = {
          apiVersion: 'poolwright.dev/v1',
          kind: 'GitSource',
          metadata: { name: 'jobs' },
          spec: { url: world.repo.url, path: 'jobs' },
        };
        commit({
          'prod/batch.yaml': null,
          'jobs/batch.yaml': batch,
          'prod/source.json': JSON.stringify(source),
        });
      },
    };
    for (const [name, arrange] of Object.entries(doubts)) {
      it(`waits for ${name}`, async () => {
        await twoSources();
        await arrange();
        const { inventory } = await until(async () => {
          const status = await sync('prod', 'WaitingForDeletion');
          assert.match(status.message, /NodePool batch (has|may have) moved(?!.*still being read)/);
          return status;
        });
        // An earlier release prunes whatever the inventory has and Git lacks.
        assert.deepEqual([world.deleted, inventory.map(({ name }) => name)], [[], ['general', 'default']]);
      });
    }

    it('refuses a file that arrives damaged', async () => {
      await twoSources();
      const { lastAppliedCommit } = await sync('prod');
      commit({ 'prod/batch.yaml': null, 'edge/jobs.yaml': '' });
      await sync('edge');
      await assertRefused(lastAppliedCommit, 'edge/jobs.yaml', /NodePool batch would be lost/);
    });

    it('lets only one of two sources write a pool that both add', async () => {
      await twoSources();
      commit({ 'prod/new.yaml': poolYaml('new', 'default', 1), 'edge/new.yaml': poolYaml('new', 'edge', 2) });
      // Each write is slow, so that both sources decide before either has written.
      world.beforeRequest = ({ path }) =>
        path.includes('nodepools/new') ? new Promise((done) => setTimeout(done, 200)) : undefined;
      const reads = await Promise.all(['prod', 'edge'].map((name) => world.request(name)));
      await until(async () => {
        const reasons = await Promise.all(reads.map(async (read) => (await read()).reason));
        assert.deepEqual(reasons.sort(), ['OwnedByAnother', 'Synced']);
      });
      assert.deepEqual(
        world.written.filter((it) => it === 'nodepools new'),
        ['nodepools new'],
      );
    });
  });

  describe('after its source is edited', () => {
    it('keeps and reports what a new path lacks, until a person deletes it', async () => {
      await synced({
        'prod/batch.yaml': batch,
        'staging/t.yaml': templateYaml('default'),
        'staging/s.yaml': poolYaml('small'),
      });
      const { message } = await sync('prod', 'Synced', { path: 'staging' });
      assert.match(message, /NodePool batch is kept.*kubectl delete nodepools.poolwright.dev batch/);
      commit({ 'staging/s.yaml': null });
      await world.stop();
      await world.start();
      await sync('prod');
      assert.deepEqual([world.deleted, await pools()], [['small'], ['batch', 'general']]);

      await world.client.delete(NodePool, 'batch');
      await until(async () => assert.doesNotMatch((await sync('prod')).message, /batch/));
      assert.doesNotMatch((await sync('prod', 'Synced', { path: 'prod' })).message, /kept/);
    });

    it('keeps what a new URL lacks', async () => {
      await synced();
      const other = world.newRepo();
      other.commit(prod);
      const { message, inventory } = await sync('prod', 'Synced', { url: other.url });
      assert.match(message, /NodePool batch is kept/);
      assert.deepEqual([world.deleted, inventory.map(({ name }) => name)], [[], ['general', 'default']]);
    });

    it('does not take a branch that never had the path for an emptied one', async () => {
      await synced(undefined, { allowEmpty: true });
      world.repo.git('switch', '--orphan', 'docs');
      commit({ 'README.md': 'Docs' });
      await sync('prod', 'PathNotFound', { ref: { branch: 'docs' } });
      assert.deepEqual(world.deleted, []);
    });

    for (const [edit, reason] of [
      [{ suspend: true }, 'Suspended'],
      [{ prune: false }, 'Synced'],
    ]) {
      it(`prunes nothing once ${JSON.stringify(edit)} is set during a fetch`, async () => {
        await synced();
        commit({ 'prod/batch.yaml': null });
        world.beforeRead = async () => {
          world.beforeRead = undefined;
          await world.client.patch(GitSource, 'prod', { spec: edit });
        };
        const read = await world.request('prod');
        await until(async () => {
          const status = await read();
          assert.deepEqual([status.observedGeneration, status.reason], [2, reason]);
        });
        assert.deepEqual(world.deleted, []);
      });
    }

    it('leaves an emergency edit that is made while Git hangs, and does not wait for Git', async () => {
      await synced();
      commit({ 'prod/README.md': 'A commit to fetch' });
      const hanging = new Promise((reached) => {
        world.beforeRead = (_remote, _commit, _path, signal) =>
          new Promise((done) => (signal.addEventListener('abort', done), reached()));
      });
      await world.request('prod');
      await hanging;
      await sync('prod', 'Suspended', { suspend: true });
      await world.client.patch(NodePool, 'batch', { spec: { weight: 9 } });
      await sync('prod', 'Suspended');
      assert.equal((await world.client.get(NodePool, 'batch')).spec.weight, 9);
    });
  });

  describe('when a webhook passes the dry run and refuses the write', () => {
    usePrograms('openssl');
    let server;
    afterEach(async () => {
      await world.client.delete(ValidatingWebhookConfiguration, 'late');
      server.close().closeAllConnections();
    });

    it('puts back what it changed, deletes nothing, and does not change it again on the next try', async () => {
      const labelled = templateYaml('default').replace('spec:', '  labels: {old: a}\nspec:');
      const good = await synced({ 'prod/batch.yaml': batch, 'prod/template.yaml': labelled });
      const state = async () => {
        const { spec, metadata } = await world.client.get(NodeTemplate, 'default');
        return [spec, metadata.labels, metadata.annotations];
      };
      const before = await state();
      const { ca, ...keys } = createCertificates();
      let [asked, allowAll] = [false, false];
      server = createServer(keys, async (incoming, response) => {
        const { apiVersion, kind, request } = await json(incoming);
        asked = true;
        const allowed = allowAll || request.dryRun || request.name !== 'general';
        response.end(
          JSON.stringify({
            apiVersion,
            kind,
            response: { uid: request.uid, allowed, status: { message: 'Over quota' } },
          }),
        );
      });
      const webhook = {
        name: 'late.example.com',
        clientConfig: { url: `https://127.0.0.1:${await listen(server)}`, caBundle: btoa(ca) },
        rules: [
          {
            apiGroups: ['poolwright.dev'],
            apiVersions: ['v1'],
            resources: ['nodepools'],
            operations: ['UPDATE'],
          },
        ],
        sideEffects: 'NoneOnDryRun',
        admissionReviewVersions: ['v1'],
      };
      await world.client.create(ValidatingWebhookConfiguration, {
        metadata: { name: 'late' },
        webhooks: [webhook],
      });
      await until(async () => (await world.client.patch(NodePool, 'batch', {}, { dryRun: true }), asked));

      commit({
        'prod/template.yaml': templateYaml('default', '30Gi').replace('spec:', '  labels: {new: b}\nspec:'),
        'prod/general.yaml': poolYaml('general', 'default', 2),
        'prod/added.yaml': poolYaml('added'),
        'prod/batch.yaml': null,
      });
      const { message, lastAppliedCommit } = await sync('prod', 'Rejected');
      assert.match(message, /general.yaml:1:1: the API server refused NodePool general.*Over quota/);
      assert.deepEqual(
        [lastAppliedCommit, await state(), await pools()],
        [good, before, ['batch', 'general']],
      );

      world.written = [];
      await sync('prod', 'Rejected');
      assert.deepEqual(world.written, ['nodepools general']);
      allowAll = true;
      await sync('prod');
      assert.deepEqual([await pools(), (await state())[1]], [['added', 'general'], { new: 'b' }]);
    });
  });

  describe('of a source that a release with no record of files synced', () => {
    async function downgrade() {
      await world.stop();
      const { status } = await world.client.get(GitSource, 'prod');
      const known =
        'observedGeneration conditions lastAppliedCommit lastAppliedPath lastAttemptedCommit lastHandledSyncRequest';
      const dropped = Object.keys(status).filter((key) => !known.split(' ').includes(key));
      await world.client.patchStatus(GitSource, 'prod', {
        ...Object.fromEntries(dropped.map((key) => [key, null])),
        inventory: status.inventory.map(({ kind, name }) => ({ kind, name })),
      });
      world.written = [];
    }
    const files = under('prod', { 'batch.yaml': batch, ...unreadableFiles });

    it('writes and prunes nothing, and prunes the next removal', async () => {
      await synced(files);
      await downgrade();
      await world.start();
      await sync('prod');
      assert.deepEqual([world.written, world.deleted], [[], []]);
      commit({ 'prod/batch.yaml': null });
      await sync('prod');
      assert.deepEqual(world.deleted, ['batch']);
    });

    it('tells damage from a removal that was committed during the upgrade', async () => {
      const good = await synced(files);
      await downgrade();
      commit({ 'prod/batch.yaml': 'replicas: 3\n' });
      await world.start();
      await assertRefused(good, 'prod/batch.yaml', /would be lost/);
      await downgrade();
      commit({ 'prod/batch.yaml': null });
      await world.start();
      await sync('prod');
      assert.deepEqual(world.deleted, ['batch']);
    });

    for (const when of ['during', 'just before']) {
      it(`keeps what is missing if the URL was edited ${when} the upgrade`, async () => {
        await synced(files);
        const fork = world.newRepo();
        if (when === 'just before') await sync('prod', 'RefNotFound', { url: fork.url });
        await downgrade();
        fork.git('pull', world.repo.dir, 'main');
        fork.commit({ 'prod/batch.yaml': null });
        await world.client.patch(GitSource, 'prod', { spec: { url: fork.url } });
        await world.start();
        assert.match((await sync('prod')).message, /NodePool batch is kept/);
        assert.deepEqual(world.deleted, []);
      });
    }
  });
});

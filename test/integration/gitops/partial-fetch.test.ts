import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readdirSync, renameSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { listen } from '../../support/git-servers.js';
import { writeFiles } from '../../support/git.js';
import { createCachedRepo } from './cache.js';

const { signal } = new AbortController();

for (const format of ['sha1', 'sha256'])
  describe(`a fetch from a ${format} monorepo`, () => {
    let repo, cacheDir, git, remote, remove, commit, home;
    const read = async (id = commit, path = 'infra/pools') =>
      (await git.read(remote, id, path, signal)).files.map(({ bytes }) => String(bytes)).sort();
    /** The content of every file in the cache. */
    function cached() {
      const env = { PATH: process.env.PATH, GIT_DIR: join(cacheDir, readdirSync(cacheDir)[0]) };
      const run = (...args) => execFileSync('git', ['cat-file', ...args], { env, encoding: 'utf8' });
      const ids = run('--batch-check', '--batch-all-objects').match(/^\w+(?= blob)/gm) ?? [];
      return ids.map((id) => run('blob', id)).sort();
    }
    const useGitConfig = (text) => {
      writeFiles(repo.dir, { '.git/home/.gitconfig': text });
      process.env.HOME = join(repo.dir, '.git/home');
    };

    beforeEach(() => {
      home = process.env.HOME;
      ({ repo, cacheDir, git, remote, remove } = createCachedRepo(format));
      repo.allowFilters();
      commit = repo.commit({
        'infra/pools/a.yaml': 'a',
        'infra/pools/b.yaml': { link: '../shared/b.yaml' },
        'infra/shared/b.yaml': 'b',
        'infra/shared/c.yaml': 'c',
        'apps/web.yaml': 'web',
      });
    });
    afterEach(() => {
      process.env.HOME = home;
      remove();
    });

    it('brings only the files of the path, and then only those that change', async () => {
      assert.equal(await git.resolve(remote, signal), commit);
      assert.deepEqual(await read(), ['a', 'b']);
      assert.deepEqual(cached(), ['../shared/b.yaml', 'a', 'b']);
      const next = repo.commit({ 'infra/pools/a.yaml': 'a2', 'apps/web.yaml': 'web2' });
      assert.equal(await git.resolve(remote, signal), next);
      assert.deepEqual(await read(next), ['a2', 'b']);
      assert.deepEqual(cached(), ['../shared/b.yaml', 'a', 'a2', 'b']);
    });

    it('reads what it has while the server is gone, and never a part of what it lacks', async () => {
      await read();
      renameSync(join(repo.dir, '.git'), join(repo.dir, 'away'));
      assert.deepEqual(await read(), ['a', 'b']);
      await assert.rejects(read(commit, 'infra/shared'), { reason: 'FetchFailed' });
    });

    for (const [server, arrange] of Object.entries({
      'has no filters': () => repo.git('config', 'uploadpack.allowFilter', 'false'),
      'bans ours': () => repo.git('config', 'uploadpackfilter.blob:none.allow', 'false'),
      'gives no file by its id': () => useGitConfig('[protocol]\nversion = 0\n'),
    }))
      it(`takes the whole commit from a server that ${server}`, async () => {
        arrange();
        assert.deepEqual(await read(), ['a', 'b']);
        assert.ok(cached().includes('web'));
      });

    it('stores what an earlier commit had only once, from a server that has no filters', async () => {
      repo.git('config', 'uploadpack.allowFilter', 'false');
      await read(repo.commit({ 'apps/large.bin': randomBytes(2 ** 20) }));
      for (const text of ['1', '2', '3']) await read(repo.commit({ 'infra/pools/a.yaml': text }));
      const sizes = readdirSync(cacheDir, { recursive: true }).map(
        (name) => statSync(join(cacheDir, name)).size,
      );
      assert.ok(sizes.reduce((a, b) => a + b) < 2 ** 21);
    });

    it('follows the URL to a repository of the other format', async () => {
      await read();
      const other = createCachedRepo(format === 'sha1' ? 'sha256' : 'sha1');
      try {
        const id = other.repo.commit({ 'infra/pools/a.yaml': 'other' });
        remote.url = other.repo.url;
        assert.equal(await git.resolve(remote, signal), id);
        assert.deepEqual(await read(id), ['other']);
      } finally {
        other.remove();
      }
    });
  });

describe("a remote's own timeout", () => {
  it('ends a fetch that hangs, and the message names the field', async () => {
    const { git, remote, remove } = createCachedRepo();
    const server = createServer(() => undefined);
    try {
      const url = `http://127.0.0.1:${await listen(server)}/pools`;
      await assert.rejects(
        git.resolve({ ...remote, url, timeout: 1000 }, signal),
        /within 1s.*spec\.timeout/,
      );
    } finally {
      server.close().closeAllConnections();
      remove();
    }
  });
});

// Failures that users of other GitOps tools have reported. Those that need a cluster are in its gitops test.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { basename, join } from 'node:path';
import { createGitCache, createProcessDir } from '../../../gitops/index.js';
import { eventually } from '../../support/control-plane.js';
import { usePrograms } from '../../support/git-programs.js';
import { listen, serveHttps } from '../../support/git-servers.js';
import { writeFiles } from '../../support/git.js';
import { createCachedRepo } from './cache.js';

const { signal } = new AbortController();

describe('Git that misbehaves', () => {
  usePrograms('openssl', 'ssh');
  let repo, cacheDir, git, remote, remove, stopServer;
  const read = async (commit, stop = signal) => (await git.read(remote, commit, '.', stop)).files;
  const cache = () =>
    join(
      cacheDir,
      readdirSync(cacheDir).find((name) => name.endsWith('.git')),
    );

  beforeEach(() => {
    ({ repo, cacheDir, git, remote, remove } = createCachedRepo());
  });
  afterEach(() => {
    stopServer?.();
    remove();
  });

  it('never takes a part of a commit for the whole, which would prune the rest (argo-cd#2573)', async () => {
    const commit = repo.commit({ 'a.yaml': '1', 'b.yaml': '2' });
    assert.equal((await read(commit)).length, 2);
    const blob = `objects/${repo.git('rev-parse', 'HEAD:b.yaml').replace(/../, '$&/')}`;
    // The cache keeps the commit and its folder, and loses that file.
    rmSync(join(cache(), 'objects'), { recursive: true });
    rmSync(join(repo.dir, '.git', blob));
    cpSync(join(repo.dir, '.git/objects'), join(cache(), 'objects'), { recursive: true });
    await assert.rejects(read(commit), { reason: 'FetchFailed' });
  });

  it('is not blocked by a stale lock or damaged settings in the cache (argo-cd#7898)', async () => {
    await read(repo.commit({ 'a.yaml': '1' }));
    writeFiles(cache(), { 'refs/fetched/head.lock': '', 'config.lock': '' });
    const commit = repo.commit({ 'a.yaml': '2' });
    assert.equal(String((await read(commit))[0].bytes), '2');
    writeFiles(cache(), { config: '[[[' });
    assert.equal(await git.resolve(remote, signal), commit);
  });

  it('leaves no connection, partial pack or key when a fetch is cut off (argo-cd#18831)', async () => {
    // Git unpacks fewer than 100 objects at once, and keeps a pack of more.
    const files = Array.from({ length: 120 }, (_, n) => [`${n}.bin`, randomBytes(4096)]);
    const commit = repo.commit(Object.fromEntries(files));
    const https = await serveHttps(repo);
    stopServer = https.stop;
    let closed;
    https.send = (body, response) => {
      if (body.length < 100_000) return response.end(body);
      closed = once(response, 'close');
      response.write(body.subarray(0, -1000));
    };
    Object.assign(remote, { url: https.url, credentials: { name: 'git', data: { 'ca.crt': https.ca } } });
    // The transport's own stall limit is then an hour away.
    git = createGitCache({ cacheDir, timeout: 3_600_000 });
    const stop = new AbortController();
    const reading = assert.rejects(read(commit, stop.signal), { name: 'AbortError' });
    await eventually(() =>
      readdirSync(join(cache(), 'objects/pack')).some((name) => name.startsWith('tmp_')),
    );
    stop.abort();
    await Promise.all([reading, closed]);
    assert.deepEqual(readdirSync(cacheDir), []);
  });

  for (const scheme of ['https', 'ssh', 'git']) {
    it(`hangs up on a silent ${scheme} server at the deadline (source-controller#1154)`, async () => {
      const closed = [];
      const server = createServer((socket) => {
        closed.push(new Promise((done) => socket.on('error', done).on('close', done).resume()));
      });
      remote.url = `${scheme}://127.0.0.1:${await listen(server)}/pools`;
      stopServer = () => server.close();
      git = createGitCache({ cacheDir, timeout: 300 });
      await assert.rejects(git.resolve(remote, signal), {
        reason: 'FetchFailed',
        message: /no answer within 0.3s/,
      });
      await Promise.all(closed);
    });
  }

  it("clears a killed operator's caches, and no running one's", async () => {
    const dead = spawnSync('git', ['--version']).pid;
    const names = [dead, process.pid, process.ppid].map((pid) => `poolwright-git-${pid}-abcdef`);
    for (const name of [...names, 'other']) mkdirSync(join(cacheDir, name));
    const own = basename(await createProcessDir(cacheDir));
    assert.deepEqual(new Set(readdirSync(cacheDir)), new Set([own, names[2], 'other']));
  });
});

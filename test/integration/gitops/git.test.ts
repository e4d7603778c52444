import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { parseAddress } from '../../../gitops/git/address.js';
import { createGitCache } from '../../../gitops/git/cache.js';
import { writeFiles } from '../../support/git.js';
import { createCachedRepo } from './cache.js';

const { signal } = new AbortController();

describe('the Git cache', () => {
  let repo, cacheDir, git, remote, remove, server;
  const read = async (commit, path = '.') => {
    const files = (await git.read(remote, commit, path, signal))?.files;
    return files && Object.fromEntries(files.map(({ path, bytes }) => [path, bytes.toString('latin1')]));
  };
  async function serve(handler) {
    server = createServer(handler).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return `127.0.0.1:${server.address().port}`;
  }

  beforeEach(() => {
    ({ repo, cacheDir, git, remote, remove } = createCachedRepo());
  });
  afterEach(() => {
    server?.close().closeAllConnections();
    remove();
  });

  it('resolves branches, annotated tags and commits, and follows a force push', async () => {
    const first = repo.commit({ 'a.yaml': '1' });
    repo.git('tag', '--annotate', 'v1', '--message', 'One');
    const second = repo.commit({ 'a.yaml': '2' });
    const resolve = (ref) => git.resolve({ ...remote, ref }, signal);
    assert.equal(await resolve({ branch: 'main' }), second);
    assert.equal(await resolve({ tag: 'v1' }), first);
    assert.equal(await resolve({ commit: first }), first);
    await assert.rejects(resolve({ branch: 'v1' }), { reason: 'RefNotFound' });
    assert.deepEqual(await read(second), { 'a.yaml': '2' });
    assert.deepEqual(await read(first), { 'a.yaml': '1' });
    repo.git('reset', '--hard', first);
    repo.commit({ 'a.yaml': '3' });
    assert.deepEqual(await read(await resolve({ branch: 'main' })), { 'a.yaml': '3' });
  });

  it('reads the exact bytes of the manifests under a path', async () => {
    const bytes = Buffer.from([0xff, 0xfe, 0x61, 0, 10, 0]);
    const commit = repo.commit({
      'p/ü/a b.YML': bytes,
      'p/README.md': '',
      'p/.x/a.yaml': '',
      'p2/b.yaml': 'b',
    });
    assert.deepEqual(await read(commit, './p/'), { 'p/ü/a b.YML': bytes.toString('latin1') });
    assert.deepEqual(await read(commit, 'p2/b.yaml'), { 'p2/b.yaml': 'b' });
    assert.equal(await read(commit, '--all'), undefined);
    await assert.rejects(read(commit, 'p/../..'), /leads out of the repository/);
  });

  it('follows links inside the repository and refuses those that leave it', async () => {
    const links = {
      'p/a.yaml': { link: '../base/a.yaml' },
      'p/more': { link: '../more' },
      'p/self': { link: '.' },
    };
    const commit = repo.commit({ 'base/a.yaml': 'a', 'more/b.yaml': 'b', ...links });
    assert.deepEqual(await read(commit, 'p'), { 'base/a.yaml': 'a', 'more/b.yaml': 'b' });
    for (const link of ['../../a.yaml', join(repo.dir, 'base/a.yaml')]) {
      await assert.rejects(read(repo.commit({ 'p/a.yaml': { link } }), 'p'), /p\/a.yaml: the link leads out/);
    }
  });

  it('rebuilds a locked or damaged cache, and serves a cached commit while the remote is gone', async () => {
    await read(repo.commit({ 'a.yaml': '1' }));
    const cache = join(cacheDir, readdirSync(cacheDir)[0]);
    writeFiles(cache, { 'shallow.lock': '' });
    const commit = repo.commit({ 'a.yaml': '2' });
    assert.deepEqual(await read(commit), { 'a.yaml': '2' });
    writeFiles(cache, {
      [`objects/${repo.git('rev-parse', 'HEAD:a.yaml').replace(/../, '$&/')}`]: 'rubbish',
    });
    assert.deepEqual(await read(commit), { 'a.yaml': '2' });
    repo.remove();
    await assert.rejects(git.resolve(remote, signal), { reason: 'FetchFailed' });
    assert.deepEqual(await read(commit), { 'a.yaml': '2' });
  });

  it('refuses URLs and refs that git could take for something else', async () => {
    const urls = [
      '--upload-pack=x',
      'ext::x',
      'fd::0',
      '../repo',
      'ssh://-oX/a',
      '-x@h:a',
      'ftp://h/a',
      'h:-x',
    ];
    for (const url of urls) assert.throws(() => parseAddress(url, true), { reason: 'InvalidURL' }, url);
    for (const url of [repo.dir, `file://${repo.dir}`])
      assert.throws(() => parseAddress(url, false), /--allow-local-git/);
    for (const url of ['git@example.com:a/b.git', 'ssh://git@example.com:2222/a', 'https://example.com/a']) {
      assert.deepEqual(parseAddress(url, false), { url });
    }
    for (const branch of ['--all', '*', 'a:b', 'a..b', 'main^']) {
      await assert.rejects(git.resolve({ ...remote, ref: { branch } }, signal), { reason: 'InvalidRef' });
    }
  });

  it("logs in with a URL's credentials, and keeps them out of errors", async () => {
    const commit = repo.commit({ 'a.yaml': '1' });
    const host = await serve((request, response) => {
      if (request.headers.authorization !== `Basic ${btoa('bot:s3cr/t')}`) {
        return response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end();
      }
      const advertise = request.method === 'GET';
      const type = `application/x-git-upload-pack-${advertise ? 'advertisement' : 'result'}`;
      response.writeHead(200, { 'Content-Type': type });
      if (advertise) response.write('001e# service=git-upload-pack\n0000');
      const flags = ['--stateless-rpc', ...(advertise ? ['--advertise-refs'] : [])];
      const child = spawn('git', ['upload-pack', ...flags, repo.dir]);
      if (!advertise) request.pipe(child.stdin);
      child.stdout.pipe(response);
    });
    remote.url = `http://bot:s3cr%2Ft@${host}/`;
    assert.equal(await git.resolve(remote, signal), commit);
    assert.deepEqual(await read(commit), { 'a.yaml': '1' });
    for (const login of ['bot:s3cr-old', 's3cr-token', 'bot:s3cr/t']) {
      await assert.rejects(git.resolve({ ...remote, url: `http://${login}@${host}/` }, signal), (error) => {
        assert.equal(error.name, 'GitError');
        assert.doesNotMatch(inspect(error), /s3cr/);
        return true;
      });
    }
  });

  it('gives up on a server that never answers, and leaves no cache behind', async () => {
    remote.url = `http://${await serve(() => {})}/`;
    git = createGitCache({ cacheDir, timeout: 300 });
    await assert.rejects(git.resolve(remote, signal), /no answer within 0.3s/);
    await assert.rejects(read('a'.repeat(40)), /no answer within 0.3s/);
    assert.deepEqual(readdirSync(cacheDir), []);
  });
});

import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { accessTo } from '../../../gitops/git/credentials.js';
import { createGitCache } from '../../../gitops/index.js';
import { usePrograms } from '../../support/git-programs.js';
import { createCertificates, serveHttps, serveSsh } from '../../support/git-servers.js';
import { createPgpHome, createSshKey, signHead } from '../../support/git-signers.js';
import { createRepo } from '../../support/git.js';

const { signal } = new AbortController();

describe('a private repository', () => {
  const programs = usePrograms(
    'openssl',
    'ssh',
    'ssh-keygen',
    'sshd',
    'gpg',
    'gpg-agent',
    'gpg-connect-agent',
  );
  let repo, cacheDir, git, commit;
  const remoteOf = (url, data?) => ({
    key: url,
    url,
    ref: { branch: 'main' },
    credentials: data && { name: 'git', data },
  });
  const resolve = (url, data?) => git.resolve(remoteOf(url, data), signal);
  async function assertReads(url, data) {
    const [file] = (await git.read(remoteOf(url, data), commit, '.', signal)).files;
    assert.equal(String(file.bytes), '1');
    await git.forget(url);
  }

  before(() => {
    repo = createRepo();
    commit = repo.commit({ 'a.yaml': '1' });
    cacheDir = mkdtempSync(join(tmpdir(), "poolwright's cache-"));
    git = createGitCache({ cacheDir, allowLocalGit: true });
  });
  afterEach('no key stays on the disk', () => {
    assert.deepEqual(
      readdirSync(cacheDir).filter((name) => !name.endsWith('.git')),
      [],
    );
  });
  after(() => {
    repo?.remove();
    if (cacheDir) rmSync(cacheDir, { recursive: true, force: true });
  });

  describe('over HTTPS', () => {
    let https;
    before(async () => (https = await serveHttps(repo)));
    after(() => https?.stop());

    it("is read with a token as the password, under the Secret's CA", async () => {
      https.admits = ({ headers }) => headers.authorization === `Basic ${btoa('bot:s3cr "$t')}`;
      await assertReads(https.url, {
        username: 'bot',
        password: 's3cr "$t\n',
        'ca.crt': https.ca,
        caFile: 'old',
      });
    });

    it('is read with a bearer token, which follows no redirect', async () => {
      https.admits = ({ headers }) => headers.authorization === 'Bearer s3cret';
      const secret = { bearerToken: 's3cret', caFile: https.ca };
      await assertReads(https.url, secret);
      https.requests.length = 0;
      https.intercept = (_request, response) =>
        response.writeHead(302, { Location: `${https.url}2/info/refs` }).end();
      await assert.rejects(resolve(https.url, secret), /302/);
      assert.equal(https.requests.length, 1);
      https.intercept = undefined;
    });

    it("takes the Secret's login where the URL has only a name, as Azure DevOps and Bitbucket give it", async () => {
      https.admits = ({ headers }) => headers.authorization === `Basic ${btoa('bot:s3cret')}`;
      const secret = { username: 'bot', password: 's3cret', 'ca.crt': https.ca };
      await assertReads(https.url.replace('//', '//acme@'), secret);
      await assert.rejects(resolve(https.url.replace('//', '//acme:other@'), secret), /two logins/);
    });

    it('is read with a client certificate', async () => {
      https.admits = ({ socket }) => socket.authorized;
      await assert.rejects(resolve(https.url, { 'ca.crt': https.ca }), { reason: 'FetchFailed' });
      assert.equal(
        await resolve(https.url, { 'ca.crt': https.ca, 'tls.crt': https.cert, 'tls.key': https.key }),
        commit,
      );
    });

    it('sends nothing to a server with an unknown certificate', async () => {
      https.requests.length = 0;
      for (const ca of [{}, { 'ca.crt': createCertificates().ca }])
        await assert.rejects(resolve(https.url, { bearerToken: 's3cret', ...ca }), /certificate/);
      assert.deepEqual(https.requests, []);
    });

    it('hides a token that the server echoes', async () => {
      https.intercept = ({ headers }, response) =>
        response.writeHead(403, { 'Content-Type': 'text/plain' }).end(`Expired: ${headers.authorization}`);
      await assert.rejects(resolve(https.url, { bearerToken: 's3cret', 'ca.crt': https.ca }), (error) => {
        assert.match(error.message, /Expired: Bearer \*\*\*/);
        return !inspect(error).includes('s3cret');
      });
      https.intercept = undefined;
    });
  });

  describe('over SSH', () => {
    let ssh, key, locked;
    before(async () => {
      [key, locked] = [createSshKey(), createSshKey('open sesame')];
      ssh = await serveSsh(repo, programs.sshd, key.publicKey + locked.publicKey);
    });
    afterEach(function () {
      if (this.currentTest?.state === 'failed') console.error(ssh.log);
    });
    after(() => ssh?.stop());

    it('is read with a key, also one that lost its last line break', () =>
      assertReads(ssh.url, { identity: key.identity.trim(), known_hosts: ssh.knownHosts() }));

    it('unlocks a key with its password, and fails without waiting on a wrong one', async () => {
      const secret = { identity: locked.identity, known_hosts: ssh.knownHosts() };
      assert.equal(await resolve(ssh.url, { ...secret, password: 'open sesame' }), commit);
      await assert.rejects(resolve(ssh.url, { ...secret, password: 'no' }), /Permission denied/);
    });

    it('refuses a host whose key is unknown or has changed', async () => {
      const refuses = (known_hosts, words) =>
        assert.rejects(resolve(ssh.url, { identity: key.identity, known_hosts }), words);
      await refuses(`other.example ${key.publicKey}`, /Host key verification failed/);
      await refuses(ssh.knownHosts(key.publicKey), /HOST IDENTIFICATION HAS CHANGED/);
    });
  });

  it('says what is wrong with a Secret', async () => {
    const store = () => Promise.resolve('');
    const secrets = [
      ['https://h/r', { token: 'x' }, /nothing for HTTPS/],
      ['https://h/r', { password: 'x' }, /only one of username and password/],
      ['https://h/r', { username: 'u', password: 'x', bearerToken: 'y' }, /two logins/],
      ['https://h/r', { bearerToken: 'x\nHost: y' }, /control character in bearerToken/],
      ['https://h/r', { 'ca.crt': 'LS0t' }, /no PEM text in ca.crt/],
      ['https://h/r', { githubAppID: '1' }, /both githubAppID and githubAppPrivateKey/],
      ['http://h/r', { bearerToken: 'x' }, /HTTPS and SSH only/],
      ['git@h:r', { identity: 'x' }, /both identity and known_hosts/],
      ['ssh://h/r', { identity: 'ssh-ed25519 AAAA', known_hosts: 'h' }, /no private key/],
    ];
    for (const [url, data, message] of secrets)
      await assert.rejects(accessTo({ url }, { name: 'git', data }, store), {
        reason: 'InvalidSecret',
        message,
      });
  });

  describe('with signed commits', () => {
    const distrust = (id, data) => git.distrust(remoteOf(repo.url), id, { name: 'signers', data }, signal);
    const forge = (text) => `${text}And more.\n`;
    let pgp;
    before(() => (pgp = createPgpHome(programs['gpg-agent'])));

    it('finds the signature in a repository that uses SHA-256', async () => {
      const [other, key] = [createRepo('sha256'), createSshKey()];
      try {
        other.commit({ 'a.yaml': '1' });
        const signers = { name: 'signers', data: { 'a.sshpub': key.publicKey } };
        assert.equal(
          await git.distrust(remoteOf(other.url), signHead(other, key), signers, signal),
          undefined,
        );
      } finally {
        other.remove();
      }
    });
    after(() => pgp?.remove());

    it('accepts a known SSH key, and refuses no signature, an unknown key and an altered commit', async () => {
      const [known, other] = [createSshKey(), createSshKey()];
      const keys = { 'team.sshpub': `# Platform\n${createSshKey().publicKey}${known.publicKey}` };
      assert.match(await distrust(commit, keys), /it is not signed; push a commit .* Secret signers/);
      assert.equal(await distrust(signHead(repo, known), keys), undefined);
      assert.match(await distrust(signHead(repo, other), keys), /unknown key SHA256:/);
      assert.match(await distrust(signHead(repo, known, forge), keys), /does not match/);
    });

    it('accepts a known PGP key, and refuses an unknown or expired key and an altered commit', async () => {
      const [known, old] = [pgp.createKey('known'), pgp.createKey('old', '20200101T000000')];
      const keys = { 'a.asc': old.publicKey, 'b.asc': known.publicKey };
      const signed = signHead(repo, known);
      assert.equal(await distrust(signed, keys), undefined);
      assert.match(await distrust(signed, { 'a.asc': old.publicKey }), /unknown key [\dA-F]{16}/);
      await assert.rejects(distrust(signed, { 'a.asc': 'rubbish' }), /no PGP public key in a.asc/);
      assert.match(await distrust(signHead(repo, old), keys), /has expired/);
      assert.match(await distrust(signHead(repo, known, forge), keys), /does not match/);
    });

    it('trusts nothing when the Secret has no usable key', async () => {
      await assert.rejects(distrust(commit, { 'key.pub': 'x' }), /has no public keys/);
      await assert.rejects(distrust(commit, { 'a.sshpub': 'x' }), /no SSH public key in a.sshpub/);
    });
  });
});

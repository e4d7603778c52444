// Against a stub that holds each request to GitHub's documented rules, and a real Git server that takes only its live tokens.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomBytes, verify } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { createGitCache } from '../../../gitops/index.js';
import { usePrograms } from '../../support/git-programs.js';
import { serveHttps } from '../../support/git-servers.js';
import { createCachedRepo } from './cache.js';

const { signal } = new AbortController();
const minute = 60_000;
const newKey = () => generateKeyPairSync('rsa', { modulusLength: 2048 });
/** GitHub hands out PKCS#1. */
const pemOf = ({ privateKey }) => privateKey.export({ type: 'pkcs1', format: 'pem' });

describe('a GitHub App', () => {
  usePrograms('openssl');
  const key = newKey();
  let fixture, https, git, commit, now, drift, tokens, outage;

  function faultOfJwt({ authorization = '' }) {
    const [header, payload, signature] = /^Bearer (.*)/.exec(authorization)?.[1].split('.') ?? [];
    const [{ alg }, { iss, iat, exp }] = [header, payload].map((it) =>
      JSON.parse(String(Buffer.from(it, 'base64url'))),
    );
    const isSigned = verify(
      'sha256',
      Buffer.from(`${header}.${payload}`),
      key.publicKey,
      Buffer.from(signature, 'base64url'),
    );
    if (alg !== 'RS256' || String(iss) !== '42' || !isSigned) return 'The JWT is not from this App';
    if (!Number.isInteger(iat) || iat * 1000 > now) return 'The JWT is issued in the future';
    if (!Number.isInteger(exp) || exp * 1000 <= now || exp * 1000 > now + 10 * minute)
      return 'The JWT has a wrong expiry';
  }
  async function api(request) {
    const { method, url, headers } = request;
    if (outage) return [503, { message: `Down for ${headers.authorization}` }];
    if (!headers['user-agent']) return [403, { message: 'No User-Agent' }];
    const fault = faultOfJwt(headers);
    if (fault) return [401, { message: fault }];
    if (method === 'GET' && /^\/api\/v3\/(orgs\/acme|users\/solo)\/installation$/.test(url))
      return [200, { id: 7 }];
    if (method !== 'POST' || url !== '/api/v3/app/installations/7/access_tokens')
      return [404, { message: 'Not Found' }];
    const token = {
      token: `ghs_42_${randomBytes(60).toString('base64url')}`,
      ...(await json(request)),
      ends: now + 60 * minute,
    };
    tokens.push(token);
    return [201, { token: token.token, expires_at: new Date(token.ends).toISOString().replace('.000', '') }];
  }
  const remoteOf = (changes = {}) => {
    const data = {
      githubAppID: '42\n',
      githubAppInstallationID: '7',
      githubAppPrivateKey: pemOf(key),
      githubAppBaseURL: https.url.replace('pools', 'api/v3/'),
      'ca.crt': https.ca,
      ...changes,
    };
    const given = Object.entries(data).filter(([, value]) => value !== undefined);
    return {
      ...fixture.remote,
      url: https.url,
      credentials: { name: 'app', data: Object.fromEntries(given) },
    };
  };
  const resolve = (changes?) => git.resolve(remoteOf(changes), signal);

  beforeEach(async () => {
    [now, drift, tokens, outage] = [Date.UTC(2026, 0), 0, [], false];
    fixture = createCachedRepo();
    fixture.repo.allowFilters();
    commit = fixture.repo.commit({ 'a.yaml': '1' });
    git = createGitCache({ cacheDir: fixture.cacheDir, now: () => now + drift });
    https = await serveHttps(fixture.repo);
    https.admits = ({ headers }) =>
      tokens.some(
        ({ token, ends }) =>
          now < ends && headers.authorization === `Basic ${btoa(`x-access-token:${token}`)}`,
      );
    https.intercept = (request, response) =>
      request.url.startsWith('/api/') &&
      api(request).then(([status, body]) => response.writeHead(status).end(JSON.stringify(body)));
  });
  afterEach(() => {
    https.stop();
    fixture.remove();
  });

  it('fetches with one token that may only read, and renews it before it expires', async () => {
    assert.equal(await resolve(), commit);
    assert.equal(String((await git.read(remoteOf(), commit, '.', signal)).files[0].bytes), '1');
    assert.deepEqual(
      tokens.map(({ permissions }) => permissions),
      [{ contents: 'read' }],
    );
    for (let step = 0; step < 9; step++) {
      now += 13 * minute;
      assert.equal(await resolve(), commit);
    }
    assert.equal(tokens.length, 3);
  });

  it('finds its installation by an organisation or a user', async () => {
    for (const owner of ['acme', 'solo'])
      assert.equal(
        await resolve({ githubAppInstallationID: undefined, githubAppInstallationOwner: owner }),
        commit,
      );
    assert.equal(tokens.length, 2);
  });

  it('allows for a clock that is most of a minute off, and names the clock when it is more', async () => {
    drift = 5 * minute;
    await assert.rejects(resolve(), { reason: 'InvalidSecret', message: /issued in the future.*clock/ });
    for (drift of [50_000, -50_000]) assert.equal(await resolve({ drift: String(drift) }), commit);
  });

  it('replaces a token that was revoked', async () => {
    await resolve();
    tokens[0].ends = 0;
    await assert.rejects(resolve(), { reason: 'FetchFailed' });
    assert.equal(await resolve(), commit);
  });

  it('takes an outage for one, shows no JWT, and reads its cache meanwhile', async () => {
    await git.read(remoteOf(), commit, '.', signal);
    [now, outage] = [now + 60 * minute, true];
    await assert.rejects(resolve(), (error) => {
      assert.deepEqual(
        [error.reason, /503.*Down for Bearer \*\*\*/.test(error.message)],
        ['FetchFailed', true],
      );
      return !inspect(error).includes('eyJ');
    });
    assert.equal((await git.read(remoteOf(), commit, '.', signal)).files.length, 1);
  });

  it('sends nothing to an API with an unknown certificate', async () => {
    await assert.rejects(resolve({ 'ca.crt': undefined }), /certificate/);
    assert.deepEqual(https.requests, []);
  });

  it('says what is wrong with its Secret', async () => {
    for (const [changes, message] of [
      [{ githubAppPrivateKey: pemOf(newKey()) }, /refused.*401.*not from this App/],
      [{ githubAppPrivateKey: 'LS0t' }, /no RSA private key/],
      [{ githubAppInstallationID: '8' }, /installation that .* does not know/],
      [{ githubAppInstallationID: '../7' }, /no number/],
      [{ githubAppInstallationID: undefined, githubAppInstallationOwner: 'other' }, /does not know/],
      [{ githubAppInstallationID: undefined }, /exactly one/],
      [{ githubAppInstallationOwner: 'acme' }, /exactly one/],
      [{ githubAppBaseURL: https.url.replace('https', 'http') }, /no plain HTTPS address/],
      [{ username: 'a', password: 'b' }, /two logins/],
    ])
      await assert.rejects(resolve(changes), { reason: 'InvalidSecret', message });
    assert.deepEqual(tokens, []);
  });
});

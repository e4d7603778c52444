import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { GitSource, NodePool, NodeTemplate } from '../../crds/index.js';
import { addGitSync, createGitCache, syncRequestAnnotation } from '../../gitops/index.js';
import {
  connect,
  CustomResourceDefinition,
  defineKind,
  Lease,
  Namespace,
  Operator,
  Secret,
} from '../../operator/sdk/index.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { usePrograms } from '../support/git-programs.js';
import { serveHttps } from '../support/git-servers.js';
import { createSshKey, signHead } from '../support/git-signers.js';
import { createRepo } from '../support/git.js';

const head = (kind, name) => `apiVersion: poolwright.dev/v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n`;
const template = (size) =>
  `${head('NodeTemplate', 'default')}spec:\n  disks: [{device: /dev/xvda, size: ${size}}]\n`;
const pool = (name, more = '') => `${head('NodePool', name)}spec:\n  templateRef: {name: default}\n${more}`;
const general = pool('general', '  limits: {cpu: 0.5}\n');

// One story: each test starts from the cluster that the one before it left.
describe('the Git sync', () => {
  // Declared first, so that the operator stops before its cluster does.
  after(() => stop?.());
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  const quiet = { debug() {}, info() {}, warn() {}, error() {}, child: () => quiet };
  const calls = [];
  let client, operator, repo, cacheDir, stop, first, good;
  const started = Date.now();
  let requests = 0;

  async function start() {
    const connection = await connect({ kubeconfig: plane().kubeconfig });
    operator = new Operator({ name: 'poolwright', client: connection, log: quiet });
    const real = createGitCache({ cacheDir, allowLocalGit: true });
    const counted =
      (name) =>
      (...args) => (calls.push(name), real[name](...args));
    addGitSync(operator, { cacheDir, git: { ...real, resolve: counted('resolve'), read: counted('read') } });
    connection.onWrite(
      (kind, object) => kind.kind !== 'Event' && calls.push(`${kind.kind} ${object.metadata.name}`),
    );
    const abort = new AbortController();
    const running = operator.run(abort.signal);
    stop = async () => {
      abort.abort();
      await running;
      connection.close();
    };
    await operator.ready;
  }

  /** Asks for a sync, and gives the status once the source reports that reason. */
  async function sync(reason, spec = {}, name = 'pools') {
    const request = String(++requests);
    await client.patch(GitSource, name, {
      metadata: { annotations: { [syncRequestAnnotation]: request } },
      spec,
    });
    return until(async () => {
      const { status } = await client.get(GitSource, name);
      const ready = status.conditions.find(({ type }) => type === 'Ready');
      assert.deepEqual([status.lastHandledSyncRequest, ready.reason], [request, reason], ready.message);
      const states = status.conditions.filter((it) => it.status === 'True').map(({ type }) => type);
      return { ...status, message: ready.message, states };
    });
  }
  const until = (check) => eventually(check, { interval: 25, timeout: 20_000 });
  const commitOf = async (kind, name) =>
    (await client.get(kind, name)).metadata.annotations['poolwright.dev/commit'];
  const size = async () => (await client.get(NodeTemplate, 'default')).spec.disks[0].size;
  const poolNames = async () => (await client.list(NodePool)).map(({ metadata }) => metadata.name);
  async function assertHandEditIsUndone() {
    await client.patch(NodePool, 'general', { spec: { limits: { cpu: 9, memory: '1Gi' }, weight: 5 } });
    const spec = { templateRef: { name: 'default' }, limits: { cpu: '0.5' } };
    await until(async () => assert.deepEqual((await client.get(NodePool, 'general')).spec, spec));
  }

  before(async () => {
    client = await connect({ kubeconfig: plane().kubeconfig });
    for (const kind of [GitSource, NodePool, NodeTemplate])
      await client.create(CustomResourceDefinition, kind.crd());
    for (const kind of [GitSource, NodePool, NodeTemplate]) await until(() => client.list(kind));
    repo = createRepo();
    cacheDir = mkdtempSync(join(tmpdir(), 'poolwright-cache-'));
    await start();
  });
  after(() => {
    client?.close();
    repo?.remove();
    if (cacheDir) rmSync(cacheDir, { recursive: true, force: true });
  });

  it("applies a commit with the manual's GitSource, and reports it", async () => {
    first = repo.commit({ 'clusters/prod/a.yaml': general, 'clusters/prod/t.yaml': template('20Gi') });
    const source = parse(/```yaml\n(.*?)```/s.exec(readFileSync('docs/gitops.md', 'utf8'))[1]);
    await client.create(GitSource, { ...source, spec: { ...source.spec, url: repo.url, interval: '1h' } });
    const status = await sync('Synced');
    assert.deepEqual(
      [status.lastAppliedCommit, status.states, status.inventory.length],
      [first, ['Ready'], 2],
    );
    assert.deepEqual(
      calls.filter((call) => call.startsWith('Node')),
      ['NodeTemplate default', 'NodePool general'],
    );
  });

  it('costs one call and no write for each interval while the remote is unchanged', async () => {
    await sync('Synced', { interval: '1s' });
    calls.length = 0;
    await until(() => calls.includes('resolve'));
    calls.length = 0;
    await until(() => calls.length >= 2);
    assert.deepEqual(new Set(calls), new Set(['resolve']));
    await sync('Synced', { interval: '1h' });
  });

  it('touches only the objects that a commit changes (kustomize-controller#403)', async () => {
    const before = await client.get(NodePool, 'general');
    good = repo.commit({
      'clusters/prod/t.yaml': template('30Gi'),
      'clusters/prod/a.yaml': `# a\n${general}`,
    });
    await sync('Synced');
    assert.deepEqual([await size(), await commitOf(NodeTemplate, 'default')], ['30Gi', good]);
    assert.deepEqual(await client.get(NodePool, 'general'), before);
  });

  it('undoes hand edits and deletions, but not annotations or while suspended', async () => {
    await client.patch(NodePool, 'general', {
      metadata: { annotations: { 'poolwright.dev/paused': 'true' } },
    });
    await assertHandEditIsUndone();
    const { annotations } = (await client.get(NodePool, 'general')).metadata;
    assert.deepEqual(
      [annotations['poolwright.dev/paused'], annotations['poolwright.dev/commit']],
      ['true', first],
    );

    await sync('Suspended', { suspend: true });
    await client.delete(NodePool, 'general');
    await sync('Suspended');
    assert.deepEqual(await poolNames(), []);
    await sync('Synced', { suspend: false });
    assert.deepEqual(await poolNames(), ['general']);
  });

  it('applies no part of a bad commit, and enforces the last good one, also after a restart', async () => {
    repo.commit({
      'clusters/prod/t.yaml': template('40Gi'),
      'clusters/prod/a.yaml': `${general}  wieght: 1\n`,
    });
    const status = await sync('InvalidManifests');
    assert.match(
      status.message,
      /clusters\/prod\/a.yaml:8:3: unknown field spec.wieght; did you mean "weight"/,
    );
    assert.deepEqual([status.lastAppliedCommit, status.states, await size()], [good, ['Stalled'], '30Gi']);
    await stop();
    rmSync(cacheDir, { recursive: true });
    await start();
    await assertHandEditIsUndone();
  });

  it('applies no part of a commit that only the API server refuses', async () => {
    const huge = general.replace('spec:', `  annotations: {note: ${'x'.repeat(300_000)}}\nspec:`);
    repo.commit({ 'clusters/prod/a.yaml': huge });
    assert.match((await sync('Rejected')).message, /a.yaml:1:1: the API server refused NodePool general/);
    assert.equal(await size(), '30Gi');
  });

  it('loses nothing to a missing template, an empty commit or a wrong path, and names the override (argo-cd#10987)', async () => {
    repo.commit({ 'clusters/prod/a.yaml': general, 'clusters/prod/t.yaml': null });
    assert.match((await sync('TemplateMissing')).message, /a.yaml:6:17: .*NodeTemplate "default"/);
    repo.commit({ 'clusters/prod/a.yaml': '# soon\n' });
    assert.match((await sync('NoManifests')).message, /allowEmpty/);
    await sync('PathNotFound', { path: 'clusters/prdo', allowEmpty: true });
    await sync('NoManifests', { path: 'clusters/prod', allowEmpty: null });
    assert.deepEqual([await poolNames(), await size()], [['general'], '30Gi']);
  });

  it('goes on enforcing while the remote is unreachable, and exports when it last answered (source-controller#565)', async () => {
    const fetchedAt = async () => {
      const metric = operator.metrics.getSingleMetric('poolwright_git_last_fetch_timestamp_seconds');
      return (await metric.get()).values.find(({ labels }) => labels.source === 'pools').value;
    };
    const before = await fetchedAt();
    assert.ok(before > started / 1000 && before <= Date.now() / 1000);
    renameSync(repo.dir, `${repo.dir}-away`);
    try {
      const status = await sync('FetchFailed');
      assert.deepEqual([status.lastAppliedCommit, status.states], [good, ['Reconciling']]);
      assert.match(status.message, /does not appear to be a git repository/);
      await assertHandEditIsUndone();
      assert.equal(await fetchedAt(), before);
    } finally {
      renameSync(`${repo.dir}-away`, repo.dir);
    }
  });

  it('removes what leaves Git, and keeps an entry until its object is gone', async () => {
    const labelled = pool('batch').replace('spec:', '  labels: {team: a}\nspec:');
    repo.commit({
      'clusters/prod/a.yaml': general,
      'clusters/prod/b.yaml': labelled,
      'clusters/prod/t.yaml': template('30Gi'),
    });
    await sync('Synced');
    repo.commit({ 'clusters/prod/b.yaml': pool('batch') });
    await sync('Synced');
    const batch = await client.patch(NodePool, 'batch', { metadata: { finalizers: ['example.com/drain'] } });
    assert.equal(batch.metadata.labels, undefined);

    const commit = repo.commit({ 'clusters/prod/b.yaml': null });
    const status = await sync('WaitingForDeletion');
    assert.deepEqual([status.lastAppliedCommit, status.inventory.length], [commit, 3]);
    await client.patch(NodePool, 'batch', { metadata: { finalizers: null } });
    assert.deepEqual([(await sync('Synced')).inventory.length, await poolNames()], [2, ['general']]);
  });

  it('does not prune a copy that carries the marks of a synced object (kustomize-controller#315)', async () => {
    const { metadata, spec } = await client.get(NodePool, 'general');
    await client.create(NodePool, { metadata: { name: 'copy', annotations: metadata.annotations }, spec });
    await sync('Synced');
    assert.deepEqual(await poolNames(), ['copy', 'general']);
    await client.delete(NodePool, 'copy');
  });

  it('remembers a deletion that was refused, and tries it again (kustomize-controller#1664)', async () => {
    const admission = (kind, plural) =>
      defineKind({ group: 'admissionregistration.k8s.io', version: 'v1', kind, plural, namespaced: false });
    const Policy = admission('ValidatingAdmissionPolicy', 'validatingadmissionpolicies');
    const Binding = admission('ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings');
    const metadata = { name: 'keep' };
    const rule = {
      apiGroups: ['poolwright.dev'],
      apiVersions: ['v1'],
      resources: ['nodepools'],
      operations: ['DELETE'],
    };
    const validations = [{ expression: 'false', message: 'Not today' }];
    await client.create(Policy, {
      metadata,
      spec: { matchConstraints: { resourceRules: [rule] }, validations },
    });
    await client.create(Binding, { metadata, spec: { policyName: 'keep', validationActions: ['Deny'] } });
    repo.commit({ 'clusters/prod/b.yaml': pool('batch') });
    await sync('Synced');
    const tryDelete = () =>
      client.request({
        method: 'DELETE',
        path: '/apis/poolwright.dev/v1/nodepools/general',
        query: { dryRun: 'All' },
      });
    await until(() => assert.rejects(tryDelete(), /Not today/));

    repo.commit({ 'clusters/prod/b.yaml': null });
    const status = await sync('WaitingForDeletion');
    assert.match(status.message, /NodePool batch.*Not today/s);
    assert.equal(status.inventory.length, 3);
    await client.delete(Binding, 'keep');
    await until(tryDelete);
    assert.deepEqual([(await sync('Synced')).inventory.length, await poolNames()], [2, ['general']]);
  });

  it('applies a fix at once, though the commit before it never became healthy (kustomize-controller#701)', async () => {
    repo.commit({ 'clusters/prod/t.yaml': template('1Gi') });
    await sync('Synced');
    const stalled = { type: 'Stalled', status: 'True', reason: 'CanaryFailed', message: '' };
    await client.patchStatus(NodePool, 'general', {
      conditions: [{ ...stalled, lastTransitionTime: '2026-01-01T00:00:00Z' }],
    });
    repo.commit({ 'clusters/prod/t.yaml': template('30Gi') });
    await sync('Synced');
    assert.equal(await size(), '30Gi');
  });

  it('writes nothing when it starts afresh, and stores no default for an upgrade to change (karpenter#957)', async () => {
    await stop();
    calls.length = 0;
    await start();
    await sync('Synced');
    assert.deepEqual(
      calls.filter((call) => call.startsWith('Node')),
      [],
    );
    assert.deepEqual((await client.get(NodeTemplate, 'default')).spec, parse(template('30Gi')).spec);
  });

  it("refuses another source's objects, and adopts them once that source is deleted", async () => {
    const { uid } = (await client.get(NodePool, 'general')).metadata;
    await client.create(GitSource, { metadata: { name: 'next' }, spec: { url: repo.url } });
    assert.match((await sync('OwnedByAnother', {}, 'next')).message, /belongs to the GitSource pools/);
    await client.delete(GitSource, 'pools');
    await sync('Synced', {}, 'next');
    assert.equal((await client.get(NodePool, 'general')).metadata.uid, uid);
  });

  it('prunes everything when that is allowed', async () => {
    repo.commit({ clusters: null });
    assert.deepEqual((await sync('Synced', { allowEmpty: true }, 'next')).inventory, []);
    assert.deepEqual([await poolNames(), await client.list(NodeTemplate)], [[], []]);
  });

  describe('with a private, signed and patched repository', () => {
    usePrograms('openssl', 'ssh-keygen');
    const patches = (value) => [
      { target: { kind: 'NodePool', name: 'general' }, patch: [{ op: 'add', path: '/spec/weight', value }] },
    ];
    const weight = async () => (await client.get(NodePool, 'general')).spec.weight;
    const secret = (name, stringData, namespace = 'poolwright') =>
      client.apply(Secret, { metadata: { name, namespace }, stringData });
    const annotation = async () =>
      (await client.get(GitSource, 'next')).metadata.annotations[syncRequestAnnotation];
    async function assertWeightIsHeld(value) {
      await client.patch(NodePool, 'general', { spec: { weight: 99 } });
      await until(async () => assert.equal(await weight(), value));
    }
    let https, signer;
    before(async () => {
      await client.create(Namespace, { metadata: { name: 'poolwright' } });
      https = await serveHttps(repo);
      https.admits = ({ headers }) => headers.authorization === 'Bearer s3cret';
      signer = createSshKey();
    });
    after(() => https?.stop());

    it("waits for its Secret, and reads it from the operator's namespace alone", async () => {
      repo.commit({ 'a.yaml': general, 't.yaml': template('20Gi') });
      const data = { bearerToken: 's3cret\r\n', 'ca.crt': `\uFEFF${https.ca.replaceAll('\n', '\r\n')}` };
      await secret('git', data, 'default');
      const status = await sync('SecretNotFound', { url: https.url, secretRef: { name: 'git' } }, 'next');
      assert.deepEqual(status.states, ['Reconciling']);
      await secret('git', data);
      await sync('Synced', {}, 'next');
      const secrets = (rules) =>
        rules.filter(({ resources }) => resources.includes('secrets')).flatMap(({ verbs }) => verbs);
      const { cluster, namespaces } = operator.rbac();
      assert.deepEqual([secrets(cluster), secrets(namespaces.poolwright)], [[], ['get']]);
    });

    it('applies patches, and holds the last good ones while newer ones fail', async () => {
      await sync('Synced', { patches: patches(7) }, 'next');
      assert.equal(await weight(), 7);
      const { message } = await sync('PatchFailed', { patches: patches('heavy') }, 'next');
      assert.match(message, /a.yaml:\d+:\d+: after spec.patches\[0\], in NodePool general: spec.weight/);
      await assertWeightIsHeld(7);
      await sync('Synced', { patches: patches(7) }, 'next');
    });

    it('applies only signed commits, and stops enforcing one whose key is withdrawn', async () => {
      await secret('signers', { 'a.sshpub': signer.publicKey });
      const verify = { secretRef: { name: 'signers' } };
      assert.match((await sync('Unverified', { verify }, 'next')).message, /not signed.*left as they are/s);
      const signed = signHead(repo, signer);
      await sync('Synced', {}, 'next');
      repo.commit({ 't.yaml': template('50Gi') });
      const status = await sync('Unverified', {}, 'next');
      assert.deepEqual(
        [status.lastAppliedCommit, status.states, await size()],
        [signed, ['Stalled'], '20Gi'],
      );
      await assertWeightIsHeld(7);
      await secret('signers', { 'a.sshpub': createSshKey().publicKey });
      assert.match((await sync('Unverified', {}, 'next')).message, /left as they are/);
      await sync('Synced', { verify: null }, 'next');
      assert.equal(await size(), '50Gi');
    });

    describe('and a webhook on a standby replica', () => {
      const body = '{"ref": "refs/heads/main"}';
      const github = (token, event = 'push') => ({
        'X-GitHub-Event': event,
        'X-Hub-Signature-256': `sha256=${createHmac('sha256', token).update(body).digest('hex')}`,
      });
      const gitlab = (token) => ({ 'X-Gitlab-Event': 'Push Hook', 'X-Gitlab-Token': token });
      const bitbucket = (token) => ({
        'X-Event-Key': 'repo:push',
        'X-Hub-Signature': github(token)['X-Hub-Signature-256'],
      });
      const stopping = new AbortController();
      let port, standby, running;
      async function post(headers, { path = '/hook/next', ...init } = {}) {
        const response = await fetch(`http://127.0.0.1:${port}${path}`, {
          method: 'POST',
          headers,
          body,
          duplex: 'half',
          ...init,
        });
        await response.text();
        return response.status;
      }

      before(async () => {
        await client.create(Lease, {
          metadata: { name: 'poolwright', namespace: 'poolwright' },
          spec: { holderIdentity: 'another', leaseDurationSeconds: 3600 },
        });
        const log = { ...quiet, info: (fields) => (port ??= fields.port) };
        standby = new Operator({
          name: 'poolwright',
          client,
          log,
          leaderElection: { namespace: 'poolwright' },
        });
        addGitSync(standby, { cacheDir: join(cacheDir, 'standby'), webhook: { host: '127.0.0.1', port: 0 } });
        running = standby.run(stopping.signal);
        await until(() => port !== undefined);
        await secret('hook', { token: 'sesame\n' });
      });
      after(() => (stopping.abort(), running));

      it('asks for nothing unless a push comes with the right proof and a bounded body', async () => {
        assert.equal(await post(github('sesame')), 401);
        await sync('Synced', { webhook: { secretRef: { name: 'hook' } } }, 'next');
        const before = await annotation();
        const huge = Buffer.alloc(3 * 1024 * 1024 + 1);
        for (const headers of [
          {},
          github('wrong'),
          github(''),
          gitlab('wrong'),
          gitlab(''),
          bitbucket('wrong'),
        ])
          assert.equal(await post(headers), 401);
        assert.equal(await post(github('sesame'), { body: `${body} ` }), 401);
        assert.equal(await post(gitlab('sesame'), { path: '/hook/other' }), 401);
        assert.equal(await post(gitlab('sesame'), { path: '/hook/next%2Fstatus' }), 404);
        assert.equal(await post(gitlab('sesame'), { method: 'PUT' }), 405);
        assert.equal(await post(gitlab('sesame'), { body: huge }), 413);
        assert.equal(await post(gitlab('sesame'), { body: new Blob([huge]).stream() }), 413);
        assert.equal(await post(github('sesame', 'ping')), 200);
        assert.equal(await annotation(), before);
      });

      it("has the leader sync after GitHub's, GitLab's or Bitbucket's push", async () => {
        for (const [headers, wanted] of [
          [github('sesame'), '60Gi'],
          [gitlab('sesame'), '70Gi'],
          [bitbucket('sesame'), '80Gi'],
        ]) {
          repo.commit({ 't.yaml': template(wanted) });
          assert.equal(await post(headers), 202);
          await until(async () => assert.equal(await size(), wanted));
        }
        assert.equal(standby.leading, false);
      });

      it('answers each of 100 deliveries at once, and resets no connection', async () => {
        const statuses = await Promise.all(Array.from({ length: 100 }, () => post(github('sesame'))));
        assert.deepEqual([...new Set(statuses)].sort(), [202, 429]);
      });

      it("takes GitLab's signing token", async () => {
        const key = Buffer.alloc(32, 7);
        const signed = (secret, id = 'one') => ({
          'X-Gitlab-Event': 'Push Hook',
          'webhook-id': 'one',
          'webhook-timestamp': '1700000000',
          'webhook-signature': `v1,b2xk v1,${createHmac('sha256', secret).update(`${id}.1700000000.${body}`).digest('base64')}`,
        });
        assert.equal(await post(signed(Buffer.from('sesame', 'base64'))), 401);
        await secret('signing', { token: `whsec_${key.toString('base64')}` });
        await sync('Synced', { webhook: { secretRef: { name: 'signing' } } }, 'next');
        assert.deepEqual(
          [await post(signed(key)), await post(signed(key, 'two')), await post(signed('x'))],
          [202, 401, 401],
        );
      });
    });

    describe('that is deleted while the operator is down', () => {
      it('leaves no cache', async () => {
        const caches = () => readdirSync(cacheDir).filter((name) => name.endsWith('.git'));
        await stop();
        assert.equal(caches().length, 1);
        await client.delete(GitSource, 'next');
        await start();
        await until(() => caches().length === 0);
      });
    });
  });
});

// `poolwright/gitops` for another operator's kinds and for built-in ones, under the access that it declares.
import assert from 'node:assert/strict';
import { addGitSync, defineGitSource } from 'poolwright/gitops';
import { ConfigMap, Deployment, Namespace, Secret } from 'poolwright/sdk';
import { startCluster } from 'poolwright/testing';
import { CronJob, cronJobVersions } from '../../examples/cronjob/resource.js';
import { Site } from '../../examples/operator/site.js';
import { GitSource as SiteSource, syncSites } from '../../examples/operator/sync.js';
import { eventually } from '../support/control-plane.js';
import { usePrograms } from '../support/git-programs.js';
import { serveHttp } from '../support/git-servers.js';
import { createRepo } from '../support/git.js';

const AppSource = defineGitSource({
  group: 'apps.example.org',
  kinds: [Namespace, ConfigMap, Secret, Deployment, Site],
});
const JobSource = defineGitSource({ group: 'batch.example.com', kinds: [cronJobVersions] });
const quiet = { debug() {}, info() {}, warn() {}, error() {}, child: () => quiet };
const head = (apiVersion, kind, name, namespace = 'default') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: ${name}\n  namespace: ${namespace}\n`;
const site = (name, namespace, spec = 'body: Hello') =>
  `${head('example.com/v1', 'Site', name, namespace)}spec:\n  ${spec}\n`;
const map = (name, namespace, data = '{ a: "1" }') =>
  `${head('v1', 'ConfigMap', name, namespace)}data: ${data}\n`;
const web = (more = '') => `${head('apps/v1', 'Deployment', 'web', 'shop')}spec:
  ${more}
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: web, image: nginx, resources: { requests: { cpu: 0.5 } } }] }
`;

describe("another operator's Git sync", () => {
  usePrograms('kustomize');
  let cluster, client, repo, server, operator, kind;
  let serial = 0;
  before(async function () {
    this.timeout(15 * 60_000);
    cluster = await startCluster({ resources: [Site, SiteSource, AppSource, cronJobVersions, JobSource] });
    ({ client } = cluster);
  });
  after(() => cluster?.stop());
  beforeEach(async () => void (server = await serveHttp((repo = createRepo()))));
  afterEach(async () => {
    await operator.stop();
    await client.delete(kind, 'main');
    server.stop();
    repo.remove();
  });

  async function start(source, declare) {
    kind = source;
    operator = await cluster.run(declare, { log: quiet });
  }
  const startApps = () => start(AppSource, (it) => addGitSync(it, { source: AppSource }));
  /** Commits, asks for a sync, and gives the message once it has that reason. */
  async function sync(files, reason = 'Synced', spec = {}) {
    repo.commit(files);
    const annotations = { [`${kind.group}/sync-requested-at`]: String(++serial) };
    await client.apply(kind, { metadata: { name: 'main', annotations }, spec: { url: server.url, ...spec } });
    return eventually(async () => {
      const { status } = await client.get(kind, 'main');
      assert.deepEqual(
        [status.lastHandledSyncRequest, status.conditions?.[0].reason],
        [String(serial), reason],
        status.conditions?.[0].message,
      );
      return status.conditions[0].message;
    });
  }
  const sites = async () =>
    (await client.list(Site)).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);

  it("applies the example's Sites, checks them by file and line, repairs them and prunes them", async () => {
    await start(SiteSource, syncSites);
    await sync({
      'a.yaml': site('a', 'default'),
      'b.yaml': site('a', 'kube-public'),
      'other.yaml': map('other'),
    });
    assert.deepEqual(
      [await sites(), await client.get(ConfigMap, 'other', 'default')],
      [['default/a', 'kube-public/a'], undefined],
    );

    for (const [text, reason, message] of [
      [
        site('a', 'kube-public', 'bdy: Hello'),
        'InvalidManifests',
        /b\.yaml:7:3: unknown field spec\.bdy; did you mean "body"/,
      ],
      [
        site('a', 'kube-public').replace('Site', 'Sit'),
        'InvalidManifests',
        /b\.yaml:2:1: unknown kind "Sit"/,
      ],
      [
        site('a', 'kube-public').replace(/ +namespace.*\n/, ''),
        'InvalidManifests',
        /b\.yaml:3:1: .*metadata\.namespace/,
      ],
      [site('a', 'default'), 'InvalidManifests', /Site "default\/a" is already defined at a\.yaml/],
      ['', 'InvalidManifests', /b\.yaml: the file is empty, and Site kube-public\/a would be lost/],
      [
        site('a', 'absent'),
        'Rejected',
        /b\.yaml:1:1: the API server refused Site absent\/a: namespaces "absent" not found/,
      ],
    ])
      assert.match(await sync({ 'b.yaml': text }, reason), message);
    await client.patch(Site, { metadata: { name: 'a', namespace: 'default' } }, { spec: { body: 'Edited' } });
    await eventually(async () => assert.equal((await client.get(Site, 'a', 'default')).spec.body, 'Hello'));
    assert.equal((await sites()).length, 2);

    await sync({ 'b.yaml': null });
    assert.deepEqual(await sites(), ['default/a']);
  });

  it("leaves alone what another operator's source of the same name has applied", async () => {
    await startApps();
    assert.match(
      await sync({ 'a.yaml': site('a', 'default') }, 'OwnedByAnother'),
      /belongs to the GitSource main of example\.com/,
    );
  });

  it('applies built-in kinds with their namespace, and fights neither defaults nor other controllers', async () => {
    await startApps();
    await sync({
      'ns.yaml': 'apiVersion: v1\nkind: Namespace\nmetadata: { name: shop }',
      'web.yaml': web(),
      'map.yaml': map('a', 'shop', '{ a: "1", b: "2" }'),
    });
    await client.patch(
      Deployment,
      { metadata: { name: 'web', namespace: 'shop' } },
      { spec: { replicas: 7 } },
    );
    const { resourceVersion } = (await client.get(Deployment, 'web', 'shop')).metadata;
    await sync({ 'map.yaml': map('a', 'shop') });
    assert.deepEqual(
      [
        (await client.get(ConfigMap, 'a', 'shop')).data,
        (await client.get(Deployment, 'web', 'shop')).metadata.resourceVersion,
      ],
      [{ a: '1' }, resourceVersion],
    );

    assert.match(
      await sync({ 'web.yaml': web('replica: 2'), 'map.yaml': map('a', 'shop', '{}') }, 'Rejected'),
      /web\.yaml:1:1: the API server refused Deployment shop\/web: .*replica/,
    );
    assert.deepEqual((await client.get(ConfigMap, 'a', 'shop')).data, { a: '1' });
    const secret = `${head('v1', 'Secret', 'a', 'shop')}stringData: { password: 123456789 }\n`;
    assert.doesNotMatch(await sync({ 'web.yaml': web(), 'secret.yaml': secret }, 'Rejected'), /123456789/);

    await client.patch(
      Deployment,
      { metadata: { name: 'web', namespace: 'shop' } },
      { metadata: { annotations: { 'apps.example.org/prune': 'disabled' } } },
    );
    assert.match(
      await sync({ 'web.yaml': null, 'secret.yaml': null }),
      /Deployment shop\/web is kept.*kubectl delete deployments\.apps web --namespace shop/,
    );
  });

  it('prunes no Namespace that holds what Git declares or guards', async () => {
    await startApps();
    const guarded = map('b', 'kept').replace(
      'metadata:\n',
      'metadata:\n  annotations: { apps.example.org/prune: disabled }\n',
    );
    await client.create(Namespace, { metadata: { name: 'unused' } });
    await client.create(ConfigMap, { metadata: { name: 'kube-root-ca.crt', namespace: 'unused' } });
    const namespaces = ['kept', 'unused']
      .map((name) => `apiVersion: v1\nkind: Namespace\nmetadata: { name: ${name} }\n`)
      .join('---\n');
    await sync({
      'ns.yaml': namespaces,
      'a.yaml': map('a', 'kept'),
      'b.yaml': guarded,
      'c.yaml': map('stays'),
    });
    assert.match(
      await sync({ 'ns.yaml': null }, 'ReferenceMissing'),
      /a\.yaml:5:3: ConfigMap "kept\/a" refers to Namespace "kept"/,
    );
    assert.match(
      await sync({ 'a.yaml': null, 'b.yaml': null }, 'WaitingForDeletion'),
      /Namespace kept is kept, as ConfigMap kept\/b uses it/,
    );
    const isGoing = async (name) => 'deletionTimestamp' in (await client.get(Namespace, name)).metadata;
    assert.deepEqual([await isGoing('kept'), await isGoing('unused')], [false, true]);
  });

  it('prunes nothing whose kind or group was mistyped in place', async () => {
    await startApps();
    const service = `---\n${head('v1', 'Service', 'typo')}`;
    await sync({ 'a.yaml': site('typo') + service, 'b.yaml': map('typo') });
    for (const text of [
      site('typo').replace('Site', 'Website'),
      site('typo').replace('example.com', 'sites.io'),
    ])
      assert.match(
        await sync({ 'a.yaml': text + service }, 'InvalidManifests'),
        /a\.yaml:1:1: .*Site default\/typo would be lost/,
      );
    await sync({ 'a.yaml': service });
    assert.equal(await client.get(Site, 'typo', 'default'), undefined);
  });

  it("drops a Secret's removed key, and shows none of its values", async () => {
    await startApps();
    const secret = (body) => ({ 's.yaml': `${head('v1', 'Secret', 'keys')}${body}\n` });
    const read = () => client.get(Secret, 'keys', 'default');
    await sync(secret('stringData: { a: one, old: revoked }'));
    await sync(secret('stringData: { a: one }'));
    const first = await read();
    await sync(secret('stringData: { a: two }'));
    const digest = ({ metadata }) => metadata.annotations['apps.example.org/content-digest'];
    assert.deepEqual(
      [first.data, (await read()).data, digest(await read())],
      [{ a: btoa('one') }, { a: btoa('two') }, digest(first)],
    );
    for (const [body, reason] of [
      ['data: { a: hunter2! }', 'Rejected'],
      ['stringData:\n  a: *hunter2', 'InvalidManifests'],
      ['stringData:\n  a: |hunter2', 'InvalidManifests'],
    ])
      assert.match(await sync(secret(body), reason), /^(?![^]*hunter2).*s\.yaml:\d+/);
  });

  it("leaves a controller's child to it", async () => {
    await startApps();
    const ownerReferences = [
      { apiVersion: 'example.com/v1', kind: 'Site', name: 'f', uid: '1', controller: true },
    ];
    await client.create(ConfigMap, { metadata: { name: 'child', namespace: 'default', ownerReferences } });
    assert.match(await sync({ 'a.yaml': map('child') }, 'OwnedByAnother'), /belongs to the Site f/);
  });

  it('takes a file in any version of a kind that has several', async () => {
    await start(JobSource, (it) => addGitSync(it, { source: JobSource }));
    const job = (version, schedule) =>
      `${head(`batch.example.com/${version}`, 'CronJob', version)}spec: { schedule: ${schedule}, jobTemplate: { spec: {} } }`;
    assert.match(
      await sync({ 'b.yaml': job('v2', '{ minut: "5" }') }, 'InvalidManifests'),
      /b\.yaml:6:.*did you mean "minute"/,
    );
    await sync({ 'a.yaml': job('v1', '"1 * * * *"'), 'b.yaml': job('v2', '{ minute: "5" }') });
    assert.deepEqual(
      (await client.list(CronJob)).map(({ spec }) => spec.schedule),
      ['1 * * * *', '5 * * * *'],
    );
  });

  it('renders an overlay, and patches it', async () => {
    await startApps();
    const files = {
      'base/kustomization.yaml': 'resources: [a.yaml]',
      'base/a.yaml': site('b', 'x'),
      'prod/kustomization.yaml': 'resources: [../base]\nnamespace: kube-public',
    };
    const patches = [{ target: { kind: 'Site' }, patch: [{ op: 'add', path: '/spec/replicas', value: 5 }] }];
    await sync(files, 'Synced', { path: 'prod', kustomize: {}, patches });
    assert.deepEqual((await client.get(Site, 'b', 'kube-public')).spec, { body: 'Hello', replicas: 5 });
  });
});

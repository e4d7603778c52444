// Several versions of a resource, and an operator's own certificates, on a real API server.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { connect as connectTls } from 'node:tls';
import { once } from 'node:events';
import { z } from 'zod';
import { freePort } from '../../operator/sandbox/ports.js';
import {
  Client,
  ConfigMap,
  connect,
  CustomResourceDefinition,
  defineOperator,
  defineResource,
  defineVersion,
  defineVersions,
  FlowSchema,
  Operator,
  ready,
  Secret,
  Service,
  ValidatingWebhookConfiguration,
} from '../../operator/sdk/index.js';
import * as sdk from '../../operator/sdk/index.js';
import { HttpTransport } from '../../operator/sdk/connect.js';
import { findCluster } from '../../operator/sdk/kubeconfig.js';
import { checkRoundTrip, startCluster, VirtualClock } from '../../operator/testing/index.js';
import { objectsIn } from '../support/chart.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { deployOperator } from '../support/deployed-operator.js';

const Disk = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Disk',
  plural: 'disks',
  scope: 'Namespaced',
  description: 'A disk.',
  spec: z.strictObject({ gib: z.int() }),
  status: z.object({ used: z.int() }),
});
const second = (changes = {}) =>
  defineVersion(Disk, {
    version: 'v2',
    spec: z.strictObject({ size: z.strictObject({ gib: z.int() }), tier: z.string().optional() }),
    deprecationWarning: 'v2 is a test',
    toHub({ size, tier }, { annotations }) {
      if (tier !== undefined) annotations['example.com/tier'] = tier;
      return { gib: size.gib };
    },
    fromHub({ gib }, { annotations }) {
      const tier = annotations['example.com/tier'];
      delete annotations['example.com/tier'];
      return { size: { gib }, tier };
    },
    status: {
      schema: z.object({ usedGib: z.int() }),
      toHub: ({ usedGib }) => ({ used: usedGib }),
      fromHub: ({ used }) => ({ usedGib: used }),
    },
    ...changes,
  });
const DiskV2 = second();
const quiet = { debug() {}, info() {}, warn() {}, error() {}, child: () => quiet };
const named = (name) => ({ metadata: { name, namespace: 'default' } });

describe('the round-trip check', () => {
  const check = (changes, options) =>
    checkRoundTrip(defineVersions({ hub: Disk, others: [second(changes)] }), options);

  it('passes conversions that lose nothing, and shows a small object for each that does not', async () => {
    await check();
    await assert.rejects(
      check({ toHub: ({ size }) => size }),
      /v2 to v1 and back changes the object[^]*tier: ''/,
    );
    await assert.rejects(
      check({ fromHub: ({ gib }) => ({ size: { gib: gib / 2 } }) }),
      /v1 to v2 gives an invalid spec: spec\.size\.gib/,
    );
    await assert.rejects(check({ fromHub: () => assert.fail('no') }), /throws: no/);
    await assert.rejects(
      check({ status: { schema: z.object({}), toHub: () => ({}), fromHub: () => ({}) } }),
      /changes the object[^]*used: 0/,
    );
  });

  it('finds an annotation that would bring a removed field back', () =>
    assert.rejects(
      check({
        fromHub: ({ gib }, { annotations }) => ({ size: { gib }, tier: annotations['example.com/tier'] }),
      }),
      /after an edit[^]*tier/,
    ));

  it('asks for examples where it can make up no valid spec', async () => {
    const hub = defineResource({ ...Disk.definition, spec: Disk.spec.refine(({ gib }) => gib === 123_456) });
    const versions = defineVersions({
      hub,
      others: [defineVersion(hub, { version: 'v2', spec: hub.spec, toHub: (it) => it, fromHub: (it) => it })],
    });
    await assert.rejects(checkRoundTrip(versions), /Only 0 of 200.*examples/);
    await checkRoundTrip(versions, {
      examples: ['v1', 'v2'].map((it) => ({
        apiVersion: `example.com/${it}`,
        ...named('a'),
        spec: { gib: 123_456 },
      })),
    });
  });
});

describe('a second version', () => {
  it("has the hub's rules and columns that name no spec, and must answer for its other rules", () => {
    const columns = ['.spec.gib', '.status.used'].map((jsonPath) => ({
      name: jsonPath,
      type: 'integer',
      jsonPath,
    }));
    const secondOf = (rules, own = {}) =>
      defineVersion(defineResource({ ...Disk.definition, columns, rules }), {
        version: 'v2',
        spec: Disk.spec,
        ...own,
      }).crd().spec.versions[0];
    const [short, large] = [{ rule: 'self.metadata.name.size() < 9' }, { rule: 'self.spec.gib > 1' }];
    const { additionalPrinterColumns, schema } = secondOf([short]);
    assert.deepEqual(
      [additionalPrinterColumns, schema.openAPIV3Schema['x-kubernetes-validations']],
      [[columns[1]], [short]],
    );
    assert.throws(() => secondOf([short, large]), /Disk v2 needs `rules`.*self\.spec\.gib/);
    assert.deepEqual(
      secondOf([short, large], { rules: [] }).schema.openAPIV3Schema['x-kubernetes-validations'],
      [short],
    );
  });
});

describe('a resource with two versions', () => {
  let cluster;
  before(async function () {
    this.timeout(15 * 60_000);
    cluster = await startCluster({ resources: [Disk] });
  });
  after(() => cluster?.stop());
  const declareWith = (versions) => (operator) => {
    operator.convert(versions);
    operator.controller({
      name: 'disk',
      for: Disk,
      reconcile: ({ spec }) => ready({ status: { used: spec.gib } }),
    });
  };

  it('is read and written in either, and its stored objects move to a new storage version', async () => {
    const warnings = [];
    const client = await connect({ kubeconfig: cluster.kubeconfig, onWarning: (it) => warnings.push(it) });
    await client.create(Disk, { ...named('old'), spec: { gib: 1 } });
    const first = await cluster.run(declareWith(defineVersions({ hub: Disk, others: [DiskV2] })));
    await client.create(DiskV2, { ...named('new'), spec: { size: { gib: 2 }, tier: 'gold' } });
    await first.idle();
    const summary = async () =>
      (await client.list(DiskV2)).map(({ spec, status }) => [
        spec,
        status.usedGib,
        status.conditions[0].status,
      ]);
    const expected = [
      [{ size: { gib: 2 }, tier: 'gold' }, 2, 'True'],
      [{ size: { gib: 1 } }, 1, 'True'],
    ];
    assert.deepEqual([await summary(), warnings], [expected, ['v2 is a test']]);
    await first.stop();

    const next = await cluster.run(
      declareWith(defineVersions({ hub: Disk, others: [DiskV2], storage: DiskV2 })),
    );
    const stored = async () =>
      (await client.get(CustomResourceDefinition, 'disks.example.com')).status.storedVersions;
    assert.deepEqual(await stored(), ['v1', 'v2']);
    await next.advance(60_000);
    assert.deepEqual(await stored(), ['v2']);
    await next.stop();
    // A new server has no cache, and with no v1 and no webhook could read no object that was left behind.
    const { spec } = DiskV2.crd();
    await client.patch(CustomResourceDefinition, 'disks.example.com', {
      spec: { versions: spec.versions, conversion: { strategy: 'None', webhook: null } },
    });
    await cluster.restartApiServer();
    await eventually(async () => assert.deepEqual(await summary(), expected));
    client.close();
  });

  it('has a kind for each built-in resource that the server knows by that name', async () => {
    const kinds = Object.values(sdk).filter((it) => it.plural);
    assert.ok(kinds.length >= 45);
    for (const { group, apiVersion, kind, plural, namespaced } of kinds) {
      const { resources } = await cluster.client.request({
        path: `/${group ? 'apis' : 'api'}/${apiVersion}`,
      });
      assert.deepEqual(
        resources.filter(({ name }) => name === plural).map((it) => [it.kind, it.namespaced]),
        [[kind, namespaced]],
      );
    }
  });
});

describe('an operator that issues its own certificates', () => {
  const plane = useControlPlane({
    scheduler: false,
    controllerManager: false,
    prepare: async () => ({ 'kube-apiserver': { 'enable-priority-and-fairness': true } }),
  });
  let client;
  before(async () => void (client = await connect({ kubeconfig: plane().kubeconfig })));
  after(() => client?.close());

  it('runs from its manifests under its own account, with its Lease ahead of other requests', async () => {
    const { CronJob, CronJobV2 } = await import('../../examples/cronjob/resource.js');
    const operator = await deployOperator({ client, controlPlane: plane() }, [
      '--import',
      'tsx',
      'examples/cronjob/main.ts',
    ]);
    try {
      const create = (name, minute) =>
        client.create(CronJobV2, {
          ...named(name),
          spec: { schedule: { minute }, suspend: true, jobTemplate: { spec: {} } },
        });
      await eventually(() => create('a', '1'));
      await operator.applyAgain();
      await assert.rejects(create('b', '61'), /denied the request: spec\.schedule/);
      await eventually(async () =>
        assert.equal((await client.get(CronJob, 'a', 'default')).status.conditions[0].reason, 'Suspended'),
      );
      assert.doesNotMatch(operator.log, /forbidden|PRIVATE KEY/);

      const authorization = `Bearer ${/token"?: "?([\w.-]+)/.exec(readFileSync(operator.account, 'utf8'))[1]}`;
      const path = '/apis/coordination.k8s.io/v1/namespaces/cronjobs/leases/cronjobs';
      const [response] = await once(
        request(plane().server + path, { ca: plane().ca, headers: { authorization } }).end(),
        'response',
      );
      const { metadata } = await client.get(FlowSchema, 'cronjobs-leader-election');
      assert.deepEqual(
        [response.resume().statusCode, response.headers['x-kubernetes-pf-flowschema-uid']],
        [200, metadata.uid],
      );
    } finally {
      await operator.stop();
    }
  });

  it('rotates them on two replicas, and never serves one that is not trusted', async () => {
    const hour = 3_600_000;
    // Every certificate of this story is valid now, by the API server's clock, but the first.
    const clock = new VirtualClock(Date.now() - 13 * hour);
    const service = { name: 'guard', namespace: 'default' };
    const stopping = new AbortController();
    const access = await findCluster({ kubeconfig: plane().kubeconfig }, {});
    const replicas = [];
    for (let count = 0; count < 2; count++) {
      const port = await freePort();
      let asked = 0;
      // Its renewals wait on this clock, and its requests on the real one.
      const timing = {
        ...clock,
        now: () => clock.now(),
        monotonic: () => clock.now(),
        timer: (ms, run) => (ms === 30_000 ? () => {} : clock.timer(ms, run)),
        sleep: (ms, signal) => (asked++, clock.sleep(hour / 2, signal)),
      };
      const operator = new Operator({
        name: 'guard',
        client: new Client(new HttpTransport(access), { clock: timing }),
        clock,
        log: quiet,
        webhooks: { port, service, validFor: 12 * hour },
      });
      operator.validate({
        name: 'a',
        for: ConfigMap,
        objectLabels: { guarded: 'yes' },
        check: () => 'refused by the guard',
      });
      replicas.push({ port, operator, asked: () => asked });
    }
    const address = { service: { ...service, port: replicas[0].port } };
    await client.create(Service, {
      metadata: service,
      spec: { type: 'ExternalName', externalName: 'localhost' },
    });
    await client.apply(
      ValidatingWebhookConfiguration,
      replicas[0].operator.webhookConfigurations(address).validating,
    );
    const running = replicas.map(({ operator }) => operator.run(stopping.signal));
    try {
      const served = new Set();
      for (let step = 1; step <= 26; step++) {
        await eventually(() => replicas.every(({ asked }) => asked() === step));
        const { caBundle } = (await client.get(ValidatingWebhookConfiguration, 'guard')).webhooks[0]
          .clientConfig;
        for (const { port } of replicas) {
          // Its certificates are from the past, so the test compares them itself.
          const socket = connectTls({ host: '127.0.0.1', port, rejectUnauthorized: false });
          await once(socket, 'secureConnect');
          const certificate = socket.getPeerX509Certificate();
          socket.destroy();
          assert.ok(atob(caBundle).includes(String(certificate).trim()), `step ${step}`);
          assert.ok(Date.parse(certificate.validTo) > clock.now(), `step ${step}`);
          served.add(certificate.fingerprint);
        }
        await clock.advance(hour / 2);
      }
      assert.equal(served.size, 2);
      assert.deepEqual(Object.keys((await client.get(Secret, 'guard-webhooks', 'default')).data), [
        'previous.crt',
        'tls.crt',
        'tls.key',
      ]);
      await eventually(() =>
        assert.rejects(
          client.create(ConfigMap, {
            metadata: { name: 'a', namespace: 'default', labels: { guarded: 'yes' } },
          }),
          /refused by the guard/,
        ),
      );
    } finally {
      stopping.abort();
      await Promise.all(running);
    }
  });

  it('has the CRDs of what it owns, and webhooks that fire where it keeps to its own namespace', async () => {
    const declare = (operator) => {
      operator.controller({ name: 'a', for: ConfigMap, owns: [Disk], reconcile() {} });
      operator.validate({ name: 'a', for: ConfigMap });
    };
    const objects = objectsIn(
      await defineOperator({ name: 'shop', namespace: 'shop', declare }).manifests({ image: 'a' }),
    );
    const [{ namespaceSelector, objectSelector }] = objects.at(-1).webhooks;
    assert.deepEqual(
      [
        objects[1].metadata.name,
        namespaceSelector.matchExpressions,
        objectSelector.matchExpressions[0].values,
      ],
      ['disks.example.com', undefined, ['shop']],
    );
  });

  it('leaves them to cert-manager if asked, and keeps its webhooks off its own pods', async () => {
    const declare = (operator) => operator.mutate({ name: 'a', for: sdk.Pod, change() {} });
    const objects = objectsIn(
      await defineOperator({ name: 'side', declare }).manifests({ image: 'a', certManager: true }),
    );
    const find = (kind) => objects.find((it) => it.kind === kind);
    const { metadata, webhooks } = find('MutatingWebhookConfiguration');
    const { spec } = find('Certificate');
    assert.deepEqual(
      [metadata.annotations['cert-manager.io/inject-ca-from'], spec.dnsNames],
      ['side/side', ['side.side.svc']],
    );
    assert.equal(find('Deployment').spec.template.spec.volumes[1].secret.secretName, spec.secretName);
    assert.doesNotMatch(JSON.stringify([find('Role'), find('ClusterRole')]), /secrets|webhookconfigurations/);
    assert.deepEqual(webhooks[0].namespaceSelector.matchExpressions, [
      { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['side'] },
    ]);
  });
});

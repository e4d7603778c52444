// What a new user of the SDK runs into, on a real API server.
import assert from 'node:assert/strict';
import { z } from 'zod';
import {
  again,
  celRules,
  ConfigMap,
  connect,
  CustomResourceDefinition,
  defineKind,
  defineResource,
  Namespace,
  Pod,
  progressing,
  ready,
} from '../../operator/sdk/index.js';
import { startCluster } from '../../operator/testing/index.js';
import { eventually } from '../support/control-plane.js';

const names = {
  group: 'example.com',
  version: 'v1',
  scope: 'Namespaced',
  description: 'For a test.',
} as const;
const Note = defineResource({
  ...names,
  kind: 'Note',
  plural: 'notes',
  spec: z.strictObject({ text: z.string().default('blank') }),
});
const range = z.strictObject({ least: z.int().optional().meta({ default: 1 }), most: z.int() });
const Crew = defineResource({
  ...names,
  kind: 'Crew',
  plural: 'crews',
  spec: z.strictObject({
    replicas: z.int().default(2),
    tier: z.string().default('basic'),
    note: z.string().default('unstored'),
    range: range.meta({ 'x-kubernetes-validations': [{ rule: 'self.least <= self.most' }] }).optional(),
  }),
  status: z.object({ replicas: z.int(), selector: z.string() }),
  scale: {
    specReplicasPath: '.spec.replicas',
    statusReplicasPath: '.status.replicas',
    labelSelectorPath: '.status.selector',
  },
  selectableFields: ['.spec.tier'],
  rules: [{ rule: 'self.metadata.name.size() <= 10', message: 'the name is too long' }],
});
const Stored = defineResource({
  ...names,
  kind: 'Stored',
  plural: 'storeds',
  spec: Note.spec,
  storeDefaults: true,
});

describe('the SDK, as a new user meets it', () => {
  let cluster, client, operator, namespace, logged;
  let serial = 0;
  before(async function () {
    this.timeout(15 * 60_000);
    cluster = await startCluster({ resources: [Note, Crew, Stored] });
    ({ client } = cluster);
  });
  after(() => cluster?.stop());
  beforeEach(async () => {
    namespace = `test-${++serial}`;
    await client.create(Namespace, { metadata: { name: namespace } });
  });
  afterEach(() => operator?.stop());

  async function run(declare, options = {}) {
    logged = [];
    const note = (fields, message) => logged.push({ ...fields, message });
    const log = { debug() {}, info() {}, warn: note, error: note, child: () => log };
    return (operator = await cluster.run(declare, { namespace, log, ...options }));
  }
  const named = (name, more = {}) => ({ metadata: { name, namespace, ...more } });
  const write = async (name, more = {}, spec = {}) => (
    await client.apply(Note, { ...named(name, more), spec }),
    operator?.idle().catch(() => undefined)
  );
  const read = (name) => client.get(Note, name, namespace);
  const finalizer = 'example.com/tidy';

  describe('with a finalizer', () => {
    let runs = 0;
    it('removes it although its own webhooks refuse or change every update', async () => {
      await run((op) => {
        op.controller({ name: 'a', for: Note, finalizer: { name: finalizer, cleanup() {} }, reconcile() {} });
        op.validate({ name: 'a', for: Note, operations: ['UPDATE'], check: () => 'frozen' });
        op.mutate({
          name: 'a',
          for: Note,
          operations: ['UPDATE'],
          change: (draft) => void (draft.spec.text = 'new'),
        });
      });
      await write('a');
      assert.deepEqual((await read('a')).metadata.finalizers, [finalizer]);
      await assert.rejects(
        client.patch(Note, named('a'), { metadata: { finalizers: [finalizer, 'example.com/other'] } }),
        /frozen/,
      );
      await client.delete(Note, named('a'));
      await operator.idle();
      assert.equal(await read('a'), undefined);
    });

    it('shares it with a controller whose selector overlaps, and comes to rest', async () => {
      await run((op) => {
        for (const name of ['a', 'b'])
          op.controller({
            name,
            for: op.cache(Note, { labelSelector: name }),
            finalizer: { name: finalizer, cleanup() {} },
            reconcile: () => assert.ok(++runs < 20),
          });
      });
      await write('a', { labels: { a: '1', b: '1' } });
      assert.ok(runs < 10, `${runs} runs`);
    });

    it("cleans up after an object that leaves its selector, even while it is down, and not after another shard's", async () => {
      const cleaned = [];
      let isDone = false;
      const shard = (name) => (op) =>
        op.controller({
          name,
          for: op.cache(Note, { labelSelector: `shard=${name}` }),
          finalizer: {
            name: finalizer,
            cleanup: ({ metadata }) =>
              isDone ? void cleaned.push(metadata.name) : progressing('Busy', '', { after: 5000 }),
          },
          reconcile() {},
        });
      await run(shard('two'));
      await write('other', { labels: { shard: 'two' } });
      await operator.stop();
      await run(shard('one'));
      for (const name of ['a', 'b']) await write(name, { labels: { shard: 'one' } });
      await write('a');
      assert.deepEqual((await read('a')).metadata.finalizers, [finalizer]);
      isDone = true;
      await operator.advance(5000);
      await operator.restart(() => client.apply(Note, { ...named('b'), spec: {} }));
      await eventually(() => assert.deepEqual(cleaned, ['a', 'b']));
      await operator.idle();
      assert.deepEqual(
        (await client.list(Note, { namespace })).map(({ metadata }) => metadata.finalizers),
        [undefined, undefined, [finalizer]],
      );
    });
  });

  it("writes what it can of the status of another project's kind", async () => {
    const crd = defineResource({ ...names, kind: 'Plain', plural: 'plains', spec: Note.spec }).crd();
    const { properties } = crd.spec.versions[0].schema.openAPIV3Schema;
    const { conditions } = properties.status.properties;
    delete conditions.items.properties.observedGeneration;
    properties.status = { type: 'object', properties: { conditions, text: { type: 'string' } } };
    await client.create(CustomResourceDefinition, crd);
    const Plain = defineKind({ ...names, kind: 'Plain', plural: 'plains', namespaced: true });
    await eventually(() => client.create(Plain, { ...named('a'), spec: {} }));
    await run((op) =>
      op.controller({
        name: 'a',
        for: Plain,
        status: true,
        reconcile: () => ready({ status: { text: 'seen' } }),
      }),
    );
    const { status } = await client.get(Plain, 'a', namespace);
    assert.deepEqual([status?.text, status?.conditions[0].status, logged], ['seen', 'True', []]);
    const before = operator.writes.length;
    await client.patch(Plain, named('a'), { spec: { text: 'next' } });
    await operator.idle();
    assert.equal(operator.writes.length, before);
  });

  describe('with children', () => {
    const owner = (owns, draft) => (op) =>
      op.controller({
        name: 'a',
        for: Note,
        owns: [owns(op)],
        reconcile: async (_, ctx) => void (await ctx.apply(ConfigMap, draft)),
      });
    const children = async () =>
      (await client.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name);

    it('gives each owner one child for a generateName', async () => {
      await run(owner(() => ConfigMap, { metadata: { generateName: 'page-' } }));
      for (const name of ['a', 'b']) await write(name);
      await operator.restart();
      assert.deepEqual(
        (await children()).map((name) => /^page-[\da-f]{8}$/.test(name)),
        [true, true],
      );
    });

    it('repairs one that its cache does not select', async () => {
      await run(owner((op) => op.cache(ConfigMap, { labelSelector: 'ours' }), {}));
      await write('a');
      await client.delete(ConfigMap, named('a'));
      await operator.advance(60_000);
      assert.deepEqual(await children(), ['a']);
    });
  });

  it("refuses a read outside a cache's namespace, which would look like an absent object", async () => {
    await run((op) => {
      const maps = op.cache(ConfigMap);
      op.controller({ name: 'a', for: Note, reconcile: (_, ctx) => void ctx.get(maps, 'a', 'kube-system') });
    });
    await write('a');
    assert.match(
      (await read('a')).status.conditions[0].message,
      /holds only the namespace test-\d+.*kube-system/,
    );
  });

  it('backs off while a reconcile keeps asking for a time in the past', async () => {
    let runs = 0;
    await run((op) =>
      op.controller({ name: 'a', for: Note, reconcile: () => (++runs < 100 ? again(-5) : undefined) }),
    );
    await write('a');
    await operator.advance(10_000);
    assert.ok(runs > 2 && runs < 10, `${runs} runs`);
  });

  it('starts a test at the given time, with the webhooks in force before the first reconcile', async () => {
    const seen = [];
    await client.create(Note, { ...named('a'), spec: {} });
    const now = Date.UTC(2020, 0);
    await run(
      (op) => {
        op.mutate({ name: 'a', for: ConfigMap, change: (draft) => void (draft.data = { a: 'set' }) });
        op.controller({
          name: 'a',
          for: Note,
          owns: [ConfigMap],
          reconcile: async (_, ctx) =>
            void seen.push([ctx.clock.now(), (await ctx.apply(ConfigMap, {})).data]),
        });
      },
      { now },
    );
    assert.deepEqual(seen[0], [now, { a: 'set' }]);
  });

  it('tells the user why a mutator failed, or warns if it may be ignored', async () => {
    const change = ({ metadata }) => assert.fail(`no luck with ${metadata.name}`);
    await run((op) => {
      op.mutate({ name: 'strict', for: Note, change });
      op.mutate({ name: 'lax', for: ConfigMap, failurePolicy: 'Ignore', change });
    });
    await assert.rejects(write('a'), /denied the request: The webhook strict failed: no luck with a/);
    const warnings = [];
    const user = await connect({ kubeconfig: cluster.kubeconfig, onWarning: (it) => warnings.push(it) });
    await user.create(ConfigMap, named('b'));
    user.close();
    assert.deepEqual(warnings, ['The webhook lax failed: no luck with b']);
  });

  it('takes an eviction in a terminating namespace for one to try again', async () => {
    await client.request({
      method: 'POST',
      path: `/api/v1/namespaces/${namespace}/serviceaccounts`,
      body: { metadata: { name: 'default' } },
    });
    const pod = await client.create(Pod, {
      ...named('a'),
      spec: { containers: [{ name: 'a', image: 'a' }] },
    });
    await client.delete(Namespace, namespace);
    await eventually(() =>
      assert.rejects(client.create(ConfigMap, named('a'), { dryRun: true }), /being terminated/),
    );
    assert.equal((await client.evict(pod)).type, 'blocked');
  });

  describe('with a CRD that asks for more', () => {
    const crew = (name, spec = {}) => client.create(Crew, { ...named(name), spec });

    it('stores the defaults that are asked for, or that the server needs, and no others', async () => {
      assert.deepEqual((await crew('a', { range: { most: 3 } })).spec, {
        replicas: 2,
        tier: 'basic',
        range: { least: 1, most: 3 },
      });
      assert.deepEqual((await client.create(Stored, { ...named('a'), spec: {} })).spec, { text: 'blank' });
    });

    it('has the server check its rules, select by its fields, and scale it', async () => {
      await assert.rejects(crew('a', { range: { most: 0 } }), /self.least <= self.most/);
      await assert.rejects(crew('much-too-long'), /the name is too long/);
      await crew('a');
      await crew('b', { tier: 'gold' });
      assert.deepEqual(
        (await client.list(Crew, { namespace, fieldSelector: 'spec.tier=basic' })).map(
          ({ metadata }) => metadata.name,
        ),
        ['a'],
      );
      const path = `/apis/example.com/v1/namespaces/${namespace}/crews/a/scale`;
      assert.equal((await client.request({ path })).spec.replicas, 2);
      await client.request({
        method: 'PATCH',
        path,
        contentType: 'application/merge-patch+json',
        body: { spec: { replicas: 5 } },
      });
      assert.equal((await client.get(Crew, 'a', namespace)).spec.replicas, 5);
    });

    it('stores the defaults that a rule reads', () => {
      const limits = z
        .object({ soft: z.int().default(1), hard: z.int(), other: z.int().default(1) })
        .meta(celRules({ rule: 'self.soft <= self.hard && has(self.other)' }));
      const crd = defineResource({
        ...names,
        kind: 'A',
        plural: 'as',
        spec: z.object({ limits, size: z.int().default(3) }),
        rules: [{ rule: 'self.spec.size > 0' }],
      }).crd();
      const {
        size,
        limits: { properties },
      } = crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
      assert.deepEqual([size.default, properties.soft.default, properties.other.default], [3, 1, undefined]);
    });

    it('names a path that the schema lacks, or that may be empty', () => {
      const crdWith = (more) => () =>
        defineResource({
          ...names,
          kind: 'A',
          plural: 'as',
          spec: z.object({ size: z.int().optional() }),
          status: z.object({ size: z.int() }),
          ...more,
        }).crd();
      assert.throws(crdWith({ selectableFields: ['.spec.sise'] }), /A has no field \.spec\.sise/);
      assert.throws(
        crdWith({ scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } }),
        /\.spec\.size.*a default/,
      );
    });
  });
});

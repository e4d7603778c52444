// `ctx.apply` against a real API server, whose preconditions are what protect other people's objects.
import assert from 'node:assert/strict';
import { z } from 'zod';
import {
  ConfigMap,
  defineResource,
  Deployment,
  Namespace,
  ready,
  Secret,
  Service,
} from '../../operator/sdk/index.js';
import { startCluster } from '../../operator/testing/index.js';

const resource = (kind, scope) =>
  defineResource({
    group: 'example.com',
    version: 'v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    scope,
    description: 'Data to copy.',
    spec: z.strictObject({ data: z.record(z.string(), z.string()) }),
    status: z.object({}),
  });
const Note = resource('Note', 'Namespaced');
const Memo = resource('Memo', 'Namespaced');
const Poster = resource('Poster', 'Cluster');

const labels = { app: 'copy' };
const caches = {
  whole: () => ({}),
  'label-filtered': () => ({ labelSelector: 'app=copy' }),
  'always empty': () => ({ labelSelector: 'app=other' }),
  'metadata-only': () => ({ metadataOnly: true }),
  'name-only': () => ({
    transform: ({ metadata: { name, namespace } }) => ({ metadata: { name, namespace } }),
  }),
  'owner-adding': (uid) => ({
    transform: ({ metadata }) => ({
      metadata: {
        ...metadata,
        ownerReferences: [{ apiVersion: Note.apiVersion, kind: 'Note', name: 'a', uid, controller: true }],
      },
    }),
  }),
};

describe('ctx.apply', () => {
  let cluster, client, operator, namespace, note, handle, data, failure;
  let serial = 0;
  before(async function () {
    this.timeout(15 * 60_000);
    cluster = await startCluster({ resources: [Note, Memo, Poster] });
    ({ client } = cluster);
  });
  after(() => cluster?.stop());
  beforeEach(async () => {
    namespace = `test-${++serial}`;
    await client.create(Namespace, { metadata: { name: namespace } });
    note = await client.create(Note, { ...named(), spec: { data: {} } });
    data = undefined;
  });
  afterEach(() => operator?.stop());

  const log = { debug() {}, info() {}, warn() {}, error() {}, child: () => log };
  const named = () => ({ metadata: { name: 'a', namespace } });
  const child = () => client.get(ConfigMap, 'a', namespace);
  const createTheirs = () => client.create(ConfigMap, { ...named(), data: { text: 'theirs' } });
  const disown = () => client.patch(ConfigMap, named(), { metadata: { ownerReferences: null } });

  async function run(cache, { more = undefined, metadata = () => ({}) } = {}) {
    const declare = (op) => {
      more?.(op);
      handle = op.controller({
        name: 'copy',
        for: Note,
        status: false,
        owns: [op.cache(ConfigMap, cache(note.metadata.uid))],
        async reconcile(_, ctx) {
          if (!data) return;
          failure = await ctx.apply(ConfigMap, { metadata: { labels, ...metadata() }, data }).then(
            () => undefined,
            (error) => error.message,
          );
        },
      });
    };
    operator = await cluster.run(declare, { namespace, log });
  }
  /** Returns the message with which `ctx.apply` failed, if it did. */
  async function apply(next) {
    data = next;
    handle.trigger('a', namespace);
    await operator.idle();
    data = undefined;
    return failure;
  }
  async function assertLeftAlone(theirs) {
    const message = await apply({ text: 'new' });
    assert.deepEqual(await child(), theirs());
    assert.match(message, /exists, and does not belong to this Note/);
  }

  for (const [name, cache] of Object.entries(caches)) {
    describe(`with a cache that is ${name}`, () => {
      it('leaves an object that was there before', async () => {
        const theirs = await createTheirs();
        await run(cache);
        await assertLeftAlone(() => theirs);
      });

      const changes = {
        'was made anew by someone else': async () => (
          await client.delete(ConfigMap, named()),
          createTheirs()
        ),
        'was disowned': disown,
      };
      for (const [what, change] of Object.entries(changes))
        it(`leaves a child that ${what} while the watch lags`, async () => {
          await run(cache);
          await apply({ text: 'old' });
          operator.faults.lagWatches();
          const theirs = await change();
          await assertLeftAlone(() => theirs);
        });

      it("removes a dropped field, keeps another's, and remakes its child, while the watch lags", async () => {
        await run(cache);
        await apply({ kept: '1', dropped: '1' });
        operator.faults.lagWatches();
        await client.patch(ConfigMap, named(), { data: { added: '1' } }, { fieldManager: 'someone' });
        assert.equal(await apply({ kept: '2' }), undefined);
        assert.deepEqual((await child()).data, { kept: '2', added: '1' });
        await client.delete(ConfigMap, named());
        assert.equal(await apply({ kept: '3' }), undefined);
        assert.deepEqual((await child()).data, { kept: '3' });
      });
    });
  }

  describe('while the API server is admitting its write', () => {
    let theirs, interfere;
    const more = (op) =>
      op.mutate({
        name: 'interfere',
        for: ConfigMap,
        objectLabels: labels,
        async change() {
          const act = interfere;
          interfere = undefined;
          if (act) theirs = await act();
        },
      });

    it('leaves an object that is created', async () => {
      await run(caches.whole, { more });
      interfere = createTheirs;
      await assertLeftAlone(() => theirs);
    });

    it('leaves a child that is disowned', async () => {
      await run(caches.whole, { more });
      await apply({ text: 'old' });
      interfere = disown;
      await assertLeftAlone(() => theirs);
    });
  });

  it('sends one request for a change and none for a repeat', async () => {
    let requests;
    await run(caches.whole, {
      more(op) {
        requests = async () =>
          (await op.metrics.getMetricsAsJSON())
            .filter(({ name }) => /requests_total$/.test(name))
            .flatMap(({ values }) => values)
            .reduce((sum, { value }) => sum + value, 0);
      },
    });
    // Opening a watch is a request too. Both are open once they have delivered these.
    await client.create(ConfigMap, { metadata: { name: 'other', namespace } });
    await client.patch(Note, note, { metadata: { labels } });
    await operator.idle();
    const counts = [];
    for (const text of ['one', 'one', 'two', 'two']) {
      data = { text };
      const before = await requests();
      handle.trigger('a', namespace);
      await operator.idle();
      counts.push((await requests()) - before);
    }
    assert.deepEqual(counts, [1, 0, 1, 0]);
  });

  it("keeps to a resourceVersion in the author's draft", async () => {
    const given = {};
    await run(caches.whole, { metadata: () => given });
    await apply({ text: 'one' });
    Object.assign(given, { resourceVersion: (await child()).metadata.resourceVersion });
    assert.equal(await apply({ text: 'two' }), undefined);
    assert.match(await apply({ text: 'three' }), /modified/);
    assert.equal((await child()).data.text, 'two');
  });

  it('creates other kinds too, with every field under server-side apply', async () => {
    const template = { metadata: { labels }, spec: { containers: [{ name: 'c', image: 'none' }] } };
    const drafts = new Map([
      [Secret, { stringData: { key: 'value' } }],
      [Service, { spec: { ports: [{ port: 80 }] } }],
      [Deployment, { spec: { selector: { matchLabels: labels }, template } }],
      [Memo, { spec: { data: {} } }],
    ]);
    const declare = (op) =>
      op.controller({
        name: 'many',
        for: Note,
        owns: [...drafts.keys()],
        async reconcile(_, ctx) {
          for (const [kind, draft] of drafts) await ctx.apply(kind, draft);
          return ready();
        },
      });
    operator = await cluster.run(declare, { namespace, log });
    for (const kind of drafts.keys()) {
      const { managedFields } = (await client.get(kind, 'a', namespace)).metadata;
      assert.deepEqual(
        managedFields.map(({ operation }) => operation),
        ['Apply'],
      );
    }
  });

  it('needs no more than create and patch in a namespace that it does not watch', async () => {
    await client.create(Poster, { metadata: { name: 'a' }, spec: { data: { text: 'one' } } });
    const declare = (op) =>
      op.controller({
        name: 'poster',
        for: Poster,
        owns: [op.cache(ConfigMap, { namespace: 'default' })],
        writes: [{ kind: ConfigMap, namespace, verbs: ['create', 'patch'] }],
        async reconcile({ spec }, ctx) {
          await ctx.apply(ConfigMap, { ...named(), data: spec.data });
          return ready();
        },
      });
    operator = await cluster.run(declare, { log });
    const textAfter = async (text) => {
      await client.patch(Poster, 'a', { spec: { data: { text } } });
      await operator.idle();
      return (await child()).data.text;
    };
    assert.equal(await textAfter('two'), 'two');
    await disown();
    assert.equal(await textAfter('three'), 'two');
  });
});

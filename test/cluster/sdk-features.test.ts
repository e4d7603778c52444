import assert from 'node:assert/strict';
import { z } from 'zod';
import {
  ConfigMap,
  defineResource,
  Namespace,
  Node,
  ready,
  Secret,
  stalled,
} from '../../operator/sdk/index.js';
import { startCluster } from '../../operator/testing/index.js';
import { eventually } from '../support/control-plane.js';

const Note = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Note',
  plural: 'notes',
  scope: 'Namespaced',
  description: 'A note.',
  spec: z.strictObject({
    text: z
      .string()
      .refine((text) => text !== 'rude', 'be polite')
      .default('blank'),
  }),
  status: z.object({ text: z.string() }),
});

describe('an operator under poolwright/testing', () => {
  let cluster, client, operator, namespace, logged;
  let serial = 0;
  before(async function () {
    this.timeout(15 * 60_000);
    cluster = await startCluster({ resources: [Note], controllerManager: true });
    ({ client } = cluster);
  });
  after(() => cluster?.stop());
  beforeEach(async () => {
    namespace = `test-${++serial}`;
    await client.create(Namespace, { metadata: { name: namespace } });
  });
  afterEach(() => operator?.stop());

  async function run(declare) {
    logged = [];
    const note = (fields, message) => logged.push({ ...fields, message });
    const log = { debug() {}, info() {}, warn: note, error: note, child: () => log };
    return (operator = await cluster.run(declare, { namespace, log }));
  }
  const named = (name, more = {}) => ({ metadata: { name, namespace, ...more } });
  const write = (name, spec = {}, more = {}) => client.apply(Note, { ...named(name, more), spec });
  const readyOf = async (name) => (await client.get(Note, name, namespace)).status.conditions[0];
  const textOf = async (name) => (await client.get(ConfigMap, name, namespace))?.data.text;
  const copier = (op) =>
    op.controller({
      name: 'copy',
      for: Note,
      owns: [ConfigMap],
      async reconcile({ spec: { text } }, ctx) {
        await ctx.apply(ConfigMap, { data: { text } });
        return ready({ status: { text } });
      },
    });

  describe('that owns children', () => {
    it('makes two writes for an object, undoes edits to its child, and leaves it to be collected', async () => {
      await run(copier);
      await write('a');
      await operator.idle();
      assert.deepEqual([await textOf('a'), operator.writes.length], ['blank', 2]);

      await client.patch(ConfigMap, named('a'), { data: { text: 'edited' } });
      await operator.idle();
      assert.deepEqual([await textOf('a'), operator.writes.length], ['blank', 3]);

      await client.delete(Note, named('a'), { propagationPolicy: 'Foreground' });
      await eventually(async () => (await textOf('a')) === undefined);
    });

    it('never takes over an object that is not its child', async () => {
      await client.create(ConfigMap, { ...named('a'), data: { text: 'theirs' } });
      await write('a');
      await run(copier);
      assert.equal(await textOf('a'), 'theirs');
      assert.match((await readyOf('a')).message, /does not belong to this Note/);
    });

    it('stalls an object that only a refinement refuses', async () => {
      await write('a', { text: 'rude' });
      await run(copier);
      const { reason, message } = await readyOf('a');
      assert.deepEqual(
        [reason, message, await textOf('a')],
        ['InvalidSpec', 'spec.text: be polite', undefined],
      );
    });

    it('converges through lag, lost answers, conflicts, a kill and a restart of the API server', async () => {
      await run(copier);
      const catchUp = operator.faults.lagWatches();
      await write('a', { text: 'one' });
      await operator.idle();
      assert.equal(await textOf('a'), undefined);
      operator.faults.loseAnswers(2);
      catchUp();
      await operator.advance(5000);
      assert.equal((await readyOf('a')).status, 'True');
      assert.match(logged[0].error, /the answer was lost/);

      operator.faults.conflict(2);
      await write('a', { text: 'two' });
      await operator.idle();
      assert.equal(await textOf('a'), 'one');
      await operator.advance(750);
      assert.equal(await textOf('a'), 'two');

      await operator.restart(() => write('a', { text: 'three' }));
      assert.equal(await textOf('a'), 'three');
      await cluster.restartApiServer();
      await eventually(() => write('a', { text: 'four' }));
      await eventually(async () => (await operator.advance(1000), (await textOf('a')) === 'four'));
    });
  });

  it('keeps to its namespace, and to the access that it declared', async () => {
    await client.apply(Note, { metadata: { name: 'elsewhere', namespace: 'default' }, spec: {} });
    await write('a');
    const seen = [];
    let rbac;
    await run((op) => {
      op.controller({
        name: 'snoop',
        for: Note,
        async reconcile({ metadata }, ctx) {
          seen.push(metadata.name);
          await ctx.client.list(Secret, { namespace });
        },
      });
      rbac = op.rbac();
    });
    assert.deepEqual([seen, rbac.cluster, Object.keys(rbac.namespaces)], [['a'], [], [namespace]]);
    assert.match((await readyOf('a')).message, /secrets is forbidden/);
  });

  it('runs again after a day of virtual time', async () => {
    const times = [];
    await write('a');
    await run((op) =>
      op.controller({
        name: 'daily',
        for: Note,
        reconcile: (_, { clock }) => (times.push(clock.now()), stalled('Waiting', '', { after: 86_400_000 })),
      }),
    );
    await operator.advance(2.5 * 86_400_000);
    assert.deepEqual(
      times.map((time) => (time - times[0]) / 86_400_000),
      [0, 1, 2],
    );
  });

  it('leaves out the changes that a predicate does, and follows a watch of metadata alone', async () => {
    await write('a');
    const runs = [];
    let secrets;
    await run((op) => {
      secrets = op.cache(Secret, { metadataOnly: true });
      const notes = op.controller({
        name: 'picky',
        for: Note,
        when: (before, after) => before.metadata.generation !== after.metadata.generation,
        writes: [{ kind: Secret, verbs: ['create'] }],
        finalizer: { name: 'example.com/note', cleanup: () => void runs.push('cleanup') },
        async reconcile({ spec }, ctx) {
          runs.push(spec.text);
          if (spec.text === 'own')
            await ctx.client.create(Secret, { ...named('own'), stringData: { key: 'x' } });
        },
      });
      notes.watch(secrets, ({ metadata: { labels } }) =>
        labels?.note ? [{ name: labels.note, namespace }] : [],
      );
    });
    const after = async (change) => (await change, await operator.idle(), runs.splice(0));
    assert.deepEqual(runs.splice(0), ['blank']);
    assert.deepEqual(await after(write('a', {}, { labels: { any: 'thing' } })), []);
    const secret = { ...named('s', { labels: { note: 'a' } }), stringData: { key: 'value' } };
    assert.deepEqual(await after(client.create(Secret, secret)), ['blank']);
    assert.deepEqual(await after(client.patch(Secret, secret, { metadata: { labels: null } })), ['blank']);
    assert.deepEqual(await after(write('a', { text: 'own' })), ['own']);
    assert.deepEqual(await after(client.delete(Note, named('a'))), ['cleanup']);
    const shapes = () => secrets.list().map((it) => [it.kind, ...Object.keys(it).sort()].join());
    assert.deepEqual(shapes(), Array(2).fill('Secret,apiVersion,kind,metadata'));
    await operator.restart();
    assert.deepEqual(shapes(), Array(2).fill('Secret,apiVersion,kind,metadata'));
  });

  describe('with admission webhooks', () => {
    it('refuses what its check or the schema does, warns, and lets a stored spec be', async () => {
      await write('stored', { text: 'rude' });
      const calls = [];
      await run((op) =>
        op.validate({
          name: 'notes',
          for: Note,
          operations: ['CREATE', 'UPDATE', 'DELETE'],
          check({ spec }, { operation, old, user, warn }) {
            calls.push([operation, old?.spec.text, user.username]);
            warn('Noted.');
            return operation === 'DELETE' && spec.text === 'keep' ? 'This note is to be kept.' : undefined;
          },
        }),
      );
      await assert.rejects(write('a', { text: 'rude' }), /denied the request: spec.text: be polite/);
      await write('a', { text: 'keep' });
      await assert.rejects(client.delete(Note, named('a')), /This note is to be kept/);
      await client.patch(Note, named('stored'), { metadata: { labels: { still: 'editable' } } });
      await client.apply(Note, {
        metadata: { name: 'outside', namespace: 'default' },
        spec: { text: 'rude' },
      });
      assert.deepEqual(calls, [
        ['CREATE', undefined, 'admin'],
        ['DELETE', 'keep', 'admin'],
        ['UPDATE', 'rude', 'admin'],
      ]);
    });

    it('changes objects, only those with its labels, and can read a cache but not write', async () => {
      await client.create(ConfigMap, { ...named('words'), data: { text: 'from the cache' } });
      await run((op) => {
        const configMaps = op.cache(ConfigMap);
        op.mutate({
          name: 'fill',
          for: Note,
          objectLabels: { fill: 'yes' },
          async change(note, ctx) {
            note.spec.text ??= configMaps.get('words', namespace).data.text;
            const refusal = await ctx.client.delete(ConfigMap, named('words')).catch((error) => error.reason);
            note.metadata.annotations = { 'example.com/write': refusal };
          },
        });
      });
      const { spec, metadata } = await write('a', {}, { labels: { fill: 'yes' } });
      assert.deepEqual(
        [spec.text, metadata.annotations],
        ['from the cache', { 'example.com/write': 'ReadOnly' }],
      );
      assert.deepEqual((await write('b')).spec, {});
    });

    it('leaves an error to the failure policy, and tells only its log the cause', async () => {
      const check = () => assert.fail('a secret');
      await run((op) => {
        op.validate({ name: 'strict', for: Note, check });
        op.validate({ name: 'lenient', for: Secret, failurePolicy: 'Ignore', check });
      });
      await assert.rejects(
        write('a'),
        ({ message }) =>
          /strict failed\. The operator's log has the cause/.test(message) && !/a secret/.test(message),
      );
      await client.create(Secret, named('a'));
      assert.deepEqual(
        logged.map(({ error }) => error),
        ['a secret', 'a secret'],
      );
    });
  });

  it('is told at once of a declaration that cannot work', async () => {
    const owning = (op) => op.controller({ name: 'x', for: Note, owns: [Node], reconcile() {} });
    await assert.rejects(run(owning), /no namespaced object own a cluster-scoped one/);
    await assert.rejects(
      run((op) => op.validate({ name: 'My Hook', for: Note })),
      /lower-case/,
    );
  });
});

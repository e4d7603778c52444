// Taking a deletion back, by the Git sync and by `poolwright restore`. No controller runs, so nothing else moves.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { annotations, finalizer, NodePool, NodeTemplate } from '../../crds/index.js';
import { ControllerRevision, defineKind, Namespace } from '../../operator/sdk/index.js';
import { callCli } from '../support/call-cli.js';
import { poolYaml, templateYaml } from '../support/damage.js';
import { until, useGitSync } from '../support/git-sync.js';
import { kubectl } from '../support/kubectl.js';

const namespace = 'poolwright';
const overrides = {
  [annotations.paused]: 'true',
  [annotations.undo]: '{"from":"a","to":"b","at":1}',
  [annotations.retryAt]: '2026-12-01T00:00:00.000Z',
  [annotations.replaceBefore]: '2026-12-02T00:00:00.000Z',
};

describe('a deletion that is taken back', () => {
  // Declared first, as the world's own reset waits for no finalizer.
  afterEach(async () => {
    await world.stop();
    for (const record of await records()) await world.client.delete(ControllerRevision, record);
    for (const kind of [NodePool, NodeTemplate])
      for (const object of await world.client.list(kind))
        await world.client.patch(kind, object, { metadata: { finalizers: null } });
  });
  const world = useGitSync();
  before(() => world.client.create(Namespace, { metadata: { name: namespace } }));

  const records = () => world.client.list(ControllerRevision, { namespace });
  const batch = () => world.client.get(NodePool, 'batch');
  const diskSize = async () => (await world.client.get(NodeTemplate, 'default')).spec.disks[0].size;
  const hold = (kind, name, finalizers = [finalizer], notes = {}) =>
    world.client.patch(kind, name, { metadata: { finalizers, annotations: notes } });
  async function assertRestored(oldUid) {
    await until(async () => assert.deepEqual(await records(), []));
    const pool = await batch();
    const { uid, deletionTimestamp, finalizers, annotations: notes } = pool.metadata;
    assert.notEqual(uid, oldUid);
    assert.equal(deletionTimestamp, undefined);
    assert.deepEqual(notes, { ...notes, ...overrides });
    return { ...pool, finalizers };
  }

  describe('by the Git sync', () => {
    const commit = (files) => world.repo.commit(files);
    /** The pool `batch` is terminating, as a commit has removed it. Gives its uid. */
    async function removed(finalizers?) {
      commit({ 'prod/template.yaml': templateYaml('default'), 'prod/batch.yaml': poolYaml('batch') });
      await world.addSource('prod');
      await world.sync('prod');
      const { metadata } = await hold(NodePool, 'batch', finalizers, overrides);
      commit({ 'prod/batch.yaml': null });
      await world.sync('prod', 'WaitingForDeletion');
      return metadata.uid;
    }
    const comeback = {
      'prod/batch.yaml': poolYaml('batch', 'default', 7),
      'prod/template.yaml': templateYaml('default', '30Gi'),
    };

    it("brings a pool back with the commit's spec and its overrides, which later commits leave alone", async () => {
      const uid = await removed();
      const head = commit(comeback);
      assert.equal((await world.sync('prod')).lastAppliedCommit, head);
      const { spec, finalizers } = await assertRestored(uid);
      assert.deepEqual([spec.weight, finalizers, await diskSize()], [7, [finalizer], '30Gi']);

      commit({ 'prod/batch.yaml': poolYaml('batch', 'default', 8) });
      await world.sync('prod');
      assert.equal((await assertRestored(uid)).spec.weight, 8);
    });

    it('applies the part of a commit that changes a terminating template', async () => {
      await removed();
      await world.stop();
      await hold(NodeTemplate, 'default');
      await world.client.delete(NodeTemplate, 'default');
      commit(comeback);
      await world.start();
      await world.sync('prod');
      const { metadata } = await world.client.get(NodeTemplate, 'default');
      assert.deepEqual([metadata.deletionTimestamp, await diskSize()], [undefined, '30Gi']);
    });

    // The record, the release, the creation, the field managers, and the end of the record.
    for (const writes of [1, 2, 3, 4]) {
      it(`loses no override in a crash after write ${writes}, even if Git is down from then on`, async () => {
        const uid = await removed();
        let seen = 0;
        world.beforeRequest = ({ method, path }) => {
          const counts =
            method !== 'GET' && /controllerrevisions|nodepools/.test(path) && !/dryRun/.test(path);
          return counts && ++seen > writes ? { code: 500, message: 'The process has died.' } : undefined;
        };
        commit(comeback);
        await world.request('prod');
        await until(() => seen > writes);
        await world.stop();
        assert.equal((await records()).length, 1);
        world.beforeRequest = undefined;
        await world.request('prod', { url: `${world.repo.url}-gone` });
        await world.start();
        assert.equal((await assertRestored(uid)).spec.weight, 7);
      });
    }

    it('keeps an override that is set just before the old pool goes', async () => {
      await removed();
      world.beforeRequest = async ({ method, path }) => {
        if (method !== 'PATCH' || !/controllerrevisions/.test(path)) return;
        world.beforeRequest = undefined;
        await hold(NodePool, 'batch', [finalizer], {
          [annotations.paused]: null,
          [annotations.undo]: 'late',
        });
      };
      commit(comeback);
      await world.sync('prod');
      const notes = (await batch()).metadata.annotations;
      assert.deepEqual([notes[annotations.paused], notes[annotations.undo]], [undefined, 'late']);
    });

    it("applies nothing while another controller's finalizer holds the pool, and all once it lets go", async () => {
      const uid = await removed([finalizer, 'example.com/backup']);
      const head = commit(comeback);
      const { message, lastAppliedCommit, conditions } = await world.sync('prod', 'Terminating');
      assert.match(message, /batch.yaml:1:1: NodePool batch is being deleted.*example.com\/backup/);
      assert.equal(conditions.find(({ type }) => type === 'Stalled').status, 'True');
      assert.notEqual(lastAppliedCommit, head);
      assert.deepEqual([await diskSize(), (await batch()).metadata.finalizers.length], ['20Gi', 2]);

      await hold(NodePool, 'batch');
      await world.sync('prod');
      await assertRestored(uid);
    });

    it('applies nothing, and keeps the old pool, if the API server would refuse the new one', async () => {
      const uid = await removed();
      const [Policy, Binding] = ['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'].map(
        (kind) =>
          defineKind({
            group: 'admissionregistration.k8s.io',
            version: 'v1',
            kind,
            plural: `${kind.toLowerCase().replace(/y$/, 'ie')}s`,
            namespaced: false,
          }),
      );
      const metadata = { name: 'no-new-pools' };
      const rule = { apiGroups: ['*'], apiVersions: ['*'], resources: ['nodepools'], operations: ['CREATE'] };
      const validations = [{ expression: 'false', message: 'No new pools' }];
      await world.client.create(Policy, {
        metadata,
        spec: { matchConstraints: { resourceRules: [rule] }, validations },
      });
      await world.client.create(Binding, {
        metadata,
        spec: { policyName: metadata.name, validationActions: ['Deny'] },
      });
      const probe = () =>
        world.client.create(NodePool, { metadata, spec: { templateRef: metadata } }, { dryRun: true });
      try {
        await until(() => assert.rejects(probe(), /No new pools/));
        commit(comeback);
        assert.match((await world.sync('prod', 'Rejected')).message, /No new pools/);
        assert.deepEqual(
          [await diskSize(), (await batch()).metadata.uid, await records()],
          ['20Gi', uid, []],
        );
      } finally {
        await world.client.delete(Binding, metadata.name);
        await until(probe);
      }
    });
  });

  describe('by poolwright restore', () => {
    const restore = (...args) => callCli(['restore', ...args, '--kubeconfig', world.kubeconfig]);
    const marks = {
      labels: { 'kustomize.toolkit.fluxcd.io/name': 'pools' },
      annotations: { 'argocd.argoproj.io/tracking-id': 'pools:poolwright.dev/NodePool:/batch' },
    };
    const manifest = (spec = {}) => ({
      apiVersion: NodePool.apiVersion,
      kind: NodePool.kind,
      metadata: { name: 'batch', ...marks },
      spec: { templateRef: { name: 'default' }, ...spec },
    });
    const tools = {
      'a server-side apply': (object) =>
        world.client.apply(NodePool, object, { fieldManager: 'kustomize-controller' }),
      'kubectl apply': (object) => {
        const file = `${world.kubeconfig}.pool.json`;
        writeFileSync(file, JSON.stringify(object));
        return kubectl(world.kubeconfig, 'apply', '-f', file);
      },
    };
    async function deleted(apply = tools['a server-side apply'], finalizers?) {
      await world.stop();
      await apply(manifest({ weight: 1, minNodes: 2 }));
      const { metadata } = await hold(NodePool, 'batch', finalizers, overrides);
      await world.client.delete(NodePool, 'batch');
      return metadata.uid;
    }

    for (const [tool, apply] of Object.entries(tools)) {
      it(`keeps the owner's marks, and lets ${tool} change and remove fields afterwards`, async () => {
        const uid = await deleted(apply);
        const { code, stdout, stderr } = await restore('pool/batch');
        assert.deepEqual([code, stderr], [0, '']);
        assert.match(stdout, /^NodePool batch is restored/);
        const { metadata } = await assertRestored(uid);
        assert.deepEqual(metadata.labels, marks.labels);
        assert.deepEqual(metadata.annotations, { ...metadata.annotations, ...marks.annotations });

        await apply(manifest({ weight: 2 }));
        assert.deepEqual((await assertRestored(uid)).spec, manifest({ weight: 2 }).spec);
      });
    }

    it('restores a template', async () => {
      await world.client.create(NodeTemplate, { metadata: { name: 't', finalizers: [finalizer] }, spec: {} });
      await world.client.delete(NodeTemplate, 't');
      assert.equal((await restore('template/t')).code, 0);
      assert.equal((await world.client.get(NodeTemplate, 't')).metadata.deletionTimestamp, undefined);
    });

    /** As far as a restore gets that dies just after the old pool has gone. */
    async function interrupted() {
      const uid = await deleted();
      const { beginRestore } = await import('../../gitops/restore/index.js');
      const client = Object.assign(world.client.with({}), {
        create: () => Promise.reject(new Error('Died')),
      });
      await assert.rejects(beginRestore(client, namespace, await batch()), /Died/);
      assert.equal(await batch(), undefined);
      return uid;
    }

    it('finishes when it is run again after an interruption', async () => {
      const uid = await interrupted();
      assert.equal((await restore('pool/batch')).code, 0);
      assert.equal((await assertRestored(uid)).spec.minNodes, 2);
    });

    it('gives the overrides to a pool that its owner created first, and leaves that spec alone', async () => {
      const uid = await interrupted();
      await tools['a server-side apply'](manifest({ weight: 5 }));
      await world.start();
      assert.deepEqual((await assertRestored(uid)).spec, manifest({ weight: 5 }).spec);
    });

    it('changes nothing for a wrong name or state, and gives the next step', async () => {
      await deleted(undefined, [finalizer, 'example.com/backup']);
      await world.client.create(NodePool, { ...manifest(), metadata: { name: 'live' } });
      const refused = async (args, pattern) => {
        const before = await world.client.list(NodePool);
        const { code, stderr } = await restore(...args);
        assert.match(stderr, pattern);
        assert.deepEqual([code, await world.client.list(NodePool), await records()], [1, before, []]);
      };
      await refused(['batch'], /pool\/NAME or template\/NAME/);
      await refused(['pool/'], /pool\/NAME or template\/NAME/);
      await refused(['pool/bacth'], /no NodePool "bacth"; did you mean "batch"/);
      await refused(['template/gone'], /no NodeTemplate "gone".*apply its manifest again/);
      await refused(['pool/live'], /not being deleted.*poolwright status/);
      await refused(['pool/batch'], /example.com\/backup.*wait for/);
      await hold(NodePool, 'batch');
      await refused(['pool/batch', '--namespace', 'typo'], /operator's --namespace/);
      await world.client.patchStatus(NodePool, 'batch', { revision: 'batch-1' });
      await refused(['pool/batch', '--namespace', 'default'], /operator's --namespace/);
    });
  });
});

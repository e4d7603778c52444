import assert from 'node:assert/strict';
import { apiVersion, resources } from '../../../crds/index.js';
import { progressing, ready, stalled, statusAfter } from '../../../operator/sdk/outcome.js';
import { argoHealth, fluxObjections, kstatus } from '../../support/health.js';

/** The status that the SDK writes for these outcomes, one after another. */
const after = (...outcomes) =>
  outcomes.reduce((status, outcome) => statusAfter(status, outcome, { now: 0, generation: 2 }), {});
const [working, failing] = [progressing('Working', 'At work.'), stalled('Broken', 'Mend it.')];
const rolling = (reason: string, outcome = ready()) =>
  after({
    ...outcome,
    conditions: [{ type: 'RolledOut', status: reason === 'Current', reason, message: '1 of 3' }],
  });

function object(kind: string, status: object, metadata = {}, spec = {}) {
  return { apiVersion, kind, metadata: { name: 'a', generation: 2, ...metadata }, spec, status };
}

describe('health, as kstatus and Argo CD read it', () => {
  before(function () {
    this.timeout(15 * 60_000); // The first run on a machine installs Lua.
    return argoHealth([]);
  });

  async function expect(rows: [object, string, string][]) {
    const argo = await argoHealth(rows.map(([subject]) => subject));
    assert.deepEqual(
      rows.map(([subject], index) => [subject, kstatus(subject as never), argo[index].status]),
      rows,
    );
    return argo;
  }

  for (const resource of resources) {
    it(`is right for a ${resource.kind} in every state`, async () => {
      const { kind } = resource;
      const unseen = resource.crd().spec.versions[0].schema.openAPIV3Schema.properties.status.default;
      const argo = await expect([
        [object(kind, after(ready(), failing)), 'Failed', 'Degraded'],
        [object(kind, unseen), 'InProgress', 'Progressing'],
        [object(kind, after(working)), 'InProgress', 'Progressing'],
        [object(kind, after(working, ready())), 'Current', 'Healthy'],
        [object(kind, after(working, failing)), 'Failed', 'Degraded'],
        [object(kind, after(failing, working)), 'InProgress', 'Progressing'],
        [object(kind, after(failing, ready())), 'Current', 'Healthy'],
        [object(kind, after(ready()), { generation: 3 }), 'InProgress', 'Progressing'],
        [object(kind, after(failing), { generation: 3 }), 'InProgress', 'Progressing'],
        [
          object(kind, after(ready()), { deletionTimestamp: '2026-01-01T00:00:00Z' }),
          'Terminating',
          'Progressing',
        ],
      ]);
      assert.equal(argo[0].message, 'Mend it.');
    });
  }

  it('waits for a roll only where a pool asks for that, and never hides a failure', async () => {
    const waits = { annotations: { 'poolwright.dev/wait-for-rollout': 'true' } };
    await expect([
      [object('NodePool', rolling('Rolling')), 'Current', 'Healthy'],
      [object('NodePool', rolling('Rolling'), waits), 'Current', 'Progressing'],
      [object('NodePool', rolling('Current'), waits), 'Current', 'Healthy'],
      [object('NodePool', rolling('Paused'), waits), 'Current', 'Suspended'],
      [object('NodePool', rolling('Paused', failing)), 'Failed', 'Degraded'],
      [object('NodeTemplate', rolling('Rolling')), 'Current', 'Progressing'],
      [object('NodeTemplate', rolling('Paused')), 'Current', 'Suspended'],
      [object('NodeTemplate', rolling('Blocked')), 'Current', 'Degraded'],
    ]);
  });

  it('holds no commit behind a pause that only a commit can lift, or that nobody asked to wait for', async () => {
    const waits = { annotations: { 'poolwright.dev/wait-for-rollout': 'true' } };
    await expect([
      [object('NodePool', rolling('Paused')), 'Current', 'Healthy'],
      [object('NodePool', rolling('Paused'), waits, { rollout: { paused: true } }), 'Current', 'Degraded'],
      [object('GitSource', after(ready()), {}, { suspend: true }), 'Current', 'Healthy'],
    ]);
  });

  it('shows an undo, and no count that would go stale', async () => {
    const [undone, ...rest] = await expect([
      [object('NodePool', { ...rolling('Current'), undoneTo: 'a-old' }), 'Current', 'Degraded'],
      [object('NodePool', rolling('Rolling')), 'Current', 'Healthy'],
    ]);
    assert.match(undone.message, /Undone to a-old.*differ from Git/);
    for (const { message } of rest) assert.doesNotMatch(message, /1 of 3/);
  });

  it('has judges that notice a faulty status', () => {
    assert.equal(kstatus(object('NodePool', undefined)), 'Current', 'why the CRDs default to generation -1');
    const conditions = ['Ready', 'Stalled', 'Reconciling'].map((type) => ({ type, status: 'True' }));
    const faulty = object('NodePool', { observedGeneration: 2, conditions });
    assert.equal(kstatus(faulty), 'Failed');
    assert.equal(fluxObjections(faulty).length, 3);
  });
});

import assert from 'node:assert/strict';
import fc from 'fast-check';
import { referenceTo } from '../../../operator/replay/trace/index.js';
import {
  bound,
  claim,
  container,
  deleting,
  ended,
  job,
  object,
  ownedBy,
  patched,
  pod,
  ran,
  Rig,
  secret,
  volume,
  withContainers,
  workload,
} from './support.js';

const makers = [
  ...['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet'].map((kind) => () => workload(kind, 'x')),
  () => job('x', { parallelism: 2, completions: 3 }),
  () => pod('x', { spec: { restartPolicy: 'Never' } }),
  () => claim('x'),
  () => volume('x'),
  () => object('PodDisruptionBudget', 'x', { spec: { maxUnavailable: 1, selector: { matchLabels: null } } }),
];

/** By kind, what can happen to an object. `n` is a small number, and `at` the time. */
function changed(each, n: number, at: number) {
  if (each.kind === 'PersistentVolumeClaim') return bound(each);
  if (each.kind === 'Pod') return ran(each, at - n * 20, at, n % 2 ? 'Failed' : 'Succeeded');
  if (each.kind === 'Job')
    return n < 2
      ? ended(each, at - 30, at, n ? 'Failed' : 'Complete')
      : patched(each, { status: { succeeded: n } });
  if (!each.spec.template) return each;
  if (n < 3) return patched(each, { spec: { replicas: n } });
  return withContainers(each, container('app', n === 5 ? 'no quantity' : String(n)));
}

const steps = fc.array(
  fc.record({
    action: fc.constantFrom('create', 'change', 'change', 'pod', 'terminate', 'remove', 'kill', 'restart'),
    which: fc.nat(makers.length - 1),
    n: fc.nat(5),
    isTaken: fc.boolean(),
  }),
  { maxLength: 80, size: 'max' },
);

describe('a trace of any history', () => {
  it('can be read, has no secret, ends with the workloads that exist, and gains nothing from a restart', () => {
    fc.assert(
      fc.property(steps, (history) => {
        const objects = makers.map((make) => make());
        const rig = new Rig(...objects);
        let at = 0;
        for (const { action, which, n, isTaken } of history) {
          const each = objects[which];
          if (action === 'kill' || action === 'restart') rig[action]();
          else if (action === 'create') rig.put((objects[which] = makers[which]()));
          else if (!each) continue;
          else if (action === 'change') rig.put((objects[which] = changed(each, n, at)));
          else if (action === 'terminate') rig.put((objects[which] = deleting(each)));
          else if (action === 'pod')
            rig.put(
              ownedBy(
                each,
                ran(pod(`p${n}`, { spec: { containers: [container('app', String(n))] } }), at - 9, at),
              ),
            );
          else {
            rig.remove(each);
            objects[which] = undefined;
          }
          if (isTaken) rig.take((at += n * 7));
        }
        rig.take();
        rig.restart().take();
        assert.deepEqual(rig.restart().take(), []);
        assert.ok(!rig.text.includes(secret));

        const replicas = new Map();
        for (const event of rig.events)
          if (event.delete) replicas.delete(event.delete);
          else
            replicas.set(
              event.scale ?? referenceTo(event.apply),
              event.replicas ?? event.apply.spec.replicas,
            );
        for (const [index, kind] of ['Deployment', 'ReplicaSet', 'StatefulSet'].entries()) {
          const each = objects[index];
          const exists = each && !each.metadata.deletionTimestamp;
          if (exists && JSON.stringify(each).includes('no quantity')) continue;
          assert.equal(replicas.get(`${kind}/a/x`), exists ? each.spec.replicas : undefined);
        }
      }),
      { numRuns: 60, seed: 20 },
    );
  });
});

import assert from 'node:assert/strict';
import { bound, claim, ownedBy, patched, pod, recording, Rig, time, volume } from './support.js';

describe('the lines for volumes', () => {
  const data = claim('data');

  it('bring a claim that was bound at the start with its volume, and delete both together', () => {
    const rig = new Rig(bound(data), volume('data'), volume('spare'));
    assert.deepEqual(rig.take(), ['apply PersistentVolume/data', 'apply PersistentVolumeClaim/a/data']);
    const [disk, { apply }] = rig.events;
    assert.deepEqual(
      [disk.apply.spec.claimRef, apply.spec.volumeName],
      [{ namespace: 'a', name: 'data' }, 'data'],
    );
    assert.deepEqual(rig.restart().take(), []);
    assert.deepEqual(rig.remove(data).take(), [
      'delete PersistentVolumeClaim/a/data',
      'delete PersistentVolume/data',
    ]);
  });

  for (const key of ['kubernetes.io/hostname', 'topology.topolvm.io/node', 'openebs.io/nodename'])
    it(`unbind a claim whose volume is pinned by ${key}`, () => {
      const rig = new Rig(bound(data), volume('data', key));
      assert.deepEqual(rig.take(), ['apply PersistentVolumeClaim/a/data']);
      assert.doesNotMatch(rig.text, /volumeName|node-1|bind-completed/);
    });

  it('do not apply a claim again when it binds, but do when it grows', () => {
    const rig = recording(data).put(bound(data), volume('data'));
    assert.deepEqual([...rig.take(), ...rig.restart().take()], []);
    rig.put(patched(bound(data), { spec: { resources: { requests: { storage: '2Gi' } } } })).take();
    assert.deepEqual(rig.applied.spec, { resources: { requests: { storage: '2Gi' } } });
  });

  it('unbind a claim that was made and bound while the recorder was down', () => {
    const later = bound(claim('data', { metadata: { creationTimestamp: time(30) } }));
    const rig = recording().kill().put(later, volume('data')).restart();
    assert.deepEqual(rig.take(60), ['apply PersistentVolumeClaim/a/data']);
    assert.equal(rig.applied.spec.volumeName, undefined);
  });

  it("leave out a pod's ephemeral claim", () => {
    assert.deepEqual(new Rig(ownedBy(pod('p'), bound(data)), volume('data')).take(), []);
  });
});

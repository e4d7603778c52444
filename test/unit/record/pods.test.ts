import assert from 'node:assert/strict';
import { deleting, ownedBy, patched, pod, ran, recording, Rig, workload } from './support.js';

describe('the lines for pods', () => {
  const owner = (apiVersion: string, kind: string) => ({
    apiVersion,
    kind,
    metadata: { name: 'x', uid: 'u' },
  });
  const task = pod('task', { spec: { restartPolicy: 'Never' } });

  it('keep the controller, and neither the node nor its binding', () => {
    const bound = ownedBy(owner('example.com/v1', 'Runner'), pod('p'));
    const rig = recording(patched(bound, { spec: { nodeName: undefined } }));
    assert.deepEqual([...rig.put(bound).take(), ...rig.restart().take()], []);
    assert.deepEqual(rig.applied.metadata.ownerReferences, [
      { apiVersion: 'example.com/v1', kind: 'Runner', name: 'x', controller: true },
    ]);
  });

  it("cover a pod's pod, and those of another group's Job", () => {
    const rig = new Rig(
      ownedBy(owner('v1', 'Pod'), pod('executor')),
      ownedBy(owner('batch.volcano.sh/v1alpha1', 'Job'), pod('worker')),
    );
    assert.deepEqual(rig.take(), ['apply Pod/a/executor', 'apply Pod/a/worker']);
  });

  it("leave out a workload's pods and a node's", () => {
    const nodeSelectorTerms = [
      { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['node-1'] }] },
    ];
    const rig = new Rig(
      ...['ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job'].map((kind) =>
        ownedBy(workload(kind, 'x'), pod(kind)),
      ),
      pod('static', { metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } } }),
      pod('mount', {
        metadata: { annotations: { 'cluster-autoscaler.kubernetes.io/daemonset-pod': 'true' } },
      }),
      pod('agent', {
        spec: {
          affinity: {
            nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
          },
        },
      }),
    );
    assert.deepEqual(rig.take(), []);
  });

  it('delete a bare pod that a workload adopts', () => {
    const bare = pod('db-0');
    assert.deepEqual(
      recording(bare)
        .put(ownedBy(workload('StatefulSet', 'db'), bare))
        .take(),
      ['delete Pod/a/db-0'],
    );
  });

  for (const phase of ['Succeeded', 'Failed'])
    it(`give the run time of one that has ${phase}, and no delete`, () => {
      const rig = recording();
      rig.put(task).take(10);
      const done = ran(task, 40, 100, phase);
      assert.deepEqual(rig.put(done, deleting(done)).remove(done).take(101), ['apply Pod/a/task for 60']);
      assert.deepEqual(rig.restart().take(), []);
    });

  it('give what remained of one that was running at the start', () => {
    assert.deepEqual(
      recording(task)
        .put(ran(task, -500, 30))
        .take(31),
      ['apply Pod/a/task for 30'],
    );
  });

  it('leave out one that had finished before the start', () => {
    const done = ran(task, -50, -10);
    const rig = new Rig(done);
    assert.deepEqual([...rig.take(), ...rig.put(deleting(done)).take(), ...rig.remove(done).take()], []);
  });

  it('give the run time of one that its runner deletes while it runs', () => {
    const running = patched(task, {
      status: { phase: 'Running', startTime: ran(task, 10, 0).status.startTime },
    });
    const rig = recording(running);
    rig.take(50);
    assert.deepEqual(rig.put(deleting(running)).take(50), ['apply Pod/a/task for 40']);
    assert.deepEqual(
      rig
        .put(ran(deleting(task), 10, 55, 'Failed'))
        .remove(task)
        .take(55),
      [],
    );
  });

  it('delete one that was stopped before it ran, even if it then exits cleanly', () => {
    const rig = recording(task);
    assert.deepEqual(rig.put(deleting(task)).take(20), ['delete Pod/a/task']);
    assert.deepEqual(rig.put(ran(deleting(task), 0, 25)).take(25), []);
  });

  it('delete a server that its kubelet evicted, and a pod that failed before it started', () => {
    const server = pod('server');
    const rig = recording(server, task).put(
      ran(server, 0, 9, 'Failed'),
      patched(task, { status: { phase: 'Failed' } }),
    );
    assert.deepEqual(rig.take(10), ['delete Pod/a/server', 'delete Pod/a/task']);
  });
});

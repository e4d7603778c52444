import assert from 'node:assert/strict';
import { recordedKinds } from '../../../operator/record/kinds.js';
import { releaseAnnotation, TooManyPods, traceKinds } from '../../../operator/replay/trace/index.js';
import {
  container,
  deleting,
  object,
  ownedBy,
  patched,
  pod,
  recording,
  Rig,
  time,
  withContainers,
  workload,
} from './support.js';

const releaseIn = (rig: Rig) => rig.applied.spec.template.metadata.annotations[releaseAnnotation];
const sizesIn = (rig: Rig) =>
  rig.applied.spec.template.spec.containers.map((it) => `${it.name} ${it.resources.requests.cpu}`);
const replicaSetOf = (deployment, hash: string) =>
  ownedBy(
    deployment,
    object('ReplicaSet', `web-${hash}`, {
      spec: patched(deployment.spec, { template: { metadata: { labels: { 'pod-template-hash': hash } } } }),
    }),
  );

describe('the lines for workloads', () => {
  const web = workload('Deployment', 'web');

  it('come from every kind that a trace holds', () => {
    assert.deepEqual(
      new Map(recordedKinds.map(({ kind, apiVersion }) => [kind, apiVersion])),
      new Map([...traceKinds].map(([kind, { apiVersion }]) => [kind, apiVersion])),
    );
  });

  it('put what a pod needs before it', () => {
    const rig = new Rig(
      web,
      workload('DaemonSet', 'logs'),
      object('PriorityClass', 'high', { value: 1 }),
      object('Namespace', 'a'),
    );
    assert.deepEqual(rig.take(), [
      'apply Namespace/a',
      'apply PriorityClass/high',
      'apply DaemonSet/a/logs',
      'apply Deployment/a/web',
    ]);
  });

  it('are none for a change that a replay would not see', () => {
    const changed = patched(web, {
      metadata: { generation: 2, annotations: { note: 'x' } },
      status: { replicas: 1 },
    });
    assert.deepEqual(recording(web).put(changed).take(), []);
  });

  it('are a scale for replicas alone, and otherwise an apply', () => {
    const rig = recording(web);
    assert.deepEqual(rig.put(patched(web, { spec: { replicas: 0 } })).take(), ['scale Deployment/a/web 0']);
    assert.deepEqual(rig.restart().take(), []);
    assert.deepEqual(rig.put(patched(web, { spec: { replicas: 3, paused: true } })).take(), [
      'apply Deployment/a/web',
    ]);
  });

  it('delete an object once, when its deletion begins', () => {
    const rig = recording(web);
    assert.deepEqual(rig.put(deleting(web)).take(), ['delete Deployment/a/web']);
    assert.deepEqual(rig.remove(deleting(web)).take(), []);
  });

  it('delete and apply one that was made anew while the recorder was down', () => {
    const rig = recording(web).kill().put(workload('Deployment', 'web'));
    assert.deepEqual(rig.restart().take(), ['delete Deployment/a/web', 'apply Deployment/a/web']);
  });

  it("leave out a Deployment's ReplicaSet, and keep a Rollout's", () => {
    const rollout = {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'Rollout',
      metadata: { name: 'api', uid: 'u' },
    };
    const rig = recording().put(replicaSetOf(web, 'x'), ownedBy(rollout, workload('ReplicaSet', 'api-x')));
    assert.deepEqual(rig.take(), ['apply ReplicaSet/a/api-x']);
  });

  it('leave out an object that a replay would refuse, with one warning', () => {
    const odd = withContainers(workload('Deployment', 'odd'), container('app', 'much'));
    const rig = new Rig(odd, web);
    assert.deepEqual(rig.take(), ['apply Deployment/a/web']);
    assert.deepEqual([...rig.put(odd).take(), ...rig.remove(odd).take()], []);
    assert.match(rig.leftOut.join('\n'), /^Deployment\/a\/odd: .*"much".*$/);
  });

  it('stop at more pods than a trace may ask for', () => {
    const rig = recording(web).put(patched(web, { spec: { replicas: 50_001 } }));
    assert.throws(() => rig.take(), TooManyPods);
  });

  describe('the release', () => {
    const restarted = { metadata: { annotations: { 'kubectl.kubernetes.io/restartedAt': time(5) } } };

    it('changes with an image or a restart, and returns with a rollback', () => {
      const rig = recording();
      const versions = [
        web,
        withContainers(web, container('app', '1', 'next')),
        patched(web, { spec: { template: restarted } }),
        web,
      ];
      const releases = versions.map((each) => (rig.put(each).take(), releaseIn(rig)));
      assert.equal(new Set(releases).size, 3);
      assert.equal(releases[3], releases[0]);
    });

    it("does not change with a restart of the recorder, the order of keys or the server's nulls", () => {
      const { metadata, spec } = web.spec.template;
      const template = { spec, metadata: { creationTimestamp: null, ...metadata } };
      const rig = recording(web)
        .kill()
        .put({ ...web, spec: { ...web.spec, template } });
      assert.deepEqual(rig.restart().take(), []);
    });

    it('cannot be made again from the template and the trace', () => {
      const rig = recording(web);
      assert.notEqual(releaseIn(rig), releaseIn(recording(workload('Deployment', 'web'))));
      assert.ok(!rig.text.includes(web.metadata.uid));
    });

    it('of a Job, whose uid is in its labels, does not depend on what is left out', () => {
      const report = workload('Job', 'report');
      assert.equal(
        releaseIn(recording(report)),
        releaseIn(recording(withContainers(report, container('app', '1', 'other')))),
      );
    });

    it('keeps its value from one version of poolwright to the next', () => {
      assert.equal(releaseIn(recording(patched(web, { metadata: { uid: 'fixed' } }))), '50ff411290');
    });
  });

  describe("the containers' sizes", () => {
    const injected = (name: string, cpu = '100m', patch = {}) =>
      patched(pod(name, { spec: { containers: [container(), container('proxy', cpu)] } }), patch);
    const first = replicaSetOf(web, 'x');

    it('come from a real pod, and change no release', () => {
      const rig = recording(web, first);
      const release = releaseIn(rig);
      assert.deepEqual(rig.put(ownedBy(first, injected('p'))).take(), ['apply Deployment/a/web']);
      assert.deepEqual([sizesIn(rig), releaseIn(rig)], [['app 1', 'proxy 100m'], release]);
    });

    it('stand while any pod has them, or there is no pod', () => {
      const older = ownedBy(first, injected('p'));
      const newer = ownedBy(first, injected('q', '200m', { metadata: { creationTimestamp: time(9) } }));
      const rig = recording(web, first, older);
      assert.deepEqual([...rig.put(newer).take(), ...rig.restart().take()], []);
      assert.deepEqual(rig.remove(older, newer).restart().take(), []);
      rig.put(newer).take();
      assert.deepEqual(sizesIn(rig), ['app 1', 'proxy 200m']);
    });

    it("never come from an earlier template's pod", () => {
      const rig = recording(web, first, ownedBy(first, injected('p')));
      rig.put(withContainers(web, container('app', '2'))).take();
      assert.deepEqual(sizesIn(rig), ['app 2']);
    });

    it("come from a StatefulSet's pod only once its status names the pod's revision", () => {
      const db = workload('StatefulSet', 'db', {
        metadata: { generation: 2 },
        status: { observedGeneration: 1, updateRevision: 'r' },
      });
      const rig = recording(
        db,
        ownedBy(db, injected('db-0', '1', { metadata: { labels: { 'controller-revision-hash': 'r' } } })),
      );
      assert.deepEqual(sizesIn(rig), ['app 1']);
      rig.put(patched(db, { status: { observedGeneration: 2 } })).take();
      assert.deepEqual(sizesIn(rig), ['app 1', 'proxy 1']);
    });

    it("come from a DaemonSet's pod of the same generation", () => {
      const logs = workload('DaemonSet', 'logs', {
        metadata: { annotations: { 'deprecated.daemonset.template.generation': '2' } },
      });
      const of = (generation: string) =>
        ownedBy(
          logs,
          injected(generation, generation, {
            metadata: { labels: { 'pod-template-generation': generation } },
          }),
        );
      assert.deepEqual(sizesIn(recording(logs, of('1'), of('2'))), ['app 1', 'proxy 2']);
    });
  });
});

// Templates whose faults only a real kubelet shows, and Jobs that a roll must not fail.
import assert from 'node:assert/strict';
import { NodePool } from '../../crds/index.js';
import { DaemonSet, Deployment, Job } from '../../operator/sdk/index.js';
import { kubectl } from '../support/kubectl.js';
import { busybox, onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, nameOf, patience, until, useOperator, useStories } from '../support/operator.js';

const broken = { userData: 'script: touch /var/tmp/broken' };
/** It sees the node's /var/tmp as /node, and keeps /state across its restarts. Two such pods fit on no node. */
const podSpec = (script, cpu = '1200m') => ({
  containers: [
    busybox(script, {
      resources: { requests: { cpu } },
      volumeMounts: [
        { name: 'node', mountPath: '/node' },
        { name: 'state', mountPath: '/state' },
      ],
    }),
  ],
  volumes: [
    { name: 'node', hostPath: { path: '/var/tmp' } },
    { name: 'state', emptyDir: {} },
  ],
});

describe('a roll on real nodes', function () {
  this.timeout(patience);
  const rig = useOperator({ sandbox: { machines: 'real' } });
  const story = useStories();

  /** The soak outlasts the kubelet's pauses between the first three restarts. */
  const commit = (name, templateSpec = {}, soak = '50s') =>
    rig.commit({
      [`${name}.yaml`]: [
        storyTemplate(name, { disks: [{ size: '2Gi' }], ...templateSpec }),
        storyPool(name, {
          requirements: onlyType('general.small'),
          rollout: { soak },
          disruption: { budgets: [{ nodes: '100%' }] },
        }),
      ],
    });

  async function serve(name, script = '') {
    await commit(name, {}, '1s');
    await rig.client.create(Deployment, workload(name, { replicas: 2, podSpec: podSpec(script) }));
    return rig.running(name, 2);
  }

  /** One node is tried, and the pod of the other is never touched. */
  async function haltsAfterOneNode(name, before, cause) {
    const { reason, message } = await rig.poolHas(name, 'Stalled');
    assert.deepEqual([reason, cause.test(message)], ['CanaryFailed', true], message);
    await until(async () => {
      const pods = (await rig.pods(name)).filter((pod) => conditionOf(pod, 'Ready')?.status === 'True');
      const claims = await rig.claims(name);
      const { servingRevision } = (await rig.client.get(NodePool, name)).status;
      assert.ok(claims.every(({ spec }) => spec.revision === servingRevision));
      assert.deepEqual(
        [pods.length, pods.filter((pod) => before.map(nameOf).includes(nameOf(pod))).length],
        [2, 1],
      );
    });
  }

  story('halts for a pod that crashes three times early in the soak, and then stays up', async () => {
    const script =
      'echo >>/state/starts; [ ! -e /node/broken ] || [ $(wc -l </state/starts) -gt 3 ] || { sleep 2; exit 1; }';
    const before = await serve('thrice', script);
    await commit('thrice', broken);
    await haltsAfterOneNode('thrice', before, /^PodsFail: .* restarted 3 times/);
  });

  story('halts for a disk that fills', async () => {
    const fill =
      '[ ! -e /node/broken ] || { sleep 5; fallocate -l $(($(df -k /node | awk "END {print \\$4}") - 50000))K /node/filler; }';
    const before = await serve('disk', fill);
    await commit('disk', broken);
    await haltsAfterOneNode('disk', before, /^NodePressure: /);
  });

  story('halts for a DaemonSet that crashes after it was Ready', async () => {
    const { metadata, spec } = workload('agent', {
      pool: 'daemon',
      podSpec: podSpec('[ ! -e /node/broken ] || { sleep 8; exit 1; }', '10m'),
    });
    await rig.client.create(DaemonSet, { metadata, spec: { ...spec, replicas: undefined } });
    const before = await serve('daemon');
    await commit('daemon', broken);
    await haltsAfterOneNode('daemon', before, /^DaemonsFail: .*agent/);
  });

  story('fails no Job of a pool that runs only Jobs, and takes a new one as its evidence', async () => {
    const submit = (name, parallelism, script) => {
      const { spec } = workload(name, {
        pool: 'batch',
        podSpec: { ...podSpec(script), restartPolicy: 'Never' },
      });
      return rig.client.create(Job, {
        metadata: { name, namespace: 'default' },
        spec: { template: spec.template, parallelism, completions: parallelism, backoffLimit: 0 },
      });
    };
    const status = async () => (await rig.client.get(NodePool, 'batch')).status;
    await commit('batch', {}, '5s');
    await submit('long', 2, 'until [ -e /state/done ]; do sleep 1; done; exit 0');
    const pods = await rig.running('long', 2);

    await commit('batch', { disks: [{ size: '3Gi' }] }, '5s');
    await until(async () => assert.equal((await status()).updatedNodes, 1));
    assert.equal((await status()).proved, undefined);
    await submit('short', 1, 'sleep 1; exit 0');
    await until(async () => assert.deepEqual((await status()).proved, ['amd64']));
    await until(async () =>
      assert.equal((await rig.nodes('batch')).filter(({ spec }) => spec.unschedulable).length, 2),
    );

    for (const pod of pods)
      await kubectl(rig.sandbox.kubeconfig, 'exec', nameOf(pod), '--', 'touch', '/state/done');
    await rig.rolledOut('batch');
    for (const [name, pods] of [
      ['long', 2],
      ['short', 1],
    ]) {
      // The Job controller may count a pod later than its node goes.
      await until(async () => {
        const { succeeded, failed } = (await rig.client.get(Job, name, 'default')).status;
        assert.deepEqual([succeeded, failed], [pods, undefined]);
      });
    }
  });
});

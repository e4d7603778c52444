// The operator's main job on real kubelets and containers: nodes for pending pods, a roll behind a canary, and repairs.
import assert from 'node:assert/strict';
import { annotations, NodeClaim } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { Deployment, Job, Node, Service, StatefulSet, StorageClass } from '../../operator/sdk/index.js';
import { kubectl } from '../support/kubectl.js';
import {
  busybox,
  defaultStorageClass,
  onlyType,
  storyPool,
  storyTemplate,
  volumeClaimSpec,
  workload,
} from '../support/objects/stories.js';
import { conditionOf, nameOf, patience, until, useOperator, useStories } from '../support/operator.js';

const small = { requirements: onlyType('general.small') };
const port = 8080;

/** As any server should, it goes on answering for a moment after it is asked to end, while endpoints catch up. */
const server = (script = '') =>
  busybox(`${script}\nhostname >/tmp/index.html; httpd -p ${port} -h /tmp`, {
    resources: { requests: { cpu: '1200m' } },
    readinessProbe: { httpGet: { port }, periodSeconds: 1, timeoutSeconds: 10 },
    lifecycle: { preStop: { sleep: { seconds: 10 } } },
  });

describe('the operator on real nodes', function () {
  this.timeout(patience);
  const rig = useOperator({ sandbox: { machines: 'real' } });
  const commit = (name, templateSpec = {}, poolSpec = {}) =>
    rig.commit({
      [`${name}.yaml`]: [storyTemplate(name, templateSpec), storyPool(name, { ...small, ...poolSpec })],
    });
  const run = (...args) => kubectl(rig.sandbox.kubeconfig, ...args);
  const logOf = async (pod) => (await run('logs', nameOf(pod))).split('\n').filter(Boolean);

  /** Sends requests to the app's Service from a node of another pool. Gives a function that returns every answer. */
  async function sendTraffic(app) {
    await rig.client.create(Service, {
      metadata: { name: app, namespace: 'default' },
      spec: { selector: { app }, ports: [{ port: 80, targetPort: port }] },
    });
    // Debian's busybox crashes on wget's own option for a time limit.
    const request = `timeout 10 wget -qO- http://${app}/ 2>/dev/null`;
    const script = `until ${request}; do sleep 1; done; while :; do ${request} || echo failed; usleep 100000; done`;
    await rig.client.create(
      Deployment,
      workload(`${app}-client`, { pool: 'clients', podSpec: { containers: [busybox(script)] } }),
    );
    const [client] = await rig.running(`${app}-client`, 1);
    await until(async () => (await logOf(client)).length > 0);
    return () => logOf(client);
  }

  before(async () => {
    await rig.client.create(StorageClass, defaultStorageClass);
    await commit('clients', {}, { minNodes: 1 });
  });
  const story = useStories();

  story(
    'rolls a pool under HTTP traffic with no failed request, and a StatefulSet keeps its data',
    async () => {
      await commit('web');
      await rig.client.create(
        Deployment,
        workload('web', { replicas: 3, podSpec: { containers: [server()] } }),
      );
      await rig.protect('web', { maxUnavailable: 1 });
      const writer = busybox('echo "$NODE" >>/data/nodes; cat /data/nodes', {
        env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }],
        volumeMounts: [{ name: 'data', mountPath: '/data' }],
      });
      const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: volumeClaimSpec }];
      await rig.client.create(
        StatefulSet,
        workload('db', { pool: 'web', podSpec: { containers: [writer] }, volumeClaimTemplates }),
      );
      const [first, [db]] = await Promise.all([rig.running('web', 3), rig.running('db', 1)]);
      const old = (await rig.nodes('web')).map(nameOf);
      const answers = await sendTraffic('web');
      const answeredBy = (pods) =>
        until(async () => {
          const seen = new Set(await answers());
          return pods.every((pod) => seen.has(nameOf(pod)));
        });
      await answeredBy(first);

      const { commit: sha } = await commit('web', { disks: [{ size: '30Gi' }] });
      await rig.rolledOut('web');
      const [last, [movedDb]] = await Promise.all([rig.running('web', 3), rig.running('db', 1)]);
      await answeredBy(last);

      assert.deepEqual(new Set(await answers()), new Set([...first, ...last].map(nameOf)));
      for (const { metadata } of await rig.nodes('web')) {
        assert.ok(!old.includes(metadata.name));
        assert.equal(metadata.annotations[annotations.commit], sha);
      }
      await until(async () =>
        assert.deepEqual(await logOf(movedDb), [db.spec.nodeName, movedDb.spec.nodeName]),
      );
    },
  );

  story('halts at the canary when a commit breaks the pods of its nodes, and no request fails', async () => {
    await commit('shop');
    const container = server('[ ! -e /node/broken ] || exit 1');
    const podSpec = {
      containers: [{ ...container, volumeMounts: [{ name: 'node', mountPath: '/node' }] }],
      volumes: [{ name: 'node', hostPath: { path: '/var/tmp' } }],
    };
    await rig.client.create(Deployment, workload('shop', { replicas: 2, podSpec }));
    await rig.protect('shop', { maxUnavailable: 1 });
    await rig.running('shop', 2);
    const old = (await rig.nodes('shop')).map(nameOf);
    const answers = await sendTraffic('shop');

    await commit('shop', { userData: 'script: touch /var/tmp/broken' }, { rollout: { soak: '20s' } });
    assert.match((await rig.poolHas('shop', 'Stalled')).message, /crash/);
    assert.equal((await rig.nodes('shop')).filter((node) => old.includes(nameOf(node))).length, 1);

    await commit('shop');
    await rig.rolledOut('shop');
    await rig.running('shop', 2);
    assert.ok(!(await answers()).includes('failed'));
  });

  story('launches a node for a Job, and removes it once the Job has completed', async () => {
    await commit('batch', {}, { consolidation: { policy: 'WhenEmpty', after: '1s' } });
    const podSpec = {
      restartPolicy: 'Never',
      containers: [busybox('sleep 3; exit 0', { resources: { requests: { cpu: '100m' } } })],
    };
    const { metadata, spec } = workload('batch', { podSpec });
    await rig.client.create(Job, {
      metadata,
      spec: { template: spec.template, completions: 2, parallelism: 2 },
    });
    await until(async () => conditionOf(await rig.client.get(Job, 'batch', 'default'), 'Complete') ?? false);
    await until(async () => {
      const reasons = (await rig.departures('batch')).map(({ went }) => went.reason);
      assert.deepEqual([reasons, await rig.machines('batch')], [['Empty'], []]);
    });
  });

  const troubles = {
    killed: ['a machine that was killed', ({ status }) => process.kill(status.pid, 'SIGKILL')],
    stopped: [
      'a machine whose kubelet has stopped',
      (machine) => rig.client.patch(LocalMachine, machine, { spec: { fault: 'KubeletStopped' } }),
    ],
    vanished: [
      'a machine that vanished from the cloud',
      (machine) => rig.client.delete(LocalMachine, machine),
    ],
  };
  for (const [name, [title, cause]] of Object.entries(troubles)) {
    story(`replaces ${title}`, async () => {
      await commit(name, {}, { disruption: { unhealthyAfter: '5s' } });
      await rig.client.create(Deployment, workload(name));
      await rig.running(name, 1);
      const [victim] = await rig.machines(name);

      await cause(victim);
      await until(async () => {
        rig.tick('machines');
        rig.tick('sweep');
        assert.equal(await rig.client.get(Node, nameOf(victim)), undefined);
      });
      await Promise.all([rig.gone(LocalMachine, nameOf(victim)), rig.gone(NodeClaim, victim.spec.claim)]);
      const [pod] = await rig.running(name, 1);
      assert.deepEqual((await rig.nodes(name)).map(nameOf), [pod.spec.nodeName]);
      assert.equal(await rig.launches(name), 2);
    });
  }
});

// Stands in for the node that the chart's pods run on. It reports them Ready, and runs each Deployment's own arguments
// as one process, under its own ServiceAccount, for as long as the Deployment exists.
import { setTimeout as sleep } from 'node:timers/promises';
import { Deployment, Node, Pod } from '../../operator/sdk/index.js';
import { kubeconfigOfAccount } from '../../operator/testing/account.js';
import { startCli } from '../support/cli.js';

const [name, namespace] = ['system', 'poolwright'];
const ready = () => [
  {
    type: 'Ready',
    status: 'True',
    lastHeartbeatTime: new Date().toISOString(),
    lastTransitionTime: '2026-01-01T00:00:00Z',
  },
];

export async function startOperatorNode(cluster) {
  const { client } = cluster;
  const processes = new Map<string, ReturnType<typeof startCli>>();
  const room = { cpu: '4', memory: '8Gi', pods: '20' };
  const labels = { 'kubernetes.io/os': 'linux', 'kubernetes.io/hostname': name };
  await client.create(Node, {
    metadata: { name, labels },
    status: { capacity: room, allocatable: room, conditions: ready() },
  });

  async function pass(count: number) {
    if (count % 60 === 0) await client.patchStatus(Node, name, { conditions: ready() });
    for (const pod of await client.list(Pod, { fieldSelector: `spec.nodeName=${name}` })) {
      if (pod.metadata.deletionTimestamp) await client.delete(Pod, pod, { gracePeriodSeconds: 0 });
      else if (pod.status.phase !== 'Running')
        await client.patchStatus(Pod, pod, {
          phase: 'Running',
          conditions: [{ type: 'Ready', status: 'True' }],
        });
    }
    const deployments = await client.list(Deployment, { namespace });
    for (const { metadata, spec, status } of deployments) {
      if (!status.readyReplicas || processes.get(metadata.name)?.child.exitCode === null) continue;
      const { serviceAccountName, containers } = spec.template.spec;
      const KUBECONFIG = await kubeconfigOfAccount(cluster, namespace, serviceAccountName);
      processes.set(metadata.name, startCli(containers[0].args, { env: { KUBECONFIG } }));
    }
    for (const [key, process] of processes) {
      if (deployments.some(({ metadata }) => metadata.name === key)) continue;
      processes.delete(key);
      await process.stop('SIGKILL');
    }
  }

  let isStopped = false;
  const running = (async () => {
    for (let count = 0; !isStopped; count++) {
      await pass(count).catch((error) => console.error(`The operator's node: ${error.message}`));
      await sleep(1000);
    }
  })();
  return {
    processes,
    async stop() {
      isStopped = true;
      await running;
      await Promise.all([...processes.values()].map((it) => it.stop('SIGKILL')));
    },
  };
}

// What Cluster API's core manager does to a Cluster and to a stand-alone Machine. The same tests run on the real one.
import { isDeepStrictEqual } from 'node:util';
import { Node } from '../../operator/sdk/index.js';
import * as kinds from './kinds.js';
import { inRounds, isPaused, setFinalizer } from './rounds.js';

const { Cluster, Machine, SandboxCluster } = kinds;
const finalizer = 'machine.cluster.x-k8s.io';

export function startCoreStandIn(management, workload) {
  const objectAt = (reference, namespace) =>
    reference && management.get(kinds[reference.kind], reference.name, namespace);

  async function remove(machine, clones) {
    const { namespace } = machine.metadata;
    for (const reference of clones) {
      const clone = await objectAt(reference, namespace);
      if (!clone) continue;
      await management.delete(kinds[reference.kind], clone);
      return;
    }
    if (machine.status?.nodeRef) await workload.delete(Node, machine.status.nodeRef.name);
    await setFinalizer(management, Machine, machine, finalizer, false);
  }

  async function reconcile(machine, nodes) {
    const { bootstrap, infrastructureRef, providerID } = machine.spec;
    const { namespace, deletionTimestamp } = machine.metadata;
    if (deletionTimestamp) return remove(machine, [infrastructureRef, bootstrap.configRef]);
    if (machine.status?.nodeRef) return;
    await setFinalizer(management, Machine, machine, finalizer, true);
    const config = await objectAt(bootstrap.configRef, namespace);
    if (config?.status?.initialization && !bootstrap.dataSecretName)
      await management.patch(Machine, machine, {
        spec: { bootstrap: { dataSecretName: config.status.dataSecretName } },
      });
    const infrastructure = await objectAt(infrastructureRef, namespace);
    if (infrastructure?.status?.initialization?.provisioned && !providerID)
      await management.patch(Machine, machine, { spec: { providerID: infrastructure.spec.providerID } });
    const node = providerID && nodes.find(({ spec }) => spec.providerID === providerID);
    if (node) {
      const taints = node.spec.taints?.filter(({ key }) => key !== 'node.cluster.x-k8s.io/uninitialized');
      await workload.patch(
        Node,
        node,
        { spec: { taints } },
        { resourceVersion: node.metadata.resourceVersion },
      );
    }
    const conditions = (infrastructure?.status?.conditions ?? []).map((it) => ({
      ...it,
      type: 'InfrastructureReady',
    }));
    const status = { conditions, ...(node && { nodeRef: { name: node.metadata.name } }) };
    if (!isDeepStrictEqual(status, machine.status)) await management.patchStatus(Machine, machine, status);
  }

  return inRounds(async () => {
    const clusters = await management.list(Cluster);
    for (const cluster of clusters.filter(({ status }) => !status)) {
      const { status } =
        (await management.get(SandboxCluster, cluster.metadata.name, cluster.metadata.namespace)) ?? {};
      if (status) await management.patchStatus(Cluster, cluster, { failureDomains: status.failureDomains });
    }
    const nodes = await workload.list(Node);
    for (const machine of await management.list(Machine)) {
      const cluster = clusters.find(({ metadata }) => metadata.name === machine.spec.clusterName);
      if (cluster && !isPaused(cluster)) await reconcile(machine, nodes);
    }
  });
}

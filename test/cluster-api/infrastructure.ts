// Stand-ins for a bootstrap provider and an infrastructure provider. A SandboxMachine is a machine of the sandbox, whose
// kubelet registers as its KubeadmConfig says.
import { amountsOf, labels } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { machineName } from '../../operator/cloud/local/machine.js';
import { KubeadmConfig, Machine, OtherConfig, SandboxMachine } from './kinds.js';
import { inRounds, setFinalizer } from './rounds.js';

const finalizer = 'infrastructure.cluster.x-k8s.io/sandbox';
const uninitialized = { key: 'node.cluster.x-k8s.io/uninitialized', effect: 'NoSchedule' };

/** The name of a Machine's machine in the sandbox, and of its Node. */
export const hostOf = (name: string) => machineName('cluster-api', name);

function localMachineOf({ metadata, spec }, machine, config) {
  const { taints = [], kubeletExtraArgs = [] } = config?.spec.joinConfiguration?.nodeRegistration ?? {};
  const given = kubeletExtraArgs.find(({ name }) => name === 'node-labels')?.value.split(',') ?? [];
  const zone = machine.spec.failureDomain;
  const capacity = amountsOf({ cpu: spec.cpu, memory: spec.memory, pods: 110, 'ephemeral-storage': '20Gi' });
  return {
    metadata: { name: hostOf(metadata.name) },
    spec: {
      ...{
        claim: metadata.name,
        launchedAt: new Date().toISOString(),
        image: machine.spec.version,
        fault: spec.fault,
      },
      offering: { instanceType: 'flavor', zone: zone ?? 'none', capacityType: 'on-demand', price: 1 },
      providerID: `sandbox://${metadata.uid}`,
      labels: {
        ...{ [labels.arch]: 'amd64', [labels.os]: 'linux', [labels.zone]: zone },
        // As a cloud controller manager does, it knows the type by a name of its own.
        [labels.instanceType]: `flavor-${spec.cpu}`,
        ...Object.fromEntries(given.map((pair) => pair.split('='))),
      },
      taints: [...taints, uninitialized],
      ...{ capacity, allocatable: capacity, volumeLimits: {}, tags: {}, bootSeconds: 0.5, agentSeconds: 0.3 },
    },
  };
}

export function startInfrastructure(management, workload) {
  const report = (object, status: string, message: string, more = {}) => {
    const condition = {
      type: 'Ready',
      status,
      reason: 'Sandbox',
      message,
      lastTransitionTime: new Date().toISOString(),
    };
    return management.patchStatus(SandboxMachine, object, { conditions: [condition], ...more });
  };
  return inRounds(async () => {
    const configs = [];
    for (const kind of [KubeadmConfig, OtherConfig])
      for (const config of await management.list(kind)) {
        configs.push(config);
        const status = { dataSecretName: config.metadata.name, initialization: { dataSecretCreated: true } };
        if (!config.status?.dataSecretName) await management.patchStatus(kind, config, status);
      }
    for (const object of await management.list(SandboxMachine)) {
      const { name, namespace, deletionTimestamp } = object.metadata;
      if (deletionTimestamp) {
        await workload.delete(LocalMachine, hostOf(name));
        await setFinalizer(management, SandboxMachine, object, finalizer, false);
        continue;
      }
      const machine = object.status?.conditions ? undefined : await management.get(Machine, name, namespace);
      if (!machine?.spec.bootstrap.dataSecretName) continue;
      if (object.spec.neverProvisions) {
        await report(object, 'False', 'No host has room for it');
        continue;
      }
      await setFinalizer(management, SandboxMachine, object, finalizer, true);
      const local = localMachineOf(
        object,
        machine,
        configs.find(({ metadata }) => metadata.name === name),
      );
      if (!(await workload.get(LocalMachine, hostOf(name)))) await workload.create(LocalMachine, local);
      await management.patch(SandboxMachine, object, { spec: { providerID: local.spec.providerID } });
      await report(object, 'True', '', { initialization: { provisioned: true } });
    }
  });
}

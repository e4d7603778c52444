// The kinds of an infrastructure whose machines are the sandbox's, and small CRDs for them and for Cluster API's own.
import { defineKind } from '../../operator/sdk/index.js';

export {
  CapiMachine as Machine,
  Cluster,
  MachineDeployment,
} from '../../operator/cloud/cluster-api/kinds.js';

const kindIn = (prefix: string, kind: string) =>
  defineKind({
    group: `${prefix}.cluster.x-k8s.io`,
    version: 'v1beta2',
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: true,
  });

export const SandboxCluster = kindIn('infrastructure', 'SandboxCluster');
export const SandboxMachine = kindIn('infrastructure', 'SandboxMachine');
export const SandboxMachineTemplate = kindIn('infrastructure', 'SandboxMachineTemplate');
export const SandboxControlPlane = kindIn('controlplane', 'SandboxControlPlane');
export const KubeadmConfig = kindIn('bootstrap', 'KubeadmConfig');
export const KubeadmConfigTemplate = kindIn('bootstrap', 'KubeadmConfigTemplate');
export const OtherConfig = kindIn('bootstrap', 'OtherConfig');
export const OtherConfigTemplate = kindIn('bootstrap', 'OtherConfigTemplate');

export const contractLabel = { 'cluster.x-k8s.io/v1beta2': 'v1beta2' };

export const referenceTo = ({ group, kind }, name: string) => ({ apiGroup: group, kind, name });

export const crdOf = ({ group, version, kind, plural }) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}`, labels: contractLabel },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind, plural },
    versions: [
      {
        ...{ name: version, served: true, storage: true, subresources: { status: {} } },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

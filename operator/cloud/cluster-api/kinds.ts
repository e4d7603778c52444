// The parts of Cluster API's objects that we read, as of its API v1beta2.
import { defineKind, type Kind, type KubeObject } from '../../sdk/resource.js';

export const group = 'cluster.x-k8s.io';
export const clusterNameLabel = `${group}/cluster-name`;
/** With the Cluster's name, on what we have made. */
export const ownerLabel = 'poolwright.dev/cluster';

export type Strings = Readonly<Record<string, string>>;
export type Fields = Readonly<Record<string, unknown>>;

/** It has no version. The CRD's label says which one to use. */
export interface Reference {
  readonly apiGroup: string;
  readonly kind: string;
  readonly name: string;
}

export interface Marks {
  readonly labels?: Strings;
  readonly annotations?: Strings;
}

export interface MachineSpec {
  readonly clusterName: string;
  readonly version?: string;
  readonly bootstrap: { readonly configRef?: Reference; readonly dataSecretName?: string };
  readonly infrastructureRef: Reference;
  readonly failureDomain?: string;
  readonly providerID?: string;
}

export interface Cluster extends KubeObject {
  spec?: { paused?: boolean; controlPlaneRef?: Reference };
  status?: { failureDomains?: { name: string }[] };
}

export interface ControlPlane extends KubeObject {
  spec?: { version?: string };
  status?: { version?: string };
}

export interface MachineDeployment extends KubeObject {
  spec: {
    clusterName: string;
    replicas?: number;
    selector?: { matchLabels?: Strings };
    template: { metadata?: Marks; spec: MachineSpec };
  };
}

export interface CapiMachine extends KubeObject {
  spec: MachineSpec;
  status?: { conditions?: { type: string; status: string; reason?: string; message?: string }[] };
}

/** Of infrastructure or of bootstrap data. The second may hold secrets. */
export interface Template extends KubeObject {
  spec?: { template?: { metadata?: Marks; spec?: Fields } };
  status?: {
    capacity?: Readonly<Record<string, string | number>>;
    nodeInfo?: { architecture?: string; operatingSystem?: string };
  };
}

const core = <T extends KubeObject>(kind: string): Kind<T> =>
  defineKind<T>({ group, version: 'v1beta2', kind, plural: `${kind.toLowerCase()}s`, namespaced: true });

export const Cluster = core<Cluster>('Cluster');
export const MachineDeployment = core<MachineDeployment>('MachineDeployment');
export const CapiMachine = core<CapiMachine>('Machine');

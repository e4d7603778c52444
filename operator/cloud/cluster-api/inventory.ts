// The MachineDeployments that can serve as instance types today, with their templates.
import { byKey, digest, type InstanceType, taints } from '../../../crds/index.js';
import { hasCode, type Kind } from '../../sdk/index.js';
import { instanceTypeOf, Unusable } from './instance-type.js';
import {
  type Cluster,
  type ControlPlane,
  MachineDeployment,
  type Reference,
  type Template,
} from './kinds.js';
import type { Management } from './management.js';
import { isKubeadm, type Recipe } from './manifests.js';

const registersAnnotation = 'poolwright.dev/registers-taint';

export interface Usable {
  readonly deployment: MachineDeployment;
  readonly type: InstanceType;
  /** The version of Kubernetes, `@`, and a digest of all else that a machine is built from. No name is part of it. */
  readonly image: string;
  readonly infrastructure: Template;
  readonly bootstrap?: Template;
}

export type Entry = Usable | { readonly deployment: MachineDeployment; readonly fault: string };

export interface Inventory {
  readonly cluster: Cluster;
  /** Each MachineDeployment of the Cluster, by name. */
  readonly entries: readonly Entry[];
  /** The version that the control plane runs, where it says. */
  readonly version?: string;
  /** Why no machine can join for now. */
  readonly hold?: string;
}

export const isUsable = (entry: Entry): entry is Usable => 'type' in entry;

/** Throws ClusterUnavailable. */
export async function readInventory(management: Management, signal: AbortSignal): Promise<Inventory> {
  const { namespace, clusterName } = management;
  const client = management.client.with({ signal });
  const cluster = await management.cluster(signal);
  const listings = new Map<Kind, Template[]>();
  const templateAt = async (reference: Reference): Promise<Template> => {
    const kind = await management.kindOf<Template>(reference, signal);
    const all =
      listings.get(kind) ??
      (await client.list(kind, { namespace }).catch((error: unknown) => {
        if (!hasCode(error, 403)) throw error;
        throw new Unusable(
          `poolwright may not list ${kind.plural}.${kind.group}; add that to its Role, with get and create`,
        );
      }));
    listings.set(kind, all);
    const found = all.find(({ metadata }) => metadata.name === reference.name);
    if (!found) throw new Unusable(`its ${reference.kind} ${reference.name} does not exist; create it`);
    return found;
  };

  const reference = cluster.spec?.controlPlaneRef;
  const { spec, status } =
    (reference &&
      (await client.get(
        await management.kindOf<ControlPlane>(reference, signal),
        reference.name,
        namespace,
      ))) ??
    {};
  // A managed control plane may report its version in another spelling, or with a patch of its own choosing.
  const isUpgrading = spec?.version && status?.version && minorOf(spec.version) !== minorOf(status.version);
  const hold = isUpgrading ? `the control plane is being upgraded to ${spec.version ?? ''}` : undefined;

  const entries: Entry[] = [];
  for (const deployment of await client.list(MachineDeployment, { namespace })) {
    if (deployment.spec.clusterName !== clusterName || deployment.metadata.deletionTimestamp) continue;
    try {
      const usable = await usableOf(deployment, cluster, templateAt);
      const skew = hold ? undefined : skewOf(deployment.spec.template.spec, status?.version);
      if (skew) throw new Unusable(`${skew}; set that version in it`);
      entries.push(usable);
    } catch (error) {
      if (!(error instanceof Unusable)) throw error;
      entries.push({ deployment, fault: `MachineDeployment ${deployment.metadata.name}: ${error.message}` });
    }
  }

  return { cluster, entries, version: status?.version, hold };
}

/** Why a machine could not join, as kubeadm joins only at the control plane's minor version. */
export function skewOf(
  { version, bootstrap: { configRef } }: Recipe,
  running: string | undefined,
): string | undefined {
  const isSkewed =
    configRef && isKubeadm(configRef) && version && running && minorOf(version) !== minorOf(running);
  return isSkewed ? `kubeadm ${version} cannot join a control plane that runs ${running}` : undefined;
}

const minorOf = (version: string): string | undefined => /\d+\.\d+/.exec(version)?.[0];

/** Throws Unusable. */
async function usableOf(
  deployment: MachineDeployment,
  cluster: Cluster,
  templateAt: (reference: Reference) => Promise<Template>,
): Promise<Usable> {
  const { replicas, template } = deployment.spec;
  if (replicas !== 0)
    throw new Unusable('it has replicas of its own; scale it to zero, or narrow the selector');
  const {
    version = '',
    failureDomain,
    infrastructureRef,
    bootstrap: { configRef, dataSecretName },
  } = template.spec;
  const infrastructure = await templateAt(infrastructureRef);
  const bootstrap = configRef && (await templateAt(configRef));
  const isTainted =
    (configRef && isKubeadm(configRef)) ||
    deployment.metadata.annotations?.[registersAnnotation] === 'true' ||
    JSON.stringify(bootstrap?.spec ?? {}).includes(taints.unregistered);
  if (!isTainted)
    throw new Unusable(
      `poolwright cannot add a taint to ${configRef ? `a ${configRef.kind}` : 'a fixed bootstrap Secret'}; have the kubelet register with ${taints.unregistered}:NoSchedule, and annotate the MachineDeployment ${registersAnnotation}=true`,
    );
  const parts = [infrastructure, bootstrap].map((it) => [it?.kind, inOrder(it?.spec?.template?.spec)]);
  const image = `${version}@${digest([version, failureDomain, dataSecretName, parts], 20)}`;
  return {
    deployment,
    type: instanceTypeOf(deployment, infrastructure, cluster),
    image,
    infrastructure,
    bootstrap,
  };
}

function inOrder(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  return Array.isArray(value)
    ? value.map(inOrder)
    : Object.fromEntries(
        Object.entries(value)
          .sort(byKey)
          .map(([key, it]) => [key, inOrder(it)]),
      );
}

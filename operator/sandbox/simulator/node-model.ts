// What a machine's Node looks like. Pure.
import { amountOf, type Amounts, formatAmount, formatAmounts, labels } from '../../../crds/index.js';
import { providerIDOf } from '../../cloud/local/index.js';
import type { DeepReadonly, Node, Patch } from '../../sdk/index.js';
import { conditionsOf } from './node-conditions.js';
import { isReachable, type Machine } from './world.js';

type Status = NonNullable<Node['status']>;

/** Those that a kubelet finds out for itself, or that EKS's cloud controller sets. */
const platformLabels: readonly string[] = [
  ...[labels.arch, labels.os, labels.instanceType, labels.zone, labels.region],
  ...[labels.legacyZone, labels.legacyRegion],
  ...['arch', 'os', 'instance-type'].map((name) => `beta.kubernetes.io/${name}`),
];

/** A kubelet may not set every label. The operator adds the rest. */
function labelsOf({ metadata, spec }: Machine): Record<string, string> {
  const known = Object.entries(spec.labels).filter(([key]) => !spec.kubelet || platformLabels.includes(key));
  return { ...Object.fromEntries(known), ...spec.kubelet?.labels, [labels.hostname]: metadata.name };
}

export function nodeFor(machine: Machine, now: string): Node {
  const { name } = machine.metadata;
  const { spec } = machine;
  return {
    metadata: {
      name,
      labels: labelsOf(machine),
      annotations: { 'volumes.kubernetes.io/controller-managed-attach-detach': 'true' },
    },
    spec: { providerID: providerIDOf(machine), taints: [...spec.taints] },
    status: {
      capacity: formatAmounts(reported(spec.capacity, machine, false)),
      allocatable: formatAmounts(reported(spec.allocatable, machine, false)),
      conditions: conditionsOf(machine, now),
      addresses: [{ type: 'Hostname', address: name }],
      nodeInfo: {
        architecture: spec.labels[labels.arch] ?? '',
        operatingSystem: spec.labels[labels.os] ?? '',
        osImage: spec.image,
        machineID: machine.metadata.uid ?? '',
        systemUUID: '',
        bootID: '',
        kernelVersion: '',
        containerRuntimeVersion: '',
        kubeletVersion: 'v1.34.0-simulated',
        kubeProxyVersion: '',
      },
    },
  };
}

export interface NodeFacts {
  readonly machine: Machine | undefined;
  readonly agentsUp: boolean;
  readonly volumesInUse: readonly string[];
  readonly now: string;
}

/** What to change in a Node's status, or nothing if it is right. Others' conditions and resources stay. */
export function statusChange(status: DeepReadonly<Status>, facts: NodeFacts): Patch<Status> | undefined {
  const { machine, agentsUp, volumesInUse, now } = facts;
  const conditions = status.conditions ?? [];
  const change: Record<string, unknown> = {};
  const changed = conditionsOf(machine, now).filter(
    (wanted) => conditions.find(({ type }) => type === wanted.type)?.status !== wanted.status,
  );
  if (changed.length > 0) {
    const kept = conditions.filter(({ type }) => !changed.some((it) => it.type === type));
    change.conditions = [...kept, ...changed];
  }
  if (isReachable(machine)) {
    if (volumesInUse.join() !== (status.volumesInUse ?? []).join()) change.volumesInUse = volumesInUse;
    Object.assign(
      change,
      amountsChange(status, machine, agentsUp, () => true),
    );
  }
  return Object.keys(change).length > 0 ? change : undefined;
}

function amountsChange(
  status: DeepReadonly<Status>,
  machine: Machine,
  agentsUp: boolean,
  isIncluded: (resource: string) => boolean,
): Patch<Status> {
  const change: Record<string, unknown> = {};
  for (const field of ['capacity', 'allocatable'] as const) {
    const wanted = reported(machine.spec[field], machine, agentsUp);
    const wrong = Object.keys(machine.spec[field])
      .filter(isIncluded)
      .flatMap((resource) => {
        const [has, amount] = [status[field]?.[resource], wanted[resource]];
        if ((has === undefined ? undefined : amountOf(resource, has)) === amount) return [];
        return [[resource, amount === undefined ? null : formatAmount(resource, amount)] as const];
      });
    if (wrong.length > 0) change[field] = Object.fromEntries(wrong);
  }
  return change;
}

const isExtended = (resource: string): boolean => resource.includes('/');

/** What a device plugin changes in a Node's status, or nothing if it is right. */
export function deviceChange(status: DeepReadonly<Status>, machine: Machine): Patch<Status> | undefined {
  const change = amountsChange(status, machine, true, isExtended);
  return Object.keys(change).length > 0 ? change : undefined;
}

/** The CSI drivers that a machine runs: the cluster's, and any more that its type names. */
export const driversOf = ({ spec }: Machine, drivers: readonly string[]): string[] => [
  ...new Set([...drivers, ...Object.keys(spec.volumeLimits)]),
];

/** The size of a machine's disk, in bytes. */
export const diskOf = (machine: Machine): number =>
  reported(machine.spec.capacity, machine, false)['ephemeral-storage'] ?? 0;

/** Extended resources come from a device plugin, which is one of the node's agents. */
function reported(amounts: Amounts, { spec: { fault } }: Machine, agentsUp: boolean): Amounts {
  const hasDevices = agentsUp && fault !== 'NoDevices';
  return Object.fromEntries(
    Object.entries(amounts)
      .filter(([resource]) => hasDevices || !isExtended(resource))
      .map(([resource, amount]) => [
        resource,
        fault === 'SmallDisk' && resource === 'ephemeral-storage' ? Math.floor(amount / 4) : amount,
      ]),
  );
}

/**
 * A machine is not told which of its taints are the pool's startup taints, so its agents go by the key, as
 * real ones do: `node.cilium.io/agent-not-ready`, say. Kubernetes' own taints are for Kubernetes to lift.
 */
export function isLiftedByAgent(machine: Machine, key: string): boolean {
  return (
    /not-?ready|startup|uninitialized/i.test(key) &&
    !key.startsWith('node.kubernetes.io/') &&
    machine.spec.taints.some((taint) => taint.key === key)
  );
}

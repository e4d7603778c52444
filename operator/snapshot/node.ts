import {
  amountsOf,
  annotations,
  labels,
  taints,
  type Amounts,
  type ClaimSpec,
  type ClaimStatus,
  type NodeClaim,
  type Taint,
} from '../../crds/index.js';
import type { DeepReadonly, Node } from '../../crds/kubernetes.js';
import { timeOf } from './metadata.js';
import { nodeProtection, type Protection } from './protection.js';
import { readReturns, type Returns } from './returns.js';
import type { Labels } from './selectors.js';

export interface NodeRecord {
  readonly name: string;
  readonly labels: Labels;
  /** With the cordon's taint, whenever the node is cordoned. */
  readonly taints: readonly Taint[];
  readonly providerID?: string;
  /** Set when the node is ours. */
  readonly pool?: string;
  readonly revision?: string;
  /** These two include the devices that DRA serves as extended resources. */
  readonly capacity: Amounts;
  readonly allocatable: Amounts;
  /** What the Node itself says, where such devices were added. */
  readonly reported?: { readonly capacity: Amounts; readonly allocatable: Amounts };
  /** Absent when its kubelet declares none, as before Kubernetes 1.36. */
  readonly declaredFeatures?: readonly string[];
  readonly createdAt: number;
  readonly ready: boolean;
  /** When `ready` last changed. */
  readonly readyChangedAt: number;
  /** The pressure conditions that hold, each with when it began. */
  readonly pressure?: readonly { readonly type: string; readonly since: number }[];
  /** Every condition but Ready, each with when it took that status. */
  readonly conditions?: readonly { readonly type: string; readonly status: string; readonly since: number }[];
  readonly cordoned: boolean;
  /** It still has the taint that it registered with, or the cordon that replaced that. */
  readonly gated: boolean;
  readonly openedAt?: number;
  readonly draining?: { readonly reason: string; readonly since: number };
  readonly returns?: Returns;
  readonly deleting: boolean;
  readonly protection?: Protection;
  /** Someone has run `poolwright node replace`. */
  readonly isToBeReplaced?: boolean;
}

const pressureConditions = ['DiskPressure', 'MemoryPressure', 'PIDPressure'];
const readinessTaints = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

export function readNode({ metadata, spec, status }: DeepReadonly<Node>): NodeRecord {
  const notes = metadata.annotations ?? {};
  const createdAt = timeOf(metadata.creationTimestamp) ?? 0;
  const ready = status?.conditions?.find((condition) => condition.type === 'Ready');
  const openedAt = timeOf(notes[annotations.openedAt]);
  // The node controller mirrors cordon and readiness in taints, a moment late, and can put one back just after we open.
  const isStale = ({ key }: Taint): boolean =>
    openedAt !== undefined &&
    (key === taints.cordon
      ? !spec?.unschedulable
      : ready?.status === 'True' && readinessTaints.includes(key));
  const own: Taint[] = (spec?.taints ?? [])
    .filter((taint) => !isStale(taint))
    .map(({ key, value, effect }) => ({ key, value, effect }));
  if (spec?.unschedulable && !own.some((taint) => taint.key === taints.cordon))
    own.push({ key: taints.cordon, effect: 'NoSchedule' });
  const conditions = status?.conditions
    ?.filter(({ type }) => type !== 'Ready')
    .map((it) => ({ type: it.type, status: it.status, since: timeOf(it.lastTransitionTime) ?? createdAt }));
  const pressure = conditions
    ?.filter((it) => it.status === 'True' && pressureConditions.includes(it.type))
    .map(({ type, since }) => ({ type, since }));
  const drainReason = notes[annotations.draining];
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    taints: own,
    providerID: spec?.providerID,
    pool: metadata.labels?.[labels.pool],
    revision: notes[annotations.revision],
    capacity: amountsOf(status?.capacity ?? status?.allocatable),
    allocatable: amountsOf(status?.allocatable ?? status?.capacity),
    declaredFeatures: (status as { readonly declaredFeatures?: readonly string[] } | undefined)
      ?.declaredFeatures,
    createdAt,
    ready: ready?.status === 'True',
    readyChangedAt: timeOf(ready?.lastTransitionTime) ?? createdAt,
    pressure: pressure?.length ? pressure : undefined,
    conditions: conditions?.length ? conditions : undefined,
    cordoned: spec?.unschedulable === true,
    gated: notes[annotations.gated] !== undefined || own.some((taint) => taint.key === taints.unregistered),
    openedAt,
    draining:
      drainReason === undefined
        ? undefined
        : { reason: drainReason, since: timeOf(notes[annotations.drainingSince]) ?? 0 },
    returns: readReturns(notes),
    deleting: Boolean(metadata.deletionTimestamp),
    protection: nodeProtection(notes),
    isToBeReplaced: notes[annotations.replace] !== undefined,
  };
}

export interface NodeClaimRecord {
  readonly name: string;
  readonly createdAt: number;
  /** When the operator recorded its machine. */
  readonly launchedAt?: number;
  readonly deleting: boolean;
  /** The operator has noted why it goes, so nobody deleted it by hand. */
  readonly isDismissed?: boolean;
  readonly spec: DeepReadonly<ClaimSpec>;
  readonly status: DeepReadonly<ClaimStatus>;
}

export function readNodeClaim({ metadata, spec, status }: DeepReadonly<NodeClaim>): NodeClaimRecord {
  const launched = status?.conditions?.find((it) => it.type === 'Launched' && it.status === 'True');
  return {
    name: metadata.name,
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    launchedAt: timeOf(launched?.lastTransitionTime),
    deleting: Boolean(metadata.deletionTimestamp),
    isDismissed: metadata.annotations?.[annotations.draining] !== undefined,
    spec,
    status: status ?? {},
  };
}

// Each change to a Node, as one patch. Pure. A patch replaces lists whole, so it needs a lock: see `changeNode`.
import {
  annotations,
  finalizer,
  karpenterCapacityType,
  labels,
  type Taint,
  taints,
  vacatedLabel,
} from '../../../crds/index.js';
import type { Node, Patch } from '../../sdk/index.js';
import { drainingTaints, exhausted, readReturns, type Returns } from '../../snapshot/returns.js';
import type { CachedNode } from './caches.js';
import type { Cause } from './causes.js';

/** The value that we give `outOfLoadBalancers`, so that we never remove one that the pool or a person set. */
const ourMark = 'poolwright';

/** Nothing, if the node needs no such change or must not have it. */
export type NodeChange = (node: CachedNode) => Patch<Node> | undefined;

type Strings = Readonly<Record<string, string>>;
type Edits = Record<string, string | null>;
type Taints = NonNullable<NonNullable<CachedNode['spec']>['taints']>;

const noteOf = (node: CachedNode, key: string): string | undefined => node.metadata.annotations?.[key];
const without = (list: Taints | undefined, ...keys: string[]): Taints =>
  (list ?? []).filter(({ key }) => !keys.includes(key));
const timestamp = (now: number): string => new Date(now).toISOString();

export const isOurs = (node: CachedNode): boolean => node.metadata.labels?.[labels.pool] !== undefined;
export const isGated = (node: CachedNode): boolean => noteOf(node, annotations.gated) !== undefined;
export const hasOpened = (node: CachedNode): boolean => noteOf(node, annotations.openedAt) !== undefined;
export const isDraining = (node: CachedNode): boolean => noteOf(node, annotations.draining) !== undefined;
const isVacated = (node: CachedNode): boolean => node.metadata.labels?.[vacatedLabel] !== undefined;
export const isUnregistered = (node: CachedNode): boolean =>
  node.spec?.taints?.some(({ key }) => key === taints.unregistered) ?? false;
export const mayOpen = (node: CachedNode): boolean =>
  isGated(node) && !isDraining(node) && !node.metadata.deletionTimestamp;
const readyConditionOf = (node: CachedNode | undefined): string | undefined =>
  node?.status?.conditions?.find(({ type }) => type === 'Ready')?.status;
/** Its kubelet has reported, and then stopped. */
export const hasGoneSilent = (node: CachedNode | undefined): boolean => readyConditionOf(node) === 'Unknown';
/** `Unknown` means that the kubelet has stopped answering. */
export const readinessOf = (node: CachedNode | undefined): string => readyConditionOf(node) ?? 'Unknown';

/** The flag and its taint change together, or the scheduler would see one without the other. */
function cordon(on: boolean, list: Taints | undefined): Patch<Node>['spec'] {
  const others = without(list, taints.cordon);
  return on
    ? { unschedulable: true, taints: [...others, { key: taints.cordon, effect: 'NoSchedule' }] }
    : { unschedulable: null, taints: others };
}

export interface Registration {
  /** Added where the node has no label of that key. */
  readonly labels: Strings;
  readonly taints: readonly Taint[];
  readonly poolAnnotations: Strings;
  readonly revision?: string;
  readonly commit?: string;
}

/** Swaps the taint that it registered with for a cordon, under which its daemons can start. */
export const register =
  (facts: Registration): NodeChange =>
  (node) => {
    if (node.metadata.deletionTimestamp) return undefined;
    if (!isUnregistered(node) && (isGated(node) || hasOpened(node))) return undefined;
    const has = without(node.spec?.taints, taints.unregistered);
    const lacks = facts.taints.filter(
      (it) => !has.some(({ key, effect }) => key === it.key && effect === it.effect),
    );
    return {
      metadata: {
        labels: { ...facts.labels, ...node.metadata.labels },
        annotations: {
          ...poolAnnotationEdits(node, facts.poolAnnotations),
          [annotations.gated]: 'true',
          [annotations.revision]: facts.revision,
          [annotations.commit]: facts.commit,
        },
        finalizers: [...new Set([...(node.metadata.finalizers ?? []), finalizer])],
      },
      spec: cordon(true, [...has, ...lacks]),
    };
  };

/** Without its pool's label, a node would look like another owner's. One that `disown` has given up is left alone. */
export const restorePoolLabel =
  (pool: string): NodeChange =>
  (node) =>
    !isOurs(node) && (isGated(node) || hasOpened(node))
      ? { metadata: { labels: { [labels.pool]: pool } } }
      : undefined;

/** A reservation can end before its machine does. `capacityType` is the claim's. */
export const leaveReservation =
  (capacityType = 'reserved'): NodeChange =>
  ({ metadata }) =>
    metadata.labels?.[labels.capacityType] === 'reserved' && capacityType !== 'reserved'
      ? {
          metadata: {
            labels: { [labels.capacityType]: capacityType, [karpenterCapacityType]: capacityType },
          },
        }
      : undefined;

export const open =
  (now: number): NodeChange =>
  (node) =>
    mayOpen(node)
      ? {
          metadata: { annotations: { [annotations.gated]: null, [annotations.openedAt]: timestamp(now) } },
          spec: cordon(false, node.spec?.taints),
        }
      : undefined;

const withDrainingTaints = (list: Taints | undefined): Taints => [
  ...without(list, taints.draining),
  ...drainingTaints,
];

export const startDrain =
  ({ reason, message }: Cause, now: number): NodeChange =>
  (node) =>
    isDraining(node)
      ? undefined
      : {
          metadata: {
            labels: {
              [labels.outOfLoadBalancers]: node.metadata.labels?.[labels.outOfLoadBalancers] ?? ourMark,
            },
            annotations: {
              [annotations.draining]: reason,
              [annotations.drainingSince]: timestamp(now),
              [annotations.drainingMessage]: message,
              [annotations.cordonedBefore]: node.spec?.unschedulable ? 'true' : null,
              [annotations.returns]: null,
            },
          },
          spec: cordon(true, withDrainingTaints(node.spec?.taints)),
        };

/**
 * Makes the taints follow the annotation, which an earlier version of poolwright or a person may have set or removed
 * alone.
 */
export const syncDrainingTaints: NodeChange = (node) => {
  const list = node.spec?.taints;
  const present = list?.filter(({ key }) => key === taints.draining).length ?? 0;
  if (present === (isDraining(node) ? drainingTaints.length : 0)) return undefined;
  return { spec: { taints: isDraining(node) ? withDrainingTaints(list) : without(list, taints.draining) } };
};

export const noteReturns =
  (returns: Returns): NodeChange =>
  (node) =>
    isDraining(node)
      ? { metadata: { annotations: { [annotations.returns]: JSON.stringify(returns) } } }
      : undefined;

export const markVacated: NodeChange = (node) =>
  isDraining(node) && !isVacated(node) ? { metadata: { labels: { [vacatedLabel]: 'true' } } } : undefined;

/** Pods that tolerate every taint can land on a node that was vacated. */
export const unmarkVacated: NodeChange = (node) =>
  isVacated(node) ? { metadata: { labels: { [vacatedLabel]: null } } } : undefined;

const drainNotes = [
  annotations.draining,
  annotations.drainingSince,
  annotations.drainingMessage,
  annotations.cordonedBefore,
];

function drainUndone(node: CachedNode): { labels: Edits; annotations: Edits; cordoned: boolean } {
  const marked = node.metadata.labels?.[labels.outOfLoadBalancers] === ourMark;
  return {
    labels: {
      ...(marked && { [labels.outOfLoadBalancers]: null }),
      ...(isVacated(node) && { [vacatedLabel]: null }),
    },
    annotations: Object.fromEntries(drainNotes.map((key) => [key, null])),
    cordoned: isDraining(node)
      ? noteOf(node, annotations.cordonedBefore) !== undefined
      : node.spec?.unschedulable === true,
  };
}

export const cancelDrain: NodeChange = (node) => {
  if (!isDraining(node) || node.metadata.deletionTimestamp) return undefined;
  const { cordoned, ...metadata } = drainUndone(node);
  // A count that has blocked the node stays, or the next drain would evict the same pods again.
  if (exhausted(readReturns(node.metadata.annotations)).length === 0)
    metadata.annotations[annotations.returns] = null;
  return { metadata, spec: cordon(cordoned, without(node.spec?.taints, taints.draining)) };
};

/** No effect means no taint. */
const setTaint =
  (key: string, effect: string | undefined): NodeChange =>
  (node) => {
    const marks = (node.spec?.taints ?? []).filter((taint) => taint.key === key);
    if (marks.length <= 1 && marks[0]?.effect === effect) return undefined;
    const others = without(node.spec?.taints, key);
    return { spec: { taints: effect ? [...others, { key, effect }] : others } };
  };

export const markOutdated = (effect: string | undefined): NodeChange => setTaint(taints.outdated, effect);

export const markSurplus = (isSurplus: boolean): NodeChange =>
  setTaint(taints.surplus, isSurplus ? 'PreferNoSchedule' : undefined);

/** For a foreign node that no pool replaces any more. */
export const forgetReturns: NodeChange = (node) =>
  !isOurs(node) && noteOf(node, annotations.returns) !== undefined
    ? { metadata: { annotations: { [annotations.returns]: null } } }
    : undefined;

/** A pool cannot set these, as they hold the node's state. */
const ownNotes: readonly string[] = [
  annotations.revision,
  annotations.commit,
  annotations.gated,
  annotations.openedAt,
  annotations.poolAnnotations,
  annotations.returns,
  annotations.replace,
  ...drainNotes,
];

function poolAnnotationEdits(node: CachedNode, fromPool: Strings): Edits {
  const settable = (key: string): boolean => key !== '' && !ownNotes.includes(key);
  const keys = Object.keys(fromPool).filter(settable).sort();
  const copied = (noteOf(node, annotations.poolAnnotations) ?? '').split(',').filter(settable);
  const wanted = new Map<string, string | null>(copied.map((key) => [key, null]));
  for (const key of keys) wanted.set(key, fromPool[key] ?? null);
  wanted.set(annotations.poolAnnotations, keys.join(',') || null);
  return Object.fromEntries([...wanted].filter(([key, value]) => (noteOf(node, key) ?? null) !== value));
}

export const copyAnnotations =
  (fromPool: Strings): NodeChange =>
  (node) => {
    const edits = poolAnnotationEdits(node, fromPool);
    return Object.keys(edits).length > 0 ? { metadata: { annotations: edits } } : undefined;
  };

const othersFinalizers = (node: CachedNode): string[] =>
  (node.metadata.finalizers ?? []).filter((name) => name !== finalizer);

export const dropFinalizer: NodeChange = (node) =>
  node.metadata.finalizers?.includes(finalizer)
    ? { metadata: { finalizers: othersFinalizers(node) } }
    : undefined;

/** Removes our marks, and leaves the node serving. Labels that describe the machine stay, as pods select on them. */
export const disown: NodeChange = (node) => {
  if (!isOurs(node)) return undefined;
  const undone = drainUndone(node);
  return {
    metadata: {
      labels: { ...undone.labels, [labels.pool]: null, [labels.templateHash]: null },
      annotations: Object.fromEntries(ownNotes.map((key) => [key, null])),
      finalizers: othersFinalizers(node),
    },
    spec: cordon(
      undone.cordoned,
      without(node.spec?.taints, taints.outdated, taints.surplus, taints.draining),
    ),
  };
};

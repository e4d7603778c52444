// The annotations that say whether a pod or a node may be disrupted: ours, Karpenter's and Cluster Autoscaler's.
import { annotations } from '../../crds/index.js';

export interface Protection {
  /** The annotation, for messages. */
  readonly by: string;
  readonly until: number;
}

type Notes = Readonly<Record<string, string>> | undefined;

const karpenters = 'karpenter.sh/do-not-disrupt';
export const safeToEvict = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const daemonSetPod = 'cluster-autoscaler.kubernetes.io/daemonset-pod';
const onPods = {
  [annotations.doNotDisrupt]: 'true',
  [karpenters]: 'true',
  'karpenter.sh/do-not-evict': 'true',
  [safeToEvict]: 'false',
};
const onNodes = {
  [annotations.doNotDisrupt]: 'true',
  [karpenters]: 'true',
  'karpenter.sh/do-not-consolidate': 'true',
  'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true',
};

export const disruptionAnnotations: ReadonlySet<string> = new Set([
  ...Object.keys({ ...onPods, ...onNodes }),
  daemonSetPod,
]);

/** Its owner accepts that a pod with no controller, or a local volume, is lost with its node. */
export const isSafeToEvict = (notes: Notes): boolean => notes?.[safeToEvict] === 'true';

/** It belongs to its node as a DaemonSet's pod does, whatever owns it. A storage driver's mount pod is one. */
export const isMarkedAsDaemon = (notes: Notes): boolean => notes?.[daemonSetPod] === 'true';

function lasting(notes: Notes, values: Readonly<Record<string, string>>): Protection | undefined {
  if (!notes) return undefined;
  const key = Object.keys(values).find((each) => notes[each] === values[each]);
  return key === undefined
    ? undefined
    : { by: values[key] === 'true' ? key : `${key}: "${values[key] ?? ''}"`, until: Infinity };
}

export const nodeProtection = (notes: Notes): Protection | undefined => lasting(notes, onNodes);

/** Karpenter's annotation may hold a duration, which runs from the pod's start. */
export function podProtection(notes: Notes, startedAt = Infinity): Protection | undefined {
  const length = goDuration(notes?.[karpenters]);
  return lasting(notes, onPods) ?? (length > 0 ? { by: karpenters, until: startedAt + length } : undefined);
}

export const isProtected = ({ protection }: { readonly protection?: Protection }, now: number): boolean =>
  protection !== undefined && now < protection.until;

const goUnits: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Zero for what Go would not read as a duration, which Karpenter ignores too. */
function goDuration(text: string | undefined): number {
  if (text === undefined || text.length > 64 || !/^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text)) return 0;
  return [...text.matchAll(/([\d.]+)(ms|s|m|h)/g)].reduce(
    (total, [, count, unit = '']) => total + Number(count) * (goUnits[unit] ?? 0),
    0,
  );
}

// The names of other autoscalers that poolwright honours, so that workloads move to it unchanged.
import { group, labels } from './names.js';

/** A node has one of these when Karpenter runs it. Ours never do, or Karpenter would take them for its own. */
export const karpenterPoolLabels = ['karpenter.sh/nodepool', 'karpenter.sh/provisioner-name'] as const;
export const karpenterCapacityType = 'karpenter.sh/capacity-type';

const ourInstancePrefix = `${group}/instance-`;

/** Karpenter's name for a label of ours, where it has one. The values are the same. */
export function karpenterTwinOf(key: string): string | undefined {
  if (key === labels.capacityType) return karpenterCapacityType;
  return key.startsWith(ourInstancePrefix)
    ? `karpenter.k8s.aws/instance-${key.slice(ourInstancePrefix.length)}`
    : undefined;
}

/** On a foreign node that `replaces` has drained. Its owner may now end the machine. */
export const vacatedLabel = `${group}/vacated`;

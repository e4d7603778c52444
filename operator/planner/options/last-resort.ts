// Some types look cheap and make poor nodes: burstable ones, those on Xen, and those with next to no memory.
import { amountOf, karpenterTwinOf, labels, type InstanceType } from '../../../crds/index.js';
import { optInLabelsOf } from '../../cloud/planning/index.js';
import type { Selector } from '../../snapshot/selectors.js';

/** With less, the kubelet and the daemons leave a pod that requests no memory too little to start. */
const leastMemoryMiB = 2048;
/** A machine reports this share of its nominal memory, or more. */
const reportedShare = 0.9;

function isTiny({ labels: own, capacity }: InstanceType): boolean {
  const nominal = own[labels.memory] ?? amountOf('memory', capacity.memory ?? 0) / 2 ** 20 / reportedShare;
  return Number(nominal) < leastMemoryMiB;
}

/** Whether the type is such a one, and no requirement asks for it. It is then only for pods that no other can serve. */
export function isLastResort(type: InstanceType, requirements: Selector): boolean {
  const keys = optInLabelsOf(type);
  if (!keys && !isTiny(type)) return false;
  const names = (key: string, value: string | undefined): boolean =>
    requirements.some(
      (it) =>
        it.operator === 'In' &&
        [key, karpenterTwinOf(key)].includes(it.key) &&
        it.values.some((v) => v === value),
    );
  return (
    ![labels.instanceType, 'beta.kubernetes.io/instance-type'].some((key) => names(key, type.name)) &&
    ![labels.family, ...(keys ?? [])].some((key) => names(key, type.labels[key]))
  );
}

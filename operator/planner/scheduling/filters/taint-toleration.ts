// TaintToleration: the pod must tolerate each NoSchedule and NoExecute taint of the node.
import { barringTaint, describeTaint } from '../../../snapshot/selectors.js';
import type { PodClass, PodInfo } from '../pod-info.js';
import { narrowing, type LabelledNode, type Narrowing } from './refusal.js';

export const admits = ({ constraints }: PodClass, { taints }: LabelledNode): boolean =>
  !barringTaint(taints, constraints.tolerations);

export const narrow = ({ class: podClass }: PodInfo): Narrowing[] => [
  narrowing(
    (option) => admits(podClass, option),
    ([first]) => ({
      reason: 'Taint',
      message: `the pod does not tolerate its taint ${describeTaint(barringTaint(first!.taints, podClass.constraints.tolerations)!)}`,
      fix: 'add the toleration, if the pod belongs there',
    }),
  ),
];

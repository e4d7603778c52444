// NodeAffinity: the node must match the pod's nodeSelector and one term of its required node affinity.
import { matchesAny } from '../../../snapshot/selectors.js';
import type { PodClass, PodInfo } from '../pod-info.js';
import { narrowing, unmetIn, type LabelledNode, type Narrowing } from './refusal.js';

export const admits = ({ constraints }: PodClass, { labels, name }: LabelledNode): boolean =>
  matchesAny(constraints.nodeTerms, labels, name);

export const narrow = ({ class: podClass }: PodInfo): Narrowing[] => [
  narrowing(
    (option) => admits(podClass, option),
    (options) => ({
      reason: 'NodeAffinity',
      message: `none of its nodes would meet ${unmetIn(podClass.constraints.nodeTerms, options)}`,
      fix: "change the pod's selector, or the pool's labels or requirements",
    }),
  ),
];

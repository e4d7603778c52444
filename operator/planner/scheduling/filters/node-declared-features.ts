// NodeDeclaredFeatures: the node's kubelet must declare each feature that the pod's spec implies.
import type { PodClass, PodInfo } from '../pod-info.js';
import { narrowing, type LabelledNode, type Narrowing } from './refusal.js';

const missing = ({ constraints }: PodClass, { missingFeatures }: LabelledNode): string | undefined =>
  constraints.features?.find((feature) => missingFeatures?.includes(feature));

export const admits = (podClass: PodClass, node: LabelledNode): boolean =>
  missing(podClass, node) === undefined;

export const narrow = ({ class: podClass }: PodInfo): Narrowing[] => [
  narrowing(
    (option) => admits(podClass, option),
    ([first]) => ({
      reason: 'NodeAffinity',
      message: `its kubelets do not declare the feature ${missing(podClass, first!)!}, which the pod needs`,
      fix: 'give it an image with a kubelet that does',
    }),
  ),
];

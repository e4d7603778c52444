import type { Node, Pod } from '../../../crds/kubernetes.js';

type Labels = Record<string, string>;

export function meets({ key, operator, values = [] }, labels: Labels = {}): boolean {
  const value = labels[key];
  const difference = /^[+-]?[0-9]+$/.test(value ?? '') ? Number(value) - Number(values[0]) : NaN;
  return {
    In: values.includes(value),
    NotIn: !values.includes(value),
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: difference > 0,
    Lt: difference < 0,
    Gte: difference >= 0,
    Lte: difference <= 0,
  }[operator];
}

export const hasLabels = (wanted: Labels = {}, labels: Labels = {}): boolean =>
  Object.entries(wanted).every(([key, value]) => labels[key] === value);

/** An absent selector selects nothing, and an empty one everything. */
export const selects = (selector, labels: Labels = {}): boolean =>
  Boolean(selector) &&
  hasLabels(selector.matchLabels, labels) &&
  (selector.matchExpressions ?? []).every((requirement) => meets(requirement, labels));

/** Terms are alternatives, and an empty one matches no node. */
export const meetsAnyTerm = (terms, node: Node): boolean =>
  terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => meets(requirement, node.metadata.labels)) &&
      matchFields.every((requirement) => meets(requirement, { 'metadata.name': node.metadata.name })),
  );

export function wantsNode({ spec }: Pod, node: Node): boolean {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return (
    hasLabels(spec.nodeSelector, node.metadata.labels) &&
    (!required || meetsAnyTerm(required.nodeSelectorTerms, node))
  );
}

export const tolerates = ({ spec }: Pod, taint): boolean =>
  (spec.tolerations ?? []).some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );

export const toleratesNode = (pod: Pod, node: Node): boolean =>
  (node.spec?.taints ?? []).every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(pod, taint));

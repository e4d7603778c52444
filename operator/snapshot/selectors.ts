import { meets, type Taint } from '../../crds/index.js';

export { meets };

export type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values: readonly string[];
}

/** All must hold. An empty selector matches everything. */
export type Selector = readonly Requirement[];

/** Unranked alternatives. An empty list matches nothing. */
export type NodeTerms = readonly Selector[];

/** The key under which `matchFields` on the node's name is kept. No label can have it. */
export const nodeNameField = '(node name)';

export interface Toleration {
  readonly key?: string;
  readonly operator?: string;
  readonly value?: string;
  readonly effect?: string;
}

/** Safe for keys such as `constructor`. */
export function labelOf(labels: Labels, key: string): string | undefined {
  const value: unknown = labels[key];
  return typeof value === 'string' ? value : undefined;
}

export function matches(selector: Selector, labels: Labels, nodeName?: string): boolean {
  for (const requirement of selector) {
    if (!meets(requirement, requirement.key === nodeNameField ? nodeName : labelOf(labels, requirement.key)))
      return false;
  }
  return true;
}

export function matchesAny(terms: NodeTerms, labels: Labels, nodeName?: string): boolean {
  for (const term of terms) if (matches(term, labels, nodeName)) return true;
  return false;
}

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value, effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      toleratesValue(operator, value ?? '', taint.value ?? ''),
  );
}

/** Stricter than in a node selector: a toleration takes no plus sign and no leading zero. */
const decimal = (text: string): number => (/^(0|-?[1-9][0-9]*)$/.test(text) ? Number(text) : NaN);

function toleratesValue(operator: string | undefined, tolerated: string, value: string): boolean {
  if (!operator || operator === 'Equal') return tolerated === value;
  if (operator === 'Gt') return decimal(value) > decimal(tolerated);
  if (operator === 'Lt') return decimal(value) < decimal(tolerated);
  return operator === 'Exists';
}

/** The first taint that keeps such a pod off the node. */
export function barringTaint(
  taints: readonly Taint[],
  tolerations: readonly Toleration[],
): Taint | undefined {
  for (const taint of taints)
    if (taint.effect !== 'PreferNoSchedule' && !tolerates(tolerations, taint)) return taint;
  return undefined;
}

export function describeRequirement({ key, operator, values }: Requirement): string {
  return operator === 'In' && values.length === 1
    ? `${key}=${values.join()}`
    : `${key} ${operator}${values.length > 0 ? ` [${values.join(', ')}]` : ''}`;
}

export function describeTaint({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}

interface WireRequirement {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

export interface WireSelector {
  readonly matchLabels?: Labels;
  readonly matchExpressions?: readonly WireRequirement[];
}

export interface WireNodeTerm {
  readonly matchExpressions?: readonly WireRequirement[];
  readonly matchFields?: readonly WireRequirement[];
}

export function equalities(labels: Labels | undefined): Requirement[] {
  return labels
    ? Object.keys(labels)
        .sort()
        .map((key) => ({ key, operator: 'In', values: [labels[key] ?? ''] }))
    : [];
}

const readRequirement = ({ key, operator, values }: WireRequirement): Requirement => ({
  key,
  operator,
  values: values ?? [],
});

export function readSelector(selector: WireSelector): Selector {
  return equalities(selector.matchLabels).concat(selector.matchExpressions?.map(readRequirement) ?? []);
}

export function readNodeTerms(terms: readonly WireNodeTerm[] | undefined): NodeTerms {
  return (terms ?? [])
    .map((term) => [
      ...(term.matchExpressions ?? []).map(readRequirement),
      ...(term.matchFields ?? []).map((field) => ({ ...readRequirement(field), key: nodeNameField })),
    ])
    .filter((term) => term.length > 0);
}

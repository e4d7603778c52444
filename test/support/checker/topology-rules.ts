import type { Node, Pod } from '../../../crds/kubernetes.js';
import { selects, toleratesNode, wantsNode } from './matching.js';
import type { World } from './world.js';

export const topologyRules = ['spread', 'pod affinity', 'pod anti-affinity', "another pod's anti-affinity"];

export function* topologyObjections(world: World, pod: Pod, node: Node): Generator<string> {
  const spreads = (pod.spec.topologySpreadConstraints ?? []).filter(
    (c) => c.whenUnsatisfiable === 'DoNotSchedule',
  );
  if (!spreads.every((spread) => keepsSpread(world, pod, node, spread, spreads))) yield 'spread';

  const residents = world.residents();
  if (!keepsAffinity(world, pod, node, residents)) yield 'pod affinity';

  const repels = (owner: Pod, target: Pod, other: Node): boolean =>
    required(owner, 'podAntiAffinity').some(
      (term) => together(term, node, other) && aimsAt(world, owner, term, target),
    );
  if (residents.some((other) => repels(pod, other.pod, other.node))) yield 'pod anti-affinity';
  if (residents.some((other) => repels(other.pod, pod, other.node))) yield "another pod's anti-affinity";
}

const domainOf = ({ topologyKey }, node: Node): string | undefined => node.metadata.labels?.[topologyKey];

const together = (term, a: Node, b: Node): boolean =>
  domainOf(term, a) !== undefined && domainOf(term, a) === domainOf(term, b);

const required = (pod: Pod, kind: 'podAffinity' | 'podAntiAffinity') =>
  pod.spec.affinity?.[kind]?.requiredDuringSchedulingIgnoredDuringExecution ?? [];

/** The selector with the owner's values for `matchLabelKeys` and `mismatchLabelKeys` folded in. */
function selectorOf(
  { metadata: { labels = {} } }: Pod,
  { labelSelector, matchLabelKeys, mismatchLabelKeys },
) {
  if (!labelSelector) return undefined;
  const own = (keys = [], operator: string) =>
    keys.filter((key) => key in labels).map((key) => ({ key, operator, values: [labels[key]] }));
  return {
    matchExpressions: [
      ...Object.entries(labelSelector.matchLabels ?? {}).map(([key, value]) => ({
        key,
        operator: 'In',
        values: [value],
      })),
      ...(labelSelector.matchExpressions ?? []),
      ...own(matchLabelKeys, 'In'),
      ...own(mismatchLabelKeys, 'NotIn'),
    ],
  };
}

function keepsSpread(world: World, pod: Pod, node: Node, spread, all): boolean {
  if (domainOf(spread, node) === undefined) return false;
  const selector = selectorOf(pod, spread);
  // An empty selector matches the pod itself, yet counts no other.
  const counted = ({ metadata }: Pod): boolean =>
    selector?.matchExpressions.length > 0 &&
    metadata.namespace === pod.metadata.namespace &&
    !metadata.deletionTimestamp &&
    selects(selector, metadata.labels);

  const counts = new Map<string, number>();
  for (const other of world.all('Node')) {
    if (all.some((each) => domainOf(each, other) === undefined)) continue;
    if (spread.nodeAffinityPolicy !== 'Ignore' && !wantsNode(pod, other)) continue;
    if (spread.nodeTaintsPolicy === 'Honor' && !toleratesNode(pod, other)) continue;
    const domain = domainOf(spread, other);
    counts.set(domain, (counts.get(domain) ?? 0) + world.podsOn(other).filter(counted).length);
  }
  const least = counts.size < (spread.minDomains ?? 1) ? 0 : Math.min(...counts.values());
  const self = selects(selector, pod.metadata.labels) ? 1 : 0;
  return (counts.get(domainOf(spread, node)) ?? 0) + self - least <= spread.maxSkew;
}

function aimsAt(world: World, owner: Pod, term, { metadata: { namespace, labels } }: Pod): boolean {
  const { namespaces = [], namespaceSelector } = term;
  const namespaceLabels = {
    ...world.get('Namespace', namespace)?.metadata.labels,
    'kubernetes.io/metadata.name': namespace,
  };
  const inScope =
    namespaces.length === 0 && !namespaceSelector
      ? namespace === owner.metadata.namespace
      : namespaces.includes(namespace) || selects(namespaceSelector, namespaceLabels);
  return inScope && selects(selectorOf(owner, term), labels);
}

function keepsAffinity(world: World, pod: Pod, node: Node, residents): boolean {
  const terms = required(pod, 'podAffinity');
  if (terms.some((term) => domainOf(term, node) === undefined)) return false;
  // Only a pod that matches every term counts for any of them.
  const isPartner = (other: Pod): boolean => terms.every((term) => aimsAt(world, pod, term, other));
  const partners = residents.filter(
    (other) => terms.some((term) => domainOf(term, other.node) !== undefined) && isPartner(other.pod),
  );
  if (partners.length === 0) return isPartner(pod);
  return terms.every((term) => partners.some((other) => together(term, node, other.node)));
}

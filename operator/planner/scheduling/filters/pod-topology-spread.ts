// PodTopologySpread: with the pod, the node's domain may hold at most maxSkew more matching pods than the emptiest.
import type { NodeInfo } from '../node-info.js';
import type { PodClass, PodInfo } from '../pod-info.js';
import type { SpreadRule, TopologyRules } from '../topology.js';
import {
  hasTopologyKeys,
  needsTopologyKey,
  type FilterReason,
  type LabelledNode,
  type Narrowing,
  type Refusal,
} from './refusal.js';

export function admits({ constraints }: PodClass, node: LabelledNode): boolean {
  return hasTopologyKeys(node, constraints.spreads);
}

export function filter({ spreads }: TopologyRules, nodeInfo: NodeInfo): FilterReason | undefined {
  for (const spread of spreads) if (exceedsSkew(spread, nodeInfo)) return 'TopologySpread';
  return undefined;
}

/** With fewer than `minDomains` domains, the emptiest counts as having no pod. */
function exceedsSkew({ counter, maxSkew, minDomains, self }: SpreadRule, nodeInfo: NodeInfo): boolean {
  const count = counter.at(nodeInfo) + self;
  return count > maxSkew && count - (counter.domains!.size < minDomains ? 0 : counter.lowest()) > maxSkew;
}

export const narrow = ({ class: { constraints } }: PodInfo): Narrowing[] =>
  constraints.spreads.map(needsTopologyKey);

export function explain({ spreads }: TopologyRules, nodeInfo: NodeInfo): Refusal {
  const key = spreads.find((spread) => exceedsSkew(spread, nodeInfo))?.counter.key ?? '';
  return {
    reason: 'TopologySpread',
    message: `its spread over ${key} would exceed maxSkew in every domain that it can use`,
    fix: 'let a pool launch in the emptiest domain, or loosen the spread',
  };
}

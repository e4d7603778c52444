// What the filters have in common: their reasons, and the way in which they explain one.
import type { Taint } from '../../../../crds/index.js';
import {
  describeRequirement,
  labelOf,
  matches,
  type Labels,
  type NodeTerms,
} from '../../../snapshot/selectors.js';
import type { PoolRefusal } from '../../types.js';
import type { LaunchOption } from '../launch-option.js';

export type FilterReason =
  | 'Resources'
  | 'Taint'
  | 'NodeAffinity'
  | 'VolumeTopology'
  | 'HostPort'
  | 'AttachLimit'
  | 'NoVolume'
  | 'VolumeInUse'
  | 'Devices'
  | 'DeviceClaimInUse'
  | 'TopologySpread'
  | 'PodAffinity'
  | 'PodAntiAffinity';

/** A NodeInfo, or a LaunchOption, which has no name yet. */
export interface LabelledNode {
  readonly name?: string;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly missingFeatures?: readonly string[];
}

export type Refusal = Omit<PoolRefusal, 'pool'>;

/** Keeps the options that meet one rule, or says why none does. */
export type Narrowing = (options: readonly LaunchOption[]) => readonly LaunchOption[] | Refusal;

export const narrowing =
  (keeps: (option: LaunchOption) => boolean, why: (options: readonly LaunchOption[]) => Refusal): Narrowing =>
  (options) => {
    const kept = options.filter(keeps);
    return kept.length > 0 ? kept : why(options);
  };

interface TopologyTerm {
  readonly topologyKey: string;
}

/** Spreads and pod affinity both refuse a node that lacks their topology key. */
export function hasTopologyKeys(node: LabelledNode, terms: readonly TopologyTerm[]): boolean {
  for (const { topologyKey } of terms) if (labelOf(node.labels, topologyKey) === undefined) return false;
  return true;
}

export const needsTopologyKey = ({ topologyKey }: TopologyTerm): Narrowing =>
  narrowing(
    (option) => labelOf(option.labels, topologyKey) !== undefined,
    () => ({
      reason: 'MissingTopologyKey',
      message: `its nodes lack the label ${topologyKey}, which the pod uses as a topology key`,
      fix: 'add the label to the pool',
    }),
  );

/** In words, the requirement that stops the term which got furthest. */
export function unmetIn(terms: NodeTerms, options: readonly LaunchOption[]): string {
  let furthest = { met: -1, text: 'a node that no term describes' };
  for (const term of terms) {
    const met = term.findIndex(
      (_, index) => !options.some((option) => matches(term.slice(0, index + 1), option.labels)),
    );
    if (met > furthest.met) furthest = { met, text: describeRequirement(term[met]!) };
  }
  return furthest.text;
}

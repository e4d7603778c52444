// VolumeBinding: the node must reach each bound volume, and each waiting claim must get a volume there, whether one
// that is free or one that its StorageClass makes. `../volumes.ts` reads what a pod's claims ask for.
import { labels, type Amounts } from '../../../../crds/index.js';
import { matchesAny, type Labels, type NodeTerms } from '../../../snapshot/selectors.js';
import { isLocalStorage } from '../../fleet/local-storage.js';
import type { SchedulingState } from '../index.js';
import type { LaunchOption } from '../launch-option.js';
import type { NodeInfo } from '../node-info.js';
import type { PodClass, PodInfo } from '../pod-info.js';
import type { VolumeChoice } from '../volumes.js';
import {
  narrowing,
  unmetIn,
  type FilterReason,
  type LabelledNode,
  type Narrowing,
  type Refusal,
} from './refusal.js';

export function admits({ volumes }: PodClass, node: LabelledNode): boolean {
  for (const { terms } of volumes.topology) if (!matchesAny(terms, node.labels, node.name)) return false;
  return true;
}

export function filter(
  state: SchedulingState,
  podInfo: PodInfo,
  nodeInfo: NodeInfo,
): FilterReason | undefined {
  const { choices, scratch } = podInfo.volumes;
  if (nodeInfo.kind !== 'placeholder' && !hasStorageFor(nodeInfo.free, podInfo)) return 'NoVolume';
  if (choices.length > 0 && !state.chooseVolumes(podInfo, nodeInfo)) return 'NoVolume';
  return scratch.length > 0 && !state.storageFor(podInfo, nodeInfo) ? 'NoVolume' : undefined;
}

/** Only a node that does not exist yet has its local storage among its resources. */
export function hasStorageFor(free: Amounts, { volumes: { local } }: PodInfo): boolean {
  for (const name in local) if (local[name]! > (free[name] ?? Infinity)) return false;
  return true;
}

/** Whether a new node with these labels could get a volume for the claim, if no other claim took it first. */
export function canBind({ freeVolumes, provision }: VolumeChoice, nodeLabels: Labels): boolean {
  const reaches = (topology: readonly NodeTerms[]): boolean =>
    topology.every((terms) => matchesAny(terms, nodeLabels));
  return (
    (provision !== undefined && reaches(provision)) || freeVolumes.some(({ topology }) => reaches(topology))
  );
}

export const narrow = ({ volumes }: PodInfo): Narrowing[] => [
  ...volumes.topology.map(({ volumeClaim, terms }) =>
    narrowing(
      (option) => matchesAny(terms, option.labels),
      (options) => outOfReach(volumeClaim, terms, options),
    ),
  ),
  ...volumes.choices.map((choice) =>
    narrowing(
      (option) => canBind(choice, option.labels),
      () => ({
        reason: 'VolumeTopology',
        message: `no free volume for the claim ${choice.volumeClaim} can be reached from a new node`,
        fix: 'create one, or make room on a node that has one',
      }),
    ),
  ),
];

function outOfReach(volumeClaim: string, terms: NodeTerms, options: readonly LaunchOption[]): Refusal {
  if (terms.some((term) => term.some(({ key }) => isLocalStorage(key))))
    return {
      reason: 'VolumeTopology',
      message: `the claim ${volumeClaim} finds no storage capacity on any node that it could launch`,
      fix: 'add capacity, or let the pool launch where there is some',
    };
  const isLocal =
    terms.length > 0 &&
    terms.every((term) => term.some(({ key }) => key === labels.hostname || key.startsWith('(')));
  const need =
    terms.length > 0 ? `needs a node with ${unmetIn(terms, options)}` : 'has no storage capacity anywhere';
  return {
    reason: 'VolumeTopology',
    message: `the claim ${volumeClaim} ${need}`,
    fix: isLocal
      ? 'no new node can help, so make room on that one'
      : 'let the pool launch where the volume can be',
  };
}

export function explain({ volumes: { choices } }: PodInfo): Refusal {
  const [choice] = choices;
  return choice
    ? {
        reason: 'NoVolume',
        message: `no free volume is left for the claim ${choice.volumeClaim}`,
        fix: 'create one',
      }
    : {
        reason: 'NoVolume',
        message: 'too little storage is left for its volumes',
        fix: 'add storage',
      };
}

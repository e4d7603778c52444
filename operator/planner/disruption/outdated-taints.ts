import { taints } from '../../../crds/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Step } from '../step.js';
import type { DisruptionView } from './index.js';

type Change = Step['outdatedTaints'][number];

/** Nodes that have to go repel new pods, which would otherwise move twice. Those of a failed revision or a sleeping pool refuse them. */
export function outdatedTaintChanges({ fleet, candidates }: DisruptionView): Change[] {
  const effectOn = (managed: ManagedNode): Change['effect'] => {
    const policy = candidates.get(managed)?.policy;
    if (policy?.refusesPods && !policy.drainsAtOnce) return 'NoSchedule';
    return candidates.isCandidate(managed) || candidates.isLeaving(managed) ? 'PreferNoSchedule' : undefined;
  };
  const changed = fleet.disruptable.flatMap((managed): Change[] => {
    if (managed.phase !== 'open') return [];
    const effect = effectOn(managed);
    const present = managed.node!.taints.find(({ key }) => key === taints.outdated)?.effect;
    return effect === present ? [] : [{ node: managed.name, effect }];
  });
  const lifted = fleet.foreign.toRestore
    .filter((node) => node.taints.some(({ key }) => key === taints.outdated))
    .map(({ name }) => ({ node: name }));
  return [...changed, ...lifted];
}

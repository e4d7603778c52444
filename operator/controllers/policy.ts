// The ClusterPolicy controller. It only shows what the planner has made of the policy.
import { ClusterPolicy } from '../../crds/index.js';
import { type ControllerHandle, type Operator, progressing, ready, stalled } from '../sdk/index.js';
import type { Dependencies } from './shared/index.js';

export function addPolicyController(operator: Operator, deps: Dependencies): ControllerHandle {
  return operator.controller({
    name: 'policy',
    for: deps.caches.policies,
    reconcile({ metadata, status: stored }) {
      const { policy, trouble } = deps.plannerStatus;
      if (policy?.generation !== metadata.generation || !policy) {
        // A new leader has yet to plan, and what the last one wrote still holds.
        const isShown = stored?.observedGeneration === metadata.generation;
        return isShown ? undefined : progressing('Planning', trouble ?? 'The planner has yet to see it.');
      }
      const { status, invalid } = policy;
      return invalid === undefined
        ? ready({ status })
        : stalled(
            'InvalidSpec',
            `${invalid}. Those fields count as absent. Correct the ${ClusterPolicy.kind}.`,
            { status },
          );
    },
  });
}

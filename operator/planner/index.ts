// The planner makes every decision, and does no I/O. Start with `plan.ts`, which lists the stages of a pass in order,
// and `step.ts`, which is what a pass gives. Each folder imports only those below it:
//
//   forecast/      steps until the cluster settles, added up as a Plan
//   offer.ts       the least that some pods can cost, which a replay is measured against
//   status/        pool status, warnings and explanations
//   disruption/    which nodes go, and how their pods move
//   provisioning/  a place for each pod that has none
//   rollout/       the phase of each roll, and the verdict on its canary
//   lifecycle/     a booting node opens, or is given up
//   packing/       which new nodes hold some pods most cheaply
//   options/       what may be launched
//   scheduling/    where the scheduler would let a pod go
//   fleet/         our pools and nodes, read-only
//   pass/          the mode, the clock and the decisions of one pass
//
// Code outside the planner imports this file, and the types in `types.ts`.
export { blockersToSaving } from './disruption/survey.js';
export { describeUnfit, unfitDaemonsOf } from './disruption/unfit-daemons.js';
export { Prices } from './fleet/prices.js';
export { periodOf } from './fleet/schedules.js';
export { costReports } from './status/allocation.js';
export { usageIn } from './status/usage.js';
export { unmatchedRules } from './status/policy.js';
export { ownersTaints, replacerOf } from './fleet/foreign-nodes.js';
export { allowsCapacityType, requirementsOf } from './fleet/node-labels.js';
export { managedNodesOf, roundCost, typeNamed, variantOf, type ManagedNode } from './fleet/nodes.js';
export { zoneKeysOf } from './fleet/observed-capacity.js';
export { isReady } from './fleet/pods.js';
export { architecturesWith, isEvidence, wasUndone } from './fleet/proof.js';
export { isHalted, overridesOf, poolsOf, type Pool } from './fleet/pools.js';
export { forecast } from './forecast/index.js';
export { applyTemplate, type Proposal } from './forecast/merge.js';
export { byConcern } from './forecast/workloads.js';
export { isExposed } from './scheduling/replicas.js';
export { Offer } from './offer.js';
export type { Mode } from './pass/mode.js';
export { explainNode, explainPod, explainPool, plan } from './plan.js';
export { feasible } from './scheduling/filters/index.js';
export type { SchedulingState } from './scheduling/index.js';
export type { NodeInfo } from './scheduling/node-info.js';
export { stateOfNodes } from './scheduling/node-infos.js';
export { hasProblem, needsSuccessor, type PodInfo } from './scheduling/pod-info.js';
export type * from './step.js';
export type * from './types.js';

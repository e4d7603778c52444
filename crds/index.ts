import { ClusterPolicy } from './cluster-policy.js';
import { GitSource } from './git-source.js';
import { NodeClaim } from './node-claim.js';
import { NodePool } from './node-pool.js';
import { NodeTemplate } from './node-template.js';

export {
  catalogSchema,
  offeringKey,
  offeringSchema,
  priceOf,
  type Catalog,
  type InstanceType,
  type Offering,
} from './catalog.js';
export { policyName, type PolicySpec, type PolicyStatus } from './cluster-policy.js';
export { deviceGroupSchema, overruled, type DeviceAttribute, type DeviceGroup } from './devices.js';
export {
  budgetedReasons,
  unhealthyConditionsOf,
  type BudgetedReason,
  type Disruption,
} from './disruption.js';
export { formatDuration, parseDuration } from './duration.js';
export { countOf, type Taint } from './fields.js';
export { meets } from './meets.js';
export { kubeletFaults } from './kubelet-faults.js';
export {
  annotations,
  apiVersion,
  capacityTypes,
  defaultNamespace,
  finalizer,
  group,
  hasAccelerators,
  instanceFacts,
  isPruneDisabled,
  labels,
  taints,
  poolOverrides,
  restoreRecordName,
} from './names.js';
export { karpenterCapacityType, karpenterPoolLabels, karpenterTwinOf, vacatedLabel } from './peers.js';
export type { ClaimSpec, ClaimStatus } from './node-claim.js';
export type { PoolSpec, PoolStatus } from './node-pool.js';
export type { TemplateSpec } from './node-template.js';
export {
  amountOf,
  amountsOf,
  describeAmount,
  formatAmount,
  formatAmounts,
  hourlyCost,
  parseQuantity,
  QuantityError,
  type Amounts,
  type Quantity,
} from './quantity.js';
export * from './records.js';
export * from './stored.js';
export { cycleThrough } from './rollout-order.js';
export type { Exclusion, Reservation } from './supply.js';
export { nextStart } from './schedule.js';
export type { Schedule } from './size.js';
export {
  blueprintChanges,
  blueprintOf,
  byKey,
  changesAcrossClusters,
  digest,
  isOtherHashVersion,
  redact,
  templateHash,
  withUnhashedOf,
  canonicalField,
  type Blueprint,
  type FieldChange,
} from './template-hash.js';
export { minorVersionOf, skewFault } from './version-skew.js';
export { ClusterPolicy, GitSource, NodeClaim, NodePool, NodeTemplate };

/** Every resource that the operator defines. */
export const resources = [NodeTemplate, NodePool, NodeClaim, GitSource, ClusterPolicy] as const;
export { hasImageFor, imageKeyOf, isForType } from './images.js';

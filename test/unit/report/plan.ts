import type { Plan } from '../../../operator/planner/types.js';

/** A plan that changes nothing but for these parts. */
export const plan = (parts: Partial<Plan> = {}): Plan => ({
  apiVersion: 'poolwright.dev/v1',
  kind: 'Plan',
  pools: [],
  workloads: [],
  launch: [],
  fits: [],
  remove: [],
  unschedulable: [],
  warnings: [],
  cost: { before: 1, after: 1 },
  ...parts,
});

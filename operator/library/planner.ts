/**
 * The operator's planner, for programs. It needs no cluster and does no I/O. docs/library.md has more.
 *
 *     const snapshot = new Snapshot([...nodes, ...pods], { catalog });
 *     const { launch, remove, cost } = snapshot.forecast([template, pool]);
 */
export { Snapshot, type SnapshotOptions } from './snapshot.js';

// A Plan and its parts, as `poolwright plan -o json` prints them.
export type {
  Blocker,
  Comparison,
  ComparisonSide,
  Edit,
  Fit,
  Launch,
  LaunchReason,
  Plan,
  PlannedPool,
  PoolRefusal,
  Removal,
  RemovalReason,
  Unschedulable,
  Warning,
  Workload,
  WorkloadNote,
} from '../planner/types.js';
export type { FieldChange, Offering, Taint } from '../../crds/index.js';

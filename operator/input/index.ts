// Turns objects that a user supplied into checked input for the planner. It knows no flags and does no I/O: the
// caller reads the files or the cluster, and hands over plain objects.
//
// A `LoadedSnapshot` collects the objects, and refuses each malformed one with its source, its field and a fix.
// `snapshotOf` adds a catalog and a time, which gives the planner's `Snapshot`. `requirementProblems` and
// `templateProblems` find mistakes in pools and templates that their schemas allow.
export { kubernetesVersionIn, onlyCatalog, parseCatalog } from './catalog.js';
export { checkFieldTypes } from './field-types.js';
export { LoadedSnapshot, readInto, titleOf } from './loaded-snapshot.js';
export { diagnose, Malformed, withoutNulls } from './malformed.js';
export { requirementProblems } from './requirements.js';
export { orderProblems } from './rollout-order.js';
export { applyManifests, defaultCatalog, snapshotOf } from './snapshot.js';
export { checkSkew, templateDoubts, templateProblems } from './templates.js';
export { addWorkloads, requireWorkloads, type WorkloadFile } from './workloads.js';
export { capacityProblems, policyDoubts } from './money.js';

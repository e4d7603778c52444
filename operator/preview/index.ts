// Says what a change to templates and pools would do to a cluster, as a `Plan`. It is pure, and serves
// `poolwright plan` and the library. The operator never runs it.
//
// Start with `preview.ts`. It asks the planner for a forecast with the change and, where that can differ, for one
// without it, to tell what the change causes from what would happen anyway. It then adds the edited fields, an
// estimate of the time, a comparison with nodes that are not ours, and warnings about what the input lacks.
export { missingKinds } from './missing-kinds.js';
export { preview } from './preview.js';

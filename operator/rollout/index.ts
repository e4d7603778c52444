// What `poolwright rollout` and `poolwright status` say and write. It is pure: the commands read the cluster, call
// these functions, and print or patch the result. The roll itself is decided in `planner/rollout/`.
//
// `rolloutOf` resolves a pool's revisions and overrides by the planner's own rules. From that, `progressOf` tells how
// far the roll is, and `historyOf` lists its revisions. Each of `overrides` gives the annotations to put on the
// pool. `overview` sums up all pools and the pods that wait.
export { historyOf } from './history.js';
export * as overrides from './overrides.js';
export type { Override, UndoRequest } from './overrides.js';
export { overview } from './overview.js';
export { progressOf, proofOf, rolloutOf, type Progress, type Rollout } from './rollout.js';
export { pinsOf, provedRevisionOf, unprovedTemplates, type Evidence } from './promotion.js';

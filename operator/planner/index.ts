export { explainNode, explainPod } from './explain.js';
export { forecast, type Proposal } from './forecast.js';
export { plan } from './plan.js';
export type * from './types.js';
export { allAnyway, attribute } from './attribution.js';
export { editsOf } from './edits.js';
export { estimateOf } from './estimate.js';
export { leaveOthersAlone } from './other-pools.js';
export { unmetRequirements, type Unmet } from './unmet-requirements.js';

// Benchmarks measure the built code, as users run it.
export { amountsOf, catalogSchema, NodeTemplate } from '../../dist/crds/index.js';
export { machineShape } from '../../dist/operator/cloud/planning/index.js';
export { forecast, plan } from '../../dist/operator/planner/index.js';
export { Cluster } from '../../dist/operator/snapshot/cluster.js';

// The package's entry `poolwright/gitops`.
export * from '../../gitops/library.js';

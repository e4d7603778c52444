// Karpenter's manifests as ours, with a note on all that is dropped or changes meaning. Pure.
export { convert, type Converted } from './convert.js';
export type { Note } from './field.js';
export { convertibleKinds, isConvertible } from './kinds.js';
export { awsStandInsFor, withStandIns } from './stand-ins.js';

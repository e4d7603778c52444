export * from './format.js';
export { parseTrace, type ParsedTrace } from './parse.js';
export { TooManyPods, TracedObjects } from './traced-objects.js';
export { Malformed } from '../../input/index.js';

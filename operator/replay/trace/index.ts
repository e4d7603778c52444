export * from './format.js';
export { parseTrace, type ParsedTrace } from './parse.js';

// Plain Kubernetes objects for tests. Each builder takes a name, and then a spec or options.
// A suite with defaults of its own has a layer on these: planned.ts, shop.ts and stories.ts.
export * from './devices.js';
export * from './gangs.js';
export * from './nodes.js';
export * from './planned.js';
export * from './pods.js';
export * from './pools.js';

// The built-in Git sync. To read or patch manifests without it, import load/index.js or patches/index.js.
export { createGitCache } from './git/cache.js';
export { createProcessDir } from './git/process-dir.js';
export { addGitSync, syncRequestAnnotation } from './pools.js';

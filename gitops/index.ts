// The built-in Git sync. To read or patch manifests without it, import load/index.js or patches/index.js.
export { createGitCache, type GitCacheOptions } from './git/cache.js';
export { GitError, type Git, type Keys, type Ref, type Remote } from './git/git.js';
export { createProcessDir } from './git/process-dir.js';
export { addGitSync, type GitSyncOptions } from './sync/controller.js';
export { syncRequestAnnotation } from './sync/request.js';
export type { WebhookAddress } from './webhook/server.js';

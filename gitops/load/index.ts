// The one reader of users' files. It loads neither Git nor a cluster client, so offline commands start fast.
export { isHidden, isManifestName, type Folder } from './files.js';
export { kindsOf, refuseOtherKinds } from './other-kinds.js';
export { kubeletProblems } from './kubelet.js';
export { checkFolderSize, limits } from './limits.js';
export {
  appliedOf,
  missingTemplates,
  parseManifests,
  parseRendered,
  readManifests,
  type Loaded,
  type ManifestOptions,
  type Manifests,
} from './manifests.js';
export type { Authored, Manifest } from './manifest-file.js';
export { parseObjects, readObjects } from './objects.js';
export { formatProblem, InputError, printable, type Place, type Problem } from './problem.js';
export {
  covers,
  declarationsOf,
  digestOfSkipped,
  entryOf,
  skippedDigests,
  titleOf,
  unprovedRemovals,
  type Declaration,
} from './removals.js';
export { parseOverlay, type Overlay } from './rendered.js';
export type { Content } from './scan.js';
export type { Skipped } from './skipped.js';
export { nearest } from './suggest.js';

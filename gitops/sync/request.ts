import { group } from '../../crds/index.js';

/** Any new value of this annotation on a GitSource asks for a sync now. */
export const syncRequestAnnotation = `${group}/sync-requested-at`;

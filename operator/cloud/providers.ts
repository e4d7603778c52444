import { aws } from './aws/provider.js';
import { clusterApi } from './cluster-api/provider.js';
import { local } from './local/provider.js';
import type { Provider } from './provider.js';

/** In the order of the help. */
export const providers: readonly Provider[] = [local, aws, clusterApi];

// A cloud whose machines are LocalMachine objects. The sandbox's simulator turns them into Nodes.
export { localCatalog } from './catalog.js';
export { LocalCloud } from './local-cloud.js';
export { hostConfigMap, isMachineName, LocalMachine, providerIDOf } from './machine.js';
export { localCloudConfigMap } from './config.js';

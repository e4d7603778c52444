import type { Provider } from '../provider.js';

export const local: Provider = {
  name: 'local',
  flags: {},

  async connect({ clusterName, catalog }) {
    const { localCatalog, LocalCloud } = await import('./index.js');
    return {
      cloud: (client, namespace) => new LocalCloud({ client, namespace, clusterName, catalog }),
      catalog: () => Promise.resolve(catalog ?? localCatalog),
      close: () => undefined,
    };
  },

  async permissions() {
    const { hostConfigMap, LocalMachine, localCloudConfigMap } = await import('./index.js');
    return {
      cluster: [
        {
          apiGroups: [LocalMachine.group],
          resources: [LocalMachine.plural],
          verbs: ['create', 'delete', 'get', 'list', 'patch'],
        },
      ],
      namespace: [
        {
          apiGroups: [''],
          resources: ['configmaps'],
          resourceNames: [localCloudConfigMap, hostConfigMap],
          verbs: ['get'],
        },
      ],
    };
  },

  requires: async () => ({
    kind: (await import('./index.js')).LocalMachine,
    what: 'the simulated machines of the local cloud',
    remedy: 'Start a cluster that has them with `poolwright sandbox`.',
  }),
};

import type { Client } from '../../sdk/index.js';
import type { Connection, Provider } from '../provider.js';
import type { ClusterApiCloud } from './cluster-api-cloud.js';

export interface ClusterApiConnection extends Connection {
  cloud(client: Client): ClusterApiCloud;
}

export const namespaceFlag = '--cluster-namespace';
export const kubeconfigFlag = '--management-kubeconfig';

export const clusterApi: Provider<ClusterApiConnection> = {
  name: 'cluster-api',
  flags: {
    clusterName: "the Cluster's name",
    own: [
      { name: namespaceFlag, value: 'name', help: "the Cluster's namespace; default: default" },
      {
        name: kubeconfigFlag,
        value: 'file',
        help: 'the cluster that holds the Cluster; default: the same one',
      },
    ],
  },

  async connect({ clusterName, log, catalog, flags }) {
    const [{ ClusterApiCloud }, { connect }] = await Promise.all([
      import('./cluster-api-cloud.js'),
      import('../../sdk/index.js'),
    ]);
    const { [namespaceFlag]: namespace = 'default', [kubeconfigFlag]: kubeconfig } = flags;
    const open = (): Promise<Client> => connect({ kubeconfig, fieldManager: 'poolwright' });
    let management = kubeconfig === undefined ? undefined : await open();
    const cloudOn = (client: Client): ClusterApiCloud =>
      new ClusterApiCloud({ client, clusterName, namespace, log, catalog });
    return {
      cloud: (client) => cloudOn(management ?? client),
      catalog: async (signal) => cloudOn((management ??= await open())).catalog(signal),
      close: () => management?.close(),
    };
  },

  checkTemplate: async () => {
    const { checkTemplate } = await import('./check.js');
    return (template) => (template.clusterApi && checkTemplate(template), []);
  },
  checksPlans: true,
  doctor: async () => (await import('./doctor.js')).doctor,
  permissions: async () => (await import('./permissions.js')).permissions,
};

import type { Connection, Provider } from '../provider.js';
import type { AwsCloud } from './index.js';

export interface AwsConnection extends Connection {
  cloud(): AwsCloud;
}

export const queueFlag = '--interruption-queue';

export const aws: Provider<AwsConnection> = {
  name: 'aws',
  flags: {
    // Under a default name, two clusters in one account would end each other's machines.
    clusterName: "the EKS cluster's name",
    own: [{ name: queueFlag, value: 'name', help: 'the SQS queue with notices of interruptions' }],
  },

  /** The region and credentials come from the AWS SDK's usual sources. */
  async connect({ clusterName, log, catalog, flags }) {
    const { AwsCloud } = await import('./index.js');
    const cloud = await AwsCloud.connect({ clusterName, log, catalog, interruptionQueue: flags[queueFlag] });
    return {
      cloud: () => cloud,
      catalog: (signal) => cloud.account.regionalCatalog(signal),
      close: () => cloud.close(),
    };
  },

  async checkTemplate() {
    const { checkTemplate, doubtsAbout } = await import('./check.js');
    const { unplannedSettings } = await import('./user-data/kubelet-settings.js');
    return (template, pool) => {
      if (!template.aws) return [];
      checkTemplate(template, pool);
      // The operator only warns of these, as nodes do join with them.
      const [unplanned] = unplannedSettings(template);
      if (unplanned) throw unplanned;
      return doubtsAbout(template);
    };
  },

  doctor: async () => (await import('./doctor/index.js')).doctor,
};

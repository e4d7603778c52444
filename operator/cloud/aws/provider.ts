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
    return { cloud: () => cloud, catalog: (signal) => cloud.catalog(signal), close: () => cloud.close() };
  },

  async checkTemplate() {
    const { checkTemplate } = await import('./check.js');
    return (template, pool) => {
      if (template.aws) checkTemplate(template, pool);
    };
  },

  doctor: async () => (await import('./doctor.js')).doctor,
};

import type { AwsCloud, AwsCloudOptions } from '../cloud/aws/index.js';
import { createLog } from './log.js';

/** Loads the AWS SDK, which no other cloud should wait for. The region and credentials come from its usual sources. */
export async function connectAws(
  settings: Pick<AwsCloudOptions, 'clusterName' | 'interruptionQueue' | 'catalog'> &
    Partial<Pick<AwsCloudOptions, 'log'>>,
): Promise<AwsCloud> {
  const { clusterName, interruptionQueue, catalog, log = createLog('warn', process.stderr.fd) } = settings;
  const { AwsCloud } = await import('../cloud/aws/index.js');
  return AwsCloud.connect({ clusterName, interruptionQueue, catalog, log });
}

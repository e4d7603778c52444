import type { Offering } from '../../../crds/index.js';

/** The optional ConfigMap that says which offerings of the local cloud are sold out, and which image is the latest. */
export const localCloudConfigMap = 'local-cloud';

export interface LocalCloudConfig {
  /** The image version that `latest` stands for. */
  readonly latest: string;
  isSoldOut(offering: Offering): boolean;
}

export function parseLocalCloudConfig(data: Readonly<Record<string, string>> = {}): LocalCloudConfig {
  const { latest = '', soldOut = '', ...others } = data;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) refuse(`the key ${JSON.stringify(unknown)} is unknown; use soldOut or latest`);
  if (!/^[\w.-]*$/.test(latest.trim())) refuse('latest must be one version, such as v2');

  // One for each line, with commas, or as a YAML list.
  const entries = soldOut.replace(/#.*/g, '').split(/[\s,"'[\]]+/);
  const patterns = entries.filter((entry) => entry !== '' && entry !== '-').map(patternOf);
  return {
    latest: latest.trim() || 'v1',
    isSoldOut: ({ instanceType, zone, capacityType }) =>
      patterns.some((pattern) => pattern.test(`${instanceType}/${zone}/${capacityType}`)),
  };
}

function patternOf(entry: string): RegExp {
  if (!/^[\w.*-]+\/[\w.*-]+\/[\w.*-]+$/.test(entry)) {
    refuse(
      `${JSON.stringify(entry)} in soldOut is not type/zone/capacityType; write one such as */local-a/spot`,
    );
  }
  return new RegExp(`^${entry.replaceAll('.', '\\.').replace(/\*+/g, '[^/]*')}$`);
}

function refuse(cause: string): never {
  throw new Error(`ConfigMap ${localCloudConfigMap}: ${cause}.`);
}

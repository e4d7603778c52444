// Kubelet settings that the schema allows and a kubelet does not. They are not refused by the schema itself, as the
// revisions that were stored with them must still be read.
import { z } from 'zod';
import type { TemplateSpec } from './node-template.js';
import { parseQuantity } from './quantity.js';
import { kubeletSchema } from './template-kubelet.js';

export interface KubeletFault {
  /** From the template's spec. */
  readonly path: readonly (string | number)[];
  readonly cause: string;
  readonly fix: string;
}

/** The kubelet allows leading zeros in an IPv4 address. */
const isAddress = (text: string): boolean =>
  z.ipv4().safeParse(text.replace(/\b0+(?=\d)/g, '')).success || z.ipv6().safeParse(text).success;

type Kubelet = TemplateSpec['kubelet'];

export function kubeletFaults({ kubelet }: TemplateSpec): KubeletFault[] {
  return [zeroThresholds, namedServers, softWithoutGrace, crossedImageThresholds, extraInWrongPlace].flatMap(
    (check) => check(kubelet),
  );
}

const zeroThresholds = (kubelet: Kubelet): KubeletFault[] =>
  (['evictionHard', 'evictionSoft'] as const).flatMap((field) =>
    Object.entries(kubelet[field] ?? {})
      .filter(([, threshold]) => !String(threshold).endsWith('%') && parseQuantity(threshold) === 0n)
      .map(([signal]) => ({
        path: ['kubelet', field, signal],
        cause: `kubelet.${field}: a kubelet does not start with ${signal} at zero`,
        fix: 'write 0% to turn the threshold off',
      })),
  );

const namedServers = ({ clusterDNS }: Kubelet): KubeletFault[] =>
  clusterDNS.flatMap((server, index) =>
    isAddress(server)
      ? []
      : {
          path: ['kubelet', 'clusterDNS', index],
          cause: `kubelet.clusterDNS: ${JSON.stringify(server)} is not an IP address, so a kubelet would ignore it`,
          fix: "give the address of the cluster's DNS Service, such as 10.100.0.10",
        },
  );

const softWithoutGrace = ({ evictionSoft = {}, evictionSoftGracePeriod = {} }: Kubelet): KubeletFault[] =>
  Object.keys(evictionSoft)
    .filter((signal) => !(signal in evictionSoftGracePeriod))
    .map((signal) => ({
      path: ['kubelet', 'evictionSoft', signal],
      cause: `kubelet.evictionSoft: a kubelet does not start without a grace period for ${signal}`,
      fix: 'add one to kubelet.evictionSoftGracePeriod',
    }));

function crossedImageThresholds(kubelet: Kubelet): KubeletFault[] {
  const { imageGCLowThresholdPercent: low = 80, imageGCHighThresholdPercent: high = 85 } = kubelet;
  const cause = `kubelet: a kubelet does not start unless imageGCLowThresholdPercent (${low}) is below imageGCHighThresholdPercent (${high})`;
  return low < high ? [] : [{ path: ['kubelet'], cause, fix: 'give both' }];
}

/** The fields that `extraConfig` may not have, besides those that `kubelet` has itself. */
const notExtra: Readonly<Record<string, string>> = {
  apiVersion: 'remove it',
  kind: 'remove it',
  providerID: 'remove it, as each machine has its own',
  registerWithTaints: "write them under the pool's taints",
  staticPodURLHeader: 'set it in userData, as it may be secret and this field is shown in plans',
};

const extraInWrongPlace = ({ extraConfig = {} }: Kubelet): KubeletFault[] =>
  Object.keys(extraConfig)
    .filter((key) => Object.hasOwn(kubeletSchema.shape, key) || Object.hasOwn(notExtra, key))
    .map((key) => ({
      path: ['kubelet', 'extraConfig', key],
      cause: `kubelet.extraConfig: ${key} cannot be set here`,
      fix: notExtra[key] ?? `write it as kubelet.${key}`,
    }));

// Kubelet settings that the schema allows and a kubelet does not. They are not refused by the schema itself, as the
// revisions that were stored with them must still be read.
import { z } from 'zod';
import type { TemplateSpec } from './node-template.js';
import { parseQuantity } from './quantity.js';

export interface KubeletFault {
  /** From the template's spec. */
  readonly path: readonly (string | number)[];
  readonly cause: string;
  readonly fix: string;
}

/** The kubelet allows leading zeros in an IPv4 address. */
const isAddress = (text: string): boolean =>
  z.ipv4().safeParse(text.replace(/\b0+(?=\d)/g, '')).success || z.ipv6().safeParse(text).success;

export function kubeletFaults({ kubelet: { evictionHard, clusterDNS } }: TemplateSpec): KubeletFault[] {
  const zeros = Object.entries(evictionHard)
    .filter(([, threshold]) => !String(threshold).endsWith('%') && parseQuantity(threshold) === 0n)
    .map(([signal]) => ({
      path: ['kubelet', 'evictionHard', signal],
      cause: `kubelet.evictionHard: a kubelet does not start with ${signal} at zero`,
      fix: 'write 0% to turn the threshold off',
    }));
  const names = clusterDNS.flatMap((server, index) =>
    isAddress(server)
      ? []
      : {
          path: ['kubelet', 'clusterDNS', index],
          cause: `kubelet.clusterDNS: ${JSON.stringify(server)} is not an IP address, so a kubelet would ignore it`,
          fix: "give the address of the cluster's DNS Service, such as 10.100.0.10",
        },
  );
  return [...zeros, ...names];
}

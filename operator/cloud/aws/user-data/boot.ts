import type { KubeletInput } from '../../kubelet.js';

export interface ClusterFacts {
  readonly name: string;
  readonly endpoint: string;
  /** Base64 of PEM. */
  readonly certificateAuthority: string;
  readonly serviceCidr: string;
  readonly version: string;
}

export interface Boot extends KubeletInput {
  readonly cluster: ClusterFacts;
}

/** As it would be had no editor added a byte order mark, carriage returns or half a character. */
export const cleaned = (userData: string): string =>
  userData
    .toWellFormed()
    .replace(/^\uFEFF/, '')
    .replaceAll('\r\n', '\n');

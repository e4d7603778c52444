// What a machine boots with: the user's data, merged with what joins it to the cluster. Pure, and free of the SDK.
import { type Boot, cleaned } from './boot.js';
import { forBottlerocket } from './bottlerocket.js';
import { forNodeadm } from './nodeadm.js';
import { reject } from './reject.js';

export type { Boot, ClusterFacts } from './boot.js';

const mostBytes = 16_384;

/** Throws TemplateRejected. */
export function userDataFor(boot: Boot): string {
  const { image, userData } = boot.template;
  const clean = cleaned(userData);
  const merge = { al2023: forNodeadm, bottlerocket: forBottlerocket, custom: () => clean }[image.family];
  const text = merge(clean, boot);
  const bytes = Buffer.byteLength(text);
  if (bytes > mostBytes)
    reject(
      `it comes to ${bytes} bytes with the settings that join the cluster, and EC2 takes ${mostBytes} (16 KB)`,
      'shorten it, or have it fetch the rest',
    );
  return text;
}

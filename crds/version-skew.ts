// Kubernetes' skew policy: a kubelet is never newer than the API server, and at most three minor versions older.
import type { TemplateSpec } from './node-template.js';

const mostBehind = 3;

const minorOf = (version: string): number => Number(/^v?1\.(\d+)/.exec(version)?.[1]);

/** `1.34`, for `v1.34.3-eks-1`. */
export const minorVersionOf = (version: string | undefined): string | undefined =>
  version && /1\.\d+/.exec(version)?.[0];

/** `server` is the API server's version, such as `v1.34.3-eks-1`. Nothing, if the policy allows the template's. */
export function skewFault(
  { image: { kubernetesVersion } }: TemplateSpec,
  server: string,
): { path: string[]; cause: string; fix: string } | undefined {
  if (kubernetesVersion === undefined) return undefined;
  const newest = minorOf(server);
  const behind = newest - minorOf(kubernetesVersion);
  const fault = (how: string, fix: string): ReturnType<typeof skewFault> => ({
    path: ['image', 'kubernetesVersion'],
    cause: `image.kubernetesVersion ${kubernetesVersion} is ${how} the control plane's 1.${newest}`,
    fix,
  });
  if (behind < 0) return fault('newer than', 'upgrade the control plane first');
  return behind > mostBehind
    ? fault(`more than ${mostBehind} minor versions behind`, `give 1.${newest - mostBehind} or later`)
    : undefined;
}

// A node has its devices only once a plugin reports them, and without one a pod that asks for them never runs.
import { type Client, DaemonSet } from '../../../sdk/index.js';
import { gpuResource, neuronResource, type Shape } from '../instance-type.js';
import { efaResource } from '../launched-type.js';
import type { AwsSettings } from '../settings.js';
import type { Finding } from './finding.js';

/** By resource, what the name or an image of its plugin's DaemonSet holds. */
const plugins: Readonly<Record<string, RegExp>> = {
  [gpuResource]: /nvidia/,
  [neuronResource]: /neuron/,
  'amd.com/gpu': /amdgpu|rocm/,
  'habana.ai/gaudi': /habana/,
  [efaResource]: /efa-k8s-device-plugin/,
};

/** Of a node of this type. Bottlerocket runs NVIDIA's plugin itself. */
export const devicesOf = (
  { capacity }: Shape,
  { networkInterfaces = [] }: AwsSettings,
  family: string,
): string[] =>
  Object.keys(plugins)
    .filter(
      (name) =>
        name in capacity ||
        (name === efaResource && networkInterfaces.some((it) => it.interfaceType === 'efa-only')),
    )
    .filter((name) => name !== gpuResource || family !== 'bottlerocket');

export async function checkPlugins(client: Client, resources: readonly string[]): Promise<Finding> {
  const installed = (await client.list(DaemonSet))
    .flatMap(({ metadata, spec }) => [
      metadata.name,
      ...(spec?.template.spec?.containers.map(({ image }) => image) ?? []),
    ])
    .join(' ');
  const missing = resources.filter((name) => !plugins[name]?.test(installed));
  return missing.length === 0
    ? `a DaemonSet serves ${resources.join(' and ')}`
    : {
        note: `no DaemonSet looks like the device plugin for ${missing.join(' or ')}. Install it, or no pod gets one.`,
      };
}

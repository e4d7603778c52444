// The DRA devices that a node is said to have, before any node of its kind has published some.
import {
  labels,
  meets,
  overruled,
  type DeviceGroup,
  type InstanceType,
  type TemplateSpec,
} from '../../../crds/index.js';
import type { DeepReadonly, ResourceSlice } from '../../../crds/kubernetes.js';

/** As in the API. */
const mostPerSlice = 128;

/** Only what NVIDIA's driver is sure to publish. Its product names are not those of any catalog. */
function fromLabels({ labels: own, capacity }: InstanceType): DeviceGroup[] {
  const count = Number(capacity['nvidia.com/gpu']);
  const memory = Number(own['poolwright.dev/instance-gpu-memory']);
  if (!Number.isInteger(count) || count < 1 || count > 1024) return [];
  return [
    {
      driver: 'gpu.nvidia.com',
      count,
      attributes: { type: { string: 'gpu' } },
      ...(memory > 0 && { capacity: { memory: { value: `${memory}Mi` } } }),
    },
  ];
}

export function listedDevices(
  type: InstanceType,
  { devices = [] }: TemplateSpec['planning'],
): readonly DeviceGroup[] {
  const own = new Map([...Object.entries(type.labels), [labels.instanceType, type.name]]);
  const declared = devices.flatMap(({ requirements = [], ...group }) =>
    requirements.every((it) => meets(it, own.get(it.key))) ? group : [],
  );
  return overruled(type.devices ?? fromLabels(type), declared);
}

/** As a driver would list them in a ResourceSlice, for a machine that is only simulated. */
export function sliceSpecsOf(
  node: string,
  groups: readonly DeepReadonly<DeviceGroup>[],
): ResourceSlice['spec'][] {
  return [...new Set(groups.map(({ driver }) => driver))].flatMap((driver) => {
    const devices = groups
      .flatMap((group) => (group.driver === driver ? Array.from({ length: group.count }, () => group) : []))
      .map(({ attributes, capacity }, index) => ({ name: `device-${index}`, attributes, capacity }));
    const resourceSliceCount = Math.ceil(devices.length / mostPerSlice);
    return Array.from({ length: resourceSliceCount }, (_, at) => ({
      driver,
      nodeName: node,
      pool: { name: node, generation: 1, resourceSliceCount },
      devices: devices.slice(at * mostPerSlice, (at + 1) * mostPerSlice),
    }));
  });
}

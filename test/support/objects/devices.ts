// The objects of dynamic resource allocation.
const apiVersion = 'resource.k8s.io/v1';
export const gpuDriver = 'gpu.nvidia.com';

const selectorsOf = (expressions) => expressions.map((expression) => ({ cel: { expression } }));

export const deviceClass = (name = 'gpu', driver = gpuDriver, spec = {}) => ({
  ...{ apiVersion, kind: 'DeviceClass', metadata: { name } },
  spec: { selectors: selectorsOf([`device.driver == '${driver}'`]), ...spec },
});

export const gpu = (memory = '24Gi', attributes = {}) => ({
  attributes,
  capacity: { memory: { value: memory } },
});

export const slice = (node, devices, { driver = gpuDriver, generation = 1, ...spec } = {}) => ({
  ...{ apiVersion, kind: 'ResourceSlice', metadata: { name: `${node}-${driver}-${generation}` } },
  spec: {
    ...{ driver, nodeName: node, pool: { name: node, generation, resourceSliceCount: 1 } },
    devices: devices.map((device, index) => ({ name: `device-${index}`, ...device })),
    ...spec,
  },
});

export const atLeast = (memory) =>
  `device.capacity['${gpuDriver}'].memory.compareTo(quantity('${memory}')) >= 0`;

/** The body of a request. */
export const wants = (count = 1, ...expressions) => ({
  deviceClassName: 'gpu',
  ...(count === 'All' ? { allocationMode: count } : { allocationMode: 'ExactCount', count }),
  selectors: selectorsOf(expressions),
});

/** Each request is a body, or a list of alternatives. They are named r0, r1 and so on, and their alternatives a0, a1. */
export const claimSpec = (requests = [wants()], constraints?) => ({
  devices: {
    requests: requests.map((it, index) => ({
      name: `r${index}`,
      ...(Array.isArray(it)
        ? { firstAvailable: it.map((each, at) => ({ name: `a${at}`, ...each })) }
        : { exactly: it }),
    })),
    constraints,
  },
});

export const deviceClaim = (name, requests?, constraints?) => ({
  ...{ apiVersion, kind: 'ResourceClaim', metadata: { name, namespace: 'default' } },
  spec: claimSpec(requests, constraints),
});

export const claimTemplate = (name, requests?, constraints?) => ({
  ...{ apiVersion, kind: 'ResourceClaimTemplate', metadata: { name, namespace: 'default' } },
  spec: { spec: claimSpec(requests, constraints) },
});

export const allocated = (claim, node, indexes, driver = gpuDriver) => ({
  ...claim,
  status: {
    allocation: {
      devices: {
        results: indexes.map((index) => ({ request: 'r0', driver, pool: node, device: `device-${index}` })),
      },
      nodeSelector: {
        nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }],
      },
    },
  },
});

/** Options for a pod. */
export const claiming = (...names) => ({
  resourceClaims: names.map((name) => ({ name, resourceClaimName: name })),
});
export const claimingFrom = (name) => ({ resourceClaims: [{ name, resourceClaimTemplateName: name }] });

// The devices that drivers publish, and the claims on them.
import { z } from 'zod';
import {
  DeviceClass,
  ResourceClaim,
  ResourceClaimTemplate,
  ResourceSlice,
  type DeepReadonly,
} from '../../../crds/kubernetes.js';
import type { Cluster } from '../cluster.js';
import { readDeviceClaim, readDeviceClaimSpec } from '../devices/claims.js';
import { readDeviceClass, withDevices } from '../devices/classes.js';
import { readDeviceSlice } from '../devices/slices.js';
import type { NodeRecord } from '../node.js';
import { list, nodeTerms, number, some, taintFields, text, texts } from './check.js';
import { put, snapshotKind, storeByNamespacedName } from './descriptor.js';
import { all, type KeptFields } from './trim.js';

/** Stores the node with its devices, which may have been seen before it. */
export function putNode(cluster: Cluster, name: string, node: NodeRecord | undefined): void {
  put(
    cluster.nodes,
    name,
    node && withDevices(node, cluster.deviceSlices.get(name), cluster.deviceClasses.values()),
  );
}

const recount = (cluster: Cluster, name: string): void => putNode(cluster, name, cluster.nodes.get(name));

const selectors = { cel: all('expression') };
const selectorTypes = list(some({ cel: z.object({ expression: text }) }));

export const deviceClass = snapshotKind({
  kind: DeviceClass,
  optional: true,
  trim: { spec: { extendedResourceName: true, selectors } },
  check: some({ spec: some({ extendedResourceName: text, selectors: selectorTypes }) }),
  read(cluster, { object, gone }) {
    put(cluster.deviceClasses, object.metadata.name, gone ? undefined : readDeviceClass(object));
    for (const node of cluster.deviceSlices.keys()) recount(cluster, node);
  },
});

export const resourceSlice = snapshotKind({
  kind: ResourceSlice,
  optional: true,
  trim: {
    spec: {
      ...all('driver', 'nodeName', 'pool'),
      devices: {
        ...all('name', 'attributes', 'capacity', 'allowMultipleAllocations', 'bindingConditions'),
        consumesCounters: all('counterSet'),
        taints: all('key', 'value', 'effect'),
      },
    },
  },
  check: some({
    spec: some({
      driver: text,
      nodeName: text,
      pool: some({ name: text, generation: number, resourceSliceCount: number }),
      devices: list(
        some({
          name: text,
          attributes: z.record(
            text,
            some({ string: text, int: z.number(), bool: z.boolean(), version: text }),
          ),
          capacity: z.record(text, z.object({ value: z.union([text, number]) })),
          taints: list(taintFields),
        }),
      ),
    }),
  }),
  read(cluster, { object, gone }) {
    const { name } = object.metadata;
    const slice = gone ? undefined : readDeviceSlice(object);
    for (const node of new Set([cluster.nodeOfDeviceSlice.get(name), slice?.node])) {
      if (node === undefined) continue;
      // A new list, as a clone may share the old one.
      const slices = (cluster.deviceSlices.get(node) ?? []).filter((other) => other.name !== name);
      if (slice?.node === node) slices.push(slice);
      put(cluster.deviceSlices, node, slices.length > 0 ? slices : undefined);
      recount(cluster, node);
    }
    put(cluster.nodeOfDeviceSlice, name, slice?.node);
  },
});

const request: KeptFields = {
  ...all('name', 'deviceClassName', 'allocationMode', 'count', 'adminAccess', 'tolerations', 'capacity'),
  selectors,
};
/** Not its `config`, which is the driver's own and may hold anything. */
export const deviceClaimSpec: KeptFields = {
  devices: { requests: { name: true, exactly: request, firstAvailable: request }, constraints: true },
};
const requestTypes = some({
  name: text,
  selectors: selectorTypes,
  allocationMode: text,
  count: z.int().min(1),
  tolerations: list(taintFields),
}).extend({ deviceClassName: text });
const claimSpecTypes = some({
  devices: some({
    requests: list(some({ name: text, exactly: requestTypes, firstAvailable: list(requestTypes) })),
    constraints: list(some({ requests: texts, matchAttribute: text, distinctAttribute: text })),
  }),
});

export const resourceClaim = snapshotKind({
  kind: ResourceClaim,
  optional: true,
  trim: {
    spec: deviceClaimSpec,
    status: {
      allocation: {
        devices: { results: all('driver', 'pool', 'device', 'adminAccess') },
        nodeSelector: true,
      },
    },
  },
  check: some({ spec: claimSpecTypes, status: some({ allocation: some({ nodeSelector: nodeTerms }) }) }),
  read: storeByNamespacedName((cluster) => cluster.deviceClaims, readDeviceClaim),
});

export const resourceClaimTemplate = snapshotKind({
  kind: ResourceClaimTemplate,
  optional: true,
  trim: { spec: { spec: deviceClaimSpec } },
  check: some({ spec: some({ spec: claimSpecTypes }) }),
  read: storeByNamespacedName(
    (cluster) => cluster.deviceClaimTemplates,
    ({ spec }: DeepReadonly<ResourceClaimTemplate>) => readDeviceClaimSpec(spec?.spec),
  ),
});

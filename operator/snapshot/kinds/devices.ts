// The devices that drivers publish, which become part of their nodes' records.
import { DeviceClass, ResourceSlice } from '../../../crds/kubernetes.js';
import type { Cluster } from '../cluster.js';
import { readDeviceClass, readDeviceSlice, withDevices } from '../devices.js';
import type { NodeRecord } from '../node.js';
import { list, number, some, text } from './check.js';
import { put, snapshotKind } from './descriptor.js';
import { all } from './trim.js';

/** Stores the node with its devices, which may have been seen before it. */
export function putNode(cluster: Cluster, name: string, node: NodeRecord | undefined): void {
  put(
    cluster.nodes,
    name,
    node && withDevices(node, cluster.deviceSlices.get(name), cluster.deviceClasses.values()),
  );
}

const recount = (cluster: Cluster, name: string): void => putNode(cluster, name, cluster.nodes.get(name));

export const deviceClass = snapshotKind({
  kind: DeviceClass,
  optional: true,
  trim: { spec: { extendedResourceName: true, selectors: { cel: all('expression') } } },
  check: some({ spec: some({ extendedResourceName: text }) }),
  read(cluster, { object, gone }) {
    put(cluster.deviceClasses, object.metadata.name, gone ? undefined : readDeviceClass(object));
    for (const node of cluster.deviceSlices.keys()) recount(cluster, node);
  },
});

export const resourceSlice = snapshotKind({
  kind: ResourceSlice,
  optional: true,
  // The other attributes hold serial numbers.
  trim: {
    spec: {
      ...all('driver', 'nodeName', 'pool'),
      devices: { attributes: { type: all('string') }, taints: all('effect') },
    },
  },
  check: some({
    spec: some({
      driver: text,
      nodeName: text,
      pool: some({ name: text, generation: number, resourceSliceCount: number }),
      devices: list(some({})),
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

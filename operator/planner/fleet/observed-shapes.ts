// What the real nodes of one template hash and instance type report: resources, attach limits, local storage and devices.
import { byKey, type Amounts, type ObservedShape } from '../../../crds/index.js';
import { resourcesOnRequest } from '../../cloud/planning/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { isLocalStorage, type LocalStorage } from './local-storage.js';
import type { ManagedNode } from './nodes.js';
import { observeDevices } from './observed-devices.js';
import { newestFirst, settlesAt } from './samples.js';

export const basicResources: readonly string[] = ['cpu', 'memory', 'ephemeral-storage', 'pods'];

/** Machines of one type differ a little. One that is further than this below the newest is of an earlier time. */
const sameFigure = 0.98;
const mostSamples = 8;

/**
 * Whether the node's device plugin has said that it has none of the resource, as where GPUs are cut into MIG slices.
 * One that merely restarts leaves the capacity as it is.
 */
export const hasWithdrawn = (node: NodeRecord, resource: string): boolean =>
  resource in node.capacity ? node.capacity[resource] === 0 : hasOtherDevice(node, resource);

function hasOtherDevice({ capacity }: NodeRecord, resource: string): boolean {
  const vendor = resource.slice(0, resource.indexOf('/') + 1);
  // One that comes on request says nothing of the next.
  if (vendor === '' || resourcesOnRequest.includes(resource)) return false;
  return Object.keys(capacity).some((it) => it.startsWith(vendor) && capacity[it]! > 0);
}

interface Observing {
  readonly cluster: Cluster;
  readonly now: number;
  readonly localStorage: LocalStorage;
  /** The further resources that the catalog or the template promise. Only of these is a zero news. */
  readonly promised: readonly string[];
}

/** What nodes do not report at the moment stays as it is remembered, since plugins and drivers restart. */
export function observeShape(
  { cluster, now, localStorage, promised }: Observing,
  alike: readonly ManagedNode[],
  remembered: ObservedShape | undefined,
): ObservedShape {
  const open = alike.filter(({ phase }) => phase === 'open');
  const samples = (open.length > 0 ? open : alike).toSorted(newestFirst).slice(0, mostSamples);
  const nodes = samples.map(({ node }) => node!);
  const settled = samples.filter((it) => settlesAt(it) <= now).map(({ node }) => node!);
  const isInUse = (resource: string): boolean =>
    nodes.some(({ name }) => cluster.pods.load(name).requests[resource]);
  // A plugin that stays down takes the capacity to zero too, on a node that had the device.
  const isDown = (resource: string): boolean =>
    Boolean(remembered?.allocatable[resource]) &&
    settled.length === nodes.length &&
    !nodes.some((node) => hasOtherDevice(node, resource));
  const zeros = (open.length > 0 ? promised : []).filter(
    (resource) =>
      nodes.every((node) => hasWithdrawn(node, resource)) && !isInUse(resource) && !isDown(resource),
  );
  const kept = Object.entries(remembered?.allocatable ?? {}).filter(
    ([resource, amount]) =>
      amount > 0 && (settled.length === 0 || settled.some(({ capacity }) => resource in capacity)),
  );
  const limits = nodes.map(({ name }) => cluster.csiNodes.get(name)?.limits ?? {});
  // Such a driver lowers the limit as a node's other devices take slots, and a new node has none of those.
  const limitOf = (counts: number[], driver: string): number =>
    cluster.csiDrivers.get(driver)?.changesLimits ? Math.max(...counts) : Math.min(...counts);
  const storage = sorted({ ...remembered?.storage, ...combined(nodes.map((it) => localStorage.of(it))) });
  const devices = observeDevices(
    cluster,
    nodes.map(({ name }) => name),
    remembered?.devices,
  );
  const figures = {
    allocatable: sorted({
      ...Object.fromEntries(kept),
      ...combined(nodes.map(whenHealthy)),
      ...Object.fromEntries(zeros.map((resource) => [resource, 0])),
    }),
    volumeLimits: sorted({ ...remembered?.volumeLimits, ...combined(limits, limitOf) }),
    ...(Object.keys(storage).length > 0 && { storage }),
    ...(devices?.length && { devices }),
  };
  // Naming each newer node would rewrite the record at every launch.
  const isUnchanged = JSON.stringify({ ...remembered, ...figures }) === JSON.stringify(remembered);
  return {
    ...figures,
    witness: (isUnchanged && remembered?.witness) || { node: samples[0]!.name, at: samples[0]!.createdAt },
    ...((settled.length > 0 || remembered?.isSettled) && { isSettled: true }),
  };
}

/** A device that has failed is missing from what is allocatable, and will not be on the next node. */
function whenHealthy({ allocatable, capacity }: NodeRecord): Amounts {
  const devices = Object.entries(capacity).filter(([name, amount]) => name.includes('/') && amount > 0);
  return devices.length > 0 ? { ...allocatable, ...Object.fromEntries(devices) } : allocatable;
}

const sorted = (amounts: Amounts): Record<string, number> =>
  Object.fromEntries(Object.entries(amounts).sort(byKey));

const newestAndItsLike = (amounts: number[]): number =>
  Math.min(...amounts.filter((amount) => amount >= amounts[0]! * sameFigure));

/** One figure for each name, from those that are positive and finite. `all` is newest first. */
function combined(
  all: readonly Amounts[],
  pick: (amounts: number[], name: string) => number = newestAndItsLike,
): Record<string, number> {
  const figures: Record<string, number> = {};
  for (const name of new Set(all.flatMap((amounts) => Object.keys(amounts)))) {
    const amounts = all.map((it) => it[name] ?? 0).filter((amount) => amount > 0 && amount < Infinity);
    if (amounts.length > 0 && !isLocalStorage(name)) figures[name] = pick(amounts, name);
  }
  return figures;
}

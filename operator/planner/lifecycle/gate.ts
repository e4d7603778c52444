// The gate keeps a new node cordoned until it can take its pods: it is Ready, and has its daemons, devices and CSI
// drivers. Were it open sooner, the scheduler would fill it before its attach limit and its daemons' room are known.
import { parseDuration, taints } from '../../../crds/index.js';
import { daemonsFor } from '../../snapshot/daemon.js';
import { currentDevices } from '../../snapshot/devices/slices.js';
import { labelOf } from '../../snapshot/selectors.js';
import { expectedShape, lastingTaintsOn, predictionFor, startupTaintsOn } from '../fleet/expected.js';
import type { Fleet, FleetView } from '../fleet/index.js';
import { classOfLocalStorage, isLocalStorage } from '../fleet/local-storage.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { hasWithdrawn } from '../fleet/observed-shapes.js';
import type { Pool } from '../fleet/pools.js';
import type { Prediction } from '../fleet/prediction.js';
import { isTriedByOpening } from '../fleet/roles.js';
import { expectedDevices } from '../scheduling/devices/device-set.js';
import { DeviceNeedsReader } from '../scheduling/devices/needs.js';
import { shortage } from '../scheduling/filters/node-resources-fit.js';

/** How long a Ready node waits for what it can do without: an ordinary daemon, a learned label, or the other nodes of a spread. */
const optionalWaitMs = 120_000;

/** How long an awaited daemon must have been Ready, if it has restarted or its node is a canary. */
const longestSteadyMs = 10_000;

/** What each booting node still lacks, in words. An empty list means that it may open. */
export type Gates = ReadonlyMap<ManagedNode, readonly string[]>;

/** What a pool's open nodes have, and a new one should have too. */
interface Peers {
  readonly resources: Set<string>;
  readonly drivers: Set<string>;
}

/** The cloud has `startup.timeout` to launch the machine, which then has as long again, so an outage costs it no time. */
export function deadlineOf({ nodeClaim, createdAt }: ManagedNode, pool: Pool): number {
  return (nodeClaim?.launchedAt ?? createdAt) + parseDuration(pool.spec.startup.timeout);
}

export function gatesOf(view: FleetView): Gates {
  const { fleet } = view;
  const gates = new Map<ManagedNode, string[]>();
  for (const pool of fleet.pools.values()) {
    const booting = fleet.nodesOf(pool).filter(({ phase }) => phase === 'booting');
    const peers = peersAmong(fleet, booting.some(({ node }) => node) ? fleet.nodesOf(pool) : []);
    for (const managed of booting) gates.set(managed, lacks(view, pool, managed, peers));
  }
  return gates;
}

function peersAmong({ cluster }: Fleet, nodes: readonly ManagedNode[]): Peers {
  const peers: Peers = { resources: new Set(), drivers: new Set() };
  for (const { phase, node } of nodes) {
    if (phase !== 'open') continue;
    for (const name in node!.allocatable) if (node!.allocatable[name]! > 0) peers.resources.add(name);
    for (const driver in cluster.csiNodes.get(node!.name)?.limits) peers.drivers.add(driver);
  }
  return peers;
}

function lacks({ fleet, clock }: FleetView, pool: Pool, managed: ManagedNode, peers: Peers): string[] {
  const { nodeClaim, node } = managed;
  const { providerID, provisioning } = nodeClaim?.status ?? {};
  if (!node && providerID) return ['the machine to join the cluster'];
  if (!node)
    return [
      provisioning ? `the machine to be provisioned (${provisioning})` : 'the cloud to launch a machine',
    ];
  if (!node.ready) return ['the node to be Ready'];
  const { cluster } = fleet;
  const missing = startupTaintsOn(fleet, managed).map(({ key }) => `the taint ${key} to be lifted`);
  for (const { type } of node.pressure ?? []) missing.push(`${type} to end`);
  if (node.taints.some(({ key }) => key === taints.unregistered)) missing.push('the node to be registered');

  const pods = new Map([...cluster.pods.on(node.name)].map((pod) => [pod.owner, pod]));
  const isCanary = isTriedByOpening(fleet, pool, managed);
  const steadyMs = Math.min(longestSteadyMs, parseDuration(pool.spec.rollout.soak));
  const stillWaits = (): boolean => !clock.reached(optionalWaitEnds(managed, pool));
  const selecting = daemonsFor(fleet.daemons, node.labels, lastingTaintsOn(fleet, managed), node.name);
  for (const daemon of selecting) {
    const pod = pods.get(daemon.pod.owner);
    if (daemon.nodeCritical || pool.spec.startup.waitFor.includes(daemon.name)) {
      if (pod?.readySince === undefined) missing.push(`the DaemonSet ${daemon.name} to be Ready`);
      else if (
        (isCanary || pod.restarts) &&
        fleet.mode !== 'forecast' &&
        !clock.reached(pod.readySince + steadyMs)
      )
        missing.push(`the DaemonSet ${daemon.name} to stay Ready`);
    } else if (!pod && shortage(daemon.pod.requests, node.allocatable) === undefined && stillWaits()) {
      missing.push(`the DaemonSet ${daemon.name} to be bound`);
    }
  }

  const prediction = predictionFor(fleet, managed);
  for (const { name, pod } of prediction?.learnedDaemons ?? [])
    if (!pods.has(pod.owner) && !selecting.some((it) => it.name === name) && stillWaits())
      missing.push(`the DaemonSet ${name} to be bound`);
  for (const key of labelsAwaited(fleet, managed, prediction))
    if (labelOf(pool.planning.labels ?? {}, key) !== undefined || stillWaits())
      missing.push(`the label ${key}`);
  const promised = { ...managed.type?.capacity, ...pool.planning.resources };
  for (const [name, amount] of Object.entries(expectedShape(fleet, managed)?.allocatable ?? {})) {
    if (amount === 0 || node.allocatable[name]) continue;
    if (isLocalStorage(name)) {
      const className = classOfLocalStorage(name);
      const isUsed = nodeClaim?.spec.drivers?.includes(cluster.storageClasses.get(className)?.driver ?? '');
      if (isUsed && !(className in fleet.observedCapacity.localStorage.of(node)) && stillWaits())
        missing.push(`the capacity of the StorageClass ${className} to be published`);
      continue;
    }
    const isRequested = nodeClaim?.spec.requests?.[name] !== undefined;
    // A node that has said that it has none opens, and is learned from. A canary that lacks what its pods need fails.
    const mustCome = isRequested
      ? isCanary || !hasWithdrawn(node, name)
      : name in promised && !hasWithdrawn(node, name);
    if ((isRequested || peers.resources.has(name)) && (mustCome || stillWaits()))
      missing.push(`the resource ${name} to be reported`);
  }
  for (const driver of awaitedDeviceDrivers(fleet, managed))
    missing.push(`the devices of ${driver} to be published`);
  for (const key of cluster.csiNodes.get(node.name)?.topologyKeys ?? [])
    if (node.labels[key] === undefined && stillWaits()) missing.push(`the label ${key} of a CSI driver`);
  const present = cluster.csiNodes.get(node.name)?.limits ?? {};
  for (const driver of [...new Set([...(nodeClaim?.spec.drivers ?? []), ...peers.drivers])].sort()) {
    // A provisioner that is no CSI driver never registers on a node.
    const registers =
      peers.drivers.has(driver) ||
      cluster.csiDrivers.has(driver) ||
      driver in (managed.type?.volumeLimits ?? {});
    if (registers && !(driver in present)) missing.push(`the CSI driver ${driver} to register`);
  }
  return missing;
}

/** The drivers of which the node's planned pods could claim a device, and whose pools are not yet whole. */
function awaitedDeviceDrivers(fleet: Fleet, managed: ManagedNode): string[] {
  const { cluster } = fleet;
  const expected = expectedDevices(expectedShape(fleet, managed)?.devices);
  if (!expected) return [];
  const reader = new DeviceNeedsReader(cluster);
  const wanted = fleet
    .plannedPodsOf(managed)
    .flatMap((pod) => reader.of(pod)?.claims ?? [])
    .flatMap(({ demand }) => demand.requests.flat());
  const places = wanted.flatMap(({ selectors, resource }) => (resource ? [] : expected.selected(selectors)));
  const drivers = new Set(places.map((index) => expected.devices[index]!.driver));
  for (const { driver } of currentDevices(cluster.deviceSlices.get(managed.name))) drivers.delete(driver);
  return [...drivers].sort();
}

/** The labels that the node has yet to gain, of those that its planned pods or a DaemonSet select. */
function labelsAwaited(fleet: Fleet, managed: ManagedNode, prediction?: Prediction): string[] {
  const late = (prediction?.lateLabels ?? []).filter(
    (key) => labelOf(managed.node!.labels, key) === undefined,
  );
  if (late.length === 0) return [];
  const pods = fleet.plannedPodsOf(managed);
  const all = new Set(
    [...pods, ...fleet.daemons.map(({ pod }) => pod)].map(({ constraints }) => constraints),
  );
  const selected = [...all].flatMap(({ nodeTerms, spreads, affinity }) => [
    ...nodeTerms.flat().map(({ key }) => key),
    ...[...spreads, ...affinity].map(({ topologyKey }) => topologyKey),
  ]);
  return late.filter((key) => selected.includes(key));
}

/** No later than halfway to the node's deadline, so that an optional wait never fails a launch. */
export function optionalWaitEnds(managed: ManagedNode, pool: Pool, waitMs = optionalWaitMs): number {
  const readyAt = managed.node!.readyChangedAt;
  return Math.min(readyAt + waitMs, (readyAt + deadlineOf(managed, pool)) / 2);
}

/** By NodeClaim, what each node that stays closed is waiting for. */
export function waitsOf(gates: Gates, opening: readonly ManagedNode[]): Record<string, string> {
  const closed = [...gates].filter(([managed]) => managed.nodeClaim && !opening.includes(managed));
  return Object.fromEntries(
    closed.map(([{ nodeClaim }, missing]) => [
      nodeClaim!.name,
      `waiting for ${missing.join(' and ') || 'the other nodes of its spread'}`,
    ]),
  );
}

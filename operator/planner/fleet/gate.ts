import { describeAmount, parseDuration, taints } from '../../../crds/index.js';
import { termId } from '../../snapshot/constraints.js';
import { daemonsFor } from '../../snapshot/daemon.js';
import { shortage } from '../fit/feasible.js';
import type { Fleet } from './fleet.js';
import { expectedShape, lastingTaintsOn, startupTaintsOn } from './hosts.js';
import { revisionOf, type Member } from './members.js';
import type { Pool } from './pools.js';

/** How long a Ready node waits for what it can do without: an ordinary daemon, or the rest of its spread group. */
const patience = 120_000;
/** A node may report this share of what was promised, since a catalog can only estimate. */
const tolerance = 0.9;

/** What a pool's opened nodes have, and a new one should have too. */
interface Peers {
  readonly resources: Set<string>;
  readonly drivers: Set<string>;
}

export function deadlineOf(member: Member, pool: Pool): number {
  return member.createdAt + parseDuration(pool.spec.startup.timeout);
}

/** What each booting member still lacks before it can take pods. An empty list means nothing. */
export function gatesOf(fleet: Fleet): Map<Member, string[]> {
  const gates = new Map<Member, string[]>();
  for (const pool of fleet.pools.values()) {
    const members = fleet.membersOf(pool);
    const booting = members.filter(({ phase }) => phase === 'booting');
    const peers: Peers = { resources: new Set(), drivers: new Set() };
    for (const { phase, node } of booting.some(({ node }) => node) ? members : []) {
      if (phase !== 'open') continue;
      for (const name in node!.allocatable) if (node!.allocatable[name]! > 0) peers.resources.add(name);
      for (const driver in fleet.snapshot.cluster.csiNodes.get(node!.name)?.limits) peers.drivers.add(driver);
    }
    warnOfUnknownDaemons(fleet, pool);
    for (const member of booting) gates.set(member, lacks(fleet, pool, member, peers));
  }
  return gates;
}

function warnOfUnknownDaemons(fleet: Fleet, { name, spec }: Pool): void {
  for (const awaited of spec.startup.waitFor) {
    if (fleet.snapshot.cluster.daemonSets.has(awaited)) continue;
    fleet.warn(
      `NodePool ${name}`,
      'DaemonSetMissing',
      `startup.waitFor names the DaemonSet ${awaited}, which does not exist, so new nodes open without it`,
    );
  }
}

function lacks(fleet: Fleet, pool: Pool, member: Member, peers: Peers): string[] {
  const { claim, node } = member;
  if (!node)
    return [claim?.status.providerID ? 'the machine to join the cluster' : 'the cloud to launch a machine'];
  if (!node.ready) return ['the node to be Ready'];
  const { cluster } = fleet.snapshot;
  const missing = startupTaintsOn(fleet, member).map(({ key }) => `the taint ${key} to be lifted`);
  if (node.taints.some(({ key }) => key === taints.unregistered)) missing.push('the node to be registered');

  const pods = new Map([...cluster.pods.on(node.name)].map((pod) => [pod.owner, pod]));
  const isPatient = (): boolean => !fleet.reached(patienceEnds(member, pool));
  for (const daemon of daemonsFor(fleet.daemons, node.labels, lastingTaintsOn(fleet, member), node.name)) {
    const pod = pods.get(daemon.pod.owner);
    if (daemon.nodeCritical || pool.spec.startup.waitFor.includes(daemon.name)) {
      if (pod?.readySince === undefined) missing.push(`the DaemonSet ${daemon.name} to be Ready`);
    } else if (!pod && shortage(daemon.pod.requests, node.allocatable) === undefined && isPatient()) {
      missing.push(`the DaemonSet ${daemon.name} to be bound`);
    }
  }

  for (const [name, amount] of Object.entries(expectedShape(fleet, member)?.allocatable ?? {})) {
    const isWanted = claim?.spec.requests?.[name] !== undefined || peers.resources.has(name);
    if (amount > 0 && isWanted && !node.allocatable[name])
      missing.push(`the resource ${name} to be reported`);
  }
  for (const key of cluster.csiNodes.get(node.name)?.topologyKeys ?? [])
    if (node.labels[key] === undefined && isPatient()) missing.push(`the label ${key} of a CSI driver`);
  const present = cluster.csiNodes.get(node.name)?.limits ?? {};
  for (const driver of [...new Set([...(claim?.spec.drivers ?? []), ...peers.drivers])].sort()) {
    // A provisioner that is no CSI driver never registers on a node.
    const registers =
      peers.drivers.has(driver) ||
      cluster.csiDrivers.has(driver) ||
      driver in (member.type?.volumeLimits ?? {});
    if (registers && !(driver in present)) missing.push(`the CSI driver ${driver} to register`);
  }
  return missing;
}

function patienceEnds(member: Member, pool: Pool): number {
  const readyAt = member.node!.readyChangedAt;
  return Math.min(readyAt + patience, (readyAt + deadlineOf(member, pool)) / 2);
}

/** How the node falls short of what the catalog and the template promised, if it does. */
export function shortfall(fleet: Fleet, pool: Pool, member: Member): string | undefined {
  const revision = revisionOf(member, pool);
  if (!revision || !member.type || !member.node) return undefined;
  const promised = fleet.lessons.promise(pool, revision, member.type).allocatable;
  for (const name of ['cpu', 'memory', 'ephemeral-storage', 'pods']) {
    const [reported = 0, expected = 0] = [member.node.allocatable[name], promised[name]];
    if (reported < expected * tolerance * fleet.lessons.usualShare(pool, name))
      return `reports ${describeAmount(name, reported)} of ${name} where ${describeAmount(name, expected)} was promised`;
  }
  return undefined;
}

/**
 * Of the members that lack nothing, those to open now. Nodes planned for one hard spread wait for each
 * other, for a while, as the first to open would otherwise take all of the pods.
 */
export function openable(fleet: Fleet, gates: ReadonlyMap<Member, readonly string[]>): Member[] {
  const ready = [...gates].filter(([, missing]) => missing.length === 0).map(([member]) => member);
  if (ready.length === 0 || ready.length === gates.size) return ready;
  const spreadsOf = ({ claim }: Member): string[] => {
    const constraints = new Set(
      (claim?.spec.pods ?? []).map((name) => fleet.snapshot.cluster.pods.get(name)?.constraints),
    );
    return [...constraints].flatMap((each) => each?.spreads.map((spread) => termId(spread)) ?? []);
  };
  const awaited = new Set(
    [...gates].flatMap(([member, missing]) => (missing.length > 0 ? spreadsOf(member) : [])),
  );
  return ready.filter(
    (member) =>
      !spreadsOf(member).some((id) => awaited.has(id)) ||
      fleet.reached(patienceEnds(member, fleet.pools.get(member.pool)!)),
  );
}

import {
  isOtherHashVersion,
  labels,
  parseDuration,
  type Catalog,
  type InstanceType,
  type Offering,
} from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { byName } from '../../snapshot/metadata.js';
import type { ClaimRecord, NodeRecord } from '../../snapshot/node.js';
import { launchHashOf, type Revision } from '../../snapshot/pool.js';
import { memo } from '../memo.js';
import { isHalted, type Pool } from './pools.js';

/** One machine of ours, as its claim and its Node tell of it. Either may be missing. */
export interface Member {
  /** The Node's, or the claim's until there is a Node. */
  readonly name: string;
  readonly pool: string;
  /** Set on another owner's node that the pool replaces. Such a member is not among `Fleet.members`. */
  readonly isForeign?: true;
  readonly claim?: ClaimRecord;
  readonly node?: NodeRecord;
  readonly phase: 'booting' | 'open' | 'draining';
  readonly hash: string;
  /** The name of its revision, where it says. */
  readonly revision?: string;
  readonly type?: InstanceType;
  /** For a claim that is not launched, its first choice. The price is today's, or zero if nothing tells it. */
  readonly offering: Offering;
  readonly createdAt: number;
  /** Absent if it never opened. */
  readonly openedAt?: number;
}

const typesByName = new WeakMap<Catalog, Map<string, InstanceType>>();

export function typeNamed(catalog: Catalog, name: string): InstanceType | undefined {
  return memo(
    typesByName,
    catalog,
    () => new Map(catalog.instanceTypes.map((type) => [type.name, type])),
  ).get(name);
}

export function membersOf(snapshot: Snapshot): Member[] {
  const { nodes, claims } = snapshot.cluster;
  const unmatched = new Set(claims.values());
  const claimOf = new Map<string | undefined, ClaimRecord>();
  for (const claim of unmatched) claimOf.set(claim.status.providerID ?? claim.status.nodeName, claim);
  claimOf.delete(undefined);
  const members: Member[] = [];
  for (const node of nodes.values()) {
    const claim = claimOf.get(node.providerID) ?? claimOf.get(node.name);
    if (node.pool === undefined) continue;
    members.push(memberOf(snapshot, node.pool, claim && unmatched.delete(claim) ? claim : undefined, node));
  }
  for (const claim of unmatched) members.push(memberOf(snapshot, claim.spec.pool, claim, undefined));
  return members.sort(byName);
}

function memberOf(
  snapshot: Snapshot,
  pool: string,
  claim: ClaimRecord | undefined,
  node: NodeRecord | undefined,
): Member {
  const first = claim?.spec.offerings[0];
  const instanceType =
    node?.labels[labels.instanceType] ?? claim?.status.instanceType ?? first?.instanceType ?? '';
  const zone = node?.labels[labels.zone] ?? claim?.status.zone ?? first?.zone ?? '';
  const capacityType =
    node?.labels[labels.capacityType] ?? claim?.status.capacityType ?? first?.capacityType ?? 'on-demand';
  const type = typeNamed(snapshot.catalog, instanceType);
  const listed = type?.offerings.find(
    (offering) => offering.zone === zone && offering.capacityType === capacityType,
  );
  const hasOpened = node !== undefined && !isBooting(snapshot, pool, node);
  const isLeaving = claim?.deleting === true || node?.deleting === true || node?.draining !== undefined;
  return {
    name: node?.name ?? claim!.name,
    pool,
    claim,
    node,
    phase: isLeaving ? 'draining' : hasOpened ? 'open' : 'booting',
    hash: claim?.spec.templateHash ?? node?.labels[labels.templateHash] ?? '',
    revision: claim?.spec.revision ?? node?.revision,
    type,
    offering: {
      instanceType,
      zone,
      capacityType,
      price: listed?.price ?? claim?.status.price ?? first?.price ?? 0,
    },
    createdAt: Math.min(claim?.createdAt ?? Infinity, node?.createdAt ?? Infinity),
    openedAt: hasOpened ? (node.openedAt ?? node.createdAt) : undefined,
  };
}

/** A Node that bears no mark of the gate is still booting if it is young and not yet usable. */
function isBooting({ cluster, now }: Snapshot, pool: string, node: NodeRecord): boolean {
  if (node.gated || node.openedAt !== undefined) return node.gated;
  if (node.ready && node.taints.length === 0) return false;
  const spec = cluster.pools.get(pool)?.spec;
  if (!spec || now - node.createdAt >= parseDuration(spec.startup.timeout)) return false;
  const isCordonedEmpty = node.cordoned && cluster.pods.load(node.name).workloads === 0;
  return (
    !node.ready ||
    isCordonedEmpty ||
    node.taints.some((taint) => spec.startupTaints.some(({ key }) => key === taint.key))
  );
}

/** The recorded revision that the member was built from. */
export function revisionOf(member: Member, pool: Pool): Revision | undefined {
  if (pool.target && isBuiltFrom(member, pool.target, pool)) return pool.target;
  return (
    pool.revisions.find(({ name }) => name === member.revision) ??
    pool.revisions.find(({ storedHash }) => storedHash === member.hash)
  );
}

/** It has the revision's hash, as stored or as launched today. Its image may differ. */
export const hasHashOf = ({ hash }: Member, revision: Revision | undefined): boolean =>
  revision !== undefined && (hash === revision.storedHash || hash === launchHashOf(revision));

/** Its revision has not passed, in a pool where another has. */
export function isUnproven(member: Member, pool: Pool): boolean {
  const revision = pool.lastGood && revisionOf(member, pool);
  return revision !== undefined && revision.verdict?.result !== 'Good';
}

export function hasFailedRevision(member: Member, pool: Pool): boolean {
  const revision = revisionOf(member, pool);
  return revision === pool.target ? isHalted(pool) : revision?.verdict?.result === 'Failed';
}

export function isBuiltFrom(member: Member, revision: Revision, pool: Pool): boolean {
  // With another hash, it was launched by a release that did not know all of the revision's fields.
  if (member.revision !== undefined && member.revision === revision.name)
    return ['', revision.hash, revision.storedHash].includes(member.hash);
  const own =
    member.revision === undefined ? undefined : pool.revisions.find(({ name }) => name === member.revision);
  if (own && revision.name !== undefined) return false;
  if (member.hash === revision.hash || member.hash === revision.storedHash) return true;
  // A hash of another version is compared through its recorded spec. Without one, an upgrade must roll nothing.
  const recorded = own ?? pool.revisions.find(({ storedHash }) => storedHash === member.hash);
  return recorded ? recorded.hash === revision.hash : isOtherHashVersion(member.hash);
}

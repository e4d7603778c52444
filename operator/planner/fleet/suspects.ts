// Where a revision's machines have lately failed to open, and how far that reaches: one offering, a type or a zone.
import type { Backoff, Memory, Offering } from '../../../crds/index.js';
import { groupBy, sum } from '../../snapshot/collections.js';
import { pauseAfter } from '../pass/backoffs.js';
import type { Fleet } from './index.js';
import type { ManagedNode } from './nodes.js';
import { poolRevisionId, type Pool } from './pools.js';
import { revisionOf } from './roles.js';

type Place = Pick<Offering, 'instanceType' | 'zone'>;

export interface FailedOffering extends Place, Backoff {
  /** As `poolRevisionId` gives it. */
  readonly revision: string;
}

/** The subject of an `offering` backoff. How a machine is bought has no bearing on whether it joins. */
export const offeringSubject = (revision: string, { instanceType, zone }: Place): string =>
  `${revision} ${instanceType} ${zone}`;

export function failedOfferingOf(subject: string, backoff: Backoff): FailedOffering {
  const [revision = '', instanceType = '', zone = ''] = subject.split(' ');
  return { ...backoff, revision, instanceType, zone };
}

/** By revision. */
export function failedOfferings({
  backoff,
}: Pick<Readonly<Memory>, 'backoff'>): Map<string, FailedOffering[]> {
  const prefix = 'offering/';
  const all = Object.keys(backoff)
    .filter((key) => key.startsWith(prefix))
    .sort()
    .map((key) => failedOfferingOf(key.slice(prefix.length), backoff[key]!));
  return groupBy(all, ({ revision }) => revision);
}

/** The failures that speak against the offering: its own, and those of its type or its zone once that has failed twice. */
function heldAgainst(failed: readonly FailedOffering[], place: Place): FailedOffering[] {
  const sharing = (key: keyof Place): FailedOffering[] => failed.filter((it) => it[key] === place[key]);
  const [ofType, ofZone] = [sharing('instanceType'), sharing('zone')];
  const own = ofType.filter((it) => ofZone.includes(it));
  return [...new Set([...own, ...[ofType, ofZone].filter(({ length }) => length > 1).flat()])];
}

export const isBlamed = (failed: readonly FailedOffering[], place: Place): boolean =>
  heldAgainst(failed, place).length > 0;

/** The types or the zones of one revision's failures, except those that one of its open nodes is of or in. */
export function inDoubt(fleet: Fleet, failed: readonly FailedOffering[], key: keyof Place): string[] {
  const pool = failed[0] && poolOf(fleet, failed[0]);
  const open = pool
    ? nodesBuiltFrom(fleet, pool, failed[0]!.revision).filter(({ phase }) => phase === 'open')
    : [];
  return failed.map((it) => it[key]).filter((value) => !open.some(({ offering }) => offering[key] === value));
}

export const poolOf = ({ pools }: Fleet, { revision }: FailedOffering): Pool | undefined =>
  pools.get(revision.slice(0, revision.indexOf('/')));

export function nodesBuiltFrom(fleet: Fleet, pool: Pool, id: string): ManagedNode[] {
  return fleet.nodesOf(pool).filter((managed) => {
    const revision = revisionOf(managed, pool);
    return revision !== undefined && poolRevisionId(revision) === id;
  });
}

function endOf(kind: 'launch' | 'offering', failed: readonly FailedOffering[], place: Place): number {
  const against = heldAgainst(failed, place);
  const failures = sum(against, (it) => it.failures);
  return failures === 0 ? 0 : Math.max(...against.map(({ at }) => at)) + pauseAfter(kind, failures);
}

/** Until when the offering is not launched even for a pod that can use no other. */
export const barredUntil = (failed: readonly FailedOffering[], place: Place): number =>
  endOf('launch', failed, place);

/** Until when others are preferred. */
export const avoidedUntil = (failed: readonly FailedOffering[], place: Place): number =>
  endOf('offering', failed, place);

/** Whether a node that has opened there shows the failure to be over: it is of that offering, or of the type or zone that is blamed. */
export function isDisprovedBy(failed: readonly FailedOffering[], failure: Place, opened: Place): boolean {
  const keys = (['instanceType', 'zone'] as const).filter((key) => opened[key] === failure[key]);
  return keys.length === 2 || keys.some((key) => failed.filter((it) => it[key] === failure[key]).length > 1);
}

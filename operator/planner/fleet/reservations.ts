// The capacity reservations that pools may launch into, and how many machines each still takes.
import { groupBy, sum } from '../../snapshot/collections.js';
import type { Fleet } from './index.js';
import type { ManagedNode } from './nodes.js';
import type { Pool } from './pools.js';

/** A pool's reservations of one type in one zone. They are one offering, and the cloud chooses among them. */
export interface ReservedOffering {
  /** Equal in pools that have the same reservations, and so draw on the same slots. */
  readonly key: string;
  readonly ids: readonly string[];
  readonly instanceType: string;
  readonly zone: string;
  /** What the cluster may have there in all. Unlike the cloud's count of free slots, our own launches do not outdate it. */
  readonly slots: number;
}

const separator = ' and ';

export function reservedOfferingsOf({ supply }: Pool): ReservedOffering[] {
  const alike = groupBy(supply.reservations ?? [], ({ instanceType, zone }) => `${instanceType} ${zone}`);
  return [...alike.values()].map((all) => {
    const ids = all.map(({ id }) => id).sort();
    const { instanceType, zone } = all[0]!;
    return {
      key: ids.join(separator),
      ids,
      instanceType,
      zone,
      slots: sum(all, (it) => it.available + it.inUse),
    };
  });
}

/** The cloud chooses among an offering's reservations, so a launch counts against every offering that shares one. */
export function takeSlots(slots: Record<string, number>, key: string, count: number): void {
  const ids = key.split(separator);
  for (const other in slots)
    if (other.split(separator).some((id) => ids.includes(id))) slots[other]! -= count;
}

/** By `ReservedOffering.key`. A machine holds its slot until it has ended, so one that is being replaced frees none. */
export function freeSlotsOf(fleet: Fleet): Record<string, number> {
  const offerings = [...fleet.pools.values()].flatMap(reservedOfferingsOf);
  if (offerings.length === 0) return {};
  const reserved = fleet.nodes.filter(
    ({ offering, nodeClaim }) => offering.capacityType === 'reserved' && !nodeClaim?.status.failure,
  );
  const isIn = (
    { nodeClaim, offering }: ManagedNode,
    { ids, instanceType, zone }: ReservedOffering,
  ): boolean => {
    const id = nodeClaim?.status.reservation;
    return id === undefined
      ? offering.instanceType === instanceType && offering.zone === zone
      : ids.includes(id);
  };
  return Object.fromEntries(
    offerings.map((it) => [it.key, it.slots - reserved.filter((managed) => isIn(managed, it)).length]),
  );
}

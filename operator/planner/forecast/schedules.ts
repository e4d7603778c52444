// What each of a pool's schedules does. The forecast itself shows only those that are active.
import { formatDuration, parseDuration, type PoolSpec, type Schedule } from '../../../crds/index.js';
import { sum } from '../../snapshot/collections.js';
import type { Fleet } from '../fleet/index.js';
import { roundCost } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { periodOf } from '../fleet/schedules.js';
import type { PlannedSchedule } from '../types.js';

const listed = (amounts: Readonly<Record<string, unknown>>): string =>
  Object.entries(amounts)
    .map(([name, amount]) => `${String(amount)} ${name}`)
    .join(', ');

const describeHeadroom = (headroom: PoolSpec['headroom']): string =>
  headroom.length === 0
    ? 'keeps no headroom'
    : `keeps room for ${headroom.map(({ count, requests }) => `${count} × (${listed(requests)})`).join(' and ')}`;

function effectOf(fleet: Fleet, pool: Pool, { sleep, minNodes, headroom, limits }: Schedule): string {
  const nodes = fleet.nodesOf(pool);
  const cost = roundCost(sum(nodes, ({ offering }) => offering.price));
  if (sleep)
    return `drains every node (now ${nodes.length}, at $${cost} an hour), and their pods wait unless another pool takes them`;
  const lead = formatDuration(parseDuration(pool.spec.startup.timeout));
  const effects = [
    ...(minNodes === undefined ? [] : [`sets minNodes to ${minNodes} (the pool now has ${nodes.length})`]),
    ...(headroom ? [describeHeadroom(headroom)] : []),
    ...(limits ? [`limits the pool to ${listed(limits)}`] : []),
  ];
  return `${effects.join(', and ')}${minNodes || headroom?.length ? `; nodes are launched ${lead} ahead` : ''}`;
}

export function describeSchedules(fleet: Fleet, pool: Pool): PlannedSchedule[] {
  return (pool.spec.schedules ?? []).flatMap((schedule) => {
    const { start, end } = periodOf(schedule, pool, fleet.now);
    if (start === Infinity) return [];
    const [from, to] = [start, end].map((time) =>
      new Date(Math.min(time, 8e15)).toISOString().replace('.000', ''),
    );
    const message = effectOf(fleet, pool, schedule);
    return { name: schedule.name, active: start <= fleet.now, start: from!, end: to!, message };
  });
}

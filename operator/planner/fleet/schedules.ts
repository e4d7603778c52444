// What a pool's `schedules` make of it at one moment.
import { amountOf, nextStart, parseDuration, type PoolSpec, type Schedule } from '../../../crds/index.js';
import type { PoolRecord } from '../../snapshot/pool.js';

export interface Scheduled {
  /** With the `minNodes`, `headroom` and `limits` that hold now. */
  readonly spec: PoolSpec;
  readonly sleep?: { readonly name: string; readonly until: number };
  /** When any of this may next change. */
  readonly changesAt: number;
}

/** The run of the schedule that is under way at that time, or else the next. */
export function periodOf(
  schedule: Schedule,
  { wokenAt = 0 }: Pick<PoolRecord, 'wokenAt'>,
  time: number,
): { start: number; end: number } {
  const length = parseDuration(schedule.duration);
  const start = nextStart(schedule, Math.max(time - length, schedule.sleep ? wokenAt : 0));
  return { start, end: start + length };
}

/** Of the schedules that are active together, the later in the list wins. */
function at(pool: PoolRecord, time: number, maySleep: boolean): Scheduled {
  let { minNodes, headroom, limits } = pool.spec;
  let sleep: Scheduled['sleep'];
  let changesAt = Infinity;
  for (const schedule of pool.spec.schedules ?? []) {
    const { start, end } = periodOf(schedule, pool, time);
    changesAt = Math.min(changesAt, start <= time ? end : start);
    if (start > time) continue;
    if (schedule.sleep && maySleep && end > (sleep?.until ?? 0)) sleep = { name: schedule.name, until: end };
    if (schedule.minNodes || schedule.headroom?.length) sleep = undefined;
    ({ minNodes = minNodes, headroom = headroom } = schedule);
    limits = { ...limits, ...schedule.limits };
  }
  if (sleep) [minNodes, headroom] = [0, []];
  return { spec: { ...pool.spec, minNodes, headroom, limits }, sleep, changesAt };
}

type Headroom = PoolSpec['headroom'];

/** The entries of `wanted` for which `held` has none with as many slots that are as large. */
const beyond = (wanted: Headroom, held: Headroom): Headroom =>
  wanted.filter(
    ({ count, requests }) =>
      !held.some(
        (it) =>
          it.count >= count &&
          Object.entries(requests).every(
            ([name, amount]) => amountOf(name, it.requests[name] ?? 0) >= amountOf(name, amount),
          ),
      ),
  );

/** More changes than this within one `startup.timeout` are not looked ahead to. */
const mostChanges = 40;

/**
 * Nodes must be open by the time that they are wanted, and may take `startup.timeout` to open. So the pool already has
 * the largest `minNodes` and `headroom` that it will have within that time, and the limits that go with them.
 */
export function scheduledAt(pool: PoolRecord, now: number, maySleep: boolean): Scheduled {
  if (!pool.spec.schedules?.length) return { spec: pool.spec, changesAt: Infinity };
  const lead = parseDuration(pool.spec.startup.timeout);
  const present = at(pool, now, maySleep);
  let { spec, sleep } = present;
  let next = present;
  for (let changes = 0; next.changesAt <= now + lead && changes < mostChanges; changes++) {
    next = at(pool, next.changesAt, maySleep);
    const coming = next.spec;
    const lacking = beyond(coming.headroom, spec.headroom);
    if (coming.minNodes <= spec.minNodes && lacking.length === 0) continue;
    const limits = Object.entries(spec.limits).flatMap(([name, limit]) => {
      const other = coming.limits[name];
      if (other === undefined) return [];
      return [[name, amountOf(name, other) > amountOf(name, limit) ? other : limit] as const];
    });
    sleep = undefined;
    spec = {
      ...spec,
      minNodes: Math.max(spec.minNodes, coming.minNodes),
      headroom: [...beyond(spec.headroom, lacking), ...lacking],
      limits: Object.fromEntries(limits),
    };
  }
  const nextSeenAt = next.changesAt - lead > now ? next.changesAt - lead : Infinity;
  return { spec, sleep, changesAt: Math.min(present.changesAt, nextSeenAt) };
}

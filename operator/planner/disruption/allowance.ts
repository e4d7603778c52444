// The arithmetic of a pool's `disruption.budgets` and `disruption.windows`, at one moment.
import { countOf, nextStart, parseDuration, type Disruption } from '../../../crds/index.js';
import type { RemovalReason } from '../types.js';

interface Period {
  readonly schedule?: string;
  readonly duration?: string;
  readonly timeZone: string;
}

export interface Allowance {
  /** The most nodes that may be disrupted at once. */
  readonly cap: number;
  /** The same, if scheduled bans were over. */
  readonly eventualCap: number;
  /** Set while every window for the reason is closed: when the first opens. */
  readonly opensAt?: number;
  /** When any of this may next change. */
  readonly changesAt: number;
}

const defaultBudget = '10%';

/** A period runs from each start of its schedule, inclusive, for its duration in real time. */
function stateOf(
  { schedule, duration, timeZone }: Period,
  now: number,
): { isActive: boolean; changesAt: number } {
  if (schedule === undefined || duration === undefined) return { isActive: true, changesAt: Infinity };
  const length = parseDuration(duration);
  const start = nextStart({ schedule, timeZone }, now - length);
  return start <= now ? { isActive: true, changesAt: start + length } : { isActive: false, changesAt: start };
}

/** What the budgets and windows allow for one reason, in a pool of so many opened nodes. */
export function allowanceOf(
  disruption: Disruption,
  reason: RemovalReason,
  nodes: number,
  now: number,
): Allowance {
  const budgets = disruption.budgets
    .filter(({ reasons }) => reasons?.some((it) => it === reason) ?? true)
    .map((budget) => ({
      ...stateOf(budget, now),
      cap: countOf(budget.nodes, nodes),
      isScheduled: budget.schedule !== undefined,
    }));
  const windows = disruption.windows
    .filter(({ reasons }) => reasons?.some((it) => it === reason) ?? reason !== 'Unhealthy')
    .map((window) => stateOf(window, now));
  const strictest = (some: typeof budgets): number =>
    some.length > 0 ? Math.min(...some.map(({ cap }) => cap)) : countOf(defaultBudget, nodes);
  const active = budgets.filter(({ isActive }) => isActive);
  const isClosed = windows.length > 0 && !windows.some(({ isActive }) => isActive);
  return {
    cap: strictest(active),
    eventualCap: strictest(active.filter(({ cap, isScheduled }) => cap > 0 || !isScheduled)),
    opensAt: isClosed ? Math.min(...windows.map(({ changesAt }) => changesAt)) : undefined,
    changesAt: Math.min(...[...budgets, ...windows].map(({ changesAt }) => changesAt)),
  };
}

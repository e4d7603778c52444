import type { Demand } from '../fit/demand.js';
import { firstFit, inLaps } from '../fit/first-fit.js';
import type { State } from '../fit/state.js';
import { groupBy } from '../memo.js';
import { attempt, replay, type Approach, type Job, type Outcome } from './attempt.js';
import type { Limits } from './limits.js';
import { holds } from './pin.js';

/** How many second chances one job gives. The pods beyond them get theirs in a later pass. */
const mostTries = 32;

/**
 * Gives each kind of pod that was left a try of its own. Planned together, pods that end up nowhere can hold a
 * domain, or a share of a limit, against those that could run. The outcome must stand on the state, from `mark`.
 */
export function houseStragglers(
  state: State,
  job: Job,
  approach: Approach,
  outcome: Outcome,
  mark: number,
): Outcome {
  if (
    job.tiers.length === 0 ||
    outcome.left.length === 0 ||
    job.demands.every((demand) => state.topology.rules(demand.class).isEmpty)
  )
    return outcome;
  const from = state.placements.length - outcome.placements.length;
  const isLeft = ({ pod }: Demand): boolean => !state.hostOf(pod);
  const restore = ({ launches, placements }: Pick<Outcome, 'launches' | 'placements'>): boolean => {
    state.undo(mark);
    for (const host of launches.keys()) state.add(host);
    return replay(state, placements).length === 0;
  };

  let best = outcome;
  let limits = limitsAfter(job, best);
  let tries = 0;
  const house = (demands: readonly Demand[]): boolean => {
    if (demands.length === 0 || tries >= mostTries || !isOffered(job, limits, demands[0]!)) return false;
    tries++;
    const hosts = [...job.hosts, ...best.launches.keys()];
    const more = attempt(state, { ...job, demands, hosts, limits }, { ...approach, foreseen: [] });
    if (more.placements.length === 0) return false;
    const launches = new Map([...best.launches, ...more.launches]);
    // The new nodes must not overtake an earlier placement.
    if (!restore({ launches, placements: state.placements.slice(from) })) {
      restore(best);
      return false;
    }
    const left = firstFit(state, best.left.filter(isLeft), [...hosts, ...more.launches.keys()]);
    best = { ...best, launches, placements: state.placements.slice(from), left, cost: best.cost + more.cost };
    limits = limitsAfter(job, best);
    return true;
  };
  const kinds = [...groupBy(outcome.left, (demand) => demand.class).values()].flatMap((all) => [
    ...groupBy(all, ({ size }) => size).values(),
  ]);
  const houseKind = (alike: readonly Demand[]): boolean => {
    const before = best;
    let demands = alike.filter(isLeft);
    // Under a limit, a part of a spread may be unable to start where one pod can.
    while (house(demands) || (demands.length > 1 && house(demands.slice(0, 1))))
      demands = demands.filter(isLeft);
    return best !== before;
  };
  inLaps(kinds, houseKind, () => true);
  return best;
}

function limitsAfter(job: Job, { launches }: Outcome): Limits {
  const limits = job.limits.copy();
  for (const { option } of launches.keys()) limits.take(option!);
  return limits;
}

function isOffered({ market, tiers }: Job, limits: Limits, demand: Demand): boolean {
  return tiers.some((tier) =>
    market
      .list(market.both(market.admitting(demand.class), tier))
      .some((option) => limits.exceededBy(option) === undefined && holds(option, demand)),
  );
}

import { labels } from '../../../crds/index.js';
import type { State } from '../fit/state.js';
import { groupBy, sum } from '../memo.js';
import { attempt, type Approach, type Job, type Outcome } from './attempt.js';
import type { Option } from './market.js';
import { preferencePremium } from './preferred.js';
import type { Goal } from './shop.js';
import { houseStragglers } from './stragglers.js';

export interface Style {
  readonly goal: Goal;
  /** The share of each new node to keep free, for pods that cannot be steered onto it. */
  readonly slack: number;
  /** Whether a hostname spread may put several pods on a new node. */
  readonly mayCrowd: boolean;
}

/** For pods that can be steered, and so packed to the brim. */
export const cheapest: Style = { goal: 'cheapest', slack: 0, mayCrowd: true };

/** Houses the pods on the hosts and on new nodes, trying further approaches only where the plain one leaves something to gain. */
export function schedule(state: State, job: Job, style: Style): Outcome {
  const mark = state.mark();
  let standing: Outcome | undefined;
  const run = (approach: Approach): Outcome => {
    state.undo(mark);
    return (standing = attempt(state, job, approach));
  };
  /** A later node can add a spread domain that an earlier placement did not expect; then plan with it foreseen. */
  const settle = (approach: Approach): Outcome => {
    let best = run(approach);
    let foreseen: Option[] = [];
    for (let latest = best, tries = 0; latest.overtaken && tries < 2; tries++) {
      const more = new Set([...foreseen, ...[...latest.launches.keys()].map((host) => host.option!)]);
      if (more.size === foreseen.length) break;
      latest = run({ ...approach, foreseen: (foreseen = [...more]) });
      if (isBetter(latest, best)) best = latest;
    }
    return best;
  };

  let approach: Approach = {
    goal: style.goal,
    slack: 0,
    byPriority: false,
    preferences: 'none',
    foreseen: [],
  };
  let best = settle(approach);
  const consider = (change: Partial<Approach>, premium = 1): Outcome => {
    const outcome = settle({ ...approach, ...change });
    if (isBetter(outcome, best, premium)) [best, approach] = [outcome, { ...approach, ...change }];
    return outcome;
  };

  if (best.left.length > 0 && best.launches.size > 0) {
    const isLimited = job.market.options.some((option) => job.limits.shareOf(option) > 0);
    if (isLimited) consider({ goal: 'thrifty' });
    if (best.left.length > 0 && job.demands[0]!.pod.priority !== job.demands.at(-1)!.pod.priority)
      consider({ byPriority: true });
  }
  if (style.mayCrowd && best.couldCrowd) {
    const tried = consider({ goal: 'fewest', crowd: Infinity });
    if (tried !== best) consider({ goal: 'fewest', crowd: mostAlike(tried) });
  }
  // With one destination, or with pods of one size, the scheduler cannot undo the packing.
  const isFragile =
    new Set(best.placements.map(({ host }) => host)).size > 1 &&
    new Set(job.demands.map(({ size }) => size)).size > 1;
  if (style.slack > 0 && best.launches.size > 0 && isFragile) consider({ slack: style.slack }, Infinity);
  if (best.launches.size > 0) {
    for (const preferences of preferencesOf(job, best))
      if (consider({ preferences }, preferencePremium) === best) break;
  }

  if (standing !== best) {
    state.undo(mark);
    for (const host of best.launches.keys()) state.add(host);
    for (const { demand, host } of best.placements) state.place(demand, host);
  }
  return houseStragglers(state, job, approach, best, mark);
}

/** Fewer pods left at the highest priority where the two differ; then cheaper, allowing for the premium. */
function isBetter(outcome: Outcome, other: Outcome, premium = 1): boolean {
  const priorities = [...new Set([...outcome.left, ...other.left].map(({ pod }) => pod.priority))].sort(
    (a, b) => b - a,
  );
  for (const priority of priorities) {
    const [mine, theirs] = [outcome, other].map(({ left }) =>
      sum(left, ({ pod }) => Number(pod.priority === priority)),
    ) as [number, number];
    if (mine !== theirs) return mine < theirs;
  }
  return outcome.cost < other.cost * premium - 1e-9;
}

/** The most pods of one class that any new node got. */
function mostAlike({ placements }: Outcome): number {
  let most = 1;
  for (const onHost of groupBy(
    placements.filter(({ host }) => host.option),
    ({ host }) => host,
  ).values()) {
    for (const alike of groupBy(onHost, ({ demand }) => demand.class).values())
      most = Math.max(most, alike.length);
  }
  return most;
}

/** The levels of preference that would make a difference, the fullest first. */
function preferencesOf({ demands }: Job, { launches }: Outcome): Approach['preferences'][] {
  const all = [...new Set(demands.map((demand) => demand.class.constraints))];
  const keys = all.flatMap((c) =>
    [...c.preferredSpreads, ...c.preferredAffinity, ...c.preferredAntiAffinity].map(
      (term) => term.topologyKey,
    ),
  );
  const isShunned = [...launches.keys()].some(({ taints }) =>
    taints.some(({ effect }) => effect === 'PreferNoSchedule'),
  );
  return [
    ...(keys.includes(labels.hostname) ? (['all'] as const) : []),
    ...(keys.some((key) => key !== labels.hostname) ? (['zones'] as const) : []),
    ...(isShunned || all.some((c) => c.preferredNodes.length > 0) ? (['nodes'] as const) : []),
  ];
}

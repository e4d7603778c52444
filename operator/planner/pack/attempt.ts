import type { Demand } from '../fit/demand.js';
import { feasible } from '../fit/feasible.js';
import { dependsOnOthers, firstFit, inLaps } from '../fit/first-fit.js';
import { plannedHost, type Host } from '../fit/host.js';
import type { Placed, State } from '../fit/state.js';
import type { SpreadRule } from '../fit/topology.js';
import { groupBy, memo, sum } from '../memo.js';
import { evenOutZones } from './alternatives.js';
import type { Limits } from './limits.js';
import type { Market, Option } from './market.js';
import type { OptionSet } from './option-set.js';
import { pack } from './pack.js';
import { pin } from './pin.js';
import { preferredOptions } from './preferred.js';
import type { Goal } from './shop.js';

/** Pods to house, and where they may go. */
export interface Job {
  /** Most urgent first. */
  readonly demands: readonly Demand[];
  /** The nodes and claims that may take them, in the order in which to fill them. */
  readonly hosts: readonly Host[];
  readonly plannedFor?: ReadonlyMap<string, Host>;
  readonly market: Market;
  readonly tiers: readonly OptionSet[];
  readonly limits: Limits;
  /** How many nodes stand in each `pool zone`. */
  census(): Map<string, number>;
  readonly effort: number;
}

/** One way of going about a job. */
export interface Approach {
  readonly goal: Goal;
  readonly slack: number;
  readonly byPriority: boolean;
  /** Which preferences to meet: of nodes, also of zones, or also of which pods share a node. */
  readonly preferences: 'none' | 'nodes' | 'zones' | 'all';
  /** Set to let a hostname spread put up to this many pods on a new node, where the other nodes hold as many. */
  readonly crowd?: number;
  /** Nodes that an earlier try added. Their domains count from the start. */
  readonly foreseen: readonly Option[];
}

export interface Outcome {
  /** The new nodes, with the option sets that their pods were held to. */
  readonly launches: ReadonlyMap<Host, ReadonlySet<OptionSet>>;
  readonly placements: readonly Placed[];
  readonly left: readonly Demand[];
  readonly cost: number;
  /** A placement did not survive the arrival of a later node. */
  readonly overtaken: boolean;
  /** A hostname spread was held tighter than the scheduler might. */
  readonly couldCrowd: boolean;
}

/** A round can enable another: it uses up a pool, or places a pod that others seek. */
const mostRounds = 4;

/** Carries out the job on the state. Whatever the heuristics proposed, the result has passed `feasible()` with all new nodes present. */
export function attempt(state: State, job: Job, approach: Approach): Outcome {
  const mark = state.mark();
  const from = state.placements.length;
  const launches = new Map<Host, ReadonlySet<OptionSet>>();
  const limits = job.limits.copy();
  const hasSpreads = job.demands.some((demand) => demand.class.constraints.spreads.length > 0);
  const crowding = { wanted: false };
  let overtaken = false;
  let mayBeOvertaken = approach.foreseen.length > 0;

  const phantoms = approach.foreseen.map((option) => plannedHost(option, `foreseen ${option.index}`, 'site'));
  for (const phantom of phantoms) state.add(Object.assign(phantom, { presence: 'full' }));
  const unfitted = firstFit(state, job.demands, job.hosts, job.plannedFor);
  for (const phantom of phantoms) state.retire(phantom, 'zonal');

  let left: Demand[] = [];
  for (const band of approach.byPriority
    ? groupBy(unfitted, ({ pod }) => pod.priority).values()
    : [unfitted]) {
    let waiting = firstFit(state, band, [...launches.keys()]);
    for (let round = 0; round < mostRounds && waiting.length > 0 && job.tiers.length > 0; round++) {
      const placedBefore = state.placements.length;
      const proposal = propose(state, { ...job, demands: waiting, limits }, approach, crowding);
      if (proposal.hosts.size === 0) break;
      for (const [host, allowed] of proposal.hosts) {
        state.add(host);
        launches.set(host, allowed);
      }
      mayBeOvertaken ||= hasSpreads && placedBefore > from;
      const refused = replay(state, proposal.placements);
      mayBeOvertaken ||= refused.length > 0;
      waiting = firstFit(
        state,
        waiting.filter(({ movedTo }) => !movedTo),
        [...job.hosts, ...launches.keys()],
      );
      overtaken ||= hasSpreads && refused.length > 0;
      if (state.placements.length === placedBefore) break;
    }
    left = left.concat(waiting);
  }

  while (mayBeOvertaken) {
    const placements = state.placements.slice(from);
    const used = new Set(placements.map(({ host }) => host));
    state.undo(mark);
    for (const host of launches.keys()) if (used.has(host)) state.add(host);
    for (const host of launches.keys()) if (!used.has(host)) launches.delete(host);
    overtaken = replay(state, placements).length > 0 || overtaken;
    left = firstFit(
      state,
      job.demands.filter(({ movedTo }) => !movedTo),
      [...job.hosts, ...launches.keys()],
    );
    mayBeOvertaken = [...launches.keys()].some((host) => host.placed.length === 0);
  }
  const cost = sum(launches.keys(), (host) => host.option!.price);
  return {
    launches,
    placements: state.placements.slice(from),
    left,
    cost,
    overtaken,
    couldCrowd: crowding.wanted,
  };
}

/** Returns the placements that the scheduler would not accept. */
export function replay(state: State, placements: readonly Placed[]): Placed[] {
  const accept = ({ demand, host }: Placed): boolean => {
    if (!feasible(state, demand, host)) return false;
    state.place(demand, host);
    return true;
  };
  return inLaps(placements, accept, ({ demand }) => dependsOnOthers(state, demand));
}

function propose(
  state: State,
  job: Job,
  approach: Approach,
  crowding: { wanted: boolean },
): { hosts: Map<Host, ReadonlySet<OptionSet>>; placements: Placed[] } {
  const { market, tiers, limits } = job;
  const { preferences } = approach;
  const allowed = (demand: Demand): OptionSet =>
    preferences === 'none' ? market.admitting(demand.class) : preferredOptions(market, tiers, demand);
  const pinned = pin(state, job.demands, {
    market,
    tiers,
    limits,
    allowed,
    honoursPreferences: preferences === 'zones' || preferences === 'all',
  });

  const caps = new Map<SpreadRule['counter'], number>();
  const spreadCap = ({ counter, maxSkew }: SpreadRule): number => {
    if (counter.lowest() === 0) return maxSkew;
    crowding.wanted = true;
    if (approach.crowd === undefined) return maxSkew;
    return memo(caps, counter, () => {
      // The last new node gets the remainder, which must be within the skew of the others.
      const pods = job.demands.filter(({ pod }) => counter.selects(pod)).length;
      let cap = Math.min(pods, approach.crowd!, counter.lowest() + maxSkew);
      while (cap > maxSkew && pods % cap !== 0 && pods % cap < cap - maxSkew) cap--;
      return Math.max(cap, maxSkew);
    });
  };
  const bins = pack(state, pinned, {
    ...job,
    ...approach,
    spreadCap,
    honoursPreferences: preferences === 'all',
  });

  const options = evenOutZones(state, market, bins, market.union(tiers), () => job.census());
  const hosts = new Map<Host, ReadonlySet<OptionSet>>();
  const hostOf = new Map<Demand, Host>();
  bins.forEach((bin, index) => {
    const host = plannedHost(options[index]!, state.freshName());
    hosts.set(host, bin.allowed);
    for (const { demand } of bin.items) hostOf.set(demand, host);
  });
  const placements: Placed[] = [];
  for (const demand of pinned.keys()) {
    const host = hostOf.get(demand);
    if (host) placements.push({ demand, host });
  }
  return { hosts, placements };
}

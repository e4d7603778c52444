// A gang gets places for all of its minimum, or for none of it. `gang-nodes.ts` then decides on its booting nodes.
import { groupBy } from '../../snapshot/collections.js';
import { byName } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { labelOf, type Labels } from '../../snapshot/selectors.js';
import { isEnough, podGroupOf, type Gang } from '../fleet/gangs.js';
import { isEmpty } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { restartedAt } from '../fleet/pools.js';
import type { OptionSet } from '../options/option-set.js';
import type { Outcome } from '../packing/attempt.js';
import { cheapest, schedule } from '../packing/index.js';
import type { Deciding } from '../pass/index.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { byUrgency, hasProblem, type PodInfo } from '../scheduling/pod-info.js';
import type { Problem } from '../scheduling/problem.js';
import { Diagnosis } from './diagnosis.js';
import { backOffFromStrandedPods, keepsRefusing } from './disagreement.js';
import { limitsOf, limitsWithSurge } from './limits.js';
import { mismatchOf } from './mismatch.js';
import { tiersOf } from './tiers.js';
import { taskOf, type SchedulingView } from './view.js';

/** How a gang fared in this pass. */
export interface ServedGang {
  readonly gang: Gang;
  /** Set if it got no places. */
  readonly refusal?: Problem;
}

/** Where its pods may go. */
interface Domain {
  readonly nodeInfos: readonly NodeInfo[];
  readonly tiers: readonly OptionSet[];
}

const keptMs = 3_600_000;

export const placedOf = ({ state }: SchedulingView, { members }: Gang): PodRecord[] =>
  members.filter((pod) => state.nodeInfoOf(pod));

/** The machines that were launched for some of its pods. */
export function machinesOf({ fleet }: SchedulingView, { members }: Gang): ManagedNode[] {
  const waitingSince = new Map(
    members.flatMap(({ name, node, createdAt }) => (node ? [] : [[name, createdAt] as const])),
  );
  return fleet.nodes.filter(({ nodeClaim, createdAt }) =>
    nodeClaim?.spec.pods?.some((name) => (waitingSince.get(name) ?? Infinity) <= createdAt),
  );
}

/** One for each value that the gang's topology keys can have. Its pods that have a node leave only theirs. */
function domainsOf(view: SchedulingView, gang: Gang, all: Domain): Domain[] {
  const { state, launchOptions } = view;
  const { topologyKeys } = gang;
  if (topologyKeys.length === 0) return [all];
  const nameOf = ({ labels }: { readonly labels: Labels }): string | undefined => {
    const values = topologyKeys.map((key) => labelOf(labels, key));
    return values.includes(undefined) ? undefined : JSON.stringify(values);
  };
  const settled = placedOf(view, gang).map((pod) => state.nodeInfoOf(pod)!);
  const standing = groupBy(all.nodeInfos, nameOf);
  const offered = launchOptions.cached(`domains ${topologyKeys.join()}`, () =>
    groupBy(launchOptions.all, nameOf),
  );
  const names =
    settled.length > 0 ? [nameOf(settled[0]!)] : [...new Set([...standing.keys(), ...offered.keys()])].sort();
  return names.flatMap((name) => {
    if (name === undefined) return [];
    const within = launchOptions.cached(`domain ${topologyKeys.join()} ${name}`, () =>
      launchOptions.setOf(offered.get(name) ?? []),
    );
    const tiers = all.tiers.map((tier) => launchOptions.both(tier, within)).filter(({ share }) => share > 0);
    return { nodeInfos: standing.get(name) ?? [], tiers };
  });
}

/** As few of the waiting pods as make up the minimum, the smallest first. */
function fewestOf(gang: Gang, placed: readonly PodRecord[], waiting: readonly PodInfo[]): PodInfo[] {
  const smallestFirst = waiting.toSorted(byUrgency).reverse();
  const ofTasks = Object.entries(gang.minimumByTask ?? {}).flatMap(([task, least]) => {
    const lacking = least - placed.filter(({ group }) => group?.task === task).length;
    return smallestFirst.filter(({ pod }) => pod.group?.task === task).slice(0, Math.max(0, lacking));
  });
  return [...new Set([...ofTasks, ...smallestFirst])].slice(
    0,
    Math.max(ofTasks.length, gang.minimum - placed.length),
  );
}

/** Leaves the outcome on the state, whether or not it is enough. */
function tryIn(view: SchedulingView, gang: Gang, waiting: readonly PodInfo[], domain: Domain): Outcome {
  const { state } = view;
  const mark = state.mark();
  const fewest = fewestOf(gang, placedOf(view, gang), waiting);
  const place = (some: readonly PodInfo[]): Outcome =>
    schedule(state, taskOf(view, some, { ...domain, limits: limitsWithSurge(view) }), cheapest);
  const outcome = place(waiting);
  if (fewest.length === waiting.length || isEnough(gang, placedOf(view, gang))) return outcome;
  state.undo(mark);
  return place(fewest);
}

function refusalOf(view: SchedulingView, gang: Gang, { left }: Outcome): Problem {
  const short = `${gang.title} needs nodes for ${gang.minimum} pods at once, and only ${placedOf(view, gang).length} could have one`;
  const { reason, message } = new Diagnosis(view, limitsOf(view)).of(left[0]!);
  if (gang.topologyKeys.length === 0 || reason !== 'TopologySpread')
    return { reason, message: `${short}: ${message}` };
  return {
    reason: 'GangTopology',
    message: `${short} under one value of ${gang.topologyKeys.join(' and ')}; allow more types there`,
  };
}

/** Leaves the best outcome that is enough on the state, or else nothing. */
function tryAll(
  view: SchedulingView,
  gang: Gang,
  waiting: readonly PodInfo[],
  all: Domain,
): Outcome | Problem {
  const { state } = view;
  const mark = state.mark();
  const domains = domainsOf(view, gang, all);
  const tries = domains.map((domain) => {
    const { cost } = domains.length > 1 ? tryIn(view, gang, waiting, domain) : { cost: 0 };
    const placed = placedOf(view, gang);
    state.undo(mark);
    return {
      domain,
      cost,
      rank: isEnough(gang, placed) ? placed.length : placed.length - gang.members.length - 1,
    };
  });
  const [best] = tries.sort((a, b) => b.rank - a.rank || a.cost - b.cost);
  if (!best)
    return {
      reason: 'MissingTopologyKey',
      message: `no node has the label ${gang.topologyKeys.join(' and ')}, which ${gang.title} uses as a topology key; add it to a pool`,
    };
  const outcome = tryIn(view, gang, waiting, best.domain);
  const isServed =
    isEnough(gang, placedOf(view, gang)) && (outcome.left.length === 0 || outcome.placements.length > 0);
  if (isServed) return outcome;
  const refusal = refusalOf(view, gang, outcome);
  state.undo(mark);
  return refusal;
}

/** Whether all of its places are on open nodes, and its scheduler has long refused it there. */
const isHeldBack = (view: SchedulingView, { placements }: Outcome): boolean =>
  placements.every(({ podInfo, nodeInfo }) => nodeInfo.kind === 'open' && !podInfo.pod.node) &&
  placements.some(({ podInfo, nodeInfo }) => keepsRefusing(view, podInfo.pod, nodeInfo));

/** `waiting` are those of its members that need a place. */
export function serveGang(
  pass: Deciding<SchedulingView>,
  gang: Gang,
  waiting: readonly PodInfo[],
  nodeInfos: readonly NodeInfo[],
  mayLaunch = true,
): ServedGang {
  const { fleet, state, purposes } = pass;
  const { backoffs } = pass.decisions;
  const refuse = (refusal: Problem): ServedGang => {
    for (const podInfo of waiting) pass.gangRefusals.set(podInfo, refusal);
    return { gang, refusal };
  };
  const able = waiting.filter((it) => !hasProblem(it));
  const possible = [...placedOf(pass, gang), ...able.map(({ pod }) => pod)];
  if (!isEnough(gang, possible)) {
    const unbound = gang.members.filter(({ node }) => !node).sort(byName);
    const { problem } = unbound.map((pod) => state.podInfos.of(pod)).find(hasProblem) ?? {};
    const message = `${gang.title} needs ${gang.minimum} pods at once, and has ${possible.length} that could run`;
    return refuse(
      problem
        ? { ...problem, message: `${message}; of another, ${problem.message}` }
        : { reason: 'GangIncomplete', message: `${message}, or lacks those of a task; create the others` },
    );
  }

  const mark = state.mark();
  const standing = { nodeInfos, tiers: [] };
  let outcome = tryAll(
    pass,
    gang,
    able,
    mayLaunch ? { nodeInfos, tiers: tiersOf(pass, (pool) => pool.launchable) } : standing,
  );
  if (!('reason' in outcome) && outcome.launches.size > 0 && fleet.mode !== 'forecast') {
    // A node that opened for it and holds none of it would be followed by another, for ever.
    for (const managed of machinesOf(pass, gang))
      if (
        managed.phase === 'open' &&
        isEmpty(fleet, managed) &&
        state.nodeInfo(managed.name)?.placed.length === 0
      )
        backoffs.fail('gang', gang.title, managed.createdAt, mismatchOf(pass, managed));
    const backoff = backoffs.active('gang', gang.title);
    if (backoff) {
      state.undo(mark);
      outcome = tryAll(pass, gang, able, standing);
      const message = `${gang.title} gets no new nodes before ${new Date(backoff.until).toISOString()}, as ${backoff.message}`;
      if ('reason' in outcome) outcome = { reason: 'BackingOff', message };
    }
  }
  if ('reason' in outcome) return refuse(outcome);
  if (isHeldBack(pass, outcome)) {
    // One more node would not help, as it might a single pod. Its places would keep all of its nodes idle for ever.
    state.undo(mark);
    const message = `its scheduler keeps refusing ${gang.title}, though open nodes have room for it; read its pods' events, and look at its queue's quota`;
    const opened = machinesOf(pass, gang).map(({ createdAt }) => createdAt);
    if (opened.length > 0)
      backoffs.fail('gang', gang.title, Math.max(...opened), 'its scheduler refused it on its last');
    return refuse({ reason: 'SchedulerDisagrees', message });
  }
  for (const [nodeInfo, allowed] of outcome.launches) {
    const { topologyKeys: keys } = gang;
    const values = keys.map((key) => labelOf(nodeInfo.labels, key));
    const alike = pass.launchOptions.where(`alike ${JSON.stringify([keys, values])}`, ({ labels }) =>
      keys.every((key, at) => labelOf(labels, key) === values[at]),
    );
    purposes.set(nodeInfo, { reason: 'PendingPods', replaces: [], allowed: new Set([...allowed, alike]) });
  }
  backOffFromStrandedPods(pass, [outcome]);
  return { gang };
}

/** A new revision or a retry of any pool may be the cure. */
export function forgetGangBackoffs({
  fleet,
  clock,
  decisions: { backoffs },
}: Deciding<SchedulingView>): void {
  backoffs.keep(
    'gang',
    (_, { at, until }) =>
      clock.now < until + keptMs && [...fleet.pools.values()].every((pool) => restartedAt(pool) <= at),
  );
}

/** By the key of its group, the pods that must be served together. */
export const byGang = (
  { fleet }: SchedulingView,
  podInfos: readonly PodInfo[],
): Map<string | undefined, PodInfo[]> =>
  groupBy(podInfos, ({ pod }) => (podGroupOf(fleet.cluster, pod) ? pod.group!.key : undefined));

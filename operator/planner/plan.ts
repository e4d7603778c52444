import { taints } from '../../crds/index.js';
import type { Snapshot } from '../snapshot/cluster.js';
import { compareText } from '../snapshot/metadata.js';
import { schedulerPatience } from './disagreement.js';
import { judgeTarget } from './disrupt/canary.js';
import { consolidate } from './disrupt/consolidate.js';
import { forgetMoves } from './disrupt/moved-pods.js';
import { roll } from './disrupt/roll.js';
import { carryOn, reviewDrains } from './disrupt/underway.js';
import type { Placed } from './fit/state.js';
import { giveUp } from './fleet/failures.js';
import { Fleet } from './fleet/fleet.js';
import { gatesOf, openable } from './fleet/gate.js';
import type { Member } from './fleet/members.js';
import { warnOfKarpenterSelectors } from './karpenter-selectors.js';
import { ordersOf } from './orders.js';
import { Pass } from './pass.js';
import { findPinnedPods } from './pinned-pods.js';
import { reportOn } from './pool-report.js';
import { provision } from './provision.js';
import { Refusals } from './refusal.js';
import { warnOfStoredRecords } from './stored-records.js';
import type { Step } from './types.js';

/** How a forecast differs from a step that is carried out. */
export interface Assumptions {
  readonly waitsPass: boolean;
  /** Names that earlier steps have given to launches. */
  readonly takenNames: ReadonlySet<string>;
}

/** Decides the next step. It does no I/O, reads no clock, and gives the same answer for any order of input. */
export function plan(snapshot: Snapshot): Step {
  return decide(snapshot).step;
}

export function decide(
  snapshot: Snapshot,
  assumed: Assumptions = { waitsPass: false, takenNames: new Set() },
): { step: Step; pass: Pass } {
  const fleet = new Fleet(snapshot, assumed.waitsPass);
  const gates = gatesOf(fleet);
  const abandoned = giveUp(fleet, gates);
  for (const member of abandoned.keys()) gates.delete(member);
  forgetMoves(fleet);
  for (const pool of fleet.pools.values()) judgeTarget(fleet, pool);

  const pass = new Pass(fleet, new Set(abandoned.keys()));
  reviewDrains(pass);
  const unplaced = provision(pass);
  const refusals = new Refusals(pass, pass.limits());
  const unschedulable = unplaced
    .map((demand) => refusals.of(demand))
    .sort((a, b) => compareText(a.pod, b.pod));
  const isCalm = !pass.state.placements.some((placed) => isUnsettled(fleet, placed));
  if (!isCalm) fleet.reached(fleet.now + 10_000);
  carryOn(pass);
  for (const pool of fleet.pools.values()) roll(pass, pool);
  for (const pool of fleet.pools.values()) consolidate(pass, pool, isCalm);

  const { state } = pass;
  const orders = ordersOf(pass, assumed.takenNames);
  const opening = openable(fleet, gates);
  const repairs = findPinnedPods(pass);
  const pools = [...fleet.pools.values()].map((pool) => reportOn(pass, pool));
  warnOfStrays(fleet);
  warnOfStoredRecords(fleet);
  warnOfKarpenterSelectors(pass);
  const step: Step = {
    launch: [...orders.values()],
    placements: state.placements
      .filter(({ demand: { pod }, host }) => pod.role === 'workload' && state.hostOf(pod) === host)
      .map(({ demand, host, volumes }) => ({
        pod: demand.pod.name,
        node: orders.get(host)?.name ?? host.name,
        ...(volumes && { volumes }),
      })),
    replace: pass.replace,
    drain: pass.drain,
    spare: pass.spare,
    blocked: pass.blocked,
    open: opening.map((member) => ({ node: member.name, steer: steerable(pass, member) })),
    gates: Object.fromEntries(
      [...gates]
        .filter(([member]) => member.claim && !opening.includes(member))
        .map(([member, missing]) => [
          member.claim!.name,
          `waiting for ${missing.join(' and ') || 'the other nodes of its spread'}`,
        ]),
    ),
    abandon: [...abandoned.values()],
    marks: marksOf(pass),
    verdicts: [...fleet.verdicts].flatMap(([pool, verdict]) => {
      const revision = fleet.pools.get(pool)!.target!.name;
      return revision === undefined ? [] : [{ revision, verdict }];
    }),
    repairs,
    unschedulable,
    warnings: distinct(fleet.warnings),
    pools,
    memory: fleet.memory,
    lookAgainAt: fleet.lookAgainAt,
  };
  return { step, pass };
}

/** A pending pod that is about to change an open node, or to get a new one. Consolidation waits for such pods. */
function isUnsettled({ now, snapshot }: Fleet, { demand: { pod }, host }: Placed): boolean {
  if (pod.node || pod.role !== 'workload' || host.kind === 'booting') return false;
  return pod.refusedSince === undefined
    ? snapshot.watchedSince === undefined
    : now - pod.refusedSince < schedulerPatience || host.kind === 'planned';
}

/** A nomination would let a pod with a hard spread count in two places at once. */
function steerable({ state }: Pass, { name }: Member): string[] {
  const pods = (state.host(name)?.placed ?? []).filter(
    (pod) => pod.role === 'workload' && !pod.node && !pod.nominatedNode,
  );
  return pods.filter(({ constraints }) => constraints.spreads.length === 0).map((pod) => pod.name);
}

/** Nodes that have to go repel new pods, which would otherwise move twice. Those of a failed revision refuse them. */
function marksOf({ fleet, standing }: Pass): Step['marks'] {
  const unmarked = fleet.foreign.returned
    .filter((node) => node.taints.some(({ key }) => key === taints.outdated))
    .map(({ name }) => ({ node: name }));
  const changed = fleet.charges.flatMap((member): Step['marks'] => {
    if (member.phase !== 'open') return [];
    const due = standing.due.get(member);
    const effect = due?.isFailed
      ? 'NoSchedule'
      : due || standing.isLeaving(member)
        ? 'PreferNoSchedule'
        : undefined;
    const present = member.node!.taints.find(({ key }) => key === taints.outdated)?.effect;
    return effect === present ? [] : [{ node: member.name, effect }];
  });
  return [...changed, ...unmarked];
}

function warnOfStrays(fleet: Fleet): void {
  for (const { name, pool, offering } of fleet.members) {
    if (!fleet.pools.has(pool))
      fleet.warn(
        `Node ${name}`,
        'PoolMissing',
        `${name} belongs to the pool ${pool}, which does not exist; it is left alone`,
      );
    if (offering.price === 0)
      fleet.warn(
        `Node ${name}`,
        'PriceUnknown',
        `the catalog has no price for ${offering.instanceType} in ${offering.zone}, so costs leave ${name} out`,
      );
  }
}

export function distinct(warnings: Step['warnings']): Step['warnings'] {
  const byText = new Map(
    warnings.map((warning) => [`${warning.object} ${warning.reason} ${warning.message}`, warning]),
  );
  return [...byText].sort(([a], [b]) => compareText(a, b)).map(([, warning]) => warning);
}

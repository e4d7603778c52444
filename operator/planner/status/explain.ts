// The answers of `poolwright explain`, read from a pass that has just been decided.
import {
  formatDuration,
  offeringKey,
  vacatedLabel,
  type Departure,
  type Evidence,
} from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { isPending, type PodRecord } from '../../snapshot/pod.js';
import { ineligibleBecause } from '../disruption/consolidate.js';
import type { DisruptionView } from '../disruption/index.js';
import { isRoll, policies, type Policy } from '../disruption/policy.js';
import { isEmpty } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { jobsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { isOnTrial, revisionOf } from '../fleet/roles.js';
import { podsHaveSettled } from '../provisioning/disagreement.js';
import { isUnderTrial } from '../rollout/evidence.js';
import { awaitedPod } from '../rollout/moved-pods.js';
import type { Step } from '../step.js';
import type { Explanation } from '../types.js';
import { describeSaving } from './explain-saving.js';
import { trialStatusOf } from './pool-status.js';

interface Decided {
  readonly step: Step;
  readonly view: DisruptionView;
}

type Detail = Explanation['details'][number];

const warningsAbout = (step: Step, object: string): Detail[] =>
  step.warnings
    .filter((warning) => warning.object === object)
    .map(({ reason, message }) => ({ topic: reason, message }));

export function describePod({ step, view }: Decided, pod: PodRecord): Explanation {
  const { name } = pod;
  const refusal = step.unschedulable.find((each) => each.pod === name);
  const pools = (refusal?.pools ?? []).map(({ pool, message, fix }) => ({
    topic: `pool ${pool}`,
    message,
    fix,
  }));
  const summary = refusal
    ? `cannot run: ${pools.length > 0 ? 'no node has room for it, and no pool can launch one' : refusal.message}`
    : whereabouts(pod, step, view.fleet.cluster);
  return { subject: `pod/${name}`, summary, details: [...pools, ...warningsAbout(step, `Pod ${name}`)] };
}

function whereabouts(pod: PodRecord, step: Step, cluster: Cluster): string {
  const node = step.placements.find((placement) => placement.pod === pod.name)?.node;
  const launch = step.launch.find((request) => request.name === node);
  const place = launch
    ? `a new ${launch.capacityType} ${launch.instanceType} in ${launch.zone}, from the pool ${launch.pool}, at ${launch.price} an hour`
    : node && `${node}, which ${cluster.nodes.get(node)?.gated === false ? 'has room' : 'is booting'}`;
  if (pod.node && pod.detachedAt !== undefined) return `serves on ${pod.node} until its successor is Ready`;
  if (pod.node) return `is bound to ${pod.node}${place ? `, which is going; it will move to ${place}` : ''}`;
  if (isPending(pod)) return place ? `will run on ${place}` : 'has not been judged by the scheduler yet';
  if (pod.role === 'expendable')
    return `has the priority ${pod.priority}, under the ClusterPolicy's minPodPriority, so it runs only where there is room`;
  if (pod.gated) return 'waits behind a scheduling gate, so it is not demand yet';
  return pod.terminating ? 'is being deleted' : 'belongs to one node, and no new node can help it';
}

const some = (names: readonly string[]): string =>
  `${names.slice(0, 5).join(', ')}${names.length > 5 ? ` and ${names.length - 5} more` : ''}`;

const launchReasons: Readonly<Record<string, string>> = {
  Headroom: "for the pool's headroom",
  MinNodes: "for the pool's minNodes",
};

export function describeNode(
  { step, view }: Decided,
  name: string,
  departures: readonly Departure[],
): Explanation | undefined {
  const subject = `node/${name}`;
  const ago = (time: number): string => `${formatDuration(Math.max(1000, view.clock.now - time))} ago`;
  const managed = view.fleet.disruptable.find((each) => each.name === name || each.nodeClaim?.name === name);
  if (!managed) {
    const node = view.fleet.cluster.nodes.get(name);
    if (node) {
      const summary =
        node.labels[vacatedLabel] === undefined
          ? 'belongs to no pool, so poolwright never disrupts it'
          : 'has been drained for a pool that replaces it, and is left for its owner to remove';
      return { subject, summary, details: [] };
    }
    const gone = departures.findLast(({ node, claim }) => node === name || claim === name);
    const told = (topic: string, { at, reason, message }: Departure['came']): Detail => ({
      topic,
      message: `${ago(at)}, ${reason}: ${message}`,
    });
    return (
      gone && {
        subject,
        summary: `was a ${gone.offering} of the pool ${gone.pool}, and has gone`,
        details: [told('came', gone.came), told('went', gone.went)],
      }
    );
  }
  if (managed.isForeign)
    return {
      subject,
      summary: `has another owner, and the pool ${managed.pool} replaces it`,
      details: fate(managed, step, view),
    };
  const { reason = '', pods = [], replaces = [] } = managed.nodeClaim?.spec ?? {};
  const why =
    replaces.length > 0
      ? `to replace ${some(replaces)} (${reason})`
      : (launchReasons[reason] ??
        (pods.length > 0 ? `for ${some(pods)}` : 'for a reason that is not recorded'));
  return {
    subject,
    summary: `is a ${offeringKey(managed.offering)} of the pool ${managed.pool}, at ${managed.offering.price} an hour`,
    details: [
      { topic: 'came', message: `${ago(managed.createdAt)}, ${why}` },
      ...trialOf(view, managed),
      ...fate(managed, step, view),
      ...warningsAbout(step, `Node ${managed.name}`),
    ],
  };
}

/** The trial that the node takes part in, or did. */
function trialOf(view: DisruptionView, managed: ManagedNode): Detail[] {
  const pool = view.fleet.pools.get(managed.pool);
  if (!pool || !managed.node) return [];
  const running = trialStatusOf(view, pool).find(({ architecture }) =>
    isUnderTrial(managed, pool, architecture),
  );
  if (running) {
    const age = formatDuration(Math.max(1000, view.clock.now - Date.parse(running.since)));
    return [{ topic: 'trial', message: `for ${age}, ${describeEvidence(running)}; ${running.message}` }];
  }
  const ended = revisionOf(managed, pool)?.verdict?.architectures?.[managed.architecture];
  if (!ended?.evidence?.nodes.includes(managed.name)) return [];
  const length = formatDuration(Math.max(1000, ended.at - ended.evidence.since));
  return [
    { topic: 'trial', message: `${ended.result} after ${length}, ${describeEvidence(ended.evidence)}` },
  ];
}

function describeEvidence({ nodes, workloads, seen }: Omit<Evidence, 'since'>): string {
  const pods = workloads.length > 0 ? `healthy pods of ${some(workloads)}` : 'no healthy pod';
  return `on ${some(nodes) || 'no node yet'}, with ${pods}, and ${seen.join('; ') || 'nothing went wrong'}`;
}

/** What a candidate that is not blocked waits for. */
function awaitedBy(view: DisruptionView, pool: Pool, policy: Policy): string {
  const awaited = policy.isUrgent ? undefined : awaitedPod(view, pool, policy.reason);
  if (awaited) return `for the moved pod ${awaited.pod.name} to be Ready`;
  if (isRoll(policy) && isOnTrial(view.fleet, pool)) return 'for the canary to pass';
  return 'for its turn under the budget';
}

/** What a node that has replacements waits for. */
function awaitedBeforeDrain(view: DisruptionView, pool: Pool | undefined, managed: ManagedNode): string {
  const replacements = view.candidates.replacements.get(managed)!;
  if (!pool || replacements.some(({ phase }) => phase !== 'open'))
    return `for its replacement ${replacements.map(({ name }) => name).join(', ')} to open`;
  const policy = view.candidates.get(managed)?.policy ?? policies.Underutilized;
  const [blocker] = view.blockers.of(managed, pool, policy);
  return blocker ? `as ${blocker.message}` : awaitedBy(view, pool, policy);
}

function fate(managed: ManagedNode, step: Step, view: DisruptionView): Detail[] {
  const { fleet, candidates } = view;
  const pool = fleet.pools.get(managed.pool);
  const abandoned = step.abandon.find(({ nodeClaim }) => nodeClaim === managed.nodeClaim?.name);
  if (abandoned) return [{ topic: 'goes', message: abandoned.message }];
  if (managed.phase === 'booting')
    return [{ topic: 'boots', message: step.gates[managed.nodeClaim?.name ?? ''] ?? 'it is about to open' }];
  const own = [...step.blocked, ...step.drain, ...step.replace].find(({ node }) => node === managed.name);
  const candidate = candidates.get(managed);
  const cause = own ?? (candidate && { reason: candidate.policy.reason, message: candidate.message });
  const goes = cause ? [{ topic: 'goes', message: `${cause.reason}: ${cause.message}` }] : [];
  const blocked = (own?.blockedBy ?? []).map(({ message }) => ({ topic: 'blocked', message }));
  if (managed.phase === 'draining')
    return [
      ...goes,
      { topic: 'drains', message: `it is being removed as ${managed.node?.draining?.reason ?? 'Deleted'}` },
      ...blocked,
      ...jobsOn(view, managed)
        .slice(0, 5)
        .map(({ name }) => ({ topic: 'waits', message: `for ${name} to finish` })),
    ];
  if (own?.blockedBy) return [...goes, ...blocked];
  if (candidates.hasReplacement(managed) && !own)
    return [...goes, { topic: 'waits', message: awaitedBeforeDrain(view, pool, managed) }];
  if (own || !pool) return goes;
  if (cause) return [...goes, { topic: 'waits', message: awaitedBy(view, pool, candidate!.policy) }];
  const halt = pool.failure
    ? [{ topic: 'outdated', message: `the roll is halted, as ${pool.failure.message}` }]
    : [];
  if (managed.isForeign) return halt;
  return [...halt, ...whyItStays(view, pool, managed)];
}

function awaitedMove(view: DisruptionView, pool: Pool): string | undefined {
  const awaited = awaitedPod(view, pool, 'Underutilized');
  return awaited && `the moved pod ${awaited.pod.name} is not Ready yet`;
}

function whyItStays(view: DisruptionView, pool: Pool, managed: ManagedNode): Detail[] {
  const { fleet, budgets, decisions } = view;
  const empty = isEmpty(fleet, managed);
  const movesPods = !empty && pool.spec.consolidation.policy === 'WhenEmptyOrUnderutilized';
  const saving = movesPods && !pool.problem ? describeSaving(view, pool, managed) : undefined;
  const message =
    ineligibleBecause(view, pool, managed) ??
    view.blockers.of(managed, pool, policies.Underutilized)[0]?.message ??
    pool.problem?.message ??
    (empty ? undefined : awaitedMove(view, pool)) ??
    budgets.suspension(pool, empty ? policies.Empty : policies.Underutilized)?.message ??
    (empty ? 'minNodes, headroom or the budget keeps it' : (saving?.objection ?? awaitedTurn(view, pool)));
  const marked = 'the pool could do without it, so new pods are asked to go elsewhere';
  return [
    ...(saving ? [{ topic: 'saving', message: saving.figures }] : []),
    ...(decisions.surplus.has(managed.name) ? [{ topic: 'empties', message: marked }] : []),
    { topic: 'stays', message },
  ];
}

/** For a node whose move is worth making. */
function awaitedTurn(view: DisruptionView, pool: Pool): string {
  const { fleet, candidates, budgets } = view;
  const moving = fleet.disruptableOf(pool).find((it) => candidates.isMoving(it));
  if (moving) return `the pool makes one move at a time, and ${moving.name} goes first`;
  if (budgets.allowed(pool, policies.Underutilized, candidates) === 0) return 'the budget is used up';
  return podsHaveSettled(view) ? 'its move waits for its turn' : 'pending pods are served first';
}

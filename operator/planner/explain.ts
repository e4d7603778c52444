import { formatDuration, offeringKey, vacatedLabel, type Departure } from '../../crds/index.js';
import type { Snapshot } from '../snapshot/cluster.js';
import { isPending, type PodRecord } from '../snapshot/pod.js';
import { needsCanary } from './disrupt/canary.js';
import { keptBecause } from './disrupt/consolidate.js';
import { awaitedPod } from './disrupt/moved-pods.js';
import type { Member } from './fleet/members.js';
import { isHalted, type Pool } from './fleet/pools.js';
import type { Pass } from './pass.js';
import { decide } from './plan.js';
import type { Explanation, Step } from './types.js';

type Detail = Explanation['details'][number];

const warningsAbout = (step: Step, object: string): Detail[] =>
  step.warnings
    .filter((warning) => warning.object === object)
    .map(({ reason, message }) => ({ topic: reason, message }));

/** Where the pod runs or will run, or what rules out each pool. Nothing, if there is no such unfinished pod. */
export function explainPod(snapshot: Snapshot, name: string): Explanation | undefined {
  const pod = snapshot.cluster.pods.get(name);
  if (!pod) return undefined;
  const { step } = decide(snapshot);
  const refusal = step.unschedulable.find((each) => each.pod === name);
  const pools = (refusal?.pools ?? []).map(({ pool, message, fix }) => ({
    topic: `pool ${pool}`,
    message,
    fix,
  }));
  const summary = refusal
    ? `cannot run: ${pools.length > 0 ? 'no node has room for it, and no pool can launch one' : refusal.message}`
    : whereabouts(pod, step, snapshot);
  return { subject: `pod/${name}`, summary, details: [...pools, ...warningsAbout(step, `Pod ${name}`)] };
}

function whereabouts(pod: PodRecord, step: Step, { cluster }: Snapshot): string {
  const node = step.placements.find((placement) => placement.pod === pod.name)?.node;
  const launch = step.launch.find((order) => order.name === node);
  const place = launch
    ? `a new ${launch.capacityType} ${launch.instanceType} in ${launch.zone}, from the pool ${launch.pool}, at ${launch.price} an hour`
    : node && `${node}, which ${cluster.nodes.get(node)?.gated === false ? 'has room' : 'is booting'}`;
  if (pod.node && pod.releasedAt !== undefined) return `serves on ${pod.node} until its successor is Ready`;
  if (pod.node) return `is bound to ${pod.node}${place ? `, which is going; it will move to ${place}` : ''}`;
  if (isPending(pod)) return place ? `will run on ${place}` : 'has not been judged by the scheduler yet';
  if (pod.gated) return 'waits behind a scheduling gate, so it is not demand yet';
  return pod.terminating ? 'is being deleted' : 'belongs to one node, and no new node can help it';
}

const launchReasons: Readonly<Record<string, string>> = {
  Headroom: "for the pool's headroom",
  MinNodes: "for the pool's minNodes",
};

/** Why the node came, and why it stays, goes or went. It may be named by its claim. */
export function explainNode(
  snapshot: Snapshot,
  name: string,
  departures: readonly Departure[] = [],
): Explanation | undefined {
  const subject = `node/${name}`;
  const ago = (time: number): string => `${formatDuration(Math.max(1000, snapshot.now - time))} ago`;
  const { step, pass } = decide(snapshot);
  const member = pass.fleet.charges.find((each) => each.name === name || each.claim?.name === name);
  if (!member) {
    const node = snapshot.cluster.nodes.get(name);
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
  if (member.isForeign)
    return {
      subject,
      summary: `has another owner, and the pool ${member.pool} replaces it`,
      details: fate(member, step, pass),
    };
  const { reason = '', pods = [], replaces = [] } = member.claim?.spec ?? {};
  const some = (names: readonly string[]): string =>
    `${names.slice(0, 5).join(', ')}${names.length > 5 ? ` and ${names.length - 5} more` : ''}`;
  const why =
    replaces.length > 0
      ? `to replace ${some(replaces)} (${reason})`
      : (launchReasons[reason] ??
        (pods.length > 0 ? `for ${some(pods)}` : 'for a reason that is not recorded'));
  return {
    subject,
    summary: `is a ${offeringKey(member.offering)} of the pool ${member.pool}, at ${member.offering.price} an hour`,
    details: [
      { topic: 'came', message: `${ago(member.createdAt)}, ${why}` },
      ...fate(member, step, pass),
      ...warningsAbout(step, `Node ${member.name}`),
    ],
  };
}

/** What a node waits for that is due and is not blocked. */
function awaitedBy({ fleet, standing }: Pass, pool: Pool, member: Member): string {
  const { reason, isFailed } = standing.due.get(member)!;
  const isUrgent = isFailed === true || reason === 'Unhealthy';
  const pod = isUrgent ? undefined : awaitedPod(fleet, pool);
  if (pod !== undefined) return `for the moved pod ${pod} to be Ready`;
  if (reason === 'Drifted' && !isUrgent && needsCanary(fleet, pool)) return 'for the canary to pass';
  return 'for its turn under the budget';
}

function fate(member: Member, step: Step, pass: Pass): Detail[] {
  const { fleet, standing } = pass;
  const pool = fleet.pools.get(member.pool);
  const abandoned = step.abandon.find(({ claim }) => claim === member.claim?.name);
  if (abandoned) return [{ topic: 'goes', message: abandoned.message }];
  if (member.phase === 'booting')
    return [{ topic: 'boots', message: step.gates[member.claim?.name ?? ''] ?? 'it is about to open' }];
  const own = [...step.blocked, ...step.drain, ...step.replace].find(({ node }) => node === member.name);
  const cause = own ?? standing.due.get(member);
  const goes = cause ? [{ topic: 'goes', message: `${cause.reason}: ${cause.message}` }] : [];
  const blocked = (own?.blockedBy ?? []).map(({ message }) => ({ topic: 'blocked', message }));
  if (member.phase === 'draining')
    return [
      ...goes,
      { topic: 'drains', message: `it is being removed as ${member.node?.draining?.reason ?? 'Deleted'}` },
      ...blocked,
    ];
  if (own?.blockedBy) return [...goes, ...blocked];
  const successors = standing.replacements.get(member);
  if (successors && !own)
    return [
      ...goes,
      {
        topic: 'waits',
        message: `for its replacement ${successors.map(({ name }) => name).join(', ')} to open`,
      },
    ];
  if (own || !pool) return goes;
  if (cause) return [...goes, { topic: 'waits', message: awaitedBy(pass, pool, member) }];
  const isEmpty = fleet.snapshot.cluster.pods.load(member.name).workloads === 0;
  const otherwise = isEmpty
    ? 'minNodes, headroom or the budget keeps it'
    : 'no move of its pods was found that saves enough';
  const halt = isHalted(pool)
    ? [{ topic: 'outdated', message: `the roll is halted, as ${pool.verdict!.message}` }]
    : [];
  if (member.isForeign) return halt;
  return [
    ...halt,
    {
      topic: 'stays',
      message:
        keptBecause(pass, pool, member) ??
        standing.hold(pool, isEmpty ? 'Empty' : 'Underutilized')?.message ??
        otherwise,
    },
  ];
}

// The cluster at a glance. Pure.
import type { NodePool } from '../../crds/index.js';
import { describeUnfit, overridesOf, plan, unfitDaemonsOf } from '../planner/index.js';
import type { PoolSummary, Status, WaitingPod } from '../report/status-text.js';
import type { Snapshot } from '../snapshot/cluster.js';
import { byName } from '../snapshot/metadata.js';
import { isPending } from '../snapshot/pod.js';
import { endedTrials } from './history.js';
import { poolsIn, progressOf } from './rollout.js';

/** Counts and rolls come from the status that the operator wrote. Overrides are read from the cluster, so they show while it is down. */
export function overview(snapshot: Snapshot, objects: readonly NodePool[]): Status {
  const { freeze } = snapshot.cluster;
  const resolved = poolsIn(snapshot.cluster);
  const pools = objects.flatMap((object): PoolSummary[] => {
    const pool = resolved.get(object.metadata.name);
    if (!pool) return [];
    const {
      nodes = 0,
      updatedNodes = 0,
      desiredNodes = 0,
      hourlyCost = 0,
      blocked = [],
      holds = [],
      revision,
      proved = [],
      trials = [],
      conditions,
    } = object.status ?? {};
    const ready = conditions?.find(({ type }) => type === 'Ready');
    return [
      {
        name: pool.name,
        ready: ready?.status === 'True',
        reason: ready?.reason ?? 'Pending',
        message: ready?.message ?? 'the operator has not seen it yet',
        nodes,
        updatedNodes,
        desiredNodes,
        hourlyCost,
        revision,
        commit: pool.revisions.find(({ name }) => name === revision)?.commit,
        roll: progressOf({ object, pool }),
        proved,
        trials: [
          ...trials,
          ...endedTrials(pool.failure && pool.verdict).filter(({ result }) => result === 'Failed'),
        ],
        // A freeze is listed first. It is shown once for the cluster, not for each pool.
        overrides: overridesOf(pool, snapshot.cluster).slice(freeze ? 1 : 0),
        blocked,
        holds,
      },
    ];
  });
  return {
    apiVersion: 'poolwright.dev/v1',
    kind: 'Status',
    pools: pools.sort(byName),
    hourlyCost: Number(pools.reduce((sum, { hourlyCost }) => sum + hourlyCost, 0).toFixed(6)),
    freeze: freeze && {
      reason: freeze.reason,
      since: freeze.at ? new Date(freeze.at).toISOString() : undefined,
    },
    waitingPods: [...waitingPods(snapshot), ...waitingDaemons(snapshot)],
  };
}

/** With what the planner does about each, or why it does nothing. */
function waitingDaemons(snapshot: Snapshot): WaitingPod[] {
  const unfit = unfitDaemonsOf(snapshot.cluster);
  if (unfit.length === 0) return [];
  const { warnings } = plan(snapshot);
  return unfit.map((it): WaitingPod => {
    const cause = describeUnfit(it);
    const warning = warnings.find(({ message }) => message.startsWith(`${cause};`));
    return warning
      ? { pod: it.pod.name, state: 'Unschedulable', message: warning.message }
      : {
          pod: it.pod.name,
          state: 'Pending',
          message: `${cause}; \`poolwright explain node/${it.node}\` says whether it is replaced`,
        };
  });
}

function waitingPods(snapshot: Snapshot): WaitingPod[] {
  const { pods, nodes, nodeClaims } = snapshot.cluster;
  const waiting = [...pods.all()].filter(isPending);
  if (waiting.length === 0) return [];
  const { unschedulable, placements, launch } = plan(snapshot);
  const refusals = new Map(unschedulable.map((it) => [it.pod, it]));
  const places = new Map(placements.map(({ pod, node }) => [pod, node]));
  const requests = new Map(launch.map((request) => [request.name, request]));

  return waiting.sort(byName).map(({ name: pod }): WaitingPod => {
    const refusal = refusals.get(pod);
    if (refusal) return { pod, state: 'Unschedulable', message: refusal.message };
    const place = places.get(pod);
    if (place === undefined)
      return { pod, state: 'Pending', message: `\`poolwright explain pod/${pod}\` says why` };
    const request = requests.get(place);
    if (request)
      return {
        pod,
        state: 'NeedsNode',
        message: `a new ${request.instanceType} in the pool ${request.pool} is due`,
      };
    return (nodes.get(place)?.gated ?? nodeClaims.has(place))
      ? { pod, state: 'NodeStarting', message: `waiting for ${place} to open` }
      : { pod, state: 'Fits', message: `there is room on ${place}` };
  });
}

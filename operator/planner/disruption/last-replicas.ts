// A workload that was not on the canary first meets the new revision in a later wave. Its last pods stay where they are
// until one of the others has soaked there. So a slow crash loop never takes all of it, and can still be compared.
// Among several canaries they stay only once one of the others is in trouble, as `rollout.canary` has staked them.
import { parseDuration } from '../../../crds/index.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isReady, movablePodsOn } from '../fleet/pods.js';
import { skipsCanary } from '../fleet/pools.js';
import { Comparison, isTroubled } from '../rollout/comparison.js';
import { isUnderTrial } from '../rollout/evidence.js';
import type { DisruptionView } from './index.js';

/** What the nodes have to wait for, if they cannot all be drained now. */
export function lastReplicasWait(view: DisruptionView, nodes: readonly ManagedNode[]): string | undefined {
  const { fleet, clock, candidates, rollouts, decisions } = view;
  if (fleet.mode === 'forecast') return undefined;
  for (const [name, { trials }] of rollouts)
    for (const { kind, architecture, record } of trials) {
      const pool = fleet.pools.get(name)!;
      if (kind === 'first' || skipsCanary(pool)) continue;
      const isNew = (node = ''): boolean => {
        const managed = fleet.node(node);
        return managed !== undefined && isUnderTrial(managed, pool, architecture);
      };
      const sources = nodes.filter(
        (it) => (it.pool === name || record.sources.includes(it.pool)) && !isNew(it.name),
      );
      const going = new Set([...sources.map((it) => it.name), ...decisions.drained.map(({ node }) => node)]);
      const comparison = new Comparison(view, (it) => isNew(it.name));
      // Such a node may be waiting for the very budget that these hold.
      const waitsItsTurn = (managed: ManagedNode | undefined): boolean =>
        managed !== undefined && !isNew(managed.name) && candidates.get(managed)?.policy.isUrgent === false;
      const staysBehind = ({ node, terminating }: PodRecord): boolean =>
        node !== undefined &&
        !terminating &&
        (comparison.isComparable(node) || waitsItsTurn(fleet.node(node))) &&
        !going.has(node) &&
        fleet.node(node)?.phase !== 'draining';
      const hasSoaked = (pod: PodRecord): boolean =>
        isNew(pod.node) &&
        isReady(pod) &&
        clock.reached(pod.readySince! + parseDuration(pool.spec.rollout.soak));
      const owners = sources.flatMap((it) =>
        movablePodsOn(view, it)
          .filter(isReady)
          .flatMap(({ owner }) => owner ?? []),
      );
      const last = [...new Set(owners)].find((owner) => {
        const pods = [...fleet.cluster.pods.ownedBy(owner)];
        const isSpread = new Set(pods.map(({ node }) => node)).size > 1;
        const isInDoubt =
          kind === 'laterWaves' || pods.some((pod) => isNew(pod.node) && isTroubled(view, pod));
        return (
          isSpread &&
          isInDoubt &&
          !pods.some(staysBehind) &&
          !pods.some(hasSoaked) &&
          comparison.of(owner).isHealthy
        );
      });
      if (last !== undefined)
        return `it has the last pods of ${last} on old nodes, so it waits until another has been Ready on ${pool.target!.name ?? name} for ${pool.spec.rollout.soak}`;
    }
  return undefined;
}

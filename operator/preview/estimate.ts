import { NodePool, parseDuration } from '../../crds/index.js';
import { caused } from '../report/summary.js';
import type { Cluster } from '../snapshot/cluster.js';
import type { Proposal, Plan } from '../planner/index.js';

const usualBoot = 120_000;
const usualDrain = 60_000;

/**
 * How long the change's waves take, or all waves if it has none. Each boots its nodes, as fast as the cluster's own did, and
 * then drains. A roll also settles, and a canary soaks. What the plan warns that it waits for is not counted, and neither is
 * a PodDisruptionBudget.
 */
export function estimateOf(whole: Plan, cluster: Cluster, proposal: Proposal): Plan['estimate'] {
  return timeOf(caused(whole), cluster, proposal) ?? timeOf(whole, cluster, proposal);
}

function timeOf({ launch, remove, pools }: Plan, cluster: Cluster, proposal: Proposal): Plan['estimate'] {
  const going = remove.filter(({ blockedBy }) => !blockedBy?.length);
  const booting = new Set(launch.map(({ wave }) => wave));
  const draining = new Set(going.map(({ wave }) => wave));
  const waves = new Set([...booting, ...draining]).size;
  if (waves === 0) return undefined;

  const rolling = new Set(going.filter(({ reason }) => reason === 'Drifted').map(({ pool }) => pool));
  const rollouts = new Map(
    proposal.pools.map(({ metadata, spec }) => [metadata.name, NodePool.spec.parse(spec).rollout]),
  );
  const known = new Map<string, number>();
  /** Its own soak, after those of the pools that it waits for. */
  const soaksOf = (name: string): number => {
    const { trial } = pools.find((pool) => pool.name === name) ?? {};
    if (known.has(name) || !trial || !launch.some(({ pool }) => pool === name)) return known.get(name) ?? 0;
    known.set(name, 0);
    known.set(
      name,
      parseDuration(trial.soak) + Math.max(0, ...(rollouts.get(name)?.after ?? []).map(soaksOf)),
    );
    return known.get(name)!;
  };
  const settles = pools.flatMap(({ name, changes }) => (rolling.has(name) && changes?.length ? name : []));
  const waits = [...rollouts].map(
    ([name, { settle }]) => soaksOf(name) + (settles.includes(name) ? parseDuration(settle) : 0),
  );
  const time = booting.size * medianBoot(cluster) + draining.size * usualDrain + Math.max(0, ...waits);
  return { waves, seconds: Math.round(time / 1000) };
}

function medianBoot({ nodeClaims, nodes }: Cluster): number {
  const boots = [...nodeClaims.values()]
    .flatMap(({ status, createdAt }) => {
      const openedAt = nodes.get(status.nodeName ?? '')?.openedAt ?? 0;
      return createdAt > 0 && openedAt > createdAt ? openedAt - createdAt : [];
    })
    .sort((a, b) => a - b);
  return boots[boots.length >> 1] ?? usualBoot;
}

import { NodePool, parseDuration } from '../../crds/index.js';
import type { Cluster } from '../snapshot/cluster.js';
import type { Proposal, Plan } from '../planner/index.js';

const usualBoot = 120_000;
const usualDrain = 60_000;

/**
 * How long the waves take: each boots its nodes, as fast as the cluster's own did, and then drains. A roll
 * also settles and soaks once. The wait for a window, a pause or a PodDisruptionBudget is not counted.
 */
export function estimateOf(
  { launch, remove }: Plan,
  cluster: Cluster,
  { pools }: Proposal,
): Plan['estimate'] {
  const going = remove.filter(({ blockedBy }) => !blockedBy?.length);
  const booting = new Set(launch.map(({ wave }) => wave));
  const draining = new Set(going.map(({ wave }) => wave));
  const waves = new Set([...booting, ...draining]).size;
  if (waves === 0) return undefined;

  const rolling = new Set(going.filter(({ reason }) => reason === 'Drifted').map(({ pool }) => pool));
  const waits = pools
    .filter(({ metadata }) => rolling.has(metadata.name))
    .map(({ spec }) => NodePool.spec.parse(spec).rollout)
    .map(({ settle, canary, soak }) => parseDuration(settle) + (canary > 0 ? parseDuration(soak) : 0));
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

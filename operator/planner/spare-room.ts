// Nodes for no pod in particular: a pool's headroom and its minNodes.
import { amountsOf, labels, type PoolSpec } from '../../crds/index.js';
import { readConstraints } from '../snapshot/constraints.js';
import type { PodRecord } from '../snapshot/pod.js';
import { plannedHost, type Host } from './fit/host.js';
import type { Member } from './fleet/members.js';
import type { Pool } from './fleet/pools.js';
import { cheapest, schedule } from './pack/schedule.js';
import type { Pass } from './pass.js';
import type { LaunchReason } from './types.js';

export function keepSpareRoom(pass: Pass, pool: Pool, hosts: readonly Host[]): void {
  if (pool.deleting || pool.invalid) return;
  keepHeadroom(pass, pool, hosts);
  launchBare(pass, pool, shortOfMinimum(pass, pool), 'MinNodes');
}

/** How many nodes the pool lacks of its minNodes, counting those that are planned and not those that go. */
export function shortOfMinimum(pass: Pass, pool: Pool, alsoGoing: readonly Member[] = []): number {
  const { fleet, standing, givenUp, state } = pass;
  if (pool.spec.minNodes === 0) return 0;
  const staying = fleet
    .membersOf(pool)
    .filter((member) => !standing.isLeaving(member) && !givenUp.has(member) && !alsoGoing.includes(member));
  const planned = state.planned.filter(({ option }) => option!.recipe.pool === pool.name);
  return pool.spec.minNodes - staying.length - planned.length;
}

function keepHeadroom(pass: Pass, pool: Pool, hosts: readonly Host[]): void {
  if (pool.spec.headroom.length === 0) return;
  const { state } = pass;
  const demands = headroomPods(pool.name, pool.spec).map((pod) => state.demands.of(pod));
  const tiers = pass.tiers((each) => (each === pool ? [pool.serving] : []));
  const outcome = schedule(
    state,
    pass.job(demands, { hosts: [...hosts, ...state.planned], tiers }),
    cheapest,
  );
  pass.adopt(outcome, 'Headroom');
  if (outcome.left.length > 0 && tiers.length > 0) {
    pass.fleet.warn(
      `NodePool ${pool.name}`,
      'HeadroomUnmet',
      `${outcome.left.length} of ${demands.length} spare places cannot be had; check the pool's limits and their size`,
    );
  }
}

function headroomPods(pool: string, { headroom, taints }: PoolSpec): PodRecord[] {
  const constraints = readConstraints(
    { containers: [], nodeSelector: { [labels.pool]: pool }, tolerations: taints },
    '',
    {},
  );
  return headroom.flatMap(({ count, requests }, entry) =>
    Array.from({ length: count }, (_, index) => ({
      ...{
        name: `headroom ${pool} ${entry}-${index}`,
        namespace: '',
        uid: '',
        labels: {},
        role: 'headroom' as const,
      },
      ...{
        gated: false,
        terminating: false,
        running: false,
        crashing: false,
        priority: -Infinity,
        createdAt: 0,
        boundAt: 0,
      },
      requests: { cpu: 0, memory: 0, pods: 1, ...amountsOf(requests) },
      constraints,
      volumes: [],
    })),
  );
}

/** Plans the pool's cheapest nodes, for no pod in particular. Returns whether all could be had. */
export function launchBare(
  pass: Pass,
  pool: Pool,
  count: number,
  reason: LaunchReason,
  replaces: readonly string[] = [],
  revision = pool.serving,
  limits = pass.limits(),
): boolean {
  const [tier] = count > 0 ? pass.tiers((each) => (each === pool ? [revision] : [])) : [];
  for (let each = 0; each < count; each++) {
    const option =
      tier && pass.market.list(tier).find((candidate) => limits.exceededBy(candidate) === undefined);
    if (!option) return false;
    const host = plannedHost(option, `new ${pass.state.planned.length}`);
    limits.take(option);
    pass.state.add(host);
    pass.purposes.set(host, { reason, replaces, allowed: new Set() });
  }
  return true;
}

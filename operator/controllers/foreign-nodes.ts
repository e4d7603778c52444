// Drains the foreign nodes that the planner has cordoned. Their machines are left to their owner.
import { replacerOf } from '../planner/index.js';
import { again, Node, type Operator } from '../sdk/index.js';
import { changeNode } from './amend.js';
import { causeOn } from './claim/departure.js';
import { drain, drainWrites } from './claim/drain.js';
import { isOurs, markVacated, unmarkVacated } from './node-changes.js';
import type { CachedNode, World } from './world.js';

export function addForeignNodeController(operator: Operator, world: World): void {
  const isDrained = (node: CachedNode): boolean =>
    !isOurs(node) && causeOn(node)?.reason === 'Drifted' && node.spec?.unschedulable === true;
  operator.controller({
    name: 'foreign-node',
    for: operator.cache(Node, {
      transform: (node) => (isDrained(node) ? { metadata: node.metadata } : undefined),
    }),
    concurrency: 32,
    writes: [{ kind: Node, verbs: ['patch'] }, ...drainWrites],
    async reconcile({ metadata }, ctx) {
      const node = ctx.get(world.nodes, metadata.name);
      const pool = replacerOf(ctx.list(world.poolSpecs), metadata.labels ?? {});
      if (!node || !pool) return undefined;
      const wait = await drain(node, { pool: pool.name }, ctx, world);
      if (wait) {
        await changeNode(ctx.client, node, unmarkVacated);
        ctx.event(node, { type: 'Normal', reason: 'Draining', message: wait.message });
        return wait.after === undefined ? undefined : again(wait.after);
      }
      if (await changeNode(ctx.client, node, markVacated)) {
        const message = `Its pods have moved to the pool ${pool.name}. Its owner may end the machine.`;
        ctx.log.info({ node: metadata.name, pool: pool.name }, 'Vacated a foreign node');
        ctx.event(node, { type: 'Normal', reason: 'Vacated', message });
      }
      return undefined;
    },
  });
}

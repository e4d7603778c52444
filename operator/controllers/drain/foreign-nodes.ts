// Drains the foreign nodes that the planner has cordoned. Their machines are left to their owner.
import { replacerOf } from '../../planner/index.js';
import { again, Node, type Operator } from '../../sdk/index.js';
import type { Caches, CachedNode } from '../shared/caches.js';
import { causeOn } from '../shared/causes.js';
import { isOurs, markVacated, unmarkVacated } from '../shared/node-changes.js';
import { changeNode } from '../shared/retry.js';
import { drain, drainWrites } from './index.js';

export function addForeignNodeController(operator: Operator, caches: Caches): void {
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
      const node = ctx.get(caches.nodes, metadata.name);
      const pool = replacerOf(ctx.list(caches.poolSpecs), metadata.labels ?? {});
      if (!node || !pool) return undefined;
      const wait = await drain(node, { pool: pool.name }, ctx, caches);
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

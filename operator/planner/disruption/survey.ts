// Blockers of nodes that no pool manages yet, for a preview of a migration.
import type { Snapshot } from '../../snapshot/cluster.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { foreignNodeOf } from '../fleet/foreign-nodes.js';
import { readFleet } from '../fleet/index.js';
import { unknownPool } from '../fleet/pools.js';
import { Clock } from '../pass/clock.js';
import { Decisions } from '../pass/index.js';
import type { Blocker } from '../types.js';
import { Blockers, published } from './blockers.js';
import { policies } from './policy.js';

/** Gives a function that lists all that would keep a node from being drained to save money, by any pool. */
export function blockersToSaving(snapshot: Snapshot): (node: NodeRecord) => Blocker[] {
  const clock = new Clock(snapshot.now);
  const decisions = new Decisions(snapshot.cluster.memory, clock);
  const cluster = snapshot.cluster.clone();
  // No setting of a pool overrides a blocker of a saving, so one with the defaults will do.
  const record = unknownPool('');
  cluster.pools.set(record.name, record);
  const fleet = readFleet({ ...snapshot, cluster }, 'preview');
  const pool = fleet.pools.get(record.name)!;
  const blockers = new Blockers({ fleet, clock, decisions });
  const blockersOf = (node: NodeRecord): Blocker[] => [
    ...published(blockers.of(foreignNodeOf(node, pool), pool, policies.Underutilized)),
    // A node's own annotation hides those of its pods.
    ...(node.protection ? blockersOf({ ...node, protection: undefined }) : []),
  ];
  return blockersOf;
}

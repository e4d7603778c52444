// Which real nodes a revision learns from, and which revision it starts from.
import { compareText } from '../../snapshot/metadata.js';
import type { Revision } from '../../snapshot/pool.js';
import type { ManagedNode } from './nodes.js';
import type { Pool } from './pools.js';

/** How long after a node opens its labels, static pods and devices may still arrive. */
const settlingMs = 120_000;

export const settlesAt = ({ phase, openedAt = 0 }: ManagedNode): number =>
  phase === 'open' ? openedAt + settlingMs : Infinity;

/** A booting node counts too. If it turns out wrong for its pods, they must not get another like it. */
export const canTeach = ({ phase, node }: ManagedNode): boolean =>
  node !== undefined && (phase === 'booting' || (phase === 'open' && node.ready));

export const newestFirst = (a: ManagedNode, b: ManagedNode): number =>
  b.createdAt - a.createdAt || compareText(b.name, a.name);

/** The revision that the target takes over what was learned from. One that is unproved teaches only where none is proved. */
export const predecessorOf = ({ lastGood, revisions, target }: Pool): Revision | undefined =>
  lastGood ?? revisions.find((it) => it !== target && it.verdict?.result !== 'Failed');

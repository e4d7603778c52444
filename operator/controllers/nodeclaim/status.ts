// What the parts of this controller read from a NodeClaim's status, and report in it.
import type { NodeClaim } from '../../../crds/index.js';
import { type Outcome, progressing, type ReconcileContext, type StatusOf } from '../../sdk/index.js';
import { timeOf } from '../../snapshot/metadata.js';
import type { Wait } from '../drain/index.js';
import type { CachedNodeClaim } from '../shared/caches.js';
import type { Cause } from '../shared/causes.js';

export type NodeClaimContext = ReconcileContext<NodeClaim>;
export type NodeClaimOutcome = Outcome<StatusOf<NodeClaim>> | undefined;

export const becameTrueAt = ({ status }: CachedNodeClaim, type: string): number | undefined =>
  timeOf(status?.conditions?.find((it) => it.type === type && it.status === 'True')?.lastTransitionTime);

/** A node's annotation may be written by hand, and a condition's reason must be one word. */
export function draining({ reason }: Cause, { message, after }: Wait, state = 'Draining'): NodeClaimOutcome {
  const word = /^[A-Za-z]+$/.test(reason) ? reason : 'Requested';
  return progressing(state, message, {
    after,
    conditions: [{ type: 'Draining', status: true, reason: word, message }],
  });
}

import { annotations } from '../../../crds/index.js';
import type { CachedNode, CachedNodeClaim } from './caches.js';

/** Why a node is going. */
export interface Cause {
  readonly reason: string;
  readonly message: string;
}

/** NodeClaims and Nodes carry it under the same annotations. */
export function causeOn(object: CachedNodeClaim | CachedNode | undefined): Cause | undefined {
  const notes = object?.metadata.annotations ?? {};
  const reason = notes[annotations.draining];
  return reason === undefined ? undefined : { reason, message: notes[annotations.drainingMessage] ?? '' };
}

/** For a message: the first three names, and a count of the rest. */
export function listed(names: readonly string[]): string {
  return names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
}

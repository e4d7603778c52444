// What tells one object or pod template from another in a trace, without giving away what is in it.
import { createHmac } from 'node:crypto';
import type { ObjectMeta } from '../../../crds/kubernetes.js';
import { isFields } from '../../../gitops/load/values.js';

/** Neither the order of keys nor a null, which API servers of different versions write differently, changes it. */
function canonical(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(canonical);
  if (!isFields(value)) return value;
  const keys = Object.keys(value).filter((key) => value[key] !== null && value[key] !== undefined);
  return keys.sort().map((key) => [key, canonical(value[key])]);
}

/**
 * The key is an object's uid, which is random, outlasts a restart of the recorder, and is left out of the trace. So
 * whoever has only the trace cannot test a guess at `value`.
 */
export const keyedDigest = (uid: string, value: unknown): string =>
  createHmac('sha256', uid)
    .update(JSON.stringify(canonical(value)))
    .digest('hex')
    .slice(0, 10);

/** A ReplicaSet's template gives the same as its Deployment's, as it differs only by `pod-template-hash`. */
export function releaseOf(uid: string, template: { readonly metadata?: Partial<ObjectMeta> }): string {
  const labels = { ...template.metadata?.labels, 'pod-template-hash': undefined };
  return keyedDigest(uid, { ...template, metadata: { ...template.metadata, labels } });
}

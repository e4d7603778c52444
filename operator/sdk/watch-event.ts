// One line of a watch.
import type { KubeObject } from './object.js';
import { ApiError, type Status } from './transport.js';

const types = ['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK'] as const;
export type EventType = (typeof types)[number];

interface Unchecked {
  type?: unknown;
  object?: (Status & { metadata?: Record<string, unknown> | null }) | null;
}

const isName = (value: unknown): boolean => typeof value === 'string' && value !== '';

/** It counts as an expiry, so that the cache lists again. Resuming would only bring the same line. */
const unreadable = (why: string): ApiError =>
  new ApiError({ code: 410, reason: 'Expired', message: `A watch event ${why}.` });

/** Throws the server's own error, if that is what the line holds. No message quotes the line, which may hold a Secret. */
export function readEvent(text: string): { type: EventType; object: KubeObject } {
  let event: Unchecked | null;
  try {
    event = JSON.parse(text) as Unchecked | null;
  } catch {
    throw unreadable('was not JSON');
  }
  const { type: given, object } = event ?? {};
  if (given === 'ERROR' && typeof object?.code === 'number' && typeof (object.message ?? '') === 'string')
    throw new ApiError(object);
  const type = types.find((each) => each === given);
  if (!type) throw unreadable('was neither a change nor a Status');
  const { name, namespace = '', resourceVersion } = object?.metadata ?? {};
  if (!isName(resourceVersion) || (type !== 'BOOKMARK' && !isName(name)) || typeof namespace !== 'string')
    throw unreadable('had no object with a name and a resourceVersion');
  return { type, object: object as unknown as KubeObject };
}

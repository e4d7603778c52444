import type { Client } from './client.js';

export interface AccessQuestion {
  /** Default: whoever asks. */
  readonly user?: string;
  readonly groups?: readonly string[];
  readonly resourceAttributes: object;
}

/** Asks the API server whether it would allow a user's request. */
export async function isAllowed(client: Client, spec: AccessQuestion): Promise<boolean> {
  const kind = spec.user === undefined ? 'SelfSubjectAccessReview' : 'SubjectAccessReview';
  const { status } = await client.request<{ status?: { allowed?: boolean } }>({
    method: 'POST',
    path: `/apis/authorization.k8s.io/v1/${kind.toLowerCase()}s`,
    body: { apiVersion: 'authorization.k8s.io/v1', kind, spec },
  });
  return status?.allowed === true;
}

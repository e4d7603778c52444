import { readFile } from 'node:fs/promises';

/** One request that tried to change something. */
export interface Write {
  /** `admin` for whoever uses the kubeconfig; else `poolwright`, `simulator`, a control plane program, or a ServiceAccount's bare name. */
  readonly user: string;
  readonly userAgent: string;
  readonly verb: string;
  /** The plural, with any subresource: `pods`, `pods/eviction`. */
  readonly resource: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly code: number;
  readonly at: number;
}

export const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] },
  ],
};

interface AuditEvent {
  verb: string;
  user: { username?: string };
  userAgent?: string;
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
  requestReceivedTimestamp: string;
}

export async function readWrites(file: string): Promise<Write[]> {
  // What follows the last newline is still being written.
  const lines = (await readFile(file, 'utf8')).split('\n').slice(0, -1);
  return lines.map((line) => {
    const { objectRef: target, ...event } = JSON.parse(line) as AuditEvent;
    return {
      user: (event.user.username ?? '').replace(/^system:serviceaccount:[^:]+:/, ''),
      userAgent: event.userAgent ?? '',
      verb: event.verb,
      resource: [target?.resource, target?.subresource].filter(Boolean).join('/'),
      namespace: target?.namespace,
      name: target?.name,
      code: event.responseStatus?.code ?? 0,
      at: Date.parse(event.requestReceivedTimestamp),
    };
  });
}

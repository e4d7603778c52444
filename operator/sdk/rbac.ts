import type { Kind } from './object.js';

/** Access that a controller needs beyond its caches, its object's status and finalizer, and Events. */
export interface Permission {
  kind: Kind<unknown>;
  /** Server-side apply needs `create` and `patch`. A RoleBinding to a role with more than the operator has needs `bind` on that role. */
  verbs: readonly (
    | 'get'
    | 'list'
    | 'watch'
    | 'create'
    | 'update'
    | 'patch'
    | 'delete'
    | 'deletecollection'
    | 'bind'
    | 'escalate'
    | 'impersonate'
    | 'use'
    | 'approve'
    | 'sign'
  )[];
  /** Such as `status`, or `eviction` with the verb `create`. */
  subresource?: string;
  /** The only objects for which it is needed. Kubernetes cannot limit `create` so. Default: all. */
  names?: readonly string[];
  /** The one namespace where it is needed. Default: all. */
  namespace?: string;
}

/** An entry of the `rules` of a Role or a ClusterRole. */
export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

/** What `operator.rbac()` derives. */
export interface Rbac {
  /** The rules of a ClusterRole. */
  cluster: PolicyRule[];
  /** By namespace, the rules of a Role there. */
  namespaces: Record<string, PolicyRule[]>;
}

export function rbacFor(permissions: readonly Permission[]): Rbac {
  const scope = ({ kind, namespace }: Permission): string => (kind.namespaced && namespace) || '';
  const rulesIn = (namespace: string): PolicyRule[] =>
    rulesFor(permissions.filter((permission) => scope(permission) === namespace));
  const namespaces = [...new Set(permissions.map(scope))].filter(Boolean).sort();
  return {
    cluster: rulesIn(''),
    namespaces: Object.fromEntries(namespaces.map((namespace) => [namespace, rulesIn(namespace)])),
  };
}

/** One rule for each resource, in a stable order. */
function rulesFor(permissions: readonly Permission[]): PolicyRule[] {
  const rules = new Map<string, PolicyRule>();
  for (const { kind, verbs, subresource, names } of permissions) {
    const resource = subresource ? `${kind.plural}/${subresource}` : kind.plural;
    const key = `${kind.group} ${resource} ${names?.join() ?? ''}`;
    const all = new Set([...(rules.get(key)?.verbs ?? []), ...verbs]);
    rules.set(key, {
      apiGroups: [kind.group],
      resources: [resource],
      ...(names && { resourceNames: [...names] }),
      verbs: [...all].sort(),
    });
  }
  return [...rules].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, rule]) => rule);
}

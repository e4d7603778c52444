// Who manages an object. Two managers would undo each other for ever, so the sync gives way.
import { syncAnnotations } from '../load/index.js';
import type { Entry } from './inventory.js';

/** A template or pool as the cluster holds it. */
export interface Live {
  readonly kind: string;
  readonly metadata: {
    readonly name: string;
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly managedFields?: readonly { readonly manager?: string; readonly fieldsV1?: unknown }[];
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly spec: unknown;
}

export const entryOf = ({ kind, metadata }: Live): Entry => ({ kind, name: metadata.name });

const flux = { Kustomization: 'kustomize.toolkit.fluxcd.io', HelmRelease: 'helm.toolkit.fluxcd.io' };
const argoTracking = 'argocd.argoproj.io/tracking-id';
const argoInstance = 'argocd.argoproj.io/instance';
const helmRelease = 'meta.helm.sh/release-name';

const marks = new Set([
  ...Object.values(flux).flatMap((group) => [`${group}/name`, `${group}/namespace`]),
  ...[argoTracking, argoInstance, helmRelease, 'meta.helm.sh/release-namespace'],
]);

/** A manifest exported from a cluster may carry its former manager's marks, which would lock the sync out. */
export function withoutMarks(map: Readonly<Record<string, string>> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !marks.has(key)));
}

/**
 * Names the manager of `live`, unless that is `source` or nobody. `inventories` holds every GitSource's:
 * one that was deleted, or no longer declares the object, no longer owns it.
 */
export function otherOwner(
  live: Live,
  source: string,
  inventories: ReadonlyMap<string, readonly Entry[]>,
): string | undefined {
  const { name, labels = {}, annotations = {} } = live.metadata;
  for (const [kind, group] of Object.entries(flux)) {
    const owner = labels[`${group}/name`];
    if (owner) return `the Flux ${kind} ${owner}`;
  }
  // An id that names another object was copied along with its manifest.
  const [application = '', kind, object] = annotations[argoTracking]?.split(':') ?? [];
  if (kind?.endsWith(`/${live.kind}`) && object?.endsWith(`/${name}`)) {
    return `the Argo CD Application ${application}`;
  }
  // Argo CD's own chart has it track by this label, which nothing else sets.
  if (labels[argoInstance]) return `the Argo CD Application ${labels[argoInstance]}`;
  // Before 3.0 Argo CD tracked by this label, which charts set as well.
  const instance = labels['app.kubernetes.io/instance'];
  if (instance && live.metadata.managedFields?.some(({ manager }) => manager === 'argocd-controller')) {
    return `the Argo CD Application ${instance}`;
  }
  const release = annotations[helmRelease];
  if (release) return `the Helm release ${release}`;

  const owner = annotations[syncAnnotations.source];
  if (owner === undefined || owner === source) return undefined;
  const holds = inventories
    .get(owner)
    ?.some((entry) => entry.kind === live.kind && entry.name === name && !entry.state);
  return holds ? `the GitSource ${owner}` : undefined;
}

// Who manages an object. Two managers would undo each other for ever, so the sync gives way.
import { entryOf } from '../load/index.js';
import type { SyncKeys } from '../load/kinds.js';
import type { Entry } from './inventory.js';

/** An object as the cluster holds it. */
export interface Live {
  readonly kind: string;
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string;
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly ownerReferences?: readonly {
      readonly kind: string;
      readonly name: string;
      readonly controller?: boolean;
    }[];
    readonly managedFields?: readonly { readonly manager?: string; readonly fieldsV1?: unknown }[];
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly spec?: unknown;
}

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
  { source, keys }: { source: string; keys: SyncKeys },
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
  const parent = live.metadata.ownerReferences?.find(({ controller }) => controller);
  if (parent) return `the ${parent.kind} ${parent.name}`;
  const release = annotations[helmRelease];
  if (release) return `the Helm release ${release}`;

  const [key, another] =
    Object.entries(annotations).find(
      ([it]) =>
        it.endsWith('/git-source') &&
        it !== keys.source &&
        it.replace('git-source', 'content-digest') in annotations,
    ) ?? [];
  if (key) return `the GitSource ${another ?? ''} of ${key.replace('/git-source', '')}`;
  const owner = annotations[keys.source];
  if (owner === undefined || owner === source) return undefined;
  const holds = inventories
    .get(owner)
    ?.some((entry) => entry.kind === live.kind && entry.name === entryOf(live).name && !entry.state);
  return holds ? `the GitSource ${owner}` : undefined;
}

// All in which one operator's Git sync differs from another's.
import type { Client, Kind, KubeObject } from '../../operator/sdk/index.js';
import type { Manifest, Problem } from '../load/index.js';
import type { ManifestKinds } from '../load/kinds.js';
import type { References } from '../load/references.js';
import type { Live } from './ownership.js';
import type { GitSourceResource } from './source.js';

/** An object as the API server gives it. */
export type Stored = KubeObject & { kind: string };

/** How a commit that declares a terminating object takes its deletion back. */
export interface Restorer {
  obstacleTo(live: Live): { cause: string; fix: string } | undefined;
  /** Throws if the API server would refuse `wanted` as a new object. */
  check(client: Client, old: Live, wanted: Stored): Promise<void>;
  begin(client: Client, old: Live, wanted: Stored): Promise<void>;
}

export interface Rules {
  /** Objects of its last kind are created last, as the ones whose creation does the most. */
  readonly source: GitSourceResource;
  /** Those of its kinds that a cluster may not serve, or an older role not list. Only a commit that has one then fails. */
  readonly optionalKinds?: readonly string[];
  readonly manifests: ManifestKinds;
  /** The one namespace that its caches and permissions keep to. */
  readonly onlyNamespace?: string;
  readonly references: References;
  /** The condition's reason for a reference that names nothing. */
  readonly missingReason: string;
  /** Further problems of a commit, after its patches. */
  readonly check: (objects: readonly Manifest<unknown>[]) => Problem[];
  /** Whether fields that Git lacks are removed from a spec. That suits only kinds to which the server adds none. */
  readonly ownsSpec: boolean;
  /** Without it, such a commit waits until the object has gone. */
  readonly restorer?: Restorer;
}

export function kindOf({ source }: Rules, { kind }: { readonly kind: string }): Kind<Stored> {
  const found = source.kinds.find((it) => it.kind === kind);
  if (!found) throw new Error(`${kind} is not among the kinds of this GitSource.`);
  return found as Kind<Stored>;
}

export const isOptional = ({ optionalKinds }: Rules, { kind }: { readonly kind: string }): boolean =>
  optionalKinds?.includes(kind) === true;

/** Such as `poolwright`, for the names of the field manager and the metric. */
export const prefixOf = ({ source }: Rules): string => source.group.split('.', 1).join();

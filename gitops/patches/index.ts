// A GitSource's `patches`, for the sync and the offline commands alike. Pure, and it loads no Git.
import type { SourceSpec } from '../../crds/git-source.js';
import {
  appliedOf,
  InputError,
  nearest,
  type Manifest,
  type Manifests,
  type Place,
  type Problem,
} from '../load/index.js';
import type { ManifestKinds } from '../load/kinds.js';
import { ownKinds } from '../load/own-kinds.js';
import { applyOperation, OperationError } from './operations.js';

export type Patches = SourceSpec['patches'];

export interface PatchOptions {
  /** Where a field of the GitSource stands, if that came from a file. */
  placeOf?: Manifest['placeOf'];
  /** Whether a patch may name an object that is not there. By default that is taken for a slip. */
  allowUnmatched?: boolean;
}

const matches = ({ kind, name }: Patches[number]['target'], { object }: Manifest<unknown>): boolean =>
  kind === object.kind && (name === undefined || name === object.metadata.name);

function patched<Spec>(
  manifest: Manifest<Spec>,
  patches: Patches,
  { placeOf, kinds }: PatchOptions & { kinds: ManifestKinds },
  problems: Problem[],
): Manifest<Spec> {
  const own = [...patches.entries()].filter(([, { target }]) => matches(target, manifest));
  if (own.length === 0) return manifest;
  const title = `${manifest.object.kind} ${manifest.object.metadata.name}`;
  // With both maps there, a patch can add one label whether or not the manifest has any.
  const { metadata } = manifest.object;
  const draft = structuredClone({
    ...manifest.object,
    metadata: { labels: {}, annotations: {}, ...metadata },
  });

  for (const [index, { patch }] of own) {
    for (const [step, operation] of patch.entries()) {
      try {
        applyOperation(draft, operation);
      } catch (error) {
        if (!(error instanceof OperationError)) throw error;
        const place = placeOf?.(['spec', 'patches', index, 'patch', step]) ?? manifest.placeOf([]);
        const cause = `spec.patches[${index}].patch[${step}] fails on ${title}: ${error.message}`;
        problems.push({ ...place, cause, fix: error.fix });
        return manifest;
      }
    }
  }
  const { object, findings } = kinds.check(draft, () => undefined);
  const names = own.map(([index]) => `spec.patches[${index}]`).join(', ');
  for (const { path, cause, fix } of findings)
    problems.push({ ...manifest.placeOf(path), cause: `after ${names}, in ${title}: ${cause}`, fix });
  return { ...manifest, object: object as unknown as Manifest<Spec>['object'] };
}

/** Leaves `all` as they are. Each result is checked as a file would be; an InputError has every problem. */
export function patchObjects(
  all: readonly Manifest<unknown>[],
  patches: Patches,
  options: PatchOptions & { kinds: ManifestKinds },
): Manifest<unknown>[] {
  const problems: Problem[] = [];
  for (const [index, { target }] of patches.entries()) {
    if (options.allowUnmatched || target.name === undefined || all.some((it) => matches(target, it)))
      continue;
    const names = all.filter((it) => matches({ kind: target.kind }, it)).map((it) => it.object.metadata.name);
    const meant = nearest(target.name, names);
    const place: Place = options.placeOf?.(['spec', 'patches', index, 'target']) ?? { file: 'GitSource' };
    problems.push({
      ...place,
      cause: `spec.patches[${index}] targets ${target.kind} ${target.name}, which the manifests lack`,
      fix: meant ? `did you mean "${meant}"?` : 'correct or remove the patch',
    });
  }
  const objects = all.map((manifest) => patched(manifest, patches, options, problems));
  if (problems.length > 0) throw new InputError(problems);
  return objects;
}

/** As `patchObjects`, for poolwright's own kinds. */
export function applyPatches<T extends Manifests>(
  manifests: T,
  patches: Patches,
  options: PatchOptions = {},
): T {
  const objects = patchObjects(appliedOf(manifests), patches, { ...options, kinds: ownKinds });
  const [policies, templates, pools] = [manifests.policies, manifests.templates, manifests.pools].map(
    ({ length }) => objects.splice(0, length),
  );
  return { ...manifests, policies, templates, pools };
}

// What kustomize printed, tied back to the files that it read. Pure.
import { posix } from 'node:path';
import type { ManifestKinds } from './kinds.js';
import { keepOne, parseFile, separate, type FileContent, type Manifest } from './manifest-file.js';
import { InputError, type Problem } from './problem.js';
import { entryOf, titleOf } from './removals.js';
import { contentOf, noContent, scan, type Content } from './scan.js';
import { decode } from './text.js';

/** All of a commit that an overlay needs. Every path is from the repository's root, with no link in it. */
export interface Overlay {
  /** The outermost kustomization's file. */
  kustomization: string;
  files: ReadonlyMap<string, Buffer>;
  /** Those of the files that are listed as resources. */
  resources: ReadonlySet<string>;
  /** The folders and the links on the ways to the files, each link with what it holds. */
  folders: ReadonlySet<string>;
  links: ReadonlyMap<string, string>;
}

const titled = ({ object }: Manifest<unknown>): string => titleOf(entryOf(object));

/** An overlay can add a prefix and a suffix to a name. */
function sourceOf({ object }: Manifest<unknown>, sources: readonly Manifest[]): Manifest | undefined {
  return sources.find(
    (it) => it.object.kind === object.kind && object.metadata.name.includes(it.object.metadata.name),
  );
}

/** A line of the output is in no file that the author has. */
function placed(problem: Problem, rendered: readonly Manifest[], contents: readonly FileContent[]): Problem {
  const own = contents.flatMap(({ problems }) => problems).filter(({ cause }) => cause === problem.cause);
  if (own.length === 1 && own[0]) return own[0];
  const { file, line = 0, cause, fix } = problem;
  const [object] = rendered.filter((it) => it.line <= line).sort((a, b) => b.line - a.line);
  return { file, cause: `${object ? `in ${titled(object)}, ` : ''}as rendered, ${cause}`, fix };
}

const nameIn = ({ kustomization }: Overlay, path: string): string =>
  posix.relative(`/${posix.dirname(kustomization)}`, `/${path}`);

/** A file whose syntax only kustomize accepts is left out: its objects are in the output. */
const parseResources = (overlay: Overlay, kinds: ManifestKinds): FileContent[] =>
  [...overlay.files].flatMap(([path, bytes]) => {
    if (!overlay.resources.has(path)) return [];
    try {
      return parseFile({ path, name: nameIn(overlay, path), bytes }, decode(path, bytes), kinds);
    } catch (error) {
      if (error instanceof InputError && error.message.includes('Missing closing')) return [];
      throw error;
    }
  });

/** kustomize refuses these without naming the file. */
export const repeatedFields = (overlay: Overlay, kinds: ManifestKinds): Problem[] =>
  parseResources(overlay, kinds).flatMap(({ problems, unappliable }) =>
    [...problems, ...unappliable].filter(({ fix }) => fix === keepOne || fix === separate),
  );

/**
 * kustomize takes an empty or damaged resource for one with no objects. So the resources are judged as a plain
 * folder's files are, and what cannot be read in them stops a removal.
 */
export function parseOverlay(overlay: Overlay, output: Buffer, kinds: ManifestKinds): Content {
  const { kustomization } = overlay;
  const contents = parseResources(overlay, kinds);
  const skipped = contents.flatMap((it) => it.skipped);
  if (output.length === 0) return { ...noContent, skipped };

  // Under its own name, it would be read as a kustomization.
  const files = [{ path: '<rendered>', name: '.', bytes: output }];
  const rendered = scan({ files, skipped: [] }, { kinds, isFolder: false });
  const problems = rendered.problems.map((it) =>
    placed({ ...it, file: kustomization }, rendered.manifests, contents),
  );
  const content = contentOf({ ...rendered, problems }, kinds);

  const sources = contents
    .flatMap((it) => it.manifests)
    .sort((a, b) => b.object.metadata.name.length - a.object.metadata.name.length);
  const start = { file: kustomization, line: 1, column: 1 };
  const unknown = { ...start, fileName: nameIn(overlay, kustomization), placeOf: (): typeof start => start };
  const tied = <Spec>(manifest: Manifest<Spec>): Manifest<Spec> => ({
    ...(sourceOf(manifest, sources) ?? unknown),
    object: manifest.object,
  });
  return { ...content, objects: content.objects.map(tied), skipped };
}

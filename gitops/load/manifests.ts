import { dirname, extname } from 'node:path';
import type { z } from 'zod';
import { GitSource, NodePool, NodeTemplate } from '../../crds/index.js';
import { checkObject, isOurs } from './check.js';
import { parseDocuments, type Document } from './documents.js';
import { readInput, type InputFile } from './files.js';
import { pathText, valueAt } from './issues.js';
import { limits, refuseSize } from './limits.js';
import { parseValues } from './objects.js';
import { formatPlace, InputError, quote, refuse, type Place, type Problem } from './problem.js';
import { nearest } from './suggest.js';
import { decode } from './text.js';
import { chartProblem, isChart, isKustomization, isWithin, kustomizationProblem } from './unrendered.js';
import { eachObject, isFields, type Fields, type Path } from './values.js';

/** An object as its author means it: checked, without defaults, status or the server's metadata. */
export interface Authored<Spec> {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: Spec;
}

export interface Manifest<Spec = Fields> extends Required<Place> {
  object: Authored<Spec>;
  /** Where a field stands, as in `placeOf(['spec', 'limits'])`, for later checks to point at. */
  placeOf(path: Path): Required<Place>;
}

/** Each list is sorted by name. */
export interface Manifests {
  templates: Manifest<z.input<typeof NodeTemplate.spec>>[];
  pools: Manifest<z.input<typeof NodePool.spec>>[];
  sources: Manifest<z.input<typeof GitSource.spec>>[];
}

export interface ManifestOptions {
  /** Whether a pool may refer to this template although the input lacks it. By default it may not. */
  hasTemplate?: (name: string) => boolean;
  /** Further problems, to report along with the rest. The objects that it sees may be faulty. */
  check?: (manifests: Manifests) => Problem[];
}

/** Below this size the careful parser is quick enough to try on any file. */
const smallFile = 128 * 1024;
const mentionsUs = /poolwright|Node(Pool|Template)|GitSource/i;

function documentsOf({ path, bytes }: InputFile, text: string): Document[] {
  if (bytes.length > smallFile) {
    const objects: unknown[] = [];
    eachObject(parseValues(path, text), (value) => objects.push(value));
    if (!objects.some(isOurs)) return [];
    if (bytes.length > limits.manifestBytes)
      refuseSize(path, limits.manifestBytes, 'split it into several files');
  }
  return parseDocuments(path, text);
}

function manifestsOf(document: Document, problems: Problem[]): Manifest[] {
  const manifests: Manifest[] = [];
  eachObject(document.value, (value, root) => {
    const repeats = document.repeats.filter(({ path }) => root.every((step, index) => path[index] === step));
    // Without a `---` between two objects the second overwrites the first, and a sync would prune it.
    const joined = repeats.find(({ path }) => path.length === root.length + 1 && path.at(-1) === 'metadata');
    if (joined) {
      const second = repeats[0]?.second ?? joined.second;
      problems.push({
        ...second,
        cause: 'two objects share one document',
        fix: 'put a line "---" between them',
      });
      return;
    }
    if (!isOurs(value)) return;
    for (const { path, first, second } of repeats) {
      const cause = `${pathText(path.slice(root.length))} is already set on line ${first.line}`;
      problems.push({ ...second, cause, fix: 'keep one of the two' });
    }
    const placeOf = (path: Path): Required<Place> => document.placeOf([...root, ...path]);
    const { object, findings } = checkObject(value, (path) => document.spellingOf([...root, ...path]));
    for (const { path, cause, fix } of findings) problems.push({ ...placeOf(path), cause, fix });
    // A faulty object still counts by its name, so that its pools are not reported as well.
    if (
      typeof object.kind === 'string' &&
      isFields(object.metadata) &&
      typeof object.metadata.name === 'string'
    ) {
      manifests.push({ ...placeOf([]), object: object as unknown as Authored<Fields>, placeOf });
    }
  });
  return manifests;
}

function duplicates(manifests: readonly Manifest[]): Problem[] {
  const seen = new Map<string, Manifest>();
  return manifests.flatMap((manifest) => {
    const title = `${manifest.object.kind} ${quote(manifest.object.metadata.name)}`;
    const first = seen.get(title);
    if (!first) seen.set(title, manifest);
    if (!first) return [];
    const cause = `${title} is already defined at ${formatPlace(first)}`;
    return [{ ...manifest.placeOf(['metadata', 'name']), cause, fix: 'rename or remove one of the two' }];
  });
}

/** The pools that refer to a template which is neither among `manifests` nor known to `hasTemplate`. */
export function missingTemplates(
  { templates, pools }: Manifests,
  { hasTemplate }: ManifestOptions,
): Problem[] {
  const names = new Set(templates.map(({ object }) => object.metadata.name));
  const path = ['spec', 'templateRef', 'name'];
  return pools.flatMap((pool) => {
    const name = valueAt(pool.object, path);
    if (typeof name !== 'string' || names.has(name) || hasTemplate?.(name)) return [];
    const meant = nearest(name, names);
    return {
      ...pool.placeOf(path),
      cause: `NodePool ${quote(pool.object.metadata.name)} refers to NodeTemplate ${quote(name)}, which is missing`,
      fix: meant ? `did you mean ${quote(meant)}?` : 'add the template or correct the reference',
    };
  });
}

function load(files: readonly InputFile[], options: ManifestOptions, folder: boolean): Manifests {
  const problems: Problem[] = [];
  const manifests: Manifest[] = [];
  const charts = files.map(({ path }) => path).filter(isChart);
  const ourCharts = new Set<string>();
  const kustomizations = new Map<string, unknown>();
  let complete = true;

  for (const file of files.toSorted((a, b) => (a.path < b.path ? -1 : 1))) {
    let text: string | undefined;
    try {
      text = decode(file.path, file.bytes);
      // What a failed `kustomize build |` leaves must not read as the removal of every pool.
      if (!folder && text.trim() === '')
        refuse({ file: file.path }, 'the input is empty', 'check the command that wrote it');
      const chart = charts.find((path) => isWithin(dirname(path), file.path));
      if (chart !== undefined) {
        if (text.includes(NodePool.apiVersion)) ourCharts.add(chart);
        continue;
      }
      const documents = documentsOf(file, text);
      if (isKustomization(file.path)) kustomizations.set(file.path, documents[0]?.value);
      for (const document of documents) manifests.push(...manifestsOf(document, problems));
      // Such a file names our group, yet nothing in it has fields: its colons or line breaks are lost.
      if (text.includes(NodePool.apiVersion) && documents.some(({ value }) => typeof value === 'string')) {
        const cause = 'a document is plain text, not an object';
        const stray = documents.find(({ value }) => typeof value === 'string');
        problems.push({
          file: file.path,
          ...stray?.placeOf([]),
          cause,
          fix: 'make it a comment or a manifest',
        });
      }
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // A broken file may have held our objects, unless it is plainly another tool's dialect.
      const dialect = extname(file.path).toLowerCase() === '.json' ? /^\s*\/[/*]|\s\/\/ /m : /\{[{%]/;
      if (folder && text !== undefined && dialect.test(text) && !mentionsUs.test(text)) continue;
      problems.push(...error.problems);
      complete = false;
    }
  }

  const ours = [...new Set(manifests.map(({ file }) => file))];
  const unrendered = [
    ...[...ourCharts].map(chartProblem),
    ...[...kustomizations].flatMap(([file, value]) => kustomizationProblem(file, value, ours) ?? []),
  ];
  // Other problems would be artefacts of reading patches and templates as whole objects.
  if (unrendered.length > 0) throw new InputError(unrendered);

  const ofKind = <Spec>(kind: string): Manifest<Spec>[] =>
    manifests
      .filter(({ object }) => object.kind === kind)
      .sort((a, b) => (a.object.metadata.name < b.object.metadata.name ? -1 : 1)) as Manifest<Spec>[];
  const result: Manifests = {
    templates: ofKind(NodeTemplate.kind),
    pools: ofKind(NodePool.kind),
    sources: ofKind(GitSource.kind),
  };
  const all = problems.concat(
    duplicates(manifests),
    complete ? missingTemplates(result, options) : [],
    options.check?.(result) ?? [],
  );
  if (all.length > 0) throw new InputError(all);
  return result;
}

/** Checks the files of a folder or a commit as one whole. Throws one InputError with every problem. */
export function parseManifests(files: readonly InputFile[], options: ManifestOptions = {}): Manifests {
  return load(files, options, true);
}

/** As `parseManifests`, from a file, a folder, or `-` for standard input. */
export async function readManifests(path: string, options: ManifestOptions = {}): Promise<Manifests> {
  const { files, folder } = await readInput(path, limits.folderBytes);
  return load(files, options, folder);
}

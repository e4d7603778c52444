import { dirname, extname, posix } from 'node:path';
import type { z } from 'zod';
import { GitSource, NodePool, NodeTemplate } from '../../crds/index.js';
import { readInput, type Folder, type InputFile } from './files.js';
import { valueAt } from './issues.js';
import { limits } from './limits.js';
import { mentionsUs, parseFile, type FileContent } from './manifest-file.js';
import { formatPlace, InputError, quote, refuse, type Place, type Problem } from './problem.js';
import { withFolders } from './removals.js';
import { filtered, foreign, objectId, type Finding, type Skipped } from './skipped.js';
import { nearest } from './suggest.js';
import { decode } from './text.js';
import {
  chartProblem,
  isChart,
  isKustomization,
  isWithin,
  kustomizationProblems,
  unreadResources,
} from './unrendered.js';
import { type Fields, type Path } from './values.js';

/** An object as its author means it: checked, without defaults, status or the server's metadata. */
export interface Authored<Spec> {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: Spec;
}

export interface Manifest<Spec = Fields> extends Required<Place> {
  object: Authored<Spec>;
  /** Its file's path from the root of the input. */
  fileName: string;
  /** Where a field stands, as in `placeOf(['spec', 'limits'])`, for later checks to point at. */
  placeOf(path: Path): Required<Place>;
}

/** Each list is sorted by name. */
export interface Manifests {
  templates: Manifest<z.input<typeof NodeTemplate.spec>>[];
  pools: Manifest<z.input<typeof NodePool.spec>>[];
  sources: Manifest<z.input<typeof GitSource.spec>>[];
}

/** The objects of an input, and the parts of it that may hide more. */
export interface Loaded extends Manifests {
  skipped: Skipped[];
  /** What our own sync puts right, and kubectl, Flux or Argo CD would fail on. */
  unappliable?: Problem[];
  /** Of the objects that are not ours, as `GROUP/VERSION KIND`. */
  otherKinds?: string[];
}

export interface ManifestOptions {
  /** Whether a pool may refer to this template although the input lacks it. By default it may not. */
  hasTemplate?: (name: string) => boolean;
  /** Further problems, to report along with the rest. The objects that it sees may be faulty. */
  check?: (manifests: Manifests) => Problem[];
  /** Changes each of our objects before it is checked. */
  amend?: (object: Fields) => Fields;
  /** Given to the loads of several commits, it spares parsing again the files that they share. */
  parsed?: Map<string, FileContent>;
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

function load({ files, ...input }: Folder, options: ManifestOptions, folder: boolean): Loaded {
  const problems: Problem[] = [];
  const unappliable: Problem[] = [];
  const manifests: Manifest[] = [];
  const skipped = [...input.skipped];
  const charts = files.map(({ path }) => path).filter(isChart);
  const ourCharts = new Set<string>();
  const kustomizations = new Map<string, unknown>();
  const read = withFolders(files.map(({ path, name = path }) => name));
  const otherKinds = new Set<string>();
  let complete = true;

  for (const { path, name = path, bytes } of files.toSorted((a, b) => (a.path < b.path ? -1 : 1))) {
    const skip = (finding: Finding): number => skipped.push({ file: path, name, ...finding });
    const placeholder = filtered(bytes);
    if (placeholder) {
      skip(placeholder);
      continue;
    }
    let text: string | undefined;
    try {
      text = decode(path, bytes);
      // What a failed `kustomize build |` leaves must not read as the removal of every pool.
      if (!folder && text.trim() === '')
        refuse({ file: path }, 'the input is empty', 'check the command that wrote it');
      const chart = charts.find((it) => isWithin(dirname(it), path));
      if (chart !== undefined) {
        if (text.includes(NodePool.apiVersion)) ourCharts.add(chart);
        if (chart === path)
          skipped.push({ ...foreign('', ''), ...chartProblem(path), name: posix.dirname(name) });
        continue;
      }
      const key = options.parsed ? `${objectId('blob', bytes)} ${name}` : '';
      const content = options.parsed?.get(key) ?? parseFile({ path, name, bytes }, text, options.amend);
      options.parsed?.set(key, content);
      if (isKustomization(path)) {
        kustomizations.set(path, content.first);
        for (const resource of unreadResources(name, content.first, (it) => read.has(it)))
          skipped.push({ file: path, ...resource });
      }
      for (const manifest of content.manifests) manifests.push(manifest);
      for (const problem of content.problems) problems.push(problem);
      for (const problem of content.unappliable) unappliable.push(problem);
      for (const kind of content.otherKinds) otherKinds.add(kind);
      for (const part of content.skipped) skipped.push(part);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // A broken file may have held our objects, unless it is plainly another tool's dialect.
      const dialect = extname(path).toLowerCase() === '.json' ? /^\s*\/[/*]|\s\/\/ /m : /\{[{%]/;
      if (folder && text !== undefined && dialect.test(text) && !mentionsUs.test(text)) {
        skip(foreign('this is not valid YAML or JSON', text));
        continue;
      }
      problems.push(...error.problems);
      complete = false;
    }
  }

  const ours = [...new Set(manifests.map(({ file }) => file))];
  const unrendered = [...[...ourCharts].map(chartProblem), ...kustomizationProblems(kustomizations, ours)];
  // Other problems would be artefacts of reading patches and templates as whole objects.
  if (unrendered.length > 0) throw new InputError(unrendered);

  const ofKind = <Spec>(kind: string): Manifest<Spec>[] =>
    manifests
      .filter(({ object }) => object.kind === kind)
      .sort((a, b) => (a.object.metadata.name < b.object.metadata.name ? -1 : 1)) as Manifest<Spec>[];
  const result: Loaded = {
    templates: ofKind(NodeTemplate.kind),
    pools: ofKind(NodePool.kind),
    sources: ofKind(GitSource.kind),
    skipped,
    ...(unappliable.length > 0 && { unappliable }),
    ...(otherKinds.size > 0 && { otherKinds: [...otherKinds] }),
  };
  const missing = complete ? missingTemplates(result, options) : [];
  const all = problems.concat(
    duplicates(manifests),
    missing,
    // The template is most likely in one of these.
    missing.length > 0 ? skipped.filter(({ category }) => category === 'unreadable') : [],
    options.check?.(result) ?? [],
  );
  if (all.length > 0) throw new InputError(all);
  return result;
}

/** Checks the files of a folder or a commit as one whole. Throws one InputError with every problem. */
export function parseManifests(input: Folder | InputFile[], options: ManifestOptions = {}): Loaded {
  return load(Array.isArray(input) ? { files: input, skipped: [] } : input, options, true);
}

/** As `parseManifests`, for what a tool has printed. */
export function parseRendered(output: InputFile, options: ManifestOptions = {}): Loaded {
  return load({ files: [{ ...output, name: '.' }], skipped: [] }, options, false);
}

/** As `parseManifests`, from a file, a folder, or `-` for standard input. */
export async function readManifests(path: string, options: ManifestOptions = {}): Promise<Loaded> {
  const input = await readInput(path, limits.folderBytes);
  return load(input, options, input.folder);
}

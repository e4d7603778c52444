// The files of a folder or a commit, as one whole, for any kinds.
import { dirname, extname, posix } from 'node:path';
import type { Folder } from './files.js';
import type { ManifestKinds } from './kinds.js';
import { parseFile, type FileContent, type Manifest } from './manifest-file.js';
import { formatPlace, InputError, quote, refuse, type Problem } from './problem.js';
import { entryOf, withFolders } from './removals.js';
import { filtered, foreign, objectId, type Finding, type Skipped } from './skipped.js';
import { decode } from './text.js';
import {
  chartProblem,
  isChart,
  isKustomization,
  isWithin,
  kustomizationProblems,
  unreadResources,
} from './unrendered.js';
import type { Fields } from './values.js';

export interface ScanOptions {
  kinds: ManifestKinds;
  /** Otherwise it is one file, which must not be empty. */
  isFolder: boolean;
  /** Changes each of our objects before it is checked. */
  amend?: (object: Fields) => Fields;
  /** Given to the scans of several commits, it spares parsing again the files that they share. */
  parsed?: Map<string, FileContent>;
}

export interface Scan extends Omit<FileContent, 'first'> {
  /** Whether every file could be parsed. */
  isComplete: boolean;
}

/** What the Git sync takes from a commit. */
export interface Content {
  /** What it applies, by kind and then by name. */
  objects: readonly Manifest<unknown>[];
  /** GitSources are checked, and a person applies them. */
  sources: readonly Manifest<unknown>[];
  skipped: readonly Skipped[];
  /** Of the objects that are not ours, as `GROUP/VERSION KIND`. */
  otherKinds: readonly string[];
}

export const noContent: Content = { objects: [], sources: [], skipped: [], otherKinds: [] };

/** A parser's message may quote the text at fault. */
const withoutSecrets = (problems: readonly Problem[], text: string): readonly Problem[] =>
  /\bkind["']?: *["']?Secret\b/.test(text)
    ? problems.map((it) =>
        /valid YAML|alias/.test(it.cause)
          ? {
              ...it,
              cause: 'not valid YAML or JSON',
              fix: 'correct the syntax, and quote a value that starts with a symbol',
            }
          : it,
      )
    : problems;

function duplicates(manifests: readonly Manifest[]): Problem[] {
  const seen = new Map<string, Manifest>();
  return manifests.flatMap((manifest) => {
    const title = `${manifest.object.kind} ${quote(entryOf(manifest.object).name)}`;
    const first = seen.get(title);
    if (!first) seen.set(title, manifest);
    if (!first) return [];
    const cause = `${title} is already defined at ${formatPlace(first)}`;
    return [{ ...manifest.placeOf(['metadata', 'name']), cause, fix: 'rename or remove one of the two' }];
  });
}

/** Throws only for an input that must be rendered first. With other problems, some of its manifests may be faulty. */
export function scan({ files, ...input }: Folder, options: ScanOptions): Scan {
  const { kinds, isFolder } = options;
  const problems: Problem[] = [];
  const unappliable: Problem[] = [];
  const manifests: Manifest[] = [];
  const skipped = [...input.skipped];
  const charts = files.map(({ path }) => path).filter(isChart);
  const ourCharts = new Set<string>();
  const kustomizations = new Map<string, unknown>();
  const read = withFolders(files.map(({ path, name = path }) => name));
  const otherKinds = new Set<string>();
  let isComplete = true;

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
      if (!isFolder && text.trim() === '')
        refuse({ file: path }, 'the input is empty', 'check the command that wrote it');
      const chart = charts.find((it) => isWithin(dirname(it), path));
      if (chart !== undefined) {
        if (kinds.hasApiVersionIn(text) && kinds.isMentionedIn(text)) ourCharts.add(chart);
        if (chart === path)
          skipped.push({ ...foreign('', ''), ...chartProblem(path), name: posix.dirname(name) });
        continue;
      }
      const key = options.parsed ? `${objectId('blob', bytes)} ${name}` : '';
      const content =
        options.parsed?.get(key) ?? parseFile({ path, name, bytes }, text, kinds, options.amend);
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
      if (isFolder && text !== undefined && dialect.test(text) && !kinds.isMentionedIn(text)) {
        skip(foreign('this is not valid YAML or JSON', text));
        continue;
      }
      problems.push(...withoutSecrets(error.problems, text ?? ''));
      isComplete = false;
    }
  }

  const ours = [...new Set(manifests.map(({ file }) => file))];
  const unrendered = [...[...ourCharts].map(chartProblem), ...kustomizationProblems(kustomizations, ours)];
  // Other problems would be artefacts of reading patches and templates as whole objects.
  if (unrendered.length > 0) throw new InputError(unrendered);

  return {
    manifests,
    problems: problems.concat(duplicates(manifests)),
    unappliable,
    skipped,
    otherKinds: [...otherKinds],
    isComplete,
  };
}

/** Throws one InputError with every problem of the scan. */
export function contentOf({ manifests, problems, skipped, otherKinds }: Scan, kinds: ManifestKinds): Content {
  if (problems.length > 0) throw new InputError(problems);
  const sorted = kinds.all.flatMap(({ kind }) =>
    manifests
      .filter(({ object }) => object.kind === kind)
      .sort((a, b) => (entryOf(a.object).name < entryOf(b.object).name ? -1 : 1)),
  );
  const isSource = ({ object }: Manifest): boolean => object.kind === 'GitSource';
  return {
    objects: sorted.filter((it) => !isSource(it)),
    sources: sorted.filter(isSource),
    skipped,
    otherKinds,
  };
}

export const parseContent = (input: Folder, kinds: ManifestKinds): Content =>
  contentOf(scan(input, { kinds, isFolder: true }), kinds);

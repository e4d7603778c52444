// One file of an input: our objects in it, what is wrong with them, and the documents that are passed over.
import { conflictIn } from './debris.js';
import { parseDocuments, type Document } from './documents.js';
import type { InputFile } from './files.js';
import { pathText } from './issues.js';
import type { ManifestKinds } from './kinds.js';
import { limits, refuseSize } from './limits.js';
import { parseValues } from './objects.js';
import { unappliable } from './other-appliers.js';
import { kindsOf } from './other-kinds.js';
import { InputError, type Place, type Problem } from './problem.js';
import { judgeValue, withoutDocuments, type Skipped } from './skipped.js';
import { eachObject, isFields, type Fields, type Path } from './values.js';

/** An object as its author means it: checked, without defaults, status or the server's metadata. */
export interface Authored<Spec> {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec: Spec;
}

export interface Manifest<Spec = Fields> extends Required<Place> {
  object: Authored<Spec>;
  /** Its file's path from the root of the input. */
  fileName: string;
  /** Where a field stands, as in `placeOf(['spec', 'limits'])`, for later checks to point at. */
  placeOf(path: Path): Required<Place>;
}

export interface FileContent {
  manifests: Manifest[];
  problems: Problem[];
  /** Problems only for kubectl, Flux and Argo CD. */
  unappliable: Problem[];
  skipped: Skipped[];
  otherKinds: string[];
  /** The value of the first document. */
  first: unknown;
}

/** The next steps for a field that is given twice. */
export const keepOne = 'keep one of the two';
export const separate = 'put a line "---" between them';

/** Below this size the careful parser is quick enough to try on any file. */
const smallFile = 128 * 1024;

function documentsOf({ path, bytes }: InputFile, text: string, kinds: ManifestKinds): Document[] {
  if (bytes.length > smallFile) {
    const values = parseValues(path, text);
    const objects: unknown[] = [];
    eachObject(values, (value) => objects.push(value));
    // The fast parser keeps the last of a repeated field, so only the text shows an object that lost its `---`.
    const hidesOurs =
      new RegExp(`^kind: *["']?(${kinds.all.map(({ kind }) => kind).join('|')})\\b`, 'm').test(text) &&
      kinds.hasApiVersionIn(text);
    if (!objects.some((it) => kinds.isOurs(it)) && !hidesOurs) {
      const start = { file: path, line: 1, column: 1 };
      return values.map((value) => ({
        value,
        repeats: [],
        restated: [],
        placeOf: () => start,
        spellingOf: () => undefined,
      }));
    }
    if (bytes.length > limits.manifestBytes)
      refuseSize(path, limits.manifestBytes, 'split it into several files');
  }
  return parseDocuments(path, text);
}

const isUnder = (root: Path, path: Path): boolean => root.every((step, index) => path[index] === step);
const repeatsUnder = ({ repeats }: Document, root: Path): Document['repeats'] =>
  repeats.filter(({ path }) => isUnder(root, path));

/** Without a `---` between two objects the second overwrites the first, which would then be pruned. */
function joinedObjects(document: Document, root: Path): Problem | undefined {
  const repeats = repeatsUnder(document, root);
  const telling: unknown[] = ['apiVersion', 'kind', 'metadata', 'items'];
  const isJoined = repeats.some(
    ({ path }) => path.length === root.length + 1 && telling.includes(path.at(-1)),
  );
  if (!isJoined || !repeats[0]) return undefined;
  return {
    ...repeats[0].second,
    cause: 'two objects share one document',
    fix: separate,
  };
}

export function parseFile(
  file: Required<InputFile>,
  text: string,
  kinds: ManifestKinds,
  amend = (object: Fields): Fields => object,
): FileContent {
  const documents = documentsOf(file, text, kinds);
  const mayBeOurs = kinds.isMentionedIn(text);
  const conflict = mayBeOurs && conflictIn(file.path, text);
  if (conflict) throw new InputError([conflict]);

  const content: FileContent = {
    manifests: [],
    problems: [],
    unappliable: [],
    skipped: [],
    otherKinds: [],
    first: documents[0]?.value,
  };
  const { manifests, problems, skipped } = content;
  const empty = documents.every(({ value }) => value === null) && withoutDocuments(text);
  if (empty) skipped.push({ file: file.path, name: file.name, ...empty });

  for (const document of documents) {
    const isJoined = (root: Path): boolean => {
      const problem = mayBeOurs && joinedObjects(document, root);
      if (problem) problems.push(problem);
      return Boolean(problem);
    };
    if (isJoined([])) continue;
    eachObject(document.value, (value, root) => {
      if (root.length > 0 && isJoined(root)) return;
      const placeOf = (path: Path): Required<Place> => document.placeOf([...root, ...path]);
      if (typeof value === 'string' && root.length === 0 && kinds.hasApiVersionIn(text) && mayBeOurs) {
        // Such a file names our group, yet nothing in it has fields: its colons or line breaks are lost.
        const cause = 'a document is plain text, not an object';
        problems.push({ ...placeOf([]), cause, fix: 'make it a comment or a manifest' });
        return;
      }
      if (!kinds.isOurs(value)) {
        content.otherKinds.push(...kindsOf([value]));
        const finding = judgeValue(value, root.length === 0, kinds);
        if (finding) skipped.push({ ...placeOf([]), name: file.name, ...finding });
        return;
      }
      for (const { path, first, second } of repeatsUnder(document, root)) {
        const cause = `${pathText(path.slice(root.length))} is already set on line ${first.line}`;
        problems.push({ ...second, cause, fix: keepOne });
      }
      const { object, findings } = kinds.check(amend(value), (path) =>
        document.spellingOf([...root, ...path]),
      );
      for (const { path, cause, fix } of findings) problems.push({ ...placeOf(path), cause, fix });
      if (findings.length === 0)
        for (const { path, cause, fix } of unappliable(value, object))
          content.unappliable.push({ ...placeOf(path), cause, fix });
      for (const { path, place } of document.restated.filter((it) => isUnder(root, it.path))) {
        const cause = `${pathText(path.slice(root.length))} is given twice, which kustomize refuses`;
        content.unappliable.push({ ...place, cause, fix: keepOne });
      }
      // A faulty object still counts by its name, so that its pools are not reported as well.
      if (
        typeof object.kind === 'string' &&
        isFields(object.metadata) &&
        typeof object.metadata.name === 'string'
      ) {
        manifests.push({
          ...placeOf([]),
          object: object as unknown as Authored<Fields>,
          fileName: file.name,
          placeOf,
        });
      }
    });
  }
  return content;
}

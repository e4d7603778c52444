// The objects to import, each with the places of its fields.
import { parseDocuments, type Document } from '../../../../gitops/load/documents.js';
import { readInput } from '../../../../gitops/load/files.js';
import { InputError, limits, nearest, type Place, type Problem } from '../../../../gitops/load/index.js';
import { pathText } from '../../../../gitops/load/issues.js';
import { quote } from '../../../../gitops/load/problem.js';
import { decode } from '../../../../gitops/load/text.js';
import {
  chartProblem,
  isChart,
  isKustomization,
  kustomizationProblems,
} from '../../../../gitops/load/unrendered.js';
import { eachObject, isFields, type Fields, type Path } from '../../../../gitops/load/values.js';
import { convertibleKinds, isConvertible } from '../../../karpenter/index.js';

export interface Found {
  readonly object: Fields;
  readonly file: string;
  placeOf(path: Path): Required<Place>;
  spellingOf(path: Path): string | undefined;
}

/** Every object of the input. A file that is named twice counts once. */
export async function readAll(paths: readonly string[]): Promise<Found[]> {
  const files = new Map<string, Uint8Array>();
  for (const path of paths)
    for (const file of (await readInput(path, limits.manifestBytes)).files) files.set(file.path, file.bytes);
  const chart = [...files.keys()].find(isChart);
  if (chart !== undefined) throw new InputError([chartProblem(chart)]);

  const problems: Problem[] = [];
  const found = [...files].flatMap(([file, bytes]) => {
    try {
      return parseDocuments(file, decode(file, bytes)).flatMap((document) =>
        objectsOf(file, document, problems),
      );
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.push(...error.problems);
      return [];
    }
  });
  const theirs = found.filter(({ object }) => isConvertible(object)).map(({ file }) => file);
  const kustomizations = found.flatMap(({ file, object }) =>
    isKustomization(file) ? [[file, object] as const] : [],
  );
  problems.push(...kustomizationProblems(new Map(kustomizations), theirs));
  if (problems.length > 0) throw new InputError(problems);
  return found;
}

function objectsOf(file: string, document: Document, problems: Problem[]): Found[] {
  const found: Found[] = [];
  eachObject(document.value, (value, root) => {
    const object = isFields(value) ? value : {};
    const repeats = document.repeats.filter(({ path }) => root.every((step, index) => path[index] === step));
    const joined = repeats.find(({ path }) => /^(kind|metadata)$/.test(pathText(path.slice(root.length))));
    if (joined) {
      const place = repeats[0]?.second ?? joined.second;
      problems.push({
        ...place,
        cause: 'two objects share one document',
        fix: 'put a line "---" between them',
      });
    } else if (isConvertible(object)) {
      for (const { path, first, second } of repeats) {
        const cause = `${pathText(path.slice(root.length))} is already set on line ${first.line}`;
        problems.push({ ...second, cause, fix: 'keep one of the two' });
      }
    } else {
      const slip = misspeltKind(object);
      if (slip) problems.push({ ...document.placeOf([...root, 'kind']), ...slip });
    }
    found.push({
      object,
      file,
      placeOf: (path) => document.placeOf([...root, ...path]),
      spellingOf: (path) => document.spellingOf([...root, ...path]),
    });
  });
  return found;
}

/** Skipping a pool for a slip in its kind would leave the user a pool short. */
function misspeltKind({ apiVersion, kind }: Fields): Pick<Problem, 'cause' | 'fix'> | undefined {
  if (typeof apiVersion !== 'string' || !/^karpenter\.(sh|k8s\.aws)\//.test(apiVersion)) return undefined;
  if (typeof kind !== 'string') return { cause: 'kind is missing', fix: 'add it' };
  const meant = nearest(kind.normalize('NFKC'), convertibleKinds);
  return meant ? { cause: `unknown kind ${quote(kind)}`, fix: `did you mean "${meant}"?` } : undefined;
}

import { Document, isScalar, visit } from 'yaml';
import { z } from 'zod';
import { parseDocuments, type Document as Parsed } from '../../../gitops/load/documents.js';
import { readInput } from '../../../gitops/load/files.js';
import {
  InputError,
  limits,
  parseManifests,
  printable,
  type Place,
  type Problem,
} from '../../../gitops/load/index.js';
import { explainIssues, pathText, valueAt } from '../../../gitops/load/issues.js';
import { formatPlace, refuse } from '../../../gitops/load/problem.js';
import { decode } from '../../../gitops/load/text.js';
import {
  chartProblem,
  isChart,
  isKustomization,
  kustomizationProblem,
} from '../../../gitops/load/unrendered.js';
import { eachObject, isFields, plainScalar, type Fields, type Path } from '../../../gitops/load/values.js';
import { convert, isConvertible, type Converted, type Note } from '../../karpenter/index.js';
import { count } from '../../report/words.js';
import { awsProblems } from '../input/aws-templates.js';
import { requirementProblems } from '../input/requirements.js';
import { checkStandardInput, sourceName } from '../input/snapshot.js';

export interface ImportOptions {
  readonly replace?: boolean;
}

interface Found {
  readonly object: Fields;
  readonly file: string;
  placeOf(path: Path): Required<Place>;
  spellingOf(path: Path): string | undefined;
}

export async function importKarpenter(paths: string[], options: ImportOptions): Promise<void> {
  checkStandardInput(...paths);
  const found = await readAll(paths);
  const inputs = found.filter(({ object }) => isConvertible(object));
  if (inputs.length === 0)
    refuse(
      { file: paths.map(sourceName).join(', ') },
      "holds none of Karpenter's NodePool, EC2NodeClass, Provisioner or AWSNodeTemplate",
      'check the path',
    );
  const { manifests, notes, faults } = convert(inputs, options);
  const problems = inputs.flatMap((input) => {
    const issues = faults.filter(({ object }) => object === input.object).map(({ issue }) => issue);
    const findings = explainIssues(issues, z.unknown(), input.object, (path) => input.spellingOf(path));
    return findings.map(({ path, cause, fix }) => ({ ...input.placeOf(path), cause, fix }));
  });
  if (problems.length > 0) throw new InputError(problems);

  const all = [...notes, ...manifests.flatMap((each) => refusals(each, manifests))];
  const lines = found.flatMap((each) => linesOf(each, all));
  process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(''));
  if (manifests.length === 0) throw new Error('Nothing could be converted');
  process.stdout.write(manifests.map(({ manifest }) => toYaml(manifest)).join('---\n'));
  const tasks = all.filter(({ isTask }) => isTask).length;
  const made = (kind: string): number => manifests.filter(({ manifest }) => manifest.kind === kind).length;
  process.stderr.write(
    `Converted: ${count(made('NodeTemplate'), 'template')}, ${count(made('NodePool'), 'pool')}.` +
      `${tasks > 0 ? ` ${count(tasks, 'thing')} to do before you apply them.` : ''}\n`,
  );
}

/** Every object of the input. A file that is named twice counts once. */
async function readAll(paths: readonly string[]): Promise<Found[]> {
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
  for (const { file, object } of found.filter(({ file }) => isKustomization(file)))
    problems.push(...[kustomizationProblem(file, object, theirs) ?? []].flat());
  if (problems.length > 0) throw new InputError(problems);
  return found;
}

function objectsOf(file: string, document: Parsed, problems: Problem[]): Found[] {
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

function linesOf(found: Found, notes: readonly Note[]): string[] {
  const words = [found.object.kind, valueAt(found.object, ['metadata', 'name'])];
  const title = words.filter((word) => typeof word === 'string').join(' ') || 'a document with no kind';
  if (!isConvertible(found.object))
    return [`${formatPlace(found.placeOf([]))}: ${title}: skipped, as it is no pool or class of Karpenter's`];
  return notes
    .filter(({ object }) => object === found.object)
    .map((note) => ({ ...note, place: found.placeOf(note.path) }))
    .sort((a, b) => a.place.line - b.place.line || a.place.column - b.place.column)
    .map(({ place, path, text, isTask }) =>
      [formatPlace(place), isTask ? 'to do' : '', title, pathText(path), text].filter(Boolean).join(': '),
    );
}

/** Stand-ins for what a note already asks for, so that the checks get past it. */
function filledIn({ manifest }: Converted): Converted['manifest'] {
  const { aws, image } = manifest.spec;
  const some = [{ id: 'some' }];
  const spec = {
    ...manifest.spec,
    ...(isFields(aws) && { aws: { instanceProfile: 'some', subnets: some, securityGroups: some, ...aws } }),
    ...(isFields(image) &&
      isFields(image.ids) && { image: { ...image, ids: { amd64: 'some', ...image.ids } } }),
  };
  return { ...manifest, spec };
}

/** What `validate` would say against one manifest. A template is checked along with its pools. */
function refusals(subject: Converted, all: readonly Converted[]): Note[] {
  const { kind, metadata } = subject.manifest;
  const users = all.filter(
    ({ manifest }) =>
      kind === 'NodeTemplate' && valueAt(manifest.spec, ['templateRef', 'name']) === metadata.name,
  );
  const files = [subject, ...users].map((each, index) => ({
    path: `${index}.json`,
    bytes: Buffer.from(JSON.stringify(filledIn(each))),
  }));
  try {
    parseManifests(files, {
      hasTemplate: () => true,
      check: (manifests) => [...requirementProblems(manifests, undefined), ...awsProblems(manifests)],
    });
    return [];
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return error.problems
      .filter(({ file }) => file === '0.json')
      .map(({ cause, fix }) => ({
        object: subject.from,
        path: [],
        isTask: true,
        text: `in the new ${kind} ${metadata.name}, ${cause}; ${fix}`,
      }));
  }
}

/** What a terminal would act on, or a YAML parser would refuse or take for a line break. */
const unsafe = /[^\P{Cc}\n\t]|[\p{Zl}\p{Zp}\p{Bidi_Control}\uFEFF\uFFFE\uFFFF]/gu;

/** Text reads back as the same text, by kubectl's rules too. */
export function toYaml(manifest: object): string {
  const document = new Document(manifest, { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
  visit(document, {
    Seq(_, list) {
      list.flow = list.items.length <= 8 && list.items.every(isScalar);
    },
    Scalar(_, scalar) {
      const { value } = scalar;
      if (typeof value !== 'string') return;
      if (plainScalar(value) !== value || value.search(unsafe) >= 0 || /^\s|^<<$|[ \t]\n*$/.test(value))
        scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document
    .toString({ lineWidth: 0, blockQuote: 'literal', doubleQuotedAsJSON: true, flowCollectionPadding: false })
    .replace(unsafe, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

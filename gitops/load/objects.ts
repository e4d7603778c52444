// The fast parser, for files that programs write: cluster dumps and catalogs. It keeps no positions.
import jsYaml from 'js-yaml';
import { conflictIn, debrisIn } from './debris.js';
import { readInput, type InputFile } from './files.js';
import { limits, refuseAliases, refuseDepth, refuseSize } from './limits.js';
import { InputError, quote, refuse } from './problem.js';
import { decode, plainLines } from './text.js';
import { chartProblem, isChart, isKustomization, kustomizationProblems } from './unrendered.js';
import { eachObject, isFields, jsonStream, plainScalar, type Fields } from './values.js';

const tag = (name: string): string => `tag:yaml.org,2002:${name}`;
const scalar = (name: string, resolve: (text: string | null) => boolean): jsYaml.Type =>
  new jsYaml.Type(tag(name), {
    kind: 'scalar',
    resolve,
    construct: (text: string | null) => plainScalar(text ?? ''),
  });
const typed = (text: string | null): boolean => text === null || plainScalar(text) !== text;

const schema = jsYaml.FAILSAFE_SCHEMA.extend({
  implicit: [scalar('null', typed), scalar('merge', (text) => text === '<<')],
  explicit: [
    ...['bool', 'int', 'float'].map((name) => scalar(name, typed)),
    new jsYaml.Type(tag('binary'), {
      kind: 'scalar',
      construct: (text: string | null) => Buffer.from(text ?? '', 'base64').toString(),
    }),
    // Like kubectl, look through the tags of other tools.
    ...(['scalar', 'sequence', 'mapping'] as const).map((kind) => new jsYaml.Type('', { kind, multi: true })),
  ],
});

function parseJson(text: string): unknown[] | undefined {
  if (!/^\s*[{[]/.test(text)) return undefined;
  try {
    return [JSON.parse(text) as unknown];
  } catch {
    try {
      return jsonStream(text)?.map((part): unknown => JSON.parse(part.text));
    } catch {
      // It may still be YAML in flow style. If not, the YAML parser says where it breaks.
      return undefined;
    }
  }
}

function parseYaml(file: string, text: string): unknown[] {
  if (text.length > limits.yamlDumpBytes) {
    refuseSize(file, limits.yamlDumpBytes, 'use JSON, and check that the file is complete');
  }
  const conflict = conflictIn(file, text);
  if (conflict) throw new InputError([conflict]);
  const options = { schema, json: true, maxDepth: limits.depth + 2, maxTotalMergeKeys: limits.aliasValues };
  try {
    return jsYaml.loadAll(plainLines(text), null, options);
  } catch (error) {
    if (!(error instanceof jsYaml.YAMLException)) throw error;
    const place = { file, line: error.mark.line + 1, column: error.mark.column + 1 };
    if (error.reason.includes('maxDepth')) refuseDepth(place);
    if (error.reason.includes('maxTotalMergeKeys')) refuseAliases(place);
    // Only up to the fault, as further down such text may be a value.
    const head = plainLines(text).split('\n', place.line).join('\n');
    const debris = debrisIn(head, (offset) => {
      const above = head.slice(0, offset);
      return { file, line: above.split('\n').length, column: offset - above.lastIndexOf('\n') };
    });
    if (debris) throw new InputError([debris]);
    refuse(
      place,
      `not valid YAML or JSON: ${error.reason}`,
      'check that the file is complete and holds nothing but the objects',
    );
  }
}

/** Every document of a file. Aliases stay shared, but what walks the result does bounded work. */
export function parseValues(file: string, text: string): unknown[] {
  const documents = parseJson(text) ?? parseYaml(file, text);
  // Without aliases a text cannot hold more values than characters.
  let budget = text.length + limits.aliasValues;
  const walk = (value: unknown, depth: number): void => {
    if (--budget < 0) refuseAliases({ file });
    if (typeof value !== 'object' || value === null) return;
    if (depth > limits.depth) refuseDepth({ file });
    if (Array.isArray(value)) for (const item of value) walk(item, depth + 1);
    else for (const key in value) walk((value as Fields)[key], depth + 1);
  };
  for (const document of documents) walk(document, 0);
  return documents;
}

function objectsOf(file: string, text: string): Fields[] {
  const objects: Fields[] = [];
  parseValues(file, text).forEach((document, index) => {
    eachObject(document, (value) => {
      if (!isFields(value) || typeof value.kind !== 'string') {
        refuse(
          { file },
          `document ${index + 1} holds ${quote(value)}, which is not an object with a kind`,
          'give what kubectl get prints with -o json or -o yaml',
        );
      }
      objects.push(value);
    });
  });
  // An empty cluster prints an empty List. An empty file is what a failed export leaves.
  if (objects.length === 0 && !text.includes('items') && !text.includes('[')) {
    refuse({ file }, 'the file is empty', 'check the command that wrote it');
  }
  return objects;
}

/** The objects of a dump or a catalog, with Lists flattened. Each has a `kind`; nothing else is checked. */
export function parseObjects({ path, bytes }: InputFile): Fields[] {
  return objectsOf(path, decode(path, bytes));
}

/** As `parseObjects`, from a file, the YAML and JSON files of a folder, or `-` for standard input. */
export async function readObjects(path: string): Promise<Fields[]> {
  const { files } = await readInput(path, limits.jsonDumpBytes);
  if (files.length === 0) refuse({ file: path }, 'the folder has no YAML or JSON file', 'check the path');
  // Let go of the bytes before parsing: a dump can be hundreds of megabytes.
  const texts = files.splice(0).map((file) => [file.path, decode(file.path, file.bytes)] as const);
  const plain = texts.filter(([file]) => !isKustomization(file));
  const names = plain.map(([file]) => file);
  const kustomizations = texts.flatMap(([file, text]) =>
    isKustomization(file) ? [[file, parseValues(file, text)[0]] as const] : [],
  );
  const unrendered = [
    ...names.filter(isChart).map(chartProblem),
    ...kustomizationProblems(new Map(kustomizations), names),
  ];
  if (unrendered.length > 0) throw new InputError(unrendered);
  return plain.flatMap(([file, text]) => objectsOf(file, text));
}

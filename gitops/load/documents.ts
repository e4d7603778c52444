// The careful parser, for files that people write: it remembers where every field stands.
import { isAlias, isMap, isScalar, LineCounter, parseAllDocuments, type ParsedNode, type Scalar } from 'yaml';
import { tooDeepAt } from '../../crds/yaml-depth.js';
import { debrisIn } from './debris.js';
import { limits, refuseAliases, refuseDepth } from './limits.js';
import { InputError, quote, refuse, type Place, type Problem } from './problem.js';
import { plainLines } from './text.js';
import { isFields, jsonStream, plainScalar, type Fields, type Path } from './values.js';

export interface Document {
  value: unknown;
  /** The place of a field's name, or of the nearest field above it that exists. */
  placeOf(path: Path): Required<Place>;
  /** The text of an unquoted value, such as `1.30` or `no`. */
  spellingOf(path: Path): string | undefined;
  /** Where a field is given again with the same value, which kustomize refuses. */
  restated: { path: Path; place: Required<Place> }[];
  /** Fields given twice with different values. As in kubectl the last one counts. */
  repeats: { path: Path; first: Required<Place>; second: Required<Place> }[];
}

interface Origin {
  offset: number;
  spelling?: string;
}

const syntaxFixes: Record<string, string> = {
  TAB_AS_INDENT: 'indent with spaces',
  BAD_INDENT: 'line it up with its neighbours, and close any bracket above it',
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation of this line and the next, or quote a value that holds ": "',
  MULTILINE_IMPLICIT_KEY: 'check the indentation, and that each field name ends in ": "',
};

export function parseDocuments(file: string, source: string): Document[] {
  const text = plainLines(source);
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) lines.addNewLine(index + 1);

  const documents: Document[] = [];
  const problems: Problem[] = [];
  const budget = { aliasValues: limits.aliasValues };
  for (const part of jsonStream(text) ?? [{ offset: 0, text }]) {
    const placeAt = (offset: number): Required<Place> => {
      const { line, col } = lines.linePos(part.offset + offset);
      return { file, line, column: col };
    };
    const deepAt = tooDeepAt(part.text);
    if (deepAt !== undefined) refuseDepth(placeAt(deepAt));
    const options = { schema: 'failsafe', uniqueKeys: false, prettyErrors: false } as const;
    for (const { contents, errors } of parseAllDocuments(part.text, options)) {
      // Later syntax errors of a document are echoes of its first.
      const [error] = errors.toSorted((a, b) => a.pos[0] - b.pos[0]);
      if (error) {
        const debris = debrisIn(part.text, placeAt);
        if (debris) throw new InputError([debris]);
        problems.push({
          ...placeAt(error.pos[0]),
          cause: `not valid YAML or JSON: ${error.message}`,
          fix: syntaxFixes[error.code] ?? 'correct the syntax here or just above',
        });
      } else if (contents) {
        documents.push(toDocument(contents, placeAt, budget));
      }
    }
  }
  if (problems.length > 0) throw new InputError(problems);
  return documents;
}

function scalarValue({ source, type, tag }: Scalar.Parsed): unknown {
  if (tag === 'tag:yaml.org,2002:binary') return Buffer.from(source, 'base64').toString();
  const typed = tag === undefined ? type === 'PLAIN' : /^tag:yaml.org,2002:(int|float|bool|null)$/.test(tag);
  return typed ? plainScalar(source) : source;
}

function toDocument(
  root: ParsedNode,
  placeAt: (offset: number) => Required<Place>,
  budget: { aliasValues: number },
): Document {
  const origins = new Map<unknown, Map<PropertyKey, Origin>>();
  const anchors = new Map<string, ParsedNode>();
  const targets = new Map<ParsedNode, ParsedNode | undefined>();
  const repeats: Document['repeats'] = [];
  const restated: Document['restated'] = [];

  const originOf = (name: ParsedNode, value: ParsedNode | null): Origin => ({
    offset: name.range[0],
    spelling: isScalar(value) && value.type === 'PLAIN' ? value.source : undefined,
  });

  // An alias is expanded into a copy, so that no two objects share a value. `via` is the outermost one.
  function convert(node: ParsedNode | null, path: Path, via?: ParsedNode): unknown {
    if (node === null) return null;
    if (path.length > limits.depth) refuseDepth(placeAt((via ?? node).range[0]));
    if (via && --budget.aliasValues < 0) refuseAliases(placeAt(via.range[0]));
    if (isAlias(node)) {
      if (!via) targets.set(node, anchors.get(node.source));
      const target = targets.get(node);
      if (!target || target.range[1] > node.range[0]) {
        refuse(
          placeAt(node.range[0]),
          `the alias ${quote(`*${node.source}`)} has no complete anchor above it in this document`,
          'define the anchor first, or quote the value',
        );
      }
      return convert(target, path, via ?? node);
    }
    if (node.anchor && !via) anchors.set(node.anchor, node);
    if (isScalar(node)) return scalarValue(node);

    const own = new Map<PropertyKey, Origin>();
    if (!isMap(node)) {
      const items = node.items.map((item, index) => {
        own.set(index, originOf(item, item));
        return convert(item, [...path, index], via);
      });
      origins.set(items, own);
      return items;
    }

    const entries = new Map<string, unknown>();
    const written = new Map<string, { offset: number; value: unknown }>();
    for (const { key, value: child } of node.items) {
      const name = convert(key, [...path, ''], via);
      // Keys can be maps whose keys are maps, and the escapes of their JSON would double at each step.
      const field = typeof name === 'string' ? name : JSON.stringify(name).slice(0, 200);
      const value = convert(child, [...path, field], via);
      if (field === '<<' && isScalar(key) && key.type === 'PLAIN') {
        // As in kubectl, the first of several merged maps wins, and a merge overrides the fields above it.
        for (const merged of [value].flat().reverse()) {
          if (!isFields(merged)) refuse(placeAt(key.range[0]), '"<<" merges maps only', 'give it a map');
          for (const [name, origin] of origins.get(merged) ?? []) {
            entries.set(String(name), merged[String(name)]);
            own.set(name, origin);
          }
        }
        continue;
      }
      const first = written.get(field);
      if (first && !via && JSON.stringify(first.value) !== JSON.stringify(value)) {
        repeats.push({ path: [...path, field], first: placeAt(first.offset), second: placeAt(key.range[0]) });
      } else if (first && !via) restated.push({ path: [...path, field], place: placeAt(key.range[0]) });
      written.set(field, { offset: key.range[0], value });
      entries.set(field, value);
      own.set(field, originOf(key, child));
    }
    const fields: Fields = Object.fromEntries(entries);
    origins.set(fields, own);
    return fields;
  }

  const value = convert(root, []);
  function find(path: Path): Origin {
    let origin: Origin = { offset: root.range[0] };
    let parent = value;
    for (const step of path) {
      const next = origins.get(parent)?.get(step);
      if (!next) return { offset: origin.offset };
      origin = next;
      parent = (parent as Record<PropertyKey, unknown>)[step];
    }
    return origin;
  }
  return {
    value,
    repeats,
    restated,
    placeOf: (path) => placeAt(find(path).offset),
    spellingOf: (path) => find(path).spelling,
  };
}

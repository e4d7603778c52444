// Sets one field of an object in YAML or JSON text, and leaves every other character as it is.
import { isAlias, isCollection, isMap, isPair, isScalar, parseAllDocuments, visit } from 'yaml';
import type { Document, Pair, ParsedNode, YAMLMap } from 'yaml';
import { plainScalar } from './load/values.js';

type Entry = Pair<ParsedNode, ParsedNode | null>;

/** An object, by its kind and its name. */
export interface Subject {
  readonly kind: string;
  readonly name: string;
}

/** How new text is spelt where it goes. */
interface Style {
  readonly isJson: boolean;
  /** What begins a new line at the depth of the map's keys. Empty if they share a line. */
  readonly newLine: string;
}

/**
 * Nothing, if the field has no place of its own in the text. The result is a proposal: an edit through an alias changes
 * other objects too, so the caller must read it back.
 */
export function withField(
  text: string,
  subject: Subject,
  path: readonly string[],
  value: string,
): string | undefined {
  for (const document of parseAllDocuments(text, { schema: 'failsafe', uniqueKeys: false })) {
    let found: YAMLMap.Parsed | undefined;
    visit(document, {
      Map(_, map) {
        if (map.get('kind') === subject.kind && map.getIn(['metadata', 'name']) === subject.name)
          found = map as YAMLMap.Parsed;
      },
    });
    if (found) return set(text, document, found, path, value);
  }
  return undefined;
}

function set(
  text: string,
  document: Document,
  map: YAMLMap.Parsed,
  [key = '', ...rest]: readonly string[],
  value: string,
  isInJson = false,
): string | undefined {
  const splice = (from: number, to: number, inserted: string): string =>
    text.slice(0, from) + inserted + text.slice(to);
  const style = styleOf(text, map, isInJson);
  const entry = map.items.findLast((it) => isScalar(it.key) && it.key.value === key);
  if (!entry) {
    const last = map.items.at(-1);
    const added = spell([key, ...rest], value, style, map.flow === true);
    const inside = map.range[0] + 1;
    if (!last) return splice(inside, inside, ` ${added}${text[inside] === '}' ? ' ' : ''}`);
    const end = map.flow ? endOf(last) : endOfLine(text, endOf(last));
    return splice(end, end, (map.flow ? `,${style.newLine || ' '}` : style.newLine) + added);
  }
  const node = isAlias(entry.value) && rest.length > 0 ? entry.value.resolve(document) : entry.value;
  if (rest.length > 0 && isMap(node))
    return set(text, document, node as YAMLMap.Parsed, rest, value, style.isJson);
  if (!isScalar(node) || !node.range) return undefined;
  const [from, to] = node.range;
  const isQuoted = node.type === 'QUOTE_DOUBLE';
  const scalar =
    node.type === 'QUOTE_SINGLE'
      ? `'${value.replaceAll("'", "''")}'`
      : spellScalar(value, style.isJson || isQuoted);
  const written = rest.length > 0 ? `{ ${spell(rest, value, style, true)} }` : scalar;
  // An empty value has no room of its own, between the colon and any comment.
  return from < to
    ? splice(from, to, written)
    : splice(from, to, `${text[from - 1] === ':' ? ' ' : ''}${written}${text[from] === '#' ? ' ' : ''}`);
}

function styleOf(text: string, { items, flow }: YAMLMap.Parsed, isInJson: boolean): Style {
  const key = items.at(-1)?.key;
  if (!key) return { isJson: isInJson, newLine: '' };
  const before = text.slice(text.lastIndexOf('\n', key.range[0]) + 1, key.range[0]).replace('\uFEFF', '');
  const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
  return {
    isJson: flow === true && isScalar(key) && key.type === 'QUOTE_DOUBLE',
    newLine: flow && before.trim() !== '' ? '' : lineEnd + (flow ? before : ' '.repeat(before.length)),
  };
}

const spellScalar = (value: string, isQuoted: boolean): string =>
  !isQuoted && /^[a-z][-\w./]*$/i.test(value) && plainScalar(value) === value ? value : JSON.stringify(value);

/** `a: { b: value }`, or the same as a block. */
function spell([key = '', ...rest]: readonly string[], value: string, style: Style, isFlow: boolean): string {
  const name = spellScalar(key, style.isJson);
  if (rest.length === 0) return `${name}: ${spellScalar(value, style.isJson)}`;
  const deeper = { ...style, newLine: `${style.newLine}  ` };
  const inner = spell(rest, value, deeper, isFlow);
  return isFlow ? `${name}: { ${inner} }` : `${name}:${deeper.newLine}${inner}`;
}

/** Where its last value ends, without the comments that follow. */
function endOf(node: Entry | ParsedNode): number {
  if (isPair(node)) return endOf(node.value ?? node.key);
  const last = isCollection(node) && !node.flow ? node.items.at(-1) : undefined;
  return last ? endOf(last) : node.range[1];
}

/** A block scalar ends with its line break. */
function endOfLine(text: string, offset: number): number {
  const next = text.indexOf('\n', text[offset - 1] === '\n' ? offset - 1 : offset);
  return next < 0 ? text.length : next - Number(text[next - 1] === '\r');
}

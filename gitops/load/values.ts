// The values that YAML and JSON text stand for, by kubectl's rules. Both parsers share them.

export type Fields = Record<string, unknown>;
export type Path = readonly PropertyKey[];

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const words = new Map<string, boolean | null>([
  ...'y Y yes Yes YES on On ON true True TRUE'.split(' ').map((word) => [word, true] as const),
  ...'n N no No NO off Off OFF false False FALSE'.split(' ').map((word) => [word, false] as const),
  ...['', '~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
]);

/** An unquoted YAML scalar. kubectl follows neither YAML 1.1 nor 1.2: `no` is false, yet dates are text. */
export function plainScalar(text: string): string | number | boolean | null {
  const word = text.length <= 5 ? words.get(text) : undefined;
  if (word !== undefined) return word;
  if (!/^[-+.\d][-+.\w]*$/.test(text)) return text;
  const sign = text.startsWith('-') ? -1 : 1;
  const digits = text.replaceAll('_', '').replace(/^[-+]/, '');
  if (/^0[0-7]+$/.test(digits)) return sign * parseInt(digits, 8);
  if (!/^(0x[\da-f]+|0o[0-7]+|0b[01]+|(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?)$/i.test(digits)) return text;
  const number = sign * Number(digits);
  return Number.isFinite(number) ? number : text;
}

/** Splits JSON values that follow one another, as appending with `>>` gives. Undefined for other text. */
export function jsonStream(text: string): { offset: number; text: string }[] | undefined {
  const parts = [];
  let depth = 0;
  let offset = 0;
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at);
    if (character === '{' || character === '[') {
      if (depth++ === 0) offset = at;
    } else if (depth === 0) {
      if (character.trim() !== '') return undefined;
    } else if (character === '}' || character === ']') {
      if (--depth === 0) parts.push({ offset, text: text.slice(offset, at + 1) });
    } else if (character === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    }
  }
  return depth === 0 && parts.length > 1 ? parts : undefined;
}

/** Visits each object of a document: itself, or the items of a List or an array. Skips empty ones. */
export function eachObject(
  value: unknown,
  visit: (value: unknown, path: Path) => void,
  path: Path = [],
): void {
  if (Array.isArray(value)) {
    value.forEach((item, index) => eachObject(item, visit, [...path, index]));
  } else if (isList(value)) {
    const kind = /^(\w*)List$/.exec(value.kind)?.[1] ?? '';
    for (const item of value.items ?? []) {
      // The API server leaves both out of the items of a typed list.
      if (kind === '' || !isFields(item)) continue;
      item.kind ??= kind;
      item.apiVersion ??= value.apiVersion;
    }
    eachObject(value.items, visit, [...path, 'items']);
  } else if (value !== null && value !== undefined) {
    visit(value, path);
  }
}

function isList(value: unknown): value is Fields & { kind: string; items: unknown[] | null } {
  if (!isFields(value) || typeof value.kind !== 'string') return false;
  // As for kubectl, it is the items that make a list.
  return Array.isArray(value.items) || (value.items === null && value.kind.endsWith('List'));
}

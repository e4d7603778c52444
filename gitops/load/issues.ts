// A schema's complaints, in the words of someone who writes YAML.
import { z } from 'zod';
import { quote } from './problem.js';
import { nearest } from './suggest.js';
import type { Path } from './values.js';

export interface Finding {
  path: Path;
  cause: string;
  fix: string;
}

export function pathText(path: Path): string {
  const step = (key: PropertyKey): string =>
    typeof key === 'string' && /^\w+$/.test(key) ? `.${key}` : `[${quote(key)}]`;
  return path.map(step).join('').replace(/^\./, '');
}

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((parent, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key], value);
}

function unwrap(schema: z.core.$ZodType | undefined): z.core.$ZodType | undefined {
  const def = schema?._zod.def as { innerType?: z.core.$ZodType; in?: z.core.$ZodType } | undefined;
  const inner = def?.innerType ?? def?.in;
  return inner ? unwrap(inner) : schema;
}

function fieldsOf(wrapped: z.core.$ZodType | undefined): Record<string, z.core.$ZodType> {
  const schema = unwrap(wrapped);
  if (schema instanceof z.ZodArray) return fieldsOf(schema.element);
  return schema instanceof z.ZodObject ? schema.shape : {};
}

/** The paths of all fields called `name`, for one that is indented wrongly. */
function homesOf(name: string, schema: z.core.$ZodType, path: string[] = []): string[][] {
  return Object.entries(fieldsOf(schema)).flatMap(([key, child]) =>
    key === name ? [path] : homesOf(name, child, [...path, key]),
  );
}

const typeNames: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map of fields',
  record: 'a map',
};

function typeFix(expected: string, value: unknown): string {
  if (expected === 'string' && typeof value !== 'object') return 'put it in quotes';
  if (expected === 'array') return 'start each item with "- ", or put the items in brackets';
  if (expected === 'object' || expected === 'record') return 'write its fields as "name: value", indented';
  return typeof value === 'string' && /^(\d+|true|false)$/.test(value) ? 'remove the quotes' : 'correct it';
}

/** `spellingOf` gives a value as the user typed it, which for `1.30` or `no` is not what was read. */
export function explainIssues(
  issues: readonly z.core.$ZodIssue[],
  schema: z.ZodType,
  object: unknown,
  spellingOf: (path: Path) => string | undefined,
): Finding[] {
  const findings: Finding[] = [];
  const misspelt = new Set<string>();
  for (const issue of issues) {
    if (issue.code !== 'unrecognized_keys') continue;
    const names = issue.path.filter((key) => typeof key === 'string');
    const known = Object.keys(names.reduce((fields, key) => fieldsOf(fields[key]), fieldsOf(schema)));
    for (const key of issue.keys) {
      const meant = nearest(key, known);
      const homes = homesOf(key, schema).map((home) => pathText(home) || 'the top level');
      if (meant) misspelt.add(pathText([...issue.path, meant]));
      findings.push({
        path: [...issue.path, key],
        cause: `unknown field ${pathText([...issue.path, key])}`,
        fix: meant
          ? `did you mean "${meant}"?`
          : homes.length > 0
            ? `check its indentation, as it belongs under ${homes.join(' or ')}`
            : `remove it, or use one of ${known.join(', ')}`,
      });
    }
  }

  const reported = new Set(misspelt);
  for (const issue of issues) {
    const { path } = issue;
    const field = pathText(path);
    if (issue.code === 'unrecognized_keys' || (issue.code !== 'custom' && reported.has(field))) continue;
    reported.add(field);
    const value = valueAt(object, path);
    const shown = (typeof value === 'string' ? undefined : spellingOf(path)) ?? quote(value);
    const add = (cause: string, fix: string): number => findings.push({ path, cause, fix });
    if (value === null) {
      add(`${field} is empty`, 'give it a value or remove it');
    } else if (value === undefined && issue.code !== 'custom') {
      add(`${field} is missing`, 'add it');
    } else if (issue.code === 'invalid_type' && issue.message.startsWith('Invalid input')) {
      const expected = typeNames[issue.expected] ?? issue.expected;
      add(`${field} must be ${expected}, not ${shown}`, typeFix(issue.expected, value));
    } else if (issue.code === 'invalid_value') {
      const allowed = issue.values.map(String);
      const meant = nearest(shown.replaceAll('"', ''), allowed);
      add(`${field} cannot be ${shown}`, meant ? `did you mean "${meant}"?` : `use ${allowed.join(' or ')}`);
    } else {
      // A schema's own message may end in its own next step, after a semicolon.
      const { message } = issue.code === 'invalid_key' ? (issue.issues[0] ?? issue) : issue;
      const [cause = message, ...fix] = message.split('; ');
      const secret = path.at(-1) === 'url' || path.at(-1) === 'userData';
      const plain =
        issue.code === 'invalid_key' || typeof value === 'object' || value === undefined || secret;
      const subject = plain || message.includes(shown) ? field : `${field} is ${shown}`;
      if (fix.length === 0 && cause.startsWith('expected '))
        add(subject === field ? `${field} is not valid` : subject, cause);
      else add(`${subject}: ${cause}`, fix.join('; ') || 'correct it');
    }
  }
  return findings;
}

import type { Place, Problem } from './problem.js';

const conflict = ['a merge conflict is left in the file', 'resolve it'] as const;

/** Inside brackets or quotes, YAML takes conflict markers for a value, so a file that parses is searched too. */
export function conflictIn(file: string, text: string): Problem | undefined {
  // Indented markers can be the text of a YAML block, which JSON does not have.
  const isJson = /^\s*[[{]/.test(text);
  const match = (isJson ? /^[ \t]*(<{7}|={7}|>{7})(?=\s|$)/m : /^(<{7}|={7}|>{7})(?=\s|$)/m).exec(text);
  if (!match) return undefined;
  const [cause, fix] = conflict;
  return { file, line: text.slice(0, match.index).split(/\r*\n|\r/).length, column: 1, cause, fix };
}

/** What merging and pasting leave behind. The parser's own words for these point elsewhere. */
export function debrisIn(text: string, placeAt: (offset: number) => Place): Problem | undefined {
  const kinds = [
    [/^<{7} /m, ...conflict],
    [/^```/m, 'a Markdown fence is left in the file', 'remove the lines that start with ```'],
    [/\u00a0(?<=[\n :-]\u00a0)/, 'this is a no-break space', 'replace each with an ordinary space'],
    [/^ {0,80}\/\/ /m, 'JSON cannot hold a comment', 'remove this line'],
  ] as const;
  for (const [pattern, cause, fix] of kinds) {
    const match = pattern.exec(text);
    if (match) return { ...placeAt(match.index), cause, fix };
  }
  return undefined;
}

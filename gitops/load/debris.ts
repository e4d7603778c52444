import type { Place, Problem } from './problem.js';

/** What merging and pasting leave behind. The parser's own words for these point elsewhere. */
export function debrisIn(text: string, placeAt: (offset: number) => Place): Problem | undefined {
  const kinds = [
    [/^<{7} /m, 'a merge conflict is left in the file', 'resolve it'],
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

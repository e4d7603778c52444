// Manifests and user data are checked here before `yaml` parses them. That library recurses, and V8 ends the whole
// process if it has to compile a regular expression with the stack used up, so no `catch` could stand in for this.
import { Lexer, Parser } from 'yaml';

export const mostYamlLevels = 100;

/** The offset at which the text is nested deeper than the limit, if it is. */
export function tooDeepAt(text: string): number | undefined {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    // The stack also holds the document, the outermost collection, and the scalar that is being read.
    if (parser.stack.length > mostYamlLevels + 3) return parser.offset - 1;
  }
  return undefined;
}

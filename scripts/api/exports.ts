// What each entry exports, as a user's compiler sees it.
import ts from 'typescript';
import { entries } from '../entries.js';
import { emitDeclarations, programOf } from './declarations.js';

export interface Declared {
  readonly name: string;
  readonly doc: string;
  /** TypeScript, with the doc comments of members. */
  readonly commented: string;
  /** The same with no comments, so that it changes only when the API does. */
  readonly bare: string;
}

export interface Api {
  readonly entries: readonly { readonly name: string; readonly exports: readonly Declared[] }[];
  /** Types that public signatures name and no entry exports. A change to one is a change to the API. */
  readonly unexported: readonly Declared[];
}

/** `files` has each entry's declaration file by its name, and `texts` every declaration file by its path. */
export function readApi(
  files: Readonly<Record<string, string>> = entries,
  texts: ReadonlyMap<string, string> = emitDeclarations(Object.values(files)),
): Api {
  const program = programOf(texts);
  const checker = program.getTypeChecker();
  const resolve = (symbol: ts.Symbol): ts.Symbol =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const declare = (name: string, symbol: ts.Symbol): Declared => ({
    name,
    doc: ts.displayPartsToString(symbol.getDocumentationComment(checker)),
    commented: print(name, symbol, { removeComments: false }),
    bare: print(name, symbol, { removeComments: true }),
  });

  const modules = Object.entries(files).map(([name, file]) => ({
    name,
    symbols: checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!)
      .sort(byName),
  }));
  const exported = new Set(modules.flatMap(({ symbols }) => symbols.map(resolve)));
  const hiddenIn = (symbol: ts.Symbol): ts.Symbol[] => {
    const named = statementsOf(symbol).flatMap(typeNamesIn);
    const symbols = named.flatMap((name) => checker.getSymbolAtLocation(name) ?? []).map(resolve);
    return [...new Set(symbols)].filter((each) => !exported.has(each) && statementsOf(each).length > 0);
  };
  // A set's iteration takes in what is added meanwhile.
  const hidden = new Set([...exported].flatMap(hiddenIn));
  for (const symbol of hidden) for (const each of hiddenIn(symbol)) hidden.add(each);

  return {
    entries: modules.map(({ name: entry, symbols }) => ({
      name: entry,
      exports: symbols.map((alias) => declare(alias.name, resolve(alias))),
    })),
    unexported: [...hidden].sort(byName).map((symbol) => declare(symbol.name, symbol)),
  };
}

const byName = (a: ts.Symbol, b: ts.Symbol): number => a.name.localeCompare(b.name, 'en');

/** None for a type parameter, a parameter or a name from another package. */
function statementsOf({ declarations = [] }: ts.Symbol): ts.Node[] {
  return declarations
    .map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
    .filter((node) => node.parent && ts.isSourceFile(node.parent));
}

function typeNamesIn(node: ts.Node): ts.Node[] {
  const names: ts.Node[] = [];
  if (ts.isTypeReferenceNode(node)) names.push(node.typeName);
  else if (ts.isExpressionWithTypeArguments(node)) names.push(node.expression);
  else if (ts.isTypeQueryNode(node)) names.push(node.exprName);
  else if (ts.isImportTypeNode(node) && node.qualifier) names.push(node.qualifier);
  node.forEachChild((child) => void names.push(...typeNamesIn(child)));
  return names;
}

function print(name: string, symbol: ts.Symbol, options: ts.PrinterOptions): string {
  const printer = ts.createPrinter(options);
  const statements = statementsOf(symbol).map((node) =>
    printer
      .printNode(ts.EmitHint.Unspecified, node, node.getSourceFile())
      .replace(/^(\/\*\*[^]*?\*\/\s*)*(export )?(declare )?/, '')
      .replace(/^ *(#private|private (?!constructor).*);\n/gm, '')
      .replace(/import\("\.[^"]*"\)\./g, '')
      // A schema's type runs to pages. The report lists its fields instead.
      .replace(/^(const \w+: [\w.]+)<[^]*\bz\.Zod\w+<[^]*>;$/, '$1</* its fields */>;')
      .replace(symbol.name, name),
  );
  if (statements.length === 0)
    throw new Error(`${name} is exported from another package; wrap it or drop it`);
  return statements.join('\n');
}

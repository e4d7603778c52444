// The declaration files that the package ships, made in memory, so that a stale dist/ cannot mislead.
import path from 'node:path';
import ts from 'typescript';
import { reachedDeclarations, root } from '../entries.js';

/** The text of these files of dist/, and of those that they import, by path. */
export function emitDeclarations(files: readonly string[]): Map<string, string> {
  const { config } = ts.readConfigFile(path.join(root, 'tsconfig.json'), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, root);
  const sourceOf = (file: string): string =>
    path.join(root, path.relative(options.outDir!, file)).replace(/\.d\.ts$/, '.ts');
  const program = ts.createProgram(files.map(sourceOf), { ...options, noCheck: true });
  return reachedDeclarations(files, (file: string) => {
    const source = program.getSourceFile(sourceOf(file));
    let text: string | undefined;
    if (source) program.emit(source, (_name, emitted) => (text = emitted), undefined, true);
    if (text === undefined)
      throw new Error(`${sourceOf(file)} gives no declarations; run npx tsc to see why`);
    return text;
  });
}

/** A program of these files alone. A name from another package resolves to nothing in it. */
export function programOf(texts: ReadonlyMap<string, string>): ts.Program {
  const options = { noLib: true, types: [], module: ts.ModuleKind.Preserve };
  return ts.createProgram([...texts.keys()], options, {
    ...ts.createCompilerHost(options, true),
    directoryExists: undefined,
    fileExists: (file) => texts.has(file),
    getSourceFile: (file, version) =>
      texts.has(file) ? ts.createSourceFile(file, texts.get(file)!, version, true) : undefined,
  });
}

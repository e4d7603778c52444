import { resolve } from 'node:path';
import ts from 'typescript';

/** What the real compiler says of these files, with the SDK's source in the package's place. */
export function problemsIn(files: string[]) {
  const paths = {
    'poolwright/sdk': [resolve('operator/sdk/index.ts')],
    'poolwright/testing': [resolve('operator/testing/index.ts')],
  };
  const options = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.es2023.d.ts'],
    types: ['node', 'mocha'],
    paths,
  };
  const host = ts.createCompilerHost(options);
  const program = ts.createProgram(files, options, host);
  const sources = files.map((file) => program.getSourceFile(file));
  return ts.formatDiagnostics(
    sources.flatMap((it) => [...program.getSyntacticDiagnostics(it), ...program.getSemanticDiagnostics(it)]),
    host,
  );
}

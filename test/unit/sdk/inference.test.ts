import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

describe("the SDK's built types", () => {
  it('infer what inference.ts pins, and refuse what it marks', () => {
    const options = {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      module: ts.ModuleKind.NodeNext,
      lib: ['lib.es2023.d.ts'],
      types: ['node'],
    };
    const file = fileURLToPath(new URL('inference.ts', import.meta.url));
    const host = ts.createCompilerHost(options);
    const program = ts.createProgram([file], options, host);
    const source = program.getSourceFile(file);
    const problems = [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)];
    assert.equal(ts.formatDiagnostics(problems, host), '');
  });
});

import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import ts from 'typescript';

describe("the SDK's types", () => {
  it('infer what inference.ts pins, and refuse what it marks', () => {
    const options = {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      module: ts.ModuleKind.NodeNext,
      lib: ['lib.es2023.d.ts'],
      types: ['node'],
      paths: { 'poolwright/sdk': [resolve('operator/sdk/index.ts')] },
    };
    const file = resolve('test/integration/sdk/inference.ts');
    const host = ts.createCompilerHost(options);
    const program = ts.createProgram([file], options, host);
    const source = program.getSourceFile(file);
    const problems = [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)];
    assert.equal(ts.formatDiagnostics(problems, host), '');
  });
});

// `poolwright types`, and the examples, through the real compiler.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import ts from 'typescript';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';
import { problemsIn } from '../../support/compile.js';

const crd = (group: string) => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: widgets.${group} }
spec:
  group: ${group}
  scope: Cluster
  names: { kind: Widget, plural: widgets }
  versions:
    - { name: v1beta1, served: true, storage: false, schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } } }
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: "Ends */ early\\nand goes on"
          properties:
            spec:
              type: object
              required: [port, mode]
              properties:
                port: { x-kubernetes-int-or-string: true }
                mode: { type: string, enum: ['a"b', c], default: c }
                x-y: { type: array, items: { type: integer, nullable: true } }
                by: { type: object, additionalProperties: { type: boolean } }
`;

describe('types for the SDK', () => {
  const folder = useFolders();

  it('are made from CRDs, and compile to what the schemas say', async () => {
    const [ours, theirs] = await Promise.all([
      callCli(['types', 'deploy/crds']),
      callCli(['types', folder({ 'a.yaml': `${crd('a.example')}---\n${crd('b.example')}` })]),
    ]);
    const files = {
      'package.json': '{ "type": "module" }',
      'ours.ts': ours.stdout,
      'theirs.ts': theirs.stdout,
      'use.ts': `import type { Client } from 'poolwright/sdk';
        import { NodePool } from './ours.js';
        import { WidgetAExample, WidgetBExampleV1beta1 } from './theirs.js';
        declare const client: Client;
        const metadata = { name: 'a' };
        export const weight: number | undefined = (await client.get(NodePool, 'a'))?.spec.weight;
        await client.create(WidgetAExample, { metadata, spec: { port: 'http', mode: 'a"b', 'x-y': [1, null], by: { a: true } } });
        await client.create(WidgetAExample, { metadata, spec: { port: 80 } });
        await client.create(WidgetBExampleV1beta1, { metadata, spec: { any: 1 } });
        // @ts-expect-error
        await client.create(WidgetAExample, { metadata, spec: { mode: 'c' } });
        // @ts-expect-error
        await client.create(WidgetAExample, { metadata, spec: { port: 1, mode: 'd' } });`,
    };
    const dir = folder(files);
    assert.equal(problemsIn(['ours.ts', 'theirs.ts', 'use.ts'].map((name) => join(dir, name))), '');
    assert.match(
      theirs.stdout,
      /group: "a.example",\s+version: "v1",\s+kind: "Widget",\s+plural: "widgets",\s+namespaced: false/,
    );
  });

  it('are refused for what is no CRD, by file and line', async () => {
    const cwd = folder({
      'a.yaml': crd('a.example').replace('Cluster', 'Global'),
      'b.yaml': 'apiVersion: v1\nkind: Pod',
    });
    assert.match(
      (await callCli(['types', 'a.yaml'], { cwd })).stderr,
      /a\.yaml:6:3: spec\.scope is not as in a CRD/,
    );
    assert.match(
      (await callCli(['types', 'b.yaml'], { cwd })).stderr,
      /holds no CustomResourceDefinition, only v1 Pod/,
    );
  });

  it('carry the CronJob operator with no cast, in under 300 lines', () => {
    const files = readdirSync('examples/cronjob').map((name) => resolve('examples/cronjob', name));
    assert.equal(problemsIn(files), '');
    const text = files
      .filter((it) => !it.endsWith('.test.ts'))
      .map((it) => readFileSync(it, 'utf8'))
      .join('');
    const casts = [];
    const visit = (node) => {
      if (
        ts.isAssertionExpression(node) ||
        ts.isNonNullExpression(node) ||
        node.kind === ts.SyntaxKind.AnyKeyword
      )
        casts.push(node.getText());
      node.forEachChild(visit);
    };
    visit(ts.createSourceFile('all.ts', text, ts.ScriptTarget.Latest, true));
    assert.deepEqual([casts, text.split('\n').length < 300], [[], true]);
  });
});

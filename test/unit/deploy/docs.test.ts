import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { createProgram } from '../../../operator/cli/program.js';

for (const page of [
  'install',
  'argocd-flux',
  'runbook',
  'observe',
  'sandbox',
  'traces',
  'promotion',
  'money',
].map((name) => `docs/${name}.md`)) {
  describe(page, () => {
    const text = readFileSync(page, 'utf8');

    it('names only commands, flags and files that exist', () => {
      const lines = [...text.matchAll(/```sh\n([^]*?)```/g)].flatMap(([, block]) => block.split('\n'));
      const uses = lines.filter((line) => line.startsWith('poolwright '));
      assert.ok(uses.length > 0);
      for (const use of uses) {
        let [command, words] = [createProgram(), use.replace(/ \|.*/, '').split(' ').slice(1)];
        while (command.commands.length > 0) {
          command = command.commands.find((it) => it.name() === words[0])!;
          assert.ok(command, use);
          words = words.slice(1);
        }
        assert.deepEqual(command.parseOptions(words).unknown, [], use);
      }
      for (const [path] of text.matchAll(/(?<=[ `])(deploy|examples)\/[\w./-]*\w/g))
        assert.ok(existsSync(path), path);
    });
  });
}

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { readObjects } from '../../../gitops/load/index.js';
import { resources } from '../../../crds/index.js';
import { generatedFiles } from '../../../scripts/generate.js';

describe('generated files', () => {
  it('are up to date with the schemas', async () => {
    const files = await generatedFiles();
    for (const [path, text] of Object.entries(files))
      assert.ok(readFileSync(path, 'utf8') === text, `${path} is stale; run npm run generate`);
    for (const name of readdirSync('deploy/crds'))
      assert.ok(`deploy/crds/${name}` in files, `${name} is left over; run npm run generate`);
  });

  it('hold each CRD exactly, when read by the rules of kubectl', async () => {
    for (const resource of resources)
      assert.deepEqual(await readObjects(`deploy/crds/${resource.plural}.yaml`), [resource.crd()]);
  });

  it('give each field its type, its default and whether it replaces nodes', async () => {
    const page = (await generatedFiles())['docs/fields.md']!.replace(/ +/g, ' ');
    for (const row of [
      '| `disks[].size` | quantity | `20Gi` | yes |',
      '| `tags` | map of string | | no |',
      '| `rollout.soak` | duration | `5m` | no |',
      '| `templateRef.name` | string | required | if the content differs |',
    ])
      assert.ok(page.includes(row), row);
  });
});

import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseManifests } from '../../gitops/load/index.js';

describe('the README', () => {
  const text = readFileSync('README.md', 'utf8');
  const pages = readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`);

  it('shows a pool that loads', () => {
    const [, yaml] = /```yaml\n([^]*?)```/.exec(text);
    const { pools, templates } = parseManifests([{ path: 'pool.yaml', bytes: Buffer.from(yaml) }]);
    assert.deepEqual([pools.length, templates.length], [1, 1]);
  });

  it('links to every page, and no page links to a file that is missing', () => {
    assert.deepEqual(
      pages.filter((page) => !text.includes(`(${page})`)),
      [],
    );
    const targetsOf = (page) =>
      [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, target]) =>
        join(dirname(page), target),
      );
    assert.deepEqual(
      ['README.md', ...pages].flatMap(targetsOf).filter((target) => !existsSync(target)),
      [],
    );
  });
});

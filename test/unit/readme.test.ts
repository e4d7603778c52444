import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseManifests } from '../../gitops/load/index.js';

const read = (page) => readFileSync(page, 'utf8');
const prose = (page) => read(page).replace(/^[ >]*```[^]*?^[ >]*```/gm, '');
const pagesIn = (folder) =>
  readdirSync(folder).flatMap((name) => (name.endsWith('.md') ? join(folder, name) : []));

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe('the README and the docs', () => {
  const pages = [...pagesIn('.'), ...pagesIn('docs')];

  for (const page of ['README.md', 'docs/concepts.md', 'docs/cost.md'])
    it(`show a pool and a template that load, in ${page}`, () => {
      const yaml = [...read(page).matchAll(/```yaml\n([^]*?)```/g)].map(([, block]) => block).join('---\n');
      const { pools, templates } = parseManifests([{ path: 'pool.yaml', bytes: Buffer.from(yaml) }]);
      assert.deepEqual([pools.length, templates.length], [1, 1]);
    });

  it('have a link in the README to every page', () => {
    assert.deepEqual(
      pages.filter((page) => !read('README.md').includes(`(${page})`)),
      ['README.md'],
    );
  });

  it('link only to files and headings that exist', () => {
    const links = pages.flatMap((page) =>
      [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
        page,
        file: path ? join(dirname(page), path) : page,
        anchor,
      })),
    );
    assert.ok(links.some(({ anchor }) => anchor));
    assert.deepEqual(
      links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor))),
      [],
    );
  });
});

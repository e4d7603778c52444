import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseManifests } from '../../gitops/load/index.js';
import { callCli } from '../support/call-cli.js';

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

  for (const page of ['docs/promotion.md', 'docs/upgrades.md'])
    it(`show pools and templates that are valid together, in ${page}`, async () => {
      const input = [...read(page).matchAll(/```yaml\n([^]*?)```/g)].map(([, block]) => block).join('---\n');
      assert.match((await callCli(['validate', '-'], { input })).stdout, /^Valid/);
    });

  it('show a Renovate rule that finds the release of each family, and no other version', () => {
    const { customManagers } = JSON.parse(read('examples/pools-repo/renovate.json'));
    const found = (text) =>
      customManagers.flatMap(({ matchStrings: [pattern], depNameTemplate }) =>
        [...text.matchAll(new RegExp(pattern, 'g'))].map(
          ({ groups }) => `${depNameTemplate} ${groups.currentValue}`,
        ),
      );
    assert.deepEqual(found(read('docs/upgrades.md')), ['awslabs/amazon-eks-ami v20260801']);
    assert.deepEqual(found('image:\n  version: "v1.50.0"\n  kubernetesVersion: "1.34"'), [
      'bottlerocket-os/bottlerocket 1.50.0',
    ]);
    assert.match('pools/template.yaml', new RegExp(customManagers[0].managerFilePatterns[0].slice(1, -1)));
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

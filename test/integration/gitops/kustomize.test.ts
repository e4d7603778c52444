// `spec.kustomize`, with real git and the real kustomize.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Renderer } from '../../../gitops/kustomize/index.js';
import { ownKinds } from '../../../gitops/load/own-kinds.js';
import { readOverlay } from '../../../operator/cli/read/overlay.js';
import { damages, poolYaml, templateYaml } from '../../support/damage.js';
import { usePrograms } from '../../support/git-programs.js';
import { listen } from '../../support/git-servers.js';
import { createCachedRepo } from './cache.js';

const { signal } = new AbortController();
const weight = (value) => `- { op: replace, path: /spec/weight, value: ${value} }`;
const builtIn = (more) =>
  `{ apiVersion: builtin, kind: PatchTransformer, metadata: { name: a }, target: { kind: NodePool }, ${more} }`;

describe('an overlay in a commit', () => {
  usePrograms('kustomize');
  let repo, cacheDir, git, remote, remove;
  const gather = (files) => git.readOverlay(remote, repo.commit(files), 'prod', signal);
  const render = async (files, timeout = 60_000) =>
    new Renderer(cacheDir, ownKinds).render(await gather(files), { timeout, signal });
  const overlay = (text) => ({ 'prod/kustomization.yaml': `resources: [../base]\n${text}` });
  const objectsOf = ({ templates, pools, objects = [...templates, ...pools] }) =>
    objects.map(({ object }) => object);

  beforeEach(() => {
    ({ repo, cacheDir, git, remote, remove } = createCachedRepo());
    repo.allowFilters();
    repo.commit({
      'base/kustomization.yaml': 'resources: [template.yaml, general.yaml]',
      'base/template.yaml': templateYaml('default'),
      'base/general.yaml': poolYaml('general'),
      'apps/web.yaml': 'web',
      ...overlay(''),
    });
  });
  afterEach(() => {
    assert.deepEqual(
      readdirSync(cacheDir).filter((name) => !name.endsWith('.git')),
      [],
    );
    remove();
  });

  it('gives the objects of plan -k, from the files that it names and no others', async () => {
    const files = {
      'prod/kustomization.yaml': [
        'resources: [../linked, more/batch.yaml]',
        'components: [../.parts/big]',
        'commonAnnotations: { path: "https://example.com/owners" }',
        'patches: [{ path: weight.yaml, target: { name: general } }]',
        'patchesStrategicMerge: ["{ apiVersion: poolwright.dev/v1, kind: NodePool, metadata: { name: batch }, spec: { minNodes: 2 } }"]',
        'configMapGenerator: [{ name: settings, files: [userData=boot.sh], envs: [a.env] }]',
        'replacements: [{ path: replace.yaml }]',
        'transformers: [plugins/labels.yaml]',
        'configurations: [names.yaml]',
      ].join('\n'),
      linked: { link: 'apps/../base' },
      'prod/more/batch.yaml': Buffer.from(`\uFEFF${poolYaml('batch').replaceAll('\n', '\r\n')}`),
      'prod/weight.yaml': weight(7),
      'prod/boot.sh': 'bootSeconds: 1',
      'prod/a.env': 'A=1',
      'prod/names.yaml': 'nameReference: []',
      'prod/replace.yaml': `source: { kind: ConfigMap, fieldPath: data.userData }
targets: [{ select: { kind: NodeTemplate }, fieldPaths: [spec.userData], options: { create: true } }]`,
      'prod/plugins/labels.yaml': builtIn('path: labels.json'),
      'prod/labels.json': '[{ "op": "add", "path": "/spec/labels", "value": { "a": "b" } }]',
      'prod/unused.yaml': poolYaml('unused'),
      '.parts/big/kustomization.yml': `kind: Component
patches: [{ target: { kind: NodeTemplate }, patch: "- { op: replace, path: /spec/disks/0/size, value: 90Gi }" }]`,
    };
    const objects = objectsOf(await render(files));
    assert.deepEqual(objects, objectsOf(await readOverlay(join(repo.dir, 'prod'), {})));
    const [template, batch, general] = objects.map(({ spec }) => spec);
    assert.deepEqual(
      [template.disks[0].size, template.userData, batch.minNodes, general.weight, general.labels],
      ['90Gi', 'bootSeconds: 1', 2, 7, { a: 'b' }],
    );
    assert.deepEqual(
      [...(await gather({})).files.keys()].filter((it) => /unused|web/.test(it)),
      [],
    );
  });

  it('takes what kustomize takes: a loosely indented text, a colon in a name, and a list of transformers', async () => {
    const files = {
      'prod/kustomization.yaml': `resources: [../base, "system:other.yaml"]
transformers: [list.yaml]
patches:
- target: { kind: NodePool }
  patch: '[
    {"op": "replace", "path": "/spec/weight", "value": 3}
  ]'`,
      'prod/system:other.yaml':
        "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\ndata:\n  a: '[\n  ]'\n",
      'prod/list.yaml': `{ apiVersion: v1, kind: List, items: [${builtIn('path: more.yaml')}] }`,
      'prod/more.yaml': '- { op: add, path: /spec/minNodes, value: 2 }',
    };
    const { weight, minNodes } = (await render(files)).objects[1].object.spec;
    assert.deepEqual([weight, minNodes], [3, 2]);
  });

  it('asks no server for anything, however the address is written', async () => {
    let requests = 0;
    const server = createServer((_, response) => (requests++, response.end(poolYaml('remote'))));
    const url = `http://bot:s3cret@127.0.0.1:${await listen(server)}/a.yaml`;
    try {
      for (const text of [
        `bases: ["${url}"]`,
        `Components: ["${url.replace('http', 'HTTP')}"]`,
        `crdſ: ["${url}"]`,
        `bases: ["git::${url}"]`,
        `openapi: { path: "${url}" }`,
        `patches: [{ <<: { Path: "${url}" } }]`,
        `patchesStrategicMerge: ["${url}?a: b"]`,
        `secretGenerator: [{ name: a, files: ["a=${url}"] }]`,
        `transformers: ['${builtIn(`path: "${url}"`)}']`,
        `bases: ["file://${repo.dir}//base"]`,
      ])
        await assert.rejects(render(overlay(text)), ({ message }) => {
          assert.match(message, /^prod\/kustomization\.yaml:2:\d+: .* is remote/, text);
          return !message.includes('s3cret');
        });
      const files = { ...overlay('transformers: [t.yaml]'), 'prod/t.yaml': builtIn(`path: "${url}"`) };
      await assert.rejects(render(files), { message: /^prod\/t\.yaml:1:\d+: .* is remote/ });
      assert.equal(requests, 0);
    } finally {
      server.close();
    }
  });

  it('runs no plugin, and leaves the repository by no path or link', async () => {
    const plugin = '{ apiVersion: example.com/v1, kind: Run, metadata: { name: a } }';
    for (const [text, files, message] of [
      ['helmCharts: [{ name: a }]', {}, /2:1: this would run Helm/],
      [
        `generators: ['${builtIn('').replace('PatchTransformer', 'HelmChartInflationGenerator')}']`,
        {},
        /no other program/,
      ],
      ['generators: [run.yaml]', { 'prod/run.yaml': plugin }, /^prod\/run\.yaml:1:1: .*no other program/],
      ['transformers: [../base]', {}, /"..\/base" is a folder; name its files/],
      ['bases: [../..]', {}, /leads out of the repository/],
      [`bases: ["${repo.dir}/base"]`, {}, /leads out of the repository/],
      ['bases: [out]', { 'prod/out': { link: `${repo.dir}/base` } }, /"out" leads out of the repository/],
      ['bases: [out]', { 'prod/out': { link: '../../base' } }, /"out" leads out of the repository/],
      ['bases: [gone.yaml]', {}, /2:9: "gone.yaml" is not in the commit/],
      ['bases: [../apps]', {}, /folder with no kustomization/],
      ['bases: [.]', {}, /^prod\/kustomization\.yaml: kustomize failed: .*cycle/],
    ])
      await assert.rejects(render({ ...overlay(text), ...files }), { name: 'InputError', message });
  });

  it('names the file of a mistake', async () => {
    for (const [files, message] of [
      [overlay('patches: ['), /^prod\/kustomization\.yaml:2:\d+: not valid YAML/],
      [overlay('namPrefix: a'), /^prod\/kustomization\.yaml: kustomize failed: .*namPrefix/],
      [
        overlay(`patches: [{ target: { kind: NodePool }, patch: "${weight('heavy')}" }]`),
        /^prod\/kustomization\.yaml: in NodePool general, as rendered, spec\.weight/,
      ],
      [
        { ...overlay('namePrefix: eu-'), 'base/general.yaml': `${poolYaml('general')}  minNode: 1\n` },
        /^base\/general\.yaml:8:3: unknown field spec\.minNode/,
      ],
      [
        { 'prod/kustomization.yaml': null, 'prod/a.yaml': '' },
        /^prod: this is no folder with a kustomization/,
      ],
    ])
      await assert.rejects(render(files), { name: 'InputError', message });
  });

  for (const [name, [damage]] of Object.entries(damages))
    it(`never takes a resource that has become ${name} for an empty one`, async () => {
      const result = await render({ 'base/general.yaml': damage(poolYaml('general')) }).then(
        ({ skipped }) =>
          skipped
            .filter(({ category }) => category === 'unreadable')
            .map(({ file }) => file)
            .join(),
        (error) => (assert.equal(error.name, 'InputError'), error.message),
      );
      assert.match(result, /general\.yaml/);
    });

  it('is ended at its caps on time and memory', async () => {
    // Each level doubles the list, by copying it into itself.
    const copies = Array(40).fill('{ op: copy, from: /spec/taints, path: /spec/taints/- }');
    const patch = [`{ op: add, path: /spec/taints, value: [{ key: ${'a'.repeat(5000)} }] }`, ...copies]
      .map((it) => `- ${it}`)
      .join('\\n');
    const files = overlay(`patches: [{ target: { kind: NodePool }, patch: "${patch}" }]`);
    await assert.rejects(render(files, 1), { reason: 'RenderFailed', message: /took over .*spec\.timeout/ });
    await assert.rejects(render(files), {
      message: /^prod\/kustomization\.yaml: kustomize needs over the limit of 512 MiB/,
    });
  });
});

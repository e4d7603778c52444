import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { parseDocuments } from '../../../gitops/load/documents.js';
import { InputError, limits, parseManifests, readManifests } from '../../../gitops/load/index.js';
import { writeFiles } from '../../support/git.js';

const template = `apiVersion: poolwright.dev/v1
kind: NodeTemplate
metadata:
  name: default
spec:
  disks:
    - device: /dev/xvda
      size: 30Gi
      encrypted: true
`;
const pool = `apiVersion: poolwright.dev/v1
kind: NodePool
metadata:
  name: general
spec:
  templateRef:
    name: default
  limits:
    cpu: "0.5"
`;
const clean = `${template}---\n${pool}`;
const objects = parseAllDocuments(clean).map((document) => document.toJS());
const json = (value) => JSON.stringify(value, null, '\t');

function parse(files) {
  const entries = Object.entries(
    typeof files === 'string' || Buffer.isBuffer(files) ? { 'a.yaml': files } : files,
  );
  return parseManifests(entries.map(([path, content]) => ({ path, bytes: Buffer.from(content) })));
}
const objectsOf = ({ templates, pools }) => [...templates, ...pools].map(({ object }) => object);
function problems(files) {
  try {
    parse(files);
  } catch (error) {
    assert.ok(error instanceof InputError, error);
    return error.message.split('\n');
  }
  assert.fail('the input was accepted');
}

describe('manifests as people save them', () => {
  const exported = objects.map((object) => ({
    ...object,
    metadata: {
      ...object.metadata,
      uid: 'u',
      resourceVersion: '7',
      creationTimestamp: '2026-01-01T00:00:00Z',
      finalizers: ['poolwright.dev/drain'],
      annotations: {
        'kubectl.kubernetes.io/last-applied-configuration': '{}',
        'poolwright.dev/commit': 'abc',
      },
    },
    status: { observedGeneration: 1 },
  }));
  const claim = { apiVersion: 'poolwright.dev/v1', kind: 'NodeClaim', metadata: { name: 'c', uid: 'u' } };
  const variants = {
    'CRLF and a byte-order mark': `\uFEFF${clean.replaceAll('\n', '\r\n')}`,
    'files with byte-order marks, joined': `\uFEFF${template}---\n\uFEFF${pool}`,
    'UTF-16 from PowerShell': Buffer.from(`\uFEFF${clean.replaceAll('\n', '\r\n')}`, 'utf16le'),
    'big-endian UTF-16 without a mark': Buffer.from(clean, 'utf16le').swap16(),
    'a comment in Latin-1': Buffer.from(`# Größe\n${clean}`, 'latin1'),
    'empty documents': `---\n# nothing\n---\n${clean}---\n...\n`,
    'null blocks': clean.replaceAll('spec:\n', '  labels:\nspec:\n  tags: ~\n'),
    'yes for true': clean.replace('true', 'yes'),
    'a bare fraction': clean.replace('"0.5"', '.5'),
    'anchors and merge keys': clean
      .replace('- device: /dev/xvda', '- <<: [{device: /dev/xvda, size: 1Gi}, {device: /dev/other}]')
      .replace('kind: NodePool', 'kind: NodePool\nstatus: &ref {name: default}')
      .replace('templateRef:\n    name: default', 'templateRef: *ref'),
    'a JSON array': { 'a.json': json(objects) },
    'JSON objects in a row': { 'a.json': objects.map(json).join('\n') },
    'an exported List': json({ apiVersion: 'v1', kind: 'List', items: [...exported, claim] }),
    "other tools' files": {
      'a.yaml': clean,
      'karpenter.yaml': pool.replace('poolwright.dev', 'karpenter.sh'),
      'stack.yml': 'Value: !Ref Bucket\n',
      'playbook.yml': '- hosts: all\n- 3\n',
      'job.yaml': '{{- if .Values.x }}\na: b: c\n',
      'tsconfig.json': '{\n  // a comment\n  "a": {"b": 1}\n  "c": 2\n}',
      'catalog.json': json({ apiVersion: 'poolwright.dev/v1', kind: 'Catalog' }),
      'kustomization.yaml': 'resources: [a.yaml]\n',
      'app/kustomization.yaml': 'namePrefix: x-\n',
      'chart/Chart.yaml': 'name: app\n',
      'chart/templates/x.yaml': '[',
    },
  };
  for (const [name, files] of Object.entries(variants)) {
    it(`gives the clean result for ${name}`, () => assert.deepEqual(objectsOf(parse(files)), objects));
  }

  it('reads nested folders once each, and passes over hidden and other files', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'poolwright-load-'));
    try {
      writeFiles(dir, {
        'a/b/template.YAML': template,
        'pool.yml': `# general\n${pool}`,
        'again.yaml': { link: 'pool.yml' },
        'a/loop': { link: '..' },
        '.github/old.yaml': pool,
        'pool.yml.bak': pool,
        'empty.yaml': '',
      });
      const manifests = await readManifests(dir);
      assert.deepEqual(objectsOf(manifests), objects);
      assert.deepEqual([manifests.pools[0].file, manifests.pools[0].line], [join(dir, 'pool.yml'), 2]);
      await assert.rejects(
        readManifests(join(dir, 'absent')),
        /absent: no such file or folder; check the path/,
      );
      await assert.rejects(readManifests(join(dir, 'empty.yaml')), /the input is empty/);
    } finally {
      rmSync(dir, { recursive: true });
    }
  });

  it('accepts a template from elsewhere only when told that it exists', () => {
    const files = [{ path: 'a.yaml', bytes: Buffer.from(pool) }];
    assert.equal(parseManifests(files, { hasTemplate: (name) => name === 'default' }).pools.length, 1);
    assert.throws(
      () => parseManifests(files),
      /a.yaml:7:5: NodePool "general" refers to NodeTemplate "default"/,
    );
  });
});

describe('bad manifests', () => {
  it('reports every problem at once, as the manual shows', () => {
    const manual = readFileSync('docs/input.md', 'utf8');
    const [, input, output] = /```yaml\n(.*?)```.*?```text\n(.*?)\n```/s.exec(manual);
    assert.deepEqual(problems({ 'pools.yaml': input }), output.split('\n'));
  });

  const cases = [
    ['a misspelt kind', clean.replace('NodePool', 'Nodepool'), /^a.yaml:12:1: .*did you mean "NodePool"/],
    ['a misspelt group', clean.replace('poolwright', 'poolwrigth'), /^a.yaml:1:1: apiVersion is .*write/],
    ['no apiVersion', clean.replace(/.*\n/, ''), /^a.yaml:1:1: apiVersion is missing/],
    ['a misspelt required field', clean.replace('templateRef', 'templateref'), /:16:3: .*mean "templateRef"/],
    ['a field at the wrong depth', `${clean}weight: 3\n`, /:20:1: unknown field weight; .* under spec$/],
    [
      'a number for text',
      `${template}  image: {version: 1.30}\n`,
      /:10:11: .* text, not 1.30; put it in quotes/,
    ],
    [
      'a fraction for a count',
      `${clean}  weight: 1.5\n`,
      /:20:3: spec.weight must be a whole number, not 1.5/,
    ],
    [
      'a bad name',
      clean.replace('general', 'General'),
      /:14:3: metadata.name is "General": not a valid name/,
    ],
    ['a field set twice', `${clean}    cpu: 9\n`, /:20:5: spec.limits.cpu is already set on line 19/],
    ['a lost separator', template + pool, /:11:1: two objects share one document/],
    ['a duplicate', { 'a.yaml': clean, 'b.yaml': pool }, /^b.yaml:4:3: .* already defined at a.yaml:11:1/],
    ['a tab', clean.replace('  disks', '\tdisks'), /^a.yaml:6:1: .*indent with spaces/],
    [
      'a broken file of unknown origin',
      { 'a.yaml': pool, 'b.yaml': 'kind: [' },
      /^b.yaml:1:\d+: not valid YAML/,
    ],
    [
      'a merge conflict',
      `${clean}<<<<<<< HEAD\n  weight: 1\n=======\n>>>>>>> x\n`,
      /:20:1: a merge conflict/,
    ],
    [
      'a value in Latin-1',
      Buffer.from(`${template}  tags: {a: Größe}\n`, 'latin1'),
      /:10:10: .*save the file as UTF-8/,
    ],
    ['a pasted fence', `\`\`\`yaml\n${clean}\`\`\`\n`, /^a.yaml:1:1: a Markdown fence/],
    ['a no-break space', clean.replace('kind: ', 'kind:\u00a0'), /^a.yaml:2:6: this is a no-break space/],
    ['a binary file', Buffer.from([1, 2, 0, 0]), /^a.yaml: not UTF-8 or UTF-16/],
    ['a terminal escape', `${clean}  "\\e[2J\\u009b": 1\n`, /^[ -~]*unknown field[ -~]*$/],
    ['a kustomization', { 'a.yaml': clean, 'kustomization.yaml': 'namePrefix: x-' }, /kubectl kustomize \.$/],
    ['a chart', { 'c/Chart.yaml': 'name: c', 'c/templates/a.yaml': clean }, /helm template c$/],
    ['an alias of itself', 'a: &a [*a]', /^a.yaml:1:8: the alias/],
    ['deep nesting', `${'['.repeat(5000)}${']'.repeat(5000)}`, /nested deeper than the limit/],
    ['a huge file', `${clean}#${'x'.repeat(limits.manifestBytes)}`, /larger than the limit of 8 MiB/],
    [
      'aliases that multiply',
      Array.from({ length: 12 }, (_, i) => `k${i}: &k${i} [${Array(9).fill(i ? `*k${i - 1}` : 'x')}]`).join(
        '\n',
      ),
      /aliases expand to more than the limit/,
    ],
  ];
  for (const [name, files, expected] of cases) {
    it(`names the place and the cause of ${name}`, () => {
      const found = problems(files);
      assert.equal(found.length, 1, found.join('\n'));
      assert.match(found[0], expected);
    });
  }
});

describe('a manifest whose kind is a map', () => {
  it('is refused with its place, even if the map has a key that names a method', () => {
    const bytes = Buffer.from(
      'apiVersion: poolwright.dev/v1\nkind: { toString: 1 }\nmetadata: { name: a }\n',
    );
    assert.throws(() => parseManifests([{ path: 'a.yaml', bytes }]), {
      name: 'InputError',
      message: /^a\.yaml:2:1: /,
    });
  });
});

describe('keys that are maps', () => {
  it('may lie in each other, and the names made of them do not double at each step', () => {
    const [{ value }] = parseDocuments('a.yaml', `${'? '.repeat(20)}a\n`);
    assert.ok(Object.keys(value)[0].length < 1000);
  });

  it('are read down to the limit on nesting, and refused below it', () => {
    const nested = (levels) => `${'{a: '.repeat(levels)}1${'}'.repeat(levels)}`;
    assert.equal(parseDocuments('a.yaml', nested(limits.depth)).length, 1);
    assert.throws(() => parseDocuments('a.yaml', nested(limits.depth + 1)), /nested deeper/);
  });

  it("are refused where they lie deeper than the parser's stack", () => {
    const text = `${'? '.repeat(8000)}a\nb: 1\n`;
    assert.throws(() => parseDocuments('a.yaml', text), { name: 'InputError', message: /^a\.yaml:1/ });
  });
});

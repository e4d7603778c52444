import assert from 'node:assert/strict';
import { parseDocuments } from '../../../gitops/load/documents.js';
import { parseObjects } from '../../../gitops/load/index.js';

const parse = (content) => parseObjects({ path: 'dump', bytes: Buffer.from(content) });
const pod = (name) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name } });

describe('dumps and catalogs', () => {
  it('reads scalars as kubectl does, in both parsers', () => {
    const scalars = [
      ...[
        ['yes', true],
        ['Off', false],
        ['n', false],
        ['yEs', 'yEs'],
        ['"no"', 'no'],
        ['~', null],
        ['', null],
      ],
      ...[
        ['0755', 493],
        ['0o755', 493],
        ['089', 89],
        ['0x1F', 31],
        ['0b11', 3],
        ['1_000', 1000],
        ['1e3', 1000],
      ],
      ...[
        ['-.5', -0.5],
        ['.', '.'],
        ['e3', 'e3'],
        ['12:30', '12:30'],
        ['1.2.3', '1.2.3'],
        ['30Gi', '30Gi'],
      ],
      ...[
        ['2024-01-01T00:00:00Z', '2024-01-01T00:00:00Z'],
        ['!!str 1', '1'],
        ['!!int "1"', 1],
        ['!Ref a', 'a'],
      ],
    ];
    for (const [spelling, expected] of scalars) {
      const text = `kind: X\nvalue: ${spelling}\n`;
      assert.equal(parse(text)[0].value, expected, `fast: ${spelling}`);
      assert.equal(parseDocuments('a', text)[0].value.value, expected, `careful: ${spelling}`);
    }
  });

  it('flattens Lists and gives the items of a typed list their kind', () => {
    const typed = { apiVersion: 'v1', kind: 'PodList', items: [{ metadata: { name: 'b' } }] };
    const list = { kind: 'List', items: [pod('a'), typed, { kind: 'NodeList', items: null }] };
    assert.deepEqual(parse(JSON.stringify(list)), [pod('a'), pod('b')]);
    assert.deepEqual(parse('kind: List\nitems: []\n'), []);
  });

  it('reads several documents, in JSON, YAML or UTF-16', () => {
    const [a, b] = [pod('a"}'), pod('b')].map((object) => JSON.stringify(object));
    const merged = `---\n${a}\n---\n---\n<<: {apiVersion: v1, kind: Pod}\nmetadata:\n  name: b\n`;
    for (const content of [
      `${a}\n${b}`,
      `${a}\n---\n${b}`,
      merged,
      Buffer.from(`\uFEFF${a}\r\n${b}`, 'utf16le'),
    ]) {
      assert.deepEqual(parse(content), [pod('a"}'), pod('b')]);
    }
  });

  it('refuses what is not a whole dump', () => {
    assert.throws(() => parse('{\n"kind": "List",\n"items": [{'), /dump:\d+:\d+: not valid .* is complete/);
    assert.throws(() => parse('NAME READY\nweb 1/1\n'), /not an object with a kind; .* -o json/);
    assert.throws(() => parse('\n'), /dump: the file is empty/);
    assert.throws(() => parse(Buffer.from([0x1f, 0x8b, 8, 0])), /gunzip/);
  });

  it('refuses nesting and aliases past the limits', () => {
    const laughs = Array.from(
      { length: 12 },
      (_, i) => `k${i}: &k${i} [${Array(9).fill(i ? `*k${i - 1}` : 'x')}]`,
    );
    assert.throws(() => parse(laughs.join('\n')), /aliases expand/);
    assert.throws(() => parse(`${'['.repeat(500)}${']'.repeat(500)}`), /nested deeper/);
    assert.throws(() => parse(`a: ${'['.repeat(500)}${']'.repeat(500)}`), /nested deeper/);
    assert.throws(() => parse('a: &a [*a]'), /nested deeper/);
  });
});

describe('a tag with no value', () => {
  it('reads as empty text if it is !!binary, as in a manifest', () => {
    const bytes = Buffer.from('kind: ConfigMap\ndata: !!binary\n');
    assert.deepEqual(parseObjects({ path: 'a.yaml', bytes }), [{ kind: 'ConfigMap', data: '' }]);
  });
});

import assert from 'node:assert/strict';
import { z } from 'zod';
import { defineResource } from '../../../operator/sdk/resource.js';

const define = (spec, status?) =>
  defineResource({
    group: 'example.com',
    version: 'v1',
    kind: 'Widget',
    plural: 'widgets',
    scope: 'Cluster',
    description: 'A widget.',
    spec,
    status,
  });
const schemaOf = (resource) => resource.crd().spec.versions[0].schema.openAPIV3Schema;
const convert = (field) => schemaOf(define(z.strictObject({ field }))).properties.spec.properties.field;

describe('defineResource', () => {
  it('leaves defaults and foreign meta out of the CRD, but not fields with those names', () => {
    const field = z.strictObject({
      default: z
        .string()
        .default('a')
        .meta({ hashed: false, examples: ['b'] }),
    });
    assert.deepEqual(convert(field), { type: 'object', properties: { default: { type: 'string' } } });
  });

  it('passes Kubernetes extensions through', () => {
    const meta = { 'x-kubernetes-validations': [{ rule: 'self > 1' }], description: 'A count.' };
    assert.deepEqual(convert(z.int().meta(meta).optional()), { type: 'integer', ...meta });
  });

  it('turns a string or a number into int-or-string, with its description and pattern', () => {
    const meta = { 'x-kubernetes-int-or-string': true, description: 'A size.' };
    const size = z.union([z.string().regex(/^\d+Gi$/), z.number()]).meta(meta);
    assert.deepEqual(convert(size), { ...meta, pattern: '^\\d+Gi$' });
    assert.deepEqual(convert(z.record(z.string(), size)).additionalProperties, convert(size));
    assert.equal(convert(z.union([z.string(), z.number()]).meta({ ...meta, pattern: '^a$' })).pattern, '^a$');
  });

  it('holds unions of one scalar type', () => {
    assert.deepEqual(convert(z.union([z.literal('a'), z.literal('b')])), {
      type: 'string',
      enum: ['a', 'b'],
    });
    assert.deepEqual(convert(z.union([z.string().regex(/^\d+s$/), z.literal('Never')])), {
      type: 'string',
      anyOf: [{ pattern: '^\\d+s$' }, { enum: ['Never'] }],
    });
  });

  it('preserves unknown fields where the schema allows anything', () => {
    const preserve = { 'x-kubernetes-preserve-unknown-fields': true };
    assert.deepEqual(convert(z.unknown()), preserve);
    assert.deepEqual(convert(z.record(z.string(), z.unknown())), { type: 'object', ...preserve });
  });

  it('inlines named schemas', () => {
    const named = z.string().meta({ id: 'WidgetName' });
    assert.deepEqual(convert(z.array(named)), { type: 'array', items: { type: 'string' } });
  });

  const tree = z.object({ children: z.lazy(() => z.array(tree)) });
  const refused = {
    'a date': [z.date(), /z\.iso\.datetime/],
    'a tuple': [z.tuple([z.string(), z.int()]), /one type/],
    'a union of objects': [z.union([z.object({ a: z.int() }), z.object({ b: z.int() })]), /CEL rule/],
    'a string or a float': [z.union([z.string(), z.number()]), /int-or-string/],
    recursion: [tree, /recursive/],
    lookahead: [z.string().regex(/^(?!a)/), /lookaround/],
    'a regular expression flag': [z.string().regex(/a/i), /flags/],
    'two patterns': [z.string().regex(/a/).regex(/b/), /one pattern/],
  };
  for (const [name, [schema, advice]] of Object.entries(refused))
    it(`refuses ${name}, naming the field`, () => {
      const attempt = () => convert(z.array(z.object({ inner: schema.optional() })));
      assert.throws(attempt, /Kubernetes cannot hold Widget\.spec\.field\[\]\.inner/);
      assert.throws(attempt, advice);
    });

  it('adds what kstatus needs to the status, and requires none of it', () => {
    const { status } = schemaOf(define(z.object({}), z.object({ size: z.int() }))).properties;
    assert.deepEqual(status.default, { observedGeneration: -1 });
    assert.deepEqual(Object.keys(status.properties), ['size', 'observedGeneration', 'conditions']);
    assert.equal(status.required, undefined);
  });

  it('gives editors a schema with defaults that refuses unknown fields', () => {
    const { properties } = define(z.strictObject({ size: z.int().default(3) })).jsonSchema();
    assert.equal(properties.apiVersion.const, 'example.com/v1');
    assert.equal(properties.spec.properties.size.default, 3);
    assert.equal(properties.spec.additionalProperties, false);
  });
});

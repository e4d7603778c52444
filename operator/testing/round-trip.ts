// Whether the conversions of a resource lose anything.
import { inspect, isDeepStrictEqual } from 'node:util';
import type { Arbitrary } from 'fast-check';
import { messageOf, type Kind, type KubeObject, type Versions } from '../sdk/index.js';
import { specProblem } from '../sdk/spec.js';
import type { Schema } from '../sdk/structural.js';

/** For `checkRoundTrip`. */
export interface RoundTripOptions {
  /** Objects of any of the versions, each with its `apiVersion`. Give some where few random specs would be valid. */
  examples?: readonly (KubeObject & { spec: unknown; status?: unknown })[];
  /** Random objects of each version. Default: 200. */
  runs?: number;
  /** Default: 1. */
  seed?: number;
}

type FastCheck = typeof import('fast-check');
type Subject = KubeObject & { spec: unknown; status?: unknown };
type Resource = Versions['all'][number];

/** Values that a CRD's schema admits, or nearly so: zod has the last word. */
function arbitraryOf(fc: FastCheck, schema: Schema): Arbitrary<unknown> {
  const bound = (keyword: string): number | undefined => schema[keyword] as number | undefined;
  const of = (inner: Schema): Arbitrary<unknown> => arbitraryOf(fc, inner);
  const [min, max] = [bound('minimum') ?? Math.min(-1000, bound('maximum') ?? 0), bound('maximum')];
  const integer = fc.integer({ min: Math.ceil(min), max: Math.floor(max ?? Math.max(1000, min + 1000)) });
  if (Array.isArray(schema.enum)) return fc.constantFrom(...(schema.enum as unknown[]));
  if (schema.anyOf) return fc.oneof(...schema.anyOf.map((it) => of({ type: schema.type, ...it })));
  if (schema['x-kubernetes-int-or-string'])
    return fc.oneof(integer, of({ ...schema, 'x-kubernetes-int-or-string': false, type: 'string' }));
  const values =
    typeof schema.additionalProperties === 'object' ? of(schema.additionalProperties) : fc.string();
  switch (schema.type) {
    case 'boolean':
      return fc.boolean();
    case 'integer':
      return integer;
    case 'number':
      return fc.oneof(
        integer,
        integer.map((it) => it + 0.5),
      );
    case 'string':
      if (schema.format === 'date-time') return fc.nat().map((it) => new Date(it * 1000).toISOString());
      return schema.pattern
        ? fc.stringMatching(new RegExp(schema.pattern))
        : fc.string({ minLength: bound('minLength'), maxLength: bound('maxLength') });
    case 'array':
      return fc.array(of(schema.items ?? {}), {
        minLength: bound('minItems'),
        maxLength: Math.min(bound('maxItems') ?? Infinity, (bound('minItems') ?? 0) + 3),
      });
    default:
      if (!schema.properties) return fc.dictionary(fc.stringMatching(/^[a-z]{1,5}$/), values, { maxKeys: 2 });
      return fc.record(
        Object.fromEntries(Object.entries(schema.properties).map(([name, it]) => [name, of(it)])),
        { requiredKeys: schema.required ?? [] },
      );
  }
}

function objectsOf(fc: FastCheck, version: Resource): Arbitrary<Subject> {
  const { spec = {}, status = {} } =
    (version.crd().spec.versions[0]?.schema?.openAPIV3Schema as Schema).properties ?? {};
  const own = Object.entries(status.properties ?? {}).filter(
    ([name]) => !['conditions', 'observedGeneration'].includes(name),
  );
  const head = { apiVersion: version.apiVersion, kind: version.kind, metadata: { name: 'example' } };
  return fc
    .record({ spec: arbitraryOf(fc, spec), status: arbitraryOf(fc, { properties: Object.fromEntries(own) }) })
    .map((parts) => JSON.parse(JSON.stringify({ ...head, ...parts })) as Subject);
}

/** A default that is written out means the same as one that is left out. */
const meaningOf = (version: Resource, { spec, status }: Subject): unknown =>
  JSON.parse(JSON.stringify({ spec: version.spec.safeParse(spec).data, status }));

const show = (value: unknown): string => inspect(value, { depth: null, breakLength: 120 });

/** `next` is what the object is then edited to. */
function faultOf(versions: Versions, from: Resource, object: Subject, next = object): string | undefined {
  for (const to of versions.all.filter((it) => it !== from)) {
    const way = `${versions.kind} ${from.version} to ${to.version}`;
    const given = `\nFrom: ${show({ spec: object.spec, status: object.status })}`;
    try {
      const there = versions.convert(object, to as Kind<Subject>);
      const problem = specProblem(to, there);
      if (problem)
        return `Converting ${way} gives an invalid spec: ${problem}${given}\nTo: ${show(there.spec)}`;
      const back = versions.convert(there, from as Kind<Subject>);
      if (!isDeepStrictEqual(meaningOf(from, back), meaningOf(from, object)))
        return `Converting ${way} and back changes the object. Keep what ${to.version} cannot hold in ctx.annotations.${given}\nBack: ${show({ spec: back.spec, status: back.status })}`;
      const edited = versions.convert(
        versions.convert({ ...back, spec: next.spec } as Subject, to),
        from as Kind<Subject>,
      );
      if (!isDeepStrictEqual(meaningOf(from, edited), meaningOf(from, { ...object, spec: next.spec })))
        return `Converting ${way} and back, after an edit, brings back an earlier value. Delete an annotation once you have read it.${given}\nEdited to: ${show(next.spec)}\nBack: ${show(edited.spec)}`;
    } catch (error) {
      return `Converting ${way} and back throws: ${messageOf(error)}${given}`;
    }
  }
  return undefined;
}

/**
 * Converts random valid objects of each version to every other version and back. It rejects, with the smallest object
 * that it finds, if one changes, or is invalid on the way. It needs no cluster.
 */
export async function checkRoundTrip(
  versions: Versions,
  { examples = [], runs = 200, seed = 1 }: RoundTripOptions = {},
): Promise<void> {
  const fc = await import('fast-check');
  const stranger = examples.find(
    ({ apiVersion }) => !versions.all.some((it) => it.apiVersion === apiVersion),
  );
  if (stranger)
    throw new Error(
      `The example ${stranger.metadata.name} is of none of the versions. Give it an apiVersion.`,
    );
  for (const from of versions.all) {
    const own = examples.filter(({ apiVersion }) => apiVersion === from.apiVersion);
    let valid = 0;
    const faultOfPair = (object: Subject, next: Subject): string | undefined =>
      specProblem(from, next)
        ? faultOf(versions, from, object)
        : (faultOf(versions, from, next) ?? faultOf(versions, from, object, next));
    const isKept = (object: Subject, next: Subject): boolean =>
      specProblem(from, object) !== undefined || (++valid > 0 && !faultOfPair(object, next));
    const objects = objectsOf(fc, from);
    const { counterexample } = fc.check(fc.property(objects, objects, isKept), { numRuns: runs, seed });
    for (const [object, next] of counterexample
      ? [counterexample]
      : own.flatMap((a) => own.map((b) => [a, b] as const))) {
      const fault = specProblem(from, object) ?? faultOfPair(object, next);
      if (fault) throw new Error(fault);
    }
    if (valid < runs / 10 && own.length === 0)
      throw new Error(
        `Only ${valid} of ${runs} random specs of ${from.kind} ${from.version} were valid, which proves little. Give \`examples\`.`,
      );
  }
}

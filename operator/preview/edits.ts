import type { z } from 'zod';
import {
  ClusterPolicy,
  NodePool,
  NodeTemplate,
  parseQuantity,
  redact,
  type Quantity,
} from '../../crds/index.js';
import { elementOf, fieldOf, membersOf } from '../../crds/schema-walk.js';
import type { Cluster } from '../snapshot/cluster.js';
import { byName } from '../snapshot/metadata.js';
import type { Proposal, Edit } from '../planner/index.js';

type Fields = Edit['fields'];
type Written = Required<Proposal>[keyof Proposal][number];

/**
 * How the proposal differs from the cluster's templates, pools and policy, by value. With a base, which the cluster
 * must hold already, only what the base has can be removed, and labels and annotations count too.
 */
export function editsOf(cluster: Cluster, proposal: Required<Proposal>, base?: Required<Proposal>): Edit[] {
  const ofKind = (kind: Edit['kind'], schema: z.ZodType, table: keyof Proposal): Edit[] => {
    const named = (objects: readonly Written[]): Map<string, Written> =>
      new Map(objects.map((object) => [object.metadata.name, object]));
    const [proposed, old] = [named(proposal[table]), base && named(base[table])];
    const edits: Edit[] = [...(old ?? cluster[table]).keys()]
      .filter((name) => !proposed.has(name))
      .map((name) => ({ kind, name, change: 'Removed', fields: [] }));
    for (const [name, { spec, metadata }] of proposed) {
      const was = cluster[table].get(name);
      const fields = [
        ...(was ? differences(schema, was.spec, schema.parse(spec), 'spec', table !== 'policies') : []),
        ...metadataDifferences(old?.get(name)?.metadata ?? metadata, metadata),
      ];
      if (!was || was.invalid || fields.length > 0)
        edits.push({ kind, name, change: was ? 'Changed' : 'Added', fields });
    }
    return edits.sort(byName);
  };
  return [
    ...ofKind('NodeTemplate', NodeTemplate.spec, 'templates'),
    ...ofKind('NodePool', NodePool.spec, 'pools'),
    ...ofKind('ClusterPolicy', ClusterPolicy.spec, 'policies'),
  ];
}

const own = (object: object | undefined, key: string): unknown =>
  object && Object.hasOwn(object, key) ? (object as Record<string, unknown>)[key] : undefined;

function metadataDifferences(before: Written['metadata'], after: Written['metadata']): Fields {
  return (['labels', 'annotations'] as const).flatMap((map) =>
    Object.keys({ ...before[map], ...after[map] })
      .map((key) => ({
        field: `metadata.${map}.${key}`,
        before: own(before[map], key),
        after: own(after[map], key),
        hashed: false,
      }))
      .filter((each) => each.before !== each.after),
  );
}

function differences(
  outer: z.ZodType,
  before: unknown,
  after: unknown,
  field: string,
  inHash: boolean,
): Fields {
  const { schema, quantity, set, secret, hashed: isHashed } = fieldOf(outer);
  const hashed = inHash && isHashed;
  const isWhole = set || (Array.isArray(after) && after.every((item) => typeof item === 'string'));
  if (typeof before === 'object' && typeof after === 'object' && before && after && !isWhole) {
    const element = elementOf(schema);
    const members = element
      ? Object.keys({ ...before, ...after }).map((key) => [key, element] as const)
      : membersOf(schema);
    return members.flatMap(([key, managed]) =>
      differences(
        managed,
        own(before, key),
        own(after, key),
        Array.isArray(before) ? `${field}[${key}]` : `${field}.${key}`,
        hashed,
      ),
    );
  }
  const shown = (value: unknown): unknown => (secret && typeof value === 'string' ? redact(value) : value);
  const form = (value: unknown): string | undefined => {
    if (value === undefined) return undefined;
    if (set)
      return (value as unknown[])
        .map((item) => JSON.stringify(item))
        .sort()
        .join();
    const isAmount = quantity && !(typeof value === 'string' && value.endsWith('%'));
    return isAmount ? String(parseQuantity(value as Quantity)) : JSON.stringify(shown(value));
  };
  if (form(before) === form(after)) return [];
  // A whole object that comes or goes may hold a secret further down.
  return [
    field === 'spec' ? { field, hashed } : { field, before: shown(before), after: shown(after), hashed },
  ];
}

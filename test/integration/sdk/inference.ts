// Compiled by inference.test.ts, and never run. A pinned type that changes, or an error that goes away, fails it.
import {
  again,
  type Cache,
  ConfigMap,
  type DeepReadonly,
  defineResource,
  Deployment,
  type ObjectOf,
  type Operator,
  type Outcome,
  Pod,
  ready,
  Secret,
  stalled,
  type StatusOf,
} from 'poolwright/sdk';
import { z } from 'zod';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
/** `is<Expected>()(value)` compiles only for exactly that type, so never for `any`. */
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...differs: Same<Actual, Expected> extends true ? [] : [never]
) => void;
declare const operator: Operator;
const { client } = operator;

// @ts-expect-error -- the check itself can fail
is<string>()(JSON.parse('0'));

const Queue = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Queue',
  plural: 'queues',
  scope: 'Namespaced',
  description: 'A queue.',
  spec: z.strictObject({
    tier: z.enum(['fast', 'cheap']),
    shards: z.int().default(1),
    tags: z.array(z.string()),
  }),
  status: z.object({ depth: z.int(), url: z.string().optional() }),
});
type Queue = ObjectOf<typeof Queue>;

// A stored object may lack a default, and any status field.
const stored = await client.get(Queue, 'a', 'default');
is<Queue | undefined>()(stored);
is<number | undefined>()(stored!.spec.shards);
is<number | undefined>()(stored!.status!.depth);
is<'depth' | 'url'>()('depth' as keyof StatusOf<Queue>);

// Writes are held to the kind.
const metadata = { name: 'a', namespace: 'default' };
is<Queue>()(await client.create(Queue, { metadata, spec: { tier: 'fast', tags: [] } }));
// @ts-expect-error -- no such tier
await client.create(Queue, { metadata, spec: { tier: 'slow', tags: [] } });
await client.patch(Queue, { metadata }, { spec: { shards: null } });
// @ts-expect-error -- a misspelt field
await client.patch(Queue, { metadata }, { spec: { shard: 2 } });
// @ts-expect-error -- a field of the spec
await client.patchStatus(Queue, { metadata }, { shards: 2 });

// An apply may hold only some fields.
await client.apply(Deployment, { metadata, spec: { replicas: 3 } });
await client.apply(Queue, { metadata, spec: { shards: 3 } });
// @ts-expect-error -- a misspelt field
await client.apply(Deployment, { metadata, spec: { replica: 3 } });
// @ts-expect-error -- a new object needs all that is required
await client.create(Deployment, { metadata, spec: { replicas: 3 } });

// Built-in kinds are as on the wire, where a time is a string.
const [pod] = await client.list(Pod);
is<string>()(pod!.metadata.name);
is<string | undefined>()(pod!.metadata.creationTimestamp);
is<string | undefined>()(pod!.status!.startTime);

// A cache's type follows its transform, and its indexes see that type.
const placements = operator.cache(Pod, {
  transform: ({ spec }) => (spec?.nodeName ? { node: spec.nodeName } : undefined),
  indexes: { node: ({ node }) => node },
});
is<Cache<{ node: string }, 'node'>>()(placements);
// @ts-expect-error -- the transform dropped it
void placements.get('a', 'default')?.spec;
// @ts-expect-error -- no such index
placements.byIndex('zone', 'a');
const secrets = operator.cache(Secret, { metadataOnly: true });
is<string>()(secrets.list()[0]!.metadata.name);
// @ts-expect-error -- the server does not send it
void secrets.list()[0]!.data;

const handle = operator.controller({
  name: 'queue',
  for: Queue,
  owns: [ConfigMap, Deployment],
  when(before, after) {
    is<DeepReadonly<Queue>>()(before);
    return before.spec.tier !== after.spec.tier;
  },
  async reconcile({ spec }, ctx) {
    // The spec has its defaults, and is read-only at every depth.
    is<number>()(spec.shards);
    is<readonly string[]>()(spec.tags);
    // @ts-expect-error -- read-only
    spec.shards = 2;
    is<{ readonly node: string }[]>()(ctx.byIndex(placements, 'node', 'a'));
    // @ts-expect-error -- no such index
    ctx.byIndex(placements, 'zone', 'a');

    is<DeepReadonly<ConfigMap>>()(await ctx.apply(ConfigMap, { data: { a: 'b' } }));
    // @ts-expect-error -- a field of another kind
    await ctx.apply(ConfigMap, { spec: {} });
    await ctx.writeStatus({ url: 'a' });
    // @ts-expect-error -- the SDK keeps it
    await ctx.writeStatus({ observedGeneration: 1 });

    if (spec.shards > 9) return stalled('TooMany', 'Lower shards.');
    return spec.tier === 'cheap' ? again(1000) : ready({ status: { depth: 0 } });
  },
});
handle.watch(placements, (placement) => {
  is<{ readonly node: string }>()(placement);
  return [];
});

// An outcome's status has the schema's types.
// @ts-expect-error -- depth is a number
operator.controller({ name: 'a', for: Queue, reconcile: () => ready({ status: { depth: 'none' } }) });
// @ts-expect-error -- no such field
operator.controller({ name: 'b', for: Queue, reconcile: () => ready({ status: { width: 1 } }) });
// @ts-expect-error -- a misspelt field beside a right one
operator.controller({ name: 'b', for: Queue, reconcile: () => ready({ status: { depth: 1, ulr: 'a' } }) });
// @ts-expect-error -- depth is required
operator.controller({ name: 'b', for: Queue, reconcile: () => ready({ status: { url: 'a' } }) });
// An outcome may be built apart, and need not have a status.
const built = stalled('Apart', '', { status: { depth: 1 } });
operator.controller({ name: 'b', for: Queue, reconcile: ({ spec }) => (spec.shards > 1 ? built : ready()) });
const Nested = defineResource({
  ...Queue,
  scope: 'Cluster',
  description: '',
  status: z.object({
    parts: z.array(z.object({ name: z.string().optional(), size: z.int() })),
    by: z.record(z.string(), z.unknown()),
  }),
});
operator.controller({
  name: 'b',
  for: Nested,
  reconcile: () => ready({ status: { parts: [{ size: 1 }], by: { a: { b: 1 } } } }),
});
operator.controller({
  name: 'b',
  for: Nested,
  // @ts-expect-error -- misspelt further down
  reconcile: () => ready({ status: { parts: [{ size: 1, nme: 'a' }], by: {} } }),
});
// @ts-expect-error -- not an outcome
operator.controller({ name: 'c', for: Queue, reconcile: () => true });

// Only a mutating webhook may change its object.
operator.mutate({ name: 'd', for: Queue, change: (draft) => void draft.spec.tags.push('a') });
// @ts-expect-error -- read-only
operator.validate({ name: 'e', for: Queue, check: (queue) => void queue.spec.tags.push('a') });
// A new object may have only a generateName yet.
operator.mutate({ name: 'f', for: Pod, change: (draft) => is<string | undefined>()(draft.metadata.name) });

// What is stored may be carried over, where no field is required.
const Loose = defineResource({
  ...Queue,
  scope: 'Cluster',
  description: '',
  status: z.object({ url: z.string().optional() }),
});
operator.controller({
  name: 'g',
  for: Loose,
  reconcile: (it) => ready({ status: { ...it.status, url: 'a' } }),
});
operator.controller({ name: 'g', for: Loose, reconcile: (it) => ready({ status: it.status }) });
operator.controller({ name: 'g', for: Loose, reconcile: () => ready({ status: {} }) });
export const general: Outcome<object> = built;
operator.controller({ name: 'h', for: Loose, writes: [{ kind: Secret, verbs: ['bind'] }], reconcile() {} });

// Carries out a commit's changes through the API server.
import { isDeepStrictEqual } from 'node:util';
import { isPruneDisabled } from '../../crds/index.js';
import { ApiError, hasCode, type Client } from '../../operator/sdk/index.js';
import { mergePatch } from '../../operator/sdk/merge-patch.js';
import { entryOf, InputError, printable, titleOf, type Authored, type Problem } from '../load/index.js';
import { valueAt } from '../load/issues.js';
import { isOwn, isTerminating, type Refusal, type Write } from './changes.js';
import type { Entry } from './inventory.js';
import type { Live } from './ownership.js';
import { isOptional, kindOf, prefixOf, type Rules, type Stored } from './rules.js';
import { bodyOf } from './wanted.js';

/** Its own manager, so that an apply never drops what the operator's controllers set. */
const managerOf = (rules: Rules): string => `${prefixOf(rules)}-git`;

export interface CheckedWrite extends Write {
  /** Someone added to the spec by hand, which an apply alone would leave in place. */
  reset: boolean;
  /** The object is terminating, and this takes its place. */
  successor?: Stored;
}

const stateOf = (object: Live): unknown[] => [
  bodyOf(object),
  object.metadata.labels,
  object.metadata.annotations,
];

const apply = (client: Client, rules: Rules, { object }: Write, dryRun: boolean): Promise<Stored> =>
  client.apply(kindOf(rules, object), object, { fieldManager: managerOf(rules), force: true, dryRun });

/** One write, so that no mixture of two specs is ever stored, and the spec never stands under an older commit. */
function resetSpec(client: Client, rules: Rules, { object, live }: Write, dryRun: boolean): Promise<Stored> {
  const { commit } = rules.manifests.keys;
  const annotations = { [commit]: object.metadata.annotations?.[commit] };
  const spec = mergePatch({ spec: live?.spec }, { spec: object.spec }, { restate: true });
  const patch = { metadata: { annotations }, ...spec };
  return client.patch(kindOf(rules, object), object, patch, { fieldManager: managerOf(rules), dryRun });
}

const lacksNamespace = (error: unknown): boolean =>
  hasCode(error, 404) && /^namespaces ".*" not found/.test(error.message);

/** Whether the server judged the object, as opposed to being unable to. An undeclared field gives a 500, and a webhook any code. */
function isRejection(error: unknown): error is ApiError {
  if (!(error instanceof ApiError)) return false;
  return (
    [400, 403, 413, 422].includes(error.code) ||
    lacksNamespace(error) ||
    /not declared in schema|failed to (create typed patch|convert new object)|denied (the )?request/.test(
      error.message,
    )
  );
}

/** What the write would make of the object. */
async function rehearse(
  client: Client,
  rules: Rules,
  write: Write,
): Promise<{ result: Stored; reset: boolean }> {
  const { object, live } = write;
  const mayReset = live !== undefined && rules.ownsSpec;
  try {
    const result = await apply(client, rules, write, true);
    if (!mayReset || isDeepStrictEqual(bodyOf(result).spec, object.spec)) return { result, reset: false };
  } catch (error) {
    // A field added by hand may be what clashes with the commit.
    const inSpec = isRejection(error) && error.causes.some(({ field }) => field?.startsWith('spec'));
    if (!mayReset || !inSpec) throw error;
  }
  return { result: await resetSpec(client, rules, write, true), reset: true };
}

/** Nothing, if the write would change nothing. The server stores some values in a spelling of its own. */
async function check(client: Client, rules: Rules, write: Write): Promise<CheckedWrite | undefined> {
  const { live } = write;
  const { result, reset } = await rehearse(client, rules, write);
  if (!live || !isTerminating(live))
    return live && isDeepStrictEqual(stateOf(result), stateOf(live)) ? undefined : { ...write, reset };
  // The commit never reaches the old object, whose deletion would act on it, as on a new deletionPolicy.
  await rules.restorer?.check(client, live, result);
  return { ...write, reset: false, successor: result };
}

function problemOf({ object, place }: Write, error: unknown): Problem {
  if (!isRejection(error)) throw error;
  const title = titleOf(entryOf(object));
  // The server quotes the values that it refuses.
  const why =
    object.kind === 'Secret' && !lacksNamespace(error)
      ? [error.reason, ...error.causes.flatMap(({ field }) => field ?? [])].join(', ')
      : error.message;
  return {
    ...place,
    cause: `the API server refused ${title}: ${why}`,
    fix: 'correct the manifest, or the policy that refused it',
  };
}

const notServed = ({ object, place }: Write): Problem => ({
  ...place,
  cause: `the cluster does not serve the kind ${object.kind}`,
  fix: 'install its CustomResourceDefinition',
});

const rejected = (problems: Problem[]): Refusal => ({
  reason: 'Rejected',
  message: new InputError(problems).message,
});

/** Has the server judge every write, and stores nothing. It cannot judge one in a namespace that an earlier write creates. */
export async function dryRun(
  client: Client,
  rules: Rules,
  writes: readonly Write[],
): Promise<CheckedWrite[] | Refusal> {
  const checked: CheckedWrite[] = [];
  const problems: Problem[] = [];
  for (const write of writes) {
    try {
      const result = await check(client, rules, write);
      if (result) checked.push(result);
    } catch (error) {
      const isComing = checked.some(
        ({ object }) =>
          object.kind === 'Namespace' && object.metadata.name === write.object.metadata.namespace,
      );
      if (isComing && lacksNamespace(error)) checked.push({ ...write, reset: false });
      else if (isOptional(rules, write.object) && hasCode(error, 404)) problems.push(notServed(write));
      else problems.push(problemOf(write, error));
    }
  }
  return problems.length > 0 ? rejected(problems) : checked;
}

/** A webhook can refuse what it let pass in the dry run. */
export async function write(
  client: Client,
  rules: Rules,
  checked: CheckedWrite,
): Promise<Refusal | undefined> {
  try {
    if (checked.live && checked.successor)
      await rules.restorer?.begin(client, checked.live, checked.successor);
    if (checked.reset) await resetSpec(client, rules, checked, false);
    await apply(client, rules, checked, false);
    return undefined;
  } catch (error) {
    return rejected([problemOf(checked, error)]);
  }
}

/** What to apply to undo `written`: the old spec, and the old labels and annotations that it set or dropped. */
function asItWas(before: Live, written: Authored<unknown>, rules: Rules): Authored<unknown> {
  const managed = before.metadata.managedFields?.filter(({ manager }) => manager === managerOf(rules)) ?? [];
  const pick = (map: 'labels' | 'annotations'): Record<string, string> => {
    const isOurs = (key: string): boolean =>
      Object.hasOwn(written.metadata[map] ?? {}, key) ||
      managed.some(({ fieldsV1 }) => valueAt(fieldsV1, ['f:metadata', `f:${map}`, `f:${key}`]) !== undefined);
    return Object.fromEntries(Object.entries(before.metadata[map] ?? {}).filter(([key]) => isOurs(key)));
  };
  const { apiVersion, kind } = written;
  const metadata = { ...written.metadata, labels: pick('labels'), annotations: pick('annotations') };
  return { apiVersion, kind, metadata, ...bodyOf(before) } as Authored<unknown>;
}

/**
 * Undoes the writes of a commit that was refused part of the way, last first. An object that one of them created
 * or restored stays, as it may be in use by now. Gives a line for each object that is not as it was.
 */
export async function putBack(client: Client, rules: Rules, attempted: readonly Write[]): Promise<string[]> {
  const left: string[] = [];
  for (const { object, live: before, place } of attempted.toReversed()) {
    const title = titleOf(entryOf(object));
    const live = await client.get(kindOf(rules, object), object.metadata.name, object.metadata.namespace);
    if (!live && isTerminating(before))
      left.push(
        `${title} has gone, and is created again as soon as the API server allows it. Its nodes stay.`,
      );
    if (!live || isTerminating(live)) continue;
    if (!before) {
      left.push(`${title} was created before that, and stays.`);
      continue;
    }
    if (isTerminating(before)) left.push(`${title} was restored before that, and stays.`);
    if (isDeepStrictEqual(stateOf(live), stateOf(before))) continue;
    const checked = await dryRun(client, rules, [{ object: asItWas(before, object, rules), live, place }]);
    const refusal = 'reason' in checked ? checked : checked[0] && (await write(client, rules, checked[0]));
    if (refusal) left.push(printable(`${title} could not be put back: ${refusal.message}`));
  }
  return left;
}

/** Reads the object afresh, as the cache may not show a new owner or guard yet. Returns whether it deleted it. */
export async function prune(
  client: Client,
  rules: Rules,
  entry: Entry,
  source: string,
): Promise<boolean | { refused: string }> {
  const kind = kindOf(rules, entry);
  const [name = '', namespace] = entry.name.split('/').reverse();
  const object = await client.get(kind, name, namespace);
  if (
    !object ||
    !isOwn(object, source, rules) ||
    isPruneDisabled(object.metadata.annotations, rules.manifests.keys.prune)
  )
    return false;
  try {
    return await client.delete(kind, object, { propagationPolicy: 'Background' });
  } catch (error) {
    if (!isRejection(error)) throw error;
    return { refused: error.message };
  }
}

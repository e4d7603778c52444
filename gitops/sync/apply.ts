// Carries out a commit's changes through the API server.
import { isDeepStrictEqual } from 'node:util';
import { isPruneDisabled } from '../../crds/index.js';
import { ApiError, type Client } from '../../operator/sdk/index.js';
import { mergePatch } from '../../operator/sdk/merge-patch.js';
import {
  InputError,
  printable,
  syncAnnotations,
  titleOf,
  type Authored,
  type Problem,
} from '../load/index.js';
import { valueAt } from '../load/issues.js';
import { beginRestore, checkRestore, kindOf, type Restorable } from '../restore/index.js';
import { isOwn, isTerminating, type Refusal, type Write } from './changes.js';
import type { Entry } from './inventory.js';
import { entryOf, type Live } from './ownership.js';

/** Its own manager, so that an apply never drops what the operator's controllers set. */
const fieldManager = 'poolwright-git';

export interface CheckedWrite extends Write {
  /** Someone added to the spec by hand, which an apply alone would leave in place. */
  reset: boolean;
  /** The object is terminating, and this takes its place. */
  successor?: Restorable;
}

/** One write, so that no mixture of two specs is ever stored, and the spec never stands under an older commit. */
function resetSpec(client: Client, { object, live }: Write, dryRun: boolean): Promise<Restorable> {
  const annotations = { [syncAnnotations.commit]: object.metadata.annotations?.[syncAnnotations.commit] };
  const spec = mergePatch({ spec: live?.spec }, { spec: object.spec }, { restate: true });
  const patch = { metadata: { annotations }, ...spec };
  return client.patch(kindOf(object), object.metadata.name, patch, { fieldManager, dryRun });
}

/** Whether the server judged the object, as opposed to being unable to. An undeclared field gives a 500, and a webhook any code. */
function isRejection(error: unknown): error is ApiError {
  if (!(error instanceof ApiError)) return false;
  return (
    [400, 403, 413, 422].includes(error.code) ||
    /not declared in schema|denied (the )?request/.test(error.message)
  );
}

/** What the write would make of the object. */
async function rehearse(client: Client, write: Write): Promise<{ result: Restorable; reset: boolean }> {
  const { object, live } = write;
  try {
    const result = await client.apply(kindOf(object), object, { fieldManager, force: true, dryRun: true });
    if (!live || isDeepStrictEqual(result.spec, object.spec)) return { result, reset: false };
  } catch (error) {
    // A field added by hand may be what clashes with the commit.
    const inSpec = isRejection(error) && error.causes.some(({ field }) => field?.startsWith('spec'));
    if (!live || !inSpec) throw error;
  }
  return { result: await resetSpec(client, write, true), reset: true };
}

async function check(client: Client, write: Write): Promise<CheckedWrite> {
  const { result, reset } = await rehearse(client, write);
  if (!isTerminating(write.live)) return { ...write, reset };
  // The commit never reaches the old object, whose deletion would act on it, as on a new deletionPolicy.
  await checkRestore(client, write.live as Restorable, result);
  return { ...write, reset: false, successor: result };
}

function problemOf({ object, place }: Write, error: unknown): Problem {
  if (!isRejection(error)) throw error;
  const cause = `the API server refused ${titleOf(entryOf(object))}: ${error.message}`;
  return { ...place, cause, fix: 'correct the manifest, or the policy that refused it' };
}

const rejected = (problems: Problem[]): Refusal => ({
  reason: 'Rejected',
  message: new InputError(problems).message,
});

/** Has the server judge every write, and stores nothing. */
export async function dryRun(client: Client, writes: readonly Write[]): Promise<CheckedWrite[] | Refusal> {
  const checked: CheckedWrite[] = [];
  const problems: Problem[] = [];
  for (const write of writes) {
    try {
      checked.push(await check(client, write));
    } catch (error) {
      problems.push(problemOf(write, error));
    }
  }
  return problems.length > 0 ? rejected(problems) : checked;
}

/** A webhook can refuse what it let pass in the dry run. */
export async function write(
  client: Client,
  checked: CheckedWrite,
  namespace: string,
): Promise<Refusal | undefined> {
  try {
    if (checked.successor)
      await beginRestore(client, namespace, checked.live as Restorable, checked.successor);
    if (checked.reset) await resetSpec(client, checked, false);
    await client.apply(kindOf(checked.object), checked.object, { fieldManager, force: true });
    return undefined;
  } catch (error) {
    return rejected([problemOf(checked, error)]);
  }
}

/** What to apply to undo `written`: the old spec, and the old labels and annotations that it set or dropped. */
function asItWas(before: Live, written: Authored<unknown>): Authored<unknown> {
  const managed = before.metadata.managedFields?.filter(({ manager }) => manager === fieldManager) ?? [];
  const pick = (map: 'labels' | 'annotations'): Record<string, string> => {
    const isOurs = (key: string): boolean =>
      Object.hasOwn(written.metadata[map] ?? {}, key) ||
      managed.some(({ fieldsV1 }) => valueAt(fieldsV1, ['f:metadata', `f:${map}`, `f:${key}`]) !== undefined);
    return Object.fromEntries(Object.entries(before.metadata[map] ?? {}).filter(([key]) => isOurs(key)));
  };
  const metadata = { name: before.metadata.name, labels: pick('labels'), annotations: pick('annotations') };
  return { ...written, metadata, spec: before.spec };
}

/**
 * Undoes the writes of a commit that was refused part of the way, last first. An object that one of them created
 * or restored stays, as pods may be on its nodes by now. Gives a line for each object that is not as it was.
 */
export async function putBack(
  client: Client,
  attempted: readonly Write[],
  namespace: string,
): Promise<string[]> {
  const left: string[] = [];
  for (const { object, live: before, place } of attempted.toReversed()) {
    const title = titleOf(entryOf(object));
    const live = await client.get(kindOf(object), object.metadata.name);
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
    const state = ({ spec, metadata }: Live): unknown[] => [spec, metadata.labels, metadata.annotations];
    if (isDeepStrictEqual(state(live), state(before))) continue;
    const checked = await dryRun(client, [{ object: asItWas(before, object), live, place }]);
    const refusal =
      'reason' in checked ? checked : checked[0] && (await write(client, checked[0], namespace));
    if (refusal) left.push(printable(`${title} could not be put back: ${refusal.message}`));
  }
  return left;
}

/** Reads the object afresh, as the cache may not show a new owner or guard yet. Returns whether it deleted it. */
export async function prune(
  client: Client,
  entry: Entry,
  source: string,
): Promise<boolean | { refused: string }> {
  const object = await client.get(kindOf(entry), entry.name);
  if (!object || !isOwn(object, source) || isPruneDisabled(object.metadata.annotations)) return false;
  try {
    return await client.delete(kindOf(entry), object, { propagationPolicy: 'Background' });
  } catch (error) {
    if (!isRejection(error)) throw error;
    return { refused: error.message };
  }
}

// Carries out a commit's changes through the API server.
import { isDeepStrictEqual } from 'node:util';
import { NodePool, NodeTemplate } from '../../crds/index.js';
import { ApiError, type Client, type Kind, type KubeObject } from '../../operator/sdk/index.js';
import { InputError, syncAnnotations, type Problem } from '../load/index.js';
import { isFields } from '../load/values.js';
import { isOwn, type Refusal, type Write } from './changes.js';
import { entryOf, titleOf, type Entry } from './ownership.js';

type Synced = KubeObject & { kind: string; spec: unknown };

const kindOf = ({ kind }: { kind: string }): Kind<Synced> =>
  kind === NodePool.kind ? NodePool : NodeTemplate;

/** Its own manager, so that an apply never drops what the operator's controllers set. */
const fieldManager = 'poolwright-git';

export interface CheckedWrite extends Write {
  /** Someone added to the spec by hand, which an apply alone would leave in place. */
  reset: boolean;
}

/** The merge patch that leaves `to` and nothing else. */
function replacing(from: unknown, to: unknown): unknown {
  if (!isFields(from) || !isFields(to)) return to;
  return Object.fromEntries(
    Object.keys({ ...from, ...to }).map((key) => [
      key,
      Object.hasOwn(to, key) ? replacing(from[key], to[key]) : null,
    ]),
  );
}

/** One write, so that no mixture of two specs is ever stored, and the spec never stands under an older commit. */
function resetSpec(client: Client, { object, live }: Write, dryRun: boolean): Promise<unknown> {
  const annotations = { [syncAnnotations.commit]: object.metadata.annotations?.[syncAnnotations.commit] };
  const patch = { metadata: { annotations }, spec: replacing(live?.spec, object.spec) };
  return client.patch(kindOf(object), object.metadata.name, patch, { fieldManager, dryRun });
}

/** Whether the server judged the object, as opposed to being unable to. An undeclared field gives a 500. */
function isRejection(error: unknown): error is ApiError {
  if (!(error instanceof ApiError)) return false;
  return [400, 403, 413, 422].includes(error.code) || error.message.includes('not declared in schema');
}

async function check(client: Client, write: Write): Promise<CheckedWrite> {
  const { object, live } = write;
  try {
    const result = await client.apply(kindOf(object), object, { fieldManager, force: true, dryRun: true });
    if (!live || isDeepStrictEqual(result.spec, object.spec)) return { ...write, reset: false };
  } catch (error) {
    // A field added by hand may be what clashes with the commit.
    const inSpec = isRejection(error) && error.causes.some(({ field }) => field?.startsWith('spec'));
    if (!live || !inSpec) throw error;
  }
  await resetSpec(client, write, true);
  return { ...write, reset: true };
}

/** Has the server judge every write, and stores nothing. */
export async function dryRun(client: Client, writes: readonly Write[]): Promise<CheckedWrite[] | Refusal> {
  const checked: CheckedWrite[] = [];
  const problems: Problem[] = [];
  for (const write of writes) {
    try {
      checked.push(await check(client, write));
    } catch (error) {
      if (!isRejection(error)) throw error;
      const cause = `the API server refused ${titleOf(entryOf(write.object))}: ${error.message}`;
      problems.push({ ...write.place, cause, fix: 'correct the manifest, or the policy that refused it' });
    }
  }
  return problems.length > 0 ? { reason: 'Rejected', message: new InputError(problems).message } : checked;
}

export async function write(client: Client, checked: CheckedWrite): Promise<void> {
  if (checked.reset) await resetSpec(client, checked, false);
  await client.apply(kindOf(checked.object), checked.object, { fieldManager, force: true });
}

/** Reads the object afresh, as the cache may not show a new owner yet. Returns whether it deleted it. */
export async function prune(
  client: Client,
  entry: Entry,
  source: string,
): Promise<boolean | { refused: string }> {
  const object = await client.get(kindOf(entry), entry.name);
  if (!object || !isOwn(object, source)) return false;
  try {
    return await client.delete(kindOf(entry), object, { propagationPolicy: 'Background' });
  } catch (error) {
    if (!isRejection(error)) throw error;
    return { refused: error.message };
  }
}

// Takes the deletion of a template or a pool back. Kubernetes cannot clear a deletionTimestamp, so the old object is
// released and another is created under its name, which is all that nodes and revisions know it by.
//
// A record (record.ts) is written first and deleted last. Each write in between follows from the record and the
// object as it then is, so anyone can finish a restore, also while another process is at it: the Git sync,
// `poolwright restore`, or the operator (controller.ts). The operator disrupts no node of a pool that has a record.
import { isDeepStrictEqual } from 'node:util';
import { NodePool, NodeTemplate, poolOverrides, restoreRecordName } from '../../crds/index.js';
import { type Client, ControllerRevision, hasCode, type Kind } from '../../operator/sdk/index.js';
import {
  fieldManager,
  managersFor,
  obstacleTo,
  overridesOn,
  readRestore,
  recordOf,
  type Restorable,
  restoreOf,
  successorOf,
} from './record.js';

export { obstacleTo, type Restorable } from './record.js';

export const kindOf = ({ kind }: { kind: string }): Kind<Restorable> =>
  kind === NodePool.kind ? NodePool : NodeTemplate;

/** A restore takes four steps, and a step is repeated if another writer came first. */
const mostSteps = 20;

/** Throws if the API server would refuse the new object. It stores nothing. */
export async function checkRestore(client: Client, old: Restorable, wanted = old): Promise<void> {
  const successor = successorOf(restoreOf(old, wanted), overridesOn(old));
  await client.create(kindOf(old), successor, { fieldManager, dryRun: true }).catch((error: unknown) => {
    // Storage comes after validation and admission, so this answer means that both have passed.
    if (!hasCode(error, 409) || error.reason !== 'AlreadyExists') throw error;
  });
}

/** Puts `wanted`, with the overrides of the terminating object `old`, in its place. */
export async function beginRestore(
  client: Client,
  namespace: string,
  old: Restorable,
  wanted = old,
): Promise<void> {
  const name = restoreRecordName(old.kind, old.metadata.name);
  const earlier = await client.get(ControllerRevision, name, namespace);
  const isUnderway = earlier !== undefined && readRestore(earlier).uid === old.metadata.uid;
  if (earlier && !isUnderway) await client.delete(ControllerRevision, earlier);
  // Applied, not created: the server then stores `data` in its own spelling, and accepts a patch of the annotations.
  if (!isUnderway)
    await client.apply(ControllerRevision, recordOf(restoreOf(old, wanted), overridesOn(old), namespace), {
      fieldManager,
      force: true,
    });
  await finishRestore(client, namespace, name);
}

/** Carries the restore that this record stands for to its end. Returns false if there is no such record. */
export async function finishRestore(client: Client, namespace: string, name: string): Promise<boolean> {
  for (let step = 0; step < mostSteps; step++) {
    const record = await client.get(ControllerRevision, name, namespace);
    if (!record) return step > 0;
    await advance(client, record).catch((error: unknown) => {
      const wasOvertaken = hasCode(error, 409) || hasCode(error, 404);
      if (!wasOvertaken || step === mostSteps - 1) throw error;
    });
  }
  throw new Error(`The restore ${name} has not ended, as its object keeps changing. Try again.`);
}

/** Makes the next write. */
async function advance(client: Client, record: ControllerRevision): Promise<unknown> {
  const restore = readRestore(record);
  const overrides = overridesOn(record);
  const kind = kindOf(restore.object);
  const live = await client.get(kind, restore.object.metadata.name);
  if (!live) return client.create(kind, successorOf(restore, overrides), { fieldManager });
  const lock = { resourceVersion: live.metadata.resourceVersion };
  const present = overridesOn(live);

  if (live.metadata.uid === restore.uid) {
    if (!isDeepStrictEqual(present, overrides)) {
      const annotations = Object.fromEntries(poolOverrides.map((key) => [key, present[key] ?? null]));
      const { resourceVersion } = record.metadata;
      return client.patch(ControllerRevision, record, { metadata: { annotations } }, { resourceVersion });
    }
    const obstacle = obstacleTo(live);
    if (obstacle) throw new Error(`${live.kind} ${live.metadata.name} ${obstacle.cause}; ${obstacle.fix}`);
    // With the lock, no override can be set after the record has been compared.
    return client.patch(kind, live, { metadata: { finalizers: null } }, lock);
  }

  const managedFields = managersFor(live, restore);
  if (managedFields) return client.patch(kind, live, { metadata: { managedFields } }, lock);
  // Flux or Argo CD may have created the object first, from Git, which has no overrides.
  if (Object.keys(overrides).some((key) => !(key in present)))
    return client.patch(kind, live, { metadata: { annotations: { ...overrides, ...present } } }, lock);
  return client.delete(ControllerRevision, record);
}

// One sync of one GitSource: apply the head if all of it is good, and otherwise hold the last good commit.
import type { GitSource } from '../../crds/index.js';
import type { SourceSpec } from '../../crds/git-source.js';
import {
  progressing,
  ready,
  stalled,
  type DeepReadonly,
  type Outcome,
  type ReconcileContext,
  type StatusOf,
} from '../../operator/sdk/index.js';
import { GitError } from '../git/git.js';
import { printable } from '../load/index.js';
import { dryRun, prune, write } from './apply.js';
import { decideChanges, type Changes, type Refusal, type Situation } from './changes.js';
import type { Follower, Revision } from './follower.js';
import { entryOf, titleOf } from './ownership.js';
import { syncRequestAnnotation } from './request.js';

export interface Sync {
  source: DeepReadonly<Omit<GitSource, 'spec'> & { spec: SourceSpec }>;
  ctx: ReconcileContext<GitSource>;
  follower: Follower;
  observe: () => Pick<Situation, 'live' | 'inventories'>;
}

const short = (commit: string): string => commit.slice(0, 12);

function decide(
  { source, observe }: Sync,
  spec: SourceSpec,
  { commit, path, content }: Revision,
): Changes | Refusal {
  if (content === 'NoSuchPath') {
    // Git drops a folder with its last file. A path that never held the manifests is a slip, though.
    const emptied = source.status?.lastAppliedPath === path;
    if (!emptied || !spec.allowEmpty) {
      const fix = `correct spec.path${emptied ? ', or set spec.allowEmpty to prune everything' : ''}`;
      return { reason: 'PathNotFound', message: printable(`${path}: no such file or folder; ${fix}`) };
    }
  } else if ('reason' in content) {
    return content;
  }
  const manifests = content === 'NoSuchPath' ? { templates: [], pools: [], sources: [] } : content;
  const { prune, allowEmpty } = spec;
  return decideChanges({ source: source.metadata.name, prune, allowEmpty, commit, manifests, ...observe() });
}

/** Changes nothing if the server refuses any write. A deletion that it refuses is added to the waits. */
async function carryOut(
  { source, ctx }: Sync,
  commit: string,
  changes: Changes,
): Promise<Refusal | undefined> {
  const writes = await dryRun(ctx.client, changes.writes);
  if ('reason' in writes) return writes;

  // An object enters the inventory before it exists, so that a crash cannot leave one unaccounted for.
  const known = source.status?.inventory ?? [];
  const titles = new Set(known.map(titleOf));
  const added = changes.inventory.filter((entry) => !titles.has(titleOf(entry)));
  if (added.length > 0) await ctx.writeStatus({ inventory: [...known, ...added] });

  const note = (reason: string, title: string): void => {
    ctx.log.info({ commit, target: title }, reason);
    ctx.event(source, { type: 'Normal', reason, message: `${reason} ${title} at commit ${short(commit)}` });
  };
  for (const checked of writes) {
    await write(ctx.client, checked);
    note('Applied', titleOf(entryOf(checked.object)));
  }
  for (const entry of changes.deletions) {
    const pruned = await prune(ctx.client, entry, source.metadata.name);
    if (pruned === true) note('Pruned', titleOf(entry));
    else if (pruned) changes.waits.push(printable(`The API server refuses that: ${pruned.refused}`));
  }
  return undefined;
}

/** Undoes hand edits while the head cannot be applied. It deletes nothing. Returns a line for the condition. */
async function holdLastGood(sync: Sync): Promise<string> {
  const { spec } = sync.source;
  const {
    lastAppliedCommit: commit,
    lastAppliedPath: path = spec.path,
    lastAppliedPatches: patches,
  } = sync.source.status ?? {};
  if (commit === undefined) return 'Nothing has been applied.';
  const good = await sync.follower.lastGood(spec, { commit, path, patches }, sync.ctx);
  const changes = good && decide(sync, { ...spec, prune: false, allowEmpty: true }, good);
  const held = changes && !('reason' in changes) && !(await carryOut(sync, commit, changes));
  return held
    ? `Commit ${short(commit)} stays in force.`
    : `The objects of commit ${short(commit)} are left as they are.`;
}

/** Conditions and events have a size limit, and the first problems are enough to start on. */
function firstLines(message: string): string {
  const lines = message.split('\n').map((line) => line.slice(0, 1500));
  return [...lines.slice(0, 20), ...(lines.length > 20 ? [`and ${lines.length - 20} more`] : [])].join('\n');
}

export async function reconcile(sync: Sync): Promise<Outcome<StatusOf<GitSource>>> {
  const { source, ctx, follower } = sync;
  const { spec } = source;
  const request = source.metadata.annotations?.[syncRequestAnnotation];
  const {
    lastAppliedCommit,
    lastAppliedPath,
    lastAppliedPatches,
    lastAttemptedCommit,
    inventory,
    conditions,
  } = source.status ?? {};
  const kept = {
    lastAppliedCommit,
    lastAppliedPath,
    lastAppliedPatches,
    lastAttemptedCommit,
    inventory,
    lastHandledSyncRequest: request,
  };
  if (spec.suspend)
    return ready({
      reason: 'Suspended',
      message: 'Nothing is synced until spec.suspend is unset.',
      status: kept,
    });

  const head = await follower.head(spec, JSON.stringify([source.metadata.generation, request]), ctx);
  const status = head instanceof GitError ? kept : { ...kept, lastAttemptedCommit: head.commit };

  async function fail(reason: string, cause: string): Promise<Outcome<StatusOf<GitSource>>> {
    const message = `${cause}\n${await holdLastGood(sync)}`;
    if (conditions?.find(({ type }) => type === 'Ready')?.message !== message) {
      ctx.log.warn({ reason, message }, 'Sync failed');
      ctx.event(source, { type: 'Warning', reason, message });
    }
    // An outage ends by itself, and a Secret may be applied after its source. The rest waits for a person.
    const mayPass = reason === 'FetchFailed' || reason === 'SecretNotFound';
    return (mayPass ? progressing : stalled)(reason, message, { status, after: follower.wait });
  }
  if (head instanceof GitError) return fail(head.reason, head.message);
  const refuse = ({ reason, message }: Refusal): ReturnType<typeof fail> =>
    fail(reason, `Commit ${short(head.commit)} is not applied: ${firstLines(message)}`);

  const changes = follower.rejection ?? decide(sync, spec, head);
  if ('reason' in changes) return refuse(changes);
  follower.rejection = await carryOut(sync, head.commit, changes);
  if (follower.rejection) return refuse(follower.rejection);
  follower.applied(head);

  const { waits } = changes;
  const applied = {
    lastAppliedCommit: head.commit,
    lastAppliedPath: head.path,
    lastAppliedPatches: head.patches,
    inventory: changes.inventory,
  };
  const report = { status: { ...status, ...applied }, after: follower.wait };
  const sources =
    typeof head.content === 'object' && 'sources' in head.content && head.content.sources.length > 0;
  const message = `Applied commit ${short(head.commit)}${sources ? ', apart from its GitSources' : ''}.`;
  if (waits.length === 0) return ready({ ...report, reason: 'Synced', message });
  return progressing('WaitingForDeletion', `${message}\n${firstLines(waits.join('\n'))}`, report);
}

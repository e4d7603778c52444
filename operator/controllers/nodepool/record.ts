// Keeps a pool's ControllerRevisions: its history, and what its claims are launched from.
import { annotations, blueprintChanges, labels, type TemplateSpec } from '../../../crds/index.js';
import type { Images } from '../../cloud/cloud.js';
import { type Context, ControllerRevision, type DeepReadonly } from '../../sdk/index.js';
import { followsImage, type ImageHistory, imagesToTake } from '../../snapshot/images.js';
import {
  committedRevision,
  type PoolRecord,
  readRevision,
  type Revision,
  unreadableRevision,
  type UnreadableRevision,
} from '../../snapshot/pool.js';
import type { Dependencies } from '../shared/index.js';
import {
  addedImages,
  chooseRevision,
  expiredRevisions,
  newestFirst,
  revisionName,
  newestRevisionNumber,
} from '../../snapshot/revisions.js';

export interface Committed {
  readonly pool: PoolRecord;
  readonly template: TemplateSpec;
  readonly templateCommit?: string;
  /** Up to today's images. Empty while the cloud cannot say what those are. */
  readonly imageHistory: ImageHistory;
}

type Stored = readonly DeepReadonly<ControllerRevision>[];

const readAll = (stored: Stored): Revision[] => stored.flatMap((it) => readRevision(it) ?? []);

/**
 * Makes the committed spec the pool's highest revision, and returns its images. Nothing, if a new revision is
 * needed and the cloud has not named its images.
 * A revision that cannot be read is never replaced: if it has the name that is needed, it is returned instead.
 */
export async function recordRevision(
  ctx: Context,
  deps: Dependencies,
  committed: Committed,
  stored: Stored,
): Promise<{ readonly images: Images } | UnreadableRevision | undefined> {
  const { pool, template, imageHistory } = committed;
  const { namespace } = deps;
  const revisions = readAll(stored);
  const { hash, blueprint } = committedRevision(pool, template);
  const [previous] = newestFirst(revisions);
  const images = imagesToTake(imageHistory, template, previous, ctx.clock.now());
  const choice = chooseRevision(revisions, hash, followsImage(pool.spec, template) ? images : undefined);
  if (choice.type === 'keep') {
    const { name = '', images: own } = choice.revision;
    const added = addedImages(own, images);
    if (Object.keys(added).length === 0) return { images: own };
    // Its `data` cannot change, and a new revision would replace every node.
    const all = { ...own, ...added };
    const metadata = { annotations: { [annotations.addedImages]: JSON.stringify(all) } };
    await ctx.client.patch(ControllerRevision, { metadata: { name, namespace } }, { metadata });
    return { images: all };
  }

  const changes = previous ? blueprintChanges(previous.blueprint, blueprint).map(({ field }) => field) : [];
  // The pool and the template each name the commit that last changed them. Take it from the one that changed the hash.
  const poolAlone = changes.length > 0 && changes.every((field) => field.startsWith('pool.'));
  const commit = poolAlone ? pool.commit : committed.templateCommit;
  const number = newestRevisionNumber(stored) + 1;
  const notes = {
    [annotations.activatedAt]: new Date(ctx.clock.now()).toISOString(),
    ...(previous?.name && { [annotations.previousRevision]: previous.name }),
  };

  if (choice.type === 'reactivate') {
    const { name = '', verdict, verdictFault } = choice.revision;
    // An unreadable verdict counts as none already, and is set aside when the next one is recorded.
    const cleared = verdict?.result === 'Good' || verdictFault ? {} : { [annotations.verdict]: null };
    const metadata = { annotations: { ...notes, ...cleared, [annotations.commit]: commit ?? null } };
    await ctx.client.patch(
      ControllerRevision,
      { metadata: { name, namespace } },
      { metadata, revision: number },
    );
    ctx.log.info({ revision: name, hash, commit, changes }, 'Returned to an earlier revision');
    return { images: choice.revision.images };
  }

  if (!images) return undefined;
  const name = revisionName(pool.name, hash, images);
  const namesake = stored.find(({ metadata }) => metadata.name === name);
  const unreadable = namesake && unreadableRevision(namesake);
  if (unreadable) return unreadable;
  const metadata = {
    name,
    namespace,
    labels: { [labels.pool]: pool.name },
    annotations: { ...notes, ...(commit && { [annotations.commit]: commit }) },
  };
  // Applied, not created: the server then stores `data` in its own spelling. In any other, a later patch of
  // the annotations would count as a change to `data`, which is refused.
  await ctx.client.apply(
    ControllerRevision,
    { metadata, revision: number, data: { templateHash: hash, blueprint, images } },
    { force: true },
  );
  ctx.log.info({ revision: name, hash, commit, changes }, 'Recorded a revision');
  return { images };
}

export async function pruneRevisions(ctx: Context, deps: Dependencies, pool: PoolRecord): Promise<void> {
  const stored = deps.caches.revisions.byIndex('pool', pool.name);
  const inUse = new Set([
    pool.undo?.to,
    ...deps.caches.nodeClaims
      .byIndex('pool', pool.name)
      .map(({ spec }) => spec.revision ?? spec.templateHash),
    ...deps.caches.nodes
      .byIndex('pool', pool.name)
      .map(
        ({ metadata }) =>
          metadata.annotations?.[annotations.revision] ?? metadata.labels?.[labels.templateHash],
      ),
  ]);
  const expired = new Set(expiredRevisions(readAll(stored), inUse).map(({ name }) => name));
  for (const revision of stored)
    if (expired.has(revision.metadata.name)) await deps.missingRevisions.discard(ctx, revision);
}

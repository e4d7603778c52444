// A cluster as it is just after a merge: its objects are applied, and the operator has recorded their revisions.
import type { ClusterPolicy, NodePool, NodeTemplate } from '../../../crds/index.js';
import { isDeepStrictEqual } from 'node:util';
import { reservationSelectorOf, zoneSelectorOf } from '../../cloud/planning/index.js';
import type { Cluster, Snapshot } from '../../snapshot/cluster.js';
import { groupBy } from '../../snapshot/collections.js';
import { followsImage, imageSourceOf, imagesToTake, withImages } from '../../snapshot/images.js';
import { committedRevision, readPool, readTemplate } from '../../snapshot/pool.js';
import type { PoolRecord, Revision, TemplateRecord } from '../../snapshot/pool.js';
import { chooseRevision, newestFirst, revisionName } from '../../snapshot/revisions.js';
import { unknownPool } from '../fleet/pools.js';

/** The pools and templates that a commit holds, as written. */
export interface Proposal {
  readonly pools: readonly NodePool[];
  readonly templates: readonly NodeTemplate[];
  /** If absent, the cluster keeps its own. */
  readonly policies?: readonly ClusterPolicy[];
}

/** A copy of the cluster. Without a proposal, it only has the revisions that the operator has yet to record. */
export function merged({ cluster: before, now }: Snapshot, proposal?: Proposal): Cluster {
  const cluster = before.clone();
  if (proposal) apply(cluster, proposal);
  // The revisions that are recorded below must not pass for those of an earlier release.
  if (cluster.revisions.size === 0) cluster.memory = { daemonsCheckedSince: 0, ...cluster.memory };
  const byPool = groupBy(cluster.revisions.values(), ({ pool }) => pool);
  for (const pool of cluster.pools.values()) {
    const template = cluster.templates.get(pool.spec.templateRef.name);
    const known = newestFirst(byPool.get(pool.name) ?? []);
    const revision =
      template && !pool.invalid && !pool.deleting && revisionToRecord(pool, template, known, now);
    if (revision)
      cluster.revisions.set(revision.name!, {
        ...revision,
        number: (known[0]?.number ?? 0) + 1,
        activatedAt: now,
      });
  }
  return cluster;
}

/** What the cloud has said of the template is kept while it still holds. Only the cloud can answer for another spec. */
export function applyTemplate({ templates }: Cluster, template: NodeTemplate): void {
  const record = readTemplate(template);
  const known = templates.get(record.name);
  const { spec, zones, images, imageHistory, exclusions, reservations, shiftedZones, warnings } = known ?? {};
  templates.set(record.name, {
    ...record,
    ...(shiftedZones && { shiftedZones }),
    ...(isDeepStrictEqual(spec, record.spec) && warnings && { warnings }),
    ...(zoneSelectorOf(spec) === zoneSelectorOf(record.spec) && { zones, exclusions }),
    ...(reservationSelectorOf(spec) === reservationSelectorOf(record.spec) && { reservations }),
    ...(spec &&
      record.spec &&
      imageSourceOf(spec) === imageSourceOf(record.spec) && { images, imageHistory }),
  });
}

function apply(cluster: Cluster, { pools, templates, policies }: Proposal): void {
  for (const name of policies ? [...cluster.policies.keys()] : []) cluster.setPolicy(name, undefined);
  for (const policy of policies ?? []) cluster.set(policy);
  for (const template of templates) applyTemplate(cluster, template);
  const kept = new Set(pools.map(({ metadata }) => metadata.name));
  const known = new Set([
    ...cluster.pools.keys(),
    ...[...cluster.nodes.values()].flatMap(({ pool }) => pool ?? []),
  ]);
  for (const name of known)
    if (!kept.has(name))
      cluster.pools.set(name, { ...(cluster.pools.get(name) ?? unknownPool(name)), deleting: true });
  for (const pool of pools) {
    // Git does not own the overrides or the status, so a merge leaves them as they are.
    const {
      pausedByHand = false,
      retryAt = 0,
      undo,
      replaceBefore,
      wokenAt,
      hasNewerImage,
    } = cluster.pools.get(pool.metadata.name) ?? {};
    const left = { pausedByHand, retryAt, undo, replaceBefore, wokenAt, hasNewerImage };
    cluster.pools.set(pool.metadata.name, { ...readPool(pool), ...left });
  }
}

/** Nothing, if the pool's newest revision will do. */
function revisionToRecord(
  pool: PoolRecord,
  template: TemplateRecord,
  known: readonly Revision[],
  now: number,
): Revision | undefined {
  if (!template.spec) return undefined;
  const committed = committedRevision(pool, template.spec);
  const followImage = followsImage(pool.spec, template.spec);
  const today = todaysImages(pool, template, known[0]);
  // A pool that follows its image ends at today's, however young that is.
  const history = today && !followImage && withImages(template.imageHistory, template.spec, today, now);
  const images = history ? imagesToTake(history, template.spec, known[0], now) : today;
  const choice = chooseRevision(known, committed.hash, followImage ? images : undefined);
  if (choice.type === 'create')
    return {
      ...committed,
      name: revisionName(pool.name, committed.hash, images ?? {}),
      images: images ?? {},
    };
  const { verdict } = choice.revision;
  return choice.type === 'keep'
    ? undefined
    : { ...choice.revision, verdict: verdict?.result === 'Good' ? verdict : undefined };
}

/** What the template resolves to, as far as the cluster says. A pool's status may tell only that it is something newer. */
export function todaysImages(
  { hasNewerImage }: PoolRecord,
  { spec, images }: TemplateRecord,
  newest: Revision | undefined,
): Revision['images'] | undefined {
  const named = spec!.image.ids ?? images;
  if (named || !newest || imageSourceOf(newest.blueprint.template) !== imageSourceOf(spec!)) return named;
  return hasNewerImage
    ? Object.fromEntries(Object.keys(newest.images).map((variant) => [variant, 'a newer image']))
    : undefined;
}

// What a merge makes of each pool, and what a reviewer could not tell from the diff in Git.
import { describeAmount, policyName, type FieldChange } from '../../../crds/index.js';
import type { Cluster, Snapshot } from '../../snapshot/cluster.js';
import { sum } from '../../snapshot/collections.js';
import { agedAt, withImages } from '../../snapshot/images.js';
import type { Revision } from '../../snapshot/pool.js';
import { changesBetween, sameImages } from '../../snapshot/revisions.js';
import { capacityOf } from '../fleet/expected.js';
import type { Fleet } from '../fleet/index.js';
import { isHalted, overridesOf, poolsOf, type Pool } from '../fleet/pools.js';
import { revisionOf } from '../fleet/roles.js';
import { scopesOf } from '../provisioning/limits.js';
import type { PlannedPool, PlanWarning } from '../types.js';
import { merged, todaysImages } from './merge.js';
import { describeSchedules } from './schedules.js';

/** What the pool's nodes run once nothing more is committed. After an undo or a halt, that is not what Git has. */
const settledOn = (pool: Pool): Revision | undefined => (isHalted(pool) && pool.lastGood) || pool.target;

/** A changed `image` says more than the ids that follow from it. */
function changesOf(before: Revision, after: Revision): FieldChange[] {
  const all = changesBetween(before, after);
  const isNamed = all.some(({ field }) => field.startsWith('template.image.'));
  return all.filter(({ field }) => !isNamed || !field.startsWith('images.'));
}

/** `fleet` is that of the snapshot with the merge, before any step. */
export function describePools(
  snapshot: Snapshot,
  fleet: Fleet,
): { pools: PlannedPool[]; warnings: PlanWarning[] } {
  const before = merged(snapshot);
  const old = poolsOf(before, 'preview');
  const running = new Set([...before.nodes.values()].map(({ pool }) => pool));
  const all = [...fleet.pools.values()];
  const isAdded = ({ name }: Pool): boolean => !old.has(name) && !running.has(name);
  const pools = all.map((pool): PlannedPool => {
    const was = old.get(pool.name);
    const [from, to] = [was && settledOn(was), pool.revisions[0]];
    const isSame = was?.revisions[0]?.name === to?.name;
    const overrides = overridesOf(pool, fleet.cluster);
    const older = fleet
      .nodesOf(pool)
      .map((managed) => revisionOf(managed, pool))
      .find((it) => it && it !== to);
    return {
      name: pool.name,
      templateHash: pool.committed?.hash ?? '',
      ...(from && to && !pool.deleting && { changes: isSame ? [] : changesOf(from, to) }),
      ...(!pool.deleting && { template: pool.spec.templateRef.name }),
      ...(isSame && older && to && !pool.undo && !pool.deleting && { pending: changesOf(older, to) }),
      ...(to && !pool.deleting && Object.keys(to.images).length > 0 && { images: to.images }),
      ...(pool.deleting ? { change: 'Removed' } : isAdded(pool) && { change: 'Added' }),
      ...(overrides.length > 0 && { overrides }),
      ...(pool.spec.schedules?.length && !pool.deleting && { schedules: describeSchedules(fleet, pool) }),
    };
  });
  const deleted = all.flatMap((pool) => (pool.deleting ? (old.get(pool.name) ?? []) : []));
  const warnings = all.flatMap((pool) => {
    if (pool.deleting) return [];
    // A new pool may be a deleted one under another name.
    const predecessors = isAdded(pool) ? deleted : [old.get(pool.name) ?? []].flat();
    const found = [
      ...predecessors.flatMap((was) => returningChanges(was, pool)),
      ...recommitted(before, old.get(pool.name), pool),
      ...releasedEarly(old.get(pool.name), pool),
      ...newerImage(snapshot, fleet, pool),
    ];
    return found.map((warning) => ({ object: `NodePool ${pool.name}`, ...warning }));
  });
  return { pools, warnings: [...warnings, ...exceededLimits(fleet)] };
}

type Finding = Omit<PlanWarning, 'object'>;

/** Git still holds a change that was undone or has failed, so the next revision has it too, unless that is taken out. */
function returningChanges(was: Pool, pool: Pool): Finding[] {
  const [good, bad, next] = [settledOn(was), was.revisions[0], pool.revisions[0]];
  if (!(was.undo ?? was.failure) || !good || !bad || !next || [good.name, bad.name].includes(next.name))
    return [];
  const changedAgain = changesBetween(bad, next).map(({ field }) => field);
  const hasOtherImage = changedAgain.some((field) => field.startsWith('template.image.'));
  const returning = changesOf(good, bad)
    .map(({ field }) => field)
    .filter((field) => !changedAgain.includes(field) && !(hasOtherImage && field.startsWith('images.')))
    .join(', ');
  if (!was.undo) {
    const message = `this change tries ${returning} again, which halted the roll of ${was.name}, as ${was.failure!.message}; revert that, unless this is its cure`;
    return returning ? [{ reason: 'FailedChangeReturns', message }] : [];
  }
  const lifts = `this change lifts the undo of ${was.name}`;
  if (returning)
    return [
      {
        reason: 'UndoLifted',
        message: `${lifts}, so what was undone rolls out again: ${returning}; to keep it out, revert it in this change`,
      },
    ];
  return was.name === pool.name
    ? [{ reason: 'UndoLifted', message: `${lifts}; nothing that was undone comes back` }]
    : [];
}

function recommitted({ revisions }: Cluster, was: Pool | undefined, pool: Pool): Finding[] {
  const { name, verdict } = revisions.get(pool.revisions[0]?.name ?? '') ?? {};
  if (!verdict || name === was?.revisions[0]?.name) return [];
  const fate =
    verdict.result === 'Failed' ? `failed, as ${verdict.message}` : verdict.undoneAt && 'was undone';
  return fate
    ? [{ reason: 'FailedChangeReturns', message: `this change returns to ${name!}, which ${fate}` }]
    : [];
}

function releasedEarly(was: Pool | undefined, pool: Pool): Finding[] {
  const { awaited } = was ?? {};
  if (
    !awaited ||
    pool.awaited ||
    pool.spec.rollout.after?.includes(awaited.pool) ||
    pool.target?.name === was!.target?.name
  )
    return [];
  return [
    { reason: 'NotProved', message: `this change ends a wait that has not been met: ${awaited.message}` },
  ];
}

function newerImage({ cluster: before, now }: Snapshot, { cluster }: Fleet, pool: Pool): Finding[] {
  const template = cluster.templates.get(pool.spec.templateRef.name);
  const [newest] = pool.revisions;
  const images = template?.spec && newest && todaysImages(pool, template, newest);
  if (!images) return [];
  const until = agedAt(template.spec, withImages(template.imageHistory, template.spec, images, now).at(-1)!);
  const aged = until > now ? ` before ${new Date(until).toISOString()}, because of image.minAge` : '';
  if (!sameImages(images, newest.images)) {
    const message = `its template now resolves to a newer image, which the pool takes with a later roll, or by itself with rollout.followImage${aged && `, but not${aged}`}`;
    return [{ reason: 'NewerImage', message }];
  }
  const own = [...before.revisions.values()].filter((it) => it.pool === pool.name);
  return aged && own.length > 0 && !own.some((it) => sameImages(it.images, images))
    ? [{ reason: 'WaitsForImage', message: `it does not take the newer image${aged}` }]
    : [];
}

function exceededLimits(fleet: Fleet): PlanWarning[] {
  return scopesOf(fleet).flatMap(({ limits, nodes, pool }) =>
    Object.entries(pool?.deleting ? {} : limits).flatMap(([resource, limit]): PlanWarning[] => {
      const used = sum(nodes, (managed) => capacityOf(fleet, managed)[resource] ?? 0);
      if (used <= limit) return [];
      const [object, owner] = pool
        ? [`NodePool ${pool.name}`, 'it']
        : [`ClusterPolicy ${policyName}`, 'the cluster'];
      const message = `its limit of ${resource} is ${describeAmount(resource, limit)}, and ${owner} has ${describeAmount(resource, used)}; no node is removed for that, but pending pods get no new node${pool ? ' from it' : ''} until it has shrunk below the limit`;
      return [{ object, reason: 'LimitBelowUse', message }];
    }),
  );
}

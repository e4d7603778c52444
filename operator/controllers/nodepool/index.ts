// The NodePool controller, where a commit enters. It records the pool's spec and template as a revision (record.ts,
// which asks snapshot/revisions.ts whether to keep, reactivate or create one). The planner sees that revision and rolls to it;
// no roll is driven from here. The controller then shows the planner's report as the pool's status, and keeps a
// deleted pool until its nodes are gone.
import { finalizer, NodePool, restoreRecordName } from '../../../crds/index.js';
import type { Images } from '../../cloud/cloud.js';
import type { PoolReport } from '../../planner/index.js';
import {
  type ConditionUpdate,
  type ControllerHandle,
  ControllerRevision,
  type DeepReadonly,
  messageOf,
  type Operator,
  type Outcome,
  progressing,
  ready,
  type ReconcileContext,
  stalled,
  type StatusOf,
} from '../../sdk/index.js';
import { untilAged, withImages } from '../../snapshot/images.js';
import { committedRevision, readPool, readTemplate } from '../../snapshot/pool.js';
import type { ImageResolver } from '../nodetemplate/images.js';
import type { Dependencies } from '../shared/index.js';
import { pruneRevisions, recordRevision } from './record.js';
import { sameImages, newestRevisionNumber } from '../../snapshot/revisions.js';

type CachedPool = DeepReadonly<NodePool>;
type PoolContext = ReconcileContext<NodePool>;
type PoolOutcome = Outcome<StatusOf<NodePool>> | undefined;

const restoring = progressing(
  'Restoring',
  'Its deletion is being taken back. Until that ends, its nodes stay.',
);

export function addNodePoolController(
  operator: Operator,
  deps: Dependencies,
  resolver: ImageResolver,
): ControllerHandle {
  return operator.controller({
    name: 'pool',
    for: deps.caches.pools,
    finalizer: { name: finalizer, cleanup: (pool, ctx) => cleanup(pool, ctx, deps) },
    writes: [{ kind: ControllerRevision, namespace: deps.namespace, verbs: ['create', 'patch', 'delete'] }],
    reconcile: (pool, ctx) => reconcile(pool, ctx, deps, resolver),
  });
}

async function reconcile(
  object: CachedPool,
  ctx: PoolContext,
  deps: Dependencies,
  resolver: ImageResolver,
): Promise<PoolOutcome> {
  const pool = readPool(object);
  const templateName = object.spec.templateRef.name;
  const templateObject = ctx.get(deps.caches.templates, templateName);
  const template = templateObject && readTemplate(templateObject);
  // No await may come between these two, or a revision that has just been deleted would be recorded anew.
  while (deps.missingRevisions.isAnyOf(pool.name)) await deps.missingRevisions.putBack(ctx, pool.name);
  const stored = ctx.byIndex(deps.caches.revisions, 'pool', pool.name);

  /**
   * For a spec that cannot become a revision. The planner goes on with the recorded ones, so its counts are still
   * shown.
   */
  const refuse = (reason: string, message: string, outcome = stalled, after?: number): PoolOutcome => {
    const status = {
      ...deps.plannerStatus.reports.get(pool.name)?.report.status,
      observedTemplateGeneration: template?.generation,
    };
    ctx.event(object, { type: 'Warning', reason, message });
    return outcome(reason, message, {
      status,
      after,
      conditions: [{ type: 'RolledOut', status: false, reason, message }],
    });
  };
  if (pool.invalid !== undefined)
    return refuse('InvalidSpec', `${pool.invalid}. Correct NodePool ${pool.name}.`);
  if (!template) {
    const message = `NodePool ${pool.name} refers to NodeTemplate ${templateName}, which does not exist. Add it, or correct templateRef.`;
    const left = graceLeft(object, ctx.clock.now());
    return left > 0
      ? refuse('TemplateMissing', message, progressing, left)
      : refuse('TemplateMissing', message);
  }
  if (!template.spec)
    return refuse('InvalidTemplate', `NodeTemplate ${templateName}: ${template.invalid ?? ''}. Correct it.`);

  // A cloud that cannot answer holds up a new revision, and nothing else.
  const resolution = await resolver.resolve(template.spec, ctx).catch((error: unknown) => ({ error }));
  if ('rejected' in resolution)
    return refuse('TemplateRejected', `NodeTemplate ${templateName}: ${resolution.rejected}`);
  const images = 'images' in resolution ? resolution.images : undefined;
  const now = ctx.clock.now();
  const imageHistory = images ? withImages(template.imageHistory, template.spec, images, now) : [];
  const committed = { pool, template: template.spec, templateCommit: template.commit, imageHistory };
  const recorded = await recordRevision(ctx, deps, committed, stored);
  if (!recorded) {
    throw new Error(
      `The images of NodeTemplate ${templateName} are unknown: ${'error' in resolution ? messageOf(resolution.error) : ''}`,
    );
  }
  if ('fault' in recorded) {
    const { name, fault } = recorded;
    const next = `Run \`kubectl delete controllerrevision ${name} --namespace ${deps.namespace}\` to have it recorded again.`;
    return refuse('RecordUnreadable', `The revision ${name} cannot be read (${fault}). ${next}`);
  }
  await pruneRevisions(ctx, deps, pool);

  if (deps.restores.has(pool.name, ctx)) return restoring;
  const { trouble } = deps.plannerStatus;
  if (trouble !== undefined) return progressing('CannotPlan', trouble);
  // A report about an older spec says nothing of this one. The pass that follows will wake this pool again.
  const report = currentReport(object, deps);
  const { hash } = committedRevision(pool, template.spec);
  if (
    report?.status.observedTemplateGeneration !== template.generation ||
    report.status.templateHash !== hash
  )
    return undefined;
  const after = untilAged(imageHistory, template.spec, now);
  const conditions = images ? [imageCondition(recorded.images, images, after !== undefined)] : [];
  return outcomeOf(withWriteError(report, deps.plannerStatus.unrecorded), conditions, after);
}

/**
 * A missing template may be applied a moment later, and Stalled fails a sync at once. A mistyped one never comes, and
 * until the pool is Stalled, the commit that corrects it waits behind the sync.
 */
function graceLeft({ status }: CachedPool, now: number): number {
  const grace = 60_000;
  const known = status?.conditions?.find(
    ({ type, reason }) => reason === 'TemplateMissing' && (type === 'Reconciling' || type === 'Stalled'),
  );
  if (!known) return grace;
  return known.type === 'Stalled' ? 0 : Date.parse(known.lastTransitionTime) + grace - now;
}

/** It is not Stalled, as a write may fail once and succeed at the next try. */
function withWriteError(report: PoolReport, error: string | undefined): PoolReport {
  if (error === undefined || report.health === 'stalled') return report;
  const message = `The operator cannot write its records, so it launches nodes and drains only interrupted ones: ${error}`;
  return { ...report, health: 'waiting', reason: 'CannotRecord', message };
}

function currentReport(
  { metadata: { name, generation } }: CachedPool,
  deps: Dependencies,
): PoolReport | undefined {
  const { report, target } = deps.plannerStatus.reports.get(name) ?? {};
  return report?.generation === generation &&
    target === newestRevisionNumber(deps.caches.revisions.byIndex('pool', name))
    ? report
    : undefined;
}

const rolledOut = ({ rolledOut: { done, reason, message } }: PoolReport): ConditionUpdate => ({
  type: 'RolledOut',
  status: done,
  reason,
  message,
});

function outcomeOf(report: PoolReport, more: readonly ConditionUpdate[], after?: number): PoolOutcome {
  const { health, reason, message, status } = report;
  const details = { status, conditions: [rolledOut(report), ...more], after };
  if (health === 'ready') return ready({ ...details, reason, message });
  return (health === 'waiting' ? progressing : stalled)(reason, message, details);
}

function imageCondition(recorded: Images, today: Images, isYoung: boolean): ConditionUpdate {
  if (sameImages(recorded, today)) return { type: 'ImageCurrent', status: true, reason: 'ImageCurrent' };
  const message =
    `The template now names ${Object.values(today).join(', ')}, and the pool keeps ${Object.values(recorded).join(', ')}. ` +
    `To roll, commit that version or set rollout.followImage${isYoung ? ', which waits for image.minAge' : ''}.`;
  return { type: 'ImageCurrent', status: false, reason: 'NewerImage', message };
}

/** The planner drains the nodes. With `deletionPolicy: Orphan`, each NodeClaim releases its machine. */
async function cleanup(pool: CachedPool, ctx: PoolContext, deps: Dependencies): Promise<PoolOutcome> {
  const { name } = pool.metadata;
  // Read for the subscription: the pool may yet be restored, and until then launches from its revisions.
  ctx.byIndex(deps.caches.revisions, 'pool', name);
  await deps.missingRevisions.putBack(ctx, name);
  if (deps.restores.has(name, ctx)) return restoring;

  const nodeClaims = ctx.byIndex(deps.caches.nodeClaims, 'pool', name);
  const held = ctx
    .byIndex(deps.caches.nodes, 'pool', name)
    .filter(({ metadata }) => metadata.finalizers?.includes(finalizer));
  const left = Math.max(nodeClaims.length, held.length);
  if (left > 0) {
    const report = currentReport(pool, deps);
    if (report?.health === 'stalled') return outcomeOf(report, []);
    const message = `Waiting for ${left === 1 ? 'its last node' : `${left} nodes`} to go.`;
    return progressing(
      'Removing',
      message,
      report && { status: report.status, conditions: [rolledOut(report)] },
    );
  }
  // A new leader waits for its first pass.
  const { reports, trouble } = deps.plannerStatus;
  if (reports.get(name)?.report.awaitsTrial ?? (!reports.has(name) && trouble === undefined))
    return progressing('Removing', 'Waiting for the verdict on the canary that has its last pods.');
  // The caches may not show a restore yet, nor the pool that it has made, and deleted revisions do not come back.
  if (await ctx.client.get(ControllerRevision, restoreRecordName(NodePool.kind, name), deps.namespace))
    return { ...restoring, after: 1000 };
  if ((await ctx.client.get(NodePool, name))?.metadata.uid !== pool.metadata.uid) return undefined;
  for (const revision of deps.caches.revisions.byIndex('pool', name))
    await deps.missingRevisions.discard(ctx, revision);
  return undefined;
}

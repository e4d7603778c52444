// One machine's life: launch, register, follow the pool in place, and notice when it has to go.
import { finalizer, NodeClaim, type TemplateSpec } from '../../../crds/index.js';
import { offeringLabels } from '../../cloud/planning/index.js';
import {
  ConfigMap,
  type ConditionUpdate,
  type ControllerHandle,
  ControllerRevision,
  Node,
  type Operator,
  progressing,
  ready,
  stalled,
} from '../../sdk/index.js';
import { changeNode } from '../amend.js';
import { addHandOverController } from '../hand-over/controller.js';
import * as change from '../node-changes.js';
import { History } from '../records.js';
import { type CachedClaim, type CachedNode, plain, type World } from '../world.js';
import { cleanup, orphaned, release } from './cleanup.js';
import { causeOn, dismiss, noteCause } from './departure.js';
import { drain, drainWrites } from './drain.js';
import { labelsOf, launch, revisionOf, tagsHashOf } from './launch.js';
import { hasRegistered, isNodeDeleted, lossOf } from './loss.js';
import { type ClaimContext, type ClaimOutcome, draining } from './status.js';

export function addClaimController(operator: Operator, world: World, handOver = false): ControllerHandle {
  const history = new History(world);
  addHandOverController(operator, world, handOver);
  return operator.controller({
    name: 'claim',
    for: world.claims,
    concurrency: 32,
    finalizer: { name: finalizer, cleanup: (claim, ctx) => cleanup(claim, ctx, world, history) },
    writes: [
      { kind: NodeClaim, verbs: ['patch', 'delete'] },
      { kind: Node, verbs: ['patch', 'delete'] },
      ...drainWrites,
      { kind: ControllerRevision, namespace: world.namespace, verbs: ['patch'] },
      { kind: ConfigMap, namespace: world.namespace, verbs: ['create', 'patch'] },
    ],
    reconcile: (claim, ctx) => reconcile(claim, ctx, world),
  });
}

async function reconcile(given: CachedClaim, ctx: ClaimContext, world: World): Promise<ClaimOutcome> {
  const { client } = ctx;
  const record = ctx.get(world.poolSpecs, given.spec.pool);
  const pool = record?.invalid === undefined ? record?.spec : undefined;
  const template = plain<TemplateSpec | undefined>(
    pool && ctx.get(world.templateSpecs, pool.templateRef.name)?.spec,
  );
  const orphaning = record?.deleting === true && pool?.deletionPolicy === 'Orphan';

  const unlaunched = !given.status?.providerID && !given.status?.failure && !causeOn(given) && !orphaning;
  const claim = unlaunched ? await launch(given, template, ctx, world) : given;
  const { providerID, failure } = claim.status ?? {};
  const [found] = providerID === undefined ? [] : ctx.byIndex(world.nodes, 'providerID', providerID);

  const loss = causeOn(claim) ? undefined : await lossOf(claim, found, ctx, world);
  if (loss?.isFailure) {
    const { reason, message } = loss;
    await ctx.writeStatus({ failure: { reason, message } });
    return fail(loss, found, ctx);
  }
  const cause = causeOn(claim) ?? loss ?? causeToGo(claim, found, orphaning);
  if (cause) {
    if (cause === orphaned) {
      // Before the claim is deleted, or the planner would look for room for the node's pods.
      await noteCause(client, claim, cause);
      await release(providerID, found, ctx, world);
    }
    await dismiss(client, claim, cause);
    return undefined;
  }
  if (failure) return fail(failure, found, ctx);
  if (providerID === undefined || !found) {
    const message = 'Waiting for the machine to register as a Node.';
    return progressing('Booting', message, {
      conditions: [{ type: 'Registered', status: false, reason: 'Booting', message }],
    });
  }

  const { name } = found.metadata;
  if (!hasRegistered(claim) || change.isUnregistered(found)) {
    await changeNode(client, found, change.register(registration(claim, pool?.annotations ?? {}, world)));
    await ctx.writeStatus({ nodeName: name }, [{ type: 'Registered', status: true, reason: 'Registered' }]);
  }
  const node = world.nodes.get(name) ?? found;

  const drainCause = causeOn(node);
  if (drainCause) {
    const wait = await drain(
      node,
      { pool: claim.spec.pool, interrupted: claim.status?.interrupted },
      ctx,
      world,
    );
    if (wait) return draining(drainCause, wait);
    await dismiss(client, claim, drainCause);
    return undefined;
  }

  await changeNode(client, node, change.syncDrainingTaints);
  if (pool) await changeNode(client, node, change.copyAnnotations(pool.annotations));
  if (template && tagsHashOf(template.tags) !== claim.status?.tagsHash) {
    await world.cloud.retag(providerID, template.tags, ctx.signal);
    await ctx.writeStatus({ tagsHash: tagsHashOf(template.tags) });
  }
  return inService(node, world.latest.gates[claim.metadata.name]);
}

/** The planner abandons a failed claim, once it has counted the failure against the revision or the pool. */
async function fail(
  { reason, message }: change.Cause,
  node: CachedNode | undefined,
  { client }: ClaimContext,
): Promise<ClaimOutcome> {
  // While a deleted Node stays, the planner takes the claim for one that is draining.
  if (node?.metadata.deletionTimestamp) await changeNode(client, node, change.dropFinalizer);
  return stalled(reason, message);
}

/** What has already happened to the node. Whether one ought to go is for the planner to say. */
function causeToGo(
  claim: CachedClaim,
  node: CachedNode | undefined,
  orphaning: boolean,
): change.Cause | undefined {
  const { failure } = claim.status ?? {};
  // A step that was under way may open the node of a failed claim, and the planner gives up only those that boot.
  if (failure && node && change.hasOpened(node)) return failure;
  if (!failure && isNodeDeleted(claim, node))
    return causeOn(node) ?? { reason: 'Deleted', message: 'Its Node was deleted.' };
  if (!orphaning) return undefined;
  return node && change.hasOpened(node)
    ? orphaned
    : { reason: 'PoolRemoved', message: 'Its pool was deleted before it opened.' };
}

function registration(
  claim: CachedClaim,
  poolAnnotations: change.Registration['poolAnnotations'],
  world: World,
): change.Registration {
  const revision = revisionOf(claim, world);
  const { instanceType, zone = '', capacityType = '' } = claim.status ?? {};
  const type = world.latest.catalog?.instanceTypes.find(({ name }) => name === instanceType);
  return {
    labels: { ...(type && offeringLabels(type, { zone, capacityType })), ...labelsOf(claim, revision) },
    taints: revision?.blueprint.taints ?? [],
    poolAnnotations,
    revision: claim.spec.revision,
    commit: revision?.commit,
  };
}

function inService(node: CachedNode, gate = 'Waiting to be opened.'): ClaimOutcome {
  const serving: ConditionUpdate = { type: 'Draining', status: false, reason: 'NotDraining' };
  if (change.isGated(node)) {
    return progressing('Gated', gate, {
      conditions: [{ type: 'Opened', status: false, reason: 'Gated', message: gate }, serving],
    });
  }
  const conditions = [{ type: 'Opened', status: true, reason: 'Opened' }, serving];
  return change.readinessOf(node) === 'True'
    ? ready({ reason: 'Opened', conditions })
    : progressing('NodeNotReady', `Node ${node.metadata.name} is not Ready.`, { conditions });
}

// The NodeClaim controller: one machine, from its launch to its end. `reconcile` reads in that order. It launches the
// machine (launch.ts), and when its Node appears, registers it behind a cordon, which planning/ lifts once the planner
// opens the node. It keeps annotations and tags current, and notices a machine that has vanished (loss.ts). When the
// Node is marked as draining it runs the drain, and then deletes the NodeClaim, whose finalizer ends the machine
// (cleanup.ts). A Node or NodeClaim that a person deletes waits for that mark too (deleted-by-hand.ts). sweep.ts finds
// machines and Nodes that have no NodeClaim, and poll.ts notices interruptions.
import { finalizer, NodeClaim, NodePool } from '../../../crds/index.js';
import { offeringLabels } from '../../cloud/planning/index.js';
import {
  again,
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
import { readRevision } from '../../snapshot/pool.js';
import { addHandOverController } from '../drain/hand-over/controller.js';
import { drain, drainWrites } from '../drain/index.js';
import type { CachedNode, CachedNodeClaim } from '../shared/caches.js';
import { type Cause, causeOn } from '../shared/causes.js';
import { readsDefinitions } from '../shared/definitions.js';
import type { Dependencies } from '../shared/index.js';
import * as change from '../shared/node-changes.js';
import { History } from '../shared/records.js';
import { changeNode } from '../shared/retry.js';
import { cleanup, orphaned, releasedAs, releaseMachine } from './cleanup.js';
import { awaitReplacement } from './deleted-by-hand.js';
import { dismiss, noteCause } from './departure.js';
import { labelsOf } from './launch-request.js';
import { launch, revisionOf, tagsHashOf } from './launch.js';
import { hasRegistered, isNodeDeleted, lossOf } from './loss.js';
import { type NodeClaimContext, type NodeClaimOutcome, draining } from './status.js';

export function addNodeClaimController(
  operator: Operator,
  deps: Dependencies,
  handOver = false,
): ControllerHandle {
  const history = new History(deps);
  addHandOverController(operator, deps.caches, handOver);
  return operator.controller({
    name: 'claim',
    for: deps.caches.nodeClaims,
    concurrency: 32,
    finalizer: { name: finalizer, cleanup: (nodeClaim, ctx) => cleanup(nodeClaim, ctx, deps, history) },
    writes: [
      { kind: NodeClaim, verbs: ['patch', 'delete'] },
      { kind: Node, verbs: ['patch', 'delete'] },
      ...drainWrites,
      readsDefinitions,
      { kind: ControllerRevision, namespace: deps.namespace, verbs: ['patch'] },
      { kind: ConfigMap, namespace: deps.namespace, verbs: ['create', 'patch'] },
    ],
    reconcile: (nodeClaim, ctx) => reconcile(nodeClaim, ctx, deps),
  });
}

async function reconcile(
  given: CachedNodeClaim,
  ctx: NodeClaimContext,
  deps: Dependencies,
): Promise<NodeClaimOutcome> {
  const { client } = ctx;
  const record = ctx.get(deps.caches.poolSpecs, given.spec.pool);
  const pool = record?.invalid === undefined ? record?.spec : undefined;
  const template = pool && ctx.get(deps.caches.templateSpecs, pool.templateRef.name)?.spec;
  const isRestoring = deps.restores.has(given.spec.pool, ctx);
  const orphaning = record?.deleting === true && pool?.deletionPolicy === 'Orphan' && !isRestoring;

  const deletion = await deps.definitions.deletion(client, record?.deleting ? [NodePool] : []);
  if (deletion !== undefined) {
    await dismiss(client, given, releasedAs(deletion));
    return undefined;
  }

  const unlaunched = !given.status?.providerID && !given.status?.failure && !causeOn(given) && !orphaning;
  const nodeClaim = unlaunched ? await launch(given, template, ctx, deps) : given;
  const { providerID, provisioning, failure } = nodeClaim.status ?? {};
  const [found] = providerID === undefined ? [] : ctx.byIndex(deps.caches.nodes, 'providerID', providerID);

  const awaiting = awaitReplacement(nodeClaim, found, ctx, deps);
  if (awaiting) return awaiting;
  const loss = causeOn(nodeClaim) ? undefined : await lossOf(nodeClaim, found, ctx, deps);
  if (loss?.isFailure) {
    const { reason, message } = loss;
    await ctx.writeStatus({ failure: { reason, message } });
    return fail(loss, found, ctx);
  }
  const cause = causeOn(nodeClaim) ?? loss ?? causeToGo(nodeClaim, found, orphaning);
  if (cause) {
    if (cause === orphaned) {
      // Before the claim is deleted, or the planner would look for room for the node's pods.
      await noteCause(client, nodeClaim, cause);
      await releaseMachine({ claim: nodeClaim.metadata.name, providerID }, found, ctx, deps);
    }
    await dismiss(client, nodeClaim, cause);
    return undefined;
  }
  if (failure) return fail(failure, found, ctx);
  if (providerID === undefined || !found) {
    const [reason, message] = provisioning
      ? ['Provisioning', `Waiting for the machine to be provisioned: ${provisioning}.`]
      : ['Booting', 'Waiting for the machine to register as a Node.'];
    return progressing(reason, message, {
      conditions: [{ type: 'Registered', status: false, reason, message }],
    });
  }

  const { name } = found.metadata;
  if (!hasRegistered(nodeClaim) || change.isUnregistered(found)) {
    await changeNode(client, found, change.register(registration(nodeClaim, pool?.annotations ?? {}, deps)));
    await ctx.writeStatus({ nodeName: name }, [{ type: 'Registered', status: true, reason: 'Registered' }]);
  }
  await changeNode(
    client,
    deps.caches.nodes.get(name) ?? found,
    change.restorePoolLabel(nodeClaim.spec.pool),
  );
  const node = deps.caches.nodes.get(name) ?? found;

  const drainCause = causeOn(node);
  const isRemovalUndone = isRestoring || record?.deleting === false;
  if (drainCause?.reason === 'PoolRemoved' && isRemovalUndone && !nodeClaim.status?.interrupted) {
    // The planner's word would come too late for the next eviction. If the node must go all the same, it says so again.
    await changeNode(client, node, change.cancelDrain);
    return again(0);
  }
  if (drainCause) {
    const wait = await drain(
      node,
      { pool: nodeClaim.spec.pool, interrupted: nodeClaim.status?.interrupted },
      ctx,
      deps.caches,
    );
    if (wait) return draining(drainCause, wait);
    await dismiss(client, nodeClaim, drainCause);
    return undefined;
  }

  await changeNode(client, node, change.syncDrainingTaints);
  await changeNode(client, node, change.leaveReservation(nodeClaim.status?.capacityType));
  if (pool) await changeNode(client, node, change.copyAnnotations(pool.annotations));
  if (deps.cloud.retag && template && tagsHashOf(template.tags) !== nodeClaim.status?.tagsHash) {
    await deps.cloud.retag(providerID, template.tags, ctx.signal);
    await ctx.writeStatus({ tagsHash: tagsHashOf(template.tags) });
  }
  return inService(node, deps.plannerStatus.gates[nodeClaim.metadata.name]);
}

/** The planner abandons a failed claim, once it has counted the failure against the revision or the pool. */
async function fail(
  { reason, message }: Cause,
  node: CachedNode | undefined,
  { client }: NodeClaimContext,
): Promise<NodeClaimOutcome> {
  // While a deleted Node stays, the planner takes the claim for one that is draining.
  if (node?.metadata.deletionTimestamp) await changeNode(client, node, change.dropFinalizer);
  return stalled(reason, message);
}

/**
 * A cause that is already a fact, such as a deleted Node. Whether a sound node ought to go is for the planner to say.
 */
function causeToGo(
  nodeClaim: CachedNodeClaim,
  node: CachedNode | undefined,
  orphaning: boolean,
): Cause | undefined {
  const { failure } = nodeClaim.status ?? {};
  // A step that was under way may open the node of a failed claim, and the planner gives up only those that boot.
  if (failure && node && change.hasOpened(node)) return failure;
  if (!failure && isNodeDeleted(nodeClaim, node))
    return causeOn(node) ?? { reason: 'Deleted', message: 'Its Node was deleted.' };
  if (!orphaning) return undefined;
  return node && change.hasOpened(node)
    ? orphaned
    : { reason: 'PoolRemoved', message: 'Its pool was deleted before it opened.' };
}

function registration(
  nodeClaim: CachedNodeClaim,
  poolAnnotations: change.Registration['poolAnnotations'],
  deps: Dependencies,
): change.Registration {
  const { pool, templateHash } = nodeClaim.spec;
  const revision = revisionOf(nodeClaim, deps);
  // A claim that was restored from its machine names no revision. Any with its hash has the same labels and taints.
  const alike =
    revision ??
    deps.caches.revisions
      .byIndex('pool', pool)
      .map(readRevision)
      .find((it) => it?.storedHash === templateHash);
  const { instanceType, zone = '', capacityType = '' } = nodeClaim.status ?? {};
  const type = deps.plannerStatus.catalog?.instanceTypes.find(({ name }) => name === instanceType);
  return {
    labels: {
      ...(type && offeringLabels(type, { zone, capacityType }, alike?.blueprint.template)),
      ...labelsOf(nodeClaim, alike),
    },
    taints: alike?.blueprint.taints ?? [],
    poolAnnotations,
    revision: nodeClaim.spec.revision,
    commit: revision?.commit,
  };
}

function inService(node: CachedNode, gate = 'Waiting to be opened.'): NodeClaimOutcome {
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

// A claim's finalizer: drain, let volumes detach, end the machine, and only then remove the Node.
import { labels, NodeClaim, NodePool } from '../../../crds/index.js';
import type { MachineRef } from '../../cloud/cloud.js';
import { type Client, type Context, messageOf, Node, Pod } from '../../sdk/index.js';
import { timeOf, splitName } from '../../snapshot/metadata.js';
import { readPod } from '../../snapshot/pod.js';
import { trim } from '../../snapshot/kinds/index.js';
import { volumesToDetach } from '../drain/drain-plan.js';
import { drain, drainingSince, type Wait } from '../drain/index.js';
import type { CachedNode, CachedNodeClaim } from '../shared/caches.js';
import { type Cause, causeOn, listed } from '../shared/causes.js';
import type { Dependencies } from '../shared/index.js';
import { disown, dropFinalizer, hasOpened, readinessOf, startDrain } from '../shared/node-changes.js';
import type { History } from '../shared/records.js';
import { changeNode } from '../shared/retry.js';
import { awaitReplacement } from './deleted-by-hand.js';
import { departureOf } from './departure.js';
import { justLaunchedMs } from './loss.js';
import { becameTrueAt, type NodeClaimContext, type NodeClaimOutcome, draining } from './status.js';
import { emptyUnopened } from './unopened.js';

export const orphaned: Cause = {
  reason: 'Orphaned',
  message: 'Its pool was deleted with deletionPolicy Orphan. The machine runs on.',
};
/** For a machine that is released as one of our CRDs is deleted. */
export const releasedAs = (deletion: string): Cause => ({
  reason: orphaned.reason,
  message: `${deletion}. The machine runs on.`,
});
const deleted: Cause = { reason: 'Deleted', message: 'Its NodeClaim was deleted.' };

/** The scheduler may still bind a pod that it placed just before the cordon. */
const lastBindingMs = 2000;
const unmarkedRecheckMs = 30_000;
const longestDetachMs = 2 * 60_000;

export async function cleanup(
  nodeClaim: CachedNodeClaim,
  ctx: NodeClaimContext,
  deps: Dependencies,
  history: History,
): Promise<NodeClaimOutcome> {
  const { client, clock, signal } = ctx;
  const { cloud } = deps;
  const { name, deletionTimestamp } = nodeClaim.metadata;
  // A launch may have succeeded without being recorded.
  const providerID = nodeClaim.status?.providerID ?? (await cloud.find(name, signal))?.providerID;
  const deletion = await deletionOfCrd(nodeClaim, ctx, deps);
  // A machine can join as it is being ended, and then its cloud may never tell its id.
  const [node] =
    providerID === undefined
      ? ctx
          .byIndex(deps.caches.nodes, 'pool', nodeClaim.spec.pool)
          .filter((it) => it.metadata.labels?.[labels.claim] === name)
      : ctx.byIndex(deps.caches.nodes, 'providerID', providerID);
  const cause =
    deletion === undefined ? (causeOn(nodeClaim) ?? causeOn(node) ?? deleted) : releasedAs(deletion);
  const record = (): Promise<void> =>
    history.add(ctx, departureOf(nodeClaim, cause, clock.now())).catch((error: unknown) => {
      // A full or forbidden record must not keep a dead node in the cluster.
      ctx.log.warn({ error: messageOf(error) }, 'A departure is missing from the history');
    });

  if (deletion !== undefined || causeOn(nodeClaim)?.reason === orphaned.reason) {
    if (providerID !== undefined && !(node && hasOpened(node)))
      ctx.log.warn(
        { providerID },
        'Releasing a machine that never opened. It serves nothing, so end it by hand',
      );
    await releaseMachine({ claim: name, providerID }, node, ctx, deps);
    await record();
    return undefined;
  }

  const awaiting = awaitReplacement(nodeClaim, node, ctx, deps);
  if (awaiting) return awaiting;

  if (node) {
    // Without the id, the planner would take the node for one with no claim, and call its drain off.
    if (providerID !== nodeClaim.status?.providerID) await ctx.writeStatus({ providerID });
    // If the Node is Ready its machine runs, whatever the cloud says: the cloud's listing can lag.
    const runs =
      readinessOf(node) === 'True' ||
      ((await cloud.find(name, signal))?.state ?? 'terminating') !== 'terminating';
    let wait: Wait | undefined;
    try {
      await changeNode(client, node, startDrain(cause, clock.now()));
      const marked = deps.caches.nodes.get(node.metadata.name) ?? node;
      if (runs) wait = await drainAndDetach(nodeClaim, marked, ctx, deps);
    } catch (error) {
      // A node that never opened is closed to pods already, so a refused patch must not keep its machine running.
      // The cache may have missed its opening, and with that its pods, so the API server is asked.
      if (
        hasOpened(node) ||
        signal.aborted ||
        hasOpened((await client.get(Node, node.metadata.name)) ?? node)
      )
        throw error;
      if (runs) wait = await emptyUnopened(nodeClaim, node, ctx, deps);
    }
    if (wait) return draining(cause, wait);
  }

  // By id first, as a machine that was just launched may not be found yet.
  if (providerID !== undefined && becameTrueAt(nodeClaim, 'Terminating') === undefined) {
    await cloud.terminate({ claim: name, providerID }, signal);
    await ctx.writeStatus({ providerID }, [{ type: 'Terminating', status: true, reason: 'Terminating' }]);
  }
  const machine = await cloud.find(name, signal);
  if (machine) {
    if (machine.state !== 'terminating') await cloud.terminate(machine, signal);
    const since = becameTrueAt(nodeClaim, 'Terminating') ?? timeOf(deletionTimestamp) ?? 0;
    const after = Math.min(Math.max((clock.now() - since) / 4, 250), 10_000);
    return draining(cause, { message: 'Waiting for the cloud to end the machine.', after }, 'Terminating');
  }

  const lateListingMs = providerID === undefined ? unlistedFor(nodeClaim, deps, clock.now()) : 0;
  if (lateListingMs > 0)
    return draining(
      cause,
      { message: 'Waiting in case the cloud lists a machine late.', after: lateListingMs },
      'Terminating',
    );

  // Only this claim still tells of such a machine, as no listing shows it and no sweep would end it.
  const fate = providerID === undefined ? undefined : await cloud.fateOf?.(providerID, signal);
  if (providerID !== undefined && fate?.type === 'running') {
    await cloud.terminate({ claim: name, providerID }, signal);
    return draining(
      cause,
      { message: 'Waiting for the cloud to end the machine.', after: 1000 },
      'Terminating',
    );
  }
  if (fate?.type === 'unmarked') {
    ctx.log.error({ providerID }, 'A machine runs that is no longer marked as ours');
    ctx.event(nodeClaim, { type: 'Warning', reason: 'MachineUnmarked', message: fate.message });
    return draining(cause, { message: fate.message, after: unmarkedRecheckMs }, 'MachineUnmarked');
  }

  await record();
  if (node) {
    await removeNode(client, node);
    await deletePodsOf(node, ctx, deps);
  }
  ctx.log.info(
    { node: node?.metadata.name, pool: nodeClaim.spec.pool, reason: cause.reason },
    'Removed a node',
  );
  return undefined;
}

/** Nothing is asked once the machine is ending. If the API server cannot say, only a claim that we deleted goes on. */
async function deletionOfCrd(
  nodeClaim: CachedNodeClaim,
  { client, signal }: NodeClaimContext,
  { caches, definitions }: Dependencies,
): Promise<string | undefined> {
  if (becameTrueAt(nodeClaim, 'Terminating') !== undefined) return undefined;
  const suspects = caches.poolSpecs.get(nodeClaim.spec.pool)?.deleting ? [NodeClaim, NodePool] : [NodeClaim];
  return definitions.deletion(client, suspects).catch((error: unknown) => {
    if (!causeOn(nodeClaim) || signal.aborted) throw error;
    return undefined;
  });
}

/**
 * The machine has ended, so its pods are deleted with no grace. Kubernetes' collector would take up to a minute, and a
 * StatefulSet starts no successor until then. That collector also makes up for any failure here.
 */
async function deletePodsOf(
  { metadata }: CachedNode,
  { client, log }: NodeClaimContext,
  { caches }: Dependencies,
): Promise<void> {
  const pods = caches.pods.byIndex('node', metadata.name).filter((pod) => readPod(pod)?.role === 'workload');
  await Promise.all(pods.map((pod) => client.delete(Pod, pod, { gracePeriodSeconds: 0 }))).catch(
    (error: unknown) =>
      log.warn(
        { node: metadata.name, error: messageOf(error) },
        'The pods of an ended machine were not all deleted',
      ),
  );
}

/**
 * How much longer to wait for a machine that the cloud does not list. An earlier leader may have launched one and died
 * before it recorded that, and a cloud can list a new machine late.
 */
function unlistedFor(
  { metadata, status }: CachedNodeClaim,
  { firstSweptAt }: Dependencies,
  now: number,
): number {
  const since = firstSweptAt ?? now;
  const isInherited =
    !status?.failure && !status?.provisioning && (timeOf(metadata.creationTimestamp) ?? Infinity) < since;
  return isInherited ? since + justLaunchedMs - now : 0;
}

/** Moves the drain on. Returns what the machine must still run for, if anything: pods, or volumes yet to detach. */
async function drainAndDetach(
  nodeClaim: CachedNodeClaim,
  node: CachedNode,
  ctx: NodeClaimContext,
  deps: Dependencies,
): Promise<Wait | undefined> {
  const wait = await drain(
    node,
    { pool: nodeClaim.spec.pool, interrupted: nodeClaim.status?.interrupted },
    ctx,
    deps.caches,
  );
  if (wait || readinessOf(node) === 'Unknown') return wait;
  const now = ctx.clock.now();
  const quietIn = hasOpened(node) ? drainingSince(node) + lastBindingMs - now : 0;
  if (quietIn > 0)
    return { message: 'Waiting for any pod that was placed just before the cordon.', after: quietIn };

  const { name } = node.metadata;
  if (becameTrueAt(nodeClaim, 'Terminating') === undefined && (await hasUnseenPods(name, ctx, deps)))
    return { message: 'Waiting for the watch to show all of its pods.', after: lastBindingMs };
  const attached = ctx
    .byIndex(deps.caches.attachments, 'node', name)
    .flatMap(({ spec }) => spec.source.persistentVolumeName ?? []);
  const volumes = volumesToDetach(attached, deps.caches.pods.byIndex('node', name), (volumeClaim) => {
    const [claimName, namespace] = splitName(volumeClaim);
    return deps.caches.volumeClaims.get(claimName, namespace)?.spec?.volumeName;
  });
  if (volumes.length === 0) return undefined;
  // The condition's time bounds the wait, also across a restart.
  const stored = await ctx.writeStatus({}, [{ type: 'Drained', status: true, reason: 'PodsGone' }]);
  const after = (becameTrueAt(stored, 'Drained') ?? now) + longestDetachMs - now;
  return after > 0 ? { message: `Waiting for volumes to detach: ${listed(volumes)}.`, after } : undefined;
}

/** The cache may be far behind, and ending a machine cannot be taken back. */
async function hasUnseenPods(
  node: string,
  { client }: NodeClaimContext,
  deps: Dependencies,
): Promise<boolean> {
  const seen = new Set(deps.caches.pods.byIndex('node', node).map(({ metadata }) => metadata.uid));
  const pods = await client.list(Pod, { fieldSelector: `spec.nodeName=${node}` });
  return pods.some((pod) => pod.spec?.nodeName === node && !seen.has(pod.metadata.uid) && trim(pod));
}

/** The machine first: once the Node is not ours, only its tags could still get it swept. */
export async function releaseMachine(
  machine: MachineRef,
  node: CachedNode | undefined,
  ctx: Context,
  deps: Dependencies,
): Promise<void> {
  await deps.cloud.release(machine, ctx.signal);
  if (node) await changeNode(ctx.client, node, disown);
}

export async function removeNode(client: Client, node: CachedNode): Promise<void> {
  await changeNode(client, node, dropFinalizer);
  await client.delete(Node, node);
}

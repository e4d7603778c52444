// Does what a Step says, and decides nothing.
import { annotations, labels, offeringKey, readStoredJson, verdictSchema } from '../../../crds/index.js';
import {
  replacerOf,
  type Opening,
  type NodeClaimRequest,
  type Removal,
  type Step,
} from '../../planner/index.js';
import { type Context, ControllerRevision, messageOf, PersistentVolumeClaim, Pod } from '../../sdk/index.js';
import { amend, changeNode } from '../amend.js';
import { dismiss, purposeOf } from '../claim/departure.js';
import * as change from '../node-changes.js';
import { remember } from '../records.js';
import type { CachedNode, World } from '../world.js';
import type { Launcher } from './launcher.js';

export interface Conduct {
  readonly steer: boolean;
  readonly repairPinnedVolumes: boolean;
}

interface Means extends Conduct {
  readonly world: World;
  readonly launcher: Launcher;
}

const concurrency = 16;

/** Returns whether all of it was done. A failure is logged, and the next pass decides afresh. */
export async function carryOut(ctx: Context, step: Step, means: Means): Promise<boolean> {
  const { world } = means;
  const { client, clock } = ctx;
  let failures = 0;
  async function each<T>(
    what: string,
    items: readonly T[],
    act: (item: T) => Promise<unknown>,
    width = concurrency,
  ): Promise<void> {
    const queue = items.values();
    const work = async (): Promise<void> => {
      for (const item of queue) {
        await act(item).catch((error: unknown) => {
          ctx.signal.throwIfAborted();
          failures++;
          ctx.log.error({ action: what, error: messageOf(error) }, 'Part of a step failed');
        });
      }
    };
    await Promise.all(Array.from({ length: Math.min(width, items.length) }, work));
  }

  await each('verdict', step.verdicts, (verdict) => recordVerdict(ctx, world, verdict));
  await each('memory', [step.memory], (memory) => remember(ctx, world, memory));
  // Disruption that went unrecorded would escape its backoff and its waits. Capacity for pods need not wait.
  const recorded = failures === 0;

  const openings = step.open.filter(({ node }) => {
    const cached = world.nodes.get(node);
    return cached && change.mayOpen(cached);
  });
  await each('mark', step.outdatedTaints, async ({ node, effect }) => {
    if (!effect) await changeNamed(ctx, world, node, change.forgetReturns);
    await (effect ? changeCharge : changeNamed)(ctx, world, node, change.markOutdated(effect));
  });
  await each('spare', step.cancelDrain, (spared) => spare(ctx, world, spared));
  if (means.steer) {
    const hints = openings.flatMap(({ node, steer }) => steer.map((pod) => ({ pod, node })));
    await each('steer', hints, ({ pod, node }) => steer(ctx, world, pod, node));
  }
  // All at once: a zone that opens ahead of the others takes every pod of a spread.
  await each('open', openings, (opening) => open(ctx, world, opening), Infinity);
  const orders = step.launch.filter(({ replaces }) => recorded || replaces.length === 0);
  await each('launch', orders, (order) => launch(ctx, means, order));
  if (!recorded) return false;

  for (const removal of step.replace) announce(ctx, world.nodes.get(removal.node), 'Replacing', removal);
  await each('drain', step.drain, async (removal) => {
    const node = await changeCharge(ctx, world, removal.node, change.startDrain(removal, clock.now()));
    announce(ctx, node, 'Draining', removal);
  });
  await each('abandon', step.abandon, async ({ nodeClaim: name, reason, message }) => {
    const claim = world.claims.get(name);
    if (!claim || claim.metadata.deletionTimestamp) return;
    await dismiss(client, claim, { reason, message });
    ctx.log.warn({ claim: name, pool: claim.spec.pool, reason, message }, 'Gave up a claim');
    ctx.event(world.pools.get(claim.spec.pool) ?? claim, {
      type: 'Warning',
      reason,
      message: `Gave up ${name}: ${message}`,
    });
  });
  if (means.repairPinnedVolumes)
    await each('repair', step.repairs, (repair) => selectNode(ctx, world, repair));
  return failures === 0;
}

/** Returns the node if it was changed. For edits that only take back a mark of ours, which any node may have. */
async function changeNamed(
  { client }: Context,
  world: World,
  name: string,
  edit: change.NodeChange,
): Promise<CachedNode | undefined> {
  const node = world.nodes.get(name);
  return node && (await changeNode(client, node, edit)) ? node : undefined;
}

/** As `changeNamed`, if at the moment of the write the node is ours or a pool replaces it. */
function changeCharge(
  ctx: Context,
  world: World,
  name: string,
  edit: change.NodeChange,
): Promise<CachedNode | undefined> {
  return changeNamed(ctx, world, name, (node) =>
    change.isOurs(node) || replacerOf(world.poolSpecs.list(), node.metadata.labels ?? {})
      ? edit(node)
      : undefined,
  );
}

function announce(
  ctx: Context,
  node: CachedNode | undefined,
  what: string,
  { pool, reason, message }: Removal,
): void {
  if (!node) return;
  ctx.log.info({ node: node.metadata.name, pool, reason, message }, `${what} a node`);
  ctx.event(node, { type: 'Normal', reason: what, message: `${reason}: ${message}` });
}

async function recordVerdict(
  ctx: Context,
  world: World,
  { revision: name, verdict }: Step['verdicts'][number],
): Promise<void> {
  const revision = world.revisions.get(name, world.namespace);
  const json = JSON.stringify(verdict);
  const old = revision?.metadata.annotations?.[annotations.verdict];
  if (!revision || old === json) return;
  const setAside = readStoredJson(verdictSchema, old).fault ? { [annotations.unreadableVerdict]: old } : {};
  await ctx.client.patch(ControllerRevision, revision, {
    metadata: { annotations: { ...setAside, [annotations.verdict]: json } },
  });

  const { result, reason, message } = verdict;
  const good = result === 'Good';
  const pool = world.pools.get(revision.metadata.labels?.[labels.pool] ?? '');
  ctx.log[good ? 'info' : 'warn'](
    { pool: pool?.metadata.name, revision: name, reason, message },
    good ? 'A revision passed' : 'A revision failed',
  );
  ctx.event(pool ?? revision, {
    type: good ? 'Normal' : 'Warning',
    reason: `Revision${result}`,
    message: `${name}: ${message}`,
  });
}

async function launch(ctx: Context, { world, launcher }: Means, order: NodeClaimRequest): Promise<void> {
  const pool = world.pools.get(order.pool);
  if (!pool || pool.metadata.deletionTimestamp) return;
  const { metadata, spec } = await launcher.create(ctx.client, order);
  const [offering, message] = [offeringKey(order), purposeOf(spec)];
  ctx.log.info(
    { claim: metadata.name, pool: order.pool, offering, price: order.price, reason: order.reason, message },
    'Launching a node',
  );
  ctx.event(pool, {
    type: 'Normal',
    reason: 'Launching',
    message: `${metadata.name} (${offering}): ${message}`,
  });
}

function split(namespacedName: string): [name: string, namespace: string] {
  const [namespace = '', name = ''] = namespacedName.split('/');
  return [name, namespace];
}

/** Never over another's value: the scheduler sets one after preempting, and would evict a second victim. */
async function steer({ client }: Context, world: World, name: string, node: string): Promise<void> {
  const pod = world.pods.get(...split(name));
  if (!pod) return;
  await amend<Pod>(client, Pod, pod, (current, lock) =>
    current.spec?.nodeName || current.status?.nominatedNodeName
      ? undefined
      : client.patchStatus(Pod, current, { nominatedNodeName: node }, lock),
  );
}

async function open(ctx: Context, world: World, { node, steer }: Opening): Promise<void> {
  if (await changeCharge(ctx, world, node, change.open(ctx.clock.now())))
    ctx.log.info({ node, pods: steer.length }, 'Opened a node');
}

async function spare(
  ctx: Context,
  world: World,
  { node: name, message }: Step['cancelDrain'][number],
): Promise<void> {
  const [claim] = world.claims.byIndex('providerID', world.nodes.get(name)?.spec?.providerID ?? '');
  const node = claim?.metadata.deletionTimestamp
    ? undefined
    : await changeNamed(ctx, world, name, change.spare);
  if (!node) return;
  ctx.log.info({ node: name, message }, 'Put a node back into service');
  ctx.event(node, { type: 'Normal', reason: 'Spared', message });
}

async function selectNode(
  ctx: Context,
  world: World,
  { volumeClaim: name, node }: Step['repairs'][number],
): Promise<void> {
  const { client } = ctx;
  const claim = world.volumeClaims.get(...split(name));
  if (!claim) return;
  const metadata = { annotations: { [annotations.selectedNode]: node } };
  const selected = await amend<PersistentVolumeClaim>(
    client,
    PersistentVolumeClaim,
    claim,
    (current, lock) =>
      current.spec?.volumeName || current.metadata.annotations?.[annotations.selectedNode]
        ? undefined
        : client.patch(PersistentVolumeClaim, current, { metadata }, lock),
  );
  if (!selected) return;
  ctx.log.info({ volumeClaim: name, node }, 'Selected the node of a pinned pod');
  ctx.event(claim, {
    type: 'Normal',
    reason: 'NodeSelected',
    message: `Selected ${node}, to which its pod is pinned.`,
  });
}

// Does what a Step says, and decides nothing.
import {
  annotations,
  labels,
  offeringKey,
  readStoredJson,
  verdictSchema,
  latestConclusion,
} from '../../../crds/index.js';
import { ProvisioningRequest } from '../../../crds/kubernetes.js';
import {
  replacerOf,
  type Opening,
  type NodeClaimRequest,
  type Removal,
  type Step,
} from '../../planner/index.js';
import { type Context, ControllerRevision, messageOf, PersistentVolumeClaim, Pod } from '../../sdk/index.js';
import { splitName } from '../../snapshot/metadata.js';
import { readRequest } from '../../snapshot/provisioning-request.js';
import { dismiss, purposeOf } from '../nodeclaim/departure.js';
import type { CachedNode } from '../shared/caches.js';
import type { Dependencies } from '../shared/index.js';
import * as change from '../shared/node-changes.js';
import { remember } from '../shared/records.js';
import { retryOnConflict, changeNode } from '../shared/retry.js';
import {
  type Action,
  clusterActions,
  launchesInOrder,
  recordActions,
  withAnswer,
  withoutDisruption,
} from './actions.js';
import type { DoubtfulDrains } from './doubtful-drains.js';
import type { Launcher } from './launcher.js';

export interface ExecutorOptions {
  readonly steer: boolean;
  readonly repairPinnedVolumes: boolean;
}

interface Executor extends ExecutorOptions {
  readonly deps: Dependencies;
  readonly launcher: Launcher;
  readonly doubtfulDrains: DoubtfulDrains;
}

const concurrency = 16;

export interface Execution {
  readonly isComplete: boolean;
  /** Why a verdict or the memory could not be written, in which case only `withoutDisruption` was carried out. */
  readonly unrecorded?: string;
}

/** A failure is logged, and the next pass decides afresh. */
export async function carryOut(ctx: Context, planned: Step, executor: Executor): Promise<Execution> {
  const { deps } = executor;
  const failures: string[] = [];
  /** `what` names the action in the log. */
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
          failures.push(messageOf(error));
          ctx.log.error({ action: what, error: messageOf(error) }, 'Part of a step failed');
        });
      }
    };
    await Promise.all(Array.from({ length: Math.min(width, items.length) }, work));
  }

  const actions: Record<Action, (step: Step) => Promise<void> | void> = {
    verdicts: ({ verdicts }) => each('verdict', verdicts, (it) => recordVerdict(ctx, deps, it)),
    memory: ({ memory }) => each('memory', [memory], (it) => remember(ctx, deps, it)),
    outdatedTaints: ({ outdatedTaints }) => each('mark', outdatedTaints, (it) => markOutdated(ctx, deps, it)),
    surplusTaints: ({ surplusTaints }) =>
      each('mark', surplusTaints, (it) =>
        changeIfManaged(ctx, deps, it.node, change.markSurplus(it.isSurplus)),
      ),
    cancelDrain: (step) => each('spare', step.cancelDrain, (it) => cancelDrain(ctx, deps, it)),
    steer(step) {
      const hints = step.open.flatMap(({ node, steer }) => steer.map((pod) => ({ pod, node })));
      return each('steer', executor.steer ? hints : [], ({ pod, node }) => steer(ctx, deps, pod, node));
    },
    // All at once: a zone that opens ahead of the others takes every pod of a spread.
    open: (step) => each('open', step.open, (it) => open(ctx, deps, it), Infinity),
    launch: (step) => each('launch', launchesInOrder(step), (it) => launch(ctx, executor, it)),
    replace(step) {
      for (const it of step.replace) announce(ctx, deps.caches.nodes.get(it.node), 'Replacing', it);
    },
    drain: (step) => each('drain', step.drain, (it) => startDrain(ctx, executor, it)),
    abandon: (step) => each('abandon', step.abandon, (it) => abandon(ctx, deps, it)),
    repairs: ({ repairs }) =>
      each('repair', executor.repairPinnedVolumes ? repairs : [], (it) => selectNode(ctx, deps, it)),
    answers: ({ answers }) => each('answer', answers, (it) => answer(ctx, deps, it)),
  };

  for (const action of recordActions) await actions[action](planned);
  const [unrecorded] = failures;
  const mayOpen = ({ node }: Opening): boolean => {
    const cached = deps.caches.nodes.get(node);
    return cached !== undefined && change.mayOpen(cached);
  };
  const allowed = {
    ...(unrecorded === undefined ? planned : withoutDisruption(planned)),
    open: planned.open.filter(mayOpen),
  };
  for (const action of clusterActions) await actions[action](allowed);
  return { isComplete: failures.length === 0, unrecorded };
}

/** Returns the node if it was changed. It changes any node, so use it only to remove a mark of ours. */
async function changeNamed(
  { client }: Context,
  deps: Dependencies,
  name: string,
  edit: change.NodeChange,
): Promise<CachedNode | undefined> {
  const node = deps.caches.nodes.get(name);
  return node && (await changeNode(client, node, edit)) ? node : undefined;
}

/** As `changeNamed`, if at the moment of the write the node is ours or a pool replaces it. */
function changeIfManaged(
  ctx: Context,
  deps: Dependencies,
  name: string,
  edit: change.NodeChange,
): Promise<CachedNode | undefined> {
  return changeNamed(ctx, deps, name, (node) =>
    change.isOurs(node) || replacerOf(deps.caches.poolSpecs.list(), node.metadata.labels ?? {})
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
  deps: Dependencies,
  { revision: name, verdict }: Step['verdicts'][number],
): Promise<void> {
  const revision = deps.caches.revisions.get(name, deps.namespace);
  const json = JSON.stringify(verdict);
  const old = revision?.metadata.annotations?.[annotations.verdict];
  if (!revision || old === json) return;
  const stored = readStoredJson(verdictSchema, old);
  const setAside = stored.fault ? { [annotations.unreadableVerdict]: old } : {};
  await ctx.client.patch(ControllerRevision, revision, {
    metadata: { annotations: { ...setAside, [annotations.verdict]: json } },
  });

  const { result, reason, message, at } = latestConclusion(verdict);
  // Naming the architectures of a verdict that had none is no news, and neither is the note of an undo.
  if (
    stored.value &&
    at === latestConclusion(stored.value).at &&
    result === latestConclusion(stored.value).result
  )
    return;
  const good = result === 'Good';
  const pool = deps.caches.pools.get(revision.metadata.labels?.[labels.pool] ?? '');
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

async function launch(ctx: Context, { deps, launcher }: Executor, request: NodeClaimRequest): Promise<void> {
  const pool = deps.caches.pools.get(request.pool);
  if (!pool) return;
  const { metadata, spec } = await launcher.create(ctx.client, request);
  const [offering, message] = [offeringKey(request), purposeOf(spec)];
  ctx.log.info(
    {
      claim: metadata.name,
      pool: request.pool,
      offering,
      price: request.price,
      reason: request.reason,
      message,
    },
    'Launching a node',
  );
  ctx.event(pool, {
    type: 'Normal',
    reason: 'Launching',
    message: `${metadata.name} (${offering}): ${message}`,
  });
}

/**
 * Sets `nominatedNodeName`, unless it is set: the scheduler sets it after preempting, and would evict a second victim.
 */
async function steer({ client }: Context, deps: Dependencies, name: string, node: string): Promise<void> {
  const pod = deps.caches.pods.get(...splitName(name));
  if (!pod) return;
  await retryOnConflict<Pod>(client, Pod, pod, (current, lock) =>
    current.spec?.nodeName || current.status?.nominatedNodeName
      ? undefined
      : client.patchStatus(Pod, current, { nominatedNodeName: node }, lock),
  );
}

async function open(ctx: Context, deps: Dependencies, { node, steer }: Opening): Promise<void> {
  if (await changeIfManaged(ctx, deps, node, change.open(ctx.clock.now())))
    ctx.log.info({ node, pods: steer.length }, 'Opened a node');
}

async function markOutdated(
  ctx: Context,
  deps: Dependencies,
  { node, effect }: Step['outdatedTaints'][number],
): Promise<void> {
  if (!effect) await changeNamed(ctx, deps, node, change.forgetReturns);
  await (effect ? changeIfManaged : changeNamed)(ctx, deps, node, change.markOutdated(effect));
}

/** Only cordons the node and marks it. Its controller sees the mark, and evicts the pods: see drain/. */
async function startDrain(ctx: Context, { deps, doubtfulDrains }: Executor, removal: Removal): Promise<void> {
  try {
    const node = await changeIfManaged(ctx, deps, removal.node, change.startDrain(removal, ctx.clock.now()));
    announce(ctx, node, 'Draining', removal);
  } catch (error) {
    doubtfulDrains.add(removal.node);
    throw error;
  }
}

async function abandon(
  ctx: Context,
  { caches }: Dependencies,
  { nodeClaim: name, reason, message }: Step['abandon'][number],
): Promise<void> {
  const nodeClaim = caches.nodeClaims.get(name);
  if (!nodeClaim || nodeClaim.metadata.deletionTimestamp) return;
  await dismiss(ctx.client, nodeClaim, { reason, message });
  ctx.log.warn({ claim: name, pool: nodeClaim.spec.pool, reason, message }, 'Gave up a claim');
  ctx.event(caches.pools.get(nodeClaim.spec.pool) ?? nodeClaim, {
    type: 'Warning',
    reason,
    message: `Gave up ${name}: ${message}`,
  });
}

async function cancelDrain(
  ctx: Context,
  deps: Dependencies,
  { node: name, message }: Step['cancelDrain'][number],
): Promise<void> {
  const [nodeClaim] = deps.caches.nodeClaims.byIndex(
    'providerID',
    deps.caches.nodes.get(name)?.spec?.providerID ?? '',
  );
  const node = nodeClaim?.metadata.deletionTimestamp
    ? undefined
    : await changeNamed(ctx, deps, name, change.cancelDrain);
  if (!node) return;
  ctx.log.info({ node: name, message }, 'Put a node back into service');
  ctx.event(node, { type: 'Normal', reason: 'Spared', message });
}

async function selectNode(
  ctx: Context,
  deps: Dependencies,
  { volumeClaim: name, node }: Step['repairs'][number],
): Promise<void> {
  const { client } = ctx;
  const volumeClaim = deps.caches.volumeClaims.get(...splitName(name));
  if (!volumeClaim) return;
  const metadata = { annotations: { [annotations.selectedNode]: node } };
  const selected = await retryOnConflict<PersistentVolumeClaim>(
    client,
    PersistentVolumeClaim,
    volumeClaim,
    (current, lock) =>
      current.spec?.volumeName || current.metadata.annotations?.[annotations.selectedNode]
        ? undefined
        : client.patch(PersistentVolumeClaim, current, { metadata }, lock),
  );
  if (!selected) return;
  ctx.log.info({ volumeClaim: name, node }, 'Selected the node of a pinned pod');
  ctx.event(volumeClaim, {
    type: 'Normal',
    reason: 'NodeSelected',
    message: `Selected ${node}, to which its pod is pinned.`,
  });
}

/** Kueue admits a workload on this answer, so it is never given to a later request of the same name. */
async function answer(
  { client, clock, log }: Context,
  { caches }: Dependencies,
  it: Step['answers'][number],
): Promise<void> {
  const request = caches.provisioningRequests.get(...splitName(it.request));
  if (!request) return;
  const written = await retryOnConflict<ProvisioningRequest>(
    client,
    ProvisioningRequest,
    request,
    (current, lock) => {
      const known = readRequest(current);
      // The planner may not yet have seen the last answer, and one that was final stands.
      const isStale =
        known?.uid !== it.uid ||
        (known.provisionedAt !== undefined && it.conditions.some(({ type }) => type !== 'BookingExpired'));
      const conditions = withAnswer(current.status?.conditions, it, clock.now());
      return isStale ? undefined : client.patchStatus(ProvisioningRequest, current, { conditions }, lock);
    },
  );
  const conditions = it.conditions.map(({ type, status, reason }) => ({ type, status, reason }));
  if (written) log.info({ request: it.request, conditions }, 'Answered a ProvisioningRequest');
}

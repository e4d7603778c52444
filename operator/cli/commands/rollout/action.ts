import {
  type Freeze,
  freezeSchema,
  labels,
  NodeClaim,
  NodePool,
  parseDuration,
  recordNames,
  rewritten,
  salvage,
} from '../../../../crds/index.js';
import { quote } from '../../../../gitops/load/problem.js';
import type { Pool } from '../../../planner/index.js';
import { historyLines } from '../../../report/history-text.js';
import { cyan, green, red } from '../../../report/lines.js';
import {
  historyOf,
  overrides,
  type Override,
  type UndoRequest,
  type Progress,
  progressOf,
  proofOf,
} from '../../../rollout/index.js';
import { ApiError, type Client, ConfigMap, systemClock } from '../../../sdk/index.js';
import { timeOf } from '../../../snapshot/metadata.js';
import { print, printJson } from '../../output.js';
import { type ClusterOptions, withCluster } from '../../read/live-cluster.js';
import { listPools, readRollout } from '../../read/pools.js';
import { follow } from './follow.js';

export interface RolloutStatusOptions extends ClusterOptions {
  readonly watch: boolean;
  readonly proved?: boolean;
  readonly timeout: string;
}
export type HistoryOptions = ClusterOptions & { readonly output: 'text' | 'json' };
export type UndoOptions = ClusterOptions & UndoRequest;
export type FreezeOptions = ClusterOptions & { readonly reason?: string };

const exitCodes = { done: 0, stalled: 1, underway: 2 };
const tones = { done: green, stalled: red, underway: cyan };
/** Node's timers hold 32 bits. */
const longestTimeout = 24 * 86_400_000;

export async function status(name: string, options: RolloutStatusOptions): Promise<void> {
  const { namespace, watch } = options;
  // As for kubectl, 0 is no limit.
  const timeout = parseDuration(options.timeout) || Infinity;
  await withCluster(options, async (client) => {
    const judge = options.proved ? proofOf : progressOf;
    let last = judge(await readRollout(client, name, namespace));
    const show = (): void => print([[tones[last.state](last.phase), `: ${last.message}`]]);
    show();
    if (watch && last.state === 'underway') {
      const late = timeout > longestTimeout ? new AbortController().signal : AbortSignal.timeout(timeout);
      const tell = (progress: Progress): void => {
        const isNews = progress.phase !== last.phase || progress.message !== last.message;
        last = progress;
        if (isNews) show();
      };
      await follow(client, { name, namespace, progressOf: judge }, tell, late);
      if (exitCodes[last.state] === exitCodes.underway)
        print(
          [
            [
              `The ${options.proved ? 'trial' : 'roll'} of ${name} has not ended within ${options.timeout}. It goes on.`,
            ],
          ],
          process.stderr,
        );
    }
    // A pool that has gone has ended its roll, but proved nothing.
    process.exitCode = exitCodes[options.proved && last.phase === 'Removed' ? 'stalled' : last.state];
  });
}

export async function history(name: string, options: HistoryOptions): Promise<void> {
  const result = historyOf(
    await withCluster(options, (client) => readRollout(client, name, options.namespace)),
  );
  if (options.output === 'json') printJson(result);
  else print(historyLines(result));
}

function override(
  name: string,
  options: ClusterOptions,
  decide: (pool: Pool, now: number, client: Client) => Override | Promise<Override>,
): Promise<void> {
  return withCluster(options, async (client) => {
    const { object, pool } = await readRollout(client, name, options.namespace);
    const { annotations, message } = await decide(pool, systemClock.now(), client);
    await client
      .with({ fieldManager: 'poolwright-cli' })
      .patch(NodePool, object, { metadata: { annotations } });
    print([[message]]);
  });
}

export const pause = (name: string, options: ClusterOptions): Promise<void> =>
  override(name, options, overrides.pause);
export const resume = (name: string, options: ClusterOptions): Promise<void> =>
  override(name, options, overrides.resume);
export const wake = (name: string, options: ClusterOptions): Promise<void> =>
  override(name, options, overrides.wake);
export const retry = (name: string, options: ClusterOptions): Promise<void> =>
  override(name, options, overrides.retry);
export const restart = (name: string, options: ClusterOptions): Promise<void> =>
  override(name, options, async (pool, _, client) => {
    const claims = await client.list(NodeClaim, { labelSelector: `${labels.pool}=${name}` });
    return overrides.restart(
      pool,
      claims.map(({ metadata }) => timeOf(metadata.creationTimestamp) ?? 0),
    );
  });
export const undo = (name: string, options: UndoOptions): Promise<void> =>
  override(name, options, (pool, now) => overrides.undo(pool, options, now));

/** A freeze in any other namespace than the operator's would seem to work, and hold nothing. */
async function checkNamespace(client: Client, namespace: string): Promise<void> {
  const recorded = (await listPools(client)).find(
    ({ metadata, status }) => status?.revision && !metadata.deletionTimestamp,
  );
  if (recorded) await readRollout(client, recorded.metadata.name, namespace);
}

export function freeze(options: FreezeOptions): Promise<void> {
  const { namespace } = options;
  return withCluster(options, async (client) => {
    await checkNamespace(client, namespace);
    const stored = (await client.get(ConfigMap, recordNames.freeze, namespace))?.data;
    const old = salvage(freezeSchema, stored?.json).value;
    const record: Freeze = { reason: options.reason ?? old.reason, at: old.at || systemClock.now() };
    const metadata = { name: recordNames.freeze, namespace, labels: { [labels.record]: 'true' } };
    await client
      .with({ fieldManager: 'poolwright-cli' })
      .apply(ConfigMap, { metadata, data: rewritten(freezeSchema, stored, record) }, { force: true })
      .catch((cause: unknown) => {
        if (!(cause instanceof ApiError) || cause.code !== 404) throw cause;
        throw new Error(
          `The cluster has no namespace ${quote(namespace)}. Give the operator's --namespace.`,
          { cause },
        );
      });
    print([
      [
        'Voluntary disruption is frozen in every pool. Scale-up and repair go on. Lift it with `poolwright rollout unfreeze`.',
      ],
    ]);
  });
}

export function unfreeze(options: ClusterOptions): Promise<void> {
  const { namespace } = options;
  return withCluster(options, async (client) => {
    const lifted = await client.delete(ConfigMap, { metadata: { name: recordNames.freeze, namespace } });
    if (!lifted) await checkNamespace(client, namespace);
    print([[lifted ? 'The freeze is lifted.' : 'No freeze is in force.']]);
  });
}

import { labels, NodePool, NodeTemplate, restoreRecordName } from '../../../../crds/index.js';
import { nearest } from '../../../../gitops/load/index.js';
import { quote } from '../../../../gitops/load/problem.js';
import {
  beginRestore,
  checkRestore,
  finishRestore,
  kindOf,
  obstacleTo,
  type Restorable,
} from '../../../../gitops/restore/index.js';
import { type Client, ControllerRevision, hasCode, messageOf } from '../../../sdk/index.js';
import { print } from '../../output.js';
import { type ClusterOptions, withCluster } from '../../read/live-cluster.js';
import { listPools } from '../../read/pools.js';

export async function restore(subject: string, options: ClusterOptions): Promise<void> {
  const [, word, name] = /^(pool|template)\/([a-z0-9][-.a-z0-9]*)$/.exec(subject) ?? [];
  if (!name) throw new Error(`Cannot restore ${quote(subject)}. Give pool/NAME or template/NAME.`);
  const { kind } = word === 'pool' ? NodePool : NodeTemplate;
  const { namespace } = options;
  const unfinished = (cause: unknown): never => {
    const next = 'Run the command again. If the restore has begun, a running operator finishes it too.';
    throw new Error(`${kind} ${name} is not restored yet: ${messageOf(cause)}\n${next}`, { cause });
  };

  await withCluster(options, async (client) => {
    const pools = await listPools(client);
    const wasInterrupted = await finishRestore(client, namespace, restoreRecordName(kind, name)).catch(
      unfinished,
    );
    const object = await find(client, kind, name);
    if (object.metadata.deletionTimestamp) {
      await check(client, object, pools, namespace);
      await beginRestore(client, namespace, object).catch((error: unknown) => {
        if (hasCode(error, 404) && /namespaces/.test(error.message))
          throw wrongNamespace(`The cluster has no namespace ${quote(namespace)}.`);
        unfinished(error);
      });
    } else if (!wasInterrupted) {
      throw new Error(
        `${kind} ${name} is not being deleted, so there is nothing to restore. \`poolwright status\` shows the state of each pool.`,
      );
    }
    print(summary(object).map((line) => [line]));
  });
}

async function find(client: Client, kind: string, name: string): Promise<Restorable> {
  const all = await client.list(kindOf({ kind }));
  const names = all.map(({ metadata }) => metadata.name);
  const object = all[names.indexOf(name)];
  if (object) return object;
  const meant = nearest(name, names);
  const next = meant
    ? `did you mean ${quote(meant)}?`
    : 'if its deletion has ended, apply its manifest again';
  throw new Error(`The cluster has no ${kind} ${quote(name)}; ${next}`);
}

const wrongNamespace = (fact: string): Error =>
  new Error(`${fact} Nothing was changed. Give the operator's --namespace.`);

async function check(client: Client, old: Restorable, pools: NodePool[], namespace: string): Promise<void> {
  const title = `${old.kind} ${old.metadata.name}`;
  const obstacle = obstacleTo(old);
  if (obstacle) throw new Error(`${title} ${obstacle.cause}; ${obstacle.fix}, and try again`);
  // The operator would not see a record elsewhere, and so would neither wait for the restore nor finish it.
  const isRecorded = pools.some(({ status }) => status?.revision);
  if (
    isRecorded &&
    (await client.list(ControllerRevision, { namespace, labelSelector: labels.pool })).length === 0
  )
    throw wrongNamespace(`The namespace ${quote(namespace)} holds no revision of any pool.`);
  await checkRestore(client, old).catch((cause: unknown) => {
    const next = 'Nothing was changed. Correct what refuses it, and try again.';
    throw new Error(`The API server would not create ${title} again: ${messageOf(cause)}\n${next}`, {
      cause,
    });
  });
}

function summary({ kind, metadata, spec }: Restorable): string[] {
  const kept =
    kind === NodePool.kind ? ', with its revisions, its overrides and the nodes that it still had' : '';
  const isOrphaning = (spec as { deletionPolicy?: string }).deletionPolicy === 'Orphan';
  return [
    `${kind} ${metadata.name} is restored${kept}.`,
    ...(isOrphaning
      ? ['Its deletionPolicy is Orphan, so the nodes that it has released run on unmanaged.']
      : []),
    'If a commit removed it, revert that commit too, or a sync may delete it again.',
  ];
}

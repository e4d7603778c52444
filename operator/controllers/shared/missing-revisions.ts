// Holds the revisions that someone else has deleted, until their pool's controller has put them back. Without its
// verdicts, a pool would try a failed template again, and would have no good one to scale up from.
import { annotations, labels } from '../../../crds/index.js';
import { type Context, ControllerRevision, type DeepReadonly } from '../../sdk/index.js';
import { readRevision } from '../../snapshot/pool.js';
import type { Caches } from './caches.js';

type Stored = DeepReadonly<ControllerRevision>;

const poolOf = ({ metadata }: Stored): string => metadata.labels?.[labels.pool] ?? '';

export class MissingRevisions {
  readonly #byName = new Map<string, Stored>();
  /** The uids of those that we are deleting ourselves. */
  readonly #discarded = new Set<string | undefined>();

  /** Make it before anything else follows `revisions`, so that no reader sees a deletion that is not held yet. */
  constructor({ revisions, pools }: Pick<Caches, 'revisions' | 'pools'>, isLeading: () => boolean) {
    revisions.onChange((before, after) => {
      if (after) this.#byName.delete(after.metadata.name);
      if (!before || after || this.#discarded.delete(before.metadata.uid)) return;
      // A standby cannot tell the leader's pruning from a person's deletion. One that cannot be read is deleted to
      // have it recorded again.
      if (isLeading() && readRevision(before) && pools.get(poolOf(before)))
        this.#byName.set(before.metadata.name, before);
    });
  }

  get(name: string): Stored | undefined {
    return this.#byName.get(name);
  }

  list(): Stored[] {
    return [...this.#byName.values()];
  }

  /** Deletes a revision for good. */
  async discard({ client }: Context, revision: Stored): Promise<void> {
    this.#discarded.add(revision.metadata.uid);
    await client.delete(ControllerRevision, revision);
  }

  isAnyOf(pool: string): boolean {
    return this.list().some((it) => poolOf(it) === pool);
  }

  async putBack({ client, log }: Context, pool: string): Promise<void> {
    for (const { metadata, revision, data } of this.list().filter((it) => poolOf(it) === pool)) {
      const { name, namespace, creationTimestamp = '' } = metadata;
      // The time of creation stands in for a missing time of activation, and cannot be set.
      const notes = { [annotations.activatedAt]: creationTimestamp, ...metadata.annotations };
      await client.apply(
        ControllerRevision,
        { metadata: { name, namespace, labels: metadata.labels, annotations: notes }, revision, data },
        { force: true },
      );
      log.warn({ revision: name }, 'Put back a revision that was deleted');
    }
  }
}

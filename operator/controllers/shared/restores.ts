// A pool whose deletion is being taken back is terminating, then absent, and may then lack its pause or its undo for
// a moment. None of that is to be acted on. gitops/restore/ writes the record that says so.
import { labels, NodePool, restoreRecordName } from '../../../crds/index.js';
import { type Cache, ControllerRevision, type Operator, type ReconcileContext } from '../../sdk/index.js';

type Reader = Pick<ReconcileContext<unknown>, 'get'>;

export class Restores {
  readonly records: Cache<ControllerRevision>;
  readonly #namespace: string;

  constructor(operator: Operator, namespace: string) {
    this.records = operator.cache(ControllerRevision, { namespace, labelSelector: labels.restore });
    this.#namespace = namespace;
  }

  pools(): string[] {
    const prefix = restoreRecordName(NodePool.kind, '');
    return this.records
      .list()
      .flatMap(({ metadata: { name } }) => (name.startsWith(prefix) ? name.slice(prefix.length) : []));
  }

  /** With a reconcile's context, the end of the restore runs that reconcile again. */
  has(pool: string, ctx?: Reader): boolean {
    const key = [restoreRecordName(NodePool.kind, pool), this.#namespace] as const;
    return (ctx ? ctx.get(this.records, ...key) : this.records.get(...key)) !== undefined;
  }
}

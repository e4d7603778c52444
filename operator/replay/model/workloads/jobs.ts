import { count } from '../../../report/words.js';
import { memo } from '../../../snapshot/collections.js';
import { namespacedName } from '../../../snapshot/metadata.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import { controllerOf, type Objects, type Pod } from '../objects.js';
import { Reconciler } from '../reconciler.js';
import type { Store } from '../store.js';
import { workloadOf, type Pods } from './pods.js';

type Job = Objects['Job'];

interface Progress {
  created: number;
  succeeded: number;
  failed: number;
  hasFailed: boolean;
  /** The uids of its pods that run or wait. One that ends after it has left this set counts for nothing. */
  readonly active: Set<string | undefined>;
  /** Of the pods that were lost, and that have no successor yet. */
  readonly lostReplicas: string[];
}

const defaultBackoffLimit = 6;

/** A pod that is lost starts again from the beginning, until the Job's `backoffLimit` is passed. */
export class Jobs extends Reconciler<'Job'> {
  readonly #progress = new Map<string, Progress>();

  constructor(
    store: Store,
    private readonly pods: Pods,
  ) {
    super(store, 'Job');
    this.ownsPods();
    store.watch(
      'Job',
      ({ metadata }, { isGone }) => isGone && this.#progress.delete(namespacedName(metadata)),
    );
    store.watch('Pod', (pod, { isGone }) => this.#count(pod, isGone));
  }

  #count({ metadata, status, replica = '', ...pod }: Pod, isGone: boolean): void {
    const owner = controllerOf({ ...pod, metadata });
    if (owner?.kind !== 'Job') return;
    const job = namespacedName({ ...metadata, name: owner.name });
    const hasSucceeded = status?.phase === 'Succeeded';
    const hasEnded = hasSucceeded || status?.phase === 'Failed' || isGone || metadata.deletionTimestamp;
    const progress = this.#progress.get(job);
    if (!hasEnded || !progress?.active.delete(metadata.uid)) return;
    if (hasSucceeded) {
      progress.succeeded++;
      return;
    }
    progress.lostReplicas.push(replica);
    if (status?.phase === 'Failed' || !this.store.cluster.retriedJobs.has(job)) progress.failed++;
  }

  protected reconcile(job: Job): void {
    const { name } = job.metadata;
    const { parallelism = 1, completions, backoffLimit = defaultBackoffLimit, suspend } = job.spec;
    const progress = memo(this.#progress, namespacedName(job.metadata), () => ({
      ...{ created: 0, succeeded: 0, failed: 0, hasFailed: false },
      active: new Set<string | undefined>(),
      lostReplicas: [],
    }));
    const { active, succeeded, failed, lostReplicas } = progress;
    // Without `completions`, the first success means that no work is left for a further pod.
    const left =
      completions === undefined ? (succeeded > 0 ? active.size : Infinity) : completions - succeeded;
    const wanted = suspend || failed > backoffLimit ? 0 : Math.max(0, Math.min(parallelism, left));
    if (failed > backoffLimit && !progress.hasFailed) {
      progress.hasFailed = true;
      const rest = count(completions === undefined ? active.size + lostReplicas.length : left, 'pod');
      this.pods.onLost(
        workloadOf(job),
        `It lost more pods than its backoffLimit of ${backoffLimit} allows, and failed with ${rest} still to run.`,
      );
    }
    if (active.size > wanted)
      for (const pod of this.pods
        .of(job)
        .filter(({ uid }) => active.has(uid))
        .slice(wanted)) {
        active.delete(pod.uid);
        this.stop(pod);
      }
    while (active.size < wanted) {
      const own = `${name}-${progress.created++}`;
      const labels = { 'job-name': name, 'batch.kubernetes.io/job-name': name };
      active.add(
        this.pods.createFor(job, own, { replica: lostReplicas.shift() ?? own, labels }).metadata.uid,
      );
    }
  }

  /** For the other pods of a Job that has failed, and those of one that is suspended. */
  protected stop(pod: PodRecord): void {
    this.pods.remove(this.store.objectOf(pod));
  }
}

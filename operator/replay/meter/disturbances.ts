import { memo } from '../../snapshot/collections.js';
import { compareText } from '../../snapshot/metadata.js';
import { runsToCompletion } from '../../snapshot/pod.js';
import type { Pod } from '../model/objects.js';
import type { UndoneWork, WorkloadTotals } from '../types.js';
import { hourMs, rounded } from './series.js';

type Totals = { -readonly [Field in keyof WorkloadTotals]: WorkloadTotals[Field] };

function named(workload: string): { kind: string; name: string } {
  const at = workload.indexOf('/');
  return { kind: workload.slice(0, at), name: workload.slice(at + 1) };
}

export const listed = (reasons: ReadonlyMap<string, string>): UndoneWork[] =>
  [...reasons.keys()].sort().map((workload) => ({ ...named(workload), message: reasons.get(workload)! }));

const replicaOf = ({ workload = '', replica = '' }: Pod): string => `${workload} ${replica}`;

/** What each workload went through. */
export class Disturbances {
  readonly #totals = new Map<string, Totals>();
  /** By replica, its latest eviction and the pod that had it. */
  readonly #evicted = new Map<string, { readonly at: number; readonly uid?: string }>();
  /** By workload, why its work never ran. */
  readonly unschedulable = new Map<string, string>();
  readonly lost = new Map<string, string>();

  evicted(pod: Pod, at: number): void {
    const totals = this.#of(pod);
    const last = this.#evicted.get(replicaOf(pod));
    totals.evictions++;
    if (last && at - last.at < hourMs) totals.repeatedEvictions++;
    if (runsToCompletion(pod.spec)) totals.jobsKilled++;
    this.#evicted.set(replicaOf(pod), { at, uid: pod.metadata.uid });
  }

  /** If it was not evicted, the next pod in its place is a new replica, and no successor. */
  left(pod: Pod): void {
    if (this.#evicted.get(replicaOf(pod))?.uid !== pod.metadata.uid) this.#evicted.delete(replicaOf(pod));
  }

  waited(pod: Pod, ms: number): void {
    if (ms > 0) this.#of(pod).pendingPodSeconds += ms / 1000;
  }

  totals(): WorkloadTotals[] {
    return [...this.#totals.values()]
      .map((it) => ({ ...it, pendingPodSeconds: rounded(it.pendingPodSeconds, 3) }))
      .sort(
        (a, b) =>
          b.evictions - a.evictions ||
          b.pendingPodSeconds - a.pendingPodSeconds ||
          compareText(`${a.name} ${a.kind}`, `${b.name} ${b.kind}`),
      );
  }

  #of({ workload = '' }: Pod): Totals {
    const zeros = { evictions: 0, repeatedEvictions: 0, jobsKilled: 0, pendingPodSeconds: 0 };
    return memo(this.#totals, workload, () => ({ ...named(workload), ...zeros }));
  }
}

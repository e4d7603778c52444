import { compareText } from '../../snapshot/metadata.js';
import type { Observation, Run, Sizes } from './types.js';

/** The cluster as the watches show it, and which of its objects have changed since they were last taken. */
export class ObservedCluster {
  readonly #byUid = new Map<string, Observation>();
  /** Those that may get lines. */
  readonly #byReference = new Map<string, Observation>();
  /** By the owner's uid, then by their own. */
  readonly #dependents = new Map<string, Map<string, Observation>>();
  /** By the Job's uid, then by the pod's. They outlast the pods, which go with their node. */
  readonly #runs = new Map<string, Map<string, Run>>();
  /** By uid, in the order in which a name was used. One that has gone stays here until it is taken. */
  readonly #changed = new Map<string, Observation>();

  /** `now` is in milliseconds since 1970. */
  set(given: Observation, now: number): void {
    const known = this.#byUid.get(given.uid);
    const seen = settled(known, given, now);
    if (known) this.#unlink(known);
    this.#byUid.set(seen.uid, seen);
    if (seen.object) this.#byReference.set(seen.reference, seen);
    if (seen.owner) inner(this.#dependents, seen.owner).set(seen.uid, seen);
    if (seen.owner && seen.run) inner(this.#runs, seen.owner).set(seen.uid, seen.run);
    // A pod that a workload adopts no longer needs lines of its own.
    if (seen.object || known?.object) this.#changed.set(seen.uid, seen);
    this.#touch(seen.owner);
  }

  remove(uid: string): void {
    const known = this.#byUid.get(uid);
    if (!known) return;
    this.#unlink(known);
    if (known.object) this.#changed.set(uid, { ...known, isDeleted: true });
    const { owner = '' } = known;
    if (!this.#byUid.has(owner) && !this.#changed.has(owner)) this.#runs.delete(owner);
  }

  get hasChanges(): boolean {
    return this.#changed.size > 0;
  }

  /** Calls `use` with what has changed. The runs of a Job that has gone are forgotten only after that. */
  takeChanges<T>(use: (changed: readonly Observation[]) => T): T {
    const changed = [...this.#changed.values()];
    this.#changed.clear();
    const result = use(changed);
    for (const { uid } of changed) if (!this.#byUid.has(uid)) this.#runs.delete(uid);
    return result;
  }

  get(reference: string): Observation | undefined {
    return this.#byReference.get(reference);
  }

  runsOf(job: Observation): Run[] {
    return [...(this.#runs.get(job.uid)?.values() ?? [])];
  }

  /** Those of the workload's pods that were made from its current template, newest first. */
  sizesOf({ uid, revision }: Observation): Sizes[] {
    if (revision === undefined) return [];
    return this.#dependentsOf(uid)
      .filter((each) => each.revision === revision)
      .flatMap((each) => (each.sizes ? each : this.#dependentsOf(each.uid)))
      .sort((a, b) => b.createdAt - a.createdAt || compareText(a.reference, b.reference))
      .flatMap(({ sizes }) => sizes ?? []);
  }

  #dependentsOf(uid: string): Observation[] {
    return [...(this.#dependents.get(uid)?.values() ?? [])];
  }

  #touch(uid: string | undefined): void {
    const owner = uid === undefined ? undefined : this.#byUid.get(uid);
    if (owner?.object) this.#changed.set(owner.uid, owner);
    else if (owner?.reference.startsWith('ReplicaSet/')) this.#touch(owner.owner);
  }

  #unlink({ uid, reference, owner = '' }: Observation): void {
    this.#byUid.delete(uid);
    if (this.#byReference.get(reference)?.uid === uid) this.#byReference.delete(reference);
    const siblings = this.#dependents.get(owner);
    if (siblings?.delete(uid) && siblings.size === 0) this.#dependents.delete(owner);
  }
}

/**
 * The first end that is seen stands: a finished Job that is deleted has finished, and a deleted pod that exits cleanly
 * has not. An end with no time is taken as now.
 */
function settled(known: Observation | undefined, seen: Observation, now: number): Observation {
  if (known?.object && known.isDeleted && !known.run) return { ...seen, isDeleted: true, run: undefined };
  const run = known?.run ?? (seen.run && { ...seen.run, endedAt: seen.run.endedAt ?? now });
  if (!run) return seen;
  // A Job that is deleted may orphan its finished pods, whose work the trace has already.
  return known && !known.object ? { ...seen, run, object: undefined } : { ...seen, run };
}

function inner<T>(maps: Map<string, Map<string, T>>, key: string): Map<string, T> {
  const map = maps.get(key) ?? new Map<string, T>();
  maps.set(key, map);
  return map;
}

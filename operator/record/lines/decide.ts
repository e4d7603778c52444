// The lines that take one object from what the trace last said of it to what the cluster has.
import { isDeepStrictEqual } from 'node:util';
import { referenceTo } from '../../replay/trace/index.js';
import type { ObservedCluster } from './observed-cluster.js';
import { runTimeOfJob, runTimeOfPod } from './run-time.js';
import { withRealSizes } from './sizes.js';
import {
  completedAnnotation,
  identityAnnotation,
  type Change,
  type Observation,
  type Recorded,
  type Run,
  type TracedObject,
} from './types.js';
import { asUnbound, isPinnedToHost, withoutClaimUid } from './volumes.js';

export interface Surroundings {
  readonly cluster: Pick<ObservedCluster, 'get' | 'runsOf' | 'sizesOf'>;
  readonly recorded: ReadonlyMap<string, Recorded>;
  /** Of the trace, in milliseconds since 1970. */
  readonly start: number;
}

/** Of two that have one name. */
export const isSameObject = (a: TracedObject, b: TracedObject | undefined): boolean =>
  a.metadata.annotations?.[identityAnnotation] === b?.metadata.annotations?.[identityAnnotation];

/** Not for a PersistentVolume, which comes and goes with its claim. */
export function linesFor(seen: Observation, around: Surroundings): Change[] {
  const { object, run } = seen;
  const recorded = around.recorded.get(seen.reference);
  if (!object || (seen.isDeleted && !run)) return recorded ? linesForGone(recorded, around) : [];
  if (!recorded) return firstLines(seen, object, around);
  if (!isSameObject(recorded.object, object))
    return [...deletion(recorded.object, around), ...firstLines(seen, object, around)];
  if (recorded.hasFinished) return [];
  const present = asRecorded(seen, object, recorded.object, around);
  if (!run) return difference(recorded.object, present);
  const runsFor = runTime(seen, present, run, recorded.since, around);
  return runsFor === undefined ? deletion(present, around) : [{ apply: present, runsFor }];
}

/** What has finished is not deleted, as it may start later in a replay and must not be cut short. */
export const linesForGone = ({ object, hasFinished }: Recorded, around: Surroundings): Change[] =>
  hasFinished ? [] : deletion(object, around);

function deletion(object: TracedObject, { recorded }: Surroundings): Change[] {
  const volume = `PersistentVolume/${object.spec?.volumeName ?? ''}`;
  return [{ delete: referenceTo(object) }, ...(recorded.has(volume) ? [{ delete: volume }] : [])];
}

function firstLines(seen: Observation, object: TracedObject, around: Surroundings): Change[] {
  if (object.kind === 'PersistentVolumeClaim') return firstLinesOfClaim(seen, object, around);
  const sized = withRealSizes(object, undefined, around.cluster.sizesOf(seen));
  if (!seen.run) return [{ apply: withoutCompleted(sized, seen.succeeded ?? 0) }];
  // It began and ended between two looks.
  const runsFor = runTime(seen, object, seen.run, 0, around);
  return runsFor === undefined ? [] : [{ apply: sized, runsFor }];
}

function firstLinesOfClaim(seen: Observation, claim: TracedObject, around: Surroundings): Change[] {
  const volume = around.cluster.get(`PersistentVolume/${claim.spec?.volumeName ?? ''}`)?.object;
  const isBound = claim.metadata.annotations?.['pv.kubernetes.io/bind-completed'] !== undefined;
  return volume && isBound && seen.createdAt <= around.start && !isPinnedToHost(volume)
    ? [{ apply: withoutClaimUid(volume) }, { apply: claim }]
    : [{ apply: asUnbound(claim) }];
}

/** The object's present state, with the choices that its earlier lines made. */
function asRecorded(
  seen: Observation,
  object: TracedObject,
  earlier: TracedObject,
  { cluster }: Surroundings,
): TracedObject {
  if (object.kind === 'PersistentVolumeClaim') return earlier.spec?.volumeName ? object : asUnbound(object);
  const completed = Number(earlier.metadata.annotations?.[completedAnnotation] ?? 0);
  return withoutCompleted(withRealSizes(object, earlier, cluster.sizesOf(seen)), completed);
}

function difference(earlier: TracedObject, object: TracedObject): Change[] {
  if (isDeepStrictEqual(earlier, object)) return [];
  const replicas = object.spec?.replicas;
  return replicas !== undefined &&
    isDeepStrictEqual({ ...earlier, spec: { ...earlier.spec, replicas } }, object)
    ? [{ scale: referenceTo(object), replicas }]
    : [{ apply: object }];
}

function runTime(
  seen: Observation,
  object: TracedObject,
  run: Run,
  since: number,
  { cluster }: Surroundings,
): number | undefined {
  return object.kind === 'Job'
    ? runTimeOfJob(object, run, cluster.runsOf(seen), since)
    : runTimeOfPod(run, since);
}

function withoutCompleted(job: TracedObject, completed: number): TracedObject {
  const completions = job.spec?.completions;
  if (completed === 0 || completions === undefined) return job;
  const annotations = { ...job.metadata.annotations, [completedAnnotation]: String(completed) };
  return {
    ...job,
    metadata: { ...job.metadata, annotations },
    spec: { ...job.spec, completions: Math.max(0, completions - completed) },
  };
}

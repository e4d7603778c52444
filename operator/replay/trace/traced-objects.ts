import { quote } from '../../../gitops/load/problem.js';
import { nearest } from '../../../gitops/load/index.js';
import { Malformed } from '../../input/index.js';
import { replicasOf, workloadKinds, type Workload } from '../../snapshot/workloads.js';
import { checkObject } from './check-object.js';
import { Corrections } from './corrections.js';
import { referenceTo, scalableKinds, traceLimits, type TraceEvent } from './format.js';

/** Comparing a wrong name with more than these would hold up the error. */
const mostToCompare = 2000;

/** The fault is with the whole trace, and not with the line's object. */
export class TooManyPods extends Malformed {}

interface Traced {
  pods: number;
  completions: number;
  /** Its `apply` events that do not say how long its pods run. */
  readonly withoutRunTime: { runsFor?: number }[];
  readonly corrections: Corrections;
  runsFor?: number;
  readonly since: number;
}

/** The objects that exist as a trace is read. Each method checks one event against them, and returns it. */
export class TracedObjects {
  /** The Jobs and pods that were given a run time again, after it had passed. That starts nothing. */
  readonly appliedAgain = new Set<string>();
  readonly #objects = new Map<string, Traced>();
  /** Those whose pods end by themselves, and when they would if they never waited. */
  readonly #endsAt = new Map<Traced, number>();
  #pods = 0;
  #completions = 0;

  apply(at: number, given: unknown, runsFor: number | undefined): TraceEvent {
    const object = checkObject(given);
    const isFinite = object.kind === 'Job' || object.kind === 'Pod';
    if (runsFor !== undefined && !isFinite)
      throw new Malformed(`a ${object.kind} has no runsFor`, 'remove it, or apply a Job or a Pod');
    const reference = referenceTo(object);
    const traced = this.#objects.get(reference) ?? {
      pods: 0,
      completions: 0,
      since: at,
      corrections: new Corrections(),
      withoutRunTime: [],
    };
    this.#objects.set(reference, traced);
    const event = { at, apply: object, runsFor: runsFor ?? traced.runsFor };
    if (runsFor === undefined && isFinite) traced.withoutRunTime.push(event);
    // A recorder learns the run time only at the end, and then applies the object again.
    if (runsFor !== undefined)
      for (const earlier of traced.withoutRunTime.splice(0)) earlier.runsFor ??= runsFor;
    if (runsFor !== undefined && traced.runsFor !== undefined && at >= traced.since + traced.runsFor)
      this.appliedAgain.add(reference);
    traced.runsFor = event.runsFor;
    if ((object as Partial<Workload>).spec?.template) traced.corrections.applied(event, object as Workload);
    const pods = workloadKinds.has(object.kind) ? replicasOf(object as Workload) : 0;
    this.#resize(at, traced, pods);
    if (!isFinite) return event;
    const completions = (object as Workload).spec.completions ?? pods;
    this.#complete(traced, completions);
    if (event.runsFor !== undefined)
      this.#endsAt.set(traced, traced.since + event.runsFor * Math.ceil(completions / (pods || 1)));
    return event;
  }

  scale(at: number, given: unknown, replicas: unknown): TraceEvent {
    const [reference, traced] = this.#find('scale', given);
    if (!scalableKinds.some((kind) => reference.startsWith(`${kind}/`)))
      throw new Malformed(`${quote(reference)} cannot be scaled`, `name a ${scalableKinds.join(', ')}`);
    if (!Number.isSafeInteger(replicas) || (replicas as number) < 0)
      throw new Malformed(
        `replicas is ${replicas === undefined ? 'missing' : quote(replicas)}`,
        'give a whole number, 0 or more',
      );
    this.#resize(at, traced, replicas as number);
    const event = { at, scale: reference, replicas: replicas as number };
    traced.corrections.scaled(event, event.replicas);
    return event;
  }

  delete(at: number, given: unknown): TraceEvent {
    const [reference, traced] = this.#find('delete', given);
    this.#resize(at, traced, 0);
    this.#objects.delete(reference);
    return { at, delete: reference };
  }

  #find(field: string, given: unknown): [string, Traced] {
    if (typeof given !== 'string')
      throw new Malformed(`${field} is ${quote(given)}`, 'give text such as "Deployment/default/web"');
    const traced = this.#objects.get(given);
    if (traced) return [given, traced];
    const meant = this.#objects.size <= mostToCompare && nearest(given.slice(0, 400), this.#objects.keys());
    throw new Malformed(
      `${field} names ${quote(given)}, which does not exist at that time`,
      meant ? `did you mean ${quote(meant)}?` : 'apply it first, and name it as Kind/namespace/name',
    );
  }

  #complete(traced: Traced, completions: number): void {
    const more = Math.max(0, completions - traced.completions);
    if (this.#completions + more > traceLimits.completions)
      throw new TooManyPods(
        `the Jobs now have more than the limit of ${traceLimits.completions} completions`,
        'replay a shorter time',
      );
    this.#completions += more;
    traced.completions += more;
  }

  #resize(at: number, traced: Traced, pods: number): void {
    const isOver = (): boolean => this.#pods + pods - traced.pods > traceLimits.pods;
    for (const [other, endsAt] of isOver() ? this.#endsAt : []) {
      if (endsAt > at) continue;
      this.#endsAt.delete(other);
      this.#pods -= other.pods;
      other.pods = 0;
    }
    if (isOver())
      throw new TooManyPods(
        `the workloads now ask for more than the limit of ${traceLimits.pods} pods`,
        'replay a part of the cluster',
      );
    this.#pods += pods - traced.pods;
    traced.pods = pods;
  }
}

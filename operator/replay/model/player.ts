import { namespaceOf } from '../../snapshot/metadata.js';
import { referenceTo, traceKinds, type Trace, type TraceEvent } from '../trace/index.js';
import type { AnyPodOwner, Pod, Stored } from './objects.js';
import type { Actor } from './reconciler.js';
import type { Store } from './store.js';
import type { Volumes } from './volumes.js';
import type { Workloads } from './workloads/index.js';

const isStorage = ({ kind }: Stored): boolean =>
  ['PersistentVolume', 'PersistentVolumeClaim', 'StorageClass'].includes(kind);

/** Does what the trace says, each at its time. */
export class Player implements Actor {
  #played = 0;
  /** By the trace's name for each. */
  readonly #applied = new Map<string, Stored>();

  constructor(
    private readonly store: Store,
    private readonly workloads: Workloads,
    private readonly volumes: Volumes,
    private readonly trace: Trace,
  ) {}

  act(): void {
    const { start, events } = this.trace;
    for (
      let event;
      (event = events[this.#played]) && this.store.reached(start + Math.round(event.at * 1000));
    ) {
      this.#played++;
      this.#play(event);
    }
  }

  #play(event: TraceEvent): void {
    const { store, workloads, volumes } = this;
    if ('apply' in event) return this.#apply(event.apply, event.runsFor);
    const reference = 'scale' in event ? event.scale : event.delete;
    const object = this.#applied.get(reference)!;
    if ('scale' in event) return void store.patch(object, { spec: { replicas: event.replicas } });
    this.#applied.delete(reference);
    if (object.kind === 'Pod') workloads.singlePods.delete(reference);
    else if (isStorage(object)) volumes.delete(object);
    else workloads.delete(object);
  }

  #apply(given: Stored, runsFor: number | undefined): void {
    const { store } = this;
    const namespace = traceKinds.get(given.kind)!.isClusterScoped ? undefined : namespaceOf(given.metadata);
    const object = { ...given, metadata: { ...given.metadata, namespace } };
    this.#applied.set(referenceTo(object), object);
    if (isStorage(object)) return this.volumes.apply(object);
    const behaviour = runsFor === undefined ? undefined : { runsFor };
    if (object.kind === 'Pod') return this.workloads.singlePods.apply({ ...object, behaviour } as Pod);
    const old = store.current(object);
    const { spec } = object as Partial<AnyPodOwner>;
    // As with kubectl apply, a workload that names no replicas keeps those that it has.
    const replicas = (old as Partial<AnyPodOwner> | undefined)?.spec?.replicas;
    const whole = spec?.template
      ? { ...object, spec: { replicas, ...spec, template: { ...spec.template, behaviour } } }
      : object;
    store.create({
      ...whole,
      metadata: { ...(old && { creationTimestamp: old.metadata.creationTimestamp }), ...whole.metadata },
    });
  }
}

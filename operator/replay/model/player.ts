import { namespaceOf } from '../../snapshot/metadata.js';
import { traceKinds, type Trace, type TraceEvent } from '../trace/index.js';
import type { AnyPodOwner, Pod, Stored } from './objects.js';
import type { Actor } from './reconciler.js';
import type { Store } from './store.js';
import type { Workloads } from './workloads/index.js';

/** Does what the trace says, each at its time. */
export class Player implements Actor {
  /** How many events have been played. */
  played = 0;

  constructor(
    private readonly store: Store,
    private readonly workloads: Workloads,
    private readonly trace: Trace,
  ) {}

  act(): void {
    const { start, events } = this.trace;
    for (
      let event;
      (event = events[this.played]) && this.store.reached(start + Math.round(event.at * 1000));
    ) {
      this.played++;
      this.#play(event);
    }
  }

  #play(event: TraceEvent): void {
    const { store, workloads } = this;
    if ('apply' in event) return this.#apply(event.apply, event.runsFor);
    if ('scale' in event)
      return void store.patch(this.#find(event.scale)!, { spec: { replicas: event.replicas } });
    if (event.delete.startsWith('Pod/')) return workloads.singlePods.delete(event.delete);
    // An ephemeral volume may have taken its claim with it.
    const object = this.#find(event.delete);
    if (object) workloads.delete(object);
  }

  #find(reference: string): Stored | undefined {
    const [kind = '', ...path] = reference.split('/');
    const namespace = traceKinds.get(kind)!.isClusterScoped ? undefined : path.shift();
    return this.store.get(kind, path.join('/'), namespace);
  }

  #apply(given: Stored, runsFor: number | undefined): void {
    const { store } = this;
    const namespace = traceKinds.get(given.kind)!.isClusterScoped ? undefined : namespaceOf(given.metadata);
    const object = { ...given, metadata: { ...given.metadata, namespace } };
    const behaviour = runsFor === undefined ? undefined : { runsFor };
    if (object.kind === 'Pod') return this.workloads.singlePods.apply({ ...object, behaviour } as Pod);
    const old = store.current(object);
    // What is bound stays so.
    if (old && object.kind.startsWith('PersistentVolume')) return;
    const { spec } = object as Partial<AnyPodOwner>;
    // As with kubectl apply, a workload that names no replicas keeps those that it has.
    const replicas = (old as Partial<AnyPodOwner> | undefined)?.spec?.replicas;
    const whole = spec?.template
      ? { ...object, spec: { replicas, ...spec, template: { ...spec.template, behaviour } } }
      : object;
    store.create({ ...whole, metadata: { ...old?.metadata, ...whole.metadata } });
  }
}

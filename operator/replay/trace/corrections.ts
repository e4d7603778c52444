import { isDeepStrictEqual } from 'node:util';
import type { Workload } from '../../snapshot/workloads.js';
import { releaseIn, type TraceEvent } from './format.js';

/** A workload's first pod, which shows what webhooks add to it, comes within this many seconds of its line. */
const reachSeconds = 300;

/**
 * One workload's recent events. A template that changes within a release corrects those too, or the pods that they
 * make would keep the wrong size for life. It changes the events that it was given.
 */
export class Corrections {
  #recent: { readonly event: TraceEvent; readonly state: Workload }[] = [];
  #state: Workload | undefined;

  applied(event: TraceEvent, workload: Workload): void {
    const { template } = workload.spec;
    this.#forgetBefore(event.at - reachSeconds);
    const known = this.#state;
    const isSameRelease = known !== undefined && releaseIn(known.spec.template) === releaseIn(template);
    if (!isSameRelease) this.#recent = [];
    if (isSameRelease && !isDeepStrictEqual(known.spec.template, template))
      for (const { event: earlier, state } of this.#recent.splice(0)) {
        for (const field of ['scale', 'replicas']) Reflect.deleteProperty(earlier, field);
        Object.assign(earlier, { apply: { ...state, spec: { ...state.spec, template } } });
      }
    else this.#recent.push({ event, state: workload });
    this.#state = workload;
  }

  scaled(event: TraceEvent, replicas: number): void {
    const known = this.#state!;
    this.#forgetBefore(event.at - reachSeconds);
    this.#recent.push({ event, state: { ...known, spec: { ...known.spec, replicas } } });
  }

  #forgetBefore(at: number): void {
    while (this.#recent[0] && this.#recent[0].event.at < at) this.#recent.shift();
  }
}

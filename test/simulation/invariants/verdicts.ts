// A good template is never failed for an app's own bug, a stockout or an interruption.
import { archOf } from '../catalog.js';
import { faultOf } from '../cloud.js';
import { hasBug, holds, noteOn, ownerOf } from '../objects.js';

/** Each failure in a revision's verdict, as `{ arch, reason, message }`. One of the whole revision has no `arch`. */
function failuresOf(revision) {
  const { architectures = {}, ...whole } = JSON.parse(noteOn(revision, 'verdict') ?? '{}');
  const own = Object.entries(architectures).map(([arch, verdict]) => ({ ...verdict, arch }));
  const failed = own.filter(({ result }) => result === 'Failed');
  return failed.length === 0 && whole.result === 'Failed' ? [whole] : failed;
}

export class Verdicts {
  /** The workloads that have had a Ready pod. */
  #everHealthy = new Set();
  /** By workload, then machine: when a bug of the workload's first showed there. */
  #bugs = new Map();
  /** The machines whose revision has failed on them. */
  #failed = new Set();

  constructor(private simulation) {}

  changed({ type, before, object }) {
    if (object.kind === 'Pod') this.#observe(object);
    // Where an earlier bug showed says nothing of a new one.
    if (hasBug(object.spec?.template) && !hasBug(before?.spec.template))
      this.#bugs.delete(object.metadata.name);
    if (object.kind !== 'ControllerRevision' || type === 'DELETED') return;
    const known = failuresOf(before).map(({ arch }) => arch);
    for (const failure of failuresOf(object)) if (!known.includes(failure.arch)) this.#judge(object, failure);
  }

  #observe(pod) {
    const { cloud, timeline } = this.simulation;
    const app = ownerOf(pod)?.name;
    if (holds(pod, 'Ready')) this.#everHealthy.add(app);
    if (!hasBug(pod) || !pod.status?.containerStatuses?.[0]?.state?.waiting) return;
    if (!this.#bugs.has(app)) this.#bugs.set(app, new Map());
    const [places, machine] = [this.#bugs.get(app), cloud.machineOf(pod.spec.nodeName) ?? {}];
    if (!places.has(machine)) places.set(machine, timeline.now);
  }

  #judge({ metadata, data }, { arch, reason, message }) {
    const { simulation } = this;
    const isTried = (it) => it.revision === metadata.name && (!arch || archOf(it.offering) === arch);
    const machines = simulation.cloud.machines.filter(isTried);
    const architectures = arch ? [arch] : ['amd64', ...machines.map(({ offering }) => archOf(offering))];
    simulation.count('failed trials');
    for (const machine of machines) this.#failed.add(machine);
    if (architectures.some((it) => faultOf(data.blueprint.template, it))) return;
    // Nothing tells a machine that dies by chance from one that its template kills.
    const hasDied = machines.some(({ mishaps }) => mishaps.some((it) => it !== 'is interrupted'));
    simulation.require(
      hasDied || this.#hidesBug(isTried),
      'a good template is never failed',
      `${metadata.name} fails as ${reason}: ${message}`,
    );
  }

  /** Its own template may be what a workload fails on. */
  #isSuspect(machine) {
    const { isReplacement, revision, offering } = machine;
    if (this.#failed.has(machine)) return true;
    if (!isReplacement) return false;
    const record = this.simulation.store.get('ControllerRevision', revision);
    const { architectures = {} } = JSON.parse(noteOn(record, 'verdict') ?? '{}');
    return architectures[archOf(offering)]?.result !== 'Good';
  }

  /** Whether a workload that used to be healthy fails on the nodes on trial, and has been seen to on no other but suspects. */
  #hidesBug(isTried) {
    const { horizon } = this.simulation.faults;
    return [...this.#bugs].some(
      ([app, places]) =>
        this.#everHealthy.has(app) &&
        [...places.keys()].some(isTried) &&
        ![...places].some(
          ([machine, since]) => !isTried(machine) && !this.#isSuspect(machine) && since < horizon,
        ),
    );
  }
}

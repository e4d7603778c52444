// The workloads, and what their owners do to them.
import { labels } from '../../crds/index.js';
import { deployment, job, pdb, pod, statefulSet } from '../support/objects/index.js';
import { hasFinished, ownerOf } from './objects.js';

export class Apps {
  #sets = [];
  #serial = 0;
  /** The workloads that have a bug of their own now. */
  #broken = new Set();

  constructor(private simulation) {}

  add(more = {}, make = this.simulation.dice.pick([deployment, deployment, statefulSet])) {
    const { store, dice } = this.simulation;
    const name = `app${this.#serial++}`;
    const rules = [{}, {}, { apartBy: labels.hostname }, { spreadOver: labels.zone }];
    const options = { ...this.#size(), ...(Object.keys(more).length > 0 ? more : dice.pick(rules)) };
    const set = store.create(make(name, dice.between(2, 4), options));
    this.#sets.push(set);
    if (dice.chance(0.5)) store.create(pdb(name));
    this.simulation.tell(`${set.kind} ${name} has ${set.spec.replicas} pods of ${JSON.stringify(options)}`);
    return set;
  }

  scale() {
    const { store, dice } = this.simulation;
    const [set, replicas] = [dice.pick(this.#sets), dice.between(0, 5)];
    this.simulation.tell(`${set.metadata.name} is scaled to ${replicas}`);
    store.patch(set, { spec: { replicas } });
  }

  addTolerant() {
    this.simulation.count('tolerant apps');
    this.add({ tolerations: [{ operator: 'Exists' }] });
  }

  addWithVolumes() {
    this.simulation.count('apps with volumes');
    this.add({ volumes: [] }, (...args) => {
      const set = statefulSet(...args);
      return { ...set, spec: { ...set.spec, volumeClaimTemplates: [{ metadata: { name: 'data' } }] } };
    });
  }

  /** Its pods run for long enough to meet any fault of a template. */
  addJob() {
    const { store, dice } = this.simulation;
    const name = `job${this.#serial++}`;
    const options = { ...this.#size(), seconds: dice.between(100, 500) };
    const { spec } = store.create(job(name, dice.between(1, 3), options));
    this.simulation.tell(`Job ${name} has ${spec.parallelism} pods of ${JSON.stringify(options)}`);
    this.simulation.count('Jobs');
  }

  /** It blocks its node until its owner deletes it. */
  addBarePod() {
    const { store, dice, timeline } = this.simulation;
    const name = `bare${this.#serial++}`;
    store.create(pod(name, this.#size()));
    this.simulation.tell(`${name} has no controller`);
    this.simulation.count('pods with no controller');
    timeline.after(dice.between(180_000, 600_000), () => {
      const live = store.get('Pod', name);
      this.simulation.tell(`${name} is deleted by its owner`);
      if (live) this.simulation.workloads.remove(live);
    });
  }

  /** For some minutes, a new workload never gets Ready, or a running one fails wherever it runs. */
  breakOne() {
    const { dice, timeline } = this.simulation;
    const isNew = dice.chance(0.3);
    const set = isNew ? this.add({ crashes: true }) : dice.pick(this.#sets);
    const { name } = set.metadata;
    if (this.#broken.has(name)) return;
    const ms = dice.between(60_000, 300_000);
    const exits = { after: 15, from: timeline.now, until: timeline.now + ms };
    // A pod's count of restarts follows from its `exits`, so that is set only once.
    const hasExited = this.#podsOf(name).some(({ behaviour }) => behaviour.exits);
    const bug = isNew || hasExited || dice.chance(0.5) ? { crashes: true } : { exits };
    this.simulation.tell(`${name} has a bug: ${JSON.stringify(bug)}`);
    this.simulation.count('bugs in apps');
    this.#broken.add(name);
    this.#behave(set, bug, bug);
    timeline.after(ms, () => {
      this.simulation.tell(`the bug of ${name} is fixed`);
      this.#broken.delete(name);
      this.#behave(set, { crashes: null, exits: null }, { crashes: null });
    });
  }

  /** What the owner of a workload does once its pods have blocked a node by coming back to it. */
  dropTolerations() {
    const { store } = this.simulation;
    for (const set of this.#sets) store.patch(set, { spec: { template: { spec: { tolerations: null } } } });
    for (const pod of store.list('Pod')) if (pod.spec.tolerations) this.simulation.workloads.remove(pod);
  }

  #behave(set, ofNewPods, ofRunningPods) {
    const { store } = this.simulation;
    store.patch(set, { spec: { template: { behaviour: ofNewPods } } });
    for (const pod of this.#podsOf(set.metadata.name)) store.patch(pod, { behaviour: ofRunningPods });
  }

  #podsOf(name) {
    return this.simulation.store.list('Pod').filter((it) => ownerOf(it)?.name === name && !hasFinished(it));
  }

  #size() {
    const { dice } = this.simulation;
    return { cpu: dice.pick(['500m', '900m', '1500m']), startSeconds: dice.between(1, 15) };
  }
}

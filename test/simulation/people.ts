// What people do with kubectl and the command line, past Git.
import { annotations, defaultNamespace } from '../../crds/index.js';
import { beginRestore } from '../../gitops/restore/index.js';
import { Client } from '../../operator/sdk/index.js';
import { timestamp } from '../support/world/store.js';
import { parseRequest, replyOf, serve, server } from './api-server.js';
import { holds, noteOn, poolOf } from './objects.js';

/** How long a person leaves a pool alone after a retry. */
const patienceMs = 600_000;

export class People {
  constructor(private simulation) {}

  deleteNode() {
    this.#delete(this.#someNode());
  }

  deleteClaim() {
    this.#delete(this.simulation.dice.pick(this.simulation.store.list('NodeClaim')));
  }

  /** One that Git still has. */
  deletePool() {
    this.#delete(this.simulation.dice.pick(this.simulation.store.list('NodePool')));
  }

  /** `poolwright node replace` */
  replaceNode() {
    this.#ask(this.#someNode(), 'replace');
  }

  /** `poolwright rollout restart` */
  restartPool() {
    this.#ask(this.simulation.dice.pick(this.simulation.store.list('NodePool')), 'replaceBefore');
  }

  /** `poolwright restore`, which may be cut short at any call. */
  restore(live) {
    const { simulation } = this;
    const { timeline, dice } = simulation;
    const title = `${live.kind} ${live.metadata.name}`;
    simulation.tell(`${title} is restored`);
    let callsLeft = dice.pick([Infinity, dice.between(1, 8)]);
    const send = async (request) => {
      await new Promise((resolve) => timeline.after(dice.between(1, 300), resolve));
      if (callsLeft-- <= 0) throw new Error('It is cut short.');
      return replyOf(serve(simulation, parseRequest(request)));
    };
    const client = new Client({ server, close() {}, send }, { clock: timeline.clockOf({ isAlive: true }) });
    beginRestore(client, defaultNamespace, live).catch((error) =>
      simulation.tell(`the restore of ${title} fails: ${error.message}`),
    );
  }

  /** Pending pods go onto what is not proved. By default, a budget then keeps even the pods that crash there. */
  freeCrashingPods() {
    const { store, cloud } = this.simulation;
    if (!cloud.live.some(({ harmsPods }) => harmsPods)) return;
    for (const budget of store.list('PodDisruptionBudget'))
      store.patch(budget, { spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } });
  }

  /** Does for each pool that waits for a person what its status asks. */
  attend() {
    const { store, timeline, scenario } = this.simulation;
    for (const pool of store.list('NodePool')) {
      // Git no longer reaches a pool that it has dropped.
      if (pool.metadata.deletionTimestamp && pool.spec.disruption.budgets[0].nodes === 0)
        store.patch(pool, { spec: { disruption: { budgets: [{ nodes: 1 }] } } });
      if (timeline.now < Date.parse(noteOn(pool, 'retryAt')) + patienceMs) continue;
      const podsReturn = pool.status.blocked?.some(({ message }) => /c[ao]m(e|ing) back/.test(message));
      if (podsReturn) scenario.apps.dropTolerations();
      if (podsReturn || pool.status.phase === 'Halted' || holds(pool, 'Stalled')) this.#ask(pool, 'retryAt');
    }
  }

  #someNode() {
    const { store, dice } = this.simulation;
    return dice.pick(store.list('Node').filter((it) => poolOf(it) && noteOn(it, 'openedAt')));
  }

  #delete(object) {
    if (!object) return;
    const { simulation } = this;
    const { kind, metadata } = object;
    simulation.tell(`${kind} ${metadata.name} is deleted by hand`);
    simulation.count(`${kind}s deleted by hand`);
    simulation.deletedByHand.add(metadata.name);
    simulation.store.remove(object);
  }

  #ask(object, annotation) {
    if (!object) return;
    const { simulation } = this;
    simulation.tell(`${object.metadata.name} gets ${annotations[annotation]}`);
    simulation.count(annotations[annotation]);
    const notes = { [annotations[annotation]]: timestamp(simulation.timeline.now) };
    simulation.store.patch(object, { metadata: { annotations: notes } });
  }
}

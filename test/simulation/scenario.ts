// What a seed stands for: the pools, the workloads, what happens to them, and how hostile the world is.
import { annotations, labels } from '../../crds/index.js';
import { localCatalog } from '../../operator/cloud/local/catalog.js';
import {
  daemonSet,
  deployment,
  node,
  only,
  pdb,
  pool,
  statefulSet,
  template,
} from '../support/objects/index.js';
import { timestamp } from '../support/world/store.js';

const types = ['general.small', 'general.medium', 'compute.small'];
export const catalog = {
  ...localCatalog,
  instanceTypes: localCatalog.instanceTypes.filter(({ name }) => types.includes(name)),
};
export const foreignNode = 'foreign';

/** The most that each can befall a call or a watch event. */
const worstOdds = {
  crashes: 0.02,
  'crashes in reads': 0.002,
  'slow calls': 0.2,
  'failed calls': 0.05,
  conflicts: 0.15,
  'lost API server replies': 0.15,
  'lost cloud replies': 0.5,
  'stale watches': 0.2,
  'lost watch events': 0.05,
};

export class Scenario {
  /** What Git holds. Limits and budgets stay as they begin, so that a stale cache is no excuse for breaking one. */
  committed = { disk: 20, fault: undefined, team: 'a', tag: 'a', zones: undefined, hasLimited: true };
  #apps = [];
  #hasFailedPods = false;

  constructor(private simulation) {
    const { dice } = simulation;
    this.stormMs = dice.pick([1, 1, 1, 2, 2, 4]) * 60_000;
    // Leaving whole kinds of fault out of a run lets it reach states that they would have cut short.
    this.odds = Object.fromEntries(
      Object.entries(worstOdds).map(([fault, worst]) => [fault, worst * dice.pick([0, 0.2, 1])]),
    );
    this.terms = {
      limits: dice.pick([{ nodes: 2 }, { nodes: 3 }, { cpu: 6 }, { cpu: 10 }]),
      budget: dice.pick([1, 1, 2, '50%']),
      maxSurge: dice.pick([1, 1, 2]),
      minNodes: dice.pick([0, 0, 1]),
      capacityTypes: dice.pick([['on-demand'], ['on-demand', 'spot']]),
    };
  }

  /** The pool `limited` is tried first, and `spare` takes what it cannot, so that every pod can run. */
  manifests() {
    const { disk, fault, team, tag, zones, hasLimited } = this.committed;
    const { limits, budget, maxSurge, minNodes, capacityTypes } = this.terms;
    const shared = {
      labels: { team },
      startup: { timeout: '2m' },
      consolidation: { after: '30s' },
      rollout: { settle: '5s', soak: '20s', maxSurge },
      disruption: { budgets: [{ nodes: budget }], unhealthyAfter: '1m' },
      requirements: [only(labels.capacityType, ...capacityTypes)],
    };
    const requirements = [...shared.requirements, ...(zones ? [only(labels.zone, ...zones)] : [])];
    return [
      template('default', {
        disks: [{ size: `${disk}Gi` }],
        userData: fault ? `fault: ${fault}` : '',
        tags: { tag },
      }),
      pool('spare', shared),
      ...(hasLimited ? [pool('limited', { ...shared, weight: 10, limits, minNodes, requirements })] : []),
    ];
  }

  begin() {
    const { store, dice, timeline } = this.simulation;
    const foreignLabels = { 'karpenter.sh/nodepool': 'default', [labels.zone]: 'local-a' };
    store.create(node(foreignNode, { cpu: '1', labels: foreignLabels }));
    for (const object of this.manifests()) store.create(object);
    if (dice.chance(0.3)) store.create(daemonSet('agent'));
    this.#addApp();
    for (const event of dice.times(2, 2 + this.stormMs / 40_000, () => dice.pick(this.#events)))
      timeline.after(dice.between(0, this.stormMs), event);
  }

  /** The last commit is a good one, and what was sold out is back. */
  calm() {
    this.simulation.cloud.soldOut = undefined;
    this.simulation.down.clear();
    this.#commit({ fault: undefined });
    // A revision can pass with no pod on it. By default, a budget then keeps even the pods that crash there.
    const { store } = this.simulation;
    if (this.#hasFailedPods)
      for (const budget of store.list('PodDisruptionBudget'))
        store.patch(budget, { spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } });
  }

  /** A fault may have struck a canary of the last commit. Its roll then waits for `rollout retry`. */
  attend() {
    const { store, timeline } = this.simulation;
    for (const live of store.list('NodePool')) {
      const retriedAt = Date.parse(live.metadata.annotations?.[annotations.retryAt]) || 0;
      if (live.status.phase !== 'Halted' || timeline.now < retriedAt + 600_000) continue;
      this.simulation.tell(`the roll of ${live.metadata.name} is retried`);
      store.patch(live, { metadata: { annotations: { [annotations.retryAt]: timestamp(timeline.now) } } });
    }
  }

  get #events() {
    const { simulation } = this;
    const { dice, cloud, store, timeline } = simulation;
    const toMachine = (what, act) => () => {
      const machine = dice.pick(cloud.live);
      if (!machine) return;
      simulation.tell(`${machine.node} ${what}`);
      simulation.count(what);
      machine.isDoomed = true;
      act(machine);
      simulation.stir();
    };
    const roll = () => this.#commit({ disk: dice.pick([20, 30, 40]), fault: undefined });
    const scale = () => {
      const [app, replicas] = [dice.pick(this.#apps), dice.between(0, 5)];
      simulation.tell(`${app.metadata.name} is scaled to ${replicas}`);
      store.patch(app, { spec: { replicas } });
    };
    return [
      ...[roll, roll, roll, scale, scale, () => this.#addApp()],
      () =>
        this.#commit({ fault: dice.pick(['Rejected', 'NeverJoins', 'NotReady', 'PodsFail', 'HalfMemory']) }),
      () => this.#commit({ team: dice.pick(['a', 'b']), disk: dice.pick([20, 30]) }),
      () => this.#commit({ tag: dice.pick(['a', 'b', 'c']) }),
      () => this.#commit({ zones: dice.some(1, 3, ['local-a', 'local-b', 'local-c']) }),
      () => this.#commit({ hasLimited: !this.committed.hasLimited }),
      toMachine('is interrupted', (machine) => cloud.interrupt(machine)),
      toMachine('vanishes', (machine) => cloud.end(machine)),
      toMachine('stops being Ready', (machine) => {
        const { node: name } = machine;
        const fault = cloud.kubelets.faultOf(name);
        if (fault === 'NotReady') return;
        cloud.kubelets.setFault(name, 'NotReady');
        // It must end some time, as no node is replaced while most of a pool is down.
        timeline.after(dice.between(20_000, 600_000), () => {
          if (machine.state !== 'ended') cloud.kubelets.setFault(name, fault);
          simulation.stir();
        });
      }),
      () => {
        cloud.soldOut = dice.pick(['local-a', 'compute', 'spot', '/']);
        simulation.tell(`offerings with ${cloud.soldOut} are sold out`);
        simulation.count('stockouts');
        timeline.after(dice.between(10_000, 120_000), () => (cloud.soldOut = undefined));
      },
      () => {
        const target = dice.pick(['cloud', 'API server']);
        simulation.tell(`the ${target} is down`);
        simulation.count('outages');
        simulation.down.add(target);
        timeline.after(dice.between(5000, 90_000), () => simulation.down.delete(target));
      },
    ];
  }

  #addApp() {
    const { store, dice } = this.simulation;
    const name = `app${this.#apps.length}`;
    const rule = dice.pick([{}, {}, { apartBy: labels.hostname }, { spreadOver: labels.zone }]);
    const options = { cpu: dice.pick(['500m', '900m', '1500m']), startSeconds: dice.between(1, 15), ...rule };
    const app = store.create(
      dice.pick([deployment, deployment, statefulSet])(name, dice.between(2, 4), options),
    );
    this.#apps.push(app);
    if (dice.chance(0.5)) store.create(pdb(name));
    this.simulation.tell(`${app.kind} ${name} has ${app.spec.replicas} pods of ${JSON.stringify(options)}`);
  }

  #commit(change) {
    const { dice, timeline } = this.simulation;
    this.simulation.tell(`commit ${JSON.stringify(change, (key, value) => value ?? null)}`);
    this.simulation.count('commits');
    Object.assign(this.committed, change);
    this.#hasFailedPods ||= change.fault === 'PodsFail';
    // A commit is not applied at once.
    for (const name of ['default', 'spare', 'limited'])
      timeline.after(dice.between(0, 3000), () => this.sync(name));
  }

  /** As a GitOps tool does. A pool that is still being deleted is made again once it has gone. */
  sync(name) {
    const { store, timeline } = this.simulation;
    const wanted = this.manifests().find(({ metadata }) => metadata.name === name);
    const live = store.get(wanted?.kind ?? 'NodePool', name);
    if (!wanted) return live && store.remove(live);
    if (!live) return store.create(wanted);
    if (live.metadata.deletionTimestamp) return timeline.after(10_000, () => this.sync(name));
    return store.put({ ...live, spec: wanted.spec });
  }
}

// What a seed stands for: how nodes differ, who needs them, and what each workload is owed by when.
import { labels } from '../../../crds/index.js';
import { daemonSet, deployment, only, pool, template } from '../../support/objects/index.js';
import { catalogOf } from '../catalog.js';
import { Mishaps } from '../mishaps.js';
import { holds, ownerOf } from '../objects.js';
import { kinds, type Needs } from './kinds.js';
import { firstApp, Truth } from './truth.js';

const minute = 60_000;
const hour = 60 * minute;

/** For a workload that no surprise touches. What one node taught may rule it out until the first pause is over. */
const promptlyMs = 10 * minute;
/** Enough for a dozen rounds. */
const inTheEndMs = 24 * hour;
/** The longest pause, and time to boot. */
const recoveryMs = 4.5 * hour;

const types = ['compute.small', 'general.small', 'compute.medium'];
const zones = ['local-a', 'local-b', 'local-c'];

function podOptions({ requests, selects, avoids, tolerates }: Needs) {
  const matchExpressions = Object.entries(avoids ?? {}).map(([key, value]) => ({
    ...only(key, value),
    operator: 'NotIn',
  }));
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] },
  };
  return {
    memory: '0',
    requests,
    ...(selects && { nodeSelector: selects }),
    ...(avoids && { affinity: { nodeAffinity } }),
    ...(tolerates && { tolerations: tolerates.map((key) => ({ key, operator: 'Exists' })) }),
  };
}

export class SurpriseScenario {
  /** Seconds. Polls would otherwise be most of the work of these long runs. */
  periods = { machines: 300, sweep: 1800, images: 3600, catalog: 3600 };
  #apps = [];
  #calmAt = 0;

  constructor(private simulation) {
    const { dice } = simulation;
    this.pools = dice.pick([['main'], ['main', 'spare']]);
    const drawn = dice
      .some(1, dice.pick([1, 1, 2]), Object.keys(kinds))
      .map((kind) => ({ kind, ...kinds[kind](dice) }));
    this.features = new Set(drawn.map(({ kind }) => kind));
    const hasGpus = drawn.some(({ needsGpus }) => needsGpus);
    this.types = hasGpus ? [...types, 'gpu.large'] : types;
    simulation.catalog = catalogOf(this.types);
    this.surprises = drawn.map((surprise) => ({ ...surprise, scope: this.#scope(surprise) }));
    this.truth = new Truth(simulation, this.surprises, this.pools);
    /** Two open nodes that all have a label are evidence that the next will. */
    this.evident = this.surprises.find(
      ({ kind, scope }) =>
        drawn.length === 1 &&
        kind === 'a label that pods select' &&
        !scope[labels.zone] &&
        !scope[labels.instanceType],
    )?.quirk.labels;
    this.terms = {
      capacityTypes: dice.pick([['on-demand'], ['on-demand'], ['on-demand', 'spot']]),
      consolidation: dice.pick([{ after: '30s' }, { after: '30s', policy: 'WhenEmpty' }, { after: '10m' }]),
      /** How long the surprises go on for a workload that cannot run. Ten hours reach the longest pause. */
      lingerMs: (dice.chance(0.08) ? 600 : dice.pick([5, 20, 20, 45, 90])) * minute,
      rolls: dice.chance(0.2),
      storms: dice.pick([0, 1, 3]),
    };
  }

  /** Calls `end` once the surprises have come and gone, and every promise was kept. */
  begin(end) {
    const { simulation, truth, terms } = this;
    const { dice, timeline, cloud, faults } = simulation;
    simulation.tell(JSON.stringify({ pools: this.pools, ...terms, ...faults.odds }));
    for (const { kind, scope, quirk } of this.surprises) {
      simulation.tell(
        `nodes with ${JSON.stringify(scope)} have ${kind}: ${JSON.stringify(quirk, (_, it) => (typeof it === 'function' ? `${it(100)}%` : it))}`,
      );
      simulation.count(kind);
    }
    cloud.kubelets.catalog = simulation.catalog;
    truth.install();
    this.#declare();
    this.#brewStorms();

    const victim = this.#victim(firstApp);
    timeline.after(this.evident ? 5 * minute : 0, () => this.#add(victim));
    const meanwhileMs = 5 * minute + dice.between(0, dice.pick([5, 5, 20]) * minute);
    if (terms.rolls) timeline.after(dice.between(minute, meanwhileMs), () => this.#roll());
    timeline.after(meanwhileMs, () => {
      const other = this.#bystander();
      if (other) this.#add(other);
      this.#expect('other workloads are served meanwhile', promptlyMs, other ? [other] : [], () =>
        this.#expect('what can run does', inTheEndMs, this.#servable(), () =>
          timeline.after(truth.canServe(victim) ? 2 * minute : terms.lingerMs, () => this.#recover(end)),
        ),
      );
    });
  }

  #recover(end) {
    const { simulation } = this;
    simulation.tell('the surprises end');
    this.truth.lasts = false;
    // It needs new nodes of the very kind that was wrong.
    const fresh = this.#victim('fresh', Object.assign({}, ...this.surprises.map(({ scope }) => scope)));
    if (this.truth.canServe(fresh)) this.#add(fresh);
    this.#expect('a pool recovers by itself', recoveryMs, this.#servable(), end);
  }

  #servable() {
    return this.#apps.filter((app) => this.truth.canServe(app));
  }

  /** Calls `then` once all pods of these apps are Ready. */
  #expect(promise, withinMs, apps, then) {
    const { simulation } = this;
    const { store, timeline } = simulation;
    const since = timeline.now;
    const readyOf = ({ name }) =>
      store.list('Pod').filter((pod) => ownerOf(pod).name === name && holds(pod, 'Ready'));
    if (apps.length > 0) simulation.count(`checks that ${promise}`);
    const look = () => {
      const late = apps.find((app) => readyOf(app).length < app.replicas);
      if (!late) return then();
      if (timeline.now < Math.max(since, this.#calmAt) + withinMs) return timeline.after(minute, look);
      const minutes = Math.round((timeline.now - since) / minute);
      simulation.fail(promise, `${late.name} still waits after ${minutes} minutes`);
    };
    look();
  }

  /** Mostly where the first launch goes. */
  #scope({ needsGpus }) {
    const { dice } = this.simulation;
    const type = { [labels.instanceType]: needsGpus ? 'gpu.large' : dice.pick([types[0], ...types]) };
    const zone = { [labels.zone]: dice.pick([zones[0], ...zones]) };
    const main = { [labels.pool]: 'main' };
    return dice.pick([{}, main, main, type, type, zone, zone, { ...main, ...type }, { ...main, ...zone }]);
  }

  #pin() {
    const { dice } = this.simulation;
    return dice.pick([
      {},
      { [labels.pool]: dice.pick(this.pools) },
      { [labels.zone]: dice.pick(zones) },
      { [labels.instanceType]: dice.pick(types) },
    ]);
  }

  #victim(name, pin = this.simulation.dice.chance(0.3) ? this.#pin() : {}) {
    const { dice } = this.simulation;
    const all = (part) => Object.assign({}, ...this.surprises.map(({ victim }) => victim?.[part]));
    const avoids = all('avoids');
    return {
      name,
      replicas: dice.pick([1, 1, 2, 4]),
      requests: { cpu: dice.pick(['900m', '1500m', '1500m']), ...all('requests') },
      selects: { ...pin, ...all('selects') },
      ...(Object.keys(avoids).length > 0 && { avoids }),
      evident: this.evident,
    };
  }

  /** A workload that no surprise touches, if one can be found. */
  #bystander() {
    const { dice } = this.simulation;
    const candidates = dice.times(20, 20, () => ({
      name: 'bystander',
      replicas: dice.between(2, 4),
      requests: { cpu: dice.pick(['500m', '900m', '1200m']) },
      selects: this.#pin(),
      ...(dice.chance(0.5) && { tolerates: ['example.com/stray'] }),
    }));
    return candidates.find((app) => this.truth.spares(app));
  }

  #add(app) {
    const { simulation } = this;
    simulation.tell(`a workload starts: ${JSON.stringify(app)}`);
    simulation.store.create(deployment(app.name, app.replicas, podOptions(app)));
    this.#apps.push(app);
  }

  #declare() {
    const { store } = this.simulation;
    const { declared, daemons } = this.truth;
    const { capacityTypes, consolidation } = this.terms;
    const planning = Object.keys(declared).length > 0 && { planning: { labels: declared } };
    store.create(template('default', { disks: [{ size: '20Gi' }], ...planning }));
    for (const name of this.pools)
      store.create(
        pool(name, {
          ...(name === 'main' && { weight: 10, minNodes: this.evident ? 2 : 0 }),
          startup: { timeout: '3m' },
          consolidation,
          rollout: { settle: '5s', soak: '20s' },
          requirements: [only(labels.capacityType, ...capacityTypes)],
        }),
      );
    for (const [name, needs] of Object.entries(daemons))
      store.create(daemonSet(name, { ...podOptions(needs), tolerations: [{ operator: 'Exists' }] }));
  }

  /** The new revision's nodes differ as the old one's did. */
  #roll() {
    const { simulation } = this;
    simulation.tell('the template changes');
    simulation.count('commits');
    simulation.store.patch(simulation.store.get('NodeTemplate', 'default'), {
      spec: { disks: [{ size: '30Gi' }] },
    });
  }

  /** Most of a run is idle, so a storm begins with a claim. Some end with a restart. */
  #brewStorms() {
    const { simulation } = this;
    const { store, dice, timeline, faults } = simulation;
    const mishaps = new Mishaps(simulation);
    let left = this.terms.storms;
    store.listeners.add(({ type, object }) => {
      if (
        type !== 'ADDED' ||
        object.kind !== 'NodeClaim' ||
        faults.isStormy ||
        left === 0 ||
        dice.chance(0.5)
      )
        return;
      left--;
      const ms = dice.pick([1, 2]) * minute;
      simulation.tell('the faults begin');
      faults.isStormy = true;
      // A stockout is remembered for three minutes after it ends.
      this.#calmAt = timeline.now + ms + 5 * minute;
      if (dice.chance(0.4))
        timeline.after(dice.pick([0, ms / 2]), () => mishaps[dice.pick(['stockout', 'outage'])]());
      timeline.after(ms, () => {
        simulation.tell('the faults stop');
        faults.isStormy = false;
        if (dice.chance(0.5)) for (const process of simulation.processes) process.crash();
      });
    });
  }
}

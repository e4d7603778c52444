// What a seed stands for: which features it has, and what happens when.
import { labels } from '../../crds/index.js';
import { daemonSet, node } from '../support/objects/index.js';
import { Apps } from './apps.js';
import { harmsPods } from './cloud.js';
import { Commits, someLimits, somePolicy } from './commits.js';
import { BuiltInSync, OutsideTool } from './delivery.js';
import { Mishaps } from './mishaps.js';
import { foreignNode, noteOn } from './objects.js';
import { People } from './people.js';
import { Repository } from './repository.js';

/** The share of seeds that have each feature. With few at once, a run is cheap and each gets far. */
const shares = {
  renames: 0.2,
  addedPools: 0.2,
  arm64: 0.2,
  slowFaults: 0.2,
  jobs: 0.2,
  barePods: 0.12,
  tolerantPods: 0.12,
  volumes: 0.12,
  appBugs: 0.2,
  byHand: 0.2,
  slips: 0.2,
  changingTerms: 0.2,
  builtInSync: 0.25,
  standby: 0.12,
  dollars: 0.25,
};

const quickFaults = ['Rejected', 'NeverJoins', 'NotReady', 'HalfMemory', 'PodsFail', 'PodsFail', 'PodsFail'];
/** Under these, pods get Ready first. The slowest shows 75 s later, so they need a longer soak. */
const slowFaults = ['CrashLoop', 'CrashesThrice', 'Flaps', 'DiskFills', 'DaemonsCrash'];

export class Scenario {
  constructor(private simulation) {
    const { dice } = simulation;
    this.features = new Set(Object.keys(shares).filter((feature) => dice.chance(shares[feature])));
    const isSlow = this.features.has('slowFaults');
    /** In most runs a fleet stands before the trouble begins. */
    this.warmUpMs = dice.pick([0, 90_000, 90_000]);
    this.stormMs = dice.pick([1, 1, 1, 2, 2, 4]) * 60_000;
    /** How long a template that harms pods stays in Git after the storm, which gives it time to spread. */
    this.neglectMs = dice.pick([0, 3, 4, 6, 12]) * 60_000;
    this.terms = {
      limits: someLimits(dice, dice.pick(this.features.has('dollars') ? ['hourlyCost'] : ['nodes', 'cpu'])),
      ...(this.features.has('dollars') && somePolicy(dice)),
      budget: dice.pick([1, 1, 2, '50%']),
      maxSurge: dice.pick([1, 1, 2]),
      minNodes: dice.pick([0, 0, 1]),
      capacityTypes: dice.pick([['on-demand'], ['on-demand', 'spot']]),
      canary: dice.pick([1, 1, 1, 1, 1, 1, 2, 0]),
      soak: isSlow ? '2m' : '20s',
      ...(this.features.has('arm64') && dice.chance(0.6) && { templates: { default: 'ArmFails' } }),
    };
    this.repository = new Repository(simulation, this.terms);
    this.commits = new Commits(simulation, this.repository, isSlow ? slowFaults : quickFaults);
    this.delivery = new (this.features.has('builtInSync') ? BuiltInSync : OutsideTool)(simulation);
    this.apps = new Apps(simulation);
    this.mishaps = new Mishaps(simulation);
    this.people = new People(simulation);
  }

  begin() {
    const { store, dice, timeline, volumes } = this.simulation;
    const { features, apps, warmUpMs, stormMs } = this;
    const foreignLabels = { 'karpenter.sh/nodepool': 'default', [labels.zone]: 'local-a' };
    store.create(node(foreignNode, { cpu: '1', labels: foreignLabels }));
    this.delivery.begin();
    if (features.has('slowFaults') || dice.chance(0.2)) store.create(daemonSet('agent'));
    if (features.has('volumes')) {
      volumes.install();
      apps.addWithVolumes();
    } else apps.add();
    if (features.has('tolerantPods')) apps.addTolerant();
    if (features.has('jobs')) apps.addJob();
    if (features.has('barePods')) apps.addBarePod();

    const { common, ...byFeature } = this.#events;
    const own = Object.keys(byFeature).filter((feature) => features.has(feature));
    const events = [
      ...dice.times(1, 1 + stormMs / 40_000, () => dice.pick(common)),
      ...own.flatMap((feature) => dice.times(1, dice.pick([1, 2]), () => dice.pick(byFeature[feature]))),
    ];
    for (const event of events) timeline.after(warmUpMs + dice.between(0, stormMs), event);
  }

  /** Calls `then` once the last commit, a good one, has been made. */
  calm(then) {
    const { timeline, dice } = this.simulation;
    const { templates, architectures } = this.repository.state;
    const isBad = Object.values(templates).some((fault) =>
      architectures.some((arch) => harmsPods(fault, arch)),
    );
    // Each slip has been reverted by then.
    const ms = Math.max(isBad ? this.neglectMs : 0, this.features.has('slips') ? 60_000 : 0);
    if (isBad && dice.chance(0.3)) timeline.after(ms / 2, () => this.people.attend());
    timeline.after(ms, () => {
      this.commits.mend();
      then();
    });
  }

  /** A trial is short, and chance alone would seldom hit it. */
  #nearNextDrain(event) {
    const { store, timeline, dice } = this.simulation;
    const listener = ({ object }) => {
      if (!noteOn(object, 'draining')) return;
      store.listeners.delete(listener);
      timeline.after(dice.between(0, 30_000), event);
    };
    store.listeners.add(listener);
  }

  /** What can happen in any run, and with each feature. */
  get #events() {
    const { commits, apps, mishaps, people } = this;
    const roll = () => commits.roll();
    return {
      common: [
        ...[roll, roll, roll, () => commits.badTemplate(), () => commits.badTemplate()],
        ...[() => apps.scale(), () => apps.scale(), () => apps.add()],
        ...[() => commits.relabel(), () => commits.retag(), () => commits.rezone()],
        () => commits.togglePool('limited'),
        ...[() => mishaps.interruption(), () => mishaps.loss(), () => mishaps.silence()],
        ...[() => mishaps.stockout(), () => mishaps.outage()],
      ],
      renames: [() => commits.renamePool()],
      addedPools: [() => commits.togglePool('cheap'), () => commits.togglePool('heavy')],
      arm64: [() => commits.toggleArm64()],
      slowFaults: [() => commits.badTemplate()],
      jobs: [() => apps.addJob(), roll],
      barePods: [() => apps.addBarePod(), roll],
      appBugs: [() => apps.breakOne(), () => (roll(), this.#nearNextDrain(() => apps.breakOne()))],
      byHand: [
        ...[() => people.deleteNode(), () => people.deleteClaim()],
        ...[() => people.replaceNode(), () => people.restartPool()],
      ],
      slips: [() => commits.slip(), () => commits.slip(), () => people.deletePool()],
      changingTerms: [() => commits.changeLimits(), () => commits.changeBudget()],
      builtInSync: [roll, () => mishaps.outage('Git')],
      dollars: [() => apps.scale(), () => apps.add(), roll],
      standby: [() => mishaps.partition()],
    };
  }
}

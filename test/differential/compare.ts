// Holds a plan to the real scheduler, both ways.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject, Pod } from '../../crds/kubernetes.js';
import type { Step } from '../../operator/planner/index.js';
import { admitted, daemonPodsFor } from '../support/checker/daemons.js';
import {
  beforeMoves,
  launched,
  replay,
  type Scenario,
  showsFirstPlaces,
  vacate,
} from '../support/checker/index.js';
import { allowedMachines, boot, type Machine } from '../support/checker/machines.js';
import { objections, running, victimsOf } from '../support/checker/scheduler.js';
import { topologyRules } from '../support/checker/topology-rules.js';
import { sharedVolumeRule } from '../support/checker/volume-rules.js';
import { isPending, nameOf, World } from '../support/checker/world.js';
import { fixtures } from '../support/generate/fixtures.js';
import type { Stage } from './stage.js';
import { giveEphemeralClaims, submit } from './submit.js';

export interface Trial {
  readonly scenario: Scenario;
  readonly planner: (scenario: Scenario) => Step;
  /** Plan from what the API server stored, with its defaults, and not from the objects as they were written. */
  readonly stored?: boolean;
}

export interface Result {
  readonly disagreements: string[];
  readonly counts: {
    placed: number;
    refused: number;
    /** Refusals that were not put to the scheduler, mostly as it is not meant to share them. */
    excused: number;
    launched: number;
    offered: number;
  };
}

/**
 * The scheduler hears of each kind of object by a watch of its own, so it may judge a pod before it knows of a
 * node or a volume. A disagreement counts only if it comes again with a pause before each pod.
 */
export async function compare(stage: Stage, trial: Trial): Promise<Result & { repeated: boolean }> {
  const first = await new Comparison(stage, 0).run(trial);
  if (first.disagreements.length === 0) return { ...first, repeated: false };
  return { ...(await new Comparison(stage, 150).run(trial)), repeated: true };
}

const unseenKinds = ['NodePool', 'NodeTemplate', 'DaemonSet', ...fixtures.map(({ kind }) => kind)];

class Comparison {
  readonly #stage: Stage;
  readonly #pause: number;
  readonly #disagreements: Promise<string | undefined>[] = [];
  readonly #counts = { placed: 0, refused: 0, excused: 0, launched: 0, offered: 0 };

  constructor(stage: Stage, pause: number) {
    this.#stage = stage;
    this.#pause = pause;
  }

  async run({ scenario, planner, stored = false }: Trial): Promise<Result> {
    try {
      const objects = await Promise.all(scenario.objects.map((object) => this.#setUp(object, stored)));
      for (const pod of this.#stage.live.all('Pod')) await giveEphemeralClaims(this.#stage, pod);
      const step = planner({ ...scenario, objects });
      const first = beforeMoves(scenario, step);
      await this.#launch(scenario, first.launch);
      await this.#place(scenario, first);
      if (showsFirstPlaces(scenario, step)) await this.#refuse(scenario, first);
      else this.#counts.excused += step.unschedulable.length;
      await this.#launch(
        scenario,
        step.launch.filter((order) => !first.launch.includes(order)),
      );
      await this.#move(scenario, step, step.placements.slice(first.placements.length));
      return {
        disagreements: (await Promise.all(this.#disagreements)).filter(Boolean),
        counts: this.#counts,
      };
    } finally {
      await this.#stage.clear();
    }
  }

  /** Pending pods are only checked here, and wait for their turn. */
  async #setUp(object: KubeObject, stored: boolean): Promise<KubeObject> {
    const dryRun = object.kind === 'Pod' && isPending(object);
    if (unseenKinds.includes(object.kind) || (dryRun && !stored)) return object;
    const { spec } = await this.#stage.create(object, { dryRun });
    return stored && spec && object.kind !== 'Node' ? { ...object, spec } : object;
  }

  async #launch({ objects }: Scenario, orders: Step['launch']): Promise<void> {
    const machines = orders.map(launched);
    await this.#create(machines.flatMap(({ node, csiNode }) => [csiNode, node]));
    for (const { node } of machines) {
      for (const daemon of daemonPodsFor(new World(objects), node))
        await this.#expect(daemon, node.metadata.name);
    }
    this.#counts.launched += machines.length;
  }

  async #place(scenario: Scenario, step: Step): Promise<void> {
    const world = new World(scenario.objects);
    for (const [index, placement] of step.placements.entries()) {
      const pod = world.get('Pod', placement.pod);
      const node = world.get('Node', placement.node);
      const isBlocked = () =>
        objections(
          replay(scenario, { ...step, placements: step.placements.slice(0, index) }).world,
          pod,
          node,
        ).length > 0;
      // Victims end for the nominated pod alone: no other may count on their room.
      const victims = node ? victimsOf(world, pod, node).filter(isBlocked) : [];
      await this.#remove(victims);
      await this.#expect(pod, placement.node, placement.node);
      await this.#create(victims);
      this.#counts.placed++;
    }
  }

  async #move({ objects }: Scenario, step: Step, moves: Step['placements']): Promise<void> {
    const world = new World(objects);
    vacate(world, step);
    await this.#remove(objects.filter((object) => world.get(object.kind, nameOf(object)) !== object));
    for (const { pod, node } of moves) {
      await this.#expect(world.get('Pod', pod), node, node);
      this.#counts.placed++;
    }
  }

  /**
   * Every refused pod meets all the allowed machines at once. Machines change each other's topology, though, so a
   * pod also meets the cluster as it is, and each machine alone, where nothing but topology keeps it off.
   */
  async #refuse(scenario: Scenario, step: Step): Promise<void> {
    const { world } = replay(scenario, step);
    const machines = allowedMachines(world, scenario.catalog);
    const pods = step.unschedulable.map(({ pod }) => world.get('Pod', pod));
    const questioned = new Set<Pod>();
    if (pods.length === 0) return;
    for (const offer of [[], ...machines.map((machine) => [machine]), machines]) {
      const offered = world.copy();
      for (const machine of offer) boot(offered, machine);
      const all = offer === machines;
      const nodes = all || offer.length === 0 ? offered.all('Node') : [offer[0].node];
      const candidates = pods.filter((pod) => {
        const only = (rules: string[], among = nodes) =>
          among.some((node) => objections(offered, pod, node).every((rule) => rules.includes(rule)));
        if (pod.spec.resourceClaims || !(all || only(topologyRules))) return false;
        // The scheduler would take it: by our own stricter rule, or thanks to a machine other than its own.
        const others = offered.all('Node').filter((node) => all || !nodes.includes(node));
        return !only([sharedVolumeRule], others) && (only([]) || !only([sharedVolumeRule]));
      });
      if (candidates.length > 0) await this.#offer(world, offer, candidates);
      for (const pod of candidates) questioned.add(pod);
    }
    this.#counts.refused = questioned.size;
    this.#counts.excused = pods.length - questioned.size;
  }

  async #offer(world: World, machines: Machine[], pods: Pod[]): Promise<void> {
    const haveVolumes = pods.some(({ spec }) => spec.volumes?.length);
    const objects = machines.flatMap(({ node, csiNode }) => [
      ...(haveVolumes ? [csiNode] : []),
      node,
      ...daemonPodsFor(world, node).map((pod) => running(admitted(world, pod), node)),
    ]);
    await this.#create(objects);
    for (const pod of pods) {
      await this.#expect(pod, undefined);
      await this.#remove([pod]);
    }
    await this.#remove(objects);
    this.#counts.offered += machines.length;
  }

  async #expect(pod: Pod, planned: string | undefined, nominee?: string): Promise<void> {
    if (this.#pause > 0) await sleep(this.#pause);
    const { verdict } = await submit(this.#stage, pod, nominee);
    const disagreement = verdict.then(({ node, refusal }) => {
      if (node === planned) return undefined;
      const ours = planned ? `is planned for ${planned}` : 'is refused';
      return `${nameOf(pod)} ${ours}, but the scheduler ${node ? `bound it to ${node}` : `says: ${refusal}`}`;
    });
    this.#disagreements.push(disagreement);
    if (!planned) await disagreement;
  }

  async #create(objects: KubeObject[]): Promise<void> {
    const stored = await Promise.all(objects.map((object) => this.#stage.create(object)));
    for (const pod of stored.filter(({ kind }) => kind === 'Pod'))
      await giveEphemeralClaims(this.#stage, pod);
  }

  async #remove(objects: KubeObject[]): Promise<void> {
    await Promise.all(objects.map((object) => this.#stage.remove(object)));
  }
}

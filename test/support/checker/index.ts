/**
 * A second opinion on a plan. It works on raw objects, recounts everything for every question, and shares
 * nothing with the planner but quantities and the shape of a machine. test/differential holds it to the real
 * scheduler. Each check returns its complaints, so a sound plan gives none.
 */
import { isDeepStrictEqual } from 'node:util';
import { amountsOf, type Catalog, formatAmounts, offeringKey } from '../../../crds/index.js';
import type { KubeObject } from '../../../crds/kubernetes.js';
import type { NodeClaimRequest, Step } from '../../../operator/planner/index.js';
import { ephemeralClaims } from './claims.js';
import { isDaemon } from './daemons.js';
import {
  allowedMachines,
  boot,
  describeMachine,
  exceededLimits,
  type Machine,
  machineOf,
  meetsRequirements,
  offeringsOf,
  readPool,
} from './machines.js';
import { hasLabels } from './matching.js';
import { bind, objections, victimsOf } from './scheduler.js';
import { staticMatches } from './volume-rules.js';
import { isPending, nameOf, World } from './world.js';

export interface Scenario {
  readonly objects: readonly KubeObject[];
  readonly catalog: Catalog;
  readonly now: number;
}

export function launched(order: NodeClaimRequest): Machine {
  const capacity = Object.entries(formatAmounts(order.capacity)).filter(([name]) => name !== 'nodes');
  return describeMachine({ ...order, capacity: Object.fromEntries(capacity) });
}

/** The part of a step that serves pending pods. They are judged before any node goes. */
export function beforeMoves({ objects }: Scenario, step: Step): Step {
  const world = new World(objects);
  const isReplacement = (name: string) =>
    step.launch.some((order) => order.name === name && order.replaces.length > 0);
  const firstMove = step.placements.findIndex(
    ({ pod, node }) => world.get('Pod', pod)?.spec.nodeName || isReplacement(node),
  );
  return {
    ...step,
    launch: step.launch.filter(({ name }) => !isReplacement(name)),
    placements: firstMove < 0 ? step.placements : step.placements.slice(0, firstMove),
    replace: [],
    drain: [],
  };
}

/** A pending pod can be fitted on a node and move with it. The step then hides what the refused pods were up against. */
export function showsFirstPlaces(scenario: Scenario, step: Step): boolean {
  const world = new World(scenario.objects);
  const later = step.placements.slice(beforeMoves(scenario, step).placements.length);
  return later.every(({ pod }) => world.get('Pod', pod).spec.nodeName);
}

/**
 * Boots the launches and binds the pending pods in order, up to the first that is refused. Then the same for
 * the replacements and the moved pods, which are judged without the nodes that they leave.
 */
export function replay(scenario: Scenario, step: Step, machineFor = launched) {
  const world = new World(scenario.objects);
  const complaints: string[] = [];
  const carryOut = (orders: Step['launch'], placements: Step['placements']): void => {
    for (const order of orders)
      for (const rule of boot(world, machineFor(order)))
        complaints.push(`a daemon cannot run on ${order.name}: ${rule}`);
    for (const placement of placements)
      if (complaints.length === 0) complaints.push(...place(world, placement));
  };
  const first = beforeMoves(scenario, step);
  carryOut(first.launch, first.placements);
  vacate(world, step);
  carryOut(
    step.launch.filter((order) => !first.launch.includes(order)),
    step.placements.filter((placement) => !first.placements.includes(placement)),
  );
  return { world, complaints };
}

/** Removes the nodes that go, and gives the pods that their controllers make anew. */
export function vacate(world: World, step: Step): string[] {
  const moved = [];
  for (const node of [...step.replace, ...step.drain].flatMap(({ node }) => world.get('Node', node) ?? [])) {
    for (const pod of world.podsOn(node)) {
      const claims = ephemeralClaims(pod).flatMap((claim) => world.get(claim.kind, nameOf(claim)) ?? []);
      world.remove(pod, ...claims);
      for (const { spec } of claims.filter(({ spec }) => spec.volumeName))
        world.remove(world.get('PersistentVolume', spec.volumeName));
      if (isDaemon(pod) || pod.metadata.deletionTimestamp) continue;
      world.put({ ...pod, spec: { ...pod.spec, nodeName: undefined }, status: { phase: 'Pending' } });
      moved.push(nameOf(pod));
    }
    world.remove(node);
  }
  return moved;
}

function place(world: World, placement: Step['placements'][number]): string[] {
  const pod = world.get('Pod', placement.pod);
  const node = world.get('Node', placement.node);
  const refuse = (why: string) => [`${placement.pod} cannot run on ${placement.node}: ${why}`];
  if (!pod || !isPending(pod)) return refuse('it is not waiting for a node');
  if (!node) return refuse('there is no such node');

  const broken = objections(world, pod, node);
  if (
    broken.length > 0 &&
    objections(world.copy().remove(...victimsOf(world, pod, node)), pod, node).length > 0
  )
    return refuse(broken.join(', '));
  const taken = [...staticMatches(world, pod, node)].map(([claim, volume]) => [claim, volume.metadata.name]);
  if (!isDeepStrictEqual(Object.fromEntries(taken), { ...placement.volumes }))
    return refuse(`its claims would take ${JSON.stringify(taken)}, not ${JSON.stringify(placement.volumes)}`);
  bind(world, pod, node);
  return [];
}

/** Every placement passes every filter, on whichever of its offerings each launch gets. */
export function checkPlacements(scenario: Scenario, step: Step): string[] {
  const { complaints } = replay(scenario, step);
  return complaints.length > 0
    ? complaints
    : step.launch.flatMap((order) => checkOrder(scenario, step, order));
}

function checkOrder(scenario: Scenario, step: Step, order: NodeClaimRequest): string[] {
  const { catalog, objects } = scenario;
  const pool = readPool(new World(objects), order.pool);
  const complaints = [];
  const planned = step.placements.filter(({ node }) => node === order.name).map(({ pod }) => pod);
  if (!isDeepStrictEqual(planned.sort(), [...order.pods].sort()))
    complaints.push(`${order.name} lists other pods than are placed on it`);
  if (!order.offerings.some((offering) => offeringKey(offering) === offeringKey(order)))
    complaints.push(`${order.name} is not among its own offerings`);

  for (const offering of order.offerings) {
    const complain = (what: string) => complaints.push(`${order.name} as ${offeringKey(offering)}: ${what}`);
    if (
      !offeringsOf(catalog).some(
        (o) => offeringKey(o) === offeringKey(offering) && o.price === offering.price,
      )
    ) {
      complain('the catalog does not sell it at that price');
      continue;
    }
    const machine = machineOf(catalog, pool, offering, order.name);
    if (offeringKey(offering) === offeringKey(order) && !describes(launched(order), machine))
      complain('the machine would not be as described');
    if (!meetsRequirements(pool, machine.node)) complain("it breaks the pool's requirements");
    const outcome = replay(scenario, step, (other) => (other === order ? machine : launched(other)));
    outcome.complaints.forEach(complain);
    if (order.reason === 'PendingPods')
      for (const resource of exceededLimits(outcome.world, pool))
        complain(`it exceeds the pool's limit on ${resource}`);
  }
  return complaints;
}

function describes(claimed: Machine, actual: Machine): boolean {
  const facts = ({ node, csiNode }: Machine) => [
    amountsOf(node.status.allocatable),
    node.spec.taints.map(({ key, value = '', effect }) => `${key}=${value}:${effect}`).sort(),
    csiNode.spec.drivers.map(({ name, allocatable }) => `${name}=${allocatable.count}`).sort(),
  ];
  return (
    hasLabels(actual.node.metadata.labels, claimed.node.metadata.labels) &&
    isDeepStrictEqual(facts(claimed), facts(actual))
  );
}

/** Each pending pod is placed or refused, once, and no pod is left behind by a node that goes. */
export function checkOutcomes(scenario: Scenario, step: Step): string[] {
  const world = new World(scenario.objects);
  vacate(world, step);
  const outcomes = [...step.placements, ...step.unschedulable].map(({ pod }) => pod);
  return world.all('Pod').flatMap((pod) => {
    const count = outcomes.filter((name) => name === nameOf(pod)).length;
    return count === (isPending(pod) ? 1 : 0) ? [] : [`${nameOf(pod)} has ${count} outcomes`];
  });
}

/** Once the plan is carried out, no refused pod fits a node, nor any one further machine that a pool allows. */
export function checkRefusals(scenario: Scenario, step: Step): string[] {
  if (step.unschedulable.length === 0 || !showsFirstPlaces(scenario, step)) return [];
  const { world } = replay(scenario, beforeMoves(scenario, step));
  const offers = world.all('Node').map((node) => ({ world, node }));
  for (const machine of allowedMachines(world, scenario.catalog)) {
    const offer = { world: world.copy(), node: machine.node };
    boot(offer.world, machine);
    offers.push(offer);
  }
  return step.unschedulable.flatMap(({ pod, reason, message }) => {
    const fit = offers.find(
      (offer) => objections(offer.world, world.get('Pod', pod), offer.node).length === 0,
    );
    return fit ? [`${pod} fits ${fit.node.metadata.name}, but was refused (${reason}: ${message})`] : [];
  });
}

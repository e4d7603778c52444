// What a plan's cost is compared with. Nothing here uses the planner.
import loadHighs from 'highs';
import { amountsOf, machineShape, NodeTemplate } from './product.js';

const sizeOf = (spec) => {
  const { cpu, memory } = amountsOf(spec.containers[0].resources.requests);
  return [cpu / 1000, memory / 2 ** 30, 1];
};
const holds = (room, size) => size.every((amount, d) => amount <= room[d] + 1e-9);

/** Each type's room after the daemons and its lowest price, leaving out those that another beats on both. Cheapest first. */
export function usableTypes(catalog, daemonSets, allows) {
  const taken = daemonSets.map(({ spec }) => sizeOf(spec.template.spec));
  const types = catalog.instanceTypes
    .map((type) => {
      const { cpu, memory, pods } = machineShape(type, NodeTemplate.spec.parse({})).allocatable;
      const room = [cpu / 1000, memory / 2 ** 30, pods].map((amount, d) =>
        taken.reduce((left, size) => left - size[d], amount),
      );
      return {
        room,
        price: Math.min(
          ...type.offerings.filter((offering) => allows(type, offering)).map(({ price }) => price),
        ),
      };
    })
    .filter(({ room, price }) => price < Infinity && room.every((amount) => amount > 0))
    .sort((a, b) => a.price - b.price);
  return types.filter((type, index) => !types.slice(0, index).some((other) => holds(other.room, type.room)));
}

/** A pod that takes more than 1/(k+1) of a node counts as 1/k of it, since only k such pods fit. */
const roundedShare = (share, k) => (Math.ceil((k + 1) * share - 1e-9) - 1) / k;

/**
 * The cost of fractions of nodes that hold fractions of pods, each pod only on types that could hold it
 * whole. No packing is cheaper. Each of `roundings` tightens the bound for pods that are large for their node.
 */
export async function lowerBound(types, pods, roundings) {
  const counts = new Map();
  for (const { spec } of pods) counts.set(`${sizeOf(spec)}`, (counts.get(`${sizeOf(spec)}`) ?? 0) + 1);
  const classes = [...counts].map(([size, count], c) => ({ size: size.split(',').map(Number), count, c }));
  const demand = classes.map(
    ({ size, count, c }) =>
      `${types.flatMap(({ room }, t) => (holds(room, size) ? [`y${c}_${t}`] : [])).join(' + ')} = ${count}`,
  );
  const measures = [(share) => share, ...roundings.map((k) => (share) => roundedShare(share, k))];
  const supply = types.flatMap(({ room }, t) =>
    room.flatMap((amount, d) =>
      measures.flatMap((measure) => {
        const terms = classes
          .filter(({ size }) => holds(room, size) && measure(size[d] / amount) > 0)
          .map(({ size, c }) => `- ${measure(size[d] / amount).toFixed(12)} y${c}_${t}`);
        return terms.length > 0 ? [`x${t} ${terms.join(' ')} >= 0`] : [];
      }),
    ),
  );
  const rows = [...demand, ...supply].map((row, index) => `r${index}: ${row}`);
  const objective = types.map(({ price }, t) => `${price} x${t}`).join(' + ');
  const solution = (await loadHighs()).solve(
    ['Minimize', `cost: ${objective}`, 'Subject To', ...rows, 'End'].join('\n'),
  );
  if (solution.Status !== 'Optimal') throw new Error(`The lower bound is ${solution.Status}`);
  return solution.ObjectiveValue;
}

/** Largest pods first, each into the first node that some type could still hold; then the cheapest type for each node. */
export function firstFitDecreasing(types, pods) {
  const cheapest = (load) => types.find(({ room }) => holds(room, load));
  const loads = [];
  for (const size of pods.map(({ spec }) => sizeOf(spec)).sort((a, b) => b[0] - a[0] || b[1] - a[1])) {
    const plus = (load) => load.map((amount, d) => amount + size[d]);
    const index = loads.findIndex((load) => cheapest(plus(load)));
    if (index < 0) loads.push(size);
    else loads[index] = plus(loads[index]);
  }
  return loads.reduce((cost, load) => cost + cheapest(load).price, 0);
}

import { groupBy } from '../../snapshot/collections.js';
import { firstFit } from '../scheduling/first-fit.js';
import type { SchedulingState } from '../scheduling/index.js';
import type { SchedulingTask } from './attempt.js';
import { Dimensions } from './dimensions.js';
import { covers, dot, resourcePrices } from './lp/resource-prices.js';
import { groupOptions } from './option-groups.js';

/**
 * Whether the new nodes that `schedule` would plan, with this slack, must cost more than `price`. It asks a lower bound,
 * and so takes a small part of the time of packing. It leaves the state as it was.
 */
export function mustCostMore(
  state: SchedulingState,
  task: SchedulingTask,
  slack: number,
  price: number,
): boolean {
  const { launchOptions, podInfos } = task;
  const mark = state.mark();
  const unfitted = firstFit(state, podInfos, task.nodeInfos, task.plannedFor);
  state.undo(mark);
  if (unfitted.length === 0) return false;

  const dimensions = new Dimensions(unfitted);
  const offered = launchOptions.union(task.tiers);
  const affordable = groupOptions(launchOptions, offered, [offered], dimensions, [])
    .flatMap(({ binTypes }) => binTypes)
    .filter((binType) => binType.price <= price);
  const total = new Float64Array(dimensions.count);
  const withSlack = new Float64Array(dimensions.count);
  for (const alike of groupBy(unfitted, (podInfo) =>
    podInfo.volumes.shared.length > 0 ? podInfo : podInfo.size,
  ).values()) {
    const size = dimensions.sizeOf(alike[0]!);
    const holding = affordable.filter(({ room }) => covers(room, size));
    if (holding.length === 0) return true;
    const padded = size.map((amount, d) => (d < 2 ? amount / (1 - slack) : amount));
    // A node with one pod keeps nothing free.
    const counted = holding.every(({ room }) => covers(room, padded)) ? padded : size;
    for (let d = 0; d < size.length; d++) {
      total[d]! += alike.length * size[d]!;
      withSlack[d]! += alike.length * counted[d]!;
    }
  }
  // As in `schedule`, there is no slack with one destination, or with pods of one size.
  const hasSlack =
    podInfos.some(({ size }) => size !== podInfos[0]!.size) &&
    (unfitted.length < podInfos.length || !affordable.some(({ room }) => covers(room, total)));
  const demand = hasSlack ? withSlack : total;
  return dot(demand, resourcePrices(demand, affordable)) > price * (1 + 1e-9);
}

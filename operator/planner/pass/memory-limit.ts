// Keeps the planner's memory far below the size of a ConfigMap. What is cut is worked out again from the nodes that
// run, so a cut costs something only for a pool at zero, and then one wrong node.
import { byKey, type Memory, type ObservedShape } from '../../../crds/index.js';

const kibibyte = 1024;
const mostBytes = { shapes: 80 * kibibyte, learned: 64 * kibibyte, wasted: 48 * kibibyte };

/** Takes one item of each list in turn, so that no pool crowds out another, and each keeps its first. */
function withinBytes<Item>(lists: [string, Item[]][], bytes: number): [string, Item[]][] {
  const kept = lists.map(([key]): [string, Item[]] => [key, []]);
  let left = bytes - JSON.stringify(kept).length;
  for (let turn = 0; left > 0 && lists.some(([, items]) => turn < items.length); turn++)
    lists.forEach(([, items], at) => {
      if (left > 0 && turn < items.length && (left -= JSON.stringify(items[turn]).length + 1) > 0)
        kept[at]![1].push(items[turn]!);
    });
  return kept;
}

export function withinLimit(memory: Memory): Memory {
  const shapes = Object.entries(memory.shapes).map(([hash, byType]): [string, [string, ObservedShape][]] => [
    hash,
    Object.entries(byType),
  ]);
  const worstFirst = Object.entries(memory.wasted).sort(([, a], [, b]) => b.rounds - a.rounds || b.at - a.at);
  return {
    ...memory,
    shapes: Object.fromEntries(
      withinBytes(shapes, mostBytes.shapes).map(([hash, byType]) => [
        hash,
        Object.fromEntries(byType.sort(byKey)),
      ]),
    ),
    learned: Object.fromEntries(withinBytes(Object.entries(memory.learned), mostBytes.learned)),
    wasted: Object.fromEntries(withinBytes([['', worstFirst]], mostBytes.wasted)[0]![1]),
  };
}

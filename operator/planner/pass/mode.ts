/**
 * Who is asking, and so what the planner may assume.
 *
 * - `operate`: the operator, which carries the step out. It assumes nothing.
 * - `observe`: an operator that only watches. Nobody records revisions, so each pool's spec counts as recorded.
 * - `preview`: one step, for a command such as `status` or `explain`. Specs count as recorded, and every pending pod counts as
 *   refused by the scheduler.
 * - `forecast`: one of the steps of `poolwright plan`. It is a preview in which waits pass at once: settling,
 *   soaking, closed windows, young nodes, moved pods, a freeze and a pause by hand hold nothing up.
 */
export type Mode = 'operate' | 'observe' | 'preview' | 'forecast';

/** Whether the snapshot comes from a watch, which has seen what the scheduler did with each pod. */
export const isWatching = (mode: Mode): boolean => mode === 'operate' || mode === 'observe';

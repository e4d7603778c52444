import { sum } from '../../snapshot/collections.js';
import type { SchedulingState } from '../scheduling/index.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import { attempt, type Approach, type Outcome, type SchedulingTask } from './attempt.js';

/** The attempts at one task. The best so far always stands on the state between calls. */
export class Attempts {
  best: Outcome;
  approach: Approach;
  /** Where the state stood before any. */
  readonly mark: number;
  readonly #state: SchedulingState;
  readonly #task: SchedulingTask;
  #standing: Outcome | undefined;

  constructor(state: SchedulingState, task: SchedulingTask, first: Approach) {
    this.#state = state;
    this.#task = task;
    this.mark = state.mark();
    this.approach = first;
    this.best = this.#run(first);
  }

  /**
   * Tries again with a change. It keeps the result if that leaves fewer pods, or leaves as many and is cheaper than
   * `cost`, and if it is wanted. `isWanted` is asked while the result stands on the state.
   */
  consider(
    change: Partial<Approach>,
    cost = this.best.cost,
    isWanted?: (outcome: Outcome) => boolean,
  ): Outcome {
    const approach = { ...this.approach, ...change };
    const outcome = this.#run(approach);
    if (isBetter(outcome, { ...this.best, cost }) && (isWanted?.(outcome) ?? true))
      [this.best, this.approach] = [outcome, approach];
    this.#stand(this.best);
    return outcome;
  }

  /** A new node is an empty spread domain, which can break an earlier placement. If so, tries again with it there from the start. */
  #run(approach: Approach): Outcome {
    const once = (anticipated: readonly LaunchOption[]): Outcome => {
      this.#state.undo(this.mark);
      return (this.#standing = attempt(this.#state, this.#task, { ...approach, anticipated }));
    };
    let best = once([]);
    let anticipated: LaunchOption[] = [];
    for (let latest = best, tries = 0; latest.brokeSpread && tries < 2; tries++) {
      const more = new Set([...anticipated, ...[...latest.launches.keys()].map(({ option }) => option!)]);
      if (more.size === anticipated.length) break;
      latest = once((anticipated = [...more]));
      if (isBetter(latest, best)) best = latest;
    }
    this.#stand(best);
    return best;
  }

  #stand(outcome: Outcome): void {
    const state = this.#state;
    if (this.#standing === outcome) return;
    state.undo(this.mark);
    for (const nodeInfo of outcome.launches.keys()) state.add(nodeInfo);
    for (const { podInfo, nodeInfo } of outcome.placements) state.place(podInfo, nodeInfo);
    this.#standing = outcome;
  }
}

/** Fewer pods left at the highest priority where the two differ; then cheaper. */
function isBetter(outcome: Outcome, other: Outcome): boolean {
  const priorities = [...new Set([...outcome.left, ...other.left].map(({ pod }) => pod.priority))].sort(
    (a, b) => b - a,
  );
  for (const priority of priorities) {
    const [mine, theirs] = [outcome, other].map(({ left }) =>
      sum(left, ({ pod }) => Number(pod.priority === priority)),
    ) as [number, number];
    if (mine !== theirs) return mine < theirs;
  }
  return outcome.cost < other.cost - 1e-9;
}

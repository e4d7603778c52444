// A pass is one run of the planner over one snapshot. This folder holds its decisions: drains, verdicts, warnings, the
// memory that it leaves for the next pass, and the time at which that one is due. Launches and placements are not
// here. They are whatever stands on the scheduling state when the pass ends.
//
// A function that takes a view only asks. It may try a move on the scheduling state, which it or its caller undoes.
// A function that decides something takes `Deciding<View>`.
import type { Memory, Verdict } from '../../../crds/index.js';
import { memo } from '../../snapshot/collections.js';
import { compareText } from '../../snapshot/metadata.js';
import type { CancelledDrain } from '../step.js';
import type { PlanWarning, Removal, Warning } from '../types.js';
import { Backoffs } from './backoffs.js';
import type { Clock } from './clock.js';

/** What earlier stages of the pass have decided, as later ones may read it. */
export interface DecisionsSoFar {
  /** What the next pass will be told. Read this, and not the snapshot's memory, unless you mean the last pass's. */
  readonly memory: { readonly [Key in keyof Memory]: Readonly<Memory[Key]> };
  readonly backoffs: Pick<Backoffs, 'get' | 'active' | 'subjects'>;
  readonly blocked: readonly Removal[];
  readonly drained: readonly Removal[];
  readonly surplus: ReadonlySet<string>;
  /** Whether this pass has started to replace or drain the node. */
  hasStarted(node: string): boolean;
  /** Whether this pass puts the draining node back into service. */
  hasCancelledDrain(node: string): boolean;
  /** Whether the node is blocked by something that will not clear by itself. */
  isBlockedForGood(node: string): boolean;
  /** The nodes that this pass has started to replace or drain as canaries of the trial. */
  canariesOf(trial: string): readonly string[];
}

/** A view, with the right to decide. */
export type Deciding<View> = { readonly decisions: Decisions } & Omit<View, 'decisions'>;

export class Decisions implements DecisionsSoFar {
  readonly memory: Memory;
  readonly backoffs: Backoffs;
  /** By name, the pools that were searched for savings, and those in which none was found. */
  readonly searched: string[] = [];
  readonly searchedInVain: string[] = [];
  /** By name, the nodes that should empty as their pods come and go. */
  readonly surplus = new Set<string>();
  readonly #started = new Set<string>();
  readonly #cancelled = new Map<string, CancelledDrain>();
  readonly #replaced: Removal[] = [];
  readonly #drained: Removal[] = [];
  readonly #blocked: Removal[] = [];
  readonly #warnings: Warning[] = [];
  readonly #blockedForGood = new Set<string>();
  readonly #canaries = new Map<string, string[]>();
  readonly #verdicts = new Map<string, Verdict>();

  /** `trials`, `removals`, `progress` and `ceilings` start empty, as each pass writes them anew for the pools that still need them. */
  constructor(last: Memory, clock: Clock) {
    this.memory = {
      ...last,
      soldOut: { ...last.soldOut },
      backoff: { ...last.backoff },
      moves: [...last.moves],
      wasted: { ...last.wasted },
      trials: {},
      removals: {},
      progress: {},
      ceilings: {},
    };
    this.backoffs = new Backoffs(this.memory, clock);
  }

  get replaced(): readonly Removal[] {
    return this.#replaced;
  }

  get drained(): readonly Removal[] {
    return this.#drained;
  }

  get blocked(): readonly Removal[] {
    return this.#blocked;
  }

  get cancelledDrains(): readonly CancelledDrain[] {
    return [...this.#cancelled.values()];
  }

  /** By pool. */
  get verdicts(): ReadonlyMap<string, Verdict> {
    return this.#verdicts;
  }

  get warnings(): readonly Warning[] {
    return distinct(this.#warnings);
  }

  hasStarted(node: string): boolean {
    return this.#started.has(node);
  }

  hasCancelledDrain(node: string): boolean {
    return this.#cancelled.has(node);
  }

  /** The node is drained by a later pass, once its replacements are open. */
  replace(removal: Removal): void {
    this.#started.add(removal.node);
    this.#replaced.push(removal);
  }

  drain(removal: Removal): void {
    this.#started.add(removal.node);
    this.#drained.push(removal);
  }

  isBlockedForGood(node: string): boolean {
    return this.#blockedForGood.has(node);
  }

  canariesOf(trial: string): readonly string[] {
    return this.#canaries.get(trial) ?? [];
  }

  startCanary(trial: string, node: string): void {
    memo(this.#canaries, trial, () => []).push(node);
  }

  block(removal: Removal, isForGood = false): void {
    if (isForGood) this.#blockedForGood.add(removal.node);
    this.#blocked.push(removal);
  }

  cancelDrain(node: string, message: string): void {
    this.#cancelled.set(node, { node, message });
  }

  judge(pool: string, verdict: Verdict): void {
    this.#verdicts.set(pool, verdict);
  }

  warn(object: string, reason: PlanWarning['reason'], message: string): void {
    this.#warnings.push({ object, reason, message });
  }
}

/** Each warning once, in order of its text. */
export function distinct(warnings: readonly Warning[]): Warning[] {
  const byText = new Map(
    warnings.map((warning) => [`${warning.object} ${warning.reason} ${warning.message}`, warning]),
  );
  return [...byText].sort(([a], [b]) => compareText(a, b)).map(([, warning]) => warning);
}

import type { Amounts, Offering, Taint } from '../../../crds/index.js';
import type { HostPort } from '../../snapshot/constraints.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { barringTaint, matchesAny, type Labels } from '../../snapshot/selectors.js';
import type { PodClass } from '../fit/demand.js';
import { labelRefusal } from '../fit/feasible.js';
import { memo } from '../memo.js';
import { OptionSet } from './option-set.js';

/** The daemons that run on a kind of node. Options with the same daemons share the object. */
export interface DaemonLoad {
  readonly id: number;
  readonly pods: readonly PodRecord[];
  readonly requests: Amounts;
  readonly ports: readonly HostPort[];
}

/** One revision of one pool, as far as a launch needs it. */
export interface Recipe {
  readonly id: string;
  readonly pool: string;
  readonly weight: number;
  readonly templateHash: string;
  readonly revision?: string;
}

/** A node that could be launched. */
export interface Option {
  /** Its place in the market. */
  readonly index: number;
  readonly recipe: Recipe;
  readonly offering: Offering;
  readonly price: number;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  /** With `nodes: 1`, so that limits can be counted alike. */
  readonly capacity: Amounts;
  readonly allocatable: Amounts;
  /** What its daemons leave. */
  readonly room: Amounts;
  readonly volumeLimits: Amounts;
  readonly daemons: DaemonLoad;
}

/** Every node that the pools could launch, cheapest first. It outlives a pass, and so do its answers. */
export class Market {
  readonly #sets = new Map<string, OptionSet>();
  readonly #byContent = new Map<string, OptionSet>();
  readonly #answers = new Map<string, unknown>();
  readonly #admitting = new WeakMap<PodClass, OptionSet>();

  constructor(readonly options: readonly Option[]) {}

  /** Past this, the market is better made afresh than kept. */
  get isBloated(): boolean {
    return this.#sets.size + this.#answers.size > 20_000;
  }

  /** The name must say all that the test depends on. */
  where(name: string, test: (option: Option) => boolean): OptionSet {
    return memo(this.#sets, name, () => this.setOf(this.options.filter(test)));
  }

  ofPool(pool: string): OptionSet {
    return this.where(`of ${pool}`, ({ recipe }) => recipe.pool === pool);
  }

  /** Keeps something that follows from the market and the name alone. */
  answer<T>(name: string, make: () => T): T {
    return memo(this.#answers, name, make) as T;
  }

  setOf(options: readonly Option[]): OptionSet {
    const bits = new Uint32Array(Math.ceil(this.options.length / 32));
    for (const { index } of options) bits[index >>> 5]! |= 1 << (index & 31);
    return this.#intern(bits);
  }

  both(a: OptionSet, b: OptionSet): OptionSet {
    return a === b
      ? a
      : memo(this.#sets, `${a.id}&${b.id}`, () => this.#intern(a.bits.map((word, at) => word & b.bits[at]!)));
  }

  union(sets: readonly OptionSet[]): OptionSet {
    return memo(this.#sets, sets.map(({ id }) => id).join('|'), () =>
      this.setOf(sets.flatMap((set) => this.list(set))),
    );
  }

  list(set: OptionSet): readonly Option[] {
    return this.answer(`list ${set.id}`, () => set.indexes().map((index) => this.options[index]!));
  }

  /** The options whose labels and taints let the class in. */
  admitting(podClass: PodClass): OptionSet {
    return memo(this.#admitting, podClass, () => {
      const { constraints: c, volumes } = podClass;
      const taints = this.answer('taints', () => [...new Set(this.options.map((option) => option.taints))]);
      const tolerated = taints.map((each) => Number(!barringTaint(each, c.tolerations)));
      const keys = [...c.spreads, ...c.affinity].map((term) => term.topologyKey);
      const name = JSON.stringify([c.nodeTerms, tolerated, keys, volumes.topology.map(({ terms }) => terms)]);
      const byLabels = this.where(name, (option) => !labelRefusal(podClass, option.labels, option.taints));
      if (volumes.choices.length === 0) return byLabels;
      // The free volumes change from pass to pass, so this answer has no name.
      const reachesVolumes = ({ labels }: Option): boolean =>
        volumes.choices.every(({ candidates, provision }) =>
          [...(provision ? [provision] : []), ...candidates.map((volume) => volume.topology)].some(
            (topology) => topology.every((terms) => matchesAny(terms, labels)),
          ),
        );
      return this.setOf(this.list(byLabels).filter(reachesVolumes));
    });
  }

  #intern(bits: Uint32Array): OptionSet {
    return memo(this.#byContent, bits.join(), () => new OptionSet(this.#byContent.size, bits));
  }
}

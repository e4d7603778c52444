// The launch options are every node that the pools could launch: each offering that meets a pool's requirements, for
// each of its launchable revisions. There can be thousands, so "those that admit this pod" or "those in that zone" is a
// bit set, and is cached. `build.ts` makes the options, and keeps them from pass to pass.
import { hash } from 'node:crypto';
import { groupBy, memo } from '../../snapshot/collections.js';
import { barringTaint } from '../../snapshot/selectors.js';
import { filterByLabels } from '../scheduling/filters/index.js';
import { canBind } from '../scheduling/filters/volume-binding.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { PodClass } from '../scheduling/pod-info.js';
import { unmetMinValues, type MinValues } from './min-values.js';
import { OptionSet } from './option-set.js';
import { RevisionOptions } from './revision-options.js';

export class LaunchOptions {
  readonly #byRevision: readonly RevisionOptions[];
  readonly #sets = new Map<string, OptionSet>();
  readonly #byContent = new Map<string, OptionSet>();
  readonly #cache = new Map<string, unknown>();
  readonly #admitting = new WeakMap<PodClass, OptionSet>();

  /** `all` is sorted by price, cheapest first. */
  constructor(
    readonly all: readonly LaunchOption[],
    /** By pool, for those that have any. */
    readonly minValues: ReadonlyMap<string, readonly MinValues[]> = new Map(),
  ) {
    this.#byRevision = [...groupBy(all, ({ poolRevision }) => poolRevision)].map(
      ([revision, options]) => new RevisionOptions(revision, options),
    );
  }

  /** Nothing is ever evicted from the caches, so past this size the options are built anew. */
  get isBloated(): boolean {
    return this.#sets.size + this.#cache.size > 20_000;
  }

  /** The options that pass the test. The set is cached across passes, so `key` must hold every input of the test. */
  where(key: string, test: (option: LaunchOption) => boolean): OptionSet {
    return memo(this.#sets, key, () => this.setOf(this.all.filter(test)));
  }

  ofPool(pool: string): OptionSet {
    return memo(this.#sets, `of ${pool}`, () =>
      this.setOf(this.#byRevision.flatMap((it) => (it.revision.pool === pool ? it.options : []))),
    );
  }

  zonesOf(pool: string): readonly string[] {
    return this.cached(`zones of ${pool}`, () => [
      ...new Set(this.list(this.ofPool(pool)).map(({ offering }) => offering.zone)),
    ]);
  }

  /** The options that cost what this one does, in order. */
  pricedLike({ index, price }: LaunchOption): LaunchOption[] {
    let [from, to] = [index, index];
    while (this.all[from - 1]?.price === price) from--;
    while (this.all[to]?.price === price) to++;
    return this.all.slice(from, to);
  }

  /** Caches a value across passes. It must depend on nothing but the options and `key`. */
  cached<T>(key: string, make: () => T): T {
    return memo(this.#cache, key, make) as T;
  }

  setOf(options: readonly LaunchOption[]): OptionSet {
    const bits = new Uint32Array(Math.ceil(this.all.length / 32));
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

  list(set: OptionSet): readonly LaunchOption[] {
    return this.cached(`list ${set.id}`, () => set.indexes().map((index) => this.all[index]!));
  }

  /** The options whose labels and taints let the class in. */
  admitting(podClass: PodClass): OptionSet {
    return memo(this.#admitting, podClass, () => {
      const { constraints: c, volumes, devices } = podClass;
      const taints = this.cached('taints', () => [...new Set(this.all.map((option) => option.taints))]);
      const tolerated = taints.map((each) => Number(!barringTaint(each, c.tolerations)));
      const keys = [...c.spreads, ...c.affinity].map((term) => term.topologyKey);
      const key = JSON.stringify([
        c.nodeTerms,
        c.features,
        tolerated,
        keys,
        devices?.terms,
        volumes.topology.map(({ terms }) => terms),
      ]);
      const byLabels = this.#withEnoughValues(
        memo(this.#sets, key, () =>
          this.setOf(
            this.#byRevision.flatMap((it) =>
              it.mayAdmit(c) ? it.options.filter((option) => !filterByLabels(podClass, option)) : [],
            ),
          ),
        ),
      );
      if (volumes.choices.length === 0) return byLabels;
      // The free volumes change from pass to pass, so this set is not cached by name.
      return this.setOf(
        this.list(byLabels).filter(({ labels }) =>
          volumes.choices.every((choice) => canBind(choice, labels)),
        ),
      );
    });
  }

  /** Without the revisions of which the set has too few options for their pool's `minValues`. */
  #withEnoughValues(set: OptionSet): OptionSet {
    if (this.minValues.size === 0) return set;
    return this.cached(`enough values ${set.id}`, () =>
      this.setOf(
        [...groupBy(this.list(set), ({ poolRevision }) => poolRevision)].flatMap(([{ pool }, options]) =>
          unmetMinValues(this.minValues.get(pool) ?? [], options) ? [] : options,
        ),
      ),
    );
  }

  #intern(bits: Uint32Array): OptionSet {
    const content = hash('sha1', bits, 'base64');
    return memo(this.#byContent, content, () => new OptionSet(this.#byContent.size, bits));
  }
}

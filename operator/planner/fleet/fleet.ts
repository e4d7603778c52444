import type { Memory, Verdict } from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { daemonsOf, type Daemon } from '../../snapshot/daemon.js';
import { groupBy } from '../memo.js';
import type { Warning } from '../types.js';
import { Backoffs } from './backoffs.js';
import { foreignNodesOf, type ForeignNodes } from './foreign.js';
import { Lessons } from './lessons.js';
import { isBuiltFrom, membersOf, type Member } from './members.js';
import { poolsOf, skipsCanary, type Pool } from './pools.js';

/** Our pools and machines as one pass sees them, and the notes that it takes. */
export class Fleet {
  readonly now: number;
  readonly members: readonly Member[];
  readonly foreign: ForeignNodes;
  /** All that poolwright may drain: the members, and the foreign nodes that pools replace. */
  readonly charges: readonly Member[];
  readonly daemons: readonly Daemon[];
  readonly lessons: Lessons;
  /** What the next pass will be told. */
  readonly memory: Memory;
  readonly backoffs: Backoffs;
  readonly warnings: Warning[] = [];
  /** The verdicts that this pass has reached, by pool. */
  readonly verdicts = new Map<string, Verdict>();
  pools: ReadonlyMap<string, Pool>;
  lookAgainAt = Infinity;
  readonly #byPool: Map<string, Member[]>;
  readonly #chargesByPool: Map<string, Member[]>;
  readonly #byName: Map<string, Member>;

  /** With `waitsPass`, a roll's settling, soaking, windows and moved pods hold nothing up. */
  constructor(
    readonly snapshot: Snapshot,
    readonly waitsPass: boolean,
  ) {
    this.now = snapshot.now;
    this.pools = poolsOf(snapshot);
    this.members = membersOf(snapshot);
    this.foreign = foreignNodesOf(snapshot.cluster, this.pools);
    this.charges = [...this.members, ...this.foreign.replaced];
    this.daemons = daemonsOf(snapshot.cluster);
    this.lessons = new Lessons(snapshot, this.members);
    const { memory } = snapshot.cluster;
    this.memory = {
      ...memory,
      soldOut: { ...memory.soldOut },
      backoff: { ...memory.backoff },
      moves: [...memory.moves],
      progress: {},
      ceilings: {},
      shapes: this.lessons.shapes,
      zoneKeys: [...this.lessons.zoneKeys],
    };
    this.backoffs = new Backoffs(this);
    this.#byPool = groupBy(this.members, (member) => member.pool);
    this.#chargesByPool = groupBy(this.charges, (member) => member.pool);
    this.#byName = new Map(this.charges.map((member) => [member.name, member]));
  }

  membersOf(pool: Pool): readonly Member[] {
    return this.#byPool.get(pool.name) ?? [];
  }

  chargesOf(pool: Pool): readonly Member[] {
    return this.#chargesByPool.get(pool.name) ?? [];
  }

  /** Whether the pool has foreign nodes left to replace. */
  isMigrating(pool: Pool): boolean {
    return this.chargesOf(pool).length > this.membersOf(pool).length;
  }

  /** The target must prove itself before the roll goes on. A pool's first revision has nothing to protect, unless it `replaces`. */
  isOnTrial(pool: Pool): boolean {
    const { target } = pool;
    if (!target || pool.verdict || skipsCanary(pool)) return false;
    return (
      pool.lastGood !== undefined ||
      pool.spec.replaces !== undefined ||
      this.membersOf(pool).some(
        (member) => member.openedAt !== undefined && !isBuiltFrom(member, target, pool),
      )
    );
  }

  member(name: string): Member | undefined {
    return this.#byName.get(name);
  }

  /** Whether the time has come. If not, the planner is asked again when it has. */
  reached(time: number): boolean {
    if (time > this.now) this.lookAgainAt = Math.min(this.lookAgainAt, time);
    return time <= this.now;
  }

  /** The first verdict on a pool's target stands. */
  judge(pool: Pool, result: Verdict['result'], reason: string, message: string): void {
    if (this.verdicts.has(pool.name)) return;
    this.verdicts.set(pool.name, { result, at: this.now, reason, message });
    this.pools = poolsOf(this.snapshot, this.verdicts);
  }

  warn(object: string, reason: string, message: string): void {
    this.warnings.push({ object, reason, message });
  }

  /** When the node last gained or lost a workload pod, as far as is known. */
  changedAt(node: string): number {
    const { cluster, watchedSince = 0 } = this.snapshot;
    return Math.max(cluster.pods.load(node).lastArrival, cluster.departures.get(node) ?? 0, watchedSince);
  }
}

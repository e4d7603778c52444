import { amountOf, offeringKey, type Amounts } from '../../crds/index.js';
import { byName } from '../snapshot/metadata.js';
import { addAmounts } from '../snapshot/pod-requests.js';
import type { Revision } from '../snapshot/pool.js';
import { Obstacles } from './disrupt/blockers.js';
import { Standing } from './disrupt/standing.js';
import { byUrgency, type Demand } from './fit/demand.js';
import type { Host } from './fit/host.js';
import { State } from './fit/state.js';
import type { Fleet } from './fleet/fleet.js';
import { capacityOf, hostsOf } from './fleet/hosts.js';
import type { Member } from './fleet/members.js';
import { recipeId, type Pool } from './fleet/pools.js';
import { groupBy, memo } from './memo.js';
import type { Job, Outcome } from './pack/attempt.js';
import { Limits } from './pack/limits.js';
import type { Market } from './pack/market.js';
import type { OptionSet } from './pack/option-set.js';
import { stockMarket } from './pack/stock.js';
import { countStranded } from './surge.js';
import type { LaunchReason, Removal } from './types.js';

/** Why a planned node is launched. */
export interface Purpose {
  readonly reason: LaunchReason;
  readonly replaces: readonly string[];
  /** The option sets that its pods were held to. */
  readonly allowed: ReadonlySet<OptionSet>;
  /** Caps the price of its fallbacks, as a multiple of its own. */
  readonly premium?: number;
}

/** How long after a node opens its planned pods are still expected on it. */
const expectedFor = 120_000;

/** One planning pass: what it knows, what it has placed so far, and what it has decided. */
export class Pass {
  readonly state: State;
  readonly market: Market;
  readonly standing: Standing;
  readonly obstacles: Obstacles;
  /** The nodes and claims that may take pods, in the order in which to fill them. */
  readonly hosts: readonly Host[];
  readonly plannedFor = new Map<string, Host>();
  readonly purposes = new Map<Host, Purpose>();
  readonly replace: Removal[] = [];
  readonly drain: Removal[] = [];
  readonly blocked: Removal[] = [];
  readonly spare: { node: string; message: string }[] = [];
  /** By pool, how many nodes stay on beyond its limits. */
  readonly stranded: ReadonlyMap<string, number>;
  readonly #capacities = new Map<Member, Amounts>();

  constructor(
    readonly fleet: Fleet,
    readonly givenUp: ReadonlySet<Member>,
  ) {
    const { cluster, catalog } = fleet.snapshot;
    const hosts = hostsOf(fleet, givenUp).sort(byName);
    this.standing = new Standing(fleet, givenUp);
    this.obstacles = new Obstacles(fleet);
    this.state = new State(cluster, hosts, fleet.daemons);
    this.market = stockMarket(catalog, [...fleet.pools.values()], fleet.daemons, fleet.lessons);

    this.stranded = countStranded(this);

    // Open nodes before booting ones, and among them the last are those that could go, or have to.
    const ranks = groupBy(hosts, ({ name, kind }) => {
      const member = fleet.member(name);
      const due = member && this.standing.due.get(member);
      // A foreign node that was vacated is no member, and its taints do not keep every pod off.
      const isDrained = member ? member.phase === 'draining' : cluster.nodes.get(name)?.draining;
      if (isDrained || due?.isFailed || due?.reason === 'Interrupted') return 'closed';
      return kind === 'booting'
        ? 'booting'
        : due
          ? 'due'
          : member && cluster.pods.load(name).workloads === 0
            ? 'empty'
            : 'busy';
    });
    this.hosts = (['busy', 'empty', 'due', 'booting'] as const).flatMap((rank) => ranks.get(rank) ?? []);

    for (const member of fleet.members) {
      const isExpecting =
        member.phase === 'booting' ||
        this.standing.successors.has(member) ||
        fleet.now - (member.openedAt ?? 0) < expectedFor;
      const host = isExpecting && this.state.host(member.name);
      if (host) for (const pod of member.claim?.spec.pods ?? []) this.plannedFor.set(pod, host);
    }
  }

  /** What may be launched, by weight. Each pool's first revision comes before any pool's second. */
  tiers(revisionsOf: (pool: Pool) => readonly (Revision | undefined)[]): OptionSet[] {
    const { pools, backoffs, memory } = this.fleet;
    const offers = [...pools.values()]
      .filter((pool) => !backoffs.active('launch', pool.name))
      .flatMap((pool) =>
        revisionsOf(pool).flatMap((revision, turn) =>
          revision ? [{ id: recipeId(revision), rank: turn * 1e6 - pool.spec.weight }] : [],
        ),
      );
    const soldOut = Object.keys(memory.soldOut).sort();
    return [...groupBy(offers, ({ rank }) => rank)]
      .sort(([a], [b]) => a - b)
      .map(([, alike]) => alike.map(({ id }) => id))
      .map((ids) =>
        this.market.where(
          `tier ${ids.join()} ${soldOut.join()}`,
          ({ recipe, offering }) =>
            ids.includes(recipe.id) && (soldOut.length === 0 || !(offeringKey(offering) in memory.soldOut)),
        ),
      )
      .filter((tier) => tier.share > 0);
  }

  capacityOf(member: Member): Amounts {
    return memo(this.#capacities, member, () => capacityOf(this.fleet, member));
  }

  /** The capacity of the pool's machines, of those among them that pass the test, and of what this pass has planned. */
  usage(pool: Pool, counts: (member: Member) => boolean = () => true): Amounts {
    const usage: Record<string, number> = {};
    for (const member of this.fleet.membersOf(pool)) {
      const hasMachine = !(this.givenUp.has(member) && member.claim?.status.failure);
      if (hasMachine && counts(member)) addAmounts(usage, this.capacityOf(member));
    }
    for (const { option } of this.state.planned)
      if (option!.recipe.pool === pool.name) addAmounts(usage, option!.capacity);
    return usage;
  }

  /** What each pool's limits leave, given a way to reckon one resource. */
  limits(
    leftIn: (pool: Pool) => (resource: string, limit: number) => number = (pool) => this.unused(pool),
  ): Limits {
    return new Limits(
      [...this.fleet.pools.values()]
        .filter(({ spec }) => Object.keys(spec.limits).length > 0)
        .map((pool) => {
          const left = leftIn(pool);
          return [
            pool.name,
            Object.fromEntries(
              Object.entries(pool.spec.limits).map(([name, limit]) => [
                name,
                left(name, amountOf(name, limit)),
              ]),
            ),
          ];
        }),
    );
  }

  /** What a limit leaves beside `usage`. */
  unused(pool: Pool, counts?: (member: Member) => boolean): (resource: string, limit: number) => number {
    const usage = this.usage(pool, counts);
    return (resource, limit) => limit - (usage[resource] ?? 0);
  }

  job(demands: readonly Demand[], terms: Pick<Job, 'hosts' | 'tiers'> & Partial<Job>): Job {
    return {
      market: this.market,
      plannedFor: this.plannedFor,
      census: () => this.#census(),
      effort: 1,
      ...terms,
      limits: terms.limits ?? this.limits(),
      demands: demands.toSorted(byUrgency),
    };
  }

  adopt({ launches }: Outcome, reason: LaunchReason): void {
    for (const [host, allowed] of launches) this.purposes.set(host, { reason, replaces: [], allowed });
  }

  #census(): Map<string, number> {
    const census = new Map<string, number>();
    const staying = this.fleet.members.filter(({ name }) => this.state.host(name)?.presence === 'full');
    const places = [
      ...staying,
      ...this.state.planned.map(({ option }) => ({ pool: option!.recipe.pool, offering: option!.offering })),
    ];
    for (const [place, alike] of groupBy(places, ({ pool, offering }) => `${pool} ${offering.zone}`))
      census.set(place, alike.length);
    return census;
  }
}

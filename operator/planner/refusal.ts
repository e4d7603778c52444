import { offeringKey } from '../../crds/index.js';
import type { Demand, PodClass } from './fit/demand.js';
import { exceedsSkew, refusalOf } from './fit/feasible.js';
import { plannedHost } from './fit/host.js';
import type { Pool } from './fleet/pools.js';
import { groupBy, memo } from './memo.js';
import type { Limits } from './pack/limits.js';
import type { Option } from './pack/market.js';
import type { Pass } from './pass.js';
import { type Cause, cause, keep, labelSieves, type Sieve, sizeSieves } from './sieves.js';
import type { PoolRefusal, Unschedulable } from './types.js';

/** Says why a pod has no place: for each pool, the first constraint that leaves none of its nodes. */
export class Refusals {
  readonly #known = new Map<PodClass, Map<string, PoolRefusal[]>>();

  constructor(
    private readonly pass: Pass,
    private readonly limits: Limits,
  ) {}

  of(demand: Demand): Unschedulable {
    const pod = demand.pod.name;
    const { unmodelled } = demand.class.constraints;
    if (demand.volumes.problem) return { pod, ...demand.volumes.problem, pools: [] };
    if (unmodelled)
      return {
        pod,
        reason: 'Unmodelled',
        message: `it needs ${unmodelled}, which poolwright does not model; add its capacity by other means`,
        pools: [],
      };
    const alike = memo(this.#known, demand.class, () => new Map<string, PoolRefusal[]>());
    const pools = memo(
      alike,
      demand.volumes.topology.length + demand.volumes.choices.length > 0 ? pod : demand.size,
      () =>
        [...this.pass.fleet.pools.values()].map((pool) => ({
          pool: pool.name,
          ...this.inPool(pool, demand),
        })),
    );
    if (pools.length === 0)
      return {
        pod,
        reason: 'NoPool',
        message: 'no node has room for it and there is no NodePool; add one',
        pools,
      };
    // The pool that came closest names the reason.
    const closest = pools.reduce((a, b) => (stages.indexOf(b.reason) > stages.indexOf(a.reason) ? b : a));
    return {
      pod,
      reason: closest.reason,
      message: pools.map(({ pool, message, fix }) => `pool ${pool}: ${message}; ${fix}`).join('. '),
      pools,
    };
  }

  private inPool(pool: Pool, demand: Demand): Cause {
    const { market } = this.pass;
    if (pool.deleting) return cause('PoolNotReady', 'it is being deleted', 'add another pool for these pods');
    if (pool.launchable.length === 0) {
      return cause(
        'PoolNotReady',
        pool.problem?.message ?? pool.verdict?.message ?? 'it has no usable revision yet',
        `see \`poolwright status\``,
      );
    }
    let options = market.list(market.ofPool(pool.name));
    if (options.length === 0)
      return cause(
        'NoOfferings',
        'no offering meets its requirements and holds its DaemonSets',
        'widen its requirements',
      );
    for (const sieve of [...labelSieves(demand), ...sizeSieves(demand), ...this.supplySieves(pool)]) {
      const result = sieve(options);
      if ('reason' in result) return result;
      options = result;
    }
    return this.amongPods(options, demand);
  }

  private supplySieves(pool: Pool): Sieve[] {
    const { memory, backoffs } = this.pass.fleet;
    const backoff = backoffs.active('launch', pool.name);
    return [
      keep(
        (option) => this.limits.exceededBy(option) === undefined,
        ([cheapest]) => {
          const resource = this.limits.exceededBy(cheapest!)!;
          return cause(
            'LimitReached',
            `a node for it would exceed the limit of ${String(pool.spec.limits[resource])} ${resource}`,
            `raise spec.limits.${resource}`,
          );
        },
      ),
      keep(
        ({ offering }) => !(offeringKey(offering) in memory.soldOut),
        () =>
          cause(
            'SoldOut',
            'every offering that suits it is sold out',
            'wait a few minutes, or allow more types and zones',
          ),
      ),
      keep(
        () => !backoff,
        () =>
          cause(
            'BackingOff',
            `it is backing off, as ${backoff!.message}`,
            'mend that, or wait for the next try',
          ),
      ),
    ];
  }

  /** Offers the pod a new node in each kind of domain, to find the rule about other pods that refuses it. */
  private amongPods(options: readonly Option[], demand: Demand): Cause {
    const { state } = this.pass;
    const { spreads, attractions, rivals } = state.topology.rules(demand.class);
    const causes = [
      ...groupBy(options, ({ offering }) => `${offering.zone} ${offering.capacityType}`).values(),
    ].map(([option]): Cause | undefined => {
      const mark = state.mark();
      const host = plannedHost(option!, 'offered');
      state.add(host);
      const refusal = refusalOf(state, demand, host);
      const spread = spreads.find((rule) => exceedsSkew(rule, host));
      state.undo(mark);
      switch (refusal) {
        case 'TopologySpread':
          return cause(
            refusal,
            `its spread over ${spread?.counter.key ?? ''} would exceed maxSkew in every domain that it can use`,
            'let a pool launch in the emptiest domain, or loosen the spread',
          );
        case 'PodAffinity':
          return cause(
            refusal,
            'a new node would have none of the pods that its pod affinity asks for nearby',
            'start those pods, or make room beside them',
          );
        case 'PodAntiAffinity':
          return cause(
            refusal,
            "pod anti-affinity, its own or a running pod's, rules out every domain",
            'let a pool launch in another domain, or loosen the rule',
          );
        case 'VolumeInUse':
          return cause(
            refusal,
            `another pod holds the claim ${rivals[0]?.claim ?? attractions[0]?.claim ?? ''}, which a second node cannot mount`,
            'make room beside that pod, or give each pod its own claim',
          );
        case 'NoVolume':
          return cause(
            refusal,
            `no free volume is left for the claim ${demand.volumes.choices[0]?.claim ?? ''}`,
            'create one',
          );
        default:
          return undefined;
      }
    });
    const overtakes = cause(
      'TopologySpread',
      'a node for it would be an empty domain that keeps other pending pods from their spread',
      'it is planned again once they are bound',
    );
    return causes.includes(undefined) ? overtakes : causes[0]!;
  }
}

/** In the order in which they are tried. */
const stages = [
  ...[
    'PoolNotReady',
    'NoOfferings',
    'Taint',
    'NodeAffinity',
    'VolumeTopology',
    'MissingTopologyKey',
    'Resources',
    'AttachLimit',
    'HostPort',
  ],
  ...[
    'TopologySpread',
    'PodAffinity',
    'PodAntiAffinity',
    'VolumeInUse',
    'NoVolume',
    'LimitReached',
    'SoldOut',
    'BackingOff',
  ],
];

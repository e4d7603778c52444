import { describeAmount, labels, offeringKey } from '../../crds/index.js';
import {
  barringTaint,
  describeRequirement,
  describeTaint,
  labelOf,
  matches,
  matchesAny,
  type NodeTerms,
} from '../snapshot/selectors.js';
import type { Demand, PodClass } from './fit/demand.js';
import { clashingPort, exceedsSkew, refusalOf, shortage } from './fit/feasible.js';
import { plannedHost } from './fit/host.js';
import type { Pool } from './fleet/pools.js';
import { groupBy, memo } from './memo.js';
import type { Limits } from './pack/limits.js';
import type { Option } from './pack/market.js';
import { holds } from './pack/pin.js';
import type { Pass } from './pass.js';
import type { PoolRefusal, Unschedulable } from './types.js';

type Cause = Omit<PoolRefusal, 'pool'>;
/** Narrows a pool's options, and says why if none is left. */
type Sieve = (options: readonly Option[]) => readonly Option[] | Cause;

const cause = (reason: string, message: string, fix: string): Cause => ({ reason, message, fix });

const keep =
  (test: (option: Option) => boolean, why: (options: readonly Option[]) => Cause): Sieve =>
  (options) => {
    const kept = options.filter(test);
    return kept.length > 0 ? kept : why(options);
  };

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

/** The requirement that stops the term which got furthest. */
function unmetIn(terms: NodeTerms, options: readonly Option[]): string {
  let furthest = { met: -1, text: 'a node that no term describes' };
  for (const term of terms) {
    const met = term.findIndex(
      (_, index) => !options.some((option) => matches(term.slice(0, index + 1), option.labels)),
    );
    if (met > furthest.met) furthest = { met, text: describeRequirement(term[met]!) };
  }
  return furthest.text;
}

function labelSieves({ class: { constraints }, volumes }: Demand): Sieve[] {
  const { tolerations, nodeTerms } = constraints;
  const reaches = (topology: readonly NodeTerms[], option: Option): boolean =>
    topology.every((terms) => matchesAny(terms, option.labels));
  return [
    keep(
      ({ taints }) => !barringTaint(taints, tolerations),
      ([first]) =>
        cause(
          'Taint',
          `the pod does not tolerate its taint ${describeTaint(barringTaint(first!.taints, tolerations)!)}`,
          'add the toleration, if the pod belongs there',
        ),
    ),
    keep(
      (option) => matchesAny(nodeTerms, option.labels),
      (options) =>
        cause(
          'NodeAffinity',
          `none of its nodes would meet ${unmetIn(nodeTerms, options)}`,
          "change the pod's selector, or the pool's labels or requirements",
        ),
    ),
    ...volumes.topology.map(({ claim, terms }) =>
      keep(
        (option) => reaches([terms], option),
        (options) => {
          const isLocal =
            terms.length > 0 &&
            terms.every((term) => term.some(({ key }) => key === labels.hostname || key.startsWith('(')));
          const need =
            terms.length > 0
              ? `needs a node with ${unmetIn(terms, options)}`
              : 'has no storage capacity anywhere';
          return cause(
            'VolumeTopology',
            `the claim ${claim} ${need}`,
            isLocal
              ? 'no new node can help, so make room on that one'
              : 'let the pool launch where the volume can be',
          );
        },
      ),
    ),
    ...volumes.choices.map(({ claim, candidates, provision }) =>
      keep(
        (option) =>
          (provision !== undefined && reaches(provision, option)) ||
          candidates.some(({ topology }) => reaches(topology, option)),
        () =>
          cause(
            'VolumeTopology',
            `no free volume for the claim ${claim} can be reached from a new node`,
            'create one, or make room on a node that has one',
          ),
      ),
    ),
    ...[...constraints.spreads, ...constraints.affinity].map(({ topologyKey }) =>
      keep(
        (option) => labelOf(option.labels, topologyKey) !== undefined,
        () =>
          cause(
            'MissingTopologyKey',
            `its nodes lack the label ${topologyKey}, which the pod uses as a topology key`,
            'add the label to the pool',
          ),
      ),
    ),
  ];
}

function sizeSieves(demand: Demand): Sieve[] {
  const { requests } = demand.pod;
  return [
    ...Object.keys(requests)
      .sort()
      .map((name) =>
        keep(
          ({ room }) => shortage({ [name]: requests[name]! }, room) === undefined,
          (options) => {
            const most = options.reduce((largest, { room }) => Math.max(largest, room[name] ?? 0), 0);
            const has =
              most > 0
                ? `its largest suitable node leaves ${describeAmount(name, most)}`
                : 'none of its suitable nodes has any';
            const fix =
              name === 'ephemeral-storage'
                ? "enlarge the template's disk"
                : most > 0
                  ? 'allow larger types, or request less'
                  : "allow a type that has it, or declare it under the template's planning.resources";
            return cause(
              'Resources',
              `the pod needs ${describeAmount(name, requests[name]!)} of ${name}, and ${has}`,
              fix,
            );
          },
        ),
      ),
    keep(
      (option) => holds(option, demand),
      () =>
        cause(
          'AttachLimit',
          `the pod has more volumes of ${demand.volumes.attachments[0]?.driver ?? ''} than the attach limit of any node`,
          'allow types with a higher limit',
        ),
    ),
    keep(
      ({ daemons }) => clashingPort(demand.class, daemons) === undefined,
      ([first]) =>
        cause(
          'HostPort',
          `a DaemonSet takes the host port ${clashingPort(demand.class, first!.daemons)!} on every new node`,
          'change one of the two ports',
        ),
    ),
  ];
}

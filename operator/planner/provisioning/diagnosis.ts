// Says why a pod has no place: for each pool, the first rule that leaves none of its nodes. Each filter has its own
// messages. This file has those of the pool itself.
import { capacityTypes, labels } from '../../../crds/index.js';
import { objectionTo } from '../../cloud/planning/index.js';
import { meets, type Labels } from '../../snapshot/selectors.js';
import { allowsCapacityType, requirementsOf } from '../fleet/node-labels.js';
import { minValuesOf, unmetMinValues, valuesAmong, wholeRoomOf } from '../options/min-values.js';
import { fullReservation } from './supply.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import type { Pool } from '../fleet/pools.js';
import { barredUntil, failedOfferings } from '../fleet/suspects.js';
import type { OptionSet } from '../options/option-set.js';
import { wholeCluster, type Limits } from '../packing/limits.js';
import { narrowing, type Narrowing, type Refusal } from '../scheduling/filters/refusal.js';
import { explainOnNode, narrowingsOf } from '../scheduling/filters/index.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import { plannedNodeInfo } from '../scheduling/node-info.js';
import type { PodClass, PodInfo } from '../scheduling/pod-info.js';
import type { PoolRefusal, Unschedulable } from '../types.js';
import { forbiddenByLearning } from './probes.js';
import type { SchedulingView } from './view.js';
import { describeWorkload } from './waste.js';

/** The pool that came closest to taking a pod gives its reason. Later here is closer. */
const reasonsByCloseness = [
  'PoolNotReady',
  'NoOfferings',
  'Taint',
  'NodeAffinity',
  'VolumeTopology',
  'MissingTopologyKey',
  'Resources',
  'Devices',
  'AttachLimit',
  'HostPort',
  'TopologySpread',
  'PodAffinity',
  'PodAntiAffinity',
  'VolumeInUse',
  'DeviceClaimInUse',
  'NoVolume',
  'MinValues',
  'LimitReached',
  'SoldOut',
  'BackingOff',
  'Asleep',
];

/** Its answers are cached, so use one only while the scheduling state stands still. */
export class Diagnosis {
  readonly #known = new Map<PodClass, Map<string, PoolRefusal[]>>();

  constructor(
    private readonly view: SchedulingView,
    private readonly limits: Limits,
    /** For a move, which may not use every revision that a pending pod may. */
    private readonly tiers?: readonly OptionSet[],
  ) {}

  of(podInfo: PodInfo): Unschedulable {
    const { volumes } = podInfo;
    const pod = podInfo.pod.name;
    const problem = podInfo.problem ?? this.view.gangRefusals.get(podInfo);
    if (problem) return { pod, ...problem, pools: [] };
    const hold = this.view.workloadHolds.get(podInfo);
    if (hold) {
      const next = `to try now, run \`poolwright rollout retry ${hold.pools[0]!}\``;
      const message = `${describeWorkload(hold.workload)} ${hold.message}; ${next}`;
      return { pod, reason: 'BackingOff', message, pools: [] };
    }
    const alike = memo(this.#known, podInfo.class, () => new Map<string, PoolRefusal[]>());
    // A message about a volume names the pod's own claim, so it cannot be shared.
    const key = volumes.topology.length + volumes.choices.length > 0 ? pod : podInfo.size;
    const pools = memo(alike, key, () =>
      [...this.view.fleet.pools.values()].map((pool) => ({
        pool: pool.name,
        ...this.#withLearning(pool, podInfo, this.#inPool(pool, podInfo)),
      })),
    );
    if (pools.length === 0)
      return {
        pod,
        reason: 'NoPool',
        message: 'no node has room for it and there is no NodePool; add one',
        pools,
      };
    const closeness = ({ reason }: PoolRefusal): number => reasonsByCloseness.indexOf(reason);
    const { reason } = pools.reduce((a, b) => (closeness(b) > closeness(a) ? b : a));
    const message = pools.map(({ pool, message, fix }) => `pool ${pool}: ${message}; ${fix}`).join('. ');
    return { pod, reason, message, pools };
  }

  #withLearning(pool: Pool, podInfo: PodInfo, refusal: Refusal): Refusal {
    const probe = this.view.decisions.backoffs.get('probe', pool.name);
    if (!probe || forbiddenByLearning(this.view, pool, podInfo).length === 0) return refusal;
    const until = new Date(probe.until).toISOString();
    return {
      ...refusal,
      fix: `${refusal.fix}. That was learned from its nodes, and is tested again with one node after ${until}; see \`poolwright explain pool/${pool.name}\``,
    };
  }

  #inPool(pool: Pool, podInfo: PodInfo): Refusal {
    const { launchOptions } = this.view;
    if (pool.deleting)
      return {
        reason: 'PoolNotReady',
        message: 'it is being deleted',
        fix: 'add another pool for these pods',
      };
    if (pool.launchable.length === 0)
      return {
        reason: 'PoolNotReady',
        message: pool.problem?.message ?? pool.verdict?.message ?? 'it has no usable revision yet',
        fix: 'see `poolwright status`',
      };
    let options = launchOptions.list(launchOptions.ofPool(pool.name));
    if (options.length === 0) return this.#withoutOfferings(pool);
    if (this.tiers) options = this.#ofOfferedRevisions(options, this.tiers);
    const tooFew = this.#tooFewValues(pool, options, podInfo);
    if (tooFew) return tooFew;
    for (const narrow of [...narrowingsOf(podInfo), ...this.#supplyOf(pool)]) {
      const result = narrow(options);
      if ('reason' in result) return result;
      options = result;
    }
    const offered = this.tiers && launchOptions.union(this.tiers);
    if (offered && !options.some(({ index }) => offered.has(index)))
      return {
        reason: 'PoolNotReady',
        message: 'this move may not launch in it',
        fix: 'make room in another pool',
      };
    return this.#amongPods(options, podInfo);
  }

  #withoutOfferings({ spec, serving, supply }: Pool): Refusal {
    const refusal = (message: string, fix: string): Refusal => ({ reason: 'NoOfferings', message, fix });
    const requirements = requirementsOf(spec);
    const allowed = capacityTypes.filter((it) => allowsCapacityType(spec, it));
    if (!supply.reservations?.length && allowed.join() === 'reserved')
      return refusal(
        'it allows only reserved capacity, and no reservation is known to be active',
        "see its template's status, or allow another capacity type",
      );
    const { instanceTypes } = this.view.fleet.catalog;
    const unknown = requirements.find(
      (it) =>
        !meets(it, undefined) &&
        (it.key === labels.zoneId
          ? !instanceTypes.some(({ offerings }) => offerings.some(({ zoneId }) => zoneId))
          : it.key.startsWith('poolwright.dev/instance-') &&
            it.key !== labels.tenancy &&
            !instanceTypes.some((type) => it.key in type.labels)),
    );
    if (unknown)
      return refusal(
        `no type of the catalog has the label ${unknown.key}`,
        'remove that requirement, or plan with a catalog that has it',
      );
    const objections = instanceTypes.flatMap((type) => {
      const own: Labels = { ...type.labels, [labels.instanceType]: type.name };
      const isWanted = requirements.every((it) => !(it.key in own) || meets(it, own[it.key]));
      return isWanted && serving ? [{ type, objection: objectionTo(type, serving.blueprint.template) }] : [];
    });
    const [first] = objections;
    return first && objections.every(({ objection }) => objection)
      ? refusal(
          `its template can launch none of its types, such as ${first.type.name}: ${first.objection}`,
          'allow others',
        )
      : refusal('no offering meets its requirements and holds its DaemonSets', 'widen its requirements');
  }

  /** Set if some of the options suit the pod, and too few of them for `minValues`. */
  #tooFewValues(pool: Pool, options: readonly LaunchOption[], podInfo: PodInfo): Refusal | undefined {
    const all = minValuesOf(pool.spec);
    if (all.length === 0) return undefined;
    let suitable: ReturnType<Narrowing> = options.map((it) => ({ ...it, room: wholeRoomOf(it) }));
    for (const narrow of narrowingsOf(podInfo)) if (!('reason' in suitable)) suitable = narrow(suitable);
    if ('reason' in suitable) return undefined;
    const unmet = unmetMinValues(all, suitable);
    return (
      unmet && {
        reason: 'MinValues',
        message: `minValues asks for ${unmet.count} values of ${unmet.key}, and the offerings that suit it have ${valuesAmong(suitable, unmet.key).size}`,
        fix: "lower minValues, or widen the pool's or the pod's requirements",
      }
    );
  }

  /** A pool that is sold out or backs off is in no tier. All of its options then stay, so that this is the reason given. */
  #ofOfferedRevisions(
    options: readonly LaunchOption[],
    tiers: readonly OptionSet[],
  ): readonly LaunchOption[] {
    const { launchOptions } = this.view;
    const offered = launchOptions.union(tiers);
    const revisions = launchOptions.cached(
      `revisions of ${offered.id}`,
      () => new Set(launchOptions.list(offered).map(({ poolRevision }) => poolRevision.id)),
    );
    const kept = options.filter(({ poolRevision }) => revisions.has(poolRevision.id));
    return kept.length > 0 ? kept : options;
  }

  #supplyOf(pool: Pool): Narrowing[] {
    const { fleet, supply, decisions } = this.view;
    const { memory, backoffs } = decisions;
    const backoff = backoffs.active('launch', pool.name);
    const failed = failedOfferings(memory);
    return [
      narrowing(
        () => !pool.sleep,
        () => ({
          reason: 'Asleep',
          message: `its schedule ${pool.sleep!.name} has it asleep until ${new Date(pool.sleep!.until).toISOString()}`,
          fix: `wait, or run \`poolwright wake ${pool.name}\``,
        }),
      ),
      narrowing(
        (option) => this.limits.exceededBy(option) === undefined,
        (options) => {
          const cheapest = options.find((it) => it.reservation === undefined) ?? options[0]!;
          const excess = this.limits.exceededBy(cheapest)!;
          if (excess.reservation !== undefined) return fullReservation(excess.reservation);
          const { scope, resource } = excess;
          const { limits } = scope === wholeCluster ? fleet.policy!.spec : pool.spec;
          return {
            reason: 'LimitReached',
            message: `a node for it would exceed the ${scope === wholeCluster ? "cluster's " : ''}limit of ${String(limits[resource])} ${resource}`,
            fix: `raise spec.limits.${resource}${scope === wholeCluster ? ' of the ClusterPolicy' : ''}`,
          };
        },
      ),
      narrowing(
        (option) => !supply.refusalOf(option),
        (options) => supply.refusalOf(options.find((it) => it.reservation === undefined) ?? options[0]!)!,
      ),
      narrowing(
        ({ poolRevision, offering }) =>
          barredUntil(failed.get(poolRevision.id) ?? [], offering) <= this.view.clock.now,
        ([first]) => ({
          reason: 'BackingOff',
          message: `machines like those that suit it have failed, as ${failed.get(first!.poolRevision.id)!.at(-1)!.message}`,
          fix: 'mend that, or wait for the next try',
        }),
      ),
      narrowing(
        () => !backoff,
        () => ({
          reason: 'BackingOff',
          message: `it is backing off, as ${backoff!.message}`,
          fix: 'mend that, or wait for the next try',
        }),
      ),
    ];
  }

  /** Offers the pod a new node in each kind of domain, to find the rule about other pods that refuses it. */
  #amongPods(options: readonly LaunchOption[], podInfo: PodInfo): Refusal {
    const { state } = this.view;
    const byDomain = groupBy(options, ({ offering }) => `${offering.zone} ${offering.capacityType}`);
    const refusals = [...byDomain.values()].map(([option]) => {
      const mark = state.mark();
      const nodeInfo = plannedNodeInfo(option!, 'offered');
      state.add(nodeInfo);
      const refusal = explainOnNode(state, podInfo, nodeInfo);
      state.undo(mark);
      return refusal;
    });
    if (!refusals.includes(undefined)) return refusals[0]!;
    // Some new node would take it, so it was left out for the sake of other pods.
    return {
      reason: 'TopologySpread',
      message: 'a node for it would be an empty domain that keeps other pending pods from their spread',
      fix: 'it is planned again once they are bound',
    };
  }
}

// Measures a replay from the outside, by what happens to pods and machines. It changes nothing.
import type { Catalog } from '../../../crds/index.js';
import { Offer, type Prices, type Step } from '../../planner/index.js';
import { memo, sum } from '../../snapshot/collections.js';
import type { Constraints } from '../../snapshot/constraints.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import { isPending, type PodRecord } from '../../snapshot/pod.js';
import type { Machine, Machines } from '../model/machines.js';
import { controllerOf, type Pod } from '../model/objects.js';
import type { Store } from '../model/store.js';
import type { Pods } from '../model/workloads/pods.js';
import type { ReplaySide, WorkloadTotals } from '../types.js';
import { Disturbances, listed } from './disturbances.js';
import { Exposure } from './exposure.js';
import { hourMs, rounded, Series } from './series.js';

export interface Measured {
  readonly store: Store;
  readonly catalog: Catalog;
  readonly prices: Prices;
  readonly machines: Machines;
  readonly pods: Pods;
}

interface Demand {
  readonly constraints: Constraints;
  readonly requests: Record<string, number>;
}

export class Meter {
  readonly #start: number;
  readonly #series: Series;
  readonly #disturbances = new Disturbances();
  readonly #exposure = new Exposure();
  /** Workload pods by uid: those that wait for a node, and those that have one and are not on their way out. */
  readonly #pending = new Map<string, { readonly pod: Pod; readonly since: number }>();
  readonly #placed = new Map<string, PodRecord>();
  /** What the placed pods ask for, by the id of their constraints. */
  readonly #demands = new Map<string, Demand>();
  /** Absent once a DaemonSet has changed what is left of a node. */
  #offer: Offer | undefined;
  /** By the pod's uid, why the latest step found no place for it. */
  #refusals = new Map<string | undefined, string>();
  #hasDemandChanged = false;
  #launches = 0;
  /** What has held since the last instant. */
  #held = {
    since: 0,
    pods: 0,
    pending: 0,
    lowerBound: 0,
    bill: 0,
    commitmentUsed: 0,
    exposed: undefined as number | undefined,
  };
  readonly #integrals = { pods: 0, exposed: 0, replicatedMs: 0 };

  constructor(
    private readonly measured: Measured,
    private readonly lengthMs: number,
  ) {
    const { store, machines, pods } = measured;
    this.#start = store.now;
    this.#series = new Series(lengthMs);
    store.watch('Pod', (pod, { isGone }) => this.#follow(pod, isGone));
    store.watch('DaemonSet', () => (this.#offer = undefined));
    machines.onLaunch = () => this.#launches++;
    machines.onEnd = (machine) => this.#bill(machine);
    pods.onLost = (workload, message) => this.#disturbances.lost.set(workload, message);
    pods.onDisrupted = (pod) => {
      const placed = this.#placed.get(pod.metadata.uid!);
      if (!placed) return;
      if (!placed.owner)
        pods.onLost(
          pod.workload!,
          'It was evicted or lost its machine, and has no controller to replace it.',
        );
      this.#disturbances.evicted(pod, this.#now);
      this.#series.countEviction(this.#now);
    };
  }

  /** Call it once all that happens at an instant has happened. */
  read(): void {
    const { store, catalog, prices, machines } = this.measured;
    const { since, pods, exposed } = this.#held;
    const ms = this.#now - since;
    this.#series.hold(this.#held, since, this.#now);
    this.#integrals.pods += pods * ms;
    this.#integrals.exposed += (exposed ?? 0) * ms;
    if (exposed !== undefined) this.#integrals.replicatedMs += ms;

    const isStale = this.#hasDemandChanged || !this.#offer;
    const offer = (this.#offer ??= new Offer({ cluster: store.cluster, catalog, now: store.now }));
    this.#hasDemandChanged = false;
    const bill = prices.billOf(machines.running);
    this.#held = {
      bill: bill.total,
      commitmentUsed: bill.share || 0,
      since: this.#now,
      pods: this.#placed.size,
      pending: this.#pending.size,
      lowerBound: isStale ? offer.lowerBound(this.#demands.values()) : this.#held.lowerBound,
      exposed: this.#exposure.share((pool) => offer.zonesOf(pool)),
    };
  }

  noteUnschedulable({ unschedulable }: Step): void {
    const { pods } = this.measured.store.cluster;
    this.#refusals = new Map(unschedulable.map(({ pod, message }) => [pods.get(pod)?.uid, message]));
  }

  /** Call it once, at the end of the trace. */
  result(): Omit<ReplaySide, 'interruptions'> {
    this.read();
    for (const machine of this.measured.machines.running) this.#bill(machine);
    for (const { pod, since } of this.#pending.values()) this.#endWait(pod, since);
    const { pods, exposed, replicatedMs } = this.#integrals;
    const hasCommitments = this.measured.prices.commitments.length > 0;
    const workloads = this.#disturbances.totals();
    const total = (field: Exclude<keyof WorkloadTotals, 'kind' | 'name'>): number =>
      rounded(
        sum(workloads, (it) => it[field]),
        3,
      );
    return {
      cost: this.#series.total('cost'),
      bill: this.#series.total('bill'),
      ...(hasCommitments && {
        commitmentUsed: rounded((this.#series.total('commitmentUsed') * hourMs) / (this.lengthMs || 1), 4),
      }),
      lowerBound: this.#series.total('lowerBound'),
      launches: this.#launches,
      evictions: total('evictions'),
      repeatedEvictions: total('repeatedEvictions'),
      jobsKilled: total('jobsKilled'),
      meanPods: rounded(pods / (this.lengthMs || 1), 3),
      pendingPodSeconds: total('pendingPodSeconds'),
      exposedShare: rounded(exposed / (replicatedMs || 1), 4),
      series: this.#series.samples(hasCommitments),
      workloads,
      unschedulable: listed(this.#disturbances.unschedulable),
      lost: listed(this.#disturbances.lost),
    };
  }

  get #now(): number {
    return this.measured.store.now - this.#start;
  }

  #bill(machine: Machine): void {
    this.#series.bill(machine, machine.at - this.#start, this.#now);
  }

  #endWait(pod: Pod, since: number): void {
    this.#disturbances.waited(pod, this.#now - since);
    const refusal = pod.spec.nodeName ? undefined : this.#refusals.get(pod.metadata.uid);
    if (refusal !== undefined) this.#disturbances.unschedulable.set(pod.workload!, refusal);
  }

  #follow(pod: Pod, isGone: boolean): void {
    const { store } = this.measured;
    const uid = pod.metadata.uid!;
    const record = isGone ? undefined : store.recordOf(pod);
    // A daemon counts as large as its pods are, until those of its last release have gone.
    if (isGone && controllerOf(pod)?.kind === 'DaemonSet' && store.cluster.nodes.has(pod.spec.nodeName ?? ''))
      this.#offer = undefined;

    const waiting = this.#pending.get(uid);
    const waits = record !== undefined && isPending(record);
    if (waits && !waiting) this.#pending.set(uid, { pod, since: this.#now });
    if (waiting && !waits) {
      this.#pending.delete(uid);
      this.#endWait(pod, waiting.since);
    }

    const was = this.#placed.get(uid);
    const is =
      record?.role === 'workload' && record.node && !pod.metadata.deletionTimestamp ? record : undefined;
    const changed = is ?? was;
    if (!changed || (is && was)) return;
    if (is) this.#placed.set(uid, is);
    else this.#placed.delete(uid);
    if (!is) this.#disturbances.left(pod);
    const { constraints } = changed;
    const { requests } = memo(this.#demands, constraints.id, (): Demand => ({
      constraints,
      requests: {},
    }));
    addAmounts(requests, changed.requests, is ? 1 : -1);
    if (requests.pods === 0) this.#demands.delete(constraints.id);
    this.#hasDemandChanged = true;
    if (changed.owner && !changed.runsToCompletion)
      this.#exposure.set(pod.workload!, uid, is && store.cluster.nodes.get(is.node!));
  }
}

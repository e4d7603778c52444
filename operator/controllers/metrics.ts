// What the fleet costs and how it fares. It is read from the caches at each scrape, so no series outlives its pool.
import { Gauge, Histogram } from 'prom-client';
import { hourlyCost, policyName, type NodePool } from '../../crds/index.js';
import type { CostReport, Grouping, Unschedulable } from '../planner/index.js';
import type { DeepReadonly, Operator } from '../sdk/index.js';
import { everyPod, type PodSelector } from './planning/batcher.js';
import type { Planner } from './planning/planner.js';
import type { Caches } from './shared/caches.js';
import type { Dependencies } from './shared/index.js';

type Sample = readonly [labels: Record<string, string>, value: number | undefined];
type Status = DeepReadonly<NonNullable<NodePool['status']>>;
type StartPlanner = () => Planner;

/** Each grouping has series for so many of its dearest rows, and one for the rest. */
const mostRows = 100;
/** A cost report reads every pod, so a larger cluster gets one less often, and a quiet one gets none. */
const costsRestMsPerNode = 10;

/** Returns `startPlanner` with its passes measured. */
export function addMetrics(
  operator: Operator,
  deps: Pick<Dependencies, 'caches' | 'plannerStatus'>,
  startPlanner: StartPlanner,
  { podSelector = everyPod, costLabel }: { readonly podSelector?: PodSelector; readonly costLabel?: string },
): StartPlanner {
  const { clock } = operator;
  const registers = [operator.metrics];
  let unschedulable: readonly Unschedulable[] = [];
  let costs: readonly CostReport[] = [];
  let costsDueAt = 0;
  let areCostsCurrent = false;

  /** Only the leader reports these, so that a sum over replicas is right. */
  const gauge = (name: string, help: string, labelNames: string[], read: () => Sample[]): Gauge =>
    new Gauge({
      name: `poolwright_${name}`,
      help,
      labelNames,
      registers,
      collect() {
        this.reset();
        // A reset leaves a gauge without labels at zero.
        this.remove({});
        if (!operator.leading) return;
        for (const [labels, value] of read()) if (value !== undefined) this.inc(labels, value);
      },
    });
  const eachPool = (read: (status: Status) => Sample): Sample[] =>
    deps.caches.pools.list().map(({ metadata, status = {} }) => {
      const [labels, value] = read(status);
      return [{ pool: metadata.name, ...labels }, value];
    });
  const poolGauge = (name: string, help: string, read: (status: Status) => number | undefined): Gauge =>
    gauge(`pool_${name}`, help, ['pool'], () => eachPool((status) => [{}, read(status)]));
  const holds = ({ conditions }: Status, type: string): { reason?: string } | undefined =>
    conditions?.find((condition) => condition.type === type && condition.status === 'True');

  new Gauge({
    name: 'poolwright_leading',
    help: '1 on the replica that acts, and 0 on a standby.',
    registers,
    collect() {
      this.set(Number(operator.leading));
    },
  });

  poolGauge('hourly_cost', "The price of the pool's machines, for an hour.", (it) => it.hourlyCost);
  poolGauge('nodes', 'Machines, booting and draining ones included.', (it) => it.nodes);
  poolGauge('updated_nodes', 'Opened nodes that are current.', (it) => it.updatedNodes);
  poolGauge('desired_nodes', 'Nodes, without the extra ones of a roll.', (it) => it.desiredNodes);
  poolGauge('ready', '1 if the pool can launch nodes.', (it) => Number(!!holds(it, 'Ready')));
  poolGauge('rolled_out', '1 if every node is current.', (it) => Number(!!holds(it, 'RolledOut')));
  poolGauge('image_current', '0 if the template resolves to a newer image than the pool has.', (it) =>
    it.conditions?.some(({ type }) => type === 'ImageCurrent')
      ? Number(!!holds(it, 'ImageCurrent'))
      : undefined,
  );
  gauge('pool_stalled', '1 if someone has to act.', ['pool', 'reason'], () =>
    eachPool((status) => {
      const stalled = holds(status, 'Stalled');
      return [{ reason: stalled?.reason ?? '' }, Number(!!stalled)];
    }),
  );
  gauge('pool_holds', "The backoffs in a pool's status.", ['pool', 'reason'], () =>
    deps.caches.pools
      .list()
      .flatMap(({ metadata, status }) =>
        (status?.holds ?? []).map(({ reason }): Sample => [{ pool: metadata.name, reason }, 1]),
      ),
  );
  gauge('machines', 'Launched machines.', ['pool', 'instance_type', 'capacity_type', 'zone'], () =>
    deps.caches.nodeClaims.list().flatMap(({ spec: { pool }, status = {} }): Sample[] => {
      const { instanceType, capacityType = '', zone = '' } = status;
      return instanceType
        ? [[{ pool, instance_type: instanceType, capacity_type: capacityType, zone }, 1]]
        : [];
    }),
  );

  gauge(
    'hourly_cost',
    "What pods request of the machines' price, for an hour, in each grouping.",
    ['by', 'name'],
    () =>
      costs.flatMap(({ by, rows }) =>
        rows.map(({ name, hourlyCost }, rank): Sample => [
          { by, name: rank < mostRows ? name : '(other)' },
          hourlyCost,
        ]),
      ),
  );
  gauge('idle_hourly_cost', "What no pod requests of the machines' price, for an hour.", [], () => [
    [{}, costs[0]?.idle],
  ]);
  gauge('hourly_bill', 'The commitments, and the price of the machines that those do not cover.', [], () => [
    [{}, costs[0]?.bill ?? costs[0]?.hourlyCost],
  ]);
  gauge('commitment_used_ratio', 'The share of the commitment that is in use.', ['commitment'], () =>
    (deps.plannerStatus.policy?.status.commitments ?? []).map(({ name, used }) => [
      { commitment: name },
      used,
    ]),
  );
  gauge('hourly_cost_limit', "The ClusterPolicy's limit of hourlyCost.", [], () => [
    [{}, Number(deps.caches.policies.get(policyName)?.spec.limits?.[hourlyCost] ?? NaN) || undefined],
  ]);

  const waits = (): number[] => waitsOf(deps.caches.pods, podSelector, unschedulable, clock.now());
  gauge('waiting_pods', 'Pods that the scheduler refused and that a pool could serve.', [], () => [
    [{}, waits().length],
  ]);
  gauge('oldest_waiting_pod_age_seconds', 'The longest wait of such a pod.', [], () => [
    [{}, waits().reduce((most, ms) => Math.max(most, ms / 1000), 0)],
  ]);
  gauge('unschedulable_pods', 'Pods that no pool can serve.', ['reason'], () =>
    unschedulable.map(({ reason }) => [{ reason }, 1]),
  );
  gauge('planning_failing', '1 while no planning pass can be made.', [], () => [
    [{}, Number(deps.plannerStatus.trouble !== undefined)],
  ]);

  const planningTime = new Histogram({
    name: 'poolwright_planning_duration_seconds',
    help: 'How long the planner took to answer.',
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300],
    registers,
  });
  const costsBy: Grouping[] = [
    'namespace',
    'workload',
    'pool',
    ...(costLabel ? [`label:${costLabel}` as const] : []),
  ];
  return () => {
    const planner = startPlanner();
    return {
      async plan(request, signal) {
        const began = clock.monotonic();
        areCostsCurrent &&= request.deltas.length === 0 && !request.catalog;
        const wantsCosts = !areCostsCurrent && began >= costsDueAt;
        const response = await planner.plan(wantsCosts ? { ...request, costsBy } : request, signal);
        if (response.costs) {
          areCostsCurrent = true;
          costs = response.costs;
          costsDueAt = began + (costs[0]?.nodes ?? 0) * costsRestMsPerNode;
        }
        planningTime.observe((clock.monotonic() - began) / 1000);
        unschedulable = response.step.unschedulable;
        return response;
      },
      close: () => planner.close(),
    };
  };
}

/** In milliseconds. Pods that no pool can serve are left out, as one of them would hide every other wait. */
function waitsOf(
  pods: Caches['pods'],
  selector: PodSelector,
  unschedulable: readonly Unschedulable[],
  now: number,
): number[] {
  const hopeless = new Set(unschedulable.map(({ pod }) => pod));
  return pods.byIndex('phase', 'Pending').flatMap((pod) => {
    const { metadata, spec, status } = pod;
    if (spec?.nodeName || metadata.deletionTimestamp) return [];
    if (!selector(pod)) return [];
    const scheduled = status?.conditions?.find(({ type }) => type === 'PodScheduled');
    if (scheduled?.reason !== 'Unschedulable' || hopeless.has(`${metadata.namespace ?? ''}/${metadata.name}`))
      return [];
    return now - (Date.parse(String(scheduled.lastTransitionTime ?? metadata.creationTimestamp)) || now);
  });
}

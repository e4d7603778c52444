// What the fleet costs and how it fares. It is read from the caches at each scrape, so no series outlives its pool.
import { Gauge, Histogram } from 'prom-client';
import type { NodePool } from '../../crds/index.js';
import type { Unschedulable } from '../planner/index.js';
import type { DeepReadonly, Operator } from '../sdk/index.js';
import { everyPod, type PodSelector } from './planning/batcher.js';
import type { Planner } from './planning/planner.js';
import type { Caches } from './shared/caches.js';
import type { Dependencies } from './shared/index.js';

type Sample = readonly [labels: Record<string, string>, value: number | undefined];
type Status = DeepReadonly<NonNullable<NodePool['status']>>;
type StartPlanner = () => Planner;

/** Returns `startPlanner` with its passes measured. */
export function addMetrics(
  operator: Operator,
  deps: Pick<Dependencies, 'caches' | 'plannerStatus'>,
  startPlanner: StartPlanner,
  podSelector = everyPod,
): StartPlanner {
  const { clock } = operator;
  const registers = [operator.metrics];
  let unschedulable: readonly Unschedulable[] = [];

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
  return () => {
    const planner = startPlanner();
    return {
      async plan(request, signal) {
        const began = clock.monotonic();
        const response = await planner.plan(request, signal);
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
  return pods.list().flatMap((pod) => {
    const { metadata, spec, status } = pod;
    if (spec?.nodeName || metadata.deletionTimestamp || status?.phase !== 'Pending') return [];
    if (!selector(pod)) return [];
    const scheduled = status.conditions?.find(({ type }) => type === 'PodScheduled');
    if (scheduled?.reason !== 'Unschedulable' || hopeless.has(`${metadata.namespace ?? ''}/${metadata.name}`))
      return [];
    return now - (Date.parse(String(scheduled.lastTransitionTime ?? metadata.creationTimestamp)) || now);
  });
}

// The names differ from the operator's, so that an observer beside it adds to none of its sums.
import { Counter, Gauge, type Registry } from 'prom-client';
import type { PlannerStatus } from '../shared/index.js';
import type { News, Outlook, WouldLaunch } from './outlook.js';

type Labels = Record<string, string>;

const launchLabels = ['pool', 'instance_type', 'capacity_type', 'zone', 'reason'];
const labelsOf = ({ pool, instanceType, capacityType, zone, reason }: WouldLaunch): Labels => ({
  pool,
  instance_type: instanceType,
  capacity_type: capacityType,
  zone,
  reason,
});

/** Returns the function that takes each pass's result. */
export function addObserverMetrics(
  registry: Registry,
  plannerStatus: Pick<PlannerStatus, 'trouble'>,
): (outlook: Outlook, news: News) => void {
  const registers = [registry];
  let current: Outlook | undefined;
  const gauge = (
    name: string,
    help: string,
    labelNames: string[],
    read: (outlook: Outlook) => [Labels, number][],
  ): Gauge =>
    new Gauge({
      name: `poolwright_observed_${name}`,
      help,
      labelNames,
      registers,
      collect() {
        this.reset();
        for (const [labels, value] of current ? read(current) : []) this.inc(labels, value);
      },
    });
  gauge('pending_launches', 'Nodes that it would launch now.', launchLabels, ({ launches }) =>
    launches.map((launch) => [labelsOf(launch), 1]),
  );
  gauge(
    'removals',
    'Nodes that it would remove now, or could not.',
    ['pool', 'reason', 'action'],
    ({ removals }) => removals.map(({ pool, reason, action }) => [{ pool, reason, action }, 1]),
  );
  gauge('unschedulable_pods', 'Pods that no pool could serve.', ['reason'], ({ unschedulable }) =>
    unschedulable.map(({ reason }) => [{ reason }, 1]),
  );
  gauge('warnings', "The planner's warnings.", ['reason'], ({ warnings }) =>
    warnings.map(({ reason }) => [{ reason }, 1]),
  );
  gauge('hourly_cost', "The price of the pool's machines, for an hour.", ['pool'], ({ costs }) =>
    costs.map(({ pool, running }) => [{ pool }, running]),
  );
  gauge(
    'launch_hourly_cost',
    'The price of the nodes that it would launch now, for an hour.',
    ['pool'],
    ({ costs }) => costs.map(({ pool, launching }) => [{ pool }, launching]),
  );
  new Gauge({
    name: 'poolwright_observed_planning_failing',
    help: '1 while no planning pass can be made.',
    registers,
    collect() {
      this.set(Number(plannerStatus.trouble !== undefined));
    },
  });

  // Pods that another autoscaler serves can come and go between two scrapes.
  const counter = (name: string, help: string): Counter =>
    new Counter({ name: `poolwright_observed_${name}_total`, help, labelNames: launchLabels, registers });
  const launches = counter('launches', 'Launches that were logged.');
  const pods = counter('launch_pods', 'Pods that it would have launched for, each under its first launch.');
  return (outlook, news) => {
    current = outlook;
    for (const launch of news.launches) {
      launches.inc(labelsOf(launch));
      pods.inc(labelsOf(launch), launch.newPods);
    }
  };
}

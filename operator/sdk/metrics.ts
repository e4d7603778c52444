// The SDK's own metrics. They have controller-runtime's and client-go's names, so that dashboards for those work.
import {
  collectDefaultMetrics,
  Counter,
  exponentialBuckets,
  Gauge,
  Histogram,
  type Registry,
} from 'prom-client';
import type { Queue, QueueObserver } from './queue.js';

const buckets = [0.001, ...exponentialBuckets(0.005, 2, 16)];

/** What one controller or loop reports. */
export interface Meter extends QueueObserver {
  timedOut(): void;
  stalled(): void;
}

export class Metrics {
  /** How many reconciles and loop runs have begun. */
  runs = 0;
  readonly #registry: Registry;
  readonly #queues = new Map<string, Queue>();
  readonly #reconciles: Counter;
  readonly #errors: Counter;
  readonly #stalls: Counter;
  readonly #timeouts: Counter;
  readonly #reconcileTime: Histogram;
  readonly #adds: Counter;
  readonly #retries: Counter;
  readonly #waitTime: Histogram;
  readonly #workTime: Histogram;
  readonly #requests: Counter;

  constructor(registry: Registry) {
    this.#registry = registry;
    const registers = [registry];
    const labelsOf = (name: string): string[] =>
      name.startsWith('workqueue_') ? ['name', 'controller'] : ['controller'];
    const counter = (name: string, help: string, labelNames = labelsOf(name)): Counter =>
      new Counter({ name, help, labelNames, registers });
    const histogram = (name: string, help: string): Histogram =>
      new Histogram({ name, help, labelNames: labelsOf(name), buckets, registers });
    const queues = this.#queues;
    const gauge = (name: string, help: string, read: (load: Queue['load']) => number): Gauge =>
      new Gauge({
        name,
        help,
        labelNames: labelsOf(name),
        registers,
        collect() {
          for (const [controller, { load }] of queues)
            this.labels(...labelsOf(name).map(() => controller)).set(read(load));
        },
      });

    this.#reconciles = counter('controller_runtime_reconcile_total', 'Reconciles.', ['controller', 'result']);
    this.#errors = counter('controller_runtime_reconcile_errors_total', 'Reconciles that failed.');
    this.#stalls = counter('controller_runtime_terminal_reconcile_errors_total', 'Reconciles that stalled.');
    this.#timeouts = counter('controller_runtime_reconcile_timeouts_total', 'Reconciles that timed out.');
    this.#reconcileTime = histogram('controller_runtime_reconcile_time_seconds', 'How long reconciles took.');
    gauge('controller_runtime_active_workers', 'Reconciles that run now.', ({ running }) => running.length);
    gauge(
      'controller_runtime_max_concurrent_reconciles',
      'Reconciles that may run at once.',
      (load) => load.concurrency,
    );
    this.#adds = counter('workqueue_adds_total', 'Keys that became due.');
    this.#retries = counter('workqueue_retries_total', 'Retries after an error.');
    this.#waitTime = histogram('workqueue_queue_duration_seconds', 'How long due keys waited.');
    this.#workTime = histogram('workqueue_work_duration_seconds', 'How long work on a key took.');
    gauge('workqueue_depth', 'Keys that are due and wait.', ({ depth }) => depth);
    gauge('workqueue_unfinished_work_seconds', 'The age of all running work, summed.', ({ running }) =>
      running.reduce((sum, ms) => sum + ms / 1000, 0),
    );
    gauge(
      'workqueue_longest_running_processor_seconds',
      'The age of the oldest running work.',
      ({ running }) => running.reduce((most, ms) => Math.max(most, ms / 1000), 0),
    );
    this.#requests = counter('rest_client_requests_total', 'Requests to the API server.', [
      'code',
      'method',
      'host',
    ]);
  }

  /** Every series starts at zero, so that a rate shows the first error too. */
  meter(controller: string): Meter {
    if (this.#queues.has(controller))
      throw new Error(`There is a controller or a loop named ${controller} already. Choose another name.`);
    const own = { controller };
    const queued = { name: controller, controller };
    for (const result of ['success', 'error', 'requeue_after'])
      this.#reconciles.inc({ controller, result }, 0);
    for (const counter of [this.#errors, this.#stalls, this.#timeouts]) counter.inc(own, 0);
    for (const counter of [this.#adds, this.#retries]) counter.inc(queued, 0);
    return {
      created: (queue) => this.#queues.set(controller, queue),
      added: () => this.#adds.inc(queued),
      began: (waited) => {
        this.runs++;
        this.#waitTime.observe(queued, waited / 1000);
      },
      ended: (result, took) => {
        this.#reconciles.inc({ controller, result });
        this.#reconcileTime.observe(own, took / 1000);
        this.#workTime.observe(queued, took / 1000);
        if (result !== 'error') return;
        this.#errors.inc(own);
        this.#retries.inc(queued);
      },
      timedOut: () => this.#timeouts.inc(own),
      stalled: () => this.#stalls.inc(own),
    };
  }

  /** `code` is absent when no answer came. */
  countRequest(host: string, method: string, code: number | undefined): void {
    this.#requests.inc({ code: code ?? '<error>', method, host });
  }

  addElection(name: string, leading: () => boolean): void {
    new Gauge({
      name: 'leader_election_master_status',
      help: '1 while this process holds the Lease, and else 0.',
      labelNames: ['name'],
      registers: [this.#registry],
      collect() {
        this.set({ name }, Number(leading()));
      },
    });
  }

  /** CPU, memory and event loop delay. Sampling them goes on for as long as the process does. */
  addProcess(): void {
    collectDefaultMetrics({ register: this.#registry });
    // Gauges that are named as counters, which Prometheus' linter refuses. Each has a twin without the suffix.
    for (const what of ['handles', 'requests', 'resources'])
      this.#registry.removeSingleMetric(`nodejs_active_${what}_total`);
  }
}

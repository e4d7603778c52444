import type { Catalog } from '../../../crds/index.js';
import type { DeepReadonly, KubeObject } from '../../../crds/kubernetes.js';
import {
  costReports,
  plan,
  type CostReport,
  type Grouping,
  type Mode,
  type Step,
} from '../../planner/index.js';
import { Cluster } from '../../snapshot/cluster.js';
import type { Measurement } from '../../snapshot/measurement.js';
import { UnselectedPods } from './unselected.js';

/** One object that was added, changed or deleted. */
export interface Delta {
  readonly object: DeepReadonly<KubeObject>;
  readonly gone: boolean;
  /** When it was seen. Absent in a first listing. */
  readonly at?: number;
  /** Set for a pod without a node that `--pod-selector` leaves out. */
  readonly unselected?: true;
}

export interface PlanRequest {
  readonly deltas: readonly Delta[];
  /** Only when it has changed. */
  readonly catalog?: Catalog;
  readonly now: number;
  readonly watchedSince: number;
  readonly mode: Mode;
  readonly measurements?: readonly Measurement[];
  /** The cost reports that are wanted. */
  readonly costsBy?: readonly Grouping[];
}

export interface PlanResponse {
  readonly step: Step;
  readonly costs?: readonly CostReport[];
  /** Objects that could not be read, and why. They are planned as they last were. */
  readonly unread: readonly { readonly object: string; readonly error: string }[];
}

/**
 * `plan()`, with a Cluster that is kept from one request to the next. It takes one request at a time. After a failure
 * its state is unknown: close it, and start another.
 */
export interface Planner {
  plan(request: PlanRequest, signal: AbortSignal): Promise<PlanResponse>;
  close(): Promise<void>;
}

/**
 * A search for savings reads every pod, and a large cluster always has news. So the next waits a second for each 200
 * nodes. Pending pods, rolls, repairs and empty nodes do not wait for that. All pools rest together, or each would
 * ask for a pass in the rest of another, for ever.
 */
const searchRestMs = ({ nodes }: Cluster): number => Math.floor(nodes.size / 200) * 1000;

/** Plans on the calling thread. `threadPlanner` runs one of these in a worker. */
export class LocalPlanner implements Planner {
  readonly #cluster = new Cluster();
  readonly #unselected = new UnselectedPods(this.#cluster);
  #searchedAt = -Infinity;
  #catalog: Catalog | undefined;
  #unread: PlanResponse['unread'][number][] = [];

  plan(request: PlanRequest): Promise<PlanResponse> {
    return Promise.resolve().then(() => this.planSync(request));
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  apply(deltas: readonly Delta[]): void {
    for (const delta of deltas) {
      const { object, gone, at } = delta;
      try {
        const isWithheld = object.kind === 'Pod' && this.#unselected.withholds(delta);
        if (gone || isWithheld) this.#cluster.delete(object, at);
        else this.#cluster.set(object, at);
      } catch (error) {
        this.#unread.push({ object: `${object.kind ?? ''} ${object.metadata.name}`, error: String(error) });
      }
    }
  }

  planSync({
    deltas,
    catalog = this.#catalog,
    now,
    watchedSince,
    mode,
    measurements = [],
    costsBy,
  }: PlanRequest): PlanResponse {
    if (!catalog) throw new Error('The first question needs a catalog.');
    this.#catalog = catalog;
    this.apply(deltas);
    this.#cluster.measurements = measurements;
    this.#unselected.admitSuccessors(now);
    const cluster = this.#cluster;
    // The clock may have gone back.
    this.#searchedAt = Math.min(this.#searchedAt, now);
    const searchAt = this.#searchedAt + searchRestMs(cluster);
    const searchesFrom = new Map([...cluster.pools.keys()].map((pool) => [pool, searchAt]));
    const snapshot = { cluster, catalog, now, watchedSince, searchesFrom };
    const step = plan(snapshot, mode);
    if (step.searched.length > 0) this.#searchedAt = now;
    return {
      step,
      ...(costsBy && { costs: costReports(snapshot, costsBy) }),
      unread: this.#unread.splice(0),
    };
  }
}

export const localPlanner = (): Planner => new LocalPlanner();

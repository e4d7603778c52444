// A cluster in virtual time, with the real planner in it. The planner's own tests run on the same parts, and add faults.
import { parseDuration, type NodePool, type Catalog, type PoolSpec } from '../../../crds/index.js';
import type { DeepReadonly, KubeObject } from '../../../crds/kubernetes.js';
import type { Step } from '../../planner/index.js';
import type { Trace } from '../trace/index.js';
import type { WhatIfs } from '../types.js';
import { Controllers } from './controllers.js';
import { Interruptions } from './interruptions.js';
import { Loop } from './loop.js';
import { Machines } from './machines.js';
import type { Stored } from './objects.js';
import { Player } from './player.js';
import { Scheduler } from './scheduler/index.js';
import { Store } from './store.js';
import { Volumes } from './volumes.js';
import { Workloads } from './workloads/index.js';

/** The operator too waits about this long for further changes before it plans. */
const gatherMs = 1000;

/**
 * The operator searches for savings in every pass, and nearly always finds none. That would be most of a replay's time,
 * so here it searches five times in each `consolidation.after`, and at least once in each turn of its rotation.
 */
const searchEveryMs = ({ consolidation }: PoolSpec): number =>
  Math.min(60_000, Math.floor(parseDuration(consolidation.after) / 5));

/** A trace holds no metrics, so a trial is judged by its pods alone. */
function withoutAnalysis(object: DeepReadonly<KubeObject>): DeepReadonly<KubeObject> {
  const { spec } = object as Partial<NodePool>;
  return spec?.rollout?.analysis
    ? ({ ...object, spec: { ...spec, rollout: { ...spec.rollout, analysis: [] } } } as KubeObject)
    : object;
}

export interface ModelOptions {
  readonly trace: Trace;
  /** The NodeTemplates, the NodePools and the ClusterPolicy. */
  readonly objects: readonly DeepReadonly<KubeObject>[];
  readonly catalog: Catalog;
  readonly whatIfs: WhatIfs;
}

/** It begins with the pools, and with no node. */
export class Model {
  readonly store: Store;
  readonly machines: Machines;
  readonly interruptions: Interruptions;
  readonly workloads: Workloads;
  readonly loop: Loop;
  onStep: (step: Step) => void = () => undefined;
  onInstant: () => void = () => undefined;

  constructor({ trace, objects, catalog, whatIfs }: ModelOptions) {
    const store = (this.store = new Store(trace.start));
    const machines = (this.machines = new Machines(store, catalog, () => whatIfs.bootSeconds));
    const workloads = (this.workloads = new Workloads(store, whatIfs.podStartSeconds * 1000));
    this.interruptions = new Interruptions(store, machines, whatIfs);
    const controllers = new Controllers(store, machines, workloads);
    const volumes = new Volumes(store);
    const player = new Player(store, workloads, volumes, trace);
    this.loop = new Loop({
      ...{ store, catalog, gatherMs },
      actors: [
        player,
        machines,
        this.interruptions,
        controllers,
        workloads,
        volumes,
        new Scheduler(store, volumes, workloads),
      ],
      searchEveryMs: (pool) => searchEveryMs(store.cluster.pools.get(pool)!.spec),
      carryOut: (step) => {
        this.onStep(step);
        controllers.carryOut(step);
      },
      onInstant: () => this.onInstant(),
    });
    for (const object of objects) store.create(withoutAnalysis(object) as Stored);
  }
}

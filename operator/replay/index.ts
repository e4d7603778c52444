// Plays a trace against some pools, in virtual time, and measures what they would have cost. It does no I/O, and gives
// the same answer for the same input.
//
//   trace/   the format, and its reader
//   model/   all that surrounds the planner: the API server, the scheduler, the workload controllers and the cloud
//   meter/   cost, evictions, waits and exposure, from what happens in the model
import { apiVersion, type Catalog } from '../../crds/index.js';
import type { Manifests } from '../../gitops/load/index.js';
import type { Warning } from '../planner/index.js';
import { Meter } from './meter/index.js';
import { Model } from './model/index.js';
import type { Trace } from './trace/index.js';
import type { Replay, ReplaySide, WhatIfs } from './types.js';

export interface ReplayInput {
  readonly trace: Trace;
  readonly proposal: Manifests;
  readonly base?: Manifests;
  readonly catalog: Catalog;
  readonly whatIfs: WhatIfs;
  /** What reading the input found. */
  readonly warnings?: readonly Warning[];
  /** Gets how much is done, from 0 to 1. It is called very often. */
  readonly onProgress?: (share: number) => void;
}

function play(
  { trace, catalog, whatIfs }: ReplayInput,
  manifests: Manifests,
  onProgress: (share: number) => void,
): ReplaySide {
  const lengthMs = Math.round(trace.seconds * 1000);
  const model = new Model({ trace, catalog, whatIfs, manifests });
  const { store, machines, workloads, interruptions } = model;
  const meter = new Meter({ store, catalog, machines, pods: workloads.pods }, lengthMs);
  model.onStep = (step) => meter.noteUnschedulable(step);
  model.onInstant = () => {
    meter.read();
    onProgress((store.now - trace.start) / (lengthMs || 1));
  };
  model.loop.runTo(trace.start + lengthMs);
  const { series, workloads: disturbed, unschedulable, ...totals } = meter.result();
  return { ...totals, interruptions: interruptions.count, series, workloads: disturbed, unschedulable };
}

export function replay(input: ReplayInput): Replay {
  const { trace, proposal, base, whatIfs, warnings = [], onProgress } = input;
  const sides = base ? 2 : 1;
  const before = base && play(input, base, (share) => onProgress?.(share / sides));
  const after = play(input, proposal, (share) => onProgress?.((sides - 1 + share) / sides));
  return {
    apiVersion,
    kind: 'Replay',
    trace: {
      start: new Date(trace.start).toISOString(),
      seconds: trace.seconds,
      events: trace.events.length,
    },
    whatIfs,
    before,
    after,
    warnings,
  };
}

// Plays a trace against some pools, in virtual time, and measures what they would have cost. It does no I/O, and gives
// the same answer for the same input.
//
//   trace/   the format, and its reader
//   model/   all that surrounds the planner: the API server, the scheduler, the workload controllers and the cloud
//   meter/   cost, evictions, waits and exposure, from what happens in the model
import { apiVersion, parseDuration } from '../../crds/index.js';
import type { DeepReadonly, KubeObject } from '../../crds/kubernetes.js';
import { Prices, type Warning } from '../planner/index.js';
import { Cluster } from '../snapshot/cluster.js';
import { Meter } from './meter/index.js';
import { Model, type ModelOptions } from './model/index.js';
import type { Replay, ReplaySide } from './types.js';

/** Plain data, so that it can be sent to another thread. */
export interface SideInput extends ModelOptions {
  /** The ClusterPolicy that sets the bill. The planner knows of it only if it is among `objects`. */
  readonly billedUnder?: DeepReadonly<KubeObject>;
}

/** The whole trace under one set of pools. `onProgress` gets how much is done, from 0 to 1, very often. */
export function replaySide(input: SideInput, onProgress?: (share: number) => void): ReplaySide {
  const { trace, catalog, objects, billedUnder } = input;
  const lengthMs = Math.round(trace.seconds * 1000);
  const model = new Model(input);
  const { store, machines, workloads, interruptions } = model;
  const prices = new Prices({
    cluster: Cluster.of([...objects, ...(billedUnder ? [billedUnder] : [])]),
    catalog,
  });
  const meter = new Meter({ store, catalog, prices, machines, pods: workloads.pods }, lengthMs);
  model.onStep = (step) => meter.noteUnschedulable(step);
  model.onInstant = () => {
    meter.read();
    onProgress?.((store.now - trace.start) / (lengthMs || 1));
  };
  model.loop.runTo(trace.start + lengthMs);
  const { series, workloads: disturbed, unschedulable, lost, ...totals } = meter.result();
  return { ...totals, interruptions: interruptions.count, series, workloads: disturbed, unschedulable, lost };
}

/** A pool that would give up every machine before it has booted buys them over and over, and runs no pod. */
export function bootWarnings({ objects, whatIfs: { bootSeconds } }: SideInput): Warning[] {
  return [...Cluster.of(objects).pools.values()].flatMap(({ name, spec: { startup } }) => {
    if (parseDuration(startup.timeout) > bootSeconds * 1000) return [];
    const message = `Its startup.timeout is ${startup.timeout}, and machines take ${bootSeconds}s to boot, so none of its nodes opens. Raise the timeout, or give a shorter --boot.`;
    return { object: `NodePool ${name}`, reason: 'BootOverTimeout', message };
  });
}

export function replayOf(
  { trace, whatIfs }: Pick<SideInput, 'trace' | 'whatIfs'>,
  { before, after }: Pick<Replay, 'before' | 'after'>,
  warnings: readonly Warning[],
): Replay {
  const about = {
    start: new Date(trace.start).toISOString(),
    seconds: trace.seconds,
    events: trace.events.length,
  };
  return { apiVersion, kind: 'Replay', trace: about, whatIfs, before, after, warnings };
}

// A replay in this process, from the lines of a trace.
import { NodePool } from '../../crds/index.js';
import { localCatalog } from '../../operator/cloud/local/catalog.js';
import { replaySide } from '../../operator/replay/index.js';
import { Model } from '../../operator/replay/model/index.js';
import { parseTrace } from '../../operator/replay/trace/index.js';
import { pool, template } from './objects/index.js';
import { header, traceText } from './workloads/traces.js';

/** `pools` replaces the one default pool. Other options are what-ifs. */
function inputOf(text, { pools = [pool()], catalog = localCatalog, ...whatIfs } = {}) {
  // Tests are not type-checked, and a pool that is not valid would only launch nothing.
  for (const { kind, spec } of pools) if (kind === 'NodePool') NodePool.spec.parse(spec);
  return {
    trace: parseTrace('trace.jsonl', text),
    objects: pools.some(({ kind }) => kind === 'NodeTemplate') ? pools : [template(), ...pools],
    catalog,
    whatIfs: { bootSeconds: 60, podStartSeconds: 0, interruptionRate: 0, seed: 1, ...whatIfs },
  };
}

export const replayText = (text, options) => replaySide(inputOf(text, options));

export const replayLines = (lines, options) => replayText(traceText(lines), options);

export const replayed = (seconds, events, options) => replayLines([header(seconds), ...events], options);

/** The model itself, for a test that looks inside. `at(seconds)` runs it up to that time. */
export function modelOf(events, options) {
  const input = inputOf(traceText([header(366 * 86_400), ...events]), options);
  const model = new Model(input);
  const pods = (app) =>
    [...model.store.cluster.pods.all()].filter(
      (pod) => pod.role === 'workload' && (!app || pod.labels.app === app),
    );
  return Object.assign(model, {
    at: (seconds) => (model.loop.runTo(input.trace.start + seconds * 1000), model),
    pods,
    ready: (app) => pods(app).filter((pod) => pod.readySince !== undefined && !pod.terminating),
    zoneOf: (pod) => model.store.cluster.nodes.get(pod.node).labels['topology.kubernetes.io/zone'],
  });
}

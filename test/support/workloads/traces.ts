// Generated traces, as lists of lines, and the parts from which a test writes its own.
import { labels } from '../../../crds/index.js';
import { daemonSet, pdb, podTemplate } from '../objects/index.js';
import { random } from './random.js';

export const hour = 3600;

export const header = (seconds, start = '2026-12-01T00:00:00Z') => ({
  ...{ apiVersion: 'poolwright.dev/v1', kind: 'Trace', version: 1 },
  ...{ start, seconds },
});

export const traceText = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join('');

/** `spec` is added to the workload's. Other options are those of `podTemplate`. */
export const workload = (kind, name, { spec, namespace = 'default', ...options } = {}) => ({
  apiVersion: kind === 'Job' ? 'batch/v1' : 'apps/v1',
  kind,
  metadata: { name, namespace },
  spec: {
    ...(kind !== 'Job' && { selector: { matchLabels: { app: name } } }),
    template: podTemplate(name, { ...(kind === 'Job' && { restartPolicy: 'Never' }), ...options }),
    ...spec,
  },
});

/** Its pods take the options. A new `image` is a release. */
export function service(name, replicas, { image = 'app:1', spec, ...options } = {}) {
  const made = workload('Deployment', name, { ...options, spec: { replicas, ...spec } });
  made.spec.template.spec.containers[0].image = image;
  return made;
}

const inOrder = (seconds, events) => [
  header(seconds),
  { at: 0, apply: daemonSet('agent', { cpu: '200m', memory: '256Mi' }) },
  ...events.filter(({ at }) => at < seconds).sort((a, b) => a.at - b.at),
];

const names = 'web api cart search auth feed media billing mail orders stock maps'.split(' ');

/**
 * Services on a daily curve, each of which looks at its load every `everyMinutes`. A third spread over zones, a quarter
 * have a budget, and half get a release each day.
 */
export function servicesTrace({ services = 120, hours = 24, everyMinutes = 45, seed = 1 } = {}) {
  const { next, int, pick } = random(seed);
  const events = Array.from({ length: services }, (_, index) => {
    const name =
      names[index % names.length] + (index < names.length ? '' : `-${Math.floor(index / names.length)}`);
    const cpu = pick([100, 250, 500, 1000, 2000]);
    const size = { cpu: `${cpu}m`, memory: `${Math.ceil(cpu * pick([0.5, 1, 2, 4, 8]))}Mi` };
    const options = { ...size, spreadOver: index % 3 === 0 && labels.zone };
    const [peak, peakHour] = [2 + next() ** 2 * 26, int(12, 17)];
    const replicasAt = (at) =>
      Math.ceil(
        peak * (0.7 + 0.3 * Math.cos((2 * Math.PI * (at / hour - peakHour)) / 24)) * (0.9 + 0.2 * next()),
      );
    let replicas = replicasAt(0);
    const own = [{ at: 0, apply: service(name, replicas, options) }];
    if (index % 4 === 0) own.push({ at: 0, apply: pdb(name) });
    for (let at = int(1, everyMinutes * 60); at < hours * hour; at += everyMinutes * 60) {
      const [before, isRelease] = [replicas, next() < everyMinutes / (48 * 60)];
      replicas = replicasAt(at);
      if (isRelease) own.push({ at, apply: service(name, replicas, { ...options, image: `app:${at}` }) });
      else if (replicas !== before) own.push({ at, scale: `Deployment/default/${name}`, replicas });
    }
    return own;
  });
  return inOrder(hours * hour, events.flat());
}

/** Jobs of one pod that come at random, and run from a minute to some hours. */
export function jobsTrace({ jobs = 1500, hours = 168, seed = 1 } = {}) {
  const { next, int, pick } = random(seed);
  const events = Array.from({ length: jobs }, (_, index) => {
    const cpu = pick([2, 4, 7, 14, 30]);
    const job = workload('Job', `task-${index}`, { cpu: `${cpu}`, memory: `${cpu * pick([1, 3, 7])}Gi` });
    return { at: int(0, hours * hour - 1), apply: job, runsFor: Math.round(60 * 300 ** next()) };
  });
  return inOrder(hours * hour, events);
}

// What a commitment, a cap on offerings and a schedule do to a day.
import { labels, offeringKey } from '../../crds/index.js';
import { replaySide } from '../../operator/replay/index.js';
import { Model } from '../../operator/replay/model/index.js';
import { parseTrace } from '../../operator/replay/trace/index.js';
import { readFileSync } from 'node:fs';
import { only, policy, pool, spotToo, template } from '../support/objects/index.js';
import { hour, servicesTrace, traceText } from '../support/workloads/traces.js';
import { printTable, verdict } from './measure.js';

const whatIfs = { bootSeconds: 60, podStartSeconds: 0, interruptionRate: 0, seed: 1 };
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const eitherWay = (spec = {}) => pool('general', { requirements: [spotToo], ...spec });

function commitment(replay, onDemand) {
  const reach = (0.6 * onDemand.cost * hour) / onDemand.seconds;
  const committed = policy({ commitments: [{ name: 'compute', hourly: 0.72 * reach, discount: '28%' }] });
  const [unaware, aware] = [[], [committed]].map((known) => replay([eitherWay(), ...known], committed));
  // Demand allows it where the same pods, on demand alone, cost more than the commitment covers.
  const allowed = aware.series.filter((_, index) => onDemand.series[index].hourlyCost >= reach);
  const used = allowed.reduce((sum, it) => sum + it.commitmentUsed, 0) / allowed.length;
  return [
    {
      what: 'commitment used while demand allows',
      without: percent(unaware.commitmentUsed),
      with: percent(used),
      target: `97% ${verdict(used >= 0.97)}`,
    },
    {
      what: 'bill',
      without: unaware.bill.toFixed(2),
      with: aware.bill.toFixed(2),
      target: `lower ${verdict(aware.bill < unaware.bill)}`,
    },
  ];
}

/** With every type allowed, a fleet is spread thinly in any case. */
const fewTypes = only(labels.instanceType, 'm6i.2xlarge', 'm6a.2xlarge', 'm7i.2xlarge');

/** At each instant, how many nodes in service the fullest spot offering has beyond a quarter of them, rounded up. */
function spread(input, capacity) {
  const model = new Model({
    ...input,
    objects: [template(), eitherWay({ capacity, requirements: [spotToo, fewTypes] })],
  });
  const { store } = model;
  const seen = { worst: 0, overMs: 0, cost: 0 };
  let last = { at: store.now, excess: 0, price: 0 };
  model.onInstant = () => {
    // A claim still names the old node after its move was called off.
    const { nodeClaims, memory } = store.cluster;
    const replaced = new Set(
      [...nodeClaims.values()].flatMap(({ spec, createdAt }) =>
        (spec.replaces ?? []).filter((node) => !(memory.backoff[`drain/${node}`]?.at > createdAt)),
      ),
    );
    const { running } = model.machines;
    const staying = running.filter(
      ({ node }) => !replaced.has(node) && !store.cluster.nodes.get(node)?.draining,
    );
    const counts = {};
    for (const { offering } of staying)
      if (offering.capacityType === 'spot')
        counts[offeringKey(offering)] = (counts[offeringKey(offering)] ?? 0) + 1;
    const excess = Math.max(0, ...Object.values(counts)) - Math.ceil(staying.length / 4);
    if (store.now > last.at) seen.worst = Math.max(seen.worst, last.excess);
    if (last.excess > 0) seen.overMs += store.now - last.at;
    seen.cost += (last.price * (store.now - last.at)) / 3_600_000;
    last = { at: store.now, excess, price: running.reduce((sum, { offering }) => sum + offering.price, 0) };
  };
  model.loop.runTo(input.trace.start + 1000 * input.trace.seconds);
  return seen;
}

function cap(input) {
  const [free, capped] = [undefined, { maxPerOffering: '25%' }].map((capacity) => spread(input, capacity));
  return [
    {
      what: 'most nodes beyond 25% on one offering',
      without: free.worst,
      with: capped.worst,
      target: `0 ${verdict(capped.worst === 0)}`,
    },
    {
      what: 'seconds beyond it',
      without: Math.round(free.overMs / 1000),
      with: Math.round(capped.overMs / 1000),
      target: '',
    },
    { what: 'cost under the cap', without: free.cost.toFixed(2), with: capped.cost.toFixed(2), target: '' },
  ];
}

/** Pod-seconds of waiting between two times, and the cost of the whole trace. */
function waiting(input, spec, from, to) {
  const model = new Model({ ...input, objects: [template(), pool('general', spec)] });
  const { store } = model;
  const seen = { seconds: 0, cost: 0 };
  let last = { at: store.now, pending: 0, price: 0 };
  model.onInstant = () => {
    seen.seconds += (last.pending * Math.max(0, Math.min(to, store.now) - Math.max(from, last.at))) / 1000;
    seen.cost += (last.price * (store.now - last.at)) / 3_600_000;
    const pending = [...store.cluster.pods.unbound()].filter(({ role }) => role === 'workload').length;
    last = {
      at: store.now,
      pending,
      price: model.machines.running.reduce((sum, { offering }) => sum + offering.price, 0),
    };
  };
  model.loop.runTo(input.trace.start + 1000 * input.trace.seconds);
  return seen;
}

/** The peak is the three hours, after the first, in which demand rises most. */
function schedule(input, { series }) {
  const boundAt = (hours) => series.findLast(({ at }) => at <= hours * hour).hourlyLowerBound;
  const starts = Array.from({ length: 20 }, (_, index) => index + 1);
  const first = starts.reduce((a, b) => (boundAt(b + 3) - boundAt(b) > boundAt(a + 3) - boundAt(a) ? b : a));
  const from = input.trace.start + 1000 * first * hour;
  const start = new Date(from);
  const headroom = [{ count: 32, requests: { cpu: 4, memory: '16Gi' } }];
  const schedules = [
    {
      name: 'peak',
      schedule: `${start.getUTCMinutes()} ${start.getUTCHours()} * * *`,
      duration: '3h',
      headroom,
    },
  ];
  const [plain, scheduled] = [{}, { schedules }].map((spec) =>
    waiting(input, spec, from, from + 3000 * hour),
  );
  return [
    {
      what: `pod-seconds pending from hour ${first} to ${first + 3}`,
      without: Math.round(plain.seconds),
      with: Math.round(scheduled.seconds),
      target: `a tenth ${verdict(scheduled.seconds < plain.seconds / 10)}`,
    },
    {
      what: 'cost with the schedule',
      without: plain.cost.toFixed(2),
      with: scheduled.cost.toFixed(2),
      target: '',
    },
  ];
}

export function money({ catalog, trace: [file] = [], scale }) {
  const text = file
    ? readFileSync(file, 'utf8')
    : traceText(servicesTrace({ services: 120 * scale, hours: 24 }));
  const input = { trace: parseTrace(file ?? 'generated', text), catalog, whatIfs };
  const replay = (objects, billedUnder?) =>
    replaySide({ ...input, objects: [template(), ...objects], billedUnder });
  const onDemand = { ...replay([pool()]), seconds: input.trace.seconds };
  printTable('A day with and without each setting', [
    ...commitment(replay, onDemand),
    ...cap(input),
    ...schedule(input, onDemand),
  ]);
}

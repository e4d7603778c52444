import { writeFileSync } from 'node:fs';
import { daemonSets, servicesAndBatch } from '../support/workloads/mixes.js';
import { afterPlan, now, only, pool, spotToo, template } from '../support/objects/index.js';
import { exposedShareOf } from '../support/workloads/exposure.js';
import { random } from '../support/workloads/random.js';
import { firstFitDecreasing, lowerBound, usableTypes } from './baselines.js';
import { costChart } from './chart.js';
import { mean, printTable, verdict } from './measure.js';
import { Cluster, forecast } from './product.js';

const category = 'poolwright.dev/instance-category';
const isAmd = (type) => type.labels['kubernetes.io/arch'] === 'amd64' && isSound(type);
const isPlain = (type) => isAmd(type) && ['c', 'm', 'r'].includes(type.labels[category]);
const isSound = ({ labels }) =>
  labels[category] !== 't' &&
  labels['poolwright.dev/instance-hypervisor'] !== 'xen' &&
  !(labels['poolwright.dev/instance-memory'] < 2048);
const plainTypes = only(category, 'c', 'm', 'r');

const pools = {
  'any type': {
    requirements: [],
    allows: (type, { capacityType }) => isAmd(type) && capacityType === 'on-demand',
  },
  'c, m, r': {
    requirements: [plainTypes],
    allows: (type, { capacityType }) => isPlain(type) && capacityType === 'on-demand',
  },
  'c, m, r with spot': { requirements: [plainTypes, spotToo], allows: isPlain },
};
const seeds = [1, 2, 3, 4, 5];

function planned(catalog, objects) {
  const plan = forecast({ cluster: Cluster.of(objects), catalog, now });
  if (plan.unschedulable.length > 0) throw new Error(plan.unschedulable[0].message);
  return plan;
}

const summary = (ratios) => `${mean(ratios).toFixed(3)} (${Math.max(...ratios).toFixed(3)})`;

export async function packing({ catalog, chart }) {
  const rows = [];
  for (const [name, { requirements, allows }] of Object.entries(pools)) {
    const types = usableTypes(catalog, daemonSets, allows);
    for (const count of [30, 500, 2000, 5000]) {
      const [ours, firstFit, exposed] = [[], [], []];
      for (const seed of seeds) {
        const pods = servicesAndBatch(count, seed, 0.05 * seed);
        const bound = await lowerBound(types, pods, [1, 2, 3, 4, 5, 6]);
        const { cost, launch } = planned(catalog, [
          template(),
          pool('general', { requirements }),
          ...daemonSets,
          ...pods,
        ]);
        ours.push(cost.after / bound);
        exposed.push(exposedShareOf(launch));
        firstFit.push(firstFitDecreasing(types, pods) / bound);
      }
      const target = count < 500 ? 1.2 : 1.03;
      rows.push({
        pool: name,
        pods: count,
        poolwright: summary(ours),
        'first fit': summary(firstFit),
        exposed: `${Math.round(100 * mean(exposed))}%`,
        target: `${target} ${verdict(Math.max(...ours) <= target)}${count < 500 ? '' : `, 2% ${verdict(Math.max(...exposed) <= 0.02)}`}`,
      });
    }
  }
  printTable(`Cost over the lower bound: mean (worst) of ${seeds.length} workloads`, rows);
  if (chart) writeFileSync(chart, costChart(rows));
}

export function consolidation({ catalog }) {
  const rows = [];
  for (const [name, { requirements }] of Object.entries(pools)) {
    for (const count of [200, 1000]) {
      const [before, after] = [[], []];
      for (const seed of seeds.slice(0, 3)) {
        const { next } = random(seed);
        const fixed = [template(), pool('general', { requirements }), ...daemonSets];
        const pods = servicesAndBatch(count, seed);
        const lost = new Set(pods.filter(() => next() < 0.5).map(({ metadata }) => metadata.name));
        const survives = ({ metadata }) => !lost.has(metadata.name);
        const afresh = planned(catalog, [...fixed, ...pods.filter(survives)]).cost.after;
        let objects = afterPlan([...fixed, ...pods], planned(catalog, [...fixed, ...pods])).filter(survives);
        let plan = planned(catalog, objects);
        before.push(plan.cost.before / afresh);
        while (plan.remove.length > 0) plan = planned(catalog, (objects = afterPlan(objects, plan)));
        after.push(plan.cost.after / afresh);
      }
      rows.push({
        pool: name,
        'pods at first': count,
        before: summary(before),
        after: summary(after),
        target: `1.1 ${verdict(Math.max(...after) <= 1.1)}`,
      });
    }
  }
  printTable(
    'Cost of a cluster that lost half of its pods, over planning it afresh: mean (worst) of 3',
    rows,
  );
}

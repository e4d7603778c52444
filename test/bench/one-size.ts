// Plans one workload in a process of its own, so that no earlier run's caches count for or against it.
// Takes a mix's name and a number of pods, and the catalog on standard input.
import { readFileSync } from 'node:fs';
import { decide } from '../../dist/operator/planner/plan.js';
import * as mixes from '../support/workloads/mixes.js';
import { now, pool, template } from '../support/objects/index.js';
import { fastest, heldBy } from './measure.js';
import { Cluster } from './product.js';

const catalog = JSON.parse(readFileSync(0, 'utf8'));
const work = (pods) =>
  decide(
    { cluster: Cluster.of([template(), pool(), ...mixes.daemonSets, ...pods]), catalog, now },
    'preview',
  );
const pods = mixes[process.argv[2]](Number(process.argv[3]), 1);
// The launch options are built once for a catalog, however many pods there are.
work([]);
const { bytes } = heldBy(() => work(pods));
console.log(JSON.stringify({ bytes, time: fastest(2, () => void work(pods)).time }));

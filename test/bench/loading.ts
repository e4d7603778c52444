import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import jsYaml from 'js-yaml';
import { parseObjects } from '../../dist/gitops/load/index.js';
import { SnapshotWriter } from '../../dist/operator/snapshot/file.js';
import { servicesAndBatch } from '../support/workloads/mixes.js';
import { bound, nodeOf, now, only, pendingPod, pool, template } from '../support/objects/index.js';
import { mebibytes, printTable, seconds, usageOf, verdict } from './measure.js';
import { Cluster, forecast } from './product.js';

/** A running pod with the labels, tolerations and status that a real one has. */
function realPod(index, node) {
  const app = `app-${index % 30}-${Math.floor(index / 1500)}`;
  const tolerations = ['not-ready', 'unreachable'].map((key) => ({
    key: `node.kubernetes.io/${key}`,
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds: 300,
  }));
  const labels = {
    'app.kubernetes.io/name': app,
    'app.kubernetes.io/version': '1.2.3',
    'pod-template-hash': '7d9c6b5f48',
  };
  const object = bound(
    pendingPod(`${app}-${index}`, {
      cpu: '495m',
      memory: '512Mi',
      labels,
      tolerations,
      priority: 0,
      terminationGracePeriodSeconds: 30,
    }),
    node,
  );
  const { resources } = object.spec.containers[0];
  object.status.conditions.push({ ...object.status.conditions[0], type: 'PodScheduled' });
  object.status.containerStatuses = [
    { name: 'app', resources, allocatedResources: resources.requests, state: { running: {} } },
  ];
  return object;
}

function largeSnapshot(catalog) {
  const pools = [template(), pool('general', { requirements: [only('poolwright.dev/instance-cpu', '16')] })];
  const [launch] = forecast({
    cluster: Cluster.of([...pools, pendingPod('sample', { cpu: '15000m', memory: '24000Mi' })]),
    catalog,
    now,
  }).launch;
  const writer = new SnapshotWriter();
  for (const object of [...pools, ...servicesAndBatch(100, 3)]) writer.add(object);
  for (let n = 0; n < 5000; n++) {
    const name = `node-${n}`;
    writer.add(nodeOf({ ...launch, name, labels: { ...launch.labels, 'kubernetes.io/hostname': name } }));
    for (let p = 0; p < 30; p++) writer.add(realPod(30 * n + p, name));
  }
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  const [poolsFile, file] = [join(dir, 'pools.json'), join(dir, 'snapshot.json')];
  try {
    // An edit, so that the plan is made both with it and without it.
    writeFileSync(poolsFile, JSON.stringify([pools[0], pool('general', { ...pools[1].spec, weight: 1 })]));
    writeFileSync(file, [...writer.text({ time: now, complete: true, catalog })].join(''));
    const { peak, cpu } = usageOf(['plan', poolsFile, '--snapshot', file]);
    return {
      'file, MiB': mebibytes(statSync(file).size),
      'CPU, s': seconds(cpu),
      'peak memory, MiB': mebibytes(peak),
      target: `2 GiB ${verdict(peak < 2 ** 31)}`,
    };
  } finally {
    rmSync(dir, { recursive: true });
  }
}

function cpuTime(work) {
  globalThis.gc();
  const start = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000;
}

function yamlDump() {
  const item = jsYaml.dump([realPod(0, 'node-0')], { noRefs: true });
  const items = Array.from({ length: Math.ceil(20e6 / item.length) }, (_, n) =>
    item.replace('name: app-0-0-0', `name: app-${n}`),
  );
  const bytes = Buffer.from(`apiVersion: v1\nkind: List\nitems:\n${items.join('')}`);
  let [ours, theirs] = [Infinity, Infinity];
  for (let run = 0; run < 3; run++) {
    theirs = Math.min(
      theirs,
      cpuTime(() => jsYaml.load(bytes.toString())),
    );
    ours = Math.min(
      ours,
      cpuTime(() => parseObjects({ path: 'dump.yaml', bytes })),
    );
  }
  return {
    'CPU, ms': Math.round(ours),
    'js-yaml alone, ms': Math.round(theirs),
    ratio: (ours / theirs).toFixed(2),
    target: `1.5 ${verdict(ours <= 1.5 * theirs)}`,
  };
}

export function loading({ catalog }) {
  printTable('Loading a YAML dump of 20 MB', [yamlDump()]);
  printTable('Planning a snapshot of 5,000 nodes and 150,000 pods', [largeSnapshot(catalog)]);
}

import { z } from 'zod';
import { formatDuration, type Catalog } from '../../../crds/index.js';
import { readObjects, type Manifests } from '../../../gitops/load/index.js';
import { quote } from '../../../gitops/load/problem.js';
import { localCatalog } from '../../cloud/local/catalog.js';
import type { Cluster, Snapshot } from '../../snapshot/cluster.js';
import { readPool } from '../../snapshot/pool.js';
import type { ClusterOptions } from './live-cluster.js';
import { sourceName } from './paths.js';
import { Reading } from './reading.js';

export interface SnapshotOptions extends ClusterOptions {
  readonly snapshot?: readonly string[];
  readonly catalog?: string;
  readonly now?: string;
  readonly output: 'text' | 'json';
}

const day = 24 * 3_600_000;

export function readNow(text: string | undefined): number {
  if (text === undefined) return Date.now();
  if (z.iso.datetime({ offset: true }).safeParse(text).success) return Date.parse(text);
  throw new Error(`--now is ${quote(text)}; give a time with its zone, such as 2026-12-01T12:00:00Z`);
}

/** The files of `--snapshot`, else the live cluster, else nothing. */
export async function readSource(
  options: Omit<SnapshotOptions, 'output'>,
  reading = new Reading(),
): Promise<Reading | undefined> {
  if (!options.snapshot) return (await import('./live-cluster.js')).readConfiguredCluster(options, reading);
  for (const path of options.snapshot) reading.add(sourceName(path), await readObjects(path));
  if (!reading.origin) return reading;
  if (options.now === undefined) reading.replayAt = reading.origin.time;
  const age = readNow(options.now) - reading.origin.time;
  if (age > day) {
    const message = `It is over ${formatDuration(age - (age % day))} old, so the cluster may have changed. Take a new one.`;
    reading.warnings.push({ object: `Snapshot ${reading.origin.file}`, reason: 'OldSnapshot', message });
  }
  return reading;
}

/** Adds a warning to the reading if the prices have to be invented ones. */
export function snapshotOf(reading: Reading, now: number, given?: Catalog): Snapshot {
  const catalog = given ?? reading.catalog();
  if (!catalog) {
    const message =
      "None was found, so instance types and prices are the local cloud's invented ones. Give --catalog.";
    reading.warnings.push({ object: 'Catalog', reason: 'DefaultCatalog', message });
  }
  return { cluster: reading.cluster, catalog: catalog ?? localCatalog, now: reading.replayAt ?? now };
}

/** Puts manifests into a cluster. A pool keeps what Git does not own, such as a pause. */
export function applyManifests(cluster: Cluster, { templates, pools }: Manifests): void {
  for (const { object } of templates) cluster.set(object);
  for (const { object } of pools) {
    const pool = readPool(object);
    cluster.pools.set(pool.name, {
      ...(cluster.pools.get(pool.name) ?? pool),
      spec: pool.spec,
      invalid: undefined,
    });
  }
}

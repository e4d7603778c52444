import { z } from 'zod';
import { formatDuration, minorVersionOf } from '../../../crds/index.js';
import { readObjects } from '../../../gitops/load/index.js';
import { quote, refuse } from '../../../gitops/load/problem.js';
import { LoadedSnapshot, snapshotOf } from '../../input/index.js';
import type { Evidence } from '../../rollout/index.js';
import type { PlanWarning } from '../../planner/types.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { readCatalog } from './catalog.js';
import type { ClusterOptions } from './live-cluster.js';
import { checkStandardInput, sourceName } from './paths.js';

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
  loaded = new LoadedSnapshot(),
): Promise<LoadedSnapshot | undefined> {
  if (!options.snapshot) return (await import('./live-cluster.js')).readConfiguredCluster(options, loaded);
  for (const path of options.snapshot) loaded.add(sourceName(path), await readObjects(path));
  if (!loaded.origin) return loaded;
  if (options.now === undefined) loaded.replayAt = loaded.origin.time;
  const age = readNow(options.now) - loaded.origin.time;
  if (age > day) {
    const message = `It is over ${formatDuration(age - (age % day))} old, so the cluster may have changed. Take a new one.`;
    loaded.warnings.push({ object: `Snapshot ${loaded.origin.file}`, reason: 'OldSnapshot', message });
  }
  return loaded;
}

/** For a command that cannot do without a cluster. */
export async function readPricedSnapshot(
  options: Omit<SnapshotOptions, 'output'>,
): Promise<{ snapshot: Snapshot; warnings: PlanWarning[] }> {
  checkStandardInput(options.catalog, ...(options.snapshot ?? []));
  const now = readNow(options.now);
  const catalog = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const loaded = await readSource(options);
  if (!loaded)
    throw new Error('No cluster is configured. Give --snapshot or --kubeconfig, or set KUBECONFIG.');
  return { snapshot: snapshotOf(loaded, now, catalog), warnings: loaded.warnings };
}

export async function readEvidence(path: string): Promise<Evidence> {
  const loaded = new LoadedSnapshot();
  loaded.add(sourceName(path), await readObjects(path));
  const { cluster, origin } = loaded;
  if (!origin && cluster.revisions.size === 0)
    refuse(
      { file: sourceName(path) },
      'holds no revision, so it cannot show what was proved',
      'give a file that poolwright snapshot wrote',
    );
  return {
    name: origin?.cluster ?? sourceName(path),
    cluster,
    kubernetesVersion: minorVersionOf(loaded.kubernetesVersion),
  };
}

import { InputError, limits, readObjects, type Problem } from '../../../gitops/load/index.js';
import { refuse } from '../../../gitops/load/problem.js';
import { isFields, type Fields } from '../../../gitops/load/values.js';
import type { KubeObject } from '../../../crds/kubernetes.js';
import { count } from '../../report/words.js';
import { Cluster } from '../../snapshot/cluster.js';
import { namespacedName } from '../../snapshot/metadata.js';
import {
  expand,
  replicasOf,
  runningReplicas,
  workloadKinds,
  type Workload,
} from '../../snapshot/workloads.js';
import { checkFieldTypes } from './field-types.js';
import { diagnose, Malformed, withoutNulls } from './malformed.js';
import { checkMetadata, titleOf, type Reading } from './reading.js';
import { sourceName } from './paths.js';

/** The objects of one path of `--add`. */
export interface Release {
  readonly file: string;
  readonly objects: readonly Fields[];
}

/** What a release may bring along that bears on where its pods go. */
const companions = new Set<unknown>([
  'Namespace',
  'LimitRange',
  'RuntimeClass',
  'StorageClass',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'DaemonSet',
]);

/** Other tools have kinds named Job and StatefulSet too. */
function isWorkload({ kind, apiVersion }: Fields): boolean {
  const group =
    typeof apiVersion === 'string' ? apiVersion.replace(/\/?[^/]*$/, '') : workloadKinds.get(kind);
  return workloadKinds.has(kind) && workloadKinds.get(kind) === group;
}

export async function readReleases(paths: readonly string[]): Promise<Release[]> {
  const releases: Release[] = [];
  for (const path of paths)
    releases.push({ file: sourceName(path), objects: withoutNulls(await readObjects(path)) });
  const [first] = releases;
  if (
    first &&
    !releases.some(({ objects }) => objects.some((each) => isWorkload(each) || each.kind === 'DaemonSet'))
  )
    refuse(
      { file: first.file },
      `holds no ${[...workloadKinds.keys()].join(', ')} or DaemonSet`,
      'check the path',
    );
  return releases;
}

/** Puts the releases' pods into the reading, pending. Of two workloads with one name, the later counts. */
export function addReleases(reading: Reading, releases: readonly Release[]): void {
  const { cluster } = reading;
  for (const { file, objects } of releases)
    reading.add(
      file,
      objects.filter((object) => companions.has(object.kind) && !isBoundAlready(object, cluster)),
    );

  const problems: Problem[] = [];
  const workloads = new Map<string, Workload>();
  let total = 0;
  // One pod shows any fault of the template, and the workload's own fields then name it.
  const check = (object: Fields): void => {
    checkMetadata(object.metadata);
    const workload = object as unknown as Workload;
    if (total + replicasOf(workload) > limits.addedPods)
      throw new Malformed(`with it --add gives more than the limit of ${limits.addedPods} pods`, 'add fewer');
    for (const made of expand(workload, 1, cluster)) {
      checkMetadata(made.metadata);
      new Cluster().set(made);
      checkFieldTypes(made as unknown as Fields);
    }
  };
  for (const { file, objects } of releases) {
    objects.forEach((object, index) => {
      if (!isWorkload(object)) return;
      if (isFields(object.metadata) && typeof object.metadata.generateName === 'string')
        object.metadata.name ??= `${object.metadata.generateName}new${workloads.size}`;
      try {
        check(object);
      } catch {
        const { cause, fix } = diagnose(object, check, 'write it as kubectl apply takes it');
        problems.push({ file, cause: `${titleOf(object, index)}: ${cause}`, fix });
        return;
      }
      const workload = object as unknown as Workload;
      total += replicasOf(workload);
      workloads.set(`${workload.kind}/${namespacedName(workload.metadata)}`, workload);
    });
  }
  if (problems.length > 0) throw new InputError(problems);

  const running = runningReplicas(cluster);
  // These need their own names, while the pods of the others take any that is free.
  const isNamed = ({ kind }: Workload): number => Number(kind === 'Pod' || kind === 'StatefulSet');
  for (const [key, workload] of [...workloads].sort(([, a], [, b]) => isNamed(b) - isNamed(a))) {
    const present = running.get(key) ?? 0;
    const missing = Math.max(0, replicasOf(workload) - present);
    for (const made of expand(workload, missing, cluster)) cluster.set(made);
    if (present === 0) continue;
    const message = `It has ${count(present, 'pod')} already, which the plan leaves unchanged. It adds ${missing}.`;
    reading.warnings.push({ object: key.replace('/', ' '), reason: 'AlreadyRuns', message });
  }
}

/** Applying a claim or a volume again keeps its binding, which the manifest does not show. */
function isBoundAlready({ kind, metadata }: Fields, { volumeClaims, volumes }: Cluster): boolean {
  if (!isFields(metadata)) return false;
  const names = metadata as unknown as KubeObject['metadata'];
  return kind === 'PersistentVolumeClaim'
    ? volumeClaims.has(namespacedName(names))
    : kind === 'PersistentVolume' && volumes.has(names.name);
}

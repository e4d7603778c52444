import type { KubeObject } from '../../crds/kubernetes.js';
import { InputError, kindsOf, limits, refuseOtherKinds, type Problem } from '../../gitops/load/index.js';
import { isFields, type Fields } from '../../gitops/load/values.js';
import { count } from '../report/words.js';
import { Cluster } from '../snapshot/cluster.js';
import { namespacedName } from '../snapshot/metadata.js';
import { expand, replicasOf, runningReplicas, workloadKinds, type Workload } from '../snapshot/workloads.js';
import { checkFieldTypes } from './field-types.js';
import { checkMetadata, isMistyped, titleOf, type LoadedSnapshot } from './loaded-snapshot.js';
import { diagnose, Malformed } from './malformed.js';

/** Objects that are not in the cluster yet, from one file. */
export interface WorkloadFile {
  readonly file: string;
  readonly objects: readonly Fields[];
}

/** The kinds that may come with workloads, and that affect where their pods go. */
const companions = new Set<unknown>([
  'Namespace',
  'LimitRange',
  'RuntimeClass',
  'PriorityClass',
  'StorageClass',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'DeviceClass',
  'ResourceClaim',
  'ResourceClaimTemplate',
  'PodGroup',
  'DaemonSet',
]);

/** Other tools have kinds named Job and StatefulSet too. */
function isWorkload({ kind, apiVersion }: Fields): boolean {
  const group =
    typeof apiVersion === 'string' ? apiVersion.replace(/\/?[^/]*$/, '') : workloadKinds.get(kind);
  return workloadKinds.has(kind) && workloadKinds.get(kind) === group;
}

/** Throws if no file holds anything that makes pods, as the plan would then leave them out in silence. */
export function requireWorkloads(files: readonly WorkloadFile[]): void {
  const [first] = files;
  if (
    first &&
    !files.some(({ objects }) => objects.some((each) => isWorkload(each) || each.kind === 'DaemonSet'))
  )
    refuseOtherKinds(
      first.file,
      `no ${[...workloadKinds.keys()].join(', ')} or DaemonSet`,
      kindsOf(files.flatMap(({ objects }) => objects)),
      'the pods of other kinds are not known, so write them as a Deployment or a Job',
    );
}

/** Adds the workloads' pods to the cluster, pending. Of two workloads with one name, the later counts. */
export function addWorkloads(loaded: LoadedSnapshot, files: readonly WorkloadFile[]): void {
  const { cluster } = loaded;
  for (const { file, objects } of files)
    loaded.add(
      file,
      // A kind that is mistyped is passed on to be refused.
      objects.filter((object) =>
        companions.has(object.kind) ? !isBoundAlready(object, cluster) : isMistyped(object),
      ),
    );

  const problems: Problem[] = [];
  const workloads = new Map<string, Workload>();
  let total = 0;
  // Expanding one pod finds any fault in the pod template. `diagnose` then names the workload's field.
  const check = (object: Fields): void => {
    checkMetadata(object.metadata);
    const workload = object as unknown as Workload;
    if (total + replicasOf(workload) > limits.addedPods)
      throw new Malformed(`with it --add gives more than the limit of ${limits.addedPods} pods`, 'add fewer');
    for (const made of expand(workload, 1, cluster)) {
      checkMetadata(made.metadata);
      new Cluster().set(made);
      checkFieldTypes(made);
    }
  };
  for (const { file, objects } of files) {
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
  // Pods and StatefulSets go first, as their pods have fixed names. Other pods take any name that is free.
  const isNamed = ({ kind }: Workload): number => Number(kind === 'Pod' || kind === 'StatefulSet');
  for (const [key, workload] of [...workloads].sort(([, a], [, b]) => isNamed(b) - isNamed(a))) {
    const present = running.get(key) ?? 0;
    const missing = Math.max(0, replicasOf(workload) - present);
    for (const made of expand(workload, missing, cluster)) cluster.set(made);
    if (present === 0) continue;
    const message = `It has ${count(present, 'pod')} already, which the plan leaves unchanged. It adds ${missing}.`;
    loaded.warnings.push({ object: key.replace('/', ' '), reason: 'AlreadyRuns', message });
  }
}

/** Applying a claim or a volume again keeps its binding, which the manifest does not show. */
function isBoundAlready(
  { kind, metadata }: Fields,
  { volumeClaims, volumes, deviceClaims }: Cluster,
): boolean {
  if (!isFields(metadata)) return false;
  const names = metadata as unknown as KubeObject['metadata'];
  if (kind === 'ResourceClaim') return deviceClaims.has(namespacedName(names));
  return kind === 'PersistentVolumeClaim'
    ? volumeClaims.has(namespacedName(names))
    : kind === 'PersistentVolume' && volumes.has(names.name);
}

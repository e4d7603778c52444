// The pods and claims that a workload's controller would make.
import type { DeepReadonly, KubeObject, PersistentVolumeClaim, Pod } from '../../crds/kubernetes.js';
import { admit } from './admission.js';
import type { Cluster } from './cluster.js';
import { namespaceOf } from './metadata.js';

interface WorkloadSpec {
  readonly template: { metadata?: Partial<Pod['metadata']>; spec: NonNullable<Pod['spec']> };
  readonly replicas?: number;
  readonly parallelism?: number;
  readonly completions?: number;
  readonly suspend?: boolean;
  readonly ordinals?: { start?: number };
  readonly volumeClaimTemplates?: readonly PersistentVolumeClaim[];
  readonly jobTemplate: { spec: WorkloadSpec };
}

export interface Workload extends KubeObject {
  readonly kind: string;
  readonly spec: WorkloadSpec;
}

/** By kind, its API group. */
export const workloadKinds: ReadonlyMap<unknown, string> = new Map([
  ['Pod', ''],
  ...['Deployment', 'ReplicaSet', 'StatefulSet'].map((kind) => [kind, 'apps'] as const),
  ...['Job', 'CronJob'].map((kind) => [kind, 'batch'] as const),
]);

const specOf = ({ kind, spec }: Workload): WorkloadSpec =>
  kind === 'CronJob' ? spec.jobTemplate.spec : spec;

/** How many pods it runs at once. A CronJob stands for one run. */
export function replicasOf(workload: Workload): number {
  if (workload.kind === 'Pod') return 1;
  const spec = specOf(workload);
  const whole = (value: number | undefined): number | undefined => {
    if (value !== undefined && !(Number.isSafeInteger(value) && value >= 0)) throw new RangeError();
    return value;
  };
  if (!workload.kind.endsWith('Job')) return whole(spec.replicas) ?? 1;
  if (workload.spec.suspend) return 0;
  return Math.min(whole(spec.parallelism) ?? 1, whole(spec.completions) ?? Infinity);
}

/** How many pods each workload has in the cluster, by Kind/namespace/name. */
export function runningReplicas({ pods }: Cluster): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { name, owner, labels, terminating } of pods.all()) {
    if (terminating) continue;
    const suffix = `-${labels['pod-template-hash'] ?? ''}`;
    const deployment =
      owner?.startsWith('ReplicaSet/') &&
      owner.endsWith(suffix) &&
      `Deployment${owner.slice('ReplicaSet'.length, -suffix.length)}`;
    for (const key of [owner ?? `Pod/${name}`, deployment])
      if (key) counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return counts;
}

/** `count` more pods of the workload, as the API server would admit them, and the claims that they lack. */
export function expand(workload: Workload, count: number, cluster: Cluster): DeepReadonly<KubeObject>[] {
  const { kind } = workload;
  const { name } = workload.metadata;
  const namespace = namespaceOf(workload.metadata);
  const spec = specOf(workload);
  const template = kind === 'Pod' ? (workload as unknown as WorkloadSpec['template']) : spec.template;
  const admitted = admit(template.spec, namespace, cluster);
  const isStateful = kind === 'StatefulSet';
  const claimTemplates = isStateful ? (spec.volumeClaimTemplates ?? []) : [];
  const controller =
    kind === 'Deployment'
      ? { kind: 'ReplicaSet', name: `${name}-new` }
      : { kind: kind.replace('Cron', ''), name };

  const objects: DeepReadonly<Pod | PersistentVolumeClaim>[] = [];
  for (let index = (isStateful ? spec.ordinals?.start : 0) ?? 0, made = 0; made < count; index++) {
    if (!Number.isSafeInteger(index)) throw new RangeError();
    const podName = kind === 'Pod' && index === 0 ? name : `${name}-${index}`;
    if (cluster.pods.get(`${namespace}/${podName}`)) continue;
    made++;
    const mounts = claimTemplates.map(({ metadata, spec: request }) => {
      const claimName = `${metadata.name}-${podName}`;
      if (!cluster.volumeClaims.has(`${namespace}/${claimName}`)) {
        const { annotations } = metadata;
        objects.push({
          apiVersion: 'v1',
          kind: 'PersistentVolumeClaim',
          metadata: { name: claimName, namespace, annotations },
          spec: request,
        });
      }
      return { name: metadata.name, persistentVolumeClaim: { claimName } };
    });
    const volumes = (admitted.volumes ?? []).filter(
      (volume) => !mounts.some((mount) => mount.name === volume.name),
    );
    const uid = `added/${namespace}/${podName}`;
    objects.push({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {
        name: podName,
        namespace,
        uid,
        labels: { ...template.metadata?.labels, ...controllerLabels(kind, name, index) },
        annotations: template.metadata?.annotations,
        ownerReferences:
          kind === 'Pod'
            ? []
            : [{ apiVersion: 'apps/v1', ...controller, uid: `added/${name}`, controller: true }],
      },
      spec: { ...admitted, volumes: [...mounts, ...volumes] },
    });
  }
  return objects;
}

/** Spreads and affinities may select on these, through `matchLabelKeys`. */
function controllerLabels(kind: string, name: string, index: number): Record<string, string> {
  if (kind === 'Deployment') return { 'pod-template-hash': 'new' };
  if (kind.endsWith('Job')) return { 'job-name': name, 'batch.kubernetes.io/job-name': name };
  if (kind !== 'StatefulSet') return {};
  return {
    'controller-revision-hash': `${name}-new`,
    'statefulset.kubernetes.io/pod-name': `${name}-${index}`,
    'apps.kubernetes.io/pod-index': String(index),
  };
}

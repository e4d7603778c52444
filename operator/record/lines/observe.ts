// One of the cluster's objects to what the recorder keeps of it. Nothing that trimming drops gets past here.
import type { Job, KubeObject, Pod, StatefulSet } from '../../../crds/kubernetes.js';
import { referenceTo, releaseAnnotation, trimForTrace } from '../../replay/trace/index.js';
import { timeOf } from '../../snapshot/metadata.js';
import { runsToCompletion } from '../../snapshot/pod.js';
import { isMarkedAsDaemon } from '../../snapshot/protection.js';
import { keyedDigest, releaseOf } from './release.js';
import { runOfJob, runOfPod } from './run-time.js';
import { sizesIn } from './sizes.js';
import { identityAnnotation, type Observation, type PodSpec, type TracedObject } from './types.js';

type Particulars = Partial<Observation>;

/** With their groups, as Volcano has a Job and OpenKruise a StatefulSet, whose pods need lines of their own. */
const workloads = ['apps/Deployment', 'apps/ReplicaSet', 'apps/StatefulSet', 'apps/DaemonSet', 'batch/Job'];

const controllerOf = ({ metadata }: KubeObject) => metadata.ownerReferences?.find((it) => it.controller);

function workloadOf(object: KubeObject): { kind: string; uid: string } | undefined {
  const owner = controllerOf(object);
  return owner && workloads.includes(owner.apiVersion.replace(/[^/]*$/, owner.kind)) ? owner : undefined;
}

/** As `parseTrace` gives it back, so that the two compare equal: with no nulls. */
function trim(object: KubeObject): TracedObject {
  const text = JSON.stringify(trimForTrace(object), (_, value: unknown) => value ?? undefined);
  return JSON.parse(text) as TracedObject;
}

function identified(object: KubeObject): TracedObject {
  const trimmed = trim(object);
  const identity = keyedDigest(object.metadata.uid ?? '', 'identity');
  trimmed.metadata.annotations = { ...trimmed.metadata.annotations, [identityAnnotation]: identity };
  return trimmed;
}

function observeWorkload(real: TracedObject): Particulars {
  const object = identified(real);
  const { uid = '' } = real.metadata;
  const { template } = object.spec ?? {};
  if (!template || !real.spec?.template) return { object };
  // A Job's uid is in its labels, so it keeps no secret. But only what is kept of its template can change.
  const release = releaseOf(uid, real.kind === 'Job' ? template : real.spec.template);
  const annotations = { ...template.metadata?.annotations, [releaseAnnotation]: release };
  Object.assign(template, { metadata: { ...template.metadata, annotations } });
  return { object, revision: real.kind === 'Deployment' ? release : revisionOf(real) };
}

/** Pods that are all of one template have this revision. */
const onlyRevision = 'only';

function revisionOf(workload: KubeObject): string | undefined {
  const { kind, metadata } = workload;
  if (kind === 'DaemonSet') return metadata.annotations?.['deprecated.daemonset.template.generation'];
  if (kind === 'StatefulSet') {
    const { status } = workload as StatefulSet;
    return status?.observedGeneration === metadata.generation ? status?.updateRevision : undefined;
  }
  // A ReplicaSet's pods do not say which template they are from. A controller makes a new one for a new template.
  return kind === 'Job' || controllerOf(workload) ? onlyRevision : undefined;
}

function observeReplicaSet(real: TracedObject): Particulars {
  const owner = workloadOf(real);
  if (owner?.kind !== 'Deployment') return observeWorkload(real);
  return { owner: owner.uid, revision: releaseOf(owner.uid, real.spec?.template ?? {}) };
}

function belongsToNode(pod: Pod): boolean {
  const { annotations } = pod.metadata;
  const required = pod.spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const namesNode = required?.nodeSelectorTerms.some(({ matchFields }) =>
    matchFields?.some(({ operator }) => operator === 'In'),
  );
  return (
    namesNode === true ||
    isMarkedAsDaemon(annotations) ||
    annotations?.['kubernetes.io/config.mirror'] !== undefined
  );
}

function observePod(pod: Pod): Particulars {
  const run = runOfPod(pod);
  const owner = workloadOf(pod);
  if (owner) {
    const { labels = {} } = pod.metadata;
    const revisions: Record<string, string | undefined> = {
      DaemonSet: labels['pod-template-generation'],
      StatefulSet: labels['controller-revision-hash'],
    };
    return {
      owner: owner.uid,
      revision: owner.kind in revisions ? revisions[owner.kind] : onlyRevision,
      sizes: sizesIn(trim(pod).spec as PodSpec),
      run: owner.kind === 'Job' ? run : undefined,
    };
  }
  if (belongsToNode(pod)) return {};
  const object = identified(pod);
  if (!runsToCompletion(pod.spec ?? {})) return run ? { object, isDeleted: true } : { object };
  // A CI runner deletes a pod whose work is done. With a `delete`, a replay's wait for a node would shorten that work.
  const isStopped = pod.metadata.deletionTimestamp !== undefined && pod.status?.phase === 'Running';
  return { object, run: isStopped ? { startedAt: timeOf(pod.status?.startTime), hasSucceeded: false } : run };
}

function particularsOf(real: TracedObject): Particulars {
  switch (real.kind) {
    case 'Pod':
      return observePod(real as KubeObject);
    case 'ReplicaSet':
      return observeReplicaSet(real);
    case 'Deployment':
    case 'StatefulSet':
    case 'DaemonSet':
      return observeWorkload(real);
    case 'Job': {
      const job = real as Job;
      return { ...observeWorkload(real), run: runOfJob(job), succeeded: job.status?.succeeded };
    }
    case 'PersistentVolumeClaim':
      return controllerOf(real)?.kind === 'Pod' ? {} : { object: identified(real) };
    case 'ResourceClaim':
      return controllerOf(real)?.kind === 'Pod' ? {} : { object: trim(real) };
    default:
      return { object: trim(real) };
  }
}

export function observe(real: KubeObject): Observation {
  const { uid = '', creationTimestamp, deletionTimestamp } = real.metadata;
  return {
    reference: referenceTo(real),
    uid,
    createdAt: timeOf(creationTimestamp) ?? 0,
    isDeleted: deletionTimestamp !== undefined,
    ...particularsOf(real as TracedObject),
  };
}

import { labels } from '../../crds/index.js';
import type { PodRecord } from './pod.js';

/**
 * The workload as its author knows it, as `Kind namespace/name`. A Deployment names each ReplicaSet after itself and the
 * hash that the pods carry.
 */
export function workloadTitleOf({ name, owner, labels: podLabels }: PodRecord): string {
  if (owner === undefined) return `Pod ${name}`;
  const suffix = `-${podLabels[labels.podTemplateHash] ?? ''}`;
  return owner.startsWith('ReplicaSet/') && owner.endsWith(suffix)
    ? `Deployment ${owner.slice('ReplicaSet/'.length, -suffix.length)}`
    : owner.replace('/', ' ');
}

// A pod's successor is made from its controller's template, and so loses what was changed in the pod itself.
import type { Amounts } from '../../crds/index.js';
import { admit } from './admission.js';
import type { Cluster } from './cluster.js';
import { podRequests, raiseAmounts } from './pod-requests.js';
import type { PodRecord } from './pod.js';

/**
 * What to keep room for when the pod moves. Only a pod that has changed is held against its template: one that a
 * webhook made smaller on admission has a successor that is as small.
 */
export function successorRequests(pod: PodRecord, cluster: Cluster): Amounts {
  const template = pod.isChanged ? cluster.podTemplates.get(pod.owner ?? '') : undefined;
  if (!template) return pod.requests;
  return raiseAmounts({ ...pod.requests }, podRequests(admit(template, pod.namespace, cluster)));
}

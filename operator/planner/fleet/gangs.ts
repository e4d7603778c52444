// Gangs are pods that are of use only together: those of a pod group, and those that a ProvisioningRequest stands for.
import { labels } from '../../../crds/index.js';
import { admit } from '../../snapshot/admission.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { sum } from '../../snapshot/collections.js';
import { termId } from '../../snapshot/constraints.js';
import { byName } from '../../snapshot/metadata.js';
import type { PodGroupRecord } from '../../snapshot/pod-groups.js';
import { readPod, type PodRecord } from '../../snapshot/pod.js';
import type { RequestRecord } from '../../snapshot/provisioning-request.js';
import { matches } from '../../snapshot/selectors.js';

export interface Gang extends Omit<PodGroupRecord, 'unmodelled'> {
  /** As a message names it. */
  readonly title: string;
  /** With a node or without. */
  readonly members: readonly PodRecord[];
}

/** Nothing, unless the pod's group asks more than that each pod has a node. */
export function podGroupOf({ podGroups }: Cluster, { group }: PodRecord): PodGroupRecord | undefined {
  const record = group && podGroups.get(group.key);
  return record && (record.minimum > 1 || record.topologyKeys.length > 0) ? record : undefined;
}

/** The topology keys of the affinity that all of the pods have for each other, and that no other pod could satisfy. */
function keysOfAffinity({ pods }: Cluster, members: readonly PodRecord[]): string[] {
  const names = new Set(members.map(({ name }) => name));
  return (members[0]?.constraints.affinity ?? []).flatMap((term) => {
    const { selector, topologyKey, namespaces } = term;
    if (!selector || topologyKey === labels.hostname) return [];
    const isSelected = (pod: PodRecord): boolean =>
      matches(selector, pod.labels) && namespaces.includes(pod.namespace);
    const isMutual = members.every(
      (pod) => isSelected(pod) && pod.constraints.affinity.some((it) => termId(it) === termId(term)),
    );
    const hasOthers = [...pods.candidates(selector)].some(
      (pod) => pod.node && !names.has(pod.name) && isSelected(pod),
    );
    return isMutual && !hasOthers ? topologyKey : [];
  });
}

export function gangOf(cluster: Cluster, key: string): Gang {
  const members = [...cluster.pods.inGroup(key)].filter(({ terminating, gated }) => !terminating && !gated);
  const record = cluster.podGroups.get(key)!;
  const topologyKeys = [...new Set([...record.topologyKeys, ...keysOfAffinity(cluster, members)])];
  return { ...record, title: `the pod group ${key}`, members, topologyKeys };
}

/** Whether these of its pods are enough. */
export const isEnough = ({ minimum, minimumByTask = {} }: Gang, pods: readonly PodRecord[]): boolean =>
  pods.length >= minimum &&
  Object.entries(minimumByTask).every(
    ([task, least]) => sum(pods, ({ group }) => Number(group?.task === task)) >= least,
  );

/** A request, with its pods or with what keeps them from being known. */
export interface Booking {
  readonly request: RequestRecord;
  readonly gang: Gang;
  /** Its pods are all under `minPodPriority`, so it gets no new node and keeps none. */
  readonly isExpendable?: boolean;
  readonly fault?: { readonly message: string; readonly mayPass: boolean };
}

const mostBookedPods = 20_000;

/** No real pod has such a name. */
export const isBookedName = (pod: string): boolean => pod.endsWith(']');

function bookingOf(cluster: Cluster, request: RequestRecord): Booking {
  const { name, namespace, podSets, createdAt } = request;
  const { minPodPriority = -Infinity } = cluster;
  const topologyKeys = new Set<string>();
  const gang = (members: PodRecord[]): Gang => ({
    title: `the ProvisioningRequest ${name}`,
    members,
    minimum: members.length,
    topologyKeys: [...new Set([...topologyKeys, ...keysOfAffinity(cluster, members)])],
  });
  const missing = podSets.find(({ template }) => !cluster.requestTemplates.has(template));
  if (missing)
    return {
      request,
      gang: gang([]),
      fault: { message: `the PodTemplate ${missing.template} does not exist`, mayPass: true },
    };
  if (sum(podSets, ({ count }) => count) > mostBookedPods)
    return {
      request,
      gang: gang([]),
      fault: { message: `it asks for more than the limit of ${mostBookedPods} pods`, mayPass: false },
    };
  const members = podSets.flatMap(({ template, count }, set) => {
    const { spec, ...metadata } = cluster.requestTemplates.get(template)!;
    const sample = readPod({
      metadata: { ...metadata, name, namespace },
      spec: admit(spec, namespace, cluster),
    })!;
    for (const key of podGroupOf(cluster, sample)?.topologyKeys ?? []) topologyKeys.add(key);
    const neverPreempts = sample.neverPreempts === true || sample.priority < minPodPriority;
    // Has the index note the label keys that its terms select on, so that pod classes differ by them.
    cluster.pods.antiAffinityIds(sample.constraints);
    return Array.from({ length: count }, (_, index): PodRecord => {
      const own = `${name}[${set}-${index}]`;
      const volumes = sample.volumes.map((it, at) =>
        it.ephemeral ? { ...it, volumeClaim: `${own}-${at}` } : it,
      );
      return {
        ...sample,
        name: own,
        role: 'booked',
        node: undefined,
        gated: false,
        group: undefined,
        neverPreempts,
        createdAt,
        volumes,
      };
    });
  });
  return {
    request,
    gang: gang(members),
    isExpendable: members.every(({ priority }) => priority < minPodPriority),
  };
}

export const bookingsOf = (cluster: Cluster): Booking[] =>
  [...cluster.provisioningRequests.values()].sort(byName).map((request) => bookingOf(cluster, request));

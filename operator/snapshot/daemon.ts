import type { Taint } from '../../crds/index.js';
import type { DaemonSet, DeepReadonly } from '../../crds/kubernetes.js';
import { admit } from './admission.js';
import type { Cluster } from './cluster.js';
import { byName, namespacedName, namespaceOf } from './metadata.js';
import { raiseAmounts } from './pod-requests.js';
import { readPod, type PodRecord } from './pod.js';
import { barringTaint, type Labels, matchesAny, type Toleration } from './selectors.js';

export interface Daemon {
  /** The DaemonSet, as namespace/name. */
  readonly name: string;
  /** The pod that it will put on a new node. */
  readonly pod: PodRecord;
  /** Its requests by its template alone, if a real pod has shown larger ones. */
  readonly templateRequests?: PodRecord['requests'];
  readonly nodeCritical: boolean;
}

const toleration = (condition: string, effect: string): Toleration => ({
  key: `node.kubernetes.io/${condition}`,
  operator: 'Exists',
  effect,
});

/** What the DaemonSet controller adds to every pod. */
const daemonTolerations = [
  ...['not-ready', 'unreachable'].map((condition) => toleration(condition, 'NoExecute')),
  ...['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'].map((condition) =>
    toleration(condition, 'NoSchedule'),
  ),
];

export function daemonsOf(cluster: Cluster): Daemon[] {
  return [...cluster.daemonSets.values()].flatMap((set) => readDaemon(set, cluster) ?? []).sort(byName);
}

function readDaemon({ metadata, spec }: DeepReadonly<DaemonSet>, cluster: Cluster): Daemon | undefined {
  if (!spec?.template.spec || metadata.deletionTimestamp) return undefined;
  const template = admit(spec.template.spec, namespaceOf(metadata), cluster);
  const tolerations = [
    ...(template.tolerations ?? []),
    ...daemonTolerations,
    ...(template.hostNetwork ? [toleration('network-unavailable', 'NoSchedule')] : []),
  ];
  const pod = readPod({
    metadata: { name: metadata.name, namespace: metadata.namespace, labels: spec.template.metadata?.labels },
    spec: { ...template, tolerations },
  });
  if (!pod) return undefined;
  const name = namespacedName(metadata);
  const owner = `DaemonSet/${name}`;
  // What webhooks inject shows only in a real pod.
  let newest: PodRecord | undefined;
  for (const live of cluster.pods.ownedBy(owner)) {
    if (
      !newest ||
      live.createdAt > newest.createdAt ||
      (live.createdAt === newest.createdAt && live.name < newest.name)
    )
      newest = live;
  }
  const requests = raiseAmounts({ ...pod.requests }, newest?.requests ?? {});
  return {
    name,
    pod: { ...pod, role: 'daemon', owner, requests },
    ...(Object.keys(requests).some((it) => requests[it] !== pod.requests[it]) && {
      templateRequests: pod.requests,
    }),
    nodeCritical: template.priorityClassName === 'system-node-critical',
  };
}

/** Those that run on a node with these labels and taints. */
export function daemonsFor(
  daemons: readonly Daemon[],
  nodeLabels: Labels,
  taints: readonly Taint[],
  nodeName?: string,
): Daemon[] {
  return daemons.filter(
    ({ pod: { constraints } }) =>
      !barringTaint(taints, constraints.tolerations) &&
      matchesAny(constraints.nodeTerms, nodeLabels, nodeName),
  );
}

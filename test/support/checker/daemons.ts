import type { DaemonSet, Node, Pod } from '../../../crds/kubernetes.js';
import { toleratesNode, wantsNode } from './matching.js';
import type { World } from './world.js';

const conditions = [
  'not-ready',
  'unreachable',
  'disk-pressure',
  'memory-pressure',
  'pid-pressure',
  'unschedulable',
];
const grantedTolerations = conditions.map((condition, index) => ({
  key: `node.kubernetes.io/${condition}`,
  operator: 'Exists',
  effect: index < 2 ? 'NoExecute' : 'NoSchedule',
}));

/** The pods that the DaemonSet controller would submit for the node, before admission. */
export function daemonPodsFor(world: World, node: Node): Pod[] {
  return world
    .all('DaemonSet')
    .map((set) => podOf(set, node))
    .filter((pod) => wantsNode(pod, node) && toleratesNode(pod, node))
    .map((pod) => pinned(pod, node));
}

function podOf({ metadata: { name, namespace, uid }, spec: { template } }: DaemonSet, node: Node): Pod {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${name}-${node.metadata.name}`,
      namespace,
      labels: template.metadata?.labels,
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name, uid, controller: true }],
    },
    spec: { ...template.spec, tolerations: [...(template.spec.tolerations ?? []), ...grantedTolerations] },
  };
}

function pinned(pod: Pod, node: Node): Pod {
  const matchFields = [{ key: 'metadata.name', operator: 'In', values: [node.metadata.name] }];
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] },
  };
  return { ...pod, spec: { ...pod.spec, affinity: { ...pod.spec.affinity, nodeAffinity } } };
}

/** The pod with what its namespace's LimitRanges and its RuntimeClass add. */
export function admitted(world: World, pod: Pod): Pod {
  const defaults = world
    .all('LimitRange')
    .filter(({ metadata }) => metadata.namespace === pod.metadata.namespace)
    .flatMap(({ spec }) => spec.limits)
    .filter(({ type }) => type === 'Container')
    .reduce((all, limit) => ({ ...limit.max, ...limit.default, ...limit.defaultRequest, ...all }), {});
  const fill = ({ resources, ...container }) => ({
    ...container,
    resources: { ...resources, requests: { ...defaults, ...resources?.limits, ...resources?.requests } },
  });
  const { containers, initContainers, runtimeClassName } = pod.spec;
  return {
    ...pod,
    spec: {
      ...pod.spec,
      containers: containers.map(fill),
      initContainers: initContainers?.map(fill),
      overhead: world.get('RuntimeClass', runtimeClassName)?.overhead?.podFixed,
    },
  };
}

export const isDaemon = (pod: Pod): boolean =>
  pod.metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet') ?? false;

// For one plan at the time `now`: pods that wait for it, and the objects that it leads to.
import { pod } from './pods.js';

export const now = Date.parse('2026-06-01T12:00:00Z');
const longAgo = '2026-05-01T00:00:00Z';

/** A pod that the scheduler has refused. `web-1` belongs to the ReplicaSet `web`, unless `owner` names another. */
export function pendingPod(name: string, options = {}) {
  const {
    cpu = '1',
    memory = '100Mi',
    owner = name.replace(/-\d+$/, ''),
    labels = { app: owner },
    ...spec
  } = options;
  return pod(name, {
    metadata: {
      uid: `uid-${name}`,
      creationTimestamp: longAgo,
      labels,
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: owner, uid: `uid-${owner}`, controller: true },
      ],
    },
    containers: [{ name: 'app', image: 'app', resources: { requests: { cpu, memory } } }],
    status: {
      phase: 'Pending',
      conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
    },
    ...spec,
  });
}

export const pendingPods = (name: string, count: number, options = {}) =>
  Array.from({ length: count }, (_, index) => pendingPod(`${name}-${index}`, options));

export function bound(object, nodeName) {
  const status = {
    phase: 'Running',
    startTime: longAgo,
    conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: longAgo }],
  };
  return { ...object, spec: { ...object.spec, nodeName }, status };
}

/** The long-open Node that a launch becomes. */
export function nodeOf({ name, labels, taints, allocatable }) {
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels, creationTimestamp: longAgo },
    spec: { taints },
    status: {
      capacity: allocatable,
      allocatable,
      conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: longAgo }],
    },
  };
}

/** The objects as they are long after the plan was carried out. */
export function afterPlan(objects, plan) {
  const gone = new Set(plan.remove.filter(({ blockedBy }) => !blockedBy).map(({ node }) => node));
  const launched = plan.launch.filter(({ name }) => !gone.has(name));
  const places = new Map([
    ...plan.fits.map(({ pod, node }) => [pod, node]),
    ...launched.flatMap(({ name, pods }) => pods.map((pod) => [pod, name])),
  ]);
  const daemonPods = objects
    .filter(({ kind }) => kind === 'DaemonSet')
    .flatMap(({ metadata: { name }, spec }) =>
      launched.map((node) => {
        const ownerReferences = [{ kind: 'DaemonSet', name, controller: true }];
        const metadata = { name: `${name}-${node.name}`, namespace: 'default', ownerReferences };
        return bound({ apiVersion: 'v1', kind: 'Pod', metadata, spec: spec.template.spec }, node.name);
      }),
    );
  const kept = objects.flatMap((object) => {
    if (object.kind === 'Node') return gone.has(object.metadata.name) ? [] : [object];
    const place = object.kind === 'Pod' && places.get(`default/${object.metadata.name}`);
    return place ? [bound(object, place)] : gone.has(object.spec?.nodeName) ? [] : [object];
  });
  return [...kept, ...launched.map(nodeOf), ...daemonPods];
}

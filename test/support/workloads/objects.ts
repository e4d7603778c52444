export const now = Date.parse('2026-06-01T12:00:00Z');
const longAgo = '2026-05-01T00:00:00Z';
const ours = (kind, name, spec) => ({ apiVersion: 'poolwright.dev/v1', kind, metadata: { name }, spec });

export const template = (spec = {}) => ours('NodeTemplate', 'default', spec);
export const pool = (spec = {}, name = 'general') =>
  ours('NodePool', name, { templateRef: { name: 'default' }, ...spec });
export const anyOf = (key, ...values) => ({ key, operator: 'In', values });
export const spotToo = anyOf('poolwright.dev/capacity-type', 'spot', 'on-demand');

/** `cpu` is in millicores and `memory` in MiB. */
export function pod(name, cpu, memory, { labels, owner = name.replace(/-\d+$/, ''), ...spec } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace: 'default',
      uid: `uid-${name}`,
      creationTimestamp: longAgo,
      labels: labels ?? { app: owner },
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: owner, uid: `uid-${owner}`, controller: true },
      ],
    },
    spec: {
      containers: [
        { name: 'app', image: 'app', resources: { requests: { cpu: `${cpu}m`, memory: `${memory}Mi` } } },
      ],
      ...spec,
    },
    status: {
      phase: 'Pending',
      conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
    },
  };
}

export const replicas = (count, name, ...rest) =>
  Array.from({ length: count }, (_, index) => pod(`${name}-${index}`, ...rest));

export function bound(object, nodeName) {
  const status = {
    phase: 'Running',
    startTime: longAgo,
    conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: longAgo }],
  };
  return { ...object, spec: { ...object.spec, nodeName }, status };
}

export function daemonSet(name, cpu, memory) {
  const spec = { template: { metadata: { labels: { daemon: name } }, spec: pod(name, cpu, memory).spec } };
  return { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name, namespace: 'default' }, spec };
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

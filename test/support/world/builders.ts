// Plain Kubernetes objects, in the namespace `default`.
import { apiVersion } from '../../../crds/index.js';

export const template = (spec = {}, name = 'default') => ({
  apiVersion,
  kind: 'NodeTemplate',
  metadata: { name },
  spec,
});

/** A template whose machines have a fault; see `Machines`. */
export const faultyTemplate = (fault, name = 'default') => template({ userData: `fault: ${fault}` }, name);

export const pool = (spec = {}, name = 'general') => ({
  apiVersion,
  kind: 'NodePool',
  metadata: { name },
  spec: { templateRef: { name: 'default' }, ...spec },
});

export const only = (key, ...values) => ({ key, operator: 'In', values });

/** A node of no pool. */
export const node = (name, { labels = {}, taints = [], ...allocatable } = {}) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
  spec: { taints },
  status: {
    allocatable: { cpu: '4', memory: '16Gi', pods: '110', ...allocatable },
    conditions: [{ type: 'Ready', status: 'True' }],
  },
});

/**
 * `spreadOver` is a topology key for a hard spread, and `apartBy` one for anti-affinity. `startSeconds` and
 * `crashes` say how the pod behaves on any node. Other options are fields of the pod's spec.
 */
function podTemplate(app, options) {
  const { cpu = '1', memory = '256Mi', requests, annotations, labels, ...more } = options;
  const { spreadOver, apartBy, startSeconds = 10, crashes = false, ...spec } = more;
  const labelSelector = { matchLabels: { app } };
  const spread = { maxSkew: 1, topologyKey: spreadOver, whenUnsatisfiable: 'DoNotSchedule', labelSelector };
  const apart = { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: apartBy, labelSelector }] };
  return {
    metadata: { labels: { app, ...labels }, annotations },
    spec: {
      containers: [{ name: 'main', resources: { requests: { cpu, memory, ...requests } } }],
      ...(spreadOver && { topologySpreadConstraints: [spread] }),
      ...(apartBy && { affinity: { podAntiAffinity: apart } }),
      ...spec,
    },
    behaviour: { startSeconds, crashes },
  };
}

/** A pod with no controller. */
export function pod(name, options = {}) {
  const { metadata, ...rest } = podTemplate(name, options);
  return { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name, namespace: 'default' }, ...rest };
}

const workload = (kind, name, replicas, options) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name, namespace: 'default' },
  spec: { replicas, template: podTemplate(name, options) },
});

export const deployment = (name, replicas, options = {}) => workload('ReplicaSet', name, replicas, options);

export const statefulSet = (name, replicas, options = {}) => workload('StatefulSet', name, replicas, options);

export const daemonSet = (name, options = {}) =>
  workload('DaemonSet', name, undefined, { cpu: '50m', memory: '32Mi', ...options });

/** `spec` holds a whole number for `maxUnavailable` or `minAvailable`. */
export const pdb = (app, spec = { maxUnavailable: 1 }, name = app) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name, namespace: 'default' },
  spec: { selector: { matchLabels: { app } }, ...spec },
});

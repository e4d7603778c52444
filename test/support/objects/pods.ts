// Pods, parts of their specs, and what makes and guards them, in the namespace `default`.

export const spreads = (app: string, topologyKey: string, rest = {}) => ({
  topologySpreadConstraints: [
    {
      topologyKey,
      maxSkew: 1,
      whenUnsatisfiable: 'DoNotSchedule',
      labelSelector: { matchLabels: { app } },
      ...rest,
    },
  ],
});

const term =
  (kind: string) =>
  (app: string, topologyKey: string, rest = {}) => ({
    affinity: {
      [kind]: {
        requiredDuringSchedulingIgnoredDuringExecution: [
          { topologyKey, labelSelector: { matchLabels: { app } }, ...rest },
        ],
      },
    },
  });
export const seeks = term('podAffinity');
export const avoids = term('podAntiAffinity');

export const mounts = (...claims: string[]) => ({
  volumes: claims.map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } })),
});

/**
 * The pods of `app`, which have the label `app: <app>`. `labels` and `annotations` are added, and `metadata`
 * replaces whole fields. `spreadOver` is a topology key for a hard spread, and `apartBy` one for anti-affinity.
 * `startSeconds`, `crashes` and `behaviour` say how the pod behaves in a `World`: see `Behaviour` there. Other options
 * are fields of the pod's spec.
 */
export function podTemplate(app: string, options = {}) {
  const { labels, annotations, metadata, startSeconds, crashes, behaviour, ...more } = options;
  const { cpu = '1', memory = '256Mi', requests, spreadOver, apartBy, ...spec } = more;
  return {
    metadata: { labels: { app, ...labels }, ...(annotations && { annotations }), ...metadata },
    spec: {
      containers: [{ name: 'main', resources: { requests: { cpu, memory, ...requests } } }],
      ...(spreadOver && spreads(app, spreadOver)),
      ...(apartBy && avoids(app, apartBy)),
      ...spec,
    },
    ...((startSeconds !== undefined || crashes || behaviour) && {
      behaviour: { startSeconds, crashes, ...behaviour },
    }),
  };
}

/** A pod with no controller. It takes a `status`, and the options of `podTemplate`. */
export function pod(name: string, { status, ...options } = {}) {
  const { metadata, ...rest } = podTemplate(name, options);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'default', ...metadata },
    ...rest,
    ...(status && { status }),
  };
}

const podOwner = (kind: string, name: string, spec: object, options: object) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name, namespace: 'default' },
  spec: { ...spec, template: podTemplate(name, options) },
});

/** A Deployment as the planner meets it, which is as its ReplicaSet. */
export const deployment = (name: string, replicas: number, options = {}) =>
  podOwner('ReplicaSet', name, { replicas }, options);

export const statefulSet = (name: string, replicas: number, options = {}) =>
  podOwner('StatefulSet', name, { replicas, podManagementPolicy: 'Parallel' }, options);

/** It makes its pods once, so each that is evicted is lost. Each runs for `seconds`. `spec` is added to the Job's. */
export const job = (name: string, parallelism: number, { seconds = 600, spec, ...options } = {}) => ({
  ...podOwner(
    'Job',
    name,
    { parallelism, backoffLimit: 0, ...spec },
    { restartPolicy: 'Never', ...options, behaviour: { runsFor: seconds, ...options.behaviour } },
  ),
  apiVersion: 'batch/v1',
});

export const daemonSet = (name: string, options = {}) =>
  podOwner('DaemonSet', name, {}, { cpu: '50m', memory: '32Mi', ...options });

/** `spec` holds a whole number for `maxUnavailable` or `minAvailable`. */
export const pdb = (app, spec = { maxUnavailable: 1 }, name = app) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name, namespace: 'default' },
  spec: { selector: { matchLabels: { app } }, ...spec },
});

// For stories on a control plane: each keeps to a pool of its own, and waits are short.
import { labels } from '../../../crds/index.js';
import { busyboxImage } from '../../../operator/sandbox/index.js';
import { podTemplate } from './pods.js';
import { only, pool, template } from './pools.js';

/** A template whose machines boot at once. */
export const storyTemplate = (name: string, { userData = '', ...spec }: Record<string, unknown> = {}) =>
  template(name, { userData: `bootSeconds: 0\n${String(userData)}`, ...spec });

/** A pool on the template of its own name, with waits of a second, whose nodes have the label and the taint `story: <name>`. */
export const storyPool = (name: string, { rollout = {}, ...spec }: Record<string, unknown> = {}) =>
  pool(name, {
    templateRef: { name },
    labels: { story: name },
    taints: [storyTaint(name)],
    consolidation: { policy: 'Never' },
    rollout: { settle: '1s', soak: '1s', ...(rollout as object) },
    ...spec,
  });

export const storyTaint = (value) => ({ key: 'story', value, effect: 'NoSchedule' });

export const onlyType = (type: string) => [only(labels.instanceType, type)];

/** A container that runs `script`, and then stays until it is asked to end. Simulated machines run nothing. */
export const busybox = (script = '', more = {}) => ({
  name: 'app',
  image: busyboxImage,
  command: ['sh', '-c', `trap exit TERM\n${script}\nsleep 2147483647 & wait`],
  ...more,
});

/** A Deployment or a StatefulSet whose pods have the label `app: <app>` and run in the pool `pool`. */
export function workload(
  app: string,
  {
    pool = app,
    replicas = 1,
    cpu = '100m',
    podSpec = {},
    annotations = {},
    ...spec
  }: Record<string, unknown> = {},
) {
  return {
    metadata: { name: app, namespace: 'default' },
    spec: {
      replicas,
      selector: { matchLabels: { app } },
      template: podTemplate(app, {
        annotations,
        nodeSelector: { story: pool },
        tolerations: [storyTaint(pool)],
        containers: [busybox('', { resources: { requests: { cpu } } })],
        ...(podSpec as object),
      }),
      ...spec,
    },
  } as never;
}

export const defaultStorageClass = {
  metadata: { name: 'gp3', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
  provisioner: 'ebs.csi.aws.com',
  volumeBindingMode: 'WaitForFirstConsumer',
};

export const volumeClaimSpec = {
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: '3Gi' } },
};

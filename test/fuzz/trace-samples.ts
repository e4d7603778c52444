// Lines of a trace with every kind, and with the fields that a replay reads.
import { labels } from '../../crds/index.js';
import { daemonSet, only, pdb, pod } from '../support/objects/index.js';
import { header, service, traceText, workload } from '../support/workloads/traces.js';

/** The samples follow these lines, which leave nodes to choose from. */
export const traceStart = traceText([header(240), { at: 0, apply: service('first', 3, { cpu: '1100m' }) }]);

const preferred = (term) => ({ preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, ...term }] });
const object = (apiVersion, kind, name, rest) => ({ apiVersion, kind, metadata: { name }, ...rest });
const request = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };

export function traceSamples() {
  const affinity = {
    nodeAffinity: preferred({ preference: { matchExpressions: [only(labels.zone, 'local-a')] } }),
    podAntiAffinity: preferred({
      podAffinityTerm: { topologyKey: labels.zone, labelSelector: { matchLabels: { app: 'web' } } },
    }),
  };
  const rolling = { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: '0%' } }, minReadySeconds: 1 };
  const web = (image) =>
    service('web', 2, { image, spec: rolling, affinity, cpu: '100m', spreadOver: labels.zone });
  const ordered = {
    replicas: 2,
    ordinals: { start: 1 },
    updateStrategy: { rollingUpdate: { partition: 1 } },
  };
  const volumes = [
    { name: 'old', persistentVolumeClaim: { claimName: 'old' } },
    { name: 'scratch', ephemeral: { volumeClaimTemplate: { spec: request } } },
  ];
  const required = { nodeSelectorTerms: [{ matchExpressions: [only(labels.zone, 'local-a')] }] };
  const rules = [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }];
  const ownerReferences = [{ kind: 'Runner', name: 'a', controller: true }];
  const applied = (...objects) => objects.map((apply) => ({ at: 100, apply }));
  return [
    [
      ...applied(web('a'), pdb('web')),
      { at: 110, apply: web('b') },
      { at: 120, scale: 'Deployment/default/web', replicas: 1 },
    ],
    applied(
      object('storage.k8s.io/v1', 'StorageClass', 'disks', {
        provisioner: 'a',
        volumeBindingMode: 'WaitForFirstConsumer',
      }),
      object('v1', 'PersistentVolume', 'old', {
        spec: { capacity: { storage: '1Gi' }, nodeAffinity: { required } },
      }),
      object('v1', 'PersistentVolumeClaim', 'old', { spec: { ...request, volumeName: 'old' } }),
      workload('StatefulSet', 'db', {
        volumes,
        spec: {
          ...ordered,
          volumeClaimTemplates: [
            { metadata: { name: 'data' }, spec: { ...request, storageClassName: 'disks' } },
          ],
        },
      }),
    ),
    [
      ...applied(
        object('v1', 'LimitRange', 'limits', {
          spec: { limits: [{ type: 'Container', defaultRequest: { cpu: '10m' } }] },
        }),
        object('node.k8s.io/v1', 'RuntimeClass', 'safe', {
          overhead: { podFixed: { cpu: '10m' } },
          scheduling: { tolerations: [{ key: 'a' }] },
        }),
        object('scheduling.k8s.io/v1', 'PriorityClass', 'high', { value: 1, globalDefault: true }),
        object('v1', 'Namespace', 'default'),
        daemonSet('agent'),
        pod('runner', {
          runtimeClassName: 'safe',
          metadata: { ownerReferences },
          tolerations: [{ key: 'a' }],
        }),
      ),
      {
        at: 100,
        apply: workload('Job', 'report', {
          cpu: '100m',
          spec: { completions: 2, podFailurePolicy: { rules } },
        }),
        runsFor: 9,
      },
      { at: 200, delete: 'Pod/default/runner' },
    ],
  ];
}

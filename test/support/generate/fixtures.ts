// What all generated clusters share, so that a control plane needs it only once.
import { labels } from '../../../crds/index.js';
import { ebs, ebsZone, inTreeEbs } from '../checker/claims.js';

export const zones = ['test-a', 'test-b', 'test-c'];
export const gpu = 'example.com/gpu';
export const cpuLabel = 'poolwright.dev/instance-cpu';
export const tracked = 'tracked.csi.example.com';
export const files = 'files.csi.example.com';
export const priorities = { low: 10, high: 1000 };
export const sandboxOverhead = { cpu: '250m', memory: '256Mi' };
export const taints = [
  { key: 'dedicated', value: 'batch', effect: 'NoSchedule' },
  { key: 'dedicated', value: 'web', effect: 'NoExecute' },
  { key: 'fragile', effect: 'NoSchedule' },
  { key: 'reluctant', effect: 'PreferNoSchedule' },
];

export const object = (apiVersion: string, kind: string, metadata: object, rest: object = {}) => ({
  apiVersion,
  kind,
  metadata,
  ...rest,
});

const storageClass = (name: string, provisioner: string, rest: object = {}) =>
  object(
    'storage.k8s.io/v1',
    'StorageClass',
    { name },
    { provisioner, volumeBindingMode: 'WaitForFirstConsumer', ...rest },
  );

const within = (key: string, ...terms: string[][]) => ({
  allowedTopologies: terms.map((values) => ({ matchLabelExpressions: [{ key, values }] })),
});

export const fixtures = [
  object('v1', 'Namespace', { name: 'shop', labels: { stage: 'live' } }),
  object('v1', 'Namespace', { name: 'lab', labels: { stage: 'trial' } }),
  object('v1', 'Namespace', { name: 'agents' }),
  object('v1', 'Namespace', { name: 'limited' }),
  object(
    'v1',
    'LimitRange',
    { name: 'defaults', namespace: 'limited' },
    {
      spec: {
        limits: [{ type: 'Container', defaultRequest: { cpu: '300m' }, default: { memory: '768Mi' } }],
      },
    },
  ),
  object(
    'node.k8s.io/v1',
    'RuntimeClass',
    { name: 'sandboxed' },
    { handler: 'sandboxed', overhead: { podFixed: sandboxOverhead } },
  ),
  // Preemption is left out: it would make room that the plan does not count on.
  ...Object.entries(priorities).map(([name, value]) =>
    object('scheduling.k8s.io/v1', 'PriorityClass', { name }, { value, preemptionPolicy: 'Never' }),
  ),
  object('storage.k8s.io/v1', 'CSIDriver', { name: tracked }, { spec: { storageCapacity: true } }),
  storageClass('standard', ebs, {
    metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
  }),
  storageClass('zone-a', ebs, within(labels.zone, ['test-a'])),
  storageClass('zone-b-or-c', ebs, within(ebsZone, ['test-b'], ['test-c'])),
  storageClass('in-tree', inTreeEbs),
  storageClass('in-tree-legacy', inTreeEbs, within(labels.legacyZone, ['test-a', 'test-c'])),
  storageClass('tracked', tracked),
  storageClass('files', files),
  storageClass('static', 'kubernetes.io/no-provisioner'),
  storageClass('immediate', ebs, { volumeBindingMode: 'Immediate' }),
];

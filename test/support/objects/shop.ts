// For cases that the checker judges: the namespace `shop`, and a catalog of two sizes in two zones.
import { apiVersion, catalogSchema, labels } from '../../../crds/index.js';
import { bound, ebs, ebsZone } from '../checker/claims.js';
import type { Scenario } from '../checker/index.js';
import { describeMachine } from '../checker/machines.js';
import { fixtures, object } from '../generate/fixtures.js';
import { plain } from '../generate/fleet.js';
import { daemonSet, pod } from './pods.js';
import { pool, template } from './pools.js';

const catalog = catalogSchema.parse({
  apiVersion,
  kind: 'Catalog',
  instanceTypes: [2, 8].map((cpu) => ({
    name: `size${cpu}`,
    capacity: { cpu, memory: `${4 * cpu}Gi`, pods: 20 },
    volumeLimits: { [ebs]: cpu },
    offerings: ['test-a', 'test-b'].map((zone) => ({ zone, capacityType: 'on-demand', price: cpu / 20 })),
  })),
});

export const scenario = (...objects: object[]): Scenario => ({
  objects: plain([...fixtures, ...objects.flat()]),
  catalog,
  now: Date.parse('2026-06-01T00:00:00Z'),
});

export const poolWithTemplate = (name = 'general', spec = {}) => [
  template(name),
  pool(name, { templateRef: { name }, ...spec }),
];

/** Someone else's node, with two CPUs, and its CSINode, with room for one volume. */
export function nodeWithCsi(name: string, { zone = 'test-a', ...spec } = {}) {
  const capacity = { cpu: '2', memory: '8Gi', pods: '20' };
  const own = { [labels.zone]: zone, [ebsZone]: zone };
  const machine = describeMachine({
    name,
    labels: own,
    taints: [],
    capacity,
    allocatable: capacity,
    volumeLimits: { [ebs]: 1 },
  });
  return [{ ...machine.node, spec }, machine.csiNode];
}

export const container = (cpu: string, rest = {}) => ({
  name: `with-${cpu}`,
  image: 'app',
  resources: { requests: { cpu } },
  ...rest,
});

/** `web-1` has the label `app: web`. */
export const shopPod = (name: string, { cpu = '100m', metadata = {}, status = {}, ...spec } = {}) =>
  pod(name, {
    labels: { app: name.split('-')[0] },
    metadata: { namespace: 'shop', uid: name, ...metadata },
    containers: [container(cpu)],
    status,
    ...spec,
  });

export const shopDaemonSet = (name: string, options: object) => ({
  ...daemonSet(name, options),
  metadata: { name, namespace: 'shop', uid: name },
});

export const claim = (name: string, storageClassName = 'standard', mode = 'ReadWriteOnce') =>
  object(
    'v1',
    'PersistentVolumeClaim',
    { name, namespace: 'shop' },
    {
      spec: { storageClassName, accessModes: [mode], resources: { requests: { storage: '5Gi' } } },
    },
  );

export const volume = (name: string, zone: string, storageClassName = 'static') =>
  object(
    'v1',
    'PersistentVolume',
    { name },
    {
      spec: {
        storageClassName,
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '5Gi' },
        csi: { driver: ebs, volumeHandle: name },
        nodeAffinity: {
          required: {
            nodeSelectorTerms: [{ matchExpressions: [{ key: labels.zone, operator: 'In', values: [zone] }] }],
          },
        },
      },
      status: { phase: 'Available' },
    },
  );

export const boundClaim = (name: string, zone: string, mode?: string) =>
  bound(claim(name, 'standard', mode), volume(name, zone, 'standard'));

/** A step that does nothing but what is given. */
export const step = (parts: object) => ({
  launch: [],
  placements: [],
  replace: [],
  drain: [],
  unschedulable: [],
  ...parts,
});

// For cases that are written out: one pool, a catalog of two sizes in two zones, and short ways to make objects.
import { apiVersion, catalogSchema, labels } from '../../../crds/index.js';
import { bound, ebs, ebsZone } from '../checker/claims.js';
import type { Scenario } from '../checker/index.js';
import { describeMachine } from '../checker/machines.js';
import { fixtures, object } from './fixtures.js';
import { plain } from './fleet.js';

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

export const pool = (spec = {}, name = 'general') => [
  object(apiVersion, 'NodeTemplate', { name }, { spec: {} }),
  object(apiVersion, 'NodePool', { name }, { spec: { templateRef: { name }, ...spec } }),
];

/** Someone else's node, with two CPUs and room for one volume. */
export function node(name: string, zone = 'test-a', spec = {}) {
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

/** In the namespace `shop`. `web-1` has the label `app: web`. */
export const pod = (name: string, { cpu = '100m', metadata = {}, status = {}, ...spec } = {}) =>
  object(
    'v1',
    'Pod',
    { name, namespace: 'shop', uid: name, labels: { app: name.split('-')[0] }, ...metadata },
    {
      spec: { containers: [container(cpu)], ...spec },
      status,
    },
  );

export const daemonSet = (name: string, spec: object) =>
  object(
    'apps/v1',
    'DaemonSet',
    { name, namespace: 'shop', uid: name },
    { spec: { template: { metadata: { labels: { app: name } }, spec } } },
  );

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

// How one real node differs from what its catalog entry and its blueprint foretold. `learned.ts` generalises from these.
import { describeAmount, labels, type Difference, type Taint } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { daemonsFor, type Daemon } from '../../snapshot/daemon.js';
import { impliedFeatures } from '../../snapshot/declared-features.js';
import type { NodeRecord } from '../../snapshot/node.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Revision } from '../../snapshot/pool.js';
import { describeTaint, labelOf, tolerates, type Labels } from '../../snapshot/selectors.js';
import { ownersTaints } from './foreign-nodes.js';
import { newHostname, plannedLabels } from './node-labels.js';
import type { ManagedNode } from './nodes.js';
import type { Pool } from './pools.js';
import { revisionOf } from './roles.js';

/** What a comparison needs to know of the cluster. */
export interface Surroundings {
  readonly cluster: Cluster;
  readonly daemons: readonly Daemon[];
  readonly zoneKeys: readonly string[];
  /** Whether any node declares features. Until one does, the scheduler is taken not to ask for them. */
  readonly declaresFeatures: boolean;
}

/** These tell of a moment in a node's life, and not of what it is made of. */
const passingTaints =
  /^(node\.(cloudprovider\.)?kubernetes\.io|poolwright\.dev|readiness\.k8s\.io|aws-node-termination-handler)\/|not-?ready|uninitiali[sz]ed/i;
const isPassingLabel = (key: string): boolean =>
  key.startsWith('poolwright.dev/') || key.startsWith('(') || key === labels.outOfLoadBalancers;

const mebibyte = 2 ** 20;

export const namesZone = (key: string): boolean => /zone/i.test(key);

/** A static pod's name without its node's, which the kubelet appends. */
export const staticPodKey = ({ name, node = '' }: PodRecord): string =>
  name.endsWith(`-${node}`) ? name.slice(0, -node.length - 1) : name;

export const missingFeaturesOf = (
  { declaresFeatures }: Pick<Surroundings, 'declaresFeatures'>,
  { declaredFeatures = [] }: NodeRecord,
): string[] => (declaresFeatures ? impliedFeatures.filter((it) => !declaredFeatures.includes(it)) : []);

/** Without its blueprint, a node's own labels and taints cannot be told from its pool's, so it shows less. */
export function differencesOf(around: Surroundings, pool: Pool, managed: ManagedNode): Difference[] {
  const { node, type, offering } = managed;
  const revision = revisionOf(managed, pool);
  const basis = revision ?? pool.target;
  if (!node || !type || !basis) return [];
  const planned = { ...pool.planning.labels, ...plannedLabels(type, offering, basis, around.zoneKeys) };
  const pods = [...around.cluster.pods.on(node.name)];
  const gained = gainedLabels(node, planned);
  const staticPods = pods
    .filter(({ role }) => role === 'static')
    .map((pod): Difference => {
      const { requests, constraints } = pod;
      const ports = constraints.ports.map(({ port, protocol, address }) => ({ port, protocol, address }));
      return { kind: 'StaticPod', key: staticPodKey(pod), requests, ...(ports.length > 0 && { ports }) };
    });
  if (!revision) return [...staticPods, ...gained.filter(({ key }) => namesZone(key))];
  return [
    ...strayTaints(node, revision, pods),
    ...staticPods,
    ...(gained.length > 0 ? unplannedDaemons(around, node, planned, revision.blueprint.taints) : []),
    ...(node.ready ? missingFeaturesOf(around, node) : []).map((key) => ({
      kind: 'MissingFeature' as const,
      key,
    })),
    ...gained,
  ];
}

function gainedLabels({ name, labels: real }: NodeRecord, planned: Labels): Difference[] {
  const gained: Difference[] = [];
  for (const key in real) {
    const value = real[key]!;
    const isOwnName = value === name || value === real[labels.hostname];
    if (labelOf(planned, key) === undefined && !isOwnName && !isPassingLabel(key))
      gained.push({ kind: 'Label', key, value });
  }
  return gained;
}

function strayTaints({ taints }: NodeRecord, { blueprint }: Revision, pods: PodRecord[]): Difference[] {
  const isDeclared = ({ key }: Taint): boolean =>
    [...blueprint.taints, ...blueprint.startupTaints].some((it) => it.key === key);
  // Someone put it on a node that was in service, as for maintenance.
  const cameAfterPods = (taint: Taint): boolean =>
    pods.some((pod) => pod.role === 'workload' && !tolerates(pod.constraints.tolerations, taint));
  return taints
    .filter((it) => it.effect !== 'PreferNoSchedule' && !passingTaints.test(it.key))
    .filter((it) => !ownersTaints.includes(it.key) && !isDeclared(it) && !cameAfterPods(it))
    .map(({ key, value, effect }) => ({ kind: 'Taint', key, ...(value && { value }), effect }));
}

/** They need not have found room. One that selects this node by name says nothing of the next. */
function unplannedDaemons(
  { daemons }: Surroundings,
  node: NodeRecord,
  planned: Labels,
  taints: readonly Taint[],
): Difference[] {
  const expected = daemonsFor(daemons, planned, taints);
  return daemonsFor(daemons, { ...node.labels, [labels.hostname]: newHostname }, taints)
    .filter((daemon) => !expected.includes(daemon))
    .map(({ name }) => ({ kind: 'Daemon', key: name }));
}

/** Follows on from "has". */
export function describeDifference({
  kind,
  key,
  value = '',
  effect = '',
  requests = {},
}: Difference): string {
  const size = ['cpu', 'memory'].flatMap((name) =>
    requests[name] ? `${describeAmount(name, requests[name])} of ${name}` : [],
  );
  const told = {
    Label: `the label ${key}=${value}`,
    Taint: `the taint ${describeTaint({ key, value, effect })}`,
    Daemon: `a pod of the DaemonSet ${key}`,
    StaticPod: `the static pod ${key}${size.length > 0 ? `, which takes ${size.join(' and ')}` : ''}`,
    MissingFeature: `a kubelet without the feature ${key}`,
  };
  return told[kind];
}

/** Follows on from "has". It gives the gap, since two rounded figures can read alike. */
export function describeFigure(resource: string, reported: number, expected: number): string {
  const gap = Math.abs(reported - expected);
  const isBytes = resource !== 'cpu' && gap > mebibyte;
  const rounded = describeAmount(resource, isBytes ? Math.round(gap / mebibyte) * mebibyte : gap);
  const way = reported < expected ? 'less' : 'more';
  return `${describeAmount(resource, reported)} of ${resource} (${rounded} ${way} than expected)`;
}

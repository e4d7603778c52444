// What a new node is predicted to be once it is open: its blueprint and its catalog entry, corrected by real nodes.
import type { Amounts, Fact, Offering, Taint } from '../../../crds/index.js';
import { memo } from '../../snapshot/collections.js';
import { readConstraints } from '../../snapshot/constraints.js';
import type { Daemon } from '../../snapshot/daemon.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Revision } from '../../snapshot/pool.js';
import type { Labels } from '../../snapshot/selectors.js';
import { holdsFor } from './facts.js';
import { isLocalStorage } from './local-storage.js';
import type { Pool } from './pools.js';

export interface Prediction {
  readonly labels: Labels;
  /** The keys of those that it gains after it boots. */
  readonly lateLabels: readonly string[];
  readonly taints: readonly Taint[];
  /** Those that its labels do not account for. */
  readonly learnedDaemons: readonly Daemon[];
  readonly staticPods: readonly PodRecord[];
  /** The declared features that pods can need, and that its kubelet lacks. */
  readonly missingFeatures?: readonly string[];
}

/** Options with the same taints share the list, which lets them be told apart quickly. */
const taintLists = new WeakMap<readonly Fact[], Map<string, readonly Taint[]>>();
const staticPods = new WeakMap<Fact, PodRecord>();

interface Basis {
  readonly pool: Pool;
  readonly revision: Revision;
  readonly facts: readonly Fact[];
  readonly daemons: readonly Daemon[];
}

/** `planned` are the labels that the node boots with. */
export function predict(
  { pool, revision, facts: all, daemons }: Basis,
  offering: Offering,
  planned: Labels,
  allocatable: Amounts,
): Prediction {
  const facts = all.filter((fact) => holdsFor(fact, offering));
  const of = (kind: Fact['kind']): Fact[] => facts.filter((fact) => fact.kind === kind);
  const gained: Record<string, string> = {};
  for (const { key, value = '' } of of('Label')) gained[key] = value;
  for (const name in allocatable) if (isLocalStorage(name)) gained[name] = String(allocatable[name]);
  Object.assign(gained, pool.planning.labels);
  const labels = Object.keys(gained).length > 0 ? { ...gained, ...planned } : planned;
  const stray = of('Taint').map(({ key, value, effect = '' }) => ({ key, value, effect }));
  const taints =
    stray.length === 0
      ? revision.blueprint.taints
      : memo(
          memo(taintLists, all, () => new Map<string, readonly Taint[]>()),
          JSON.stringify(stray),
          () => [...revision.blueprint.taints, ...stray],
        );
  const learned = of('Daemon').map(({ key }) => key);
  const missingFeatures = of('MissingFeature').map(({ key }) => key);
  return {
    labels,
    lateLabels: Object.keys(gained).filter((key) => !isLocalStorage(key)),
    taints,
    learnedDaemons: learned.length > 0 ? daemons.filter(({ name }) => learned.includes(name)) : [],
    staticPods: of('StaticPod').map((fact) => memo(staticPods, fact, () => staticPodOf(fact))),
    missingFeatures: missingFeatures.length > 0 ? missingFeatures : undefined,
  };
}

function staticPodOf({ key, requests, ports = [] }: Fact): PodRecord {
  const hostPorts = ports.map(({ port, protocol, address }) => ({
    ...{ containerPort: port, hostPort: port },
    ...{ protocol, hostIP: address },
  }));
  return {
    ...{ name: key, namespace: '', uid: '', labels: {}, role: 'static', volumes: [] },
    ...{ gated: false, terminating: false, running: false, crashing: false },
    ...{ priority: 0, createdAt: 0, boundAt: 0 },
    requests: { cpu: 0, memory: 0, pods: 1, ...requests },
    constraints: readConstraints({ containers: [{ name: '', ports: hostPorts }] }, '', {}),
  };
}

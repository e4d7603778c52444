// The ways in which a node can differ from its plan.
import type { Difference } from '../../support/world/differences.js';

export const gpu = 'nvidia.com/gpu';

/** A workload of one or more equal pods, or a DaemonSet. `selects` and `avoids` are labels. */
export interface Needs {
  requests?: Record<string, string>;
  selects?: Record<string, string>;
  avoids?: Record<string, string>;
  /** The keys of taints. */
  tolerates?: string[];
}

/** How one node is, beside its plan. */
export interface Quirk extends Difference {
  /** A fault of `Machines`, under which it never opens. */
  fault?: string;
  /** It lacks something that a node may be kept closed for, so no pod can count on it. */
  isIncomplete?: boolean;
  /** The CPU that admission gives the pod of the DaemonSet `agent`. */
  agentCpu?: string;
  /** The scheduler keeps the first workload off it, for no reason that any object shows. */
  repels?: boolean;
}

interface Surprise {
  /** Of the nodes in its scope, while it lasts. */
  quirk: Quirk;
  /** Of all other nodes. */
  otherwise?: Quirk;
  /** What a workload asks for that makes it feel the surprise. */
  victim?: Needs;
  daemons?: Record<string, Needs>;
  /** The templates' `planning.labels`. */
  declared?: Record<string, string>;
  needsGpus?: boolean;
}

const label = (name) => ({ [`example.com/${name}`]: 'true' });
/** A node opens some five seconds after it joins. */
const delay = (dice) => dice.pick([0, 0, 3, 45]);
const cpu = (amount) => ({ requests: { cpu: amount } });
const scaled = (resource, share) => ({ reports: { [resource]: (planned) => Math.floor(planned * share) } });

export const kinds: Record<string, (dice) => Surprise> = {
  'a label that a daemon selects': (dice) => ({
    quirk: { labels: label('net'), after: delay(dice) },
    daemons: { net: { ...cpu(dice.pick(['600m', '1', '1800m'])), selects: label('net') } },
  }),
  'a label that a daemon avoids': () => ({
    quirk: { labels: label('bare') },
    daemons: { extras: { ...cpu('600m'), avoids: label('bare') } },
  }),
  'a label that pods avoid': (dice) => ({
    quirk: { labels: label('legacy'), after: delay(dice) },
    victim: { avoids: label('legacy') },
  }),
  'a label that pods select': (dice) => ({
    quirk: { labels: label('fast'), after: delay(dice) },
    victim: { selects: label('fast') },
  }),
  'a declared label that never comes': (dice) => ({
    quirk: { isIncomplete: true },
    otherwise: { labels: label('ready'), after: delay(dice) },
    declared: label('ready'),
    victim: { selects: label('ready') },
  }),
  'a taint': (dice) => ({
    quirk: { taints: [{ key: 'example.com/stray', effect: 'NoSchedule' }], after: dice.pick([0, 0, 3]) },
  }),
  'less CPU': (dice) => ({ quirk: scaled('cpu', dice.pick([0.3, 0.7])) }),
  'less memory': (dice) => ({
    quirk: scaled('memory', dice.pick([0.3, 0.8])),
    victim: { requests: { memory: dice.pick(['3Gi', '6Gi']) } },
  }),
  'more CPU': () => ({ quirk: scaled('cpu', 2) }),
  'no disk': () => ({
    quirk: { reports: { 'ephemeral-storage': '0' } },
    victim: { requests: { 'ephemeral-storage': '1Gi' } },
  }),
  'no GPU': () => ({
    quirk: { reports: { [gpu]: '0' }, isIncomplete: true },
    victim: { requests: { [gpu]: '1' } },
    needsGpus: true,
  }),
  'more GPUs': () => ({ quirk: scaled(gpu, 4), victim: { requests: { [gpu]: '1' } }, needsGpus: true }),
  'a static pod': (dice) => ({
    quirk: { staticPod: { cpu: dice.pick(['600m', '600m', '3']) }, after: delay(dice) },
  }),
  'a larger daemon': (dice) => ({
    quirk: { agentCpu: dice.pick(['600m', '1800m']) },
    daemons: { agent: cpu('50m') },
  }),
  'machines that never join': () => ({ quirk: { fault: 'NeverJoins' } }),
  'nodes that are never Ready': () => ({ quirk: { fault: 'NotReady' } }),
  'a refusal with no visible cause': () => ({ quirk: { repels: true } }),
};

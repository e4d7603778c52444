// What a kubelet reports of a pod, given how the pod behaves and what is wrong with its machine.
import { labels } from '../../../crds/index.js';
import { timestamp } from './store.js';

const second = 1000;
/** From a container's exit until it is Ready again. */
const restartDelay = 10 * second;

export interface Behaviour {
  startSeconds?: number;
  /** It never gets Ready. */
  crashes?: boolean;
  /** The same, on arm64 alone. */
  amd64Only?: boolean;
  /** It exits this many seconds after each start: `times` times, and only between the times `from` and `until`. */
  exits?: { after: number; times?: number; from?: number; until?: number };
  /** As `exits`, but only its readiness probe fails. */
  flaps?: Behaviour['exits'];
  /** It succeeds this many seconds after it starts. */
  runsFor?: number;
}

/** What each fault of a machine does to the pods on it, by role. */
const effects = {
  PodsFail: { workload: { crashes: true } },
  ArmFails: { workload: { amd64Only: true } },
  CrashLoop: { workload: { exits: { after: 75 } } },
  CrashesThrice: { workload: { exits: { after: 5, times: 3 } } },
  Flaps: { workload: { flaps: { after: 30 } } },
  DaemonsCrash: { daemon: { exits: { after: 30 } } },
  DaemonsExit: { daemon: { exits: { after: 3 } } },
};

/** How often it has gone down, when it last did, and whether it is down now. */
function outages(store, startedAt, { after, times: most = Infinity, from = 0, until = Infinity }) {
  const first = Math.max(startedAt, from) + after * second;
  const period = after * second + restartDelay;
  const times = Math.min(most, Math.max(0, Math.ceil((until - first) / period)));
  const count = Math.min(times, Math.max(0, Math.floor((store.now - first) / period) + 1));
  if (count < times) store.reached(first + count * period);
  const last = first + (count - 1) * period;
  return { count, last, isDown: count > 0 && !store.reached(last + restartDelay) };
}

/** A patch of the pod's status, or nothing while it is unchanged. `pod` and `node` are records. */
export function podStatus(store, object, pod, node, fault) {
  const behaviour: Behaviour = { ...object.behaviour, ...effects[fault]?.[pod.role] };
  const { startSeconds = 10, exits, flaps, runsFor = Infinity } = behaviour;
  const startedAt = pod.boundAt + startSeconds * second;
  const hasStarted = node.ready && store.reached(startedAt);
  const fails = behaviour.crashes || (behaviour.amd64Only && node.labels[labels.arch] === 'arm64');
  const [scheduled, readiness] = object.status.conditions;
  const condition = (type, holds, more = {}) => ({
    type,
    status: holds ? 'True' : 'False',
    lastTransitionTime: timestamp(store.now),
    ...more,
  });
  const ended = (phase, ...more) => ({
    phase,
    startTime: timestamp(pod.boundAt),
    conditions: [scheduled, condition('Ready', false), ...more],
    containerStatuses: [{ state: { terminated: { finishedAt: timestamp(store.now) } } }],
  });

  const isFull = store.get('Node', node.name).spec.taints.some(({ key }) => key.endsWith('disk-pressure'));
  // A pod that ends cleanly when it is evicted has the phase Succeeded.
  if (isFull && pod.role === 'workload')
    return ended('Succeeded', condition('DisruptionTarget', true, { reason: 'TerminationByKubelet' }));
  const down = hasStarted && !fails && (exits ?? flaps) ? outages(store, startedAt, exits ?? flaps) : {};
  const restartCount = exits ? (down.count ?? 0) : 0;
  if (hasStarted && object.spec.restartPolicy === 'Never' && (fails || restartCount > 0))
    return ended('Failed');
  if (hasStarted && !fails && store.reached(startedAt + runsFor * second)) return ended('Succeeded');

  const isReady = hasStarted && !fails && !down.isDown;
  const isCrashing = Boolean(hasStarted && (fails || (exits && down.isDown)));
  const isSame = isReady === (pod.readySince !== undefined);
  if (isSame && pod.crashing === isCrashing) return undefined;
  // A pod that has never been Ready keeps the time of its start.
  const since = isSame ? { lastTransitionTime: readiness?.lastTransitionTime ?? timestamp(pod.boundAt) } : {};
  const container = {
    ...(isCrashing && { state: { waiting: { reason: 'CrashLoopBackOff' } } }),
    ...(restartCount > 0 && {
      restartCount,
      lastState: { terminated: { finishedAt: timestamp(down.last) } },
    }),
  };
  return {
    phase: 'Running',
    startTime: timestamp(pod.boundAt),
    conditions: [scheduled, condition('Ready', isReady, since)],
    containerStatuses: Object.keys(container).length > 0 ? [container] : [],
  };
}

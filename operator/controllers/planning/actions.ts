// The order in which a Step is carried out. A replay follows it too.
import type { DeepReadonly, RequestCondition } from '../../../crds/kubernetes.js';
import type { RequestAnswer, Step } from '../../planner/index.js';

/** These come first, as what follows must not happen unrecorded: see `withoutDisruption`. */
export const recordActions = ['verdicts', 'memory'] as const;

/** Room is made before any is taken away. Pods are steered just before their node opens, or others could take it. */
export const clusterActions = [
  'outdatedTaints',
  'surplusTaints',
  'cancelDrain',
  'steer',
  'open',
  'launch',
  'replace',
  'drain',
  'abandon',
  'repairs',
  'answers',
] as const;

export type Action = (typeof recordActions | typeof clusterActions)[number];

/**
 * What may still be done after a record could not be written. Disruption that went unrecorded would escape its backoff
 * and its waits. Capacity for pods need not wait, and a machine that the cloud takes back cannot.
 */
export const withoutDisruption = (step: Step): Step => ({
  ...step,
  launch: step.launch.filter(({ replaces }) => replaces.length === 0),
  replace: [],
  drain: step.drain.filter(({ reason }) => reason === 'Interrupted'),
  abandon: [],
  repairs: [],
});

/** In a stockout, the launches that reach the cloud first get what there is. */
export const launchesInOrder = ({ launch }: Step): Step['launch'] =>
  launch.toSorted((a, b) => b.priority - a.priority);

/** A ProvisioningRequest's conditions once it has the answer. Those of others stay. */
export function withAnswer(
  known: readonly DeepReadonly<RequestCondition>[] = [],
  { conditions }: RequestAnswer,
  now: number,
): RequestCondition[] {
  const time = new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
  return [
    ...known.filter(({ type }) => !conditions.some((it) => it.type === type)),
    ...conditions.map((it) => ({
      ...it,
      lastTransitionTime:
        known.find(({ type, status }) => type === it.type && status === it.status)?.lastTransitionTime ??
        time,
    })),
  ];
}

// Pods that the scheduler may put back on a draining node, and the count of those that it has put back.
import { z } from 'zod';
import { annotations, readRecord, type Taint, taints } from '../../crds/index.js';
import type { PodRecord } from './pod.js';
import { tolerates } from './selectors.js';

/** The second is for pods that tolerate every `NoSchedule` taint: the scheduler then ranks the node last. */
export const drainingTaints: readonly Taint[] = [
  { key: taints.draining, effect: 'NoSchedule' },
  { key: taints.draining, effect: 'PreferNoSchedule' },
];

/** Neither the cordon nor our taint keeps its successor off a draining node. */
export const mayReturn = ({ role, constraints: { tolerations } }: PodRecord): boolean =>
  role === 'workload' &&
  [taints.cordon, taints.draining].every((key) => tolerates(tolerations, { key, effect: 'NoSchedule' }));

/** It tolerates even `PreferNoSchedule`, so the scheduler ranks a draining node like any other: by how empty it is. */
export const ignoresDrain = (pod: PodRecord): boolean =>
  mayReturn(pod) && drainingTaints.every((taint) => tolerates(pod.constraints.tolerations, taint));

/** A pod with no controller may still be made again under its name. */
export const workloadOf = ({ owner, name }: PodRecord): string => owner ?? `Pod/${name}`;

const returnsSchema = z.array(
  z.object({
    workload: z.string(),
    /** How many of its pods the drain found on the node. */
    found: z.number(),
    /** The UIDs of the pods that have been counted. */
    seen: z.array(z.string()),
    returned: z.number(),
    /** When `seen` last changed. */
    at: z.number(),
  }),
);

/** What a node's latest drain has seen of each workload whose pods may return. It is an annotation of the Node. */
export type Returns = readonly z.infer<typeof returnsSchema>[number][];

/** With this many successors back on the node, no more of the workload's pods are evicted from it. */
const mostReturns = 3;
/** Bounds the annotation on a node where short-lived workloads keep landing. The oldest entries go. */
const mostWorkloads = 250;

export const readReturns = (notes: Readonly<Record<string, string>> | undefined): Returns | undefined =>
  readRecord(returnsSchema, notes?.[annotations.returns]);

export const exhausted = (returns: Returns = []): Returns =>
  returns.filter(({ returned }) => returned >= mostReturns);

/**
 * Counts each pod that has arrived since its workload was first seen. It goes by UID, so it needs no clock, knows
 * a StatefulSet's successor, and may be repeated. Returns `before` itself when no pod is new.
 */
export function countReturns(before: Returns, pods: readonly PodRecord[], now: number): Returns {
  const present = pods.filter(mayReturn);
  let after = before;
  for (const workload of new Set(present.map(workloadOf))) {
    const own = present.filter((pod) => workloadOf(pod) === workload);
    const last = before.find((entry) => entry.workload === workload);
    const arrived = own.filter(({ uid }) => !last?.seen.includes(uid)).length;
    if (arrived === 0) continue;
    const entry = {
      workload,
      found: last?.found ?? own.filter(({ terminating }) => !terminating).length,
      seen: own.map(({ uid }) => uid),
      returned: last ? last.returned + arrived : 0,
      at: now,
    };
    after = [...after.filter((other) => other !== last), entry].slice(-mostWorkloads);
  }
  return after;
}

export const comesBack = (workload: string): string =>
  `the pods of ${workload} tolerate every taint of a draining node, and ${mostReturns} successors came back; narrow their tolerations, or set disruption.drainTimeout`;

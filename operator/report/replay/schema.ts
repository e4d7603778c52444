// Checks a Replay that is read back from JSON. It admits further fields, as later releases may add some.
import { z } from 'zod';
import { apiVersion } from '../../../crds/index.js';
import type { Replay } from '../../replay/types.js';

const amount = z.number().min(0);
const named = { kind: z.string(), name: z.string() };
const disturbance = {
  evictions: amount,
  repeatedEvictions: amount,
  jobsKilled: amount,
  pendingPodSeconds: amount,
};

const undone = z.array(z.object({ ...named, message: z.string() }));

const sample = z.object({
  at: amount,
  hourlyCost: amount,
  commitmentUsed: amount.optional(),
  hourlyLowerBound: amount,
  nodes: amount,
  nodesByType: z.record(z.string(), amount),
  nodesByPool: z.record(z.string(), amount),
  pendingPods: amount,
  evictions: amount,
});

const side = z.object({
  cost: amount,
  bill: amount.optional(),
  commitmentUsed: amount.optional(),
  lowerBound: amount,
  launches: amount,
  ...disturbance,
  interruptions: amount,
  meanPods: amount,
  exposedShare: amount,
  series: z.array(sample),
  workloads: z.array(z.object({ ...named, ...disturbance })),
  unschedulable: undone,
  lost: undone,
});

export const replaySchema = z.object({
  apiVersion: z.literal(apiVersion),
  kind: z.literal('Replay'),
  // The bound keeps the trace's end within what a Date can hold.
  trace: z.object({ start: z.iso.datetime({ offset: true }), seconds: amount.max(1e10), events: amount }),
  whatIfs: z.object({
    bootSeconds: amount,
    podStartSeconds: amount,
    interruptionRate: amount,
    seed: z.number(),
  }),
  before: side.optional(),
  after: side,
  warnings: z.array(z.object({ object: z.string(), reason: z.string(), message: z.string() })),
}) satisfies z.ZodType<Replay>;

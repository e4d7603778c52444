// Why a node that is free to go stays: what the best move of its pods would save, and what speaks against it.
import { formatDuration } from '../../../crds/index.js';
import { Appraiser, type Appraisal } from '../disruption/appraisal.js';
import type { DisruptionView } from '../disruption/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { workloadsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';

const hourly = (amount: number): string => `${Number(amount.toFixed(4))} an hour`;

export interface SavingFacts {
  /** What a move would save and cost. */
  readonly figures: string;
  /** Nothing, if the move is worth making. */
  readonly objection?: string;
}

export function describeSaving(view: DisruptionView, pool: Pool, managed: ManagedNode): SavingFacts {
  const appraiser = new Appraiser(view, pool);
  const appraisal = appraiser.of([managed]);
  const { length } = workloadsOn(view.fleet, managed);
  const pods = `its ${length === 1 ? 'pod' : `${length} pods`}`;
  if (!appraisal)
    return {
      figures: `moving ${pods} would save nothing`,
      objection: 'no cheaper place was found that its pods may move to',
    };
  const objections: Record<NonNullable<Appraisal['objection']>, string> = {
    rules: appraisal.refusal!,
    evictions: 'the saving would not pay for the evictions',
    budget: 'the budget allows no further node to go',
    strands: 'the scheduler could leave one of its pods without a node',
    exposes: `the move could put too much of a workload on one node or in one zone, and saves less than availability.maxPremium, ${pool.spec.availability.maxPremium} of the pool`,
    preferences: 'the move would give up what its pods prefer, and saves too little for that',
  };
  return {
    figures: `moving ${pods} would save ${hourly(appraisal.saving)}, and the evictions need ${hourly(appraisal.leastSaving)}, as the saving is expected to last ${formatDuration(appraiser.payback.lastsMs)}`,
    objection: appraisal.objection && objections[appraisal.objection],
  };
}

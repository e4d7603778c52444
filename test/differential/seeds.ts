import { plan } from '../../operator/planner/index.js';
import type { Step } from '../../operator/planner/index.js';
import { Cluster } from '../../operator/snapshot/cluster.js';
import type { Scenario } from '../support/checker/index.js';
import { generate } from '../support/generate/index.js';
import type { Trial } from './compare.js';

export const planner = ({ objects, catalog, now }: Scenario): Step =>
  plan({ cluster: Cluster.of(objects), catalog, now });

/** Every other seed is planned from stored objects, and every fifth has nodes to replace. */
export const trialOf = (seed: number): Trial => ({
  scenario: generate(seed, { outdated: seed % 5 === 4 }),
  planner,
  stored: seed % 2 === 1,
});

// What every controller is given, and the writes that several of them make.
//
//   caches.ts        one watch for each kind
//   node-changes.ts  each change to a Node, as a pure function that gives a patch
//   retry.ts         makes such a write, on a fresh read after a conflict
//   causes.ts        why a node is going, as annotations hold it
//   records.ts       the ConfigMaps that outlive the process
//   jobs.ts          periodic work
//
// Three deletions must not be taken at face value:
//
//   definitions.ts        of a CRD, which deletes all of its objects
//   restores.ts           of a pool, while that is being taken back
//   missing-revisions.ts  of a revision, which is put back
import type { Catalog } from '../../../crds/index.js';
import type { Cloud } from '../../cloud/cloud.js';
import type { PolicyReport, PoolReport } from '../../planner/index.js';
import type { Operator } from '../../sdk/index.js';
import type { Measurement } from '../../snapshot/measurement.js';
import { createCaches } from './caches.js';
import type { Caches } from './caches.js';
import { Definitions } from './definitions.js';
import { MissingRevisions } from './missing-revisions.js';
import { Restores } from './restores.js';

/** Written by planning/, and shown by the other controllers in their objects' status. A restart works it out again. */
export interface PlannerStatus {
  catalog?: Catalog;
  /** What Prometheus last said, for the next pass. */
  measurements?: readonly Measurement[];
  /** Why no pass can be made. */
  trouble?: string;
  /** Why the last pass could not write its records. */
  unrecorded?: string;
  /** What each gated node waits for, by NodeClaim. */
  gates: Readonly<Record<string, string>>;
  policy?: PolicyReport;
  /** By pool, with the highest revision number that the planner had been shown. */
  reports: ReadonlyMap<string, { readonly report: PoolReport; readonly target: number }>;
}

export interface Dependencies {
  readonly cloud: Cloud;
  /** Where revisions and records are kept. */
  readonly namespace: string;
  readonly caches: Caches;
  readonly plannerStatus: PlannerStatus;
  readonly definitions: Definitions;
  readonly restores: Restores;
  readonly missingRevisions: MissingRevisions;
  /** When this leader first listed the cloud's machines. What is older may be the work of an earlier leader. */
  firstSweptAt?: number;
}

export function createDependencies(operator: Operator, cloud: Cloud, namespace: string): Dependencies {
  const caches = createCaches(operator, namespace);
  return {
    cloud,
    namespace,
    caches,
    plannerStatus: { gates: {}, reports: new Map() },
    definitions: new Definitions(),
    restores: new Restores(operator, namespace),
    missingRevisions: new MissingRevisions(caches, () => operator.leading),
  };
}

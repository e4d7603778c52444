import type { z } from 'zod';
import {
  annotations,
  blueprintOf,
  labels,
  NodePool,
  NodeTemplate,
  readRecord,
  revisionDataSchema,
  templateHash,
  undoSchema,
  verdictSchema,
  type Blueprint,
  type PoolSpec,
  type TemplateSpec,
  type Undo,
  type Verdict,
} from '../../crds/index.js';
import type { ControllerRevision } from '../../crds/kubernetes.js';
import { timeOf } from './metadata.js';

export interface PoolRecord {
  readonly name: string;
  readonly generation: number;
  /** The defaults, when `invalid` is set. */
  readonly spec: PoolSpec;
  /** What the API server let through and our own schema refuses. */
  readonly invalid?: string;
  readonly deleting: boolean;
  readonly commit?: string;
  readonly pausedByHand: boolean;
  readonly retryAt: number;
  readonly undo?: Undo;
}

export interface TemplateRecord {
  readonly name: string;
  readonly generation: number;
  readonly spec?: TemplateSpec;
  /** Those of its subnets. Absent where the cloud sets no such bound, or has not said. */
  readonly zones?: readonly string[];
  readonly invalid?: string;
  readonly commit?: string;
}

export interface Revision {
  /** The name of its ControllerRevision. Absent for a spec that the operator has not recorded. */
  readonly name?: string;
  readonly pool: string;
  /** Grows each time that a revision becomes the pool's target. */
  readonly number: number;
  /** In today's hash version. */
  readonly hash: string;
  /** As the release that recorded it computed it, and as its nodes carry it. */
  readonly storedHash: string;
  readonly blueprint: Blueprint;
  readonly images: Readonly<Record<string, string>>;
  readonly commit?: string;
  readonly activatedAt: number;
  readonly verdict?: Verdict;
  readonly nodeLostAt?: number;
}

const describeIssues = (error: z.ZodError | undefined): string | undefined =>
  error?.issues
    .map((issue) => `${['spec', ...issue.path.map(String)].join('.')}: ${issue.message}`)
    .join('; ');

export function readPool({ metadata, spec }: NodePool): PoolRecord {
  const parsed = NodePool.spec.safeParse(spec);
  const notes = metadata.annotations ?? {};
  return {
    name: metadata.name,
    generation: metadata.generation ?? 0,
    spec: parsed.data ?? NodePool.spec.parse({ templateRef: { name: 'unknown' } }),
    invalid: describeIssues(parsed.error),
    deleting: Boolean(metadata.deletionTimestamp),
    commit: notes[annotations.commit],
    pausedByHand: notes[annotations.paused] === 'true',
    retryAt: timeOf(notes[annotations.retryAt]) ?? 0,
    undo: readRecord(undoSchema, notes[annotations.undo]),
  };
}

export function readTemplate({
  metadata,
  spec,
  status,
}: Pick<NodeTemplate, 'metadata' | 'status'> & { spec?: unknown }): TemplateRecord {
  const parsed = NodeTemplate.spec.safeParse(spec ?? {});
  return {
    name: metadata.name,
    generation: metadata.generation ?? 0,
    spec: parsed.data,
    ...(status?.zones && { zones: status.zones }),
    invalid: describeIssues(parsed.error),
    commit: metadata.annotations?.[annotations.commit],
  };
}

/** Each reconcile of a pool reads all of its revisions, and parsing and hashing them is most of its work. */
const revisionsRead = new WeakMap<ControllerRevision, Revision | undefined>();

/** Nothing, for a ControllerRevision that is not ours. */
export function readRevision(object: ControllerRevision): Revision | undefined {
  if (!Object.isFrozen(object)) return parseRevision(object);
  if (!revisionsRead.has(object)) revisionsRead.set(object, parseRevision(object));
  return revisionsRead.get(object);
}

function parseRevision({ metadata, data, revision }: ControllerRevision): Revision | undefined {
  const pool = metadata.labels?.[labels.pool];
  const stored = pool === undefined ? undefined : revisionDataSchema.safeParse(data).data;
  if (pool === undefined || !stored) return undefined;
  const notes = metadata.annotations ?? {};
  return {
    name: metadata.name,
    pool,
    number: revision,
    hash: templateHash(stored.blueprint),
    storedHash: stored.templateHash,
    blueprint: stored.blueprint,
    images: stored.images,
    commit: notes[annotations.commit],
    activatedAt: timeOf(notes[annotations.activatedAt] ?? metadata.creationTimestamp) ?? 0,
    verdict: readRecord(verdictSchema, notes[annotations.verdict]),
    nodeLostAt: timeOf(notes[annotations.nodeLostAt]),
  };
}

const committed = new WeakMap<PoolRecord, { template: TemplateSpec; revision: Revision }>();

/** The revision that the pool's spec describes, whether or not it has been recorded. */
export function committedRevision(pool: PoolRecord, template: TemplateSpec): Revision {
  const known = committed.get(pool);
  if (known?.template === template) return known.revision;
  const blueprint = blueprintOf(pool.spec, template);
  const hash = templateHash(blueprint);
  const revision = {
    pool: pool.name,
    number: Infinity,
    hash,
    storedHash: hash,
    blueprint,
    images: template.image.ids ?? {},
    activatedAt: 0,
  };
  committed.set(pool, { template, revision });
  return revision;
}

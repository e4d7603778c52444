import type { z } from 'zod';
import {
  annotations,
  blueprintOf,
  isPruneDisabled,
  labels,
  NodePool,
  NodeTemplate,
  readStored,
  readStoredJson,
  revisionDataSchema,
  templateHash,
  undoSchema,
  verdictSchema,
  type Blueprint,
  type Exclusion,
  type PoolSpec,
  type Reservation,
  type TemplateSpec,
  type Undo,
  type Verdict,
} from '../../crds/index.js';
import type { ControllerRevision, DeepReadonly } from '../../crds/kubernetes.js';
import type { ImageHistory } from './images.js';
import { timeOf } from './metadata.js';

export interface PoolRecord {
  readonly name: string;
  readonly generation: number;
  /** The defaults, when `invalid` is set. */
  readonly spec: PoolSpec;
  /** What the API server let through and our own schema refuses. */
  readonly invalid?: string;
  /** As `invalid`, where only budgets, windows and schedules are wrong. `spec` then has the rest, and a budget of no nodes. */
  readonly invalidDisruption?: string;
  /** The Git sync applied it, and keeps it when it leaves Git. */
  readonly isGuarded?: boolean;
  readonly deleting: boolean;
  readonly deletedAt?: number;
  readonly commit?: string;
  readonly pausedByHand: boolean;
  readonly retryAt: number;
  /** Nodes that are older than this are outdated. */
  readonly replaceBefore?: number;
  /** A sleep that began before this is over. */
  readonly wokenAt?: number;
  readonly undo?: Undo;
  /** Why the undo annotation cannot be read. */
  readonly undoFault?: string;
  /** Its status says that its template now resolves to other images than it keeps. */
  readonly hasNewerImage?: boolean;
}

/** What the cloud last said that bears on a template's launches, besides its zones. */
export interface Supply {
  readonly shiftedZones?: readonly string[];
  readonly exclusions?: DeepReadonly<Exclusion[]>;
  /** Absent where it has not said. */
  readonly reservations?: DeepReadonly<Reservation[]>;
  readonly warnings?: readonly string[];
}

export interface TemplateRecord extends Supply {
  readonly name: string;
  readonly generation: number;
  readonly spec?: TemplateSpec;
  /** Those of its subnets. Absent where the cloud sets no such bound, or has not said. */
  readonly zones?: readonly string[];
  /** What its image resolves to today, where the operator has said. */
  readonly images?: Readonly<Record<string, string>>;
  readonly imageHistory?: ImageHistory;
  readonly invalid?: string;
  /** As a pool's. */
  readonly isGuarded?: boolean;
  readonly commit?: string;
}

export interface Revision {
  /** The name of its ControllerRevision. Absent for a spec that the operator has not recorded. */
  readonly name?: string;
  readonly pool: string;
  /** Grows each time that a revision becomes the pool's target. */
  readonly number: number;
  /** In today's hash version, and of the fields that this version of poolwright knows. */
  readonly hash: string;
  /** As the version of poolwright that recorded it computed it, and as its nodes carry it. */
  readonly storedHash: string;
  readonly blueprint: Blueprint;
  /** What a later version of poolwright stored and this one does not know. `blueprint` lacks these. */
  readonly unknownFields?: readonly string[];
  readonly images: Readonly<Record<string, string>>;
  readonly commit?: string;
  readonly activatedAt: number;
  readonly verdict?: Verdict;
  /** Why the stored verdict cannot be read. The revision then has none. */
  readonly verdictFault?: string;
  readonly nodeLostAt?: number;
}

/** A ControllerRevision of a pool whose data this version of poolwright cannot use. */
export interface UnreadableRevision {
  readonly name: string;
  readonly pool: string;
  readonly number: number;
  readonly fault: string;
}

/**
 * The hash that a node launched now carries. One that is built without the revision's unknown fields must not carry
 * the hash that stands for them, or the version of poolwright that knows them would never replace it.
 */
export const launchHashOf = ({ unknownFields, hash, storedHash }: Revision): string =>
  unknownFields ? hash : storedHash;

export const describeIssues = (error: z.ZodError | undefined): string | undefined =>
  error?.issues
    .map((issue) => `${['spec', ...issue.path.map(String)].join('.')}: ${issue.message}`)
    .join('; ');

export const guardOf = (notes: Readonly<Record<string, string>> = {}): { isGuarded?: true } =>
  annotations.gitSource in notes && isPruneDisabled(notes) ? { isGuarded: true } : {};

/** The API server cannot check a schedule or a time zone, and a slip in one must not leave pods without nodes. */
function readSpec(
  spec: DeepReadonly<NodePool>['spec'],
): Pick<PoolRecord, 'spec' | 'invalid' | 'invalidDisruption'> {
  const { data, error } = NodePool.spec.safeParse(spec);
  if (data) return { spec: data, invalid: undefined };
  const isInLimits = error.issues.every(
    ({ path: [field, list] }) =>
      field === 'schedules' || (field === 'disruption' && (list === 'budgets' || list === 'windows')),
  );
  const schedules = spec.schedules?.filter(
    (_, index) =>
      !error.issues.some(({ path: [field, at = index] }) => field === 'schedules' && at === index),
  );
  const rest =
    isInLimits &&
    NodePool.spec.safeParse({
      ...spec,
      schedules,
      disruption: { ...spec.disruption, budgets: [{ nodes: 0 }], windows: [] },
    }).data;
  return rest
    ? { spec: rest, invalidDisruption: describeIssues(error) }
    : { spec: NodePool.spec.parse({ templateRef: { name: 'unknown' } }), invalid: describeIssues(error) };
}

export function readPool({ metadata, spec, status }: DeepReadonly<NodePool>): PoolRecord {
  const notes = metadata.annotations ?? {};
  const undo = readStoredJson(undoSchema, notes[annotations.undo]);
  return {
    name: metadata.name,
    generation: metadata.generation ?? 0,
    ...readSpec(spec),
    ...guardOf(notes),
    deleting: Boolean(metadata.deletionTimestamp),
    deletedAt: timeOf(metadata.deletionTimestamp),
    commit: notes[annotations.commit],
    pausedByHand: notes[annotations.paused] === 'true',
    retryAt: timeOf(notes[annotations.retryAt]) ?? 0,
    replaceBefore: timeOf(notes[annotations.replaceBefore]),
    ...(annotations.wokenAt in notes && { wokenAt: timeOf(notes[annotations.wokenAt]) }),
    undo: undo.value,
    ...(undo.fault && { undoFault: undo.fault }),
    ...(status?.conditions?.some(({ reason }) => reason === 'NewerImage') && { hasNewerImage: true }),
  };
}

export function readTemplate({
  metadata,
  spec,
  status,
}: DeepReadonly<Pick<NodeTemplate, 'metadata' | 'status'>> & { spec?: unknown }): TemplateRecord {
  const parsed = NodeTemplate.spec.safeParse(spec ?? {});
  const { shiftedZones, exclusions, reservations, warnings } = status ?? {};
  return {
    name: metadata.name,
    generation: metadata.generation ?? 0,
    spec: parsed.data,
    ...(status?.zones && { zones: status.zones }),
    ...(shiftedZones && { shiftedZones }),
    ...(exclusions && { exclusions }),
    ...(reservations && { reservations }),
    ...(warnings && { warnings }),
    ...(status?.images && { images: status.images, imageHistory: status.imageHistory }),
    invalid: describeIssues(parsed.error),
    ...guardOf(metadata.annotations),
    commit: metadata.annotations?.[annotations.commit],
  };
}

/** Each reconcile of a pool reads all of its revisions, and parsing and hashing them is most of its work. */
const revisionsRead = new WeakMap<
  DeepReadonly<ControllerRevision>,
  Revision | UnreadableRevision | undefined
>();

function readOnce(object: DeepReadonly<ControllerRevision>): Revision | UnreadableRevision | undefined {
  if (!Object.isFrozen(object)) return parseRevision(object);
  if (!revisionsRead.has(object)) revisionsRead.set(object, parseRevision(object));
  return revisionsRead.get(object);
}

/** Nothing, for a ControllerRevision that is not ours, or that `unreadableRevision` reports. */
export function readRevision(object: DeepReadonly<ControllerRevision>): Revision | undefined {
  const read = readOnce(object);
  return read && 'fault' in read ? undefined : read;
}

export function unreadableRevision(object: DeepReadonly<ControllerRevision>): UnreadableRevision | undefined {
  const read = readOnce(object);
  return read && 'fault' in read ? read : undefined;
}

function parseRevision({
  metadata,
  data,
  revision,
}: DeepReadonly<ControllerRevision>): Revision | UnreadableRevision | undefined {
  const pool = metadata.labels?.[labels.pool];
  if (pool === undefined) return undefined;
  const { value: stored, unknownFields, fault = '' } = readStored(revisionDataSchema, data);
  if (!stored) return { name: metadata.name, pool, number: revision, fault };
  const notes = metadata.annotations ?? {};
  const verdict = readStoredJson(verdictSchema, notes[annotations.verdict]);
  return {
    name: metadata.name,
    pool,
    number: revision,
    hash: templateHash(stored.blueprint),
    storedHash: stored.templateHash,
    blueprint: stored.blueprint,
    ...(unknownFields && { unknownFields }),
    images: {
      ...readStoredJson(revisionDataSchema.shape.images, notes[annotations.addedImages]).value,
      ...stored.images,
    },
    commit: notes[annotations.commit],
    activatedAt: timeOf(notes[annotations.activatedAt] ?? metadata.creationTimestamp) ?? 0,
    verdict: verdict.value,
    ...(verdict.fault && { verdictFault: verdict.fault }),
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

// How a reconcile ends, and the status that follows from it. Pure.
import type { Condition } from './object.js';

/** A condition of your own. The SDK adds its times and generation. */
export interface ConditionUpdate {
  type: string;
  status: boolean | Condition['status'];
  reason: string;
  message?: string;
}

/** What `ready`, `progressing` and `stalled` write besides their own conditions. */
export interface Report<Status> {
  /** All of your status fields: one left out is removed. Without `status`, all stay as they are. */
  status?: Status;
  /**
   * Set by type; others stay as they are. One of type `Ready` overrides the outcome's own, for an object that is
   * stalled or progressing but still serves.
   */
  conditions?: readonly ConditionUpdate[];
  /** Run again after this many milliseconds, if no change comes first. */
  after?: number;
}

/** Each field's path, such as `parts.name`, to a depth of three. */
type Paths<T, Depth extends unknown[] = []> = Depth['length'] extends 3
  ? never
  : unknown extends T
    ? string
    : T extends readonly (infer Item)[]
      ? Paths<Item, Depth>
      : T extends object
        ? [keyof T] extends [never]
          ? string extends T
            ? never
            : string
          : { [K in keyof T & string]-?: K | `${K}.${Paths<T[K], [...Depth, unknown]>}` }[keyof T & string]
        : never;

declare const fieldPaths: unique symbol;

export type Verdict<Status> = Report<Status> & {
  /** Never set. The compiler lets an object with more fields stand for one with fewer, and this makes it refuse that. */
  readonly [fieldPaths]?: Exclude<Paths<Status>, 'observedGeneration' | `conditions${'' | `.${string}`}`>;
  type: 'ready' | 'progressing' | 'stalled';
  reason: string;
  message: string;
};

/** Built by `ready`, `progressing`, `stalled` or `again`. */
export type Outcome<Status = never> = Verdict<Status> | { type: 'again'; after: number };

/** The object is as its spec asks: Ready=True. */
export function ready<Status = never>(
  report: Report<Status> & { reason?: string; message?: string } = {},
): Outcome<Status> {
  return { ...report, type: 'ready', reason: report.reason ?? 'Reconciled', message: report.message ?? '' };
}

/** Work is under way: Ready=False, Reconciling=True. */
export function progressing<Status = never>(
  reason: string,
  message: string,
  report?: Report<Status>,
): Outcome<Status> {
  return { ...report, type: 'progressing', reason, message };
}

/** Retrying will not help until something changes: Ready=False, Stalled=True. */
export function stalled<Status = never>(
  reason: string,
  message: string,
  report?: Report<Status>,
): Outcome<Status> {
  return { ...report, type: 'stalled', reason, message };
}

/** Writes no status, and runs again after `after` milliseconds. To write none and not run again, return nothing. */
export function again(after: number): Outcome {
  return { type: 'again', after };
}

export interface StoredStatus {
  [field: string]: unknown;
  observedGeneration?: number;
  conditions?: Condition[];
}

export interface Moment {
  now: number;
  generation: number | undefined;
}

/** `lastTransitionTime` moves only when a condition's status does. */
export function withConditions(
  current: readonly Condition[],
  updates: readonly ConditionUpdate[],
  { now, generation }: Moment,
): Condition[] {
  const byType = new Map(current.map((condition) => [condition.type, condition]));
  for (const { type, status: given, reason, message = '' } of updates) {
    const status = given === true ? 'True' : given === false ? 'False' : given;
    const old = current.find((condition) => condition.type === type);
    const lastTransitionTime =
      old?.status === status ? old.lastTransitionTime : new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
    // Cutting a surrogate pair in two would store text that never compares equal.
    const short = message.slice(0, 32_768).replace(/[\ud800-\udbff]$/, '');
    byType.set(type, {
      type,
      status,
      reason,
      message: short,
      lastTransitionTime,
      observedGeneration: generation,
    });
  }
  return [...byType.values()];
}

/** The whole status after `verdict`. As kstatus asks, Reconciling and Stalled are present only while true. */
export function statusAfter(current: StoredStatus, verdict: Verdict<object>, moment: Moment): StoredStatus {
  const { type, reason, message } = verdict;
  const abnormal = { ready: undefined, progressing: 'Reconciling', stalled: 'Stalled' }[type];
  const kept = (current.conditions ?? []).filter(
    (condition) => condition.type === abnormal || !['Reconciling', 'Stalled'].includes(condition.type),
  );
  const updates = [
    { type: 'Ready', status: type === 'ready', reason, message },
    ...(abnormal ? [{ type: abnormal, status: true, reason, message }] : []),
    ...(verdict.conditions ?? []),
  ];
  const conditions = withConditions(kept, updates, moment);
  return { ...(verdict.status ?? current), observedGeneration: moment.generation, conditions };
}

/** The SDK's own fields that an API server's refusal names as unknown. Another project's CRD need not have them. */
export const unservedFieldsIn = (message: string): string[] =>
  [...message.matchAll(/unknown field "status\.(observedGeneration|conditions(\[\d+\]\.\w+)?)"/g)].map(
    ([, field = '']) => field.replace(/\[\d+\]/, ''),
  );

/** `fields` are such as `observedGeneration`, or `conditions.observedGeneration`. */
export function withoutFields(status: StoredStatus, fields: ReadonlySet<string>): StoredStatus {
  if (fields.size === 0) return status;
  const omit = (object: object, prefix: string): object =>
    Object.fromEntries(Object.entries(object).filter(([name]) => !fields.has(prefix + name)));
  return omit(
    { ...status, conditions: status.conditions?.map((it) => omit(it, 'conditions.')) },
    '',
  ) as StoredStatus;
}

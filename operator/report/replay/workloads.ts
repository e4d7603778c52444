// The workloads of both sides, matched by kind and name.
import type { Replay, UndoneWork, WorkloadTotals } from '../../replay/types.js';
import { waited, whole } from './figures.js';

type Counts = Omit<WorkloadTotals, 'kind' | 'name'>;

export interface Disturbed {
  /** As `Kind namespace/name`. */
  readonly workload: string;
  /** Set when there is a base. */
  readonly before?: Counts;
  readonly after: Counts;
}

/** The lists of a side that name work which never ran. */
export type UndoneList = 'unschedulable' | 'lost';

export interface Undone {
  readonly workload: string;
  readonly message: string;
  /** On which side. With no base, that is `after`. */
  readonly when: 'after' | 'both' | 'before';
}

export interface Column {
  readonly key: keyof Counts;
  readonly label: string;
  readonly write: (value: number) => string;
}

export const killedColumn: Column = { key: 'jobsKilled', label: 'Job pods killed', write: whole };

export const workloadColumns: readonly Column[] = [
  { key: 'evictions', label: 'Evictions', write: whole },
  { key: 'repeatedEvictions', label: 'Repeated', write: whole },
  killedColumn,
  { key: 'pendingPodSeconds', label: 'Time pending', write: waited },
];

const undisturbed: Counts = { evictions: 0, repeatedEvictions: 0, jobsKilled: 0, pendingPodSeconds: 0 };

const byName = <T extends WorkloadTotals | UndoneWork>(list: readonly T[] = []): Map<string, T> =>
  new Map(list.map((each) => [`${each.kind} ${each.name}`, each]));

/** The most evicted on either side come first, and then those that waited longest. */
export function disturbedWorkloads({ before, after }: Replay): Disturbed[] {
  const [was, is] = [byName(before?.workloads), byName(after.workloads)];
  const worst = (each: Disturbed, key: keyof Counts): number =>
    Math.max(each.after[key], each.before?.[key] ?? 0);
  return [...new Set([...is.keys(), ...was.keys()])]
    .map((workload) => ({
      workload,
      before: before && (was.get(workload) ?? undisturbed),
      after: is.get(workload) ?? undisturbed,
    }))
    .sort(
      (a, b) =>
        worst(b, 'evictions') - worst(a, 'evictions') ||
        worst(b, 'pendingPodSeconds') - worst(a, 'pendingPodSeconds'),
    );
}

/** Those that lost the most Job pods after the change come first. */
export function killedJobs(replay: Replay): Disturbed[] {
  return disturbedWorkloads(replay)
    .filter(({ before, after }) => after.jobsKilled + (before?.jobsKilled ?? 0) > 0)
    .sort((a, b) => b.after.jobsKilled - a.after.jobsKilled);
}

/** Those that are listed only after the change come first, as lists are cut. */
export function undoneWork({ before, after }: Replay, list: UndoneList): Undone[] {
  const [was, is] = [byName(before?.[list]), byName(after[list])];
  const all = [...new Map([...was, ...is])].map(([workload, { message }]): Undone => ({
    workload,
    message,
    when: !was.has(workload) ? 'after' : is.has(workload) ? 'both' : 'before',
  }));
  return (['after', 'both', 'before'] as const).flatMap((side) => all.filter(({ when }) => when === side));
}

export const sideNotes = {
  after: 'only after the change',
  both: 'with or without the change',
  before: 'only before the change',
} as const;

/** `12 → 7`, or one figure where there is no base or no difference. */
export function cell({ before, after }: Disturbed, { key, write }: Column): string {
  const [was, is] = [write((before ?? after)[key]), write(after[key])];
  return was === is ? is : `${was} → ${is}`;
}

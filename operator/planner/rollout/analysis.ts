// `rollout.analysis`: which queries a trial asks, and what their answers come to. The operator does the asking.
import { digest, parseDuration, type AnalysisRecord, type TrialRecord } from '../../../crds/index.js';
import type { Measurement } from '../../snapshot/measurement.js';
import type { FleetView } from '../fleet/index.js';
import type { Pool } from '../fleet/pools.js';
import type { Query } from '../step.js';
import type { Finding } from './checks.js';
import type { Trial } from './trial.js';

type Check = NonNullable<Pool['spec']['rollout']['analysis']>[number];

/** A query is asked about so many times in a soak, within these bounds. */
const pace = { timesInSoak: 10, leastMs: 1000, mostMs: 30_000 };
/** An answer that is older says nothing of now, as when the operator was down. */
const staleMs = 2 * pace.mostMs;
/** As with restarts, a query that goes out of bounds so often fails the trial, however soon it recovers. */
const mostBreaches = 3;

const checksOf = ({ spec }: Pool): readonly Check[] => spec.rollout.analysis ?? [];
const digestOf = ({ query, min, max }: Check): string => digest([query, min, max], 10);
const idOf = (trial: string, check: Check): string => `${trial}/${check.name}/${digestOf(check)}`;

/** Of the characters of a node's name, only the dot means anything in RE2. In brackets it needs no backslash, which each kind of PromQL string reads differently. */
const patternOf = (names: readonly string[]): string =>
  `(${names.map((name) => name.replaceAll('.', '[.]')).join('|')})`;

/** Only nodes that hold pods are asked about, as an empty one would pass any limit on errors. */
export function queriesOf(pool: Pool, trials: readonly Trial[]): Query[] {
  const share = parseDuration(pool.spec.rollout.soak) / pace.timesInSoak;
  const everyMs = Math.min(pace.mostMs, Math.max(pace.leastMs, share));
  return trials
    .filter(({ kind, holding }) => kind !== 'laterWaves' && holding.length > 0)
    .flatMap(({ id, holding }) =>
      checksOf(pool).map((check) => ({
        id: idOf(id, check),
        text: check.query.replace(/\$nodes\b/g, () => patternOf(holding.map(({ name }) => name))),
        everyMs,
      })),
    );
}

function judge(
  { min = -Infinity, max = Infinity }: Check,
  { values, error }: Measurement,
): Pick<AnalysisRecord, 'result' | 'message'> {
  const shown = (value: number): number => Number(value.toPrecision(6));
  const outside = values.find((value) => value < min || value > max);
  if (outside !== undefined) {
    const bound = outside < min ? `below its min of ${min}` : `above its max of ${max}`;
    return { result: 'Breached', message: `gave ${shown(outside)}, ${bound}` };
  }
  if (error !== undefined) return { result: 'Inconclusive', message: `has no answer: ${error}` };
  return values.length === 0 || values.some(Number.isNaN)
    ? { result: 'Inconclusive', message: values.length === 0 ? 'gave no data' : 'gave NaN' }
    : { result: 'Passed', message: 'is within bounds' };
}

/** The trial's record with the answers that have come since. An edited query starts afresh. */
export function withAnswers(
  { fleet }: FleetView,
  pool: Pool,
  trial: string,
  record: TrialRecord,
): TrialRecord {
  const entries = checksOf(pool).flatMap((check): [string, AnalysisRecord][] => {
    const last = recordOf(record, check);
    const answer = fleet.cluster.measurements.find(({ id }) => id === idOf(trial, check));
    if (!answer || answer.at <= (last?.at ?? record.since)) return last ? [[check.name, last]] : [];
    const { at } = answer;
    const outcome = judge(check, answer);
    // A query that never has data would otherwise cost a write each time, for ever.
    if (outcome.result === 'Inconclusive' && outcome.message === last?.message) return [[check.name, last]];
    let breaches = last?.breaches;
    if (outcome.result === 'Breached')
      breaches =
        last?.result === 'Breached'
          ? { ...breaches!, at }
          : { count: (breaches?.count ?? 0) + 1, since: at, at };
    return [
      [
        check.name,
        {
          digest: digestOf(check),
          ...outcome,
          at,
          ...(outcome.result === 'Passed' && { passingSince: last?.passingSince ?? at }),
          ...(breaches && { breaches }),
        },
      ],
    ];
  });
  const next = { ...record, analysis: Object.fromEntries(entries) } as TrialRecord;
  if (entries.length === 0) delete next.analysis;
  return next;
}

function recordOf({ analysis = {} }: TrialRecord, check: Check): AnalysisRecord | undefined {
  const record = Object.hasOwn(analysis, check.name) ? analysis[check.name] : undefined;
  return record?.digest === digestOf(check) ? record : undefined;
}

/** Whether every query has passed since that time, and has been within bounds for a soak if it ever was not. */
export function hasPassedSince({ clock }: FleetView, pool: Pool, trial: TrialRecord, time: number): boolean {
  return checksOf(pool).every((check) => {
    const record = recordOf(trial, check);
    const recoveredAt = record?.breaches ? record.passingSince! + parseDuration(pool.spec.rollout.soak) : 0;
    return record?.result === 'Passed' && record.at >= Math.max(time, recoveredAt, clock.now - staleMs);
  });
}

/** A query fails the trial once it has been seen out of bounds for a whole soak, or too often. */
export function analysisFindings(pool: Pool, trial: TrialRecord): Finding[] {
  return checksOf(pool).flatMap((check) => {
    const record = recordOf(trial, check);
    if (record?.result !== 'Breached') return [];
    const { count, since, at } = record.breaches!;
    const isFatal = count >= mostBreaches || at - since >= parseDuration(pool.spec.rollout.soak);
    const message = `the analysis ${check.name} ${record.message}`;
    return { reason: 'AnalysisFailed', message, failsAt: isFatal ? 0 : Infinity };
  });
}

/** In words, each query that has been out of bounds, or does not pass now. */
export const describeAnalysis = ({ analysis = {} }: TrialRecord): string[] =>
  Object.entries(analysis).flatMap(([name, { result, message, breaches }]) => {
    if (result !== 'Passed') return `the analysis ${name} ${message}`;
    return breaches ? `the analysis ${name} was out of bounds, and must stay within them for a soak` : [];
  });

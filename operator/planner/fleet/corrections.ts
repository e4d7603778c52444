// What the instance types that a revision has launched say of those that it has not.
import { basicResources } from './observed-shapes.js';

/** One instance type's figure for one resource. */
export interface Report {
  readonly expected: number;
  readonly reported: number;
}

export type Correction = (expected: number) => number;

/** A rule must give each reported figure to within this share of its shortfall. */
const closeEnough = 0.05;

/** The rule that gives all of the reports, if one does. */
export function correctionOf(resource: string, reports: readonly Report[]): Correction | undefined {
  const least = (figure: (report: Report) => number): number => Math.min(...reports.map(figure));
  if (reports.length === 0) return undefined;
  const share = least(({ reported, expected }) => reported / expected);
  const scaled: Correction = (expected) => Math.floor(expected * share);
  const explains = (correct: Correction): boolean =>
    reports.every(
      ({ expected, reported }) =>
        Math.abs(correct(expected) - reported) <= closeEnough * Math.abs(expected - reported),
    );
  // A device plugin is set up for a whole pool, so one type shows how it slices devices.
  if (!basicResources.includes(resource))
    return share !== 1 && Number.isInteger(share) && explains(scaled) ? scaled : undefined;
  // A catalog can be wrong about one type. Two that are short in the same way point to the template.
  if (reports.length < 2 || reports.some(({ expected, reported }) => reported >= expected)) return undefined;
  const shortfall = least(({ expected, reported }) => reported - expected);
  const cap = least(({ reported }) => reported);
  const rules: Correction[] = [(it) => Math.max(0, it + shortfall), (it) => Math.min(it, cap), scaled];
  return rules.find(explains);
}

/**
 * The attach limit that a driver's flag sets for every type, if the reports point to one. A node that is a little
 * short of its listed figure has only given some slots to its network cards.
 */
export function attachCapOf(reports: readonly Report[]): number | undefined {
  const { reported: cap, expected: listed } = reports[0]!;
  if (reports.some(({ expected, reported }) => reported !== cap || reported >= expected)) return undefined;
  return reports.some(({ expected }) => expected !== listed || cap < expected / 2) ? cap : undefined;
}

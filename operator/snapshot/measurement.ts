/** What Prometheus said to one query of a trial's analysis. */
export interface Measurement {
  /** That of the query in the Step that asked for it. */
  readonly id: string;
  /** When it was asked. */
  readonly at: number;
  /** One for each series. */
  readonly values: readonly number[];
  /** Why the values are missing, or may be incomplete. */
  readonly error?: string;
}

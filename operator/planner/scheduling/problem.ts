/** Why no node can help a pod. */
export interface Problem {
  readonly reason: string;
  readonly message: string;
}

export const unmodelled = (need: string): Problem => ({
  reason: 'Unmodelled',
  message: `it needs ${need}, which poolwright does not model; add its capacity by other means`,
});

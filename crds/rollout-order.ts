/** The shortest way from the pool back to itself by `rollout.after`, with the pool at both ends. Nothing, if there is none. */
export function cycleThrough(
  pool: string,
  afterOf: (pool: string) => readonly string[],
): string[] | undefined {
  const reachedFrom = new Map<string, string | undefined>([[pool, undefined]]);
  for (const name of reachedFrom.keys())
    for (const next of afterOf(name)) {
      if (!reachedFrom.has(next)) reachedFrom.set(next, name);
      if (next !== pool) continue;
      const way = [pool];
      for (let at: string | undefined = name; at !== undefined; at = reachedFrom.get(at)) way.unshift(at);
      return way;
    }
  return undefined;
}
